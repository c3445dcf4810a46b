#ifndef UNIT_PCI_TREE_H
#define UNIT_PCI_TREE_H

#include "scratch.h"

#include "mem/pci_distance.h"

/*
 * A machine for hwloc, with the stand-in driver's first four GPUs ever nearer to a NIC:
 *
 *     node 1  host bridge  GPU 0 (10:00.0)
 *     node 0  host bridge  GPU 1 (20:00.0)
 *             host bridge  GPU 2 (30:00.0)
 *                          switch  GPU 3 (40:00.0), NIC (41:00.0)
 */
#define NIC_ADDRESS "0000:41:00.0"

/* clang-format off */
#define SETS(mask) " cpuset=\"" mask "\" complete_cpuset=\"" mask "\" nodeset=\"" mask "\" complete_nodeset=\"" mask "\""
#define PACKAGE(index, mask, inside) \
    "<object type=\"Package\" os_index=\"" index "\"" SETS(mask) ">\n" \
    "<object type=\"NUMANode\" os_index=\"" index "\"" SETS(mask) "/>\n" \
    "<object type=\"PU\" os_index=\"" index "\"" SETS(mask) "/>\n" inside "</object>\n"
#define HOST_BRIDGE(buses, inside) \
    "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"0000:[" buses "]\">\n" inside "</object>\n"
#define BRIDGE(address, buses, inside) \
    "<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" bridge_pci=\"0000:[" buses "]\" pci_busid=\"0000:" address \
    "\" pci_type=\"0604 [0001:0001] [0000:0000] 00\">\n" inside "</object>\n"
#define CARD(port, bus) \
    BRIDGE(port, bus "-" bus, \
           "<object type=\"PCIDev\" pci_busid=\"0000:" bus ":00.0\" pci_type=\"0302 [0001:0002] [0000:0000] 00\"/>\n")

static const char *const pci_tree[] = {
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
    "<object type=\"Machine\" os_index=\"0\" allowed_cpuset=\"0x3\" allowed_nodeset=\"0x3\"" SETS("0x3") ">\n",
    PACKAGE("0", "0x1",
            HOST_BRIDGE("1f-20", CARD("1f:00.0", "20"))
            HOST_BRIDGE("2f-41", CARD("2f:00.0", "30")
                                 BRIDGE("2f:01.0", "3e-41",
                                        BRIDGE("3e:00.0", "3f-41", CARD("3f:00.0", "40") CARD("3f:01.0", "41"))))),
    PACKAGE("1", "0x2", HOST_BRIDGE("0f-10", CARD("0f:00.0", "10"))),
    "</object>\n</topology>\n",
};
/* clang-format on */

/* Writes the machine and the NIC's folder in sysfs into the current folder. */
static inline struct ibv_device use_pci_tree(void)
{
    FILE *file = create_file("machine.xml");

    for (size_t i = 0; i < COUNT_OF(pci_tree); i++)
        fputs(pci_tree[i], file);
    fclose(file);
    setenv("HWLOC_XMLFILE", "machine.xml", 1);
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    assert_int_equal(symlink("../../../" NIC_ADDRESS, "device"), 0);
    return (struct ibv_device){.name = "nic0", .ibdev_path = "."};
}

#endif
