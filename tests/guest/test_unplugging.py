"""Links that go down and devices that are removed. These can crash a kernel, so they come last in their guest."""

from network import Wire, sh
from test_faults import NO_HANG, points
import test_faults


class Unplugging(test_faults.FaultCase):
    def test_the_link_goes_down(self):
        wire = Wire()
        server = self.server()
        client = self.in_second_point(f"bw {wire.path}")
        sh(f"ip link set {wire.netdev} down")
        client.wait(1, NO_HANG)
        self.assertSays(client.err, "link is down")
        self.assertEqual(points(client)[:2], ["ok", "failed"])
        server.until_it_says("link is down", NO_HANG)

    def test_the_device_is_removed_and_released(self):
        server = self.server()
        for kind, address in ("rxe", "10.200.0.1"), ("siw", "10.201.0.1"):
            sh(f"ip link add d{kind} up type dummy && ip address add {address}/24 dev d{kind} && rdma link add {kind}9 type {kind} netdev d{kind}")
            client = self.in_second_point(f"lat {address}")
            removal = self.spawn(f"rdma link delete {kind}9")
            client.wait(1, NO_HANG)
            self.assertSays(client.err, f"{kind}9 was removed")
            self.assertEqual(points(client)[:2], ["ok", "failed"])
            server.until_it_says(f"{kind}9 was removed", NO_HANG)
            removal.wait(0, NO_HANG)
        self.still_serves("192.0.2.1")

    def test_an_idle_server_lets_go_of_a_device(self):
        sh("ip link add idle up type dummy && ip address add 10.202.0.1/24 dev idle && rdma link add rxe8 type rxe netdev idle")
        self.server()
        self.still_serves("10.202.0.1")
        self.spawn("rdma link delete rxe8").wait(0, NO_HANG)

    def test_a_rail_that_is_down_is_told_once_and_the_others_run(self):
        sh("ip link add off up type dummy && ip address add 10.203.0.1/24 dev off && rdma link add rxe7 type rxe netdev off &&"
           "ip link set off carrier off")
        self.server()
        client = self.measure("bw 192.0.2.1,10.203.0.1,198.51.100.1 -s 8,64 -n 20 --warmup 0", code=1)
        self.assertEqual([row["status"] for row in client.rows], ["ok", "failed", "ok", "ok", "ok", "ok", "ok"])
        self.assertEqual(client.err.count("link is down"), 1, client)
