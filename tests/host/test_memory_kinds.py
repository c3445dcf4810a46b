"""Buffers on an AMD GPU, on an integrated GPU, behind Data Direct and in a mapped file."""

import os
import subprocess

from mlx5rig import NEWEST_RDMA_CORE, RigCase, rig_counts
from perftest import Pairs, rows
from product import BUILD, ROOT, SimulatedCase, full_only, read_rows

QUICK = "-n 50 --warmup 0"


class Amd(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu/amd", "SIMGPU_COUNT": "2"}

    def test_our_declarations_are_those_of_hips_header(self):
        source = """#include <hip/hip_runtime_api.h>
            #define SAME(name, type) _Static_assert(__builtin_types_compatible_p(__typeof__(&name), type), #name);
            #define HIP_FUNCTION(member, name, ...) SAME(name, hipError_t (*)(__VA_ARGS__))
            #include "mem/hip.def"
            SAME(hipGetErrorString, const char *(*)(hipError_t))
            _Static_assert(sizeof(hipError_t) == sizeof(int) && hipSuccess == 0, "hipError_t");
        """
        done = subprocess.run(["cc", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", f"-I{BUILD}/../hip", f"-I{ROOT}/src",
                               "-xc", "-"],
                              input=source, text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_every_operation_is_verified_by_dma_buf_and_by_peer_memory(self):
        for env, way in ({}, "dma-buf"), ({"SIMGPU_NO_DMABUF": "1", "SIMGPU_PEER_MEMORY": "1"}, "peer-memory"):
            client = self.measure(f"bw --gpu 0 --server-gpu rocm:1 --op all -s 8 --threads 2 --verify {QUICK}", env=env)
            self.assertEqual(len(client.rows), 7)
            for row in client.rows:
                self.assertEqual((row["status"], row["unverified"]), ("ok", "0"), row)
                self.assertRegex(row["gpu"], f"^0 Simulated AMD GPU 0000:10:00.0; {way}")
                self.assertRegex(row["server_gpu"], f"^1 Simulated AMD GPU 0000:20:00.0; {way}")

    def test_verify_fails_on_a_flipped_byte(self):
        client = self.measure(f"bw --gpu 0 --server-gpu 1 -s 4k --verify {QUICK}", code=1,
                              env={"SIMNIC_FAULT_FLIP": "7"})
        self.assertSays(client.err, "--verify found corrupt data")

    def test_near_and_a_pci_address(self):
        for gpu, env, index in ("near", {"SIMGPU_COUNT": "1"}, "0"), ("0000:20:00.0", {}, "1"):
            self.assertEqual(self.measure(f"bw --gpu {gpu} {QUICK}", env=env).rows[0]["gpu"][0], index)

    def test_a_prefix_chooses_among_vendors(self):
        both = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu/amd:{BUILD}/tests/gpu"}
        row, = self.measure(f"bw --gpu rocm:0 --server-gpu cuda:0 --verify {QUICK}", env=both).rows
        self.assertEqual(("AMD" in row["gpu"], "AMD" in row["server_gpu"]), (True, False))

    def test_nothing_falls_back_to_host_memory(self):
        for gpu, env, message in (("0", {"SIMGPU_COUNT": "0"}, "no ROCm-capable device.*rocm-smi"),
                                  ("cuda:0", {}, "NVIDIA's driver is not installed"),
                                  ("rocm:0", {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu"},
                                   "HIP library is not installed")):
            client = self.measure(f"bw --gpu {gpu} {QUICK}", code=1, env=env)
            self.assertSays(client.err, message)
            self.assertNotIn("ok", [row["status"] for row in client.rows])

    def test_use_rocm(self):
        self.assertGoodRun(self.pair("ib_write_bw -n 20 --use_rocm=1 --use_rocm_dmabuf", client="--csv c.csv"),
                           (65536, 20))
        self.assertRegex(read_rows(self.path("c.csv"))[0]["server_gpu"], "^1 Simulated AMD GPU.*dma-buf")
        without = {"SIMGPU_NO_DMABUF": "1", "SIMGPU_PEER_MEMORY": "1"}
        self.assertGoodRun(self.pair("ib_write_bw -n 20 --use_rocm=0", env=without), (65536, 20))
        for end in self.pair("ib_write_bw -b --run_infinitely", "--use_rocm=0 --use_rocm_dmabuf", code=1, env=without):
            self.assertIn("cannot register GPU memory through dma-buf", end.err)
            self.assertEqual(rows(end.out), [])
        self.assertSays(self.measure("bw --gpu 0+dma-buf", code=1, env=without).err, "peer memory was ruled out")


class Integrated(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu", "SIMGPU_INTEGRATED": "1"}

    def test_the_row_says_that_it_is_pinned_host_memory(self):
        for row in self.measure(f"bw --gpu 0 --server-gpu 0 --op send,write,read --verify {QUICK}").rows:
            self.assertEqual(row["status"], "ok")
            self.assertSays(row["gpu"] + row["server_gpu"], "(pinned host memory.*){2}")
        self.assertSays(self.run_it("devices").out, "GPU 0 .*pinned host memory")

    def test_use_cuda(self):
        ends = self.pair("ib_read_bw -n 20 --use_cuda=0 --cuda_mem_type=0", client="--csv c.csv")
        self.assertGoodRun(ends, (65536, 20))
        self.assertIn("pinned host memory", read_rows(self.path("c.csv"))[0]["gpu"])
        self.assertIn("pinned host memory", ends[0].err)

    def test_data_direct_is_refused(self):
        self.assertSays(self.measure(f"bw --gpu 0 --data-direct {QUICK}", code=1).err, "integrated.*--data-direct")


class DataDirectRefused(RigCase):
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu", "MLX5RIG_DATA_DIRECT": "1", "SIMGPU_PCIE_MAPPING": "1",
           "SIMGPU_PEER_MEMORY": "1"}

    def test_debians_libmlx5_lacks_it_and_nothing_falls_back(self):
        client, _ = self.pair(f"bw --gpu 0 --server-gpu 0 --data-direct {QUICK}", code=1)
        self.assertSays(client.err, "cannot register GPU memory through Data Direct")
        self.assertEqual([row["status"] for row in client.rows if row["status"] == "ok"], [])


@full_only
class DataDirect(Pairs, RigCase):
    """The stand-in GPU exports only for a PCIe mapping here, and the card counts the MRs that ask for Data Direct."""

    host = "127.0.0.1"
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu:{NEWEST_RDMA_CORE}", "MLX5RIG_DATA_DIRECT": "1",
           "SIMGPU_PCIE_MAPPING": "1"}
    arguments = f"bw --gpu 0 --server-gpu 0 --op send,write,read -s 4k --verify {QUICK}"

    def test_data_moves_through_it(self):
        client, server = RigCase.pair(self, f"{self.arguments} --data-direct")
        for row in client.rows:
            self.assertEqual((row["status"], row["data_direct"], row["unverified"]), ("ok", "1", "0"), row)
            self.assertSays(row["gpu"] + row["server_gpu"], "(Data Direct.*){2}")
        self.assertEqual([rig_counts(end)["data_direct"] for end in (client, server)], [3, 3])

    def test_it_is_used_only_when_asked_for(self):
        client, _ = RigCase.pair(self, self.arguments, env={"SIMGPU_PCIE_MAPPING": "0"})
        self.assertEqual(rig_counts(client)["data_direct"], 0)
        self.assertEqual({(row["status"], row["data_direct"]) for row in client.rows}, {("ok", "0")})

    def test_each_missing_part_fails_and_nothing_falls_back(self):
        self.env["SIMGPU_PEER_MEMORY"] = "1"
        for env in {"MLX5RIG_DATA_DIRECT": "0"}, {"SIMGPU_PCIE_MAPPING": "0"}:
            client, _ = RigCase.pair(self, f"{self.arguments} --data-direct", code=1, env=env)
            self.assertSays(client.err, "cannot register GPU memory through Data Direct")
            self.assertNotIn("ok", [row["status"] for row in client.rows])

    def test_use_data_direct(self):
        ends = Pairs.pair(self, "ib_write_bw -n 20 --use_cuda=0 --use_cuda_dmabuf --use_data_direct")
        self.assertEqual([rig_counts(end)["data_direct"] for end in ends], [1, 1])


class MappedFile(Pairs, SimulatedCase):
    host = "127.0.0.1"

    def content(self, name):
        with open(self.path(name), "rb") as file:
            return file.read()

    def test_the_data_is_in_the_file_and_the_rest_of_it_is_kept(self):
        self.write("target", b"k" * (1 << 20))
        self.write("source", b"k" * (1 << 20))
        self.server("--mmap target --mmap-offset 64k")
        row, = self.measure(f"bw 127.0.0.1 --mmap source -s 4k -t 1 --verify {QUICK}").rows
        self.assertEqual((row["status"], row["mmap"], row["server_mmap"]), ("ok", "source", "target+64k"))
        source, target = self.content("source"), self.content("target")
        self.assertEqual(target[65536:65536 + 4096], source[:4096])
        self.assertGreater(len(set(source[:4096])), 100)
        self.assertEqual(target[:65536] + target[65536 + 4096:], b"k" * ((1 << 20) - 4096))

    def test_threads_get_parts_of_their_own(self):
        self.write("file", bytes(8 << 20))
        test = "bw --op send,write,read -s 4k -t 8 -r 16 --threads 3 -b --verify"
        client = self.measure(f"{test} --mmap file {QUICK}")
        self.assertEqual([(row["status"], row["unverified"]) for row in client.rows], [("ok", "0")] * 3)

    def test_a_device(self):
        self.assertEqual(self.measure(f"bw --mmap /dev/zero --verify {QUICK}").rows[0]["status"], "ok")

    def test_mistakes_are_named_and_harm_no_file(self):
        self.write("small", "precious")
        for arguments, code, message in (("--mmap none", 1, "cannot open none"),
                                         ("--mmap small", 1, "give a larger file"),
                                         ("--mmap small --json small", 2, "small"), ("--mmap .", 1, "Is a directory"),
                                         ("--mmap /dev/zero --mmap-offset 100", 2, "whole pages"),
                                         ("--mmap-offset 4k", 2, "needs --mmap"),
                                         ("--mmap small --hugepages", 1, "--hugepages cannot apply"),
                                         ("--mmap small --gpu 0", 2, "both on a GPU and in --mmap")):
            with self.subTest(arguments):
                self.assertIn(message, self.run_it(f"bw {arguments} {QUICK}", code).err)
                self.assertEqual(self.read("small"), "precious")
        self.assertFalse(os.path.exists(self.path("none")))

    def test_under_perftests_names(self):
        self.write("file", b"k" * (1 << 20))
        ends = self.pair("ib_write_bw -n 20", server="--mmap=file --mmap-offset=8192", client="--csv c.csv")
        self.assertGoodRun(ends, (65536, 20))
        self.assertEqual(read_rows(self.path("c.csv"))[0]["server_mmap"], "file+8k")
        self.assertEqual(self.content("file")[8191:8193], b"k\0")
