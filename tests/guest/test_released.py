"""The released program as the current one's server and as its client, on Soft-RoCE and Soft-iWARP."""

import shutil

import released
from network import BOTH, GuestCase

RELEASED = shutil.copy(released.RELEASED, "/run/rdmabench-released")
QUICK = "--op send,write,read --size 3001 --verify --iters 20 --warmup 0"


class Peers(released.Mixed, GuestCase):
    released = RELEASED

    def run_both_ways(self, carrier):
        for client, server in self.mixed():
            with self.using(server):
                standing = self.server(carrier)
            for test, (device, host) in zip(("bw", "lat", "lat", "bw"), [*BOTH.items()] * 2):
                devices = f"--device {device} --server-device {device}"
                with self.subTest(client=client, test=test, device=device), self.using(client):
                    rows = self.measure(f"{test} {host} {carrier} {devices} {QUICK}").rows
                    self.assertEqual([(row["status"], row["messages"], row["server_device"]) for row in rows],
                                     [("ok", "20", device)] * 3)
            standing.end()

    def test_over_rdma_cm(self):
        self.run_both_ways("")

    def test_over_tcp(self):
        self.run_both_ways("--tcp")

    def test_under_perftests_names(self):
        for client, server in self.mixed():
            for device, command in ("rxe0", "ib_write_bw"), ("siw0", "ib_send_lat -R"):
                self.host = BOTH[device]
                with self.subTest(client=client, command=command):
                    ends = self.perftest_pair(f"{command} -d {device} -s 64 -n 20", client, server)
                    self.assertGoodRun(ends, (64, 20))
