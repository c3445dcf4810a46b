"""Fails each call in turn, at every place that a run reaches, on each end."""

import itertools
import os
import re

from perftest import free_port
from product import full_only
from shim import shimmed
from simclock import ClockedCase

FILES = {"--json": "json", "--histogram": "buckets", "--prom": "prom"}
NO_HANG = 15

# A device that refuses one of these lacks the feature, and these columns show what was used or is known.
PROBES = {"ibv_create_qp": {"verbs", "inline_bytes"}, "ibv_create_qp_ex": {"verbs", "inline_bytes"},
          "ibv_create_cq_ex": {"verbs"}, "ibv_query_qp": {"sl", "unconfirmed"}}

# The columns that two healthy runs need not have alike, though both fill them.
FIGURE = re.compile(r"time|run_id|qpn|seconds|.*_(ns|per_s|pct|cpus|switches|fairness)")


def said(process):
    return [line for line in process.err.splitlines() if not line.startswith(("shim:", "simnic:"))]


def outcome(client, left_out):
    return [{name: bool(value) if FIGURE.fullmatch(name) else value
             for name, value in row.items() if name not in left_out}
            for row in client.rows if row["kind"] != "interval"]


class Sweep:
    """For a ClockedCase with a carrier and arguments.

    Each run must reach the same places. On the real clock they would depend on who polls first, and on how many digits
    the figures have.
    """

    counts_cycles = False
    serial = itertools.count()
    maxDiff = None

    def run_pair(self, side, **settings):
        """The client and the server, both ended. There is no client if the server did not start."""
        name = f"run{next(self.serial)}"
        both = f"{self.carrier} --port {free_port()} --timeout 1"
        link = {"NET": f"{self.env['SIMNIC_NET']}{name}", "COPY_BELOW": 1 << 20}
        envs = dict(zip(("client", "server"), self.environments(None, [None], link)))
        envs[side] = shimmed(self, envs[side], **settings)
        server = self.start(f"server --once --bind 127.0.0.1 {both}", env=envs["server"])
        server.until(lambda: "listening" in server.out or server.code is not None)
        if server.code is not None:
            return None, server
        files = " ".join(f"{option} {name}.{suffix}" for option, suffix in FILES.items())
        client = self.start_test(f"{self.arguments} {files} 127.0.0.1 {both} --warmup 0", env=envs["client"])
        if client.wait(limit=NO_HANG).code == 0:
            self.assertTrue(all(os.path.getsize(self.path(f"{name}.{suffix}")) for suffix in FILES.values()), client)
        elif side == "server":
            server.until(lambda: said(server), NO_HANG)
        if any(row["device"] for row in client.rows):
            server.wait(limit=NO_HANG)
        server.end()
        return client, server

    def check(self, side, site, healthy):
        client, server = self.run_pair(side, FAIL=site)
        self.assertIn("shim: failing", (client if side == "client" else server).err)
        for process in filter(None, (client, server)):
            self.assertIn(process.code, (0, 1, 2), process)
            self.assertNotRegex(process.err, r"Success|\(null\)|(violations|leaked|unfreed)=[1-9]", process)
            self.assertTrue(said(process) or not process.code, process)
        if not client:
            self.assertNotEqual(server.code, 0, server)
        elif client.code == 0:
            left_out = {"notes"} | PROBES.get(site.split()[0], set())
            self.assertEqual(outcome(client, left_out), outcome(healthy, left_out), "exit 0, with other results")
        elif any(row["status"] == "failed" and row["messages"] == "" and row["qpn"] for row in client.rows):
            self.assertEqual(server.code, 1, f"{client}\n{server}")

    def sweep(self, side):
        healthy = self.run_pair(side, LIST=self.path("sites"))
        self.assertEqual([process.code for process in healthy], [0, 0], "\n".join(map(str, healthy)))
        sites = sorted(set(self.read("sites").splitlines()))
        self.assertTrue(any(re.match("ibv_create_qp", site) for site in sites), sites)
        for site in sites:
            with self.subTest(site):
                self.check(side, site, healthy[0])

    def test_on_the_client(self):
        self.sweep("client")

    def test_on_the_server(self):
        self.sweep("server")


class Depth(Sweep, ClockedCase):
    carrier, arguments = "", "depth --op send -t 1,2 --repeat 1 -q 2 --per-qp --verify -s 64 -n 8"


class Datagrams(Sweep, ClockedCase):
    carrier, arguments = "--tcp", "lat -c ud --srq --events --verbs classic -n 8 --interval 1"


@full_only
class Background(Sweep, ClockedCase):
    # The whole queue of the stream then completes in one step of the clock.
    link = {"MODE": "timed", "GBPS": 0, "DELAY_US": 1000, "STEP_NS": 1_000_000}
    carrier, arguments = "", "lat --op write --background 4k --threads 2 -n 8"


@full_only
class BothWays(Sweep, ClockedCase):
    carrier, arguments = "--tcp", "bw --op read -b --rate 10k -n 16"
