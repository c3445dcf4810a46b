"""check as a gate for a host, on sysfs trees of real kinds of machine beneath the rig's card."""

import csv
import glob
import io
import json
import os
import shutil
import struct

import metrics
from mlx5rig import RigCase
from product import BUILD, SimulatedCase
from shim import shimmed

GEN3, GEN4, GEN5 = "8.0 GT/s PCIe", "16.0 GT/s PCIe", "32.0 GT/s PCIe"
ROOT_PORT, SWITCH, GPU_PORT, NIC_PORT, GPU, NIC = (f"0000:{address}.0" for address in
                                                   ("0d:01", "0e:00", "0f:00", "0f:01", "10:00", "11:00"))
ACS_SOURCE_VALIDATION, ACS_REDIRECT = 0x01, 0x1d
MODE_100G, MODE_200G = 38, 66
PORT = "class/infiniband/mlx5_0/ports/1"


def hgx_topology():
    """A GPU and a NIC behind one PCIe switch, as hwloc describes an HGX board."""
    cpus = sorted(os.sched_getaffinity(0))

    def sets(mask):
        words = ",".join(f"0x{mask >> shift & 0xffffffff:08x}" for shift in range(cpus[-1] // 32 * 32, -1, -32))
        return f'cpuset="{words}" complete_cpuset="{words}" nodeset="0x1" complete_nodeset="0x1"'

    def bridge(address, buses, inside):
        return (f'<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[{buses}]" pci_busid="{address}" '
                f'pci_type="0604 [0001:0001] [0000:0000] 00">\n{inside}</object>\n')

    def card(address):
        return f'<object type="PCIDev" pci_busid="{address}" pci_type="0302 [0001:0002] [0000:0000] 00"/>\n'

    every = sets(sum(1 << cpu for cpu in cpus))
    units = "".join(f'<object type="PU" os_index="{cpu}" {sets(1 << cpu)}/>\n' for cpu in cpus)
    switch = bridge(SWITCH, "0f-11", bridge(GPU_PORT, "10-10", card(GPU)) + bridge(NIC_PORT, "11-11", card(NIC)))
    return (f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n'
            f'<object type="Machine" os_index="0" {every}>\n<object type="NUMANode" os_index="0" {every}/>\n{units}'
            f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0d-11]">\n'
            f'{bridge(ROOT_PORT, "0e-11", switch)}</object>\n</object>\n</topology>\n')


class MachineCase(RigCase):
    """A healthy HGX board with a ConnectX-6 of 200 Gbit/s."""

    def setUp(self):
        super().setUp()
        self.run_it("devices")
        self.sysfs, = glob.glob(f"{self.env['MLX5RIG_DIR']}/*/")
        self.folders = {ROOT_PORT: f"devices/pci0000:0d/{ROOT_PORT}"}
        for function, parent in (SWITCH, ROOT_PORT), (GPU_PORT, SWITCH), (NIC_PORT, SWITCH), (NIC, NIC_PORT):
            self.folders[function] = f"{self.folders[parent]}/{function}"
        self.put({f"{self.folders[NIC_PORT]}/.keep": ""})
        shutil.move(f"{self.sysfs}/class/infiniband/mlx5_0/device", f"{self.sysfs}/{self.folders[NIC]}")
        os.symlink(f"../../../{self.folders[NIC]}", f"{self.sysfs}/class/infiniband/mlx5_0/device")
        self.link(NIC, NIC_PORT)
        self.link(SWITCH, ROOT_PORT)
        for bridge in GPU_PORT, NIC_PORT:
            self.acs(bridge, ACS_SOURCE_VALIDATION)
        self.write("machine.xml", hgx_topology())
        self.env.update(HWLOC_XMLFILE=self.path("machine.xml"), LD_LIBRARY_PATH=f"{BUILD}/tests/gpu")

    def put(self, files):
        for name, content in files.items():
            os.makedirs(os.path.dirname(f"{self.sysfs}/{name}"), exist_ok=True)
            self.write(f"{self.sysfs}/{name}", content if isinstance(content, bytes) else f"{content}\n")

    def link(self, lower, upper, now=(GEN4, 16), card=(GEN4, 16), slot=(GEN4, 16)):
        for function, most in (lower, card), (upper, slot):
            for kind, (speed, width) in ("current", now), ("max", most):
                self.put({f"{self.folders[function]}/{kind}_link_speed": speed,
                          f"{self.folders[function]}/{kind}_link_width": width})

    def acs(self, bridge, control, readable=4096):
        """Advanced error reporting comes first in the list of capabilities, as on real switches."""
        space = bytearray(4096)
        struct.pack_into("<I", space, 0x100, 0x01 | 1 << 16 | 0xf24 << 20)
        struct.pack_into("<IHH", space, 0xf24, 0x0d | 1 << 16, 0x7f, control)
        self.put({f"bus/pci/devices/{bridge}/config": bytes(space[:readable])})

    def finding(self, subject, arguments="", code=0, **how):
        """Its level, cause and evidence. The exit status, the last line and the JSON must agree."""
        done = self.run_it(f"check --json - {arguments}", code, **how)
        self.report = json.loads(done.out)
        word, verdict = {0: ("PASS", "pass"), 1: ("FAIL", "fail"), 4: ("CANNOT TELL", "unknown")}[code]
        self.assertRegex([line for line in done.err.splitlines() if not line.startswith("mlx5rig")][-1], f"^{word}: ")
        self.assertEqual(self.report["verdict"], verdict)
        found, = (finding for finding in self.report["hosts"][0]["findings"] if finding["subject"] == subject)
        self.assertEqual(bool(found["remedy"]), found["level"] in ("warn", "unknown", "fail"), found)
        return f"{found['level']}: {found['cause']}: {found['evidence']}"


class Hardware(MachineCase):
    def test_a_healthy_machine_has_no_finding_about_its_card(self):
        self.finding("PCIe")
        levels = {finding["subject"]: finding["level"] for finding in self.report["hosts"][0]["findings"]}
        self.assertEqual([levels[subject] for subject in ("PCIe", "IOMMU", "ACS", "errors", "speed")],
                         ["pass", "pass", "pass", "pass", "not-checked"])

    def test_a_pcie_link_that_cannot_carry_the_port_fails_with_its_cause(self):
        for link, code, expected in (
                ({"now": (GEN4, 4)}, 1, "fail: PCIe link trained down: the link trained down to 16 GT/s x4.*63 .*200"),
                ({"now": (GEN3, 16)}, 1, "fail: PCIe link trained down: .*8 GT/s x16.*built for 16 GT/s x16"),
                ({"now": (GEN4, 8), "slot": (GEN5, 8)}, 1, "fail: slot too slow"),
                ({"now": (GEN4, 16), "card": (GEN5, 16), "slot": (GEN5, 16)}, 0, "warn: PCIe link trained down"),
                ({"now": (GEN4, 16), "card": (GEN5, 16)}, 0, "pass"),
                ({"now": (GEN3, 16), "card": (GEN3, 16)}, 0, "warn: card slower than its port")):
            self.link(NIC, NIC_PORT, **link)
            self.assertRegex(self.finding("PCIe", code=code), f"^{expected}")

    def test_a_narrow_link_above_the_switch_is_named_by_its_address(self):
        self.link(SWITCH, ROOT_PORT, now=(GEN4, 8))
        self.assertRegex(self.finding("PCIe", code=1), f"trained down to 16 GT/s x8.*at {SWITCH}")

    def test_acs_between_the_nic_and_its_gpu(self):
        self.acs(ROOT_PORT, ACS_REDIRECT)
        self.assertRegex(self.finding("ACS"), "^pass")
        self.acs(GPU_PORT, ACS_REDIRECT)
        self.assertRegex(self.finding("ACS"), f"^warn: ACS redirects.*GPU 0 .* at {GPU_PORT}$")
        self.assertRegex(self.finding("ACS", "--strict", 1), "^fail")
        self.acs(GPU_PORT, ACS_REDIRECT, readable=64)
        self.assertRegex(self.finding("ACS"), "^not-checked.*root")

    def test_the_iommus_mode(self):
        group = f"{self.folders[NIC]}/iommu_group"
        for files, expected in (({f"{group}/name": ""}, "not-checked"), ({f"{group}/type": "identity"}, "pass"),
                                ({f"{group}/type": "DMA-FQ"}, "warn: IOMMU translates.*DMA-FQ")):
            self.put(files)
            self.assertRegex(self.finding("IOMMU"), f"^{expected}")

    def test_counters_that_are_already_high_or_saturated(self):
        for files, expected in (({"link_downed": 2, "symbol_error": 40}, "pass"),
                                ({"link_downed": 200}, "warn: high error counter: link_downed is 200$"),
                                ({"symbol_error": 65535}, "warn: saturated.*symbol_error is 65535 and can count no")):
            self.put({f"{PORT}/counters/{name}": value for name, value in files.items()})
            self.assertRegex(self.finding("errors"), f"^{expected}")

    def test_a_virtual_machine_hides_the_link_and_is_told_so(self):
        for function in NIC, NIC_PORT, SWITCH, ROOT_PORT:
            self.put({f"{self.folders[function]}/current_link_width": 0})
        self.assertRegex(self.finding("PCIe"), "^not-checked")
        self.assertRegex(self.finding("expect", "--expect pcie=x16", 4), "^unknown.*pcie=16")


class Ethernet(MachineCase):
    env = {"MLX5RIG_ROCE": "1"}

    def test_a_port_below_the_speed_that_it_supports(self):
        self.assertRegex(self.finding("speed", env=shimmed(self, SUPPORTS_MODE=MODE_100G)), "^pass")
        self.assertRegex(self.finding("speed", env=shimmed(self, SUPPORTS_MODE=MODE_200G)),
                         "^warn: port below its speed: .*100 Gbit/s.*supports 200")

    def test_the_netdevs_errors_count(self):
        self.put({"class/net/lo/statistics/rx_crc_errors": 81234})
        self.assertRegex(self.finding("errors"), "^warn.*rx_crc_errors is 81234")

    def test_a_driver_without_dcb_is_not_checked(self):
        self.assertRegex(self.finding("QoS"), "^not-checked")

    def test_every_test_of_the_path_has_the_dscp(self):
        self.server("--bind 127.0.0.1")
        done = self.run_it("check 127.0.0.1 --dscp 26", None, env=shimmed(self, LOG_PATHS=1))
        self.assertSays(done.out, "pass +DSCP", "pass +ECMP", "pass +loss")
        data_qps = [line for line in done.err.splitlines() if line.startswith("shim: path") and "label=0" not in line]
        self.assertEqual({line.split()[3] for line in data_qps}, {"tos=104"})


class Expecting(MachineCase):
    def test_what_the_host_has_passes_however_it_is_typed(self):
        for text in ("ports=1,gbit=200,pcie=x16,mtu=4096,firmware=20.39.1002,gpus=1,link=ib",
                     "'Ports = 1, GBIT=200G, pcie=16, mtu=4k, link=IB'"):
            self.assertRegex(self.run_it(f"check --expect {text}").out, "pass +expect +mlx5_0: the line rate is 200")

    def test_each_miss_fails_with_both_values(self):
        for text, subject, expected in (("ports=8", "ports", "is 1, where 8"),
                                        ("gbit=400", "speed", "200 Gbit/s, where 400"),
                                        ("pcie=x32", "PCIe", "x16, where 32"), ("mtu=1024", "MTU", "4096, where 1024"),
                                        ("firmware=28.41.1000", "firmware", "20.39.1002, where 28.41.1000")):
            self.assertRegex(self.finding(subject, f"--expect {text}", 1), f"^fail: odd .*{expected} is expected")
        self.run_it("check --expect link=InfiniBand")

    def test_a_wrong_command_line_touches_no_file(self):
        for arguments, message in (("--expect speed=400", "not 'speed'"), ("--expect mtu=9000", "MTU of RDMA"),
                                   ("--expect gbit", "needs a value"), ("--expect ports=8,ports=4", "twice"),
                                   ("--expect ports=1.5", "a number"), ("--all-rails", "needs a HOST"),
                                   ("--hosts a,b c", "takes no HOST"), ("--prom out.json", "both go to")):
            self.assertIn(message, self.run_it(f"check --json out.json {arguments}", 2).err)
            self.assertFalse(os.path.exists(self.path("out.json")))

    def test_a_dscp_that_the_link_cannot_carry_is_no_pass(self):
        self.server("--bind 127.0.0.1")
        self.assertRegex(self.run_it("check 127.0.0.1 --dscp 26", 1).out, "fail +DSCP +InfiniBand has no type of")


class Files(MachineCase):
    def test_the_files_tell_of_the_latest_check(self):
        outputs = "--prom c.prom --suspects c.csv --json c.json"
        for width, code, causes in (4, 1, ["PCIe link trained down"]), (16, 0, []):
            self.link(NIC, NIC_PORT, now=(GEN4, width))
            self.run_it(f"check {outputs}", code)
            samples = metrics.parse(self.read("c.prom"))
            self.assertEqual(metrics.lint(self.read("c.prom")), "")
            self.assertEqual([s.value for s in samples if s.name == "rdmabench_check_passed"], [1 - code])
            self.assertEqual([s.labels["cause"] for s in samples if s.labels.get("level") == "fail"], causes)
            self.assertEqual([row["cause"] for row in csv.DictReader(io.StringIO(self.read("c.csv")))], causes)
            self.assertEqual(json.loads(self.read("c.json"))["hosts"][0]["devices"][0]["pcie"], width)
        self.assertEqual(self.read("c.csv"), "host,device,part,cause,evidence\n")

    def test_no_output_replaces_results(self):
        self.measure("bw -n 10 --warmup 0 --json rows.json --prom rows.prom")
        self.write("rows.csv", "schema,time,run_id\n1,2,3\n")
        for option in "--json", "--prom", "--suspects":
            for name in "rows.json", "rows.prom", "rows.csv":
                before = self.read(name)
                self.run_it(f"check {option} {name}", 2)
                self.assertEqual(self.read(name), before)


class Rails(SimulatedCase):
    env = {"SIMNIC_NAP": "1"}

    def test_each_rail_of_the_server_is_checked(self):
        self.server()
        self.assertSays(self.run_it("check 127.0.0.1 --all-rails").out, "pass +connect +simnic0 to", "pass +write ")


class Loopback(SimulatedCase):
    env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu", "SIMGPU_COUNT": "2", "SIMNIC_MODE": "timed", "SIMNIC_GBPS": "10",
           "SIMNIC_NAP": "1"}

    def test_each_memory_is_measured(self):
        self.assertSays(self.run_it("check --loopback").out,
                        *(rf"pass +loopback +simnic0: [\d.]+ Gbit/s each way with {memory} "
                          for memory in ("NUMA node 0", "GPU 0", "GPU 1")))
        no_gpudirect = {"SIMGPU_NO_DMABUF": "1", "SIMNIC_MODE": "copy", "SIMGPU_COUNT": "1"}
        self.assertSays(self.run_it("check --loopback", 1, env=no_gpudirect).out, "fail +loopback +simnic0: with GPU 0")
