"""The program of scripts/portable, with the oldest rdma-core that is supported and with the system's."""

import re

from network import RXE, SIW, GuestCase, sh
from product import ROOT

PORTABLE = f"{ROOT}/build/portable/bin/rdmabench"


class Portable(GuestCase):
    program = PORTABLE

    def test_it_needs_only_glibc_and_rdma_core(self):
        needs = sh(f"readelf --dynamic --version-info {PORTABLE}")
        self.assertLessEqual(set(re.findall(r"Shared library: \[lib(\w+)", needs)),
                             {"c", "m", "dl", "pthread", "ibverbs", "rdmacm"})
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), 28)

    def test_it_measures_with_either_library(self):
        old = {"LD_LIBRARY_PATH": f"{ROOT}/build/rdma-core-28/lib"}
        for env in old, {}:
            server = self.server(env=env)
            self.assertEqual("rdma-core-28/lib/libibverbs" in sh(f"cat /proc/{server.pid}/maps"), env is old)
            for host in RXE, SIW:
                rows = self.measure(f"bw {host} --op send,write,read -s 3000 -n 20 --warmup 0 --verify", env=env).rows
                self.assertEqual([row["verified"] for row in rows], 3 * ["20"])
            self.assertSays(self.run_it("devices", env=env).out, f"rxe0 .*{RXE}")
            server.end()
        self.assertIn("has no extended verbs", self.measure("bw -d rxe0 --verbs extended", 1, env=old).err)

    def test_a_ready_plan_is_found_by_its_name(self):
        self.assertIn("points", self.run_it("--plan acceptance node2 --dry-run").out)
        self.assertIn("no plan of that name", self.run_it("--plan absent node2", 2).err)
