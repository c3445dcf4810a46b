/* Checks the hardware of each port: PCIe, the IOMMU, ACS, speed, error counters and flow control. */
#include "cmd/check/inspect.h"

#include "util/sysfs.h"
#include "verbs/port_counters.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <string.h>
#include <unistd.h>

static bool is_software(const struct port_facts *port)
{
    return quirks_of(&port->device)->is_software;
}

static struct phrase show_link(const struct pcie_link *link)
{
    return phrase("%g GT/s x%d", link->gt_per_s, (int)link->width);
}

/* Whether both ends of the link are built for more. */
static bool has_trained_down(const struct locality *place)
{
    const struct pcie_link *now = &place->pcie, *card = &place->card_max, *slot = &place->slot_max;

    if (card->mbit == UNSET)
        return false;
    if (slot->mbit == UNSET)
        return now->mbit < card->mbit;
    return now->width < min64(card->width, slot->width) ||
           (now->gt_per_s < card->gt_per_s && now->gt_per_s < slot->gt_per_s);
}

static void check_pcie(const struct inspection *inspection, const struct port_facts *port,
                       const struct topic *topic)
{
    const struct locality *place = &port->place;
    const int64_t port_mbit = port->line_mbit / or_default(port->bond_members, 1);
    const bool is_too_slow = place->pcie.mbit < port_mbit;
    char carries[160] = "";

    (void)inspection;
    if (is_software(port))
        return;
    if (place->pcie.mbit == UNSET) {
        add_remark(topic, LEVEL_NOT_CHECKED, "sysfs shows no PCIe link, as in most virtual machines");
        return;
    }
    text_append(carries, sizeof carries, "%s, which carries %.0f Gbit/s", show_link(&place->pcie).text,
                (double)place->pcie.mbit / 1000);
    if (is_too_slow)
        text_append(carries, sizeof carries, " of the port's %g", (double)port_mbit / 1000);
    if (has_trained_down(place) || (is_too_slow && place->card_max.mbit == UNSET))
        add_problem(topic,
                    (struct problem){is_too_slow ? LEVEL_FAIL : LEVEL_WARN, "PCIe link trained down",
                                     "reseat the card and its riser, and see dmesg for AER errors"},
                    "the link trained down to %s%s%s", carries,
                    place->card_max.mbit == UNSET
                        ? ""
                        : phrase("; it is built for %s", show_link(&place->card_max).text).text,
                    !*port->pci_address || !strcmp(place->pcie_address, port->pci_address)
                        ? ""
                        : phrase(", at %s", place->pcie_address).text);
    else if (is_too_slow && place->pcie.mbit < place->card_max.mbit)
        add_problem(topic, (struct problem){LEVEL_FAIL, "slot too slow", "use a wider or faster slot"},
                    "the slot gives %s; the card is built for %s", carries, show_link(&place->card_max).text);
    else if (is_too_slow)
        add_problem(topic,
                    (struct problem){LEVEL_WARN, "card slower than its port", "expect no more than that"},
                    "%s is built for %s", place->pcie_address, carries);
    else
        add_remark(topic, LEVEL_PASS, "%s", carries);
}

static void check_iommu(const struct inspection *inspection, const struct port_facts *port,
                        const struct topic *topic)
{
    char group[PATH_MAX] = "", type[32];

    (void)inspection;
    if (!*port->pci_address)
        return;
    text_append(group, sizeof group, "%s/device/iommu_group", port->folder);
    if (access(group, F_OK))
        add_remark(topic, LEVEL_PASS, "off");
    else if (!sysfs_text(type, sizeof type, "%s/type", group))
        add_remark(topic, LEVEL_NOT_CHECKED, "it is on, and this kernel does not show its mode");
    else if (!strcmp(type, "identity"))
        add_remark(topic, LEVEL_PASS, "passthrough");
    else
        add_problem(
            topic,
            (struct problem){
                LEVEL_WARN, "IOMMU translates",
                "boot with iommu=pt, or iommu.passthrough=1 on Arm, unless the host needs the isolation"},
            "it translates every DMA (mode %s), which slows large working sets and GPUDirect", type);
}

/* The ACS control register: 0 for a bridge without ACS, and UNSET if it cannot be read. */
static int64_t acs_control(const struct port_facts *port, const char *bridge)
{
    enum { EXTENDED = 256, SPACE = 4096 }; /* where extended capabilities start, and end */
    const char *class = strstr(port->folder, "class/infiniband/");
    char name[PATH_MAX] = "";
    uint32_t words[SPACE / 4] = {0};

    text_append(name, sizeof name, "%.*sbus/pci/devices/%s/config", class ? (int)(class - port->folder) : 0,
                port->folder, bridge);
    const int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UNSET;
    const ssize_t size = read(fd, words, sizeof words);
    close(fd);
    if (size < EXTENDED)
        return UNSET;
    for (uint32_t at = EXTENDED, left = SPACE / 8; at >= EXTENDED && at < SPACE - 4 && left; left--) {
        const uint32_t header = le32toh(words[at / 4]);

        if (PCI_EXT_CAP_ID(header) == PCI_EXT_CAP_ID_ACS)
            return le32toh(words[at / 4 + 1]) >> 16;
        at = PCI_EXT_CAP_NEXT(header);
    }
    return 0;
}

/* Only traffic that could stay inside a PCIe switch loses by ACS, which sends it up to the root complex. */
static void check_acs(const struct inspection *inspection, const struct port_facts *port,
                      const struct topic *topic)
{
    const struct problem redirects = {
        LEVEL_WARN, "ACS redirects GPUDirect",
        "turn ACS off in the BIOS, or boot with pci=disable_acs_redir= and those bridges"};
    bool has_gpu = false, is_hidden = false;

    for (const struct gpu_facts *gpu = inspection->gpus; gpu < inspection->gpus + inspection->gpu_count;
         gpu++) {
        struct phrase bridges[MAX_BRIDGES];
        const size_t count = pci_bridges_between(port->pci_address, gpu->address, bridges);
        char found[200] = "";

        has_gpu |= count > 0;
        for (size_t i = 0; i < count; i++) {
            const int64_t control = acs_control(port, bridges[i].text);

            if (control == UNSET)
                is_hidden = true;
            else if (control & (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC))
                text_append(found, sizeof found, "%s%s", *found ? ", " : "", bridges[i].text);
        }
        if (*found) {
            add_problem(topic, redirects,
                        "its traffic with GPU %d goes up to the CPU, because ACS redirects it at %s",
                        gpu->index, found);
            return;
        }
    }
    if (is_hidden)
        add_remark(topic, LEVEL_NOT_CHECKED, "only root may read the bridges between it and its GPU");
    else if (has_gpu)
        add_remark(topic, LEVEL_PASS, "no bridge redirects its traffic with its GPU");
}

/* Of the same model of card in this host. */
static int64_t fastest_sibling_mbit(const struct survey *survey, const struct port_facts *port)
{
    int64_t mbit = UNSET;

    for (const struct port_facts *other = survey->ports; other < survey->ports + survey->count; other++)
        if (port_is_usable(other) && other->link_layer == port->link_layer &&
            other->device.vendor_part_id == port->device.vendor_part_id)
            mbit = max64(mbit, other->line_mbit);
    return mbit;
}

static void check_speed(const struct inspection *inspection, const struct port_facts *port,
                        const struct topic *topic)
{
    enum { ONE_LANE = 1, SDR = 1 };
    const struct problem slow = {LEVEL_WARN, "port below its speed", fact_infos[FACT_GBIT].remedy};
    const double gbit = (double)port->line_mbit / (double)or_default(port->bond_members, 1) / 1000;
    const bool is_infiniband = port->link_layer == LINK_LAYER_IB;
    const struct netdev_members members = netdev_members_of(&port->base_netdev);
    const double supported = (double)(is_infiniband ? fastest_sibling_mbit(&inspection->survey, port)
                                                    : netdev_supported_mbit(members.list[0].name)) /
                             1000;

    if (is_software(port) || port->link_layer == LINK_LAYER_EFA)
        return;
    if (is_infiniband && (port->attr.active_width == ONE_LANE || port->attr.active_speed == SDR))
        add_problem(topic, slow, "the link came up at %g Gbit/s, %s", gbit,
                    port->attr.active_speed == SDR ? "as SDR" : "on one lane");
    else if (gbit > 0 && gbit < supported)
        add_problem(topic, slow, "the link came up at %g Gbit/s, and %s %g", gbit,
                    is_infiniband ? "another port of this model has" : "the port supports", supported);
    else if (is_infiniband || supported < 0 || gbit < 0)
        add_remark(topic, LEVEL_NOT_CHECKED,
                   "the kernel does not tell which speeds the port supports; give --expect gbit=N");
    else
        add_remark(topic, LEVEL_PASS, "%g Gbit/s, the most that the port supports", gbit);
}

/* A few errors come with every boot and every cable that is plugged. */
static const struct {
    const char *source; /* as in stats/counters.def */
    int64_t high, maximum;
} error_counters[] = {
    {"counters/symbol_error", 1000, 65535},          {"counters/port_rcv_errors", 100, 65535},
    {"counters/link_error_recovery", 10, 255},       {"counters/link_downed", 10, 255},
    {"counters/local_link_integrity_errors", 5, 15}, {"counters/excessive_buffer_overrun_errors", 5, 15},
    {"netdev/statistics/rx_crc_errors", 100, UNSET}, {"netdev/carrier_down_count", 10, UNSET},
};

static void check_counters(const struct inspection *inspection, const struct port_facts *port,
                           const struct topic *topic)
{
    char found[ERROR_SIZE] = "";
    bool is_counted = false, is_saturated = false;

    (void)inspection;
    for (size_t i = 0; i < COUNT_OF(error_counters); i++) {
        const int64_t value = counter_source_read(port->folder, port->name.number, port->base_netdev.name,
                                                  error_counters[i].source);
        const bool is_stuck = value == error_counters[i].maximum;

        is_counted |= value != UNSET;
        if (value < error_counters[i].high)
            continue;
        is_saturated |= is_stuck;
        text_append(found, sizeof found, "%s%s is %" PRId64 "%s", *found ? ", " : "",
                    basename(error_counters[i].source), value, is_stuck ? " and can count no further" : "");
    }
    if (*found)
        add_problem(
            topic,
            (struct problem){
                LEVEL_WARN, is_saturated ? "saturated error counter" : "high error counter",
                "reset the counters, with 'perfquery -R' or by reloading the driver; if they rise again, "
                "reseat or replace the cable"},
            "%s", found);
    else if (is_counted)
        add_remark(topic, LEVEL_PASS, "no counter of link errors is high");
    else if (!is_software(port))
        add_remark(topic, LEVEL_NOT_CHECKED, "the port counts no link errors");
}

static struct phrase show_priorities(int64_t bits)
{
    struct phrase list = {""};

    for (int priority = 0; priority < PRIORITIES; priority++)
        if (bits >> priority & 1)
            text_append(list.text, sizeof list.text, "%s%d", *list.text ? ", " : "", priority);
    return list;
}

void judge_qos(const struct topic *topic, const struct netdev_qos *qos, bool has_vlan, int64_t dscp)
{
    const bool knows_priority = dscp != UNSET && qos->trusts_dscp;
    const int64_t used = knows_priority ? INT64_C(1) << qos->priority_of_dscp[dscp] : (1 << PRIORITIES) - 1;
    const struct phrase which =
        knows_priority ? phrase("priority %d, which DSCP %d takes,", qos->priority_of_dscp[dscp], (int)dscp)
                       : phrase("every priority");

    if (qos->pfc == UNSET)
        add_remark(topic, LEVEL_NOT_CHECKED, "the driver does not show PFC and the trust mode");
    else if (qos->pfc > 1 && !(qos->pfc & 1) && !qos->trusts_dscp && !has_vlan)
        add_problem(
            topic,
            (struct problem){LEVEL_WARN, "DSCP not trusted",
                             "trust DSCP, with 'dcb app add' or 'mlnx_qos --trust dscp'"},
            "PFC is on for priority %s, but the port takes priorities from VLAN tags, and has no VLAN",
            show_priorities(qos->pfc).text);
    else if (qos->pfc & used)
        add_remark(topic, LEVEL_PASS, "PFC on priority %s; the port trusts %s",
                   show_priorities(qos->pfc).text, qos->trusts_dscp ? "DSCP" : "VLAN tags");
    else if (qos->has_pause)
        add_remark(topic, LEVEL_PASS, "global pause, without PFC");
    else if (!qos->pfc && qos->ecn != UNSET && qos->ecn & used)
        add_remark(topic, LEVEL_PASS, "ECN without PFC, as for a lossy fabric");
    else
        add_problem(topic,
                    (struct problem){LEVEL_WARN, "no flow control",
                                     "turn PFC on as the switches have it, with 'dcb pfc set' or mlnx_qos"},
                    "%s is without PFC, so congestion drops packets", which.text);
    if (qos->ecn != UNSET && !(qos->ecn & used))
        add_problem(topic, (struct problem){LEVEL_WARN, "no ECN", "turn it on under /sys/class/net/*/ecn"},
                    "%s is without ECN, so congestion does not slow the senders", which.text);
}

static void check_qos(const struct inspection *inspection, const struct port_facts *port,
                      const struct topic *topic)
{
    const struct netdev_members members = netdev_members_of(&port->base_netdev);

    if (port->link_layer != LINK_LAYER_ROCE || is_software(port))
        return;
    for (size_t i = 0; i < members.count; i++) {
        const struct netdev_qos qos = netdev_qos_of(&members.list[i]);

        judge_qos(topic, &qos, strcmp(port->netdev, port->base_netdev.name) != 0, inspection->dscp);
    }
}

void inspect_cards(const struct inspection *inspection)
{
    inspect_each_port(inspection, "PCIe", "slot", check_pcie);
    inspect_each_port(inspection, "IOMMU", "host", check_iommu);
    inspect_each_port(inspection, "ACS", "host", check_acs);
    inspect_each_port(inspection, "speed", "cable", check_speed);
    inspect_each_port(inspection, "errors", "cable", check_counters);
    inspect_each_port(inspection, "QoS", "port", check_qos);
}
