"""Preloads tests/shim above a case's device."""

from product import BUILD

LIBRARY = f"{BUILD}/tests/shim/libshim.so"


def shimmed(case, env=None, **settings):
    """An environment with these settings of tests/shim/README.md, on top of `env`."""
    preload = f"{LIBRARY} {(env or case.env).get('LD_PRELOAD', '')}"
    return {**(env or {}), "LD_PRELOAD": preload, **{f"SHIM_{name}": str(value) for name, value in settings.items()}}
