"""Runs the released program, which scripts/test.d/released builds, against the current one."""

import contextlib
import os

import perftest
import product

RELEASED = os.path.join(product.ROOT, "build", "released", "rdmabench")


class Mixed(perftest.Pairs):
    """For a product.Case that has a host."""

    released = RELEASED

    @contextlib.contextmanager
    def using(self, program):
        self.assertTrue(os.path.exists(program), f"there is no {program}: run scripts/test.d/released build/released")
        current, self.program = self.program, program
        try:
            yield
        finally:
            self.program = current

    def mixed(self):
        """The two ways to pair the versions, each as the client's program and the server's."""
        return (self.released, self.program), (self.program, self.released)

    def carrier(self, over_tcp):
        """The options that both ends need."""
        return f"--tcp --port {perftest.free_port()}" if over_tcp else ""

    def perftest_pair(self, command, client, server):
        """The client and the server, both ended."""
        name, *both = product.words(command)
        both += ["-p", perftest.free_port()]
        with self.using(server):
            first = self.start([name, *both])
        with self.using(client):
            second = self.start([name, *both, self.host, "--timeout=30"])
        return second.wait(0), first.wait(0)
