"""A released program as the current one's server and as its client, on Soft-RoCE and Soft-iWARP."""

import released
from network import RXE, SIW, GuestCase


class Peers(released.Mixed, GuestCase):
    def test_rdma_cm_carries_the_refusal(self):
        for self.host in RXE, SIW:
            self.assertToldToUpgrade("")
