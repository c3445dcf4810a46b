"""The command line and plan files, which need no device."""

import glob
import os
import re
import shlex

from product import ROOT, Case

PLAN = """\
duration = 2s

[sizes]
test = bw
op = write, read
size = 4k..16k
label = rack 7

[ping]
test = lat
iters = 1000
events
"""


class CommandLine(Case):
    def points(self, arguments):
        return [line.split(None, 1)[1] for line in self.run_it(f"{arguments} --dry-run").out.splitlines() if line.startswith(" ")]

    def test_sizes_lists_and_ranges(self):
        self.assertEqual(self.points("bw -s 4k,1G,64,4096KiB"), [f"bw --size {size}" for size in ("4k", "1G", "64", "4M")])
        self.assertEqual(len(self.points("bw -a --op WRITE,Read --tos 0..100+50 --verify=0,1")), 23 * 2 * 3 * 2)
        self.assertEqual(self.points("bw node2 -t4 -be"), ["bw --bidirectional=1 --events=1 --depth 4"])

    def test_multicast_to_several_servers_is_one_stream_from_the_client(self):
        for arguments, advice in (("lat", "no round trips"), ("bw --reply-size 8", "no round trips"),
                                  ("bw --reverse=0,1", "leave out --reverse"), ("bw -b", "--bidirectional"),
                                  ("bw --cool-down 1s", "--cool-down"), ("bw --per-qp", "--per-qp")):
            with self.subTest(arguments):
                refused = self.run_it(f"{arguments} 127.0.0.1,127.0.0.2 -c ud --op send --multicast", 2)
                self.assertRegex(refused.err, f"one stream from the client.*{advice}")

    def test_presets_give_way_to_options(self):
        self.assertEqual(len(self.points("depth")), 11)
        self.assertEqual(len(self.points("rnr --rx-depth 8")), 4)
        self.assertEqual(len(self.points("load")), 11)
        self.assertEqual(len(self.points("load --rate 1k,2k")), 2)

    def test_a_dry_run_gives_the_time_and_writes_nothing(self):
        self.write("kept.csv", "results")
        self.assertSays(self.run_it("bw -s 1,2 -D 10 --warmup 5 --repeat 4 --dry-run --csv kept.csv").out, "2 points, about 2 min 0 s")
        self.assertEqual(self.read("kept.csv"), "results")

    def test_wrong_usage_gets_one_line(self):
        for arguments, message in {
            "bandwidth": "no command 'bandwidth'",
            "bw --sise 4": "did you mean --size",
            "bw --min-bw 50": "here that is --min-gbit",
            "bw --tx-depth 8": "here that is --depth",
            "bw --queue-depth 8": "here that is --depth",
            "bw --runtime 8": "here that is --duration",
            "bw --numjobs 8": "here that is --threads",
            "lat --bs=4k": "here that is --size",
            "bw --op wrte": "mix io-mix; not 'wrte'",
            "bw --dur 4": "no option --dur",
            "bw -size 4": "write --size",
            "latency": "here that is 'rdmabench lat HOST'",
            "bw -P 4": "here that is --qps",
            "bw --verbose": "none is needed",
            "bw --version": "without a command",
            "mesh --pattern retest": "; not 'retest'",
            "check --expect gbit=400 --expect ports=1": "--expect is given twice",
            "check --expect link=ethernet": "link takes ib, roce",
            "bw -Z": "no option -Z",
            "bw --size": "--size needs a value",
            "bw --csv --append": "--csv needs a value",
            "bw -s 4x": "--size takes a size",
            "bw -s 8..2": "runs backwards",
            "bw -s 1 2 3": "one word too many",
            "bw -t 0": "--depth takes 1 to",
            "bw --op wirte": "one of: send send-imm",
            "bw -n 5 -D 1": "--iters or --duration",
            "bw -c ud --op read": "UD carries only send",
            "bw -D 0 -s 1,2": "endless run has one point",
            "rnr --rnr-timer 1ms": "nearest are 960us and 1.28ms",
            "bw -s 1..1000+1 -t 1..1000+1": "more than 100000 points",
            "bw --cpus 3-1": "--cpus takes a list",
            "bw --gpu first": "--gpu takes an index",
            "bw a,b -d x,y,z": "HOST lists 2, for 3 rails",
            "bw ''": "HOST is empty",
            "bw --min-gbit fast": "--min-gbit takes",
            "bw --append": "--append needs a file",
            "bw --csv - --json -": "give each its own file",
            "bw --once": "does not apply",
            "server --size 4": "give --size to the client",
            "server --allow 10.0.0.0/33": "--allow takes subnets",
            "compare one.csv": "compare needs OLD.csv NEW.csv",
        }.items():
            with self.subTest(arguments):
                done = self.run_it(arguments, 2)
                self.assertEqual((done.out, len(done.err.splitlines())), ("", 1), done)
                self.assertIn(message, done.err)

    def test_a_machine_without_a_device_is_told_how_to_get_one(self):
        hidden = "unshare --map-root-user --mount --net sh -c 'mount -t tmpfs none /sys/class && exec \"$@\"' -"
        for command in "devices", "bw", "server":
            self.assertSays(self.run_it(command, 1, under=hidden if glob.glob("/sys/class/infiniband/*") else "").err,
                            "no RDMA device.*rdma link add")

    def test_each_command_has_help_whose_examples_are_valid_and_the_manual_has_every_option(self):
        with open(f"{ROOT}/man/rdmabench.1") as file:
            manual = file.read()
        for command in self.run_it("--completions").out.split():
            short, text = (self.run_it(f"{command} {option}").out for option in ("--help", "--help=all"))
            self.assertLessEqual(len(short.splitlines()), 50, command)
            self.assertIn("Examples:", short)
            self.assertNotIn("? for", text)
            for option in re.findall(r"^  ... --([\w-]+)", text, re.M):
                self.assertRegex(manual, rf"Fl -{option}(\s|$)", option)
            for example in re.findall(r"^  rdmabench (.*)", text, re.M) if "--dry-run" in text else ():
                self.run_it(f"{example} --dry-run")

    def test_help_gives_an_option_the_commands_own_meaning(self):
        self.assertSays(self.run_it("connect --help").out, "--depth N +connections being made at once")
        self.assertSays(self.run_it("bw --help").out, "--depth N +WRs in flight")


class Manual(Case):
    def command_lines(self):
        for path in f"{ROOT}/README.md", *glob.glob(f"{ROOT}/docs/*.md"), *glob.glob(f"{ROOT}/man/*"):
            if path.endswith(("md", ".1", ".5", ".7")):
                with open(path) as page:
                    text = page.read().replace("\\\n", " ")
                shown = r"^ {4,}(?:.*[ /])?" if path.endswith("md") else "^"
                yield from re.findall(rf"(?m){shown}rdmabench ((?:{self.commands}|--plan)(?: [^|&;>\n]*|$))", text)

    def test_every_command_line_in_it_is_accepted(self):
        """Nothing is run: where there is no --dry-run, --help ends the command once its options are read."""
        self.commands = "|".join(self.run_it("--completions").out.split())
        self.write("key", "k" * 32)
        os.chmod(self.path("key"), 0o600)
        lines = set(self.command_lines())
        self.assertGreater(len(lines), 60)
        for line in lines:
            words = shlex.split(re.sub(r"--key-file \S+", "--key-file key", line), comments=True)
            has_dry_run = words[0] == "--plan" or "--dry-run" in self.run_it(f"--completions {words[0]}").out
            line = re.sub(r"--plan ([\w-]+)(?= |$)", rf"--plan {ROOT}/scripts/sweeps/\1.plan", shlex.join(words))
            with self.subTest(line):
                self.run_it([*shlex.split(line), "--dry-run" if has_dry_run else "--help"])

    def test_its_links_lead_somewhere(self):
        for path in f"{ROOT}/README.md", *glob.glob(f"{ROOT}/docs/*.md"):
            with open(path) as page:
                for target in re.findall(r"\]\((?!http)([^)#]+)", page.read()):
                    self.assertTrue(os.path.exists(os.path.join(os.path.dirname(path), target)), f"{path}: {target}")


class PlanFiles(Case):
    def listing(self, plan, arguments=""):
        self.write("test.plan", plan)
        return self.run_it(f"--plan test.plan --dry-run {arguments}").out

    def test_sweeps_inherit_the_top_and_the_command_line_wins(self):
        self.assertSays(self.listing(PLAN), r"\[sizes\]\n +1  bw --op write --duration 2s --size 4k\n",
                        r"\[ping\]\n +7  lat --events=1 --iters 1000\n7 points")
        self.assertSays(self.listing(PLAN, "-s 8 -D 1"), "3  lat --events=1 --duration 1s --size 8\n3 points")

    def test_other_ways_to_type_and_save_it(self):
        for plan in ("\ufeff" + PLAN.replace("\n", "\r\n"), PLAN.replace("\n", "\r"), PLAN.rstrip(), PLAN.replace(" = ", ":\t"),
                     PLAN.replace(" = ", " "), PLAN.replace(" ", "\u00a0"), PLAN.replace("\n", "  # why\n\n  "), re.sub(r"\w+ =", lambda key: key[0].upper(), PLAN),
                     "-D 2\n[ sizes ]\nrdmabench bw --op write, read \\\n  --size=4k..16k --label 'rack 7'\n[ping]\nLAT -n 1000 -e"):
            with self.subTest(plan):
                self.assertEqual(self.listing(plan), self.listing(PLAN))

    def test_a_mistake_is_named_with_its_line(self):
        for plan, message in {
            "": "holds no sweep",
            "Weekly tests\n" + PLAN: "line 1: .*starts with #",
            PLAN.replace("size", "sise"): "line 6: .*did you mean --size",
            PLAN.replace("16k", "16q"): "line 6: --size takes",
            PLAN.replace("ping", "sizes"): "line 9: .sizes. is already on line 3",
            PLAN + "csv = out.csv": "line 13: --csv holds for the whole run",
            PLAN + "transport = ud\nop = read": r"\[ping\]: UD carries",
            PLAN + "bw -s 4": "line 13: this sweep already has its test",
            "plan = test.plan": "no place in a plan",
            "bw --label 'open": "quote is not closed",
            PLAN.encode("utf-16"): "UTF-16",
            "#" * 5_000_000: "up to 4 MiB",
            "[a]\nsize = 1..60000+1\n[b]\nsize = 1..60000+1": "more than 100000 points",
        }.items():
            with self.subTest(message):
                self.write("test.plan", plan)
                self.assertSays(self.run_it("--plan test.plan", 2).err, "^rdmabench: test.plan.*" + message)
