"""Command lines made from the help of Debian's perftest: whatever that runs on the simulated device, rdmabench runs."""

import functools
import itertools
import random
import re
import signal
import subprocess

from perftest import free_port
from product import FULL, SimulatedCase

# Tests of bandwidth and of latency take turns, so that any two neighbours hold one of each.
NAMES = [f"ib_{verb}_{test}" for verb in ("send", "write", "read", "atomic") for test in ("bw", "lat")]
NO_HANG = 20
NUMBERS = ["0", "1", "100", "2147483647"]

# Where any number would not do: it would name nothing, take long, miss a threshold, or pass only on this device.
VALUES = {
    "--ib-dev": ["simnic0"], "--source_ip": ["127.0.0.1"], "--MGID": ["255:1:0:0:0:2:201:133:0:0:0:0:0:0:0:0"],
    "--mmap": ["mapped"], "--out_json_file": ["out.json"], "--report-counters": ["counters/port_xmit_data"],
    "--output": ["bandwidth", "message_rate", "latency"], "--force-link": ["IB"], "--rate_units": ["M", "g", "p"],
    "--atomic_type": ["CMP_AND_SWAP", "FETCH_AND_ADD"], "--rate_limit_type": ["HW", "SW", "PP"],
    "--connection": ["RC", "UC", "UD", "XRC", "DC", "SRD"], "--size": ["0", "1", "8", "4K", "64bytes"],
    "--iters": ["5", "100"], "--qp": ["1", "4"], "--mtu": ["0", "256", "1500"], "--wait_destroy": ["0"],
    "--latency_gap": ["0", "100"], "--rate_limit": ["100000", "2G"], "--pkey_index": ["0"],
    "--limit_bw": ["0", "0.0001M"], "--limit_msgrate": ["0", "0.000001G"],
}

# The test gives the port. The others run no test, or a timed one, and the parser spells the last otherwise.
LEFT_OUT = {"--port", "--help", "--version", "--run_infinitely", "--duration", "--com_rdma_cm"}


def debian_says(name, *options):
    return subprocess.run([f"/usr/bin/{name}", *options], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT).stdout


@functools.cache
def ways_to_type():
    """A list for each option in the help of any of the programs."""
    helps = "".join(debian_says(name, "-h") for name in NAMES)
    ways = [["-z"]]
    for option in sorted(set(re.findall(r"(?m)^\s+(?:-\w, +)?(--[\w-]+)", helps)) - LEFT_OUT):
        is_switch = "doesn't allow an argument" in debian_says("ib_send_bw", f"{option}=", "-h")
        ways.append([option] if is_switch else [f"{option}={value}" for value in VALUES.get(option, NUMBERS)])
    return ways


class Lines(SimulatedCase):
    env = {"SIMNIC_NAP": "1", "SIMNIC_NAP_AFTER": "0"}

    def setUp(self):
        super().setUp()
        self.write("mapped", bytes(1 << 20))

    def ends(self, program, line):
        """The server and the client, ended; only the server if it did not wait for one."""
        name, *options = line.split()
        given = {option.partition("=")[0] for option in options}
        options += ["-F", "-p", free_port()] + ["-n", "5" if "--all" in given else "100"] * ("--iters" not in given)
        options += ["-s", "64"] * ("atomic" not in name and not given & {"--size", "--all"})
        command = ["stdbuf", "-oL", *program(name), *options]
        server = self.spawn(command)
        try:
            return self.serve(server, [*command, "127.0.0.1"], is_silent="--output" in given)
        finally:
            server.signal(signal.SIGKILL)
            server.wait()

    def serve(self, server, command, is_silent):
        server.until(lambda: is_silent or "Waiting" in server.out or server.code is not None, NO_HANG)
        if server.code is not None:
            return [server]
        # perftest says that it waits a moment before it listens.
        for _ in range(20):
            client = self.spawn(command).wait(limit=NO_HANG)
            if server.code is not None or not re.search("Couldn't connect|Unexpected CM event", client.err):
                break
        if client.code == 0:
            server.wait(limit=NO_HANG)
        return [server, client]

    def ours(self, line):
        return self.ends(lambda name: [self.program, name], line)

    def debians(self, line):
        """Both exit statuses, or nothing if it hangs."""
        try:
            return [end.code for end in self.ends(lambda name: [f"/usr/bin/{name}"], line)]
        except AssertionError:
            return []

    def check(self, lines):
        """perftest takes a second to time the CPU, so it is asked only about the lines that rdmabench does not run."""
        ran = 0
        for line in lines:
            with self.subTest(line):
                ends = self.ours(line)
                self.assertIn(ends[-1].code, (0, 1), ends[-1])
                if [end.code for end in ends] == [0, 0]:
                    ran += 1
                else:
                    self.assertNotEqual(self.debians(line), [0, 0], f"perftest runs it: {ends[-1]}")
        self.assertGreater(ran, len(lines) / 3)


class SingleOptions(Lines):
    def test_each_value_of_each_option(self):
        if FULL:
            lines = [f"{name} {way}" for name in NAMES for ways in ways_to_type() for way in ways]
        else:
            twice_if_single = [way for ways in ways_to_type() for way in (ways if len(ways) > 1 else 2 * ways)]
            lines = [f"{name} {way}" for name, way in zip(itertools.cycle(NAMES), twice_if_single)]
        self.assertGreater(len(lines), 200)
        self.check(lines)


class SeveralOptions(Lines):
    def test_seeded_choices_of_three(self):
        chance = random.Random(1)
        self.check([" ".join([chance.choice(NAMES), *map(chance.choice, chance.sample(ways_to_type(), 3))])
                    for _ in range(500 if FULL else 40)])

    def test_lines_of_public_suites_end_as_with_perftest(self):
        for line, code in (("ib_read_lat -w 100", 0), ("ib_send_lat -y 100", 0), ("ib_write_lat -H -U", 0),
                           ("ib_write_bw --burst_size=2147483647 --rate_limit=10 --rate_limit_type=SW", 0),
                           ("ib_atomic_lat --burst_size=2147483647 --rate_limit=10", 0),
                           ("ib_write_bw -w 100000000", 1)):
            with self.subTest(line):
                self.assertEqual([self.ours(line)[-1].code, *self.debians(line)[-1:]], [code, code])
