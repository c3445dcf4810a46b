"""What public scripts that launch perftest rely on, on the simulated device."""

import os
import re

from mlx5rig import RigCase
from perftest import Pairs, facts, free_port, rows
from product import BUILD, RDMABENCH, SimulatedCase, read_rows


class Scripts(Pairs, SimulatedCase):
    host = "127.0.0.1"

    def test_a_renamed_program_is_the_tool_in_its_name(self):
        for name, title in ("ib_write_bw_host", "RDMA_Write BW"), ("perftest-ib_send_lat.bin", "Send Latency"):
            os.symlink(RDMABENCH, self.path(name))
            command = [self.path(name), "-s", "64", "-n", "20", "-p", free_port()]
            server = self.spawn(command).until_it_says("Waiting")
            client = self.spawn([*command, self.host])
            self.assertGoodRun([client.wait(0), server.wait(0)], (64, 20))
            self.assertIn(title, client.out)

    def test_a_folder_with_such_a_name_changes_nothing(self):
        os.mkdir(self.path("ib_write_bw"))
        os.symlink(RDMABENCH, self.path("ib_write_bw/rdmabench"))
        self.assertRegex(self.spawn([self.path("ib_write_bw/rdmabench"), "--version"]).wait(0).out, "^rdmabench ")

    def test_a_threshold_is_its_leading_number(self):
        link = {"SIMNIC_MODE": "timed", "SIMNIC_GBPS": "1"}
        for option, code in ("-w 0.00001M", 0), ("-w 10M", 1), ("-y 4G", 1), ("-y 0G", 0), ("-w none", 0):
            client, _ = self.pair(f"ib_write_bw -n 20 --report_gbits {option}", env=link, code=code)
            self.assertEqual((client.code, len(rows(client.out))), (code, 1), str(client))
            self.assertIn("as far as its leading number", client.err)

    def test_other_values_that_perftest_runs_with(self):
        for option, column, value, note in [
            ("-m 9000", "mtu_bytes", "4096", "not an MTU"),
            ("-m 0x400", "mtu_bytes", "1024", None),
            ("-s 64bytes", "size_bytes", "64", "leading number"),
            ("-s 64 -s 128", "size_bytes", "128", "the last value holds"),
            ("-t +8", "depth", "8", None),
            ("--retry_count=255", "retry_count", "7", "lowered"),
            ("-u 40", "qp_timeout", "31", "lowered"),
            ("-o 0", "read_depth", "16", None),
        ]:
            with self.subTest(option):
                client, _ = self.pair(f"ib_read_bw -n 20 {option}", client="--csv c.csv")
                self.assertEqual(read_rows(self.path("c.csv"))[0][column], value)
                self.assertEqual(facts(client.out)["Connection type"], "RC")
                if note:
                    self.assertIn(note, client.err)
                else:
                    self.assertNotIn("note:", client.err)

    def test_what_perftest_refuses_stays_refused(self):
        for option in ("--iters=5x", "--sl=16", "--cq-mod=0", "--limit_bw=-1", "--size=64,abc", "--connection=1"):
            self.assertIn(option.split("=")[0], self.run_it(f"ib_write_bw {option}", 1).err)

    def test_a_failure_starts_with_perftests_phrase(self):
        no_server = self.run_it(f"ib_write_bw {self.host} -p {free_port()} --timeout 0.2", 1)
        self.assertRegex(no_server.err, r"(?m)^Unable to init the socket connection: Couldn't connect to .*listens")
        for end in self.host, "":
            self.assertRegex(self.run_it(f"ib_write_bw -d none {end}", 1).err,
                             r"(?m)^Unable to find the Infiniband/RoCE device: .*there is no RDMA device 'none'")

    def test_a_client_that_retries_on_that_phrase_gets_through(self):
        port = free_port()
        loop = self.spawn(["sh", "-c", f"while {RDMABENCH} ib_write_bw -n 20 -p {port} --timeout 0.2 {self.host} 2>&1 "
                           "| tee -a log | grep -q 'Unable to init the socket connection'; do echo again; done"])
        loop.until_it_says("again")
        self.start(f"ib_write_bw -n 20 -p {port}").wait(0)
        loop.wait(0)
        self.assertEqual([row[:2] for row in rows(self.read("log"))], [[65536, 20]])

    def test_json_replaces_only_json_and_never_passes_for_a_later_run(self):
        self.write("notes", "something else\n")
        self.assertIn("something else", self.run_it(f"ib_write_bw --out_json_file=notes {self.host}", 1).err)
        for _ in range(2):
            self.pair("ib_write_bw -n 20", server="--csv s.csv", client="--out_json")
        earlier = self.read("perftest_out.json")
        self.run_it(f"ib_write_bw --out_json {self.host} -p {free_port()} --timeout 0.1", 1)
        self.assertEqual([name for name in sorted(os.listdir(self.folder)) if not name.startswith(".")],
                         ["notes", "perftest_out.json.previous", "s.csv"])
        self.assertEqual((self.read("notes"), self.read("perftest_out.json.previous")), ("something else\n", earlier))

    def test_mr_per_qp(self):
        self.pair("ib_write_bw -n 20 -q 4 --mr_per_qp", client="--csv c.csv")
        self.assertEqual(read_rows(self.path("c.csv"))[0]["mrs"], "1")


class Notes(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1"}

    def test_each_ignored_option_runs_with_one_note(self):
        listed = map(str.split, self.run_it("ib_send_bw --list-options").out.splitlines())
        ignored = [name for fate, name, *_ in listed if fate == "ignored"]
        typed = [name if "takes no value" in self.run_it(f"ib_send_bw {name}=1 -V", 1).err else f"{name}=1"
                 for name in ignored]
        ends = self.pair(f"ib_send_bw -n 20 {' '.join(typed)}")
        self.assertGoodRun(ends, (65536, 20))
        for end in ends:
            self.assertEqual(re.findall(r"note: (\S+) has no effect: ", end.err), ignored)
        self.assertGreater(len(ignored), 20)

    def test_an_option_without_effect_in_this_test_is_noted(self):
        for command, note in (("ib_read_lat -w 100", "--limit_bw has no meaning in this test"),
                              ("ib_send_lat -y 10G", "--limit_msgrate has no meaning in this test"),
                              ("ib_atomic_lat --burst_size=2G --rate_limit=10", "--burst_size has no meaning"),
                              ("ib_write_bw --burst_size=2147483647 --rate_limit=10", "--burst_size is lowered"),
                              ("ib_write_bw --mmap-offset=1", "--mmap-offset has no meaning without --mmap"),
                              ("ib_read_lat -H -U", "--report-histogram gives way")):
            with self.subTest(command):
                client, _ = self.pair(f"{command} -n 20")
                self.assertEqual((len(rows(client.out)), client.err.count(note)), (1, 1), client)

    def test_the_header_names_the_unit_of_the_figures(self):
        for option, unit in ("-C", "cycles"), ("", "usec"):
            for end in self.pair(f"ib_send_lat -n 20 {option}"):
                header = next(line for line in end.out.splitlines() if "#bytes" in line)
                self.assertEqual(re.findall(r"\[(\w+)\]", header), [unit] * 7)


class Gpus(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1", "SIMGPU_COUNT": "2", "LD_LIBRARY_PATH": f"{BUILD}/tests/gpu:{BUILD}/tests/gpu/amd"}

    def test_the_device_and_its_buffers_are_reported_above_the_title(self):
        for command, vendor in (("ib_write_bw --use_rocm=1 -b -q 2", "ROCm"), ("ib_send_lat --use_rocm=1", "ROCm"),
                                ("ib_write_bw --use_cuda=1", "CUDA"), ("ib_read_bw --use_cuda=1", "CUDA")):
            for end in self.pair(f"{command} -x 0 --report_gbits -F -n 20 -s 65536"):
                above = end.out.partition(" Test\n")[0]
                self.assertRegex(above, rf"(?m)^Using {vendor} Device with ID: 1 .*dma-buf")
                sizes = re.findall(r"(?m)^allocated (\w+) bytes of GPU buffer at 0x\w+$", above)
                self.assertGreaterEqual(min(int(size, 0) for size in sizes), 65536, end)
                self.assertEqual([line for line in end.out.splitlines() if re.search(r"\b65536\b", line)],
                                 [end.out.splitlines()[-2]])
                self.assertNotRegex(end.out, "(?i)error|fail")

    def test_an_end_without_a_gpu_claims_none(self):
        client, server = self.pair("ib_write_bw -n 20", client="--use_cuda=0")
        self.assertEqual(["GPU buffer" in end.out for end in (client, server)], [True, False])


class Errors(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1", "LD_LIBRARY_PATH": f"{BUILD}/tests/gpu"}

    def test_a_fault_of_this_host_is_told_without_waiting_for_a_peer(self):
        for option, cause in (("-i 2", "no port 2"), ("-O", "no port 2"), ("--use_cuda=7", "no GPU 7"),
                              ("-x 77", "index 77")):
            for host in "", f"{self.host} --timeout 100":
                with self.subTest(option=option, host=host):
                    end = self.start(f"ib_write_bw -p {free_port()} {option} {host}").wait(1, limit=10)
                    self.assertIn(cause, end.err)
                    self.assertNotIn("Waiting", end.out)

    def test_they_cite_only_perftests_options(self):
        self.write("mapped", bytes(1 << 20))
        known = set(self.run_it("ib_send_bw --list-options").out.split())
        for command, cited in (("ib_write_bw -t 100000 -n 200000", "--tx-depth 100000"),
                               ("ib_send_bw -r 100000 -n 200000", "--rx-depth 100000"),
                               ("ib_write_lat --use_cuda=0", "use --write_with_imm"),
                               ("ib_write_bw --use_hugepages --mmap mapped", "--use_hugepages"),
                               ("ib_write_bw --use_data_direct", "--use_data_direct needs --use_cuda"),
                               ("ib_write_bw -c DC", "DC")):
            with self.subTest(command):
                client, server = self.pair(command, code=1)
                self.assertIn(cited, client.err)
                self.assertLessEqual(set(re.findall(r"--[\w-]+", client.err + server.err)), known, f"{client}{server}")


class FlowLabels(Pairs, RigCase):
    host = "127.0.0.1"

    def labelled(self, labels, roce):
        client, _ = self.pair(f"ib_write_bw -n 20 -q 2 --flow_label={labels}", client="--csv c.csv",
                              env={"MLX5RIG_ROCE": roce})
        return read_rows(self.path("c.csv"))[0]["flow_label"], "note: --flow_label" in client.err

    def test_the_label_is_in_the_row_and_any_difference_is_noted(self):
        self.assertEqual(self.labelled("0x10,17", "1"), ("16", False))
        self.assertEqual(self.labelled("5,9", "1"), ("5", True))
        self.assertEqual(self.labelled("5,6", "0"), ("", True))
