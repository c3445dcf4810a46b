"""Every operation, transport and mode on each device that has it."""

import json
import os
import socket

from network import BOTH, RXE, RXE_V6, SIW, SIW_V6, GuestCase, sh
from product import read_rows

FETCHES = {"read", "fetch-add", "cmp-swap"}
QUICK = "-n 40 --warmup 0"


def is_possible(row):
    op, transport = row["op"], row["transport"]
    if op in ("fetch-add", "cmp-swap") and row["size_bytes"] != "8":
        return False
    if row["link"] == "iwarp":
        return op in ("send", "write", "read") and transport == "rc" and row["verbs"] != "extended"
    return transport == "rc" or (op not in FETCHES if transport == "uc" else op.startswith("send"))


class OperationCase(GuestCase):
    def setUp(self):
        super().setUp()
        self.standing = self.server()

    def expect(self, arguments, messages, possible=is_possible):
        rows = self.measure(arguments).rows
        self.assertTrue(rows)
        for row in rows:
            self.assertEqual(row["status"], "ok" if possible(row) else "unsupported", row)
            if row["status"] == "ok":
                self.assertEqual(int(row["messages"]) + int(row["lost"] or 0), messages, row)
                self.assertGreater(int(row["lat_samples"]), 0)
        return rows


class EveryOperation(OperationCase):
    def test_every_operation_streams_verified(self):
        for host in RXE, SIW:
            self.expect(f"bw {host} --op all -c all --verbs all -s 8,3001 --verify {QUICK}", 40)

    def test_every_operation_makes_verified_round_trips(self):
        for host in RXE, SIW:
            self.expect(f"lat {host} --op all -c all --verbs all -s 8,3001 --verify {QUICK}", 40)

    def test_the_tuned_loops(self):
        for test in "bw", "lat":
            for host in RXE, SIW:
                self.expect(f"{test} {host} --op all -c all --verbs all -s 8 -I 0,8 -n 77 --warmup 2ms", 77)


class Modes(OperationCase):
    def test_the_monotonic_clock_stands_in_for_an_untrusted_counter(self):
        self.write("sources", "hpet\n")
        sources = "/sys/devices/system/clocksource/clocksource0/available_clocksource"
        sh(f"mount --bind {self.path('sources')} {sources}")
        self.addCleanup(sh, f"umount {sources}")
        self.assertSays(self.run_it("check").out, "warn +clock")
        self.expect(f"lat {RXE} --op send,write,read {QUICK}", 40)

    def test_reversed_and_both_ways(self):
        for host in RXE, SIW:
            rows = self.expect(f"bw {host} --op send,write,read --verify=0,1 -s 5000 --reverse {QUICK}", 40)
            rows += self.expect(f"lat {host} --op send,write,read --verify --reverse {QUICK}", 40)
            self.assertEqual({row["direction"] for row in rows}, {"reverse"})
            rows = self.expect(f"bw {host} --op all --verify=0,1 -s 8 -b {QUICK}", 80)
            self.assertEqual({row["direction"] for row in rows}, {"both"})

    def test_shared_receive_queues(self):
        for test in "bw", "lat":
            self.expect(f"{test} {RXE} --op send,send-imm -c all --srq -q 3 -s 100 --verify=0,1 {QUICK}", 120)
            self.expect(f"{test} {RXE} --op write-imm --srq -q 3 -s 100 --verify {QUICK}", 120)
            self.expect(f"{test} {SIW} --op send --srq -q 3 -s 100 --verify=0,1 {QUICK}", 120)

    def test_events(self):
        for host in RXE, SIW:
            self.expect(f"bw {host} --op all -e -s 8 --verify=0,1 {QUICK}", 40)
            self.expect(f"lat {host} --op send,write-imm,read -e --verify=0,1 {QUICK}", 40)

    def test_several_qps_and_threads(self):
        for host in RXE, SIW:
            for test in "bw", "lat":
                self.expect(f"{test} {host} --op send,write,read -q 3 --threads 2 -s 64 --verify=0,1 -n 10 --warmup 0", 60)

    def test_odd_depths_batches_and_counts(self):
        for host in RXE, SIW:
            rows = self.expect(f"bw {host} --op send,write -s 8 -t 12 -r 100 -l 1,3,12 -Q 1,3,12 -n 53 --warmup 0", 53)
            self.assertEqual({(row["depth"], row["rx_depth"]) for row in rows}, {("12", "100"), ("12", "")})

    def test_empty_messages(self):
        for host in RXE, SIW:
            self.expect(f"bw {host} --op send,write,read,send-imm -s 0 {QUICK}", 40)
            self.expect(f"lat {host} --op send,read -s 0 {QUICK}", 40)

    def test_a_large_message_and_a_large_working_set(self):
        for host in RXE, SIW:
            self.expect(f"bw {host} --op send,read -s 3M -t 2 -r 2 --verify -n 2 --warmup 0", 2)
            self.expect(f"bw {host} --op send,write -s 64 --working-set 1M {QUICK}", 40)

    def test_more_queues_than_one_cq_holds(self):
        self.expect(f"bw {RXE} --op send -s 8 -q 70 -n 3 --warmup 0", 210)

    def test_iwarp_send_with_one_receive(self):
        self.expect(f"bw {SIW} --op send -r 1,2,3 -s 64 --verify {QUICK}", 40)
        self.expect(f"lat {SIW} -r 1 {QUICK}", 40)

    def test_iwarp_steps_over_ports_that_tcp_has_taken(self):
        setting = "net.ipv4.ip_local_port_range"
        with open(f"/proc/sys/{setting.replace('.', '/')}") as file:
            self.addCleanup(sh, f"sysctl -q {setting}='{file.read().strip()}'")
        sh(f"sysctl -q {setting}='20000 20799'")
        for port in range(20000, 20800, 4):
            self.addCleanup(socket.create_server((SIW, port)).close)
        self.expect(f"bw {SIW} -s 64 --qps 4 --repeat 8 {QUICK}", 160)

    def test_ipv6(self):
        for host in RXE_V6, SIW_V6:
            self.expect(f"bw {host} --op send,read -s 4k --verify {QUICK}", 40)

    def test_a_timed_run_counts_its_whole_window(self):
        for host in RXE, SIW:
            for row in self.measure(f"bw {host} --op send,write -s 1k -t 8 -D 0.2").rows:
                self.assertGreaterEqual(float(row["seconds"]), 0.15, row)
                self.assertNotIn("", (row["client_cpu_pct"], row["server_cpu_pct"]))

    def test_path_settings_are_applied_or_refused(self):
        row, = self.expect(f"bw {RXE} --op send -s 4k --mtu 1024 --tos 96 --qp-timeout 16 --rnr-timer code:0 --rnr-retry 6 {QUICK}", 40)
        self.assertEqual([row[name] for name in ("mtu_bytes", "tos", "qp_timeout", "rnr_timer_us", "rnr_retry")],
                         ["1024", "96", "16", "655360.000", "6"])
        row, = self.measure(f"bw {RXE} -s 8 --sl 3 {QUICK}", code=None).rows
        self.assertTrue(row["sl"] == "3" and (row["status"] == "ok" or "--sl" in row["error"]), row)
        self.assertSays(self.measure(f"bw {SIW} --mtu 1024", code=1).err, "iWARP.*--mtu")

    def test_the_rnr_timer_is_never_left_at_its_longest(self):
        row, = self.expect(f"bw {RXE} --op send -s 8 {QUICK}", 40)
        self.assertEqual(row["rnr_timer_us"], "640.000")

    def test_an_option_that_means_nothing_is_named(self):
        self.assertSays(self.measure(f"bw {RXE} -s 8 -r 16 {QUICK}").out, "--rx-depth does not apply to write")

    def test_a_sweep_is_one_connection_and_every_output_has_every_point(self):
        done = self.measure(f"lat {RXE} -s 64,4k,1M -n 5 --warmup 0 --repeat 2 --json all.json --histogram buckets.csv")
        self.assertEqual([(row["point"], row["repeat"], row["size_bytes"]) for row in done.rows],
                         [(str(point), repeat, size) for point, size in enumerate(("64", "4096", "1048576"), 1) for repeat in "12"])
        self.assertEqual([row["lat_max_ns"] for row in json.loads(self.read("all.json"))], [float(row["lat_max_ns"]) for row in done.rows])
        self.assertEqual(sum(int(row["count"]) for row in read_rows(self.path("buckets.csv"))), 30)
        self.standing.until_it_says("6 points")

    def test_buffers_in_a_mapped_file(self):
        self.write("buffers", bytes(8 << 20))
        rows = self.measure(f"bw {RXE} --op send,write,read -s 4k -t 8 -r 16 --mmap buffers --verify {QUICK}").rows
        self.assertEqual([(row["status"], row["mmap"], row["unverified"]) for row in rows], [("ok", "buffers", "0")] * 3)

    def test_huge_pages(self):
        sh("echo 16 >/proc/sys/vm/nr_hugepages")
        self.addCleanup(sh, "echo 0 >/proc/sys/vm/nr_hugepages")
        self.expect(f"bw {RXE} --hugepages -s 4k --verify {QUICK}", 40)


class WithoutAServer(GuestCase):
    def test_a_test_runs_through_the_local_device(self):
        for device in BOTH:
            row, = self.measure(f"bw -d {device} -s 4k --verify {QUICK}").rows
            self.assertEqual((row["device"], row["server_device"], row["messages"]), (device, device, "40"))

    def test_a_single_latency_point_is_drawn(self):
        self.assertSays(self.measure("lat -D 0.2").out, r"\|#+ *\|", r"100\.000%", "software device")

    def test_progress_shows_only_on_a_terminal(self):
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        self.spawn(["sh", "-c", f"exec {self.program} lat -D 0.5 2>{os.ttyname(slave)}"]).wait(0)
        self.assertRegex(os.read(master, 4096), rb"run 1 of 1, \d+ s left")
        self.assertEqual(self.measure("lat -D 0.3").err, "")


class OverTcp(GuestCase):
    def test_the_control_link_may_take_another_network(self):
        self.server("--tcp")
        for device in BOTH:
            rows = self.measure(f"bw localhost --tcp -d {device} --server-device {device} --op send,write,read -s 4k --verify {QUICK}").rows
            self.assertEqual({(row["status"], row["server_device"]) for row in rows}, {("ok", device)})

    def test_a_gid_is_chosen_by_its_index(self):
        self.server("--tcp -d rxe0 -x 2")
        self.measure(f"bw localhost --tcp -d rxe0 -x 2 -c rc,uc,ud --op send -s 64 {QUICK}")
        self.assertSays(self.measure("bw localhost --tcp -d rxe0 -x 77", code=1).err, "no GID at index 77")

    def test_devices_of_two_kinds_are_named(self):
        self.server("--tcp -d siw0")
        self.assertSays(self.measure("bw localhost --tcp -d rxe0", code=1).err, "siw0 is iWARP.*rxe0 is RoCE")
