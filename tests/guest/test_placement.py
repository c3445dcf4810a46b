"""Cores and memory, in a guest with two NUMA nodes of one CPU each."""

import os

from network import RXE, GuestCase, new_cgroup, sh

QUICK = "-s 4k -n 20 --warmup 0"


class Placement(GuestCase):
    def place(self, arguments, **how):
        row, = self.measure(f"{arguments} {QUICK}", **how).rows
        return row

    def test_the_two_ends_get_a_core_each_and_memory_beside_it(self):
        self.server()
        for host in RXE, "":
            row = self.place(f"lat {host}")
            self.assertEqual({row["client_cpus"], row["server_cpus"]}, {"0", "1"})
            self.assertEqual((row["numa_node"], row["server_numa_node"]), (row["client_cpus"], row["server_cpus"]))
            self.assertNotIn("share cores", row["notes"])

    def test_named_cpus_and_nodes(self):
        self.server()
        row = self.place(f"lat {RXE} --cpus 0 --server-cpus 1 --numa 1")
        self.assertEqual((row["client_cpus"], row["server_cpus"], row["numa_node"]), ("0", "1", "1"))
        self.assertSays(self.measure(f"lat {RXE} --numa 5", code=1).err, "--numa 5 is not a node")

    def test_the_inherited_affinity_holds_on_both_ends(self):
        self.server(under="taskset -c 1")
        row = self.place(f"lat {RXE}", under="taskset -c 0")
        self.assertEqual((row["client_cpus"], row["server_cpus"]), ("0", "1"))
        self.assertSays(self.measure(f"lat {RXE} --server-cpus 0", code=1).err, "--server-cpus 0 is outside.* 1")

    def test_the_cgroup_holds(self):
        row = self.place("bw", under=new_cgroup(self, {"cpuset.cpus": 0, "cpuset.mems": 0}))
        self.assertEqual((row["client_cpus"], row["server_cpus"], row["numa_node"]), ("0", "0", "0"))

    def test_more_threads_than_cores_are_said_to_share(self):
        row = self.place("bw --threads 3")
        self.assertEqual(row["client_cpus"], "0-1")
        self.assertIn("share cores", row["notes"])

    def test_the_devices_node_is_preferred_and_a_far_core_is_noted(self):
        """Soft-RoCE has no place on a bus, so its folder is covered by one that has."""
        folder = os.path.realpath("/sys/class/infiniband/rxe0")
        sh(f"cd {self.folder} && mkdir real fake fake/device && mount --bind {folder} real && ln -s $PWD/real/* fake/ && cd fake/device &&"
           f"echo 0 >numa_node && echo 0 >local_cpulist && echo '2.5 GT/s PCIe' >current_link_speed && echo 1 >current_link_width &&"
           f"mount --make-private {self.folder}/real && mount --bind .. {folder}")
        self.addCleanup(sh, f"umount {folder} {self.folder}/real")
        row = self.place("bw -d rxe0")
        self.assertEqual((row["client_cpus"], row["numa_node"]), ("0", "0"))
        self.assertIn("PCIe link carries 2 Gbit/s", row["notes"])
        row = self.place("bw -d rxe0 --cpus 1")
        self.assertEqual(row["numa_node"], "0")
        self.assertIn("not all are on its device's NUMA node 0", row["notes"])
        self.assertSays(self.run_it("devices -d rxe0").out, "0 +2.5 GT/s x1")
        # A software device's traffic crosses no PCIe link. tests/host/test_check.py has the links of a card.
        checked = self.run_it("check -d rxe0").out
        self.assertSays(checked, "pass +locality +rxe0: this process may run on its NUMA node 0")
        self.assertNotIn("PCIe", checked)
