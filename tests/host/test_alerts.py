"""The alert rules and the dashboard's shares, judged by promtool on the metrics of simulated links."""

import json
import re
import string

import metrics
import simclock
from product import ROOT
from test_watch import WatchCase

SWEEP = "bw --size 8,4k,64k,1M --iters 2000"


class Case(simclock.ClockedCase):
    def scrape(self, instance, command, gbit=97):
        """The series of one run over a link of 100 Gbit/s that carries so much."""
        self.clocked(f"{command} --prom a.prom", GBPS=gbit, DELAY_US=5)
        return self.saved_series(instance)

    def saved_series(self, instance):
        self.assertEqual(metrics.lint(self.read("a.prom")), "")
        return [metrics.Sample(name, {**labels, "instance": instance}, 0 if "timestamp" in name else value)
                for name, labels, value in metrics.parse(self.read("a.prom")) if "le" not in labels]

    def promtool(self, samples, **tests):
        series = [{"series": f"{name}{selector(labels)}",
                   "values": value if isinstance(value, str) else f"{value:f}x200"}
                  for name, labels, value in samples]
        self.write("test.yml", json.dumps({"rule_files": [f"{ROOT}/packaging/alerts.yml"],
                                           "tests": [{"interval": "1m", "input_series": series, **tests}]}))
        self.spawn([metrics.program("promtool"), "test", "rules", "test.yml"], {"LD_PRELOAD": ""}).wait(0)

    def assertFiring(self, samples, expected, at="10m"):
        """Expected are the alert and the instance of all that fire."""
        self.promtool(samples, promql_expr_test=[{
            "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})', "eval_time": at,
            "exp_samples": [{"labels": selector({"alertname": alert, "instance": instance}), "value": 1}
                            for alert, instance in expected]}])

    def assertSummary(self, samples, alert, summary):
        link = next(labels for name, labels, _ in samples if name == "rdmabench_success")
        kept = {name: link[name] for name in ("instance", "device", "server", "server_device")}
        self.promtool(samples, alert_rule_test=[{
            "alertname": alert, "eval_time": "10m",
            "exp_alerts": [{"exp_labels": {**kept, "severity": "warning"},
                            "exp_annotations": {"summary": summary.format(**kept)}}]}])


def selector(labels):
    return "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


def values(samples, name):
    return [sample.value for sample in samples if sample.name == f"rdmabench_{name}"]


class Shares(Case):
    def test_a_two_way_run_has_the_line_rate_of_both_directions(self):
        for option in "", "-b":
            samples = self.scrape("a", f"bw {option} --size 1M --iters 2000", gbit=80)
            bandwidth, = values(samples, "bandwidth_bytes_per_second")
            self.assertAlmostEqual(bandwidth / values(samples, "line_rate_bytes_per_second")[0], 0.8, delta=0.01)
            self.assertAlmostEqual(values(samples, "line_rate_ratio")[0], 0.8, delta=0.01)

    def test_every_series_of_a_sweep_has_its_own_legend(self):
        samples = self.scrape("a", "bw --size 64k,1M --op write,read --qps 1,2 --iters 200")
        points = [labels for name, labels, _ in samples if name == "rdmabench_success"]
        with open(f"{ROOT}/packaging/grafana.json") as file:
            targets = [target for panel in json.load(file)["panels"] for target in panel["targets"]
                       if panel["type"] == "timeseries" and " by (" not in target["expr"]]
        self.assertEqual(len(targets), 5)
        for target in targets:
            legends = {re.sub(r"\{\{(\w+)\}\}", lambda name: labels.get(name[1], ""), target["legendFormat"])
                       for labels in points}
            self.assertEqual(len(legends), 8, target)

    def test_a_later_setting_is_a_label_only_away_from_its_default(self):
        samples = self.scrape("a", "bw --retry-count 7,3 --iters 200")
        self.assertEqual([labels.get("retry_count") for name, labels, _ in samples if name == "rdmabench_success"],
                         [None, "3"])


class Alerts(Case):
    def test_a_healthy_fleet_is_quiet(self):
        runs = (SWEEP, "bw --size 8 --iters 2000", "bw -b --iters 2000", "bw -s 1M --depth 1 --iters 200",
                "lat --iters 200", "bw --rate 10k --iters 200", "bw --transport rc,ud --op read --iters 2000")
        self.assertFiring([sample for i, run in enumerate(runs) for sample in self.scrape(f"host{i}", run)], [])

    def test_a_slow_link_is_named_once(self):
        slow = self.scrape("slow", SWEEP, gbit=50)
        two_way = self.scrape("two-way", "bw -b --iters 2000", gbit=50)
        self.assertFiring(self.scrape("good", SWEEP) + slow + two_way,
                          [("RdmaLinkSlow", "slow"), ("RdmaLinkSlow", "two-way")])
        rounded = [sample._replace(value=round(sample.value, 2)) for sample in slow]
        self.assertSummary(rounded, "RdmaLinkSlow", "slow simnic0 to {server} simnic0: 50% of the line rate")

    def test_a_dead_server_is_named(self):
        self.run_it("bw 127.0.0.1 --size 8,64k --timeout 0.1 --prom a.prom", code=1)
        dead = self.saved_series("dead")
        self.assertFiring(self.scrape("good", SWEEP) + dead, [("RdmaLinkDown", "dead")])

    def test_link_errors_are_named(self):
        good = self.scrape("a", "bw --iters 2000")
        self.assertFiring(good + [metrics.Sample("rdmabench_link_errors", good[0].labels, 0)], [])
        self.assertSummary(good + [metrics.Sample("rdmabench_link_errors", good[0].labels, 3)], "RdmaLinkErrors",
                           "a simnic0 to {server} simnic0: 3 link errors during the latest check")

    def test_one_slow_direction_is_named(self):
        self.clocked("bw -b --iters 2000 --prom a.prom", server={"GBPS": 50}, GBPS=97, DELAY_US=5)
        # The one-way point in the good direction keeps RdmaLinkSlow quiet.
        self.assertFiring(self.saved_series("a") + self.scrape("a", "bw --iters 2000"), [("RdmaDirectionSlow", "a")])

    def test_loss_is_named(self):
        good = self.scrape("a", "bw --iters 2000")
        for name, few, many in ("retransmits", 4, 5), ("lost_messages", 0, 1):
            rest = [sample for sample in good if sample.name != f"rdmabench_{name}"]
            for count, firing in (few, []), (many, [("RdmaLinkLossy", "a")]):
                self.assertFiring(rest + [metrics.Sample(f"rdmabench_{name}", good[0].labels, count)], firing)

    def test_a_missed_threshold_is_named(self):
        met = self.scrape("met", "lat --iters 200 --max-p99 1s")
        self.clocked("lat --iters 200 --max-p99 1ns --prom a.prom", code=3)
        self.assertFiring(met + self.saved_series("missed"), [("RdmaThresholdMissed", "missed")])

    def test_a_failed_check_is_named(self):
        self.assertFiring([metrics.Sample("rdmabench_check_passed", {"instance": host, "host": host}, passed)
                           for host, passed in (("good", 1), ("bad", 0))], [("RdmaCheckFailed", "bad")])

    def test_a_check_that_stopped_is_named(self):
        samples = self.scrape("a", SWEEP)
        self.assertFiring(samples, [], at="119m")
        self.assertFiring(samples, [("RdmaCheckStale", "a")], at="121m")


class Watch(Case, WatchCase):
    """The series of a real watch, with made-up courses: a value for each minute, as promtool takes them."""

    def setUp(self):
        super().setUp()
        self.server(f"-p {self.port}")
        self.stop(self.until_answered(self.watch("--prom a.prom")), None)
        self.assertEqual(metrics.lint(self.read("a.prom")), "")
        self.real = metrics.parse(self.read("a.prom"))

    def series(self, instance, **changed):
        courses = {"timestamp_seconds": "0+60x200", "probes_total": "0+480x200", "port_link_downs_total": "7x200",
                   "up": "1x200", **changed}
        port = [metrics.Sample("rdmabench_watch_port_link_downs_total", {"device": "simnic0"}, 0)]
        real = [sample for sample in self.real if sample.name != port[0].name] + port
        return [metrics.Sample(name, {**labels, "instance": instance},
                               courses.get(name.removeprefix("rdmabench_watch_"), value))
                for name, labels, value in real]

    def test_each_fault_fires_its_alert_and_no_other(self):
        faults = {"RdmaPathDown": {"up": "1x15 0x200", "lost_total": "0x15 0+960x200", "registered": "1x15 0x200"},
                  "RdmaHostNotWatched": {"registered": "0x200"},
                  "RdmaPathFlapping": {"outages_total": "0x10 1x10 2x200", "lost_total": "0x10 50x10 100x200"},
                  "RdmaPathLossy": {"lost_total": "0+5x200"},
                  "RdmaPortFlapped": {"port_link_downs_total": "7x10 8x200"},
                  "RdmaWatchStale": {"timestamp_seconds": "0x200"}}
        harmless = {"healthy": {},
                    "one-outage": {"outages_total": "0x20 1x200", "lost_total": "0x20 50x200"},
                    "rare-loss": {"lost_total": "0x20 2x200"},
                    "just-down": {"up": "1x29 0x200"}}
        samples = [sample for name, courses in {**faults, **harmless}.items()
                   for sample in self.series(name, **courses)]
        self.assertFiring(samples, [(alert, alert) for alert in faults], at="30m")

    def test_each_panel_has_data(self):
        with open(f"{ROOT}/packaging/grafana-watch.json") as file:
            queries = [target["expr"] for panel in json.load(file)["panels"] for target in panel["targets"]]
        values = {"instance": "a", "server": "127.0.0.1", "__rate_interval": "5m", "__range": "1h"}
        counters = [metrics.Sample(f"rdmabench_watch_port_{name}_total", {"instance": "a", "device": "c"}, "0+1x200")
                    for name in ("link_errors", "congestion", "priority_pause_seconds")]
        for counter in counters:
            self.assertIn(f"# TYPE {counter.name} counter", self.read("a.prom"))
        self.promtool(self.series("a") + counters, promql_expr_test=[
            {"expr": f"count({string.Template(query).substitute(values)}) > bool 0", "eval_time": "30m",
             "exp_samples": [{"labels": "{}", "value": 1}]} for query in queries])
