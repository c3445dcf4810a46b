#include "pci_tree.h"

TEST(distance_follows_the_pci_tree)
{
    static const char *const rows[][2] = {
        {"0000:40:00.0", "same PCIe switch"}, {"0000:30:00.0", "same host bridge"},
        {"0000:20:00.0", "same NUMA node"},   {"0000:10:00.0", "other NUMA node"},
        {"0000:99:00.0", "distance unknown"}, {"", "distance unknown"},
    };

    use_pci_tree();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_string_equal(distance_names[pci_distance(rows[i][0], NIC_ADDRESS)], rows[i][1]);
        assert_string_equal(distance_names[pci_distance(NIC_ADDRESS, rows[i][0])], rows[i][1]);
    }
}

TEST(only_a_real_nic_has_a_pci_address)
{
    const struct ibv_device nic = use_pci_tree(), soft = {.ibdev_path = "virtual"};

    assert_string_equal(pci_address_of(&nic).text, NIC_ADDRESS);
    assert_string_equal(pci_address_of(&soft).text, "");
}

/* Any card of the tree can play a NIC. Those at 20 and 30 are both nearest to the GPUs at 40 and 41. */
TEST(nics_with_the_same_nearest_gpus_take_one_each)
{
    static const char *const gpus[] = {"0000:10:00.0", "0000:40:00.0", "0000:41:00.0"};
    const struct phrase nics[] = {{"0000:30:00.0"}, {"0000:20:00.0"}};

    use_pci_tree();
    assert_int_equal(pci_choose_near(gpus, 3, nics, 2, nics[1].text), 1);
    assert_int_equal(pci_choose_near(gpus, 3, nics, 2, nics[0].text), 2);
    assert_int_equal(pci_choose_near(gpus, 3, nics, 1, nics[0].text), 1);
    assert_int_equal(pci_choose_near(gpus, 2, nics, 2, nics[0].text), 1);
}

RUN_CASES(SCRATCH_CASE(nics_with_the_same_nearest_gpus_take_one_each),
          SCRATCH_CASE(distance_follows_the_pci_tree), SCRATCH_CASE(only_a_real_nic_has_a_pci_address))
