"""Runs programs on the installed libibverbs and libmlx5, above the card that tests/mlx5rig models."""

import re
import shutil
import tempfile

from product import BUILD, Case, words

PROGRAMS = f"{BUILD}/tests/mlx5rig"
NEWEST_RDMA_CORE = f"{BUILD}/../rdma-core-65/lib"


def rig_counts(process):
    """The rig's exit line, as tests/mlx5rig/README.md describes it."""
    line = re.findall(r"mlx5rig: (pid=.*)", process.err)[-1]
    return {key: int(value) for key, value in (word.split("=") for word in line.split())}


class RigCase(Case):
    """On mlx5_0, at 127.0.0.1. `card` is MLX5RIG_CARD; a program that writes its own WQEs needs "trap"."""

    card = "prompt"

    def setUp(self):
        super().setUp()
        self.env = {"LD_PRELOAD": f"{PROGRAMS}/libmlx5rig.so", "MLX5RIG_CARD": self.card, "MLX5RIG_NAP": "1",
                    **self.env}
        self.new_card()

    def new_card(self):
        """For the processes that start after this. On a new card, QP numbers and keys repeat."""
        self.env["MLX5RIG_DIR"] = tempfile.mkdtemp(prefix="mlx5rig-", dir="/dev/shm")
        self.addCleanup(shutil.rmtree, self.env["MLX5RIG_DIR"])

    def assertClean(self, process):
        counts = rig_counts(process)
        self.assertEqual((counts["violations"], counts["leaked"]), (0, 0), process)

    def pair(self, arguments, code=0, env=None, server_env=None, under=""):
        """The client and its server, ended. `env` is for both. Neither may break a rule or leak an object."""
        server = self.server("--once --bind 127.0.0.1", env={**(env or {}), **(server_env or {})}, under=under)
        client = self.measure([*words(arguments), "127.0.0.1"], code, env=env, under=under)
        server.wait()
        self.assertClean(client)
        self.assertClean(server)
        return client, server
