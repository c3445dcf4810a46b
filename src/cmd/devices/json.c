#include "cmd/devices/json.h"

#include "util/buffer.h"
#include "util/save.h"

#include <json.h>

static void put_text(struct json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text && *text ? json_object_new_string(text) : NULL);
}

static void put_whole(struct json_object *object, const char *key, int64_t number)
{
    json_object_object_add(object, key, number == UNSET ? NULL : json_object_new_int64(number));
}

static void put_decimal(struct json_object *object, const char *key, double number)
{
    json_object_object_add(object, key,
                           number > 0 ? json_object_new_double_s(number, phrase("%.1f", number).text) : NULL);
}

static struct json_object *put_list(struct json_object *object, const char *key)
{
    struct json_object *list = json_object_new_array();

    json_object_object_add(object, key, list);
    return list;
}

static struct json_object *add_object(struct json_object *list)
{
    struct json_object *object = json_object_new_object();

    json_object_array_add(list, object);
    return object;
}

static void put_addresses(struct json_object *object, const struct survey *survey,
                          const struct port_facts *port)
{
    struct json_object *addresses = put_list(object, "addresses"), *gids = put_list(object, "gids");

    for (size_t i = 0; i < port->address_count; i++) {
        const struct phrase host = address_host(&survey_address(survey, port, i)->subnet.address);

        json_object_array_add(addresses, json_object_new_string(host.text));
    }
    for (size_t i = 0; i < port->gid_count; i++) {
        struct json_object *gid = add_object(gids);

        put_whole(gid, "index", port->gids[i].gid_index);
        put_text(gid, "gid", gid_show(&port->gids[i]).text);
        put_text(gid, "type", port->link_layer == LINK_LAYER_IWARP ? "iWARP" : gid_type_name(&port->gids[i]));
    }
}

static void put_port(struct json_object *object, const struct survey *survey, const struct port_facts *port)
{
    put_text(object, "device", port->name.device);
    put_whole(object, "port", port->name.number);
    put_text(object, "state", port_state_name(port));
    put_text(object, "error", port->fault.text);
    if (port->fault.status != STATUS_OK)
        return;
    put_text(object, "link", link_layer_names[port->link_layer]);
    put_decimal(object, "line_gbit_per_s", (double)port->line_mbit / 1000);
    put_whole(object, "mtu_bytes", mtu_bytes(port->attr.active_mtu));
    put_whole(object, "lid", port->link_layer == LINK_LAYER_IB ? port->attr.lid : UNSET);
    put_text(object, "netdev", port->netdev);
    put_addresses(object, survey, port);
    put_whole(object, "numa_node", port->place.numa_node);
    put_text(object, "pci_address", port->pci_address);
    put_decimal(object, "pcie_gt_per_s", port->place.pcie_gt_per_s);
    put_whole(object, "pcie_width", port->place.pcie_mbit == UNSET ? UNSET : port->place.pcie_width);
    json_object_object_add(object, "virtual_function", json_object_new_boolean(port->is_virtual_function));
    put_text(object, "firmware", port->device.fw_ver);
    put_whole(object, "max_qps", port->device.max_qp);
    put_whole(object, "max_depth", port->device.max_qp_wr);
    put_whole(object, "max_cqe", port->device.max_cqe);
    put_whole(object, "max_srq_depth", port->device.max_srq_wr);
    put_whole(object, "max_read_depth", min64(port->device.max_qp_rd_atom, port->device.max_qp_init_rd_atom));
    put_whole(object, "max_message_bytes", port->attr.max_msg_sz);
    json_object_object_add(object, "atomics",
                           json_object_new_boolean(port->device.atomic_cap != IBV_ATOMIC_NONE));
}

static void put_gpu(struct json_object *object, const struct survey *survey, const struct gpu_facts *gpu)
{
    enum distance distance;
    const struct port_facts *nearest = gpu_nearest_port(gpu, survey, &distance);

    put_whole(object, "index", gpu->index);
    put_text(object, "name", gpu->name);
    put_text(object, "pci_address", gpu->address);
    put_text(object, "gpudirect", gpu_registration(gpu));
    put_text(object, "nearest_device", nearest ? nearest->name.device : NULL);
    put_text(object, "distance", nearest ? distance_names[distance] : NULL);
}

bool devices_save_json(const char *path, const struct survey *survey, const struct gpu_facts *gpus,
                       size_t gpu_count, struct error *error)
{
    struct json_object *root = json_object_new_object();
    struct json_object *ports = put_list(root, "ports"), *gpu_list = put_list(root, "gpus");
    struct buffer text = {0};

    for (size_t i = 0; i < survey->count; i++)
        put_port(add_object(ports), survey, &survey->ports[i]);
    for (size_t i = 0; i < gpu_count; i++)
        put_gpu(add_object(gpu_list), survey, &gpus[i]);
    buffer_add_text(&text,
                    json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                             JSON_C_TO_STRING_NOSLASHESCAPE));
    buffer_add_text(&text, "\n");
    const bool ok =
        text.failed ? out_of_memory(error) : save_file(path, (const char *)text.data, text.size, error);
    buffer_free(&text);
    json_object_put(root);
    return ok;
}
