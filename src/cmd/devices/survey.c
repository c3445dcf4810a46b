/* Reads the attributes, GIDs and addresses of every RDMA port. */
#include "cmd/devices/survey.h"

#include "ctrl/cm.h"
#include "mem/pci_distance.h"
#include "util/buffer.h"
#include "util/sysfs.h"
#include "verbs/access.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_gids(struct port_facts *port, struct ibv_context *context)
{
    struct ibv_gid_entry *all;
    const size_t count = gids_list(context, &all);
    struct buffer own = {0};

    for (size_t i = 0; i < count; i++) {
        if (all[i].port_num != port->name.number)
            continue;
        if (!gid_is_in_this_namespace(&all[i])) {
            port->gids_elsewhere++;
            continue;
        }
        buffer_add(&own, &all[i], sizeof all[i]);
        if (!*port->netdev && all[i].ndev_ifindex)
            if_indextoname(all[i].ndev_ifindex, port->netdev);
    }
    free(all);
    port->gids = (struct ibv_gid_entry *)own.data;
    port->gid_count = own.size / sizeof *port->gids;
    if (port->gids_elsewhere && !port->gid_count)
        fail(&port->fault, NO_GID_IN_NAMESPACE);
}

static void read_port(struct port_facts *port, struct ibv_context *context)
{
    const int cause = ibv_query_port(context, port->name.number, &port->attr);

    if (cause) {
        fail(&port->fault, "cannot be queried: %s", strerror(cause));
        return;
    }
    port->link_layer = link_layer_of(context->device, &port->attr);
    port->line_mbit = line_mbit_of(context->device, port->name.number, &port->attr);
    port->bond_members = bond_members_of(context->device, port->name.number, &port->attr);
    port->base_netdev = base_netdev_of(context->device, port->name.number);
    read_gids(port, context);
}

static void read_driver(struct port_facts *port)
{
    char link[PATH_MAX] = "", target[PATH_MAX] = "", version[NAME_SIZE];

    text_append(link, sizeof link, "%s/device/driver", port->folder);
    if (readlink(link, target, sizeof target - 1) <= 0)
        return;
    sysfs_text(version, sizeof version, "%s/module/version", link);
    text_append(port->driver, sizeof port->driver, "%s%s%s", basename(target), *version ? " " : "", version);
}

/* Takes the first item of a list between commas, and moves the list past it. False at its end. */
static bool next_item(const char **list, struct phrase *item)
{
    if (!*list)
        return false;
    *list += strspn(*list, " ");
    *item = phrase("%.*s", (int)strcspn(*list, ", "), *list);
    *list = strchr(*list, ',');
    if (*list)
        ++*list;
    return true;
}

static bool is_listed(const struct port_name *name, const char *list)
{
    for (struct phrase item; next_item(&list, &item);)
        if (port_name_matches(name, item.text))
            return true;
    return false;
}

static bool has_every_listed_port(const struct survey *survey, const char *list, struct error *error)
{
    for (struct phrase item; next_item(&list, &item);) {
        size_t matches = 0;

        for (size_t i = 0; i < survey->count; i++)
            matches += port_name_matches(&survey->ports[i].name, item.text);
        if (!matches)
            return device_exists(item.text, error) && fail(error, "there is no port '%s'", item.text);
    }
    return true;
}

static void read_device(struct ibv_device *device, const char *only, struct buffer *ports)
{
    struct ibv_context *context = ibv_open_device(device);
    struct port_facts common = {.line_mbit = UNSET, .bond_members = UNSET, .device.phys_port_cnt = 1};

    if (!context || ibv_query_device(context, &common.device))
        explain_open_failure(device->name, errno, &common.fault);
    text_copy(common.folder, sizeof common.folder, device->ibdev_path);
    read_driver(&common);
    common.place = locality_of(device);
    common.is_virtual_function = sysfs_number("%s/device/physfn/sriov_numvfs", device->ibdev_path) != UNSET;
    text_copy(common.name.device, sizeof common.name.device, device->name);
    text_copy(common.pci_address, sizeof common.pci_address,
              strchr(pci_address_of(device).text, ':') ? pci_address_of(device).text : "");
    for (unsigned number = 1; number <= common.device.phys_port_cnt; number++) {
        struct port_facts port = common;

        port.name.number = (uint8_t)number;
        if (!is_listed(&port.name, only))
            continue;
        if (context && port.fault.status == STATUS_OK)
            read_port(&port, context);
        buffer_add(ports, &port, sizeof port);
    }
    if (context)
        ibv_close_device(context);
}

static int by_name(const void *left, const void *right)
{
    const struct port_facts *a = left, *b = right;
    const int order = strverscmp(a->name.device, b->name.device);

    return order ? order : a->name.number - b->name.number;
}

bool survey_take(struct survey *survey, const char *only, struct error *error)
{
    struct buffer ports = {0};

    *survey = (struct survey){0};
    if (!any_device(error))
        return false;
    struct ibv_device **list = ibv_get_device_list(NULL);
    for (size_t i = 0; list && list[i]; i++)
        read_device(list[i], only, &ports);
    if (list)
        ibv_free_device_list(list);
    survey->ports = (struct port_facts *)ports.data;
    survey->count = ports.size / sizeof *survey->ports;
    if (ports.failed)
        return out_of_memory(error);
    if (!has_every_listed_port(survey, only, error))
        return false;
    if (survey->ports)
        qsort(survey->ports, survey->count, sizeof *survey->ports, by_name);
    struct rdma_event_channel *channel = device_lacks_cm(only) ? NULL : cm_channel_open(&survey->cm_fault);
    if (channel)
        rdma_destroy_event_channel(channel);
    survey->address_count = addresses_list(&survey->addresses);
    for (struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        while (survey_address(survey, port, port->address_count))
            port->address_count++;
        if (port->address_count)
            text_copy(port->netdev, sizeof port->netdev, survey_address(survey, port, 0)->netdev);
    }
    return true;
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        free(survey->ports[i].gids);
    free(survey->ports);
    free(survey->addresses);
}

const struct rdma_address *survey_address(const struct survey *survey, const struct port_facts *port,
                                          size_t index)
{
    for (size_t i = 0; i < survey->address_count; i++) {
        const struct rdma_address *address = &survey->addresses[i];

        if (address->port.number != port->name.number || strcmp(address->port.device, port->name.device) != 0)
            continue;
        if (!index)
            return address;
        index--;
    }
    return NULL;
}

const char *port_state_name(const struct port_facts *port)
{
    static const char *const names[] = {"unknown", "down", "init", "armed", "active", "active"};

    return names[port->attr.state < COUNT_OF(names) ? port->attr.state : 0];
}

const char *gpu_registration(const struct gpu_facts *gpu)
{
    if (gpu->is_integrated)
        return "pinned host memory";
    if (!gpu->gpudirect)
        return NULL;
    if (gpu->dma_buf && ibv_reg_dmabuf_mr)
        return "dma-buf";
    return gpu->peer_memory ? "peer-memory" : NULL;
}

const struct port_facts *gpu_nearest_port(const struct gpu_facts *gpu, const struct survey *survey,
                                          enum distance *distance)
{
    const struct port_facts *nearest = NULL;

    *distance = DISTANCE_UNKNOWN;
    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        const enum distance here = pci_distance(gpu->address, port->pci_address);

        if (here < *distance) {
            *distance = here;
            nearest = port;
        }
    }
    return nearest;
}
