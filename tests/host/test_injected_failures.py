"""Fails each call in turn, at every place that a run reaches, on each end."""

import concurrent.futures
import itertools
import re

from perftest import free_port
from product import FULL, SimulatedCase
from shim import shimmed

FILES = "--json {0}.json --histogram {0}.buckets --prom {0}.prom"
RUNS = [("", f"depth --op send -t 1,2 --repeat 1 -q 2 --per-qp --verify -s 64 -n 8 {FILES}"),
        ("--tcp", "lat -c ud --srq --events --verbs classic -n 8 --interval 1")]
if FULL:
    RUNS += [("", "lat --op write --background 4k --threads 2 -n 8"), ("--tcp", "load --op read -b -D 5ms")]
NO_HANG = 15


class Sweep(SimulatedCase):
    serial = itertools.count()

    def run_pair(self, carrier, arguments, side, **settings):
        """The client and the server, both ended."""
        name = f"run{next(self.serial)}"
        both = f"{carrier} --port {free_port()} --timeout 1"
        envs = {end: {"SIMNIC_NET": f"{self.env['SIMNIC_NET']}{name}", "SIMNIC_NAP": "1",
                      **(shimmed(self, **settings) if end == side else {})} for end in ("client", "server")}
        server = self.start(f"server --once --bind 127.0.0.1 {both}", env=envs["server"])
        server.until(lambda: "listening" in server.out or server.code is not None)
        if server.code is not None:
            return None, server
        client = self.start_test(f"{arguments.format(name)} 127.0.0.1 {both} --warmup 0", env=envs["client"])
        client.wait(limit=NO_HANG)
        if any(row["device"] for row in client.rows):
            server.wait(limit=NO_HANG)
        server.end()
        return client, server

    def check(self, carrier, arguments, side, site):
        client, server = self.run_pair(carrier, arguments, side, FAIL=site)
        for process in filter(None, (client, server)):
            self.assertIn(process.code, (0, 1, 2), process)
            said = [line for line in process.err.splitlines() if not line.startswith(("shim:", "simnic:"))]
            self.assertNotRegex(process.err, r"Success|\(null\)|(violations|leaked|unfreed)=[1-9]", process)
            self.assertTrue(said or not process.code, process)
        if client and not client.code:
            self.assertLessEqual({row["status"] for row in client.rows}, {"ok", "unsupported"}, client)
        if client and any(row["status"] == "failed" and row["messages"] == "" and row["qpn"] for row in client.rows):
            self.assertEqual(server.code, 1, f"{client}\n{server}")
        return "shim: failing" in (client if side == "client" else server).err

    def sweep(self, side):
        for number, (carrier, arguments) in enumerate(RUNS):
            listing = self.path(f"sites{number}")
            healthy = self.run_pair(carrier, arguments, side, LIST=listing)
            self.assertEqual([process.code for process in healthy], [0, 0], "\n".join(map(str, healthy)))
            sites = sorted(set(self.read(listing).splitlines()))
            self.assertTrue(any(re.match("ibv_create_qp", site) for site in sites), sites)
            with concurrent.futures.ThreadPoolExecutor(3) as pool:
                results = {site: pool.submit(self.check, carrier, arguments, side, site) for site in sites}
            fired = 0
            for site, result in results.items():
                with self.subTest(site):
                    fired += result.result()
            print(f"# {side}: {fired} of {len(sites)} places failed in '{arguments.split()[0]}'")
            self.assertGreater(fired, 0.8 * len(sites))

    def test_on_the_client(self):
        self.sweep("client")

    def test_on_the_server(self):
        self.sweep("server")
