"""On the host: the rdmabench-perftest packages that scripts/test.d/packages left in BUILD, each in its own root."""

import glob
import os
import shutil

from perftest import NAMES, free_port, rows
from product import BUILD, ROOT, Case, full_only


class Package:
    """For a product.Case that can install and remove packages. Its perftest is a package of eight small scripts."""

    def setUp(self):
        super().setUp()
        self.root = self.path("root")

    def sh(self, script):
        return self.spawn(["sh", "-ec", script], {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}).wait(0).out

    def stage_perftest(self, version):
        """The folder that holds its files."""
        os.makedirs(self.path(f"perftest{version}/usr/bin"))
        for name in NAMES:
            self.write(f"perftest{version}/usr/bin/{name}", f"{name} {version}")
        return self.path(f"perftest{version}")

    def programs(self):
        """Of each file with one of the names: where it leads, or what it holds."""
        return {os.path.basename(path): os.readlink(path) if os.path.islink(path) else self.read(path)
                for path in glob.glob(f"{self.root}/usr/bin/ib_*")}

    def assertPrograms(self, ours, perftest=None):
        expected = {name: "rdmabench" for name in NAMES if ours}
        expected |= {name + ".perftest" * ours: f"{name} {perftest}" for name in NAMES if perftest}
        self.assertEqual(self.programs(), expected)

    def test_it_takes_perftests_place_and_gives_it_back(self):
        self.install_perftest(1)
        self.install_ours()
        self.assertPrograms(ours=True, perftest=1)
        self.install_perftest(2)
        self.install_ours()
        self.assertPrograms(ours=True, perftest=2)
        self.remove("rdmabench-perftest")
        self.assertPrograms(ours=False, perftest=2)

    def test_perftest_may_come_and_go(self):
        self.install_ours()
        self.assertPrograms(ours=True)
        self.install_perftest(1)
        self.assertPrograms(ours=True, perftest=1)
        self.remove("perftest")
        self.assertPrograms(ours=True)
        self.remove("rdmabench-perftest")
        self.assertPrograms(ours=False)

    def test_a_script_with_absolute_paths_runs(self):
        self.install_ours()
        self.env = {"LD_PRELOAD": f"{ROOT}/build/plain/tests/sim/libsimnic.so", "SIMNIC_NAP": "1",
                    "SIMNIC_NET": os.path.basename(self.folder)}
        command = f"{self.root}/usr/bin/ib_write_bw -n 20 -p {free_port()}"
        server = self.spawn(command).until_it_says("Waiting")
        for end in self.spawn(f"{command} 127.0.0.1"), server:
            self.assertEqual([row[:2] for row in rows(end.wait(0).out)], [[65536, 20]])


class Deb(Package, Case):
    def dpkg(self, arguments):
        self.sh(f"mkdir -p {self.root}/var/lib/dpkg; dpkg --root={self.root} --log=log --path-exclude='/usr/share/*' "
                f"--force-script-chrootless,not-root,depends {arguments}")

    def install_ours(self):
        self.dpkg(f"--install {BUILD}/rdmabench-perftest_*.deb")
        self.sh(f"dpkg-deb --fsys-tarfile {BUILD}/rdmabench_*.deb | tar -x -C {self.root} ./usr/bin/rdmabench")

    def install_perftest(self, version):
        folder = self.stage_perftest(version)
        os.mkdir(f"{folder}/DEBIAN", 0o755)
        self.write(f"{folder}/DEBIAN/control",
                   f"Package: perftest\nVersion: {version}\nArchitecture: all\nMaintainer: none\nDescription: none\n")
        self.sh(f"dpkg-deb --build {folder}")
        self.dpkg(f"--install {folder}.deb")

    def remove(self, package):
        self.dpkg(f"--remove {package}")


@full_only
class Rpm(Package, Case):
    def setUp(self):
        super().setUp()
        os.makedirs(f"{self.root}/bin")
        shutil.copy("/bin/busybox", f"{self.root}/bin")
        for program in "sh", "ln", "mv", "readlink", "rm":
            os.symlink("busybox", f"{self.root}/bin/{program}")

    def rpm(self, arguments):
        self.sh(f"unshare --map-root-user rpm --root {self.root} --nodeps {arguments}")

    def install_ours(self):
        self.rpm(f"--upgrade --replacepkgs {BUILD}/rpm/RPMS/*/rdmabench-[0-9p]*.rpm")

    def install_perftest(self, version):
        folder = self.stage_perftest(version)
        self.write("perftest.spec", f"Name: perftest\nVersion: {version}\nRelease: 1\nSummary: none\nLicense: none\n"
                                    "BuildArch: noarch\n%description\n%files\n/usr/bin/*\n")
        self.sh(f"rpmbuild -bb --define '_topdir {self.folder}' --buildroot {folder} perftest.spec")
        self.rpm(f"--upgrade {self.folder}/RPMS/noarch/perftest-{version}-1.noarch.rpm")

    def remove(self, package):
        self.rpm(f"--erase {package}")
