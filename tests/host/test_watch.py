"""watch, on the simulated device."""

import contextlib
import os
import re
import shlex
import signal
import urllib.error
import urllib.request

import metrics
import wire
from product import RDMABENCH, ROOT, read_rows
from test_standing_server import HOST, QUICK, Case

FAST = "--interval 80ms --flows 4 --timeout 10"


class WatchCase(Case):
    def watch(self, options="", hosts=HOST, **how):
        self.http = wire.free_port()
        return self.start(f"watch {hosts} -p {self.port} {FAST} --listen {HOST}:{self.http} {options}", **how)

    def get(self, path="/metrics"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{HOST}:{self.http}{path}") as reply:
            return reply.read().decode()

    def value(self, name, server=HOST):
        with contextlib.suppress(OSError):
            return sum(sample.value for sample in metrics.parse(self.get())
                       if sample.name == f"rdmabench_watch_{name}" and sample.labels["server"] == server)
        return 0

    def until_answered(self, watch, more=20):
        wanted = self.value("round_trip_seconds_count") + more
        return watch.until(lambda: self.value("round_trip_seconds_count") >= wanted)

    def stop(self, watch, code):
        watch.signal(signal.SIGTERM)
        return watch.wait(code)


class Watching(WatchCase):
    def test_answers_that_come_late_are_not_lost(self):
        server = self.server(f"-p {self.port}")
        watch = self.until_answered(self.watch())
        server.signal(signal.SIGSTOP)
        watch.until(lambda: self.value("lost_total") >= 8)
        server.signal(signal.SIGCONT)
        self.assertRegex(self.stop(self.until_answered(watch, 40), None).out, r"probes, [0-4] lost")

    def test_a_healthy_path_passes_and_leaves_the_server_free(self):
        self.write("key", "a secret of sufficient length")
        os.chmod(self.path("key"), 0o600)
        for carrier in "", "--tcp":
            server = self.server(f"-p {self.port} {carrier} --max-clients 1 --key-file key")
            watch = self.until_answered(self.watch("--csv rows.csv --prom a.prom --key-file key"))
            row, = self.measure(f"bw {HOST} -p {self.port} {QUICK} --exclusive --key-file key").rows
            self.assertEqual(row["other_clients"], "0")
            self.assertEqual(metrics.lint(self.get()), "")
            self.assertRaisesRegex(urllib.error.HTTPError, "404", self.get, "/")
            self.assertSays(self.stop(watch, None).out, r"1 path for .* probes, \d+ lost, 0 outages")
            self.assertEqual(read_rows(self.path("rows.csv")), [])
            series = [sample for sample in metrics.parse(self.read("a.prom")) if "rail" in sample.labels]
            self.assertEqual(len(series), 22)
            server.end()
            self.assertEqual(server.out.count("watches"), 1, server)
            for process in watch, server:
                self.assertEqual([self.device_counts(process)[key] for key in ("violations", "leaked")], [0, 0])

    def test_loss_is_counted_in_its_direction(self):
        lossy = {"SIMNIC_FAULT_DROP_EVERY": "5"}
        for server_env, watch_env, lost, whole in ({}, lossy, "forward", "reverse"), (lossy, {}, "reverse", "forward"):
            server = self.server(f"-p {self.port}", env=server_env)
            watch = self.until_answered(self.watch("--prom a.prom", env=watch_env), 40)
            self.assertSays(self.stop(watch, 3).out, "FAIL: 0 outages, and 1 path lost")
            totals = {name: value for name, _, value in metrics.parse(self.read("a.prom"))}
            dropped = self.device_counts(watch)["dropped"] + self.device_counts(self.stop(server, 0))["dropped"]
            self.assertIn(dropped - totals[f"rdmabench_watch_{lost}_lost_total"], (0, 1, 2))
            self.assertEqual(totals[f"rdmabench_watch_{whole}_lost_total"], 0)

    def test_a_dead_host_delays_no_other_and_is_watched_once_it_starts(self):
        self.server(f"{self.tcp} --bind {HOST}")
        watch = self.until_answered(self.watch("--tcp -d simnic0", "127.0.0.[2,1]"))
        self.assertEqual([self.value("registered", host) for host in (HOST, "127.0.0.2")], [1, 0])
        self.server(f"{self.tcp} --bind 127.0.0.2")
        watch.until_it_says("watching 127.0.0.2")

    def test_a_host_that_never_answers_fails_it(self):
        done = self.run_it(f"watch {HOST} -p {self.port} --timeout 0.2 -D 0.5", 1)
        self.assertIn("no rdmabench server listens", done.err)
        self.assertIn("FAIL: 1 of 1 hosts did not answer", done.out)

    def test_a_server_that_registers_and_never_answers_fails_it(self):
        self.server(f"-p {self.port}", env={"SIMNIC_FAULT_DROP_EVERY": "1"})
        watch = self.watch().until_it_says("watching")
        self.assertIn("FAIL: 1 of 1 hosts did not answer", self.stop(watch, 1).out)


class Outages(WatchCase):
    def test_a_restarted_server_is_found_again_and_the_file_is_rotated(self):
        server = self.server(f"-p {self.port}")
        watch = self.until_answered(self.watch("--csv rows.csv"))
        server.end()
        server = self.server(f"-p {self.port}")
        watch.until_it_says("the server was restarted")
        os.rename(self.path("rows.csv"), self.path("rows.1"))
        watch.signal(signal.SIGHUP)
        watch.until(lambda: os.path.exists(self.path("rows.csv")))
        server.end()
        watch.until(lambda: self.value("outages_total") and not self.value("up"))
        self.assertNotIn("--qp-timeout", self.stop(watch, 3).out)
        (first,), (second,) = (read_rows(self.path(name)) for name in ("rows.1", "rows.csv"))
        self.assertEqual((first["kind"], first["host"], first["run_id"]), ("outage", HOST, second["run_id"]))
        self.assertIn("had not ended", second["notes"])


class Usage(WatchCase):
    def test_wrong_options_touch_nothing(self):
        self.write("notes.txt", "mine\n")
        for options, message in (("--listen nowhere", "--listen takes"), ("--interval 10ms", "must leave 1ms"),
                                 ("--prom notes.txt", "notes.txt"), ("--csv notes.txt", "notes.txt"),
                                 ("--csv a --prom a", "both name"), ("--flows 65", "64")):
            self.assertIn(message, self.run_it(f"watch {HOST} {options}", 2).err)
        self.assertIn("up to 1024 hosts", self.run_it("watch node[1-1025]", 2).err)
        self.assertEqual(([name for name in os.listdir(self.folder) if name[0] != "."], self.read("notes.txt")),
                         (["notes.txt"], "mine\n"))

    def test_the_metrics_obey_allow(self):
        watch = self.watch("--allow 192.0.2.0/24")

        def is_forbidden():
            try:
                self.get()
            except OSError as error:
                return "403" in str(error)

        watch.until(is_forbidden)


class Units(WatchCase):
    def start_unit(self, name, credential, **variables):
        """Its ExecStart, with the substitutions that systemd makes."""
        with open(f"{ROOT}/packaging/{name}.service.in") as file:
            line = re.search(r"(?m)^ExecStart=(.*)", file.read().replace("\\\n", " "))[1]
        line = re.sub(r"\$(\$|\{?([A-Z]+)\}?)", lambda found: variables[found[2]] if found[2] else "$", line)
        self.write("key", credential)
        os.chmod(self.path("key"), 0o400)
        command = shlex.split(line.replace("@bindir@", os.path.dirname(RDMABENCH)))
        return self.spawn(command, {"CREDENTIALS_DIRECTORY": self.folder})

    def test_they_use_a_key_exactly_when_there_is_one(self):
        for credential, is_keyed in ("none", False), ("a secret of sufficient length\n", True):
            server = self.start_unit("rdmabench-server", credential, OPTIONS=f"-p {self.port}")
            server.until_it_says("listening")
            self.assertEqual("holders of its key" in server.out, is_keyed)
            os.unlink(self.path("key"))
            watch = self.start_unit("rdmabench-watch", credential, HOSTS=HOST, LISTEN=f"{HOST}:{wire.free_port()}",
                                    OPTIONS=f"-p {self.port}")
            watch.until_it_says(f"watching {HOST}").end()
            server.end()
            os.unlink(self.path("key"))
