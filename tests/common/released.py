"""Runs the released programs, which scripts/test.d/released builds, beside the current one."""

import contextlib
import os

import perftest
import product

# The tests of each release held it to the one before, so the latest stands for them all, except as a peer.
LATEST = "01cc769"
PEERS = [LATEST, "8e15a03"] if product.FULL else [LATEST]
UPGRADE = r"the peer uses protocol version (\d+) and this host uses version (?!\1)\d+; upgrade the older rdmabench"


def folder_of(commit):
    return os.path.join(product.ROOT, "build", "released", commit)


class Mixed(perftest.Pairs):
    """For a product.Case that has a host."""

    released = f"{folder_of(LATEST)}/rdmabench"

    @contextlib.contextmanager
    def using(self, program):
        self.assertTrue(os.path.exists(program), f"there is no {program}: run scripts/test.d/released")
        current, self.program = self.program, program
        try:
            yield
        finally:
            self.program = current

    def mixed(self):
        """The two ways to pair each release with this program, as the client's program and the server's."""
        for commit in PEERS:
            old = f"{folder_of(commit)}/rdmabench"
            yield from ((old, self.program), (self.program, old))

    def assertToldToUpgrade(self, carrier):
        """Both ends say so, and a standing server goes on to serve a client of its own version."""
        for client, server in self.mixed():
            with self.subTest(client=client, server=server, host=self.host):
                with self.using(server):
                    standing = self.server(carrier)
                with self.using(client):
                    refused = self.start_test(f"bw {self.host} {carrier} --timeout 30").wait(1)
                self.assertRegex(refused.err, UPGRADE)
                self.assertNotIn("ok", [row["status"] for row in refused.rows])
                self.assertRegex(standing.until_it_says("upgrade").err, UPGRADE)
                with self.using(server):
                    self.measure(f"bw {self.host} {carrier} --size 64 --iters 20 --warmup 0 --timeout 30")
                standing.end()
