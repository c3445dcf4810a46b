"""perftest's names on real kernel devices, beside Debian's perftest."""

import os
import re
import shutil

from network import PROGRAM, RXE, SIW, GuestCase, Wire, sh
from perftest import NAMES, Pairs, facts, free_port, rows
from product import FULL

# What 6.29 added to the text of the 4.5 that Debian has, and the notices of both.
NEWER = r"\t\tLock-free.*|\t\tUsing Enhanced.*|(?m:^ (CQE Poll|NUMA node).*\n)"
NOTICES = (r"(?m)^(-+\nDevice not recognized.*|-+\n Waiting for client rdma_cm.*\n.*|-+\nPost List requested.*|"
           r" Max msg size in UD.*\n.*|-+(?=\n(-+|\n\*+)\n))\n")
# What rdmabench uses on a device that perftest does not know.
CHOICES = r"(?<=ibv_wr\* API     : )\w+|(?<=Max inline data : )\d+"


def layout(text):
    """The text without what differs from run to run: addresses, and every figure after the size and the count."""
    text = re.sub(f"{NEWER}|{CHOICES}", "", re.sub(NOTICES, "", text)).replace("MB/sec", "MiB/sec")
    text = re.sub(r"(QPN|PSN|RKey|VAddr) \w+", r"\1", text)
    return re.sub(r"(?m)^( \d+ +\d+)(\s.*)$", lambda row: row[1] + re.sub(r" *\d+\.(\d+) *", lambda n: f"<{len(n[1])}>", row[2]), text)


class Guest(Pairs, GuestCase):
    host = RXE


class BesideDebians(Guest):
    def listening(self, port, over_cm):
        if over_cm:
            return f":{port} " in sh("rdma resource show cm_id")
        with open("/proc/net/tcp") as v4, open("/proc/net/tcp6") as v6:
            return re.search(f":{port:04X} 0+:0000 0A ", v4.read() + v6.read())

    def run_both_ends(self, folder, command):
        port = free_port()
        line = f"{folder}/{command} -F -d rxe0 -p {port}"
        server = self.spawn(line).until(lambda: self.listening(port, "-R" in command))
        return self.spawn(f"{line} {RXE}").wait(0), server.wait(0)

    def compare(self, command):
        name = command.split()[0]
        if not os.path.exists(self.path(name)):
            os.symlink(PROGRAM, self.path(name))
            shutil.copy(f"/usr/bin/{name}", "/run")
        self.maxDiff = None
        for theirs, ours in zip(self.run_both_ends("/run", command), self.run_both_ends(self.folder, command)):
            with self.subTest(ours.command):
                self.assertEqual(layout(ours.out), layout(theirs.out))
                self.assertEqual(ours.err, "")

    def test_the_names_print_the_same_layout_and_counts(self):
        """test_released_interface holds the layout of all eight."""
        for name in NAMES if FULL else ("ib_atomic_bw", "ib_read_bw", "ib_write_lat", "ib_read_lat"):
            self.compare(f"{name} -n 10")

    def test_and_so_do_common_options(self):
        for command in "ib_write_bw -n 20 -q 2 -b -s 4096 -m 1024", "ib_send_bw -n 20 -R -l 5 -t 10":
            self.compare(command)

    def test_every_option_in_its_help_is_known(self):
        known = set(self.run_it("ib_send_bw --list-options").out.split())
        offered = set(re.findall(r"(?m)^\s+(?:-\w, +)?(--[\w-]+)", sh("for n in send_bw write_lat atomic_bw; do ib_$n -h; done; true")))
        offered.remove("--com_rdma_cm")  # Only its help spells it so.
        self.assertGreater(len(offered), 50)
        self.assertEqual({name for name in offered if not any(word.startswith(name) for word in known)}, set())

    def test_meeting_it_is_named(self):
        for ours_serves in True, False:
            port = free_port()
            lines = [f"{program} -F -d rxe0 -p {port}" for program in (f"{PROGRAM} ib_write_bw", "/usr/bin/ib_write_bw")]
            server = self.spawn(lines[not ours_serves]).until(lambda: self.listening(port, False))
            client = self.spawn(f"{lines[ours_serves]} {RXE}")
            self.assertIn("is not rdmabench; if it is perftest", (server if ours_serves else client).wait(1).err)


class OnSoftRoce(Guest):
    def test_the_device_is_chosen_apart_from_the_meeting_address(self):
        wire = Wire()
        self.host = "localhost"
        client, server = self.pair("ib_send_bw -n 20 -s 4k -x 1 --tclass 96 -L 8 -W hw_counters/sent_pkts", f"-d {wire.far_device}", f"-d {wire.device}")
        self.assertGoodRun([client, server], (4096, 20))
        self.assertEqual([facts(end.out)["Device"] for end in (client, server)], [wire.device, wire.far_device])
        self.assertGreaterEqual(int(re.search(r"(?m)^\thw_counters/sent_pkts=(\d+)$", client.out)[1]), 20)

    def test_multicast(self):
        ends = self.pair("ib_send_bw -g -n 20 -d rxe0")
        self.assertGoodRun(ends, (4096, 20))
        self.assertIn("Send BW Multicast Test", ends[0].out)

    def test_a_timed_latency_run_with_events_and_an_ipv6_gid(self):
        client, server = self.pair("ib_send_lat -D 0.6 -f 0.1 -e -d rxe0 --ipv6")
        self.assertEqual([len(row) for row in rows(client.out)], [4])
        self.assertEqual(rows(client.out), rows(server.out))
        self.assertIn(" GID: 32:01:13:184:", client.out)


class OnIwarp(Guest):
    host = SIW

    def test_sends_run_whatever_the_receive_depth(self):
        for flags in "-R -r 1", "-R -b -l 8 -r 4":
            self.assertGoodRun(self.pair(f"ib_send_bw -d siw0 -n 40 -s 64 {flags}"), (64, 40))

    def test_path_options_are_noted_and_the_ends_may_meet_over_tcp(self):
        self.host = "localhost"
        for name in "ib_write_bw", "ib_write_lat":
            ends = self.pair(f"{name} -d siw0 -n 20 -s 64 -m 1024 -S 1 -u 14")
            self.assertGoodRun(ends, (64, 20))
            self.assertEqual(facts(ends[0].out)["Transport type"], "IW")
            self.assertSays(ends[0].err, *(f"--{flag} has no meaning on iWARP" for flag in ("mtu", "sl", "qp-timeout")))
