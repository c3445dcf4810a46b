"""The program of scripts/portable, with the oldest rdma-core that is supported and with the system's."""

import re

import launch
from network import RXE, SIW, GuestCase, sh
from product import ROOT

PORTABLE = f"{ROOT}/build/portable/bin/rdmabench"


class Portable(GuestCase):
    program = PORTABLE

    def test_it_needs_only_glibc_and_rdma_core(self):
        """The program for aarch64 must ask no more of rdma-core than the one that was linked against version 28."""
        symbols = []
        for program in PORTABLE, f"{ROOT}/build/portable-aarch64/bin/rdmabench":
            needs = sh(f"readelf --dynamic --dyn-syms --wide {program}")
            self.assertLessEqual(set(re.findall(r"Shared library: \[lib(\w+)", needs)),
                                 {"c", "m", "dl", "pthread", "ibverbs", "rdmacm", "nl"})
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), 28)
            symbols.append(set(re.findall(r"\w+@(?:IBVERBS|RDMACM)\S+", needs)))
        self.assertIn("ibv_open_device@IBVERBS_1.1", symbols[0])
        self.assertEqual(*symbols)

    def test_it_has_the_mesh_with_and_without_pmix(self):
        mesh = "mesh lat --device rxe0 --iters 5 --warmup 0 --events --timeout 20s --tolerance 10000"
        for job in (self.spawn(f"{launch.MPIRUN} -n 2 {PORTABLE} {mesh}"),
                    self.start(f"{mesh} --hosts a,b --ssh-command \"sh -c 'exec $1'\"")):
            self.assertIn("2 of 2 paths measured", job.wait(0).out)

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
