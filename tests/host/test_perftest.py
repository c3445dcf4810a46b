"""perftest's names, on the simulated device."""

import json
import os
import re
import signal
import socket
import subprocess

from perftest import NAMES, Pairs, facts, free_port, rows
from product import BUILD, RDMABENCH, ROOT, Case, SimulatedCase, read_rows

RULE = "-" * 87
STARS = "*" * 36

WRITE_BW = f"""\
{RULE}
                    RDMA_Write BW Test
 Dual-port       : OFF\t\tDevice         : simnic0
 Number of qps   : 1\t\tTransport type : IB
 Connection type : RC\t\tUsing SRQ      : OFF
 PCIe relax order: ON\t\tLock-free      : OFF
 ibv_wr* API     : OFF\t\tUsing Enhanced Reorder      : OFF
 TX depth        : 128
 CQ Moderation   : 1
 CQE Poll Batch  : 16
 Mtu             : 4096[B]
 Link type       : IB
 Max inline data : 0[B]
 rdma_cm QPs\t : OFF
 Data ex. method : Ethernet
 NUMA node       : ~
{RULE}
 local address: LID ~ QPN ~ PSN ~ RKey ~ VAddr ~
 remote address: LID ~ QPN ~ PSN ~ RKey ~ VAddr ~
{RULE}
 #bytes     #iterations    BW peak[MiB/sec]    BW average[MiB/sec]   MsgRate[Mpps]
 65536      5000             ^            ^\t\t     ~
{RULE}
"""

SEND_LAT_END = f"""\
{RULE}
 #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]\x20
 2       20          ^        ^      ^  \t       ^     \t^\t\t^ \t\t^
{RULE}
"""


def pattern(layout):
    """~ is any number, and ^ one with two decimals that is padded to seven places."""
    padded = "(?:" + "|".join(rf"\d{{{digits}}}\.\d\d {{{4 - digits}}}" for digits in (1, 2, 3)) + r"|\d{4,}\.\d\d)"
    return re.escape(layout).replace(r"\~", r"[\dxa-f.]+").replace(r"\^", padded) + r"\Z"


class Options(Case):
    def listed(self):
        return [tuple(line.split()) for line in self.run_it("ib_send_bw --list-options").out.splitlines()]

    def complaint(self, arguments):
        done = subprocess.run([RDMABENCH, *arguments.split()], capture_output=True, text=True, timeout=20)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (1, "", 1), done)
        return done.stderr

    def test_the_manual_lists_each_option_as_the_code_treats_it(self):
        documented, fate = [], None
        with open(f"{ROOT}/man/rdmabench-perftest.7") as page:
            for line in page:
                if line.startswith(".Sh"):
                    fate = line.split()[1].lower()
                elif item := re.match(r"\.It (?:Fl (\w) , )?Fl (-\S+)", line):
                    documented.append((fate, "-" + item[2]) + (("-" + item[1],) if item[1] else ()))
        self.assertEqual(sorted(documented), sorted(self.listed()))

    def test_refused_options_are_named_and_left_out_of_the_help(self):
        offered = set(re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", "".join(self.run_it([name, "-h"], 1).out for name in NAMES)))
        for fate, name, *_ in self.listed():
            if fate == "refused":
                self.assertIn(f"{name} is refused: ", self.complaint(f"ib_send_bw {name} 1"))
            if fate in ("refused", "ignored"):
                self.assertNotIn(name, offered)
        self.assertLessEqual({"--use_cuda", "--CPU-freq", "--csv"}, offered)

    def test_help_and_version_are_as_scripts_read_them(self):
        for name, types in ("ib_send_bw", "RC/UC/UD/XRC/DC/SRD"), ("ib_write_lat", "RC/UC/XRC/DC/SRD"), ("ib_atomic_bw", "RC/XRC/DC"):
            self.assertIn(f"--connection=<{types}>", self.run_it([name, "--help"], 1).out)
        self.assertEqual(self.run_it("ib_atomic_lat -V", 1).out, "Version: 6.29\n")

    def test_mistakes_are_named(self):
        for arguments, cause in {
            "ib_atomic_bw -c SRD": "cannot run on --connection=SRD", "ib_write_bw --cuda_mem_type=1": "plain device memory",
            "ib_write_bw --use_rocm_dmabuf": "needs --use_rocm", "ib_write_bw --flow_label=1,x": "between commas",
            "ib_send_bw --rate_limit_type=PP": "PP is refused", "ib_write_bw -c UD": "cannot run on --connection=UD",
            "ib_send_bw --report": "could be any of: --report_gbits",
            "ib_send_bw --nothing": "no option --nothing", "ib_send_bw -G": "no option -G", "ib_send_bw -n": "--iters needs a value",
            "ib_send_bw --all=1": "takes no value", "ib_send_bw -n 5x": "not '5x'", "ib_send_bw -m big": "256/512",
            "ib_send_bw a b": "both be the host", "ib_send_lat -b": "has no --bidirectional", "ib_send_lat -q 2": "one QP",
            "ib_atomic_bw -a": "has no --all", "ib_atomic_bw -s 16": "8 bytes", "ib_write_lat -e": "--write_with_imm",
            "ib_send_bw -D 4 -f 2": "twice --margin", "ib_send_bw -O -R": "not both", "ib_send_bw --output=latency": "no --output",
            "ib_send_bw --run_infinitely -a": "one size", "ib_send_bw --numa_node=1000": "not a node",
            "ib_send_bw --out_json_file=/nonexistent/x": "folder does not exist", "ib_send_bw --csv /nonexistent/x": "folder does not exist",
        }.items():
            self.assertIn(cause, self.complaint(arguments))

    def test_the_installed_links_lead_to_the_program(self):
        def make(target):
            subprocess.run(["make", "-s", "-C", BUILD, target, f"DESTDIR={self.folder}", "prefix=/p"], check=True, capture_output=True)

        make("install-exec")
        folder = self.path("p/libexec/rdmabench/perftest")
        self.assertEqual(sorted(os.listdir(folder)), sorted(NAMES))
        for name in NAMES:
            self.assertIn(f"  {name} [OPTION", self.spawn([f"{folder}/{name}", "-h"]).wait(1).out)
        make("uninstall")
        self.assertEqual(os.listdir(folder), [])


class Simulated(Pairs, SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "0"}


class Text(Simulated):
    def test_the_layout_is_perftests_to_the_byte(self):
        client, server = self.pair("ib_write_bw --use_old_post_send -F", env={"SIMNIC_MODE": "null"})
        self.assertRegex(client.out, r"\A" + pattern(WRITE_BW))
        waiting = f"\n{STARS}\n* Waiting for client to connect... *\n{STARS}\n"
        self.assertRegex(server.out, r"\A" + pattern(waiting + WRITE_BW.replace(" TX depth        : 128\n", "")))
        self.assertEqual(rows(client.out), rows(server.out))
        for end in self.pair("ib_send_lat -n 20"):
            self.assertRegex(end.out, pattern(SEND_LAT_END))

    def test_scripts_find_their_figures_under_every_name(self):
        for name in NAMES:
            size = 8 if "atomic" in name else 12345
            client, server = self.pair(f"{name} -F -d simnic0 -x 0 -n 20 -s {size} --report_gbit -I 0 --perform_warm_up --source_ip 127.0.0.1")
            silent = name in ("ib_read_lat", "ib_atomic_lat")
            self.assertGoodRun([client] if silent else [client, server], (size, 20))
            self.assertEqual("#bytes" in server.out, not silent)
            for end in client, server:
                lines = (end.err + end.out).splitlines()
                self.assertEqual("BW" in end.out + end.err, name.endswith("bw"))
                self.assertEqual([line for line in end.err.splitlines() if len(line.split()) == 5], [])
                if name.endswith("bw") and size > 8:
                    first = next(line for line in lines if re.search(rf"\b{size}\b", line) and not line.startswith("simnic"))
                    self.assertEqual(float(first.split()[3]), rows(end.out)[0][3])

    def test_output_gives_one_number_on_each_end(self):
        for command, column, scale in (("ib_write_bw --output bandwidth", "gbit_per_s", 1e9 / 8 / 2**20),
                                       ("ib_send_bw --output=bandwidth --report_gbits", "gbit_per_s", 1),
                                       ("ib_read_bw --output=message_rate", "msg_per_s", 1e-6),
                                       ("ib_write_lat --output=latency", "lat_mean_ns", 0.5e-3)):
            client, server = self.pair(f"{command} -n 20", client="--csv c.csv")
            self.assertRegex(client.out, r"\A\d+\.\d{6}\n\Z")
            self.assertEqual(client.out, server.out)
            self.assertAlmostEqual(float(client.out), float(read_rows(self.path("c.csv"))[0][column]) * scale, delta=2e-3)

    def test_json_has_one_key_a_line_and_every_size(self):
        client, _ = self.pair("ib_send_bw -n 20 -s 4k,8k --out_json", server="--out_json_file=s.json")
        text = self.read("perftest_out.json")
        content = json.loads(text)
        self.assertEqual(max(line.count('":') for line in text.splitlines()), 1)
        self.assertEqual(list(content["test_info"].items())[:3], [("test", "Send_BW_Test"), ("Dual_port", "OFF"), ("Device", "simnic0")])
        self.assertEqual(list(content["results"]), ["MsgSize", "n_iterations", "BW_peak", "BW_average", "MsgRate"])
        self.assertEqual([list(row.values()) for row in content["sweep"]], rows(client.out))
        self.assertEqual(json.loads(self.read("s.json"))["results"], content["sweep"][1])
        client, _ = self.pair("ib_read_lat -n 20", client="--out_json")
        self.assertEqual([list(json.loads(self.read("perftest_out.json"))["results"].values())], rows(client.out))

    def test_the_native_files_are_written_on_either_end(self):
        self.pair("ib_send_lat -n 20 --label nightly --append", "--csv s.csv --prom s.prom --histogram s.h", "--csv c.csv --json c.json")
        for name in "c.csv", "s.csv":
            row, = read_rows(self.path(name))
            self.check_figures(row)
            self.assertEqual((row["label"], row["lat_samples"], row["point"]), ("nightly", "20", "1"))
        self.assertEqual(sum(int(row["count"]) for row in read_rows(self.path("s.h"))), 20)
        self.assertIn("nightly", self.read("s.prom"))
        self.assertIn("nightly", self.read("c.json"))
        client, _ = self.pair("ib_write_bw -n 20", client="--csv -")
        self.assertEqual((client.out.count("\n"), len(rows(client.err))), (2, 1))

    def test_all_sizes(self):
        client, server = self.pair("ib_write_bw -a -n 5", env={"SIMNIC_MODE": "null"})
        self.assertGoodRun([client], *[(2**power, 5) for power in range(1, 24)])
        self.assertGoodRun([server], (2**23, 5))
        self.assertGoodRun(self.pair("ib_send_bw -a -n 5 -c UD -m 256 -e"), *[(2**power, 5) for power in range(1, 9)])

    def test_both_directions_and_both_ports(self):
        client, server = self.pair("ib_write_bw -b --report-both -n 50 -q 2")
        self.assertGoodRun([client, server], *[(65536, 100)] * 3)
        self.assertEqual(rows(client.out)[1:], rows(server.out)[:0:-1])
        self.assertSays(client.out, "RDMA_Write Bidirectional BW Test", "(?s) Local results: \n.* Remote results: \n")
        for end in self.pair("ib_write_bw -O --report-per-port -n 50", env={"SIMNIC_DUAL_PORT": "1"}):
            row, = rows(end.out)
            self.assertEqual((row[1], facts(end.out)["Number of qps"], end.out.count("local address")), (100, "2", 2))
            self.assertAlmostEqual(row[3], row[5] + row[7], delta=0.02)

    def test_an_endless_run_has_one_header_and_a_row_for_each_interval(self):
        client, server = self.start_pair("ib_send_bw --run_infinitely -D 0.05")
        for end in client, server:
            end.until(lambda: len(rows(end.out)) >= 3)
        client.signal(signal.SIGINT)
        for end in client.wait(130), server.wait():
            self.assertEqual((end.out.count("#bytes"), {row[2] for row in rows(end.out)}), (1, {0}))


class Figures(Simulated):
    def test_latency_covers_every_sample_and_is_halved_for_sends_and_writes(self):
        for name, order, parts in ("ib_send_lat", "-U", 2), ("ib_write_lat", "--report-hist", 2), ("ib_read_lat", "-H", 1):
            client, _ = self.pair(f"{name} -n 50", client=f"{order} --csv c.csv")
            samples = [float(value) for value in re.findall(r"(?m)^\d+, (\S+)$", client.out)]
            mean = sum(samples) / 50
            deviation = (sum((sample - mean) ** 2 for sample in samples) / 50) ** 0.5
            (_, count, least, most, _, average, stdev, _, _), = rows(client.out)
            self.assertEqual((count, len(samples)), (50, 50))
            self.assertTrue(order == "-U" or samples == sorted(samples))
            whole = float(read_rows(self.path("c.csv"))[0]["lat_mean_ns"]) / 1000
            for shown, true in (least, min(samples)), (most, max(samples)), (average, mean), (average, whole / parts), (stdev, deviation):
                self.assertAlmostEqual(shown, true, delta=0.011 + true * 0.011)

    def test_a_timed_run_has_a_peak_and_counts_only_between_its_margins(self):
        ends = self.pair("ib_write_bw -D 0.4 -f 0.1 --cpu_util --report_gbits", "--csv s.csv", "--csv c.csv", env={"SIMNIC_MODE": "timed"})
        (_, count, peak, average, _, _), = rows(ends[0].out)
        self.assertTrue(0 < average <= peak <= 100.5, ends[0].out)
        for name in "c.csv", "s.csv":
            self.assertEqual([int(row["messages"]) for row in read_rows(self.path(name))], [count])
        self.assertGreater(self.device_counts(ends[0])["wrs"], count)
        self.assertEqual(rows(self.pair("ib_write_bw -n 20 -N")[0].out)[0][2], 0)

    def test_a_rate_limit_in_each_unit(self):
        for limit in "2000 --rate_units p --rate_limit_type SW --burst_size 4", "125 --rate_units=M", "1.048576":
            client, _ = self.pair(f"ib_write_bw -n 40 -l 4 --rate_limit {limit}", client="--csv c.csv")
            self.assertEqual(float(read_rows(self.path("c.csv"))[0]["offered_per_s"]), 2000)
            self.assertLessEqual(rows(client.out)[0][4], 0.002)
            self.assertIn("--post_list gives way", client.err)

    def test_lost_datagrams_are_not_counted(self):
        for end in self.pair("ib_send_bw -c UD -n 100", env={"SIMNIC_FAULT_DROP_EVERY": "10"}):
            self.assertEqual(rows(end.out)[0][:2], [4096, 90])
            self.assertIn("10 messages were lost", end.err)

    def test_thresholds(self):
        self.pair("ib_write_bw -n 20 -w 0.001 -y 0.0000001")
        for flag, name in ("-w", "limit_bw"), ("-y", "limit_msgrate"):
            for end in self.pair(f"ib_write_bw -n 20 {flag} 100000000", code=1):
                self.assertIn(f"below --{name}", end.err)
                self.assertEqual(len(rows(end.out)), 1)


class Settings(Simulated):
    def test_the_banner_shows_what_is_in_force(self):
        for command, expected, note in [
            ("ib_write_bw -s 64", {"TX depth": "128", "CQ Moderation": "100"}, None),
            ("ib_atomic_bw -A CMP_AND_SWAP -o 4", {"CQ Moderation": "100", "Outstand reads": "4"}, None),
            ("ib_write_bw -l 7 -t 128", {"TX depth": "126", "Post List": "7", "CQ Moderation": "7"}, "--tx-depth is rounded"),
            ("ib_write_bw -l 200", {"TX depth": "200"}, None),
            ("ib_write_bw -l 10 -Q 4", {"CQ Moderation": "10"}, "--cq-mod gives way"),
            ("ib_write_bw -t 16 -Q 100", {"CQ Moderation": "16"}, "--cq-mod is lowered"),
            ("ib_write_bw -r 64 -e", {"TX depth": "128"}, "--rx-depth has no meaning"),
            ("ib_read_bw -I 64 -o 200", {"Outstand reads": "16"}, "--inline_size has no meaning"),
            ("ib_send_bw -b -r 8 --recv_post_list 4 --use-srq", {"RX depth": "8", "Recv Post List": "4", "Using SRQ": "ON"}, None),
            ("ib_send_bw -c UC -I 1024 -s 64 --cqe_poll 4", {"Max inline data": "512[B]", "CQE Poll Batch": "4"}, "--inline_size is lowered"),
            ("ib_send_bw -R -x 3 --retry_count 7 -u 10 -S 2", {"rdma_cm QPs": "ON", "Data ex. method": "rdma_cm"}, "--gid-index gives way"),
            ("ib_write_bw -m 1024 --tclass 96 --disable_pcie_relaxed", {"Mtu": "1024[B]", "PCIe relax order": "OFF"}, "--tclass has no meaning"),
            ("ib_write_bw --write_with_imm --reversed --data_validation -s 64", {"RX depth": "512"}, None),
            ("ib_write_lat -t 8 --latency_gap 10", {"TX depth": "1", "Max inline data": "220[B]", "PCIe relax order": "OFF"}, "--tx-depth has no meaning"),
        ]:
            with self.subTest(command):
                client, server = self.pair(f"{command} -n 203", env={"SIMNIC_NAP": "0"})
                self.assertEqual({key: facts(client.out).get(key) for key in expected}, expected)
                self.assertEqual([rows(end.out)[0][1] for end in (client, server)], [203, 203])
                self.assertIn(note, client.err) if note else self.assertNotIn("rdmabench:", client.err)
                self.assertEqual([self.device_counts(end)["violations"] for end in (client, server)], [0, 0])

    def test_gpu_memory_on_one_end(self):
        env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu", "SIMGPU_COUNT": "2"}
        client, _ = self.pair("ib_send_lat -n 20", "--use_cuda_bus_id=0000:20:00.0 --use_cuda_dmabuf", "--csv c.csv", env=env)
        row, = read_rows(self.path("c.csv"))
        self.assertEqual((row["gpu"], "dma-buf" in row["server_gpu"], facts(client.out)["Max inline data"]), ("", True, "0[B]"))
        env.update(SIMGPU_NO_DMABUF="1", SIMGPU_PEER_MEMORY="1")
        self.assertGoodRun(self.pair("ib_write_bw -n 20 --use_cuda=1", env=env), (65536, 20))
        self.assertIn("through dma-buf", self.pair("ib_write_bw -n 20 --use_cuda=1 --use_cuda_dmabuf", code=1, env=env)[0].err)

    def test_what_a_device_lacks_is_named(self):
        for flags, cause in (("--force-link=Ethernet", "is InfiniBand"), ("--pkey_index=3", "--pkey_index=3 is not on"), ("-e -X 99", "--vector=99"),
                             ("-W counters/none", "no counter 'counters/none'"), ("--odp", "paged on demand")):
            for end in self.pair(f"ib_write_bw -n 20 {flags}", code=1):
                self.assertIn(cause, end.err)
                self.assertEqual(rows(end.out), [])


class Meeting(Simulated):
    def test_a_clash_is_refused_on_both_ends(self):
        for server, client, cause in (("-s 1k", "-s 2k", "--size=1k and the client --size=2k"), ("-b", "", "the client no --bidirectional"),
                                      ("-D 5", "-n 9", "--duration=5"), ("-c UC", "", "--connection=UC")):
            for end in self.pair("ib_write_bw", server, client, code=1):
                self.assertIn(cause, end.err)
                self.assertEqual(rows(end.out), [])

    def test_another_test_is_refused(self):
        for command, cause in ("ib_read_bw", "ib_read_bw met ib_write_bw"), ("bw --tcp", "this server is ib_write_bw"):
            port = free_port()
            server = self.start(f"ib_write_bw -p {port}").until_it_says("Waiting")
            for end in self.run_it(f"{command} -p {port} {self.host}", 1), server.wait(1):
                self.assertIn(cause, end.err)

    def test_an_option_of_one_end_holds_for_both_and_is_noted(self):
        client, server = self.pair("ib_send_bw", "-r 32 -t 4 -m 512 -q 1", "-n 50 -s 1024 -m 2048")
        self.assertGoodRun([client, server], (1024, 50))
        self.assertEqual((facts(server.out)["RX depth"], facts(client.out)["TX depth"], facts(client.out)["Mtu"]), ("32", "50", "512[B]"))
        self.assertSays(server.err, "--size comes from the client", "--tx-depth gives way")
        self.assertSays(client.err, "--rx-depth comes from the server", "--mtu gives way")

    def test_a_standing_server_serves_these_clients_too(self):
        port = free_port()
        self.server(f"--tcp -p {port}")
        for name in "ib_write_bw", "ib_send_lat":
            self.assertGoodRun([self.run_it(f"{name} -n 20 -s 64 -p {port} {self.host}")], (64, 20))

    def test_the_port_may_be_reserved_and_probed(self):
        with socket.socket() as reserved:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("", 0))
            port = reserved.getsockname()[1]
            server = self.start(f"ib_write_bw -n 20 -p {port}").until_it_says("Waiting")
            socket.create_connection((self.host, port)).close()
            client = self.run_it(f"ib_write_bw -n 20 localhost -p {port}")
            self.assertEqual(rows(client.out), rows(server.wait(0).out))

    def test_no_row_is_printed_when_the_peer_dies_or_leaves(self):
        for victim in 0, 1:
            ends = self.start_pair("ib_send_bw -D 100 -f 0")
            for end in ends:
                end.until_it_says("#bytes")
            ends[victim].signal(signal.SIGKILL)
            self.assertEqual(rows(ends[1 - victim].wait(1).out), [])
        client, server = self.pair("ib_write_bw -t 100000 -n 200000", code=1)
        self.assertIn("above the limit", client.err)
        self.assertIn("left without running", server.err)
