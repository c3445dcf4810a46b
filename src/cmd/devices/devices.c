/* Shows the survey of ports and GPUs as a table or as JSON. */
#include "cmd/devices/devices.h"

#include "util/buffer.h"
#include "util/save.h"
#include "util/units.h"
#include "verbs/rlimits.h"

#include <json.h>
#include <stdio.h>
#include <string.h>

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
    put_decimal(object, "pcie_gt_per_s", port->place.pcie.gt_per_s);
    put_whole(object, "pcie_width", port->place.pcie.mbit == UNSET ? UNSET : port->place.pcie.width);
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

static bool devices_save_json(const char *file, const struct survey *survey, const struct gpu_facts *gpus,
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
        text.failed ? out_of_memory(error) : save_file(file, (const char *)text.data, text.size, error);
    buffer_free(&text);
    json_object_put(root);
    return ok;
}

enum { CELLS = 10, PORTS_WITH_GIDS = 8 };

struct table_line {
    struct phrase cells[CELLS];
};

static const struct table_line header = {{{"device"},
                                          {"port"},
                                          {"state"},
                                          {"link"},
                                          {"Gbit/s"},
                                          {"MTU"},
                                          {"netdev"},
                                          {"NUMA"},
                                          {"PCIe"},
                                          {"address"}}};

static const struct phrase none = {"-"};

static struct phrase pcie_cell(const struct port_facts *port)
{
    if (port->place.pcie.mbit != UNSET)
        return phrase("%g GT/s x%d", port->place.pcie.gt_per_s, (int)port->place.pcie.width);
    return port->is_virtual_function ? phrase("VF") : none;
}

static struct phrase address_cell(const struct survey *survey, const struct port_facts *port)
{
    const struct rdma_address *address = survey_address(survey, port, 0);

    if (address)
        return address_host(&address->subnet.address);
    return port->link_layer == LINK_LAYER_IB ? phrase("LID %u", port->attr.lid) : none;
}

static struct table_line line_of(const struct survey *survey, const struct port_facts *port)
{
    if (port->fault.status != STATUS_OK)
        return (struct table_line){
            {phrase("%s", port->name.device), none, none, none, none, none, none, none, none, none}};
    return (struct table_line){{
        phrase("%s", port->name.device),
        phrase("%u", port->name.number),
        phrase("%s", port_state_name(port)),
        phrase("%s", link_layer_titles[port->link_layer]),
        port->line_mbit > 0 ? phrase("%g", (double)port->line_mbit / 1000) : none,
        phrase("%d", (int)mtu_bytes(port->attr.active_mtu)),
        *port->netdev ? phrase("%s", port->netdev) : none,
        port->place.numa_node != UNSET ? phrase("%d", (int)port->place.numa_node) : none,
        pcie_cell(port),
        address_cell(survey, port),
    }};
}

static void print_line(const struct table_line *line, const int widths[CELLS])
{
    for (size_t i = 0; i + 1 < CELLS; i++)
        printf("%-*s  ", widths[i], line->cells[i].text);
    puts(line->cells[CELLS - 1].text);
}

static void print_details(const struct survey *survey, const struct port_facts *port)
{
    for (size_t i = 1; i < port->address_count; i++)
        printf("    also %s\n", address_host(&survey_address(survey, port, i)->subnet.address).text);
    for (size_t i = 0; i < port->gid_count && port->link_layer != LINK_LAYER_IWARP; i++)
        printf("    GID %u  %s  %s\n", port->gids[i].gid_index, gid_type_name(&port->gids[i]),
               gid_show(&port->gids[i]).text);
}

static void print_ports(const struct survey *survey)
{
    int widths[CELLS] = {0};

    for (size_t i = 0; i <= survey->count; i++) {
        const struct table_line line = i ? line_of(survey, &survey->ports[i - 1]) : header;

        for (size_t cell = 0; cell < CELLS; cell++)
            widths[cell] = (int)max64(widths[cell], (int64_t)strlen(line.cells[cell].text));
    }
    print_line(&header, widths);
    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        const struct table_line line = line_of(survey, port);

        print_line(&line, widths);
        if (survey->count <= PORTS_WITH_GIDS)
            print_details(survey, port);
    }
    if (survey->count > PORTS_WITH_GIDS)
        puts("--device NAME or --json shows the GIDs and the other addresses.");
}

struct limits_text {
    char text[200];
};

static struct limits_text limits_of(const struct port_facts *port)
{
    const struct ibv_device_attr *d = &port->device;
    struct limits_text limits = {""};

    if (port->fault.status == STATUS_OK)
        text_append(limits.text, sizeof limits.text,
                    "%d QPs, depth %d, SRQ depth %d, %d CQ entries, read depth %d, %s", d->max_qp,
                    d->max_qp_wr, d->max_srq_wr, d->max_cqe,
                    (int)min64(d->max_qp_rd_atom, d->max_qp_init_rd_atom),
                    d->atomic_cap == IBV_ATOMIC_NONE ? "no atomics" : "atomics");
    return limits;
}

/* Once for all the ports that have the same. */
static void print_limits(const struct survey *survey)
{
    putchar('\n');
    for (size_t i = 0; i < survey->count; i++) {
        const struct limits_text limits = limits_of(&survey->ports[i]);
        size_t earlier = 0, alike = 0;

        while (strcmp(limits_of(&survey->ports[earlier]).text, limits.text) != 0)
            earlier++;
        if (earlier < i || !*limits.text)
            continue;
        for (size_t later = i; later < survey->count; later++)
            alike += !strcmp(limits_of(&survey->ports[later]).text, limits.text);
        if (alike == survey->count)
            printf("Limits: %s\n", limits.text);
        else
            printf("Limits of %s: %s\n",
                   phrase(alike > 1 ? "%zu %s ports" : "%zu %s port", alike,
                          link_layer_titles[survey->ports[i].link_layer])
                       .text,
                   limits.text);
    }
}

static void print_gpus(const struct survey *survey, const struct gpu_facts *gpus, size_t count)
{
    for (const struct gpu_facts *gpu = gpus; gpu < gpus + count; gpu++) {
        enum distance distance;
        const struct port_facts *nearest = gpu_nearest_port(gpu, survey, &distance);

        if (gpu == gpus)
            putchar('\n');
        printf("GPU %d  %s  %s  ", gpu->index, gpu->name, gpu->address);
        if (gpu_registration(gpu))
            printf("GPUDirect through %s", gpu_registration(gpu));
        else
            printf("no GPUDirect: see 'rdmabench check'");
        if (nearest)
            printf("  nearest %s (%s)", nearest->name.device, distance_names[distance]);
        putchar('\n');
    }
}

static void print_faults(const struct survey *survey)
{
    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++)
        if (port->fault.status != STATUS_OK)
            printf("%s: %s\n", port_name_show(&port->name).text, port->fault.text);
    if (survey->cm_fault.status != STATUS_OK)
        printf("%s\n", survey->cm_fault.text);
    if (memlock_limit() != UNSET && memlock_limit() < GIB)
        printf("The memlock limit is only %s; " MEMLOCK_REMEDY "\n",
               show_bytes((double)memlock_limit()).text);
}

const struct file_format devices_format = {"the JSON of devices", '{', {"\"ports\": ["}};

bool devices_show(const char *only, const char *json_file, struct error *error)
{
    struct gpu_facts gpus[MAX_GPUS];
    struct error no_gpus;
    struct survey survey;
    bool ok = survey_take(&survey, only, error);
    const size_t gpu_count = gpus_list(gpus, &no_gpus);

    if (ok && !json_file) {
        print_ports(&survey);
        print_limits(&survey);
        print_faults(&survey);
    }
    if (json_file)
        ok &= devices_save_json(json_file, &survey, gpus, gpu_count, error);
    else
        print_gpus(&survey, gpus, gpu_count);
    survey_free(&survey);
    return ok;
}
