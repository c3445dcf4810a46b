"""Storage commands, mixes, the options of the working set, connect and register on the kernel's devices."""

from network import RXE, SIW, GuestCase, Wire
from workloads import EVERYWHERE, NOT_ON_IWARP, Workloads


class Devices(Workloads, GuestCase):
    def setUp(self):
        super().setUp()
        self.server()

    def run_workload(self, arguments):
        return self.measure(arguments).rows

    def test_on_roce(self):
        self.assertWorks(EVERYWHERE + NOT_ON_IWARP, RXE)

    def test_on_iwarp(self):
        self.assertWorks(EVERYWHERE, SIW)

    def test_transfers_are_verified(self):
        for host, ops in (RXE, "write,write-imm,send,read"), (SIW, "write,send,read"):
            rows = self.measure(f"bw {host} --op {ops} --transfer 30000 -s 1000 -q 2 --threads 2 -t 4 -n 3 "
                                "--access random --verify=0,1 --warmup 1ms").rows
            self.assertEqual([(row["messages"], row["verified"], row["lat_samples"]) for row in rows],
                             [("90", "", "3"), ("90", "90", "3")] * len(ops.split(",")))

    def test_connections_and_registrations_are_counted(self):
        for host, device in (RXE, "rxe0"), (SIW, "siw0"):
            for arguments, rows in (f"connect {host} -t 1,4", 12), (f"register -d {device} -s 4k,1M", 6):
                self.assertEqual([row["messages"] for row in self.measure(f"{arguments} -n 12").rows], ["12"] * rows)

    def test_a_path_that_dies_ends_commands_and_connections_with_the_cause(self):
        wire = Wire()
        self.server("--tcp -p 18700")
        wire.shape("loss 100%")
        beside = f"{wire.beside} -p 18700 --timeout 1"
        self.assertRegex(self.measure(f"bw --op io-write {beside}", 1).err, "nothing has come back|retry")
        self.assertIn("failed in its step 'establish': no answer for 1", self.measure(f"connect {beside}", 1).err)
