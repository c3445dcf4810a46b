"""In the guest: the .deb and the build from git that scripts/test.d/packages left in BUILD."""

import glob
import os
import subprocess

import product
from product import BUILD

RXE = "192.0.2.1"


def sh(command):
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def files_under(prefix):
    paths = glob.glob(f"{prefix}/**", recursive=True)
    return {os.path.relpath(path, prefix).removesuffix(".gz") for path in paths if not os.path.isdir(path)}


def setUpModule():
    sh("modprobe -d $GUEST_MODULES overlay")
    for name in "etc", "usr", "var":
        sh(f"mkdir /run/{name}.upper /run/{name}.work && mount -t overlay overlay "
           f"-o lowerdir=/{name},upperdir=/run/{name}.upper,workdir=/run/{name}.work /{name}")
    # A slim container tells dpkg to leave out man pages and docs.
    sh(f"dpkg --no-triggers --path-include='*' --install {BUILD}/rdmabench_*.deb")


class MainJob(product.Case):
    def run_main_job(self):
        self.server()
        for test in "bw", "lat":
            row, = self.measure(f"{test} {RXE} --iters 200").rows
            self.assertEqual((row["status"], row["device"], row["messages"]), ("ok", "rxe0", "200"))

    def test_from_the_deb(self):
        self.run_main_job()

    def test_from_git(self):
        self.program = f"{BUILD}/prefix/bin/rdmabench"
        self.run_main_job()

    def test_the_deb_holds_what_make_installs(self):
        installed = files_under(f"{BUILD}/prefix")
        pages = {f"share/man/man{page[-1]}/{page}" for page in os.listdir(f"{product.ROOT}/man")}
        self.assertLessEqual(pages | {"share/bash-completion/completions/rdmabench"}, installed)
        self.assertLessEqual(installed, files_under("/run/usr.upper"))

    def test_the_deb_enables_no_unit(self):
        self.assertEqual(glob.glob("/etc/systemd/system/*/rdmabench*"), [])


class Units(product.Case):
    """The installed units with all their restrictions, under a systemd that knows no others."""

    env = {"container": "test", "SYSTEMD_UNIT_PATH": "/run/units", "SYSTEMD_GENERATOR_PATH": "/run/none",
           "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "/run/none"}

    def boot(self):
        sh("mkdir -p /run/units/service.d /run/metrics /etc/rdmabench &&"
           "cp /lib/systemd/system/rdmabench-* /run/units &&"
           "echo '[Unit]' | tee /run/units/sysinit.target /run/units/basic.target &&"
           "printf '[Service]\nStandardOutput=append:/run/units.log\n' >/run/units/service.d/log.conf")
        init = self.spawn(["unshare", "--pid", "--kill-child", "--mount-proc", "--propagation=private", "sh", "-c",
                           "mount -t tmpfs tmp /tmp && exec /lib/systemd/systemd --unit=basic.target --log-target=null"
                           " --show-status=no"])
        self.addCleanup(init.child.wait)
        self.addCleanup(init.child.kill)
        init.until(lambda: os.path.exists("/run/systemd/private"))
        self.enter = f"nsenter --pid=/proc/{init.pid}/ns/pid_for_children --mount=/proc/{init.pid}/ns/mnt"
        return init

    def systemctl(self, arguments):
        return sh(f"{self.enter} systemctl {arguments} || ! cat /run/units.log").strip()

    def test_the_link_check_measures_the_server(self):
        init = self.boot()
        sh("echo 'OPTIONS=--port 19000 --max-memory 256M' >/etc/rdmabench/server.conf &&"
           "printf 'OPTIONS=--port 19000 --iters 50\nTEXTFILE_DIRECTORY=/run/metrics\n' >/etc/rdmabench/link.conf &&"
           f"echo 'BW_OPTIONS=--size 16M --iters 2' >/etc/rdmabench/link-{RXE}.conf && chown nobody /run/metrics")
        self.systemctl("start rdmabench-server")
        init.until(lambda: "listening" in sh("cat /run/units.log"))
        self.systemctl(f"start rdmabench-link@{RXE}.service rdmabench-link@{RXE}.timer")

        rows = product.read_rows(f"/var/lib/rdmabench/{RXE}.csv")
        self.assertEqual([(row["test"], row["size_bytes"], row["status"]) for row in rows],
                         [("bw", str(16 << 20), "ok"), ("lat", "8", "ok")])
        self.assertEqual([os.stat(path).st_mode & 0o777 for path in glob.glob("/run/metrics/*.prom")], [0o644] * 2)

        status = sh(f"{self.enter} cat /proc/{self.systemctl('show -P MainPID rdmabench-server')}/status")
        self.assertSays(status, r"Uid:\s+[1-9]", r"CapBnd:\s+0+\n", r"Seccomp:\s+2")
        self.systemctl("stop rdmabench-server")
        self.assertEqual(self.systemctl("show -P Result rdmabench-server"), "success")
