/* Joins UD multicast groups through rdma_cm. */
#include "verbs/mcast.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <string.h>

/* An address of organisation-local scope. */
static union address group_address(const struct qp_info *qp_info, sa_family_t family)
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

static bool join_group(struct rdma_cm_id *id, union address group, int64_t timeout,
                       struct rdma_ud_param *joined, struct error *error)
{
    struct rdma_cm_event *event;

    if (rdma_join_multicast(id, &group.any, NULL))
        return unsupported(error, "cannot join a multicast group: %s", strerror(errno));
    const bool answered = sleep_on_one(id->channel->fd, POLLIN, now_ns() + timeout);
    if (!answered || rdma_get_cm_event(id->channel, &event))
        return fail(error, "no answer to a multicast join; check the subnet manager");
    const bool ok = event->event == RDMA_CM_EVENT_MULTICAST_JOIN;
    *joined = event->param.ud;
    rdma_ack_cm_event(event);
    if (!ok)
        return fail(error, "the fabric refused a multicast join; check the subnet manager");
    return true;
}

bool multicast_join(struct multicast *multicast, const union address *own_address, struct ibv_qp *qp,
                    const struct qp_info *own, struct qp_info *peer, struct ibv_ah_attr *ah, int64_t timeout,
                    struct error *error)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    union address address = *own_address;
    struct rdma_ud_param own_group, peer_group;

    if (!channel || rdma_create_id(channel, &multicast->id, NULL, RDMA_PS_UDP)) {
        unsupported(error, "cannot open rdma_cm for multicast: %s", strerror(errno));
        if (channel)
            rdma_destroy_event_channel(channel);
        return false;
    }
    if (rdma_bind_addr(multicast->id, &address.any))
        return fail(error, "cannot bind %s for multicast: %s", address_host(&address).text, strerror(errno));
    if (!join_group(multicast->id, group_address(own, address.any.sa_family), timeout, &own_group, error))
        return false;
    if (!join_group(multicast->id, group_address(peer, address.any.sa_family), timeout, &peer_group, error))
        return false;
    multicast->gid = peer_group.ah_attr.grh.dgid;
    multicast->lid = peer_group.ah_attr.dlid;
    if (ibv_attach_mcast(qp, &multicast->gid, multicast->lid))
        return unsupported(error, "the device cannot attach a QP to a multicast group");
    multicast->attached = qp;
    /* The destination is the group's, and the SL, ToS and hop limit are the point's where it has any. */
    if (ah->sl)
        own_group.ah_attr.sl = ah->sl;
    own_group.ah_attr.grh.traffic_class = ah->grh.traffic_class;
    if (ah->grh.hop_limit)
        own_group.ah_attr.grh.hop_limit = ah->grh.hop_limit;
    *ah = own_group.ah_attr;
    peer->qpn = own_group.qp_num;
    return true;
}

void multicast_leave(struct multicast *multicast)
{
    if (multicast->attached)
        ibv_detach_mcast(multicast->attached, &multicast->gid, multicast->lid);
    if (multicast->id) {
        struct rdma_event_channel *channel = multicast->id->channel;

        rdma_destroy_id(multicast->id);
        rdma_destroy_event_channel(channel);
    }
    *multicast = (struct multicast){0};
}
