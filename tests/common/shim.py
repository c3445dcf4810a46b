"""Preloads tests/shim above a case's device."""

from product import BUILD

LIBRARY = f"{BUILD}/tests/shim/libshim.so"


def shimmed(case, **settings):
    """An environment with these settings of tests/shim/README.md."""
    preload = f"{LIBRARY} {case.env.get('LD_PRELOAD', '')}"
    return {"LD_PRELOAD": preload, **{f"SHIM_{name}": str(value) for name, value in settings.items()}}
