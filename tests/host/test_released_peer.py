"""A released program as the current one's server and as its client, on the simulated device."""

import perftest
import product
import released


class Peers(released.Mixed, product.SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1", "SIMNIC_NAP_AFTER": "0"}

    def test_over_rdma_cm(self):
        self.assertToldToUpgrade("")

    def test_over_tcp(self):
        self.assertToldToUpgrade(f"--tcp --port {perftest.free_port()}")

    def test_under_perftests_names(self):
        for carrier in "", "-R":
            for client, server in self.mixed():
                command = f"ib_write_bw {carrier} -p {perftest.free_port()}"
                with self.subTest(carrier=carrier, client=client, server=server):
                    with self.using(server):
                        serving = self.start(command).until_it_says("Waiting")
                    with self.using(client):
                        refused = self.run_it(f"{command} {self.host}", 1)
                    for end in refused, serving.until_it_says("upgrade"):
                        self.assertRegex(end.err, released.UPGRADE)
                        self.assertEqual(perftest.rows(end.out), [])
