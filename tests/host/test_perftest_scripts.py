"""What public scripts that launch perftest rely on, on the simulated device."""

import os

from mlx5rig import RigCase
from perftest import Pairs, facts, free_port, rows
from product import RDMABENCH, SimulatedCase, read_rows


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
        for option in ("--iters=5x", "--sl=16", "--cq-mod=0", "--limit_bw=-1", "--size=64,abc", "--connection=1",
                       "--tclass=70000"):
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

    def test_mr_per_qp(self):
        self.pair("ib_write_bw -n 20 -q 4 --mr_per_qp", client="--csv c.csv")
        self.assertEqual(read_rows(self.path("c.csv"))[0]["mrs"], "1")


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
