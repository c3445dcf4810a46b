/* A netdev's flow control, from an answer in the form of the kernel's dcbnl_ieee_fill(). */
#include "scratch.h"

#include "util/netdev.h"
#include "util/text.h"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

static nl_recvmsg_msg_cb_t taker;
static void *taker_argument;

/* These two stand in for libnl's. */
int nl_socket_modify_cb(struct nl_sock *sk, enum nl_cb_type type, enum nl_cb_kind kind,
                        nl_recvmsg_msg_cb_t func, void *arg)
{
    (void)sk, (void)type, (void)kind;
    taker = func;
    taker_argument = arg;
    return 0;
}

int nl_recvmsgs_default(struct nl_sock *sk)
{
    enum { BY_ETHERTYPE = 1, BY_DSCP = 5 };
    const struct dcb_app apps[] = {{BY_ETHERTYPE, 6, 0x8915}, {BY_DSCP, 3, 26}, {BY_DSCP, 7, 48}};
    const struct ieee_pfc pfc = {.pfc_cap = 8, .pfc_en = 1 << 3};
    struct dcbmsg header = {.cmd = DCB_CMD_IEEE_GET};
    struct nl_msg *answer = nlmsg_alloc_simple(RTM_GETDCB, 0);

    (void)sk;
    nlmsg_append(answer, &header, sizeof header, NLMSG_ALIGNTO);
    nla_put_string(answer, DCB_ATTR_IFNAME, "p0");
    struct nlattr *ieee = nla_nest_start(answer, DCB_ATTR_IEEE);
    nla_put(answer, DCB_ATTR_IEEE_PFC, sizeof pfc, &pfc);
    struct nlattr *table = nla_nest_start(answer, DCB_ATTR_IEEE_APP_TABLE);
    for (size_t i = 0; i < COUNT_OF(apps); i++)
        nla_put(answer, DCB_ATTR_IEEE_APP, sizeof apps[i], &apps[i]);
    nla_nest_end(answer, table);
    nla_nest_end(answer, ieee);
    taker(answer, taker_argument);
    nlmsg_free(answer);
    return 0;
}

static void put_ecn(const char *point, int priority, bool is_on)
{
    FILE *file = create_file(phrase("class/net/p0/ecn/roce_%s/enable/%d", point, priority).text);

    fprintf(file, "%d\n", is_on);
    fclose(file);
}

TEST(pfc_the_dscp_map_and_ecn_are_read)
{
    const struct netdev netdev = netdev_named("class/infiniband/nic", "p0");

    assert_int_equal(netdev_qos_of(&netdev).ecn, UNSET);
    for (int priority = 0; priority < PRIORITIES; priority++) {
        put_ecn("np", priority, true);
        put_ecn("rp", priority, priority == 3);
    }

    const struct netdev_qos qos = netdev_qos_of(&netdev);

    assert_int_equal(qos.pfc, 1 << 3);
    assert_int_equal(qos.ecn, 1 << 3);
    assert_true(qos.trusts_dscp);
    assert_int_equal(qos.priority_of_dscp[26], 3);
    assert_int_equal(qos.priority_of_dscp[48], 7);
    assert_int_equal(qos.priority_of_dscp[0x8915 % DSCP_VALUES], 0);
}

RUN_CASES(SCRATCH_CASE(pfc_the_dscp_map_and_ecn_are_read))
