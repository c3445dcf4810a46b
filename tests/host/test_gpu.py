"""GPU memory, on the simulated device with a stand-in driver whose memory crashes a CPU that touches it."""

import json

from product import BUILD, SimulatedCase

QUICK = "-n 50 --warmup 0"


class GpuMemory(SimulatedCase):
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu", "SIMGPU_COUNT": "2"}

    def test_every_operation_is_verified_through_the_driver(self):
        self.server()
        for test, ops in ("bw", "all"), ("lat", "send,send-imm,write-imm,read,fetch-add,cmp-swap"):
            for where in "--gpu 0", "--server-gpu 1", "--gpu 1 --server-gpu 0":
                client = self.measure(f"{test} 127.0.0.1 {where} --op {ops} -s 8 --verify=0,1 --verbs all {QUICK}")
                for row in client.rows:
                    self.assertEqual((row["status"], row["messages"], row["inline_bytes"] or "0"), ("ok", "50", "0"), row)
                    self.assertEqual(("dma-buf" in row["gpu"], "dma-buf" in row["server_gpu"]), ("--gpu" in where, "--server-gpu" in where))
                self.assertEqual(self.device_counts(client)["violations"] + self.device_counts(client)["leaked"], 0)

    def test_lossy_transports_and_the_sweeps(self):
        gpus = "--gpu 0 --server-gpu 0"
        for arguments in ("bw -c uc --op write,send -s 3000 --verify=0,1", "lat -c uc,ud --verify=0,1", "depth -t 1,2 -s 64",
                          "rnr -r 1 --rnr-timer 10us", "load -s 64 --rate 10k"):
            self.assertEqual({row["status"] for row in self.measure(f"{arguments} {gpus} {QUICK}").rows}, {"ok"})

    def test_verify_fails_on_a_flipped_byte(self):
        for op in "send", "write", "read":
            client = self.measure(f"bw --gpu 0 --server-gpu 1 --op {op} -s 4k --verify {QUICK}", code=1, env={"SIMNIC_FAULT_FLIP": "7"})
            self.assertSays(client.err, "--verify found corrupt data")

    def test_peer_memory_is_the_second_choice(self):
        for lacking in "SIMGPU_NO_DMABUF", "SIMNIC_NO_DMABUF":
            row, = self.measure(f"bw --gpu 0 --verify {QUICK}", env={lacking: "1", "SIMGPU_PEER_MEMORY": "1"}).rows
            self.assertIn("peer-memory", row["gpu"])

    def test_a_gpu_is_named_by_its_pci_address(self):
        second = json.loads(self.run_it("devices --json").out)["gpus"][1]
        row, = self.measure(f"bw --gpu {second['pci_address']} {QUICK}").rows
        self.assertTrue(row["gpu"].startswith(f"1 {second['name']} {second['pci_address']}"), row)

    def test_what_the_cpu_would_have_to_touch_is_refused(self):
        self.assertSays(self.measure("lat --op write --gpu 0", code=1).err, "cannot poll GPU memory.*write-imm")
        self.assertSays(self.measure("bw -s 8 --inline 8 --server-gpu 0", code=1).err, "cannot copy GPU memory inline")

    def test_both_ends_say_what_is_missing_and_nothing_falls_back(self):
        for env, gpu, message in (({"SIMGPU_COUNT": "0"}, 0, "no .*(GPU|device).*nvidia-smi"), ({}, 5, "there is no GPU 5: this host has 2"),
                                  ({"SIMGPU_NO_GPUDIRECT": "1"}, 0, "has no GPUDirect RDMA")):
            for option in "--gpu", "--server-gpu":
                server = self.server("--once", env=env)
                client = self.measure(f"bw 127.0.0.1 {option} {gpu} {QUICK}", code=1, env=env)
                self.assertSays(client.err, message)
                self.assertSays(server.wait(1).err, message)
                self.assertEqual([row["status"] for row in client.rows], ["failed"])

    def test_a_driver_that_cannot_be_loaded(self):
        self.write("libcuda.so.1", "")
        self.assertSays(self.measure("bw --gpu near", code=1, env={"LD_LIBRARY_PATH": self.folder}).err, "driver is not installed")

    def test_devices_and_check_show_the_gpus(self):
        self.assertSays(self.run_it("devices").out, "GPU 1 .*GPUDirect through dma-buf")
        self.assertSays(self.run_it("check", None).out, "pass +GPU +1 .*simnic0 registers its memory through dma-buf")
