#include "scratch.h"
#include "util/text.h"
#include "verbs/port.h"

static struct ibv_device device = {.ibdev_path = "class/infiniband/nic"};

static void put(const char *path, const char *value)
{
    FILE *file = create_file(path);

    fprintf(file, "%s\n", value);
    fclose(file);
}

static int64_t line_mbit(uint8_t link_layer, uint8_t width, uint8_t speed)
{
    const struct ibv_port_attr attr = {
        .link_layer = link_layer, .active_width = width, .active_speed = speed};

    return line_mbit_of(&device, 1, &attr);
}

enum { X1 = 1, X4 = 2, SDR = 1, DDR = 2, QDR = 4, FDR10 = 8, FDR = 16, EDR = 32, NDR = 128 };

TEST(old_infiniband_carries_less_than_its_name)
{
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, SDR), 8000);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, DDR), 16000);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, QDR), 32000);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, FDR10), 40000);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, FDR), 54544);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, EDR), 100000);
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X1, QDR), 10000);
    put("class/infiniband/nic/ports/1/rate", "800 Gb/sec (4X XDR)");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_INFINIBAND, X4, NDR), 800000);
}

TEST(an_ethernet_port_has_the_speed_of_its_netdev)
{
    put("class/infiniband/nic/ports/1/gid_attrs/ndevs/0", "p0");
    put("class/net/p0/speed", "400000");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X4, EDR), 400000);
    put("class/net/p0/speed", "50000");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X4, EDR), 50000);
    put("class/net/p0/speed", "-1");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X4, EDR), 100000);
}

TEST(the_rate_that_every_efa_reports_is_not_believed)
{
    const struct ibv_device efa = {.transport_type = IBV_TRANSPORT_UNKNOWN};

    assert_int_equal(line_mbit_of(&efa, 1, &(struct ibv_port_attr){.active_width = X4, .active_speed = EDR}),
                     UNSET);
    assert_int_equal(line_mbit_of(&efa, 1, &(struct ibv_port_attr){.active_width = X4, .active_speed = NDR}),
                     400000);
}

TEST(a_bond_carries_the_sum_of_its_active_members)
{
    put("class/infiniband/nic/ports/1/gid_attrs/ndevs/0", "bond0");
    put("class/net/bond0/speed", "200000");
    put("class/net/bond0/lower_p0", "");
    put("class/net/bond0/lower_p1", "");
    put("class/net/p0/speed", "100000");
    put("class/net/p1/speed", "100000");
    put("class/net/bond0/bonding/mode", "802.3ad 4");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X4, EDR), 200000);
    put("class/net/bond0/bonding/mode", "active-backup 1");
    assert_int_equal(line_mbit(IBV_LINK_LAYER_ETHERNET, X4, EDR), 100000);
}

static void put_link(const char *function, const char *speed, const char *width)
{
    put(phrase("%s/current_link_speed", function).text, speed);
    put(phrase("%s/current_link_width", function).text, width);
}

TEST(the_pcie_limit_is_the_narrowest_link_to_the_root)
{
    put("class/infiniband/nic/node_type", "1: CA");
    put_link("root/up/down/card", "32.0 GT/s PCIe", "16");
    assert_int_equal(symlink("../../../root/up/down/card", "class/infiniband/nic/device"), 0);
    assert_int_equal(locality_of(&device).pcie.mbit, 504123);
    put_link("root/up", "16.0 GT/s PCIe", "8");
    assert_int_equal(locality_of(&device).pcie.mbit, 126030);
    assert_int_equal(locality_of(&device).pcie.width, 8);
    put_link("root/up/down/card", "Unknown", "255");
    assert_int_equal(locality_of(&device).pcie.mbit, 126030);
}

RUN_CASES(SCRATCH_CASE(old_infiniband_carries_less_than_its_name),
          SCRATCH_CASE(an_ethernet_port_has_the_speed_of_its_netdev),
          SCRATCH_CASE(the_rate_that_every_efa_reports_is_not_believed),
          SCRATCH_CASE(a_bond_carries_the_sum_of_its_active_members),
          SCRATCH_CASE(the_pcie_limit_is_the_narrowest_link_to_the_root))
