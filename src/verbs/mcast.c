#include "verbs/mcast.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <string.h>

/* In the scopes that are kept for use inside one organisation. */
static union address group_of(const struct qp_info *qp_info, sa_family_t family)
{
    union address group = address_wildcard(family, 0);

    if (family == AF_INET) {
        group.v4.sin_addr.s_addr = htonl(UINT32_C(0xefc00000) | (qp_info->psn & 0x3ffff));
    } else {
        group.v6.sin6_addr.s6_addr32[0] = htonl(UINT32_C(0xff180000));
        group.v6.sin6_addr.s6_addr32[3] = htonl(qp_info->psn);
    }
    return group;
}

static bool join(struct rdma_cm_id *id, union address group, int64_t timeout, struct rdma_ud_param *joined,
                 struct error *error)
{
    struct rdma_cm_event *event;

    if (rdma_join_multicast(id, &group.any, NULL))
        return unsupported(error, "cannot join a multicast group: %s", strerror(errno));
    if (!sleep_on_one(id->channel->fd, POLLIN, now_ns() + timeout) || rdma_get_cm_event(id->channel, &event))
        return fail(error, "no answer to a multicast join; check the subnet manager");
    const bool ok = event->event == RDMA_CM_EVENT_MULTICAST_JOIN;
    *joined = event->param.ud;
    rdma_ack_cm_event(event);
    return ok || fail(error, "the fabric refused a multicast join; check the subnet manager");
}

bool multicast_join(struct multicast *m, const union address *own_address, struct ibv_qp *qp,
                    const struct qp_info *own, struct qp_info *peer, struct ibv_ah_attr *ah, int64_t timeout,
                    struct error *error)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    union address address = *own_address;
    struct rdma_ud_param mine, theirs;

    if (!channel || rdma_create_id(channel, &m->id, NULL, RDMA_PS_UDP)) {
        unsupported(error, "cannot open rdma_cm for multicast: %s", strerror(errno));
        if (channel)
            rdma_destroy_event_channel(channel);
        return false;
    }
    if (rdma_bind_addr(m->id, &address.any))
        return fail(error, "cannot bind %s for multicast: %s", address_host(&address).text, strerror(errno));
    if (!join(m->id, group_of(own, address.any.sa_family), timeout, &mine, error) ||
        !join(m->id, group_of(peer, address.any.sa_family), timeout, &theirs, error))
        return false;
    m->gid = mine.ah_attr.grh.dgid;
    m->lid = mine.ah_attr.dlid;
    if (ibv_attach_mcast(qp, &m->gid, m->lid))
        return unsupported(error, "the device cannot attach a QP to a multicast group");
    m->attached = qp;
    theirs.ah_attr.grh.traffic_class = ah->grh.traffic_class;
    *ah = theirs.ah_attr;
    peer->qpn = theirs.qp_num;
    return true;
}

void multicast_leave(struct multicast *m)
{
    if (m->attached)
        ibv_detach_mcast(m->attached, &m->gid, m->lid);
    if (m->id) {
        struct rdma_event_channel *channel = m->id->channel;

        rdma_destroy_id(m->id);
        rdma_destroy_event_channel(channel);
    }
    *m = (struct multicast){0};
}
