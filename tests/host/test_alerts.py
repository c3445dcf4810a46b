"""The alert rules and the dashboard's shares, judged by promtool on the metrics of simulated links."""

import json
import re

import metrics
import simclock
from product import ROOT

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
        series = [{"series": f"{name}{selector(labels)}", "values": f"{value:f}x200"} for name, labels,
                  value in samples]
        self.write("test.yml", json.dumps({"rule_files": [f"{ROOT}/packaging/alerts.yml"],
                                           "tests": [{"interval": "1m", "input_series": series, **tests}]}))
        self.spawn([metrics.program("promtool"), "test", "rules", "test.yml"], {"LD_PRELOAD": ""}).wait(0)

    def assertFiring(self, samples, expected, at="10m"):
        """Expected are the alert and the instance of all that fire."""
        self.promtool(samples, promql_expr_test=[{
            "expr": "count by (alertname, instance) (ALERTS)", "eval_time": at,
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
        self.run_it("bw 127.0.0.1 --size 8,64k --prom a.prom", code=1)
        dead = self.saved_series("dead")
        self.assertFiring(self.scrape("good", SWEEP) + dead, [("RdmaLinkDown", "dead")])

    def test_link_errors_are_named(self):
        good = self.scrape("a", "bw --iters 2000")
        self.assertFiring(good + [metrics.Sample("rdmabench_link_errors", good[0].labels, 0)], [])
        self.assertSummary(good + [metrics.Sample("rdmabench_link_errors", good[0].labels, 3)], "RdmaLinkErrors",
                           "a simnic0 to {server} simnic0: 3 link errors during the latest check")

    def test_a_check_that_stopped_is_named(self):
        samples = self.scrape("a", SWEEP)
        self.assertFiring(samples, [], at="119m")
        self.assertFiring(samples, [("RdmaCheckStale", "a")], at="121m")
