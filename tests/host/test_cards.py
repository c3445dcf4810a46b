"""Devices that do not apply, report or support what was asked. tests/shim imitates each above libmlx5's RoCE port."""

import os
import re
import signal

from mlx5rig import RigCase
from shim import shimmed

BNXT_RE, IRDMA, HNS, CXGB4, QEDR = 0x14e4, 0x8086, 0x19e5, 0x1425, 0x1077
CONNECTX_3_PRO = 4103
SEND_WITH_IMM = 3
XRC_SEND = "9"


class CardCase(RigCase):
    env = {"MLX5RIG_ROCE": "1"}

    def row(self, arguments, code=0, client=None, server=None):
        self.serving = self.server("--once --bind 127.0.0.1", env=shimmed(self, **(server or {})))
        self.client = self.measure(f"{arguments} 127.0.0.1 -s 64 -n 10 --warmup 0", code,
                                   env=shimmed(self, **(client or {})))
        self.serving.wait()
        return self.client.rows[0]

    def put_in_sysfs(self, files):
        for name, text in files.items():
            path = f"{self.env['MLX5RIG_DIR']}/roce/class/{name}"
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self.write(path, f"{text}\n")


class ReadBack(CardCase):
    def test_a_setting_that_either_end_did_not_apply_is_refused(self):
        for arguments, end, reports, message in (
                ("--rnr-timer 640us", "server", {"RNR_CODE": 1}, "--rnr-timer 640us: the QP reports 10us"),
                ("--rnr-timer 640us --reverse", "client", {"RNR_CODE": 1}, "--rnr-timer 640us: the QP reports 10us"),
                ("--sl 2", "server", {"SL": 5}, "--sl 2: the QP reports 5"),
                ("--tos 104", "client", {"TOS": 32}, "--tos 104: the QP reports 32")):
            row = self.row(f"bw --op send {arguments}", 1, **{end: reports})
            self.assertEqual((row["status"], row["error"]),
                             ("unsupported", f"the {end}'s mlx5_0 does not apply {message}"))

    def test_a_column_comes_from_the_end_that_governs_it(self):
        ends = {"client": {"RNR_CODE": 1, "TOS": 32}, "server": {"RNR_CODE": 2, "TOS": 64}}
        for arguments, timer, tos in ("--op send", "20.000", "32"), ("--op send --reverse", "10.000",
                                                                     "64"), ("--op read", "", "64"):
            row = self.row(f"bw {arguments}", **ends)
            self.assertEqual((row["status"], row["rnr_timer_us"], row["tos"]), ("ok", timer, tos))

    def test_the_senders_own_rnr_timer_does_not_matter(self):
        self.assertEqual(self.row("bw --op send --rnr-timer 640us", client={"RNR_CODE": 1})["rnr_timer_us"], "640.000")

    def test_no_fallback_is_silent(self):
        row = self.row("bw --op send")
        self.assertEqual((row["unconfirmed"], re.findall("thread domain|does not report", row["notes"])), ("", []))
        self.assertIn("the server's device gave a thread no thread domain",
                      self.row("bw", server={"NO_TD": 1})["notes"])
        row = self.row("bw --op send", server={"NO_QUERY_QP": 1})
        self.assertEqual((row["unconfirmed"], row["rnr_timer_us"]), ("rnr-timer", "640.000"))
        self.assertIn("does not report", row["notes"])


class Quirks(CardCase):
    def test_bnxt_re_reports_the_tos_shifted(self):
        card = {"VENDOR": BNXT_RE, "REPORTS_DSCP": 1}
        row = self.row("bw --tos 104", client=card, server=card)
        self.assertEqual((row["status"], row["tos"], row["udp_sport"]), ("ok", "104", ""))
        self.assertEqual(self.row("bw --tos 104", 1, client={"REPORTS_DSCP": 1})["status"], "unsupported")

    def test_irdma_keeps_its_own_rnr_timer(self):
        row = self.row("bw --op send", server={"VENDOR": IRDMA})
        self.assertEqual((row["status"], row["unconfirmed"]), ("ok", "rnr-timer"))
        self.assertIn("timer of its own",
                      self.row("bw --op send --rnr-timer 10us", 1, server={"VENDOR": IRDMA})["error"])

    def test_hns_gets_extended_verbs_only_on_request(self):
        self.assertEqual(self.row("bw", server={"VENDOR": HNS})["verbs"], "classic")
        self.assertEqual(self.row("bw --verbs extended", server={"VENDOR": HNS})["verbs"], "extended")
        self.assertEqual(self.row("bw")["verbs"], "extended")

    def test_ionic_gets_classic_verbs_on_ud_alone(self):
        for end in "client", "server":
            card = {end: {"NO_EXTENDED_UD": 1}}
            self.assertEqual(self.row("bw -c ud --op send", **card)["verbs"], "classic")
            self.assertEqual(self.row("bw --op send", **card)["verbs"], "extended")

    def test_a_refused_first_post_is_a_failure_unless_the_card_lacks_the_operation(self):
        for vendor, status in (CXGB4, "unsupported"), (0x02c9, "failed"):
            row = self.row("bw --op send-imm --verbs classic", 1,
                           client={"VENDOR": vendor, "REFUSES_OPCODE": SEND_WITH_IMM})
            self.assertEqual(row["status"], status, row)


class LinkErrors(CardCase):
    def set_counters(self, **counters):
        for name, value in counters.items():
            with open(f"{self.env['MLX5RIG_DIR']}/roce/class/infiniband/mlx5_0/ports/1/counters/{name}", "w") as file:
                file.write(f"{value}\n")

    def gate_while(self, thresholds, code, **counters):
        """The last line of a gate that the counters rise in. The run is stopped meanwhile, so it cannot end first."""
        run = self.start_test(f"bw -s 64 --rate 1k -D 1s --warmup 0 --interval 10ms {thresholds}")
        run.until(lambda: run.rows).signal(signal.SIGSTOP)
        self.set_counters(**counters)
        run.signal(signal.SIGCONT)
        return run.wait(code).out.splitlines()[-1]

    def test_errors_during_a_run_fail_any_gate(self):
        self.assertIn("PASS", self.gate_while("--min-rate 1", 0))
        self.assertIn("link error", self.gate_while("--min-rate 1", 3, link_downed=1))

    def test_a_saturated_counter_is_a_finding_and_hides_no_other(self):
        self.assertIn("PASS", self.gate_while("--max-errors 0", 0))
        self.set_counters(symbol_error=65535)
        self.assertIn("stuck at its maximum", self.gate_while("--max-errors 0", 4))
        self.assertIn("500 link errors", self.gate_while("--max-errors 0", 3, port_rcv_errors=500))


class Rates(CardCase):
    def test_the_netdev_gives_the_line_rate_that_verbs_rounds_down(self):
        self.assertEqual(self.row("bw")["line_gbit_per_s"], "100.0")
        self.put_in_sysfs({"net/lo/speed": 400000})
        self.assertEqual(self.row("bw")["line_gbit_per_s"], "400.0")

    def test_pauses_are_those_of_the_netdevs_beneath_a_vlan_on_a_bond(self):
        """The shim adds 7 whenever any netdev is read, so each of two members rises by 14."""
        self.assertEqual(self.row("bw", client={"PAUSES": 1})["prio3_pause_frames"], "7")
        self.put_in_sysfs({"net/lo/lower_bond0": "", "net/bond0/lower_p0": "", "net/bond0/lower_p1": ""})
        self.assertEqual(self.row("bw", client={"PAUSES": 1})["prio3_pause_frames"], "28")

    def test_the_inline_limit_is_the_devices_own(self):
        self.serving = self.server("--bind 127.0.0.1")
        limit, = re.findall(r"limit of (\d+)", self.measure("bw 127.0.0.1 -s 2k -I 2k -n 10", 1).err)
        self.assertGreaterEqual(int(limit), 912)
        row, = self.measure(f"bw 127.0.0.1 --op send -s {limit} -I {limit} -n 10 --warmup 0").rows
        self.assertEqual(row["inline_bytes"], limit)
        row, = self.measure(f"bw 127.0.0.1 --op send -s {limit} -I {limit} -n 10 --verbs classic", 1).rows
        self.assertEqual(row["status"], "unsupported")

    def test_the_senders_of_xrc_take_every_member_of_a_bond(self):
        """mlx5 gives the members to QPs in turn, as they enter INIT."""
        for members, layout in (2, "--qps 2"), (2, "--threads 2"), (4, "--qps 2 --threads 2"):
            self.put_in_sysfs({"net/lo/speed": members * 100000, "net/lo/bonding/mode": "802.3ad 4",
                               "net/lo/lower_p0": "", "net/p0/speed": 100000})
            self.row(f"bw -c xrc {layout}", client={"LOG_PATHS": 1})
            types = re.findall(r"shim: init type=(\d+)", self.client.err)[-2 * members:]
            self.assertEqual(sorted(turn % members for turn, kind in enumerate(types) if kind == XRC_SEND),
                             list(range(members)))


class Efa(CardCase):
    env = {"MLX5RIG_EFA": "2"}

    def test_it_has_no_line_rate_and_the_sl_reaches_libefa(self):
        self.assertEqual(self.row("bw --op send")["line_gbit_per_s"], "")
        self.assertIn("this EFA refuses --sl 8", self.row("bw --op send --sl 8", 1)["error"])


class FlowLabels(CardCase):
    def test_cards_that_choose_their_own_source_port_do_not_pretend_to_steer(self):
        for card in {"VENDOR": BNXT_RE}, {"VENDOR": QEDR}, {"PART": CONNECTX_3_PRO}:
            self.assertIn("flow labels cannot steer", self.row("bw --flow-label 5", 1, server=card)["error"])
        self.assertEqual(self.row("bw", client={"VENDOR": QEDR})["udp_sport"], "")
        self.assertEqual(self.row("bw", client={"VENDOR": BNXT_RE, "FLOW_LABEL": 50123})["udp_sport"], "50123")

    def test_each_ud_qp_has_an_address_handle_and_so_a_source_port_of_its_own(self):
        self.row("bw -c ud --op send --qps 4", client={"LOG_PATHS": 1})
        self.assertEqual(self.client.err.count("shim: ah "), 4)

    def test_each_qp_gets_its_label_on_both_ends(self):
        log = {"LOG_PATHS": 1}
        self.row("bw --flow-label 20000 -q 2 --threads 2 --per-qp --dscp 26", client=log, server=log)
        for process in self.client, self.serving:
            self.assertEqual(re.findall(r"tos=104 flow_label=(\d+)", process.err), ["20000", "20001", "20002", "20003"])
        self.assertEqual([(row["kind"], row["flow_label"], row["udp_sport"]) for row in self.client.rows],
                         [("qp", "20000", "52769"), ("qp", "20001", "52768"), ("qp", "20002", "52771"),
                          ("qp", "20003", "52770"), ("point", "20000", "52769")])

    def test_the_background_stream_has_its_own_class(self):
        self.row("lat --tos 104 --background 4k --background-tos 32", server={"LOG_PATHS": 1})
        self.assertEqual(re.findall(r"tos=([1-9]\d*)", self.serving.err), ["32", "104"])

    def test_labels_cannot_steer_on_roce_v1_or_infiniband(self):
        self.assertIn("cannot steer traffic on RoCE v1", self.measure("paths -x 2", 1).err)
        self.env["MLX5RIG_ROCE"] = "0"
        done = self.measure("paths", 1)
        self.assertIn("cannot steer traffic on InfiniBand", done.err)
        self.assertEqual(len(done.rows), 1)
