"""A host with as many devices as virtual functions give it."""

import json

from network import GuestCase, sh


class ManyDevices(GuestCase):
    @classmethod
    def tearDownClass(cls):
        """The guest is this class's own, and removing so many devices is slow."""

    def test_each_is_listed_once_and_briefly(self):
        names = ["rxe0", "rxe1"] + [f"rxe{number}" for number in range(2, 64)]
        self.write("links", "".join(f"link add v{n} up type dummy\naddress add 10.{n}.0.1/24 dev v{n}\n" for n in range(2, 64)))
        self.write("devices", "".join(f"link add rxe{n} type rxe netdev v{n}\n" for n in range(2, 64)))
        sh(f"ip -batch {self.path('links')} && rdma -b {self.path('devices')}")
        lines = self.run_it("devices").out.splitlines()
        self.assertEqual([line.split()[0] for line in lines if line.startswith("rxe")], names)
        self.assertLess(len(lines), 72)
        ports = json.loads(self.run_it("devices --json").out)["ports"]
        self.assertEqual([port["addresses"][0] for port in ports[2:64]], [f"10.{n}.0.1" for n in range(2, 64)])
        self.assertLess(len(self.run_it("check").out.splitlines()), 20)
        self.server("--max-clients 100 --timeout 120")
        failing = self.measure("bw 10.2.0.1 --all-rails --hugepages -n 1 --timeout 120", code=1)
        errors = [row["error"] for row in failing.rows if row["kind"] == "point"]
        self.assertGreaterEqual(sum("--hugepages" in error for error in errors), 64, errors)
        self.assertLessEqual(len(failing.err.splitlines()), 4, failing)
