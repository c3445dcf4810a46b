"""devices and check."""

import json

from network import RXE, SIW, GuestCase, Wire, sh
from product import BUILD

GPU = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu"}


class Inspecting(GuestCase):
    def test_devices(self):
        self.assertSays(self.run_it("devices").out, f"rxe0 +1 +active +RoCE .* 4096 +d0 .*{RXE}", f"GID 1 +RoCE v2 +::ffff:{RXE}",
                        "siw0 .*iWARP", "Limits.*no atomics")
        port, = json.loads(self.run_it("devices -d siw0 --json").out)["ports"]
        self.assertEqual((port["link"], port["netdev"], port["addresses"][0], port["numa_node"]), ("iwarp", "d2", SIW, None))

    def test_check_probes_the_queues(self):
        self.assertSays(self.run_it("check").out, "rxe0.*asked for 100 is granted 127 and takes 127",
                        "siw0.*asked for 100 is granted 100 and takes 128", *(f"pass +{subject}" for subject in
                        ("memlock", "port", "address", "MTU", "locality", "governor", "clock")))

    def test_check_tries_the_path(self):
        self.server()
        common = [f"pass +{subject} " for subject in ("connect", "path MTU", "reject", "send", "write", "read", "zero length")]
        self.assertSays(self.run_it(f"check {RXE}").out, *common, "pass +cmp-swap .*verified", "pass +UD send")
        self.assertSays(self.run_it(f"check {SIW}").out, *common, "n/a +cmp-swap .*no atomics")
        self.assertSays(self.run_it(f"check {RXE} -p 9 --timeout 0.3", 1).out, "fail +connect .*no rdmabench server")

    def test_ends_of_different_mtu(self):
        wire = Wire()
        sh(f"ip link set {wire.far_netdev} mtu 1500")
        self.server()
        self.assertSays(self.run_it(f"check {wire.path}").out, "warn +path MTU +4096 here and 1024 on the server",
                        f"warn +MTU +{wire.far_device}: 1024 of a possible 4096", "pass +write")

    def test_soft_roce_refuses_gpu_memory_and_both_ends_say_so(self):
        server = self.server(env=GPU)
        for option in "--gpu", "--server-gpu":
            client = self.measure(f"bw {RXE} {option} 0 -n 1", code=1, env=GPU)
            self.assertSays(client.err, "rxe0 cannot register GPU memory as a dma-buf.*nvidia-peermem")
            self.assertEqual([row["status"] for row in client.rows], ["failed"])
        server.until(lambda: server.err.count("cannot register GPU memory") == 2)
        self.assertSays(self.run_it("check", env=GPU).out, "warn +GPU .*cannot register")
