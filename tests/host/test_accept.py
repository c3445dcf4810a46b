"""accept on the simulated NIC, whose ports claim 100 Gbit/s, with a script in place of ssh."""

import json
import os

from product import SimulatedCase, read_rows

SSH = """#!/bin/sh
[ "$1" = "${1#gone}" ] || { echo "no route to host" >&2; exit 255; }
SIMNIC_HOST=$1 exec sh -c "$2"
"""


class Accepting(SimulatedCase):
    env = {"SIMNIC_MODE": "timed", "SIMNIC_GBPS": "2", "SIMNIC_DELAY_US": "2000", "SIMNIC_NAP": "1"}

    def setUp(self):
        super().setUp()
        self.write("ssh", SSH)
        os.chmod(self.path("ssh"), 0o700)

    def accept(self, arguments, code):
        return self.run_it(f"accept --ssh-command {self.path('ssh')} -D 50ms --suspects s.csv {arguments}", code)

    def suspects(self):
        return [(row["host"], row["part"], row["cause"]) for row in read_rows(self.path("s.csv"))]

    def test_ports_far_below_their_line_rate_fail_though_all_are_alike(self):
        job = self.accept("--hosts a,b --csv rows.csv", 3)
        self.assertIn(("", "cluster", "below line rate"), self.suspects())
        self.assertRegex(job.out.splitlines()[-1], "^FAIL: ")
        self.assertEqual({row["verdict"] for row in read_rows(self.path("rows.csv")) if row["test"] == "bw"}, {"fail"})

    def test_a_slow_qp_where_flow_labels_steer_nothing_names_no_link_and_loses_no_host(self):
        self.env = {**self.env, "SIMNIC_SLOW_QP": "1", "SIMNIC_SLOW_QP_US": "100000"}
        self.accept("--hosts a,b --csv rows.csv", 3)
        self.assertEqual({row["status"] for row in read_rows(self.path("rows.csv"))}, {"ok"})
        self.assertNotIn("link", [part for _, part, _ in self.suspects()])

    def test_a_host_that_does_not_start_is_named_once_and_the_rest_is_measured(self):
        job = self.accept("--hosts a,gone,b --csv rows.csv --expect gbit=100", 1)
        self.assertEqual([suspect for suspect in self.suspects() if suspect[0]], [("gone", "host", "no answer")])
        self.assertIn("NodeName=gone ", job.out)
        self.assertEqual({(row["sender"], row["receiver"]) for row in read_rows(self.path("rows.csv"))
                          if row["status"] == "ok"}, {("a", "b"), ("b", "a")})

    def test_yesterdays_empty_list_does_not_outlive_a_job_without_hosts(self):
        self.write("s.csv", "host,device,part,cause,evidence\n")
        self.accept("--hosts gone1,gone2 --html page.html", 1)
        self.assertEqual(self.suspects(), [("gone1", "host", "no answer"), ("gone2", "host", "no answer"),
                                           ("", "cluster", "no traffic")])
        self.assertIn("FAIL: 3 suspects", self.read("page.html"))

    def test_check_writes_its_files_only_where_it_was_started(self):
        os.mkdir(self.path("here"))
        self.write("ssh", SSH.replace("SIMNIC_HOST", "cd /; SIMNIC_HOST"))
        job = self.run_it(f"check --hosts a,b --ssh-command {self.path('ssh')} --json here/c.json")
        self.assertRegex(job.out.splitlines()[-1], "^PASS: on 2 hosts")
        self.assertEqual([host["host"] for host in json.loads(self.read("here/c.json"))["hosts"]], ["a", "b"])

    def test_one_host_is_sent_to_check_and_quiet_keeps_to_the_answer(self):
        self.assertIn("'rdmabench check'", self.accept("--hosts a", 2).err)
        self.assertNotRegex(self.accept("--hosts a,b --quiet", 3).out, "n/a|Checked|Bandwidth")

    def test_a_wrong_command_line_touches_no_file(self):
        self.write("notes.html", "my notes\n")
        for arguments in "--expect speed=1", "--html notes.html", "--csv s.csv", "--csv notes.html":
            self.accept(f"--hosts a,b {arguments}", 2)
            self.assertEqual((os.path.exists(self.path("s.csv")), self.read("notes.html")), (False, "my notes\n"))
