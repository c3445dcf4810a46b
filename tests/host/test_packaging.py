"""The files in packaging/: the link check, its dashboard, the units and the completion."""

import contextlib
import glob
import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import metrics
import product
from product import RDMABENCH, ROOT


def text_of(path):
    with open(f"{ROOT}/{path}") as file:
        return file.read()


def unused_addresses(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in held]


class Case(product.SimulatedCase):
    def install(self, path):
        """As make install would, but for the program under test."""
        name = os.path.basename(path).removesuffix(".in")
        text = text_of(path).replace("@bindir@", os.path.dirname(RDMABENCH))
        self.write(name, text.replace("@pkglibexecdir@", self.folder))
        os.chmod(self.path(name), 0o755 if name == "link-check" else 0o644)
        return self.path(name)

    def link_check(self, code=0, **settings):
        env = {"TEXTFILE_DIRECTORY": self.folder, "OPTIONS": "--iters 100", **settings}
        return self.spawn([self.install("packaging/link-check.in"), "127.0.0.1"], env).wait(code)


class LinkCheck(Case):
    def test_a_missed_bandwidth_fails_it_and_the_latency_is_still_measured(self):
        self.server()
        self.link_check(3, BW_OPTIONS="--min-gbit 100000")
        self.link_check(3, LAT_OPTIONS="--max-p99 1ns")
        self.assertEqual([(row["test"], row["label"]) for row in product.read_rows(self.path("127.0.0.1.csv"))],
                         [("bw", "127.0.0.1"), ("lat", "127.0.0.1")] * 2)

    def test_metrics_can_be_left_out(self):
        self.server()
        self.link_check(TEXTFILE_DIRECTORY="")
        self.assertEqual(glob.glob(self.path("*.prom")), [])

    def test_the_sample_lists_every_setting(self):
        read = set(re.findall(r"\$\{([A-Z_]+)", text_of("packaging/link-check.in"))) - {"STATE_DIRECTORY"}
        self.assertEqual(set(re.findall(r"^#(\w+)=", text_of("packaging/link.conf"), re.M)), read)


class Dashboard(Case):
    def start_prometheus(self):
        exporter, self.address = unused_addresses(2)
        self.write("prometheus.yml", json.dumps({
            "global": {"scrape_interval": "300ms"},
            "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}]}))
        self.spawn([metrics.program("prometheus-node-exporter"), f"--web.listen-address={exporter}",
                    "--collector.disable-defaults", "--collector.textfile",
                    f"--collector.textfile.directory={self.folder}"], {"LD_PRELOAD": ""})
        return self.spawn([metrics.program("prometheus"), f"--web.listen-address={self.address}",
                           "--config.file=prometheus.yml", "--storage.tsdb.path=data"], {"LD_PRELOAD": ""})

    def query(self, expression):
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
            return json.load(reply)["data"]["result"]

    def has_scraped(self):
        with contextlib.suppress(urllib.error.URLError):
            return self.query("rdmabench_success")

    def test_every_query_gets_data(self):
        self.server()
        self.link_check()
        self.start_prometheus().until(self.has_scraped)
        self.assertEqual(self.query("node_textfile_scrape_error")[0]["value"][1], "0")
        dashboard = json.loads(text_of("packaging/grafana.json"))

        chosen = {}
        for variable in dashboard["templating"]["list"][1:]:
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            chosen[variable["name"]] = self.query(metric)[0]["metric"][label]
        answers = {}
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                for values in chosen, dict.fromkeys(chosen, ".*"):
                    found = self.query(re.sub(r"\$(\w+)", lambda name: values[name[1]], target["expr"]))
                    self.assertTrue(found and all(float(series["value"][1]) >= 0 for series in found), target)
                legend = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) - {"sweep", "rail"}
                self.assertLessEqual(legend, set(found[0]["metric"]), target)
                answers[panel["title"]] = float(found[0]["value"][1])

        bw, lat = product.read_rows(self.path("127.0.0.1.csv"))
        self.assertAlmostEqual(answers["Bandwidth"] / 1e9, float(bw["gbit_per_s"]), places=6)
        self.assertAlmostEqual(answers["Round trip, median"] * 1e9, float(lat["lat_p50_ns"]), delta=0.1)
        self.assertEqual((answers["Failed points"], answers["Measured"]), (0, 1))


class Units(Case):
    def test_systemd_finds_no_fault(self):
        self.install("packaging/link-check.in")
        units = [self.install(f"packaging/{name}") for name in
                 ("rdmabench-server.service.in", "rdmabench-link@.service.in", "rdmabench-link@.timer",
                  "rdmabench-watch.service.in")]
        done = self.spawn(["systemd-analyze", "verify", "--man=no", *units], {"LD_PRELOAD": ""}).wait(0)
        self.assertNotIn("rdmabench", done.out + done.err)


class Versions(product.Case):
    def test_the_packages_have_the_programs_version(self):
        version = self.run_it("--version").out.split()[1]
        self.assertEqual(text_of("debian/changelog").split()[1], f"({version})")
        self.assertEqual(re.search(r"^Version: +(.*)", text_of("packaging/rdmabench.spec"), re.M)[1], version)


class Completion(product.Case):
    def offers(self, *words):
        """The words are as bash splits them; the last is being completed."""
        script = f"""source {ROOT}/packaging/completion/rdmabench
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p rdmabench | grep -o '_rdmabench') "$1" "${{@: -1}}" "${{@: -2:1}}"
            echo "${{COMPREPLY[@]}}" """
        return subprocess.check_output(["bash", "-c", script, "-", RDMABENCH, *words], text=True).split()

    def test_commands(self):
        self.assertEqual(self.offers("l"), ["lat", "load"])
        self.assertEqual(self.offers("help", "se"), ["server"])

    def test_options_are_those_of_the_commands_help(self):
        for command in "bw", "server", "report":
            listed = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", self.run_it([command, "--help=all"]).out, re.M)
            self.assertCountEqual(self.offers(command, "--"), listed)
        self.assertEqual(self.offers("bw", "node2", "--srq", "--rnr-t"), ["--rnr-timer"])

    def test_words(self):
        self.assertEqual(self.offers("bw", "-c", ""), ["rc", "uc", "ud", "xrc", "dc", "srd"])
        self.assertEqual(self.offers("bw", "--transport", "="), ["rc", "uc", "ud", "xrc", "dc", "srd"])
        self.assertEqual(self.offers("lat", "--op", "=", "wr"), ["write", "write-imm"])
        self.assertEqual(self.offers("lat", "--op", "send,read,f"), ["send,read,fetch-add"])

    def test_the_rest_is_left_to_bash(self):
        self.assertEqual(self.offers("bw", "--csv", ""), [])
        self.assertEqual(self.offers("report", "a"), [])
        self.assertEqual(self.offers("nonsense", "--"), [])
