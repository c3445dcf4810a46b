"""watch reports blackouts on a routed fabric, with their true starts and lengths."""

import datetime
import json
import re
import signal
import time
from collections import Counter

from network import sh
from product import full_only
from test_fabric_paths import CLIENT, SERVER, Case

INTERVAL, FLOWS = 0.8, 16


class Blackouts(Case):
    def blackout(self, watch, link, seconds):
        """The earliest and the latest time at which it began, and the same for its end."""
        told = watch.out.count("outage of")
        began = [time.time(), self.netem(*link, "loss 100%") or time.time()]
        time.sleep(seconds)
        ended = [time.time(), self.heal(*link) or time.time()]
        watch.until(lambda: watch.out.count("outage of") > told)
        return began, ended

    def busiest_uplink(self, watch):
        """Soft-RoCE takes a flow's source port from its QP's number, so some uplink may carry no flow."""
        def sent():
            links = json.loads(sh("ip -n leaf1 -json -statistics link"))
            return Counter({link["ifname"]: link["stats64"]["tx"]["packets"] for link in links
                            if link["ifname"].startswith("up")})

        before = sent()
        watch.until(lambda: (sent() - before).total() >= 2 * FLOWS)
        return "leaf1", (sent() - before).most_common(1)[0][0]

    def test_a_cable_and_an_uplink(self):
        watch = self.start_test(f"watch {SERVER} --bind {CLIENT} --interval {INTERVAL} --flows {FLOWS}")
        watch.until_it_says("watching")
        truths = [self.blackout(watch, link, 2) for link in (("leaf2", "p3_1"), self.busiest_uplink(watch))]
        watch.signal(signal.SIGTERM)
        cable, uplink = watch.wait(3).rows
        self.assertEqual(cable["notes"], "every flow")
        self.assertRegex(uplink["notes"], rf"^\d+ of {FLOWS} flows")
        # The guest may hold the watch up for a few turns, but it cannot make an outage start early.
        for row, (began, ended), late in zip((cable, uplink), truths, (4 * INTERVAL / FLOWS, 2 * INTERVAL)):
            start = datetime.datetime.fromisoformat(row["time"]).timestamp()
            self.assertTrue(began[0] - 0.01 <= start <= began[1] + late, (row, began))
            self.assertTrue(ended[0] - 0.01 <= start + float(row["seconds"]) <= ended[1] + late, (row, ended))
        longest = max(float(row["seconds"]) for row in (cable, uplink)) + INTERVAL / FLOWS
        timeout = int(re.search(r"--qp-timeout (\d+), or NCCL_IB_TIMEOUT=\1\.", watch.out)[1])
        self.assertTrue(7 * 4.096e-6 * 2 ** (timeout - 1) < longest <= 7 * 4.096e-6 * 2 ** timeout, watch)

    @full_only
    def test_it_goes_on_after_either_netdev_was_down(self):
        """It comes last, since the kernel's own QP for rdma_cm may stay failed."""
        watch = self.start_test(f"watch {SERVER} --bind {CLIENT} --interval {INTERVAL} --flows {FLOWS}")
        watch.until_it_says("watching")
        for host in 1, 3:
            told = watch.out.count("outage of")
            restore = f"ip link set e{host}_1 up; ip route replace default via 10.1.{host}.1 table 100{host}"
            self.harm(f"ip link set e{host}_1 down", restore)
            time.sleep(2)
            sh(restore)
            watch.until(lambda: watch.out.count("outage of") > told, 20)
        self.busiest_uplink(watch)
        watch.signal(signal.SIGTERM)
        self.assertNotIn("had not ended", watch.wait(3).out)
