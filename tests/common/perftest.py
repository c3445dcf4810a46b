"""Runs both ends under perftest's names, and reads the text as scripts do."""

import re
import socket

import product

NAMES = [f"ib_{verb}_{test}" for test in ("bw", "lat") for verb in ("send", "write", "read", "atomic")]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def rows(text):
    """The numbers of each row of the table."""
    return [[float(word) for word in line.split()] for line in text.splitlines() if re.fullmatch(r" \d+(\s+[\d.]+){3,}\s*", line)]


def facts(text):
    return {key.strip(): value.strip() for key, value in re.findall(r"(?m)(?:^ |\t)(\w[\w*. -]*)\t? ?: ([^\t\n]*)", text)}


class Pairs:
    """For a product.Case that has a host."""

    def start_pair(self, command, server="", client="", **how):
        name, *both = product.words(command)
        both += ["-p", free_port()]
        first = self.start([name, *both, *product.words(server)], **how)
        # A client keeps trying for this long, so the server need not be waited for.
        return self.start([name, *both, self.host, "--timeout=30", *product.words(client)], **how), first

    def pair(self, command, server="", client="", code=0, **how):
        """The client and the server, both ended."""
        return tuple(end.wait(code) for end in self.start_pair(command, server, client, **how))

    def assertGoodRun(self, ends, *expected):
        """Each of the expected is a size and a count."""
        for end in ends:
            self.assertEqual([tuple(row[:2]) for row in rows(end.out)], list(expected), str(end))
            self.assertNotRegex(end.out + end.err, "(?i)error|fail")
