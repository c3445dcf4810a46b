"""--ssh and --hosts on the simulated device, through a script that stands for ssh and runs each host here."""

import os
import shutil
import signal

import product

QUICK = "--iters 20 --warmup 0 --events --timeout 20s"

# A host's own behaviour is in the file of its name. Unless that says otherwise, it has the program at the same path.
SSH = """#!/bin/sh
host=$1
shift
echo $$ >".$$" && mv ".$$" "pid.$host"
echo "$host $*" >>logins
export SIMNIC_HOST="$host" SIMNIC_LOG=/dev/null TMPDIR="$PWD/tmp"
[ ! -f "$host" ] || . "./$host"
exec "$@"
"""


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Logins(product.SimulatedCase):
    def setUp(self):
        super().setUp()
        self.env["SIMNIC_LOG"] = "/dev/null"
        self.write("ssh", SSH)
        os.chmod(self.path("ssh"), 0o755)
        os.mkdir(self.path("tmp"))

    def hide_program(self):
        """It runs from a path that the login's script does not pass on, so no host finds it."""
        self.program = shutil.copy(product.RDMABENCH, self.path("it's here"))

    def start_through(self, arguments, **how):
        return self.start_test(f"{arguments} --ssh-command ./ssh", **how)

    def through(self, arguments, code=0, **how):
        job = self.measure(f"{arguments} --ssh-command ./ssh", code, **how)
        self.assertEqual(self.leftovers(), [], job)
        return job

    def pid_of(self, host):
        return int(self.read(f"pid.{host}"))

    def leftovers(self):
        hosts = [name[4:] for name in os.listdir(self.folder) if name.startswith("pid.")]
        return [host for host in hosts if is_running(self.pid_of(host))] + os.listdir(self.path("tmp"))

    def until_nothing_is_left(self):
        self.spawn("sleep 1000").until(lambda: not self.leftovers(), 20)


class OneServer(Logins):
    def test_every_test_starts_and_ends_its_server(self):
        for test in (f"bw {QUICK}", f"lat {QUICK} --tcp", "connect -n 5", f"depth {QUICK} --depth 1,2",
                     f"bw {QUICK} --all-rails"):
            rows = self.through(f"{test} localhost --ssh").rows
            self.assertEqual({row["status"] for row in rows}, {"ok"}, test)
        self.assertEqual(self.read("logins"), 5 * "localhost sh\n")

    def test_check_does_too(self):
        self.assertSays(self.run_it("check localhost --ssh --ssh-command ./ssh").out, r"pass +connect")

    def test_a_host_without_the_program_gets_a_copy_that_leaves_no_file(self):
        self.hide_program()
        self.write("localhost", "printf 'Welcome\\nto the cluster'\n")
        run = self.start_through("bw localhost --ssh -D forever --interval 50ms --events --timeout 20s")
        run.until(lambda: run.rows)
        self.assertRegex(os.readlink(f"/proc/{self.pid_of('localhost')}/exe"),
                         r"tmp/rdmabench\.\w+/rdmabench \(deleted\)")
        self.assertEqual(self.leftovers(), ["localhost"])
        run.signal(signal.SIGKILL)
        self.until_nothing_is_left()

    def test_the_server_takes_nobody_else(self):
        run = self.start_through("bw localhost --ssh --port 18700 -D forever --interval 50ms --events --timeout 20s")
        run.until(lambda: run.rows)
        self.assertIn("key", self.run_it(f"bw localhost --port 18700 {QUICK}", 1).err)

    def test_each_host_of_a_list_has_a_server_and_a_failed_login_has_a_row(self):
        self.write("127.0.0.3", "echo 'ssh: connect to host 127.0.0.3 port 22: Connection refused' >&2; exit 255\n")
        run = self.through(f"bw 127.0.0.[1,1,3] --ssh --tcp {QUICK}", 1)
        self.assertEqual([row["status"] for row in run.rows[:3]], ["ok", "ok", "failed"])
        self.assertIn("no server starts on 127.0.0.3: cannot log in: ssh: connect", run.rows[2]["error"])
        self.assertEqual(sorted(self.read("logins").splitlines()), ["127.0.0.1 sh", "127.0.0.3 sh"])

    def test_a_copy_that_cannot_run_is_explained(self):
        self.hide_program()
        os.mkdir(self.path("bin"))
        self.write("bin/uname", "#!/bin/sh\necho riscv64\n")
        os.chmod(self.path("bin/uname"), 0o755)
        self.write("bin/libjson-c.so.5", "")
        for host, advice in (("PATH=$PWD/bin:$PATH", r"its processor is riscv64.*install rdmabench \S+ there"),
                             ("export LD_LIBRARY_PATH=$PWD/bin",
                              "does not run there.*libjson-c.*install that library")):
            self.write("localhost", host)
            self.assertSays(self.through("bw localhost --ssh", 1).err, advice)

    def test_only_a_single_login_may_ask_on_the_terminal(self):
        self.write("localhost", 'read -r password </dev/tty && [ "$password" = secret ] || exit 255\n')
        for arguments, code in ("bw localhost --ssh", 0), ("mesh --hosts localhost,b", 1):
            keyboard, terminal = os.openpty()
            os.write(keyboard, b"secret\n")
            under = ["sh", "-c", 'exec setsid --ctty "$@" <"$0"', os.ttyname(terminal)]
            self.through(f"{arguments} {QUICK}", code, under=under)
            os.close(keyboard)
            os.close(terminal)

    def test_wrong_usage_starts_nothing(self):
        self.write("key", 40 * "k")
        os.chmod(self.path("key"), 0o600)
        for arguments, reason in {
            "bw --ssh": "needs a HOST", "bw a": "needs --ssh", "bw a --ssh --key-file key": "fresh key",
            "bw 'a;touch$IFS' --ssh": "not a host name", "mesh --hosts=-oProxyCommand=x": "not a host name",
            "mesh --hosts a,b --rank 0": "takes no --rank", "mesh": "needs --hosts",
            "mesh --hosts a,b --siez 1": "--siez",
        }.items():
            self.assertIn(reason, self.run_it(f"{arguments} --ssh-command ./ssh", 2).err)
        self.run_it("bw a --ssh --ssh-command ./ssh --dry-run")
        self.assertFalse(os.path.exists(self.path("logins")))
