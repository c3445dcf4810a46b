/* The fields of a mesh's orders and answers. */
#include "cmd/mesh/orders.h"

#include "cmd/mesh/collective.h"
#include "config/settings.h"
#include "config/test_sweep.h"
#include "launch/link.h"

enum { LENGTH_SIZE = 4, VALUE_SIZE_ON_WIRE = 8 };

const struct tlv_field member_info_fields[] = {
    {NUMBER_FIELD(member_info, build, INT64_MAX)},
    {NUMBER_FIELD(member_info, fingerprint, INT64_MAX)},
    {NUMBER_FIELD(member_info, tcp, 1)},
    {TEXT_FIELD(member_info, devices)},
    {0},
};

const struct tlv_field host_port_fields[] = {
    {TEXT_FIELD(host_port, name)},
    {TEXT_FIELD(host_port, address)},
    {NUMBER_FIELD(host_port, is_active, 1)},
    {NUMBER_FIELD(host_port, is_infiniband, 1)},
    {0},
};

const struct tlv_field serve_order_fields[] = {
    {NUMBER_FIELD(serve_order, rank, MAX_RANKS)},
    {NUMBER_FIELD(serve_order, place, MAX_RANKS)},
    {NUMBER_FIELD(serve_order, tcp, 1)},
    {NUMBER_FIELD(serve_order, max_clients, INT32_MAX)},
    {TEXT_FIELD(serve_order, device)},
    {TEXT_FIELD(serve_order, address)},
    {0},
};

const struct tlv_field serve_answer_fields[] = {
    {NUMBER_FIELD(serve_answer, rank, MAX_RANKS)},
    {NUMBER_FIELD(serve_answer, port, UINT16_MAX)},
    {NUMBER_FIELD(serve_answer, is_software, 1)},
    {TEXT_FIELD(serve_answer, fault)},
    {0},
};

const struct tlv_field run_order_fields[] = {
    {BYTES_FIELD(run_order, settings)},
    {TEXT_FIELD(run_order, mix)},
    {NUMBER_FIELD(run_order, repeat, MAX_REPEATS)},
    {NUMBER_FIELD(run_order, repeats, MAX_REPEATS)},
    {NUMBER_FIELD(run_order, wants_histogram, 1)},
    {NUMBER_FIELD(run_order, interval, INT64_MAX / 4)},
    {NUMBER_FIELD(run_order, collective, COLLECTIVE_ALLTOALL), .optional = true},
    {NUMBER_FIELD(run_order, serial, INT64_MAX)},
    {NUMBER_FIELD(run_order, time_limit, INT64_MAX / 4)},
    {0},
};

const struct tlv_field path_order_fields[] = {
    {NUMBER_FIELD(path_order, client, MAX_RANKS)},
    {NUMBER_FIELD(path_order, port, UINT16_MAX)},
    {NUMBER_FIELD(path_order, ranks, MAX_RANKS)},
    {TEXT_FIELD(path_order, address)},
    {0},
};

const struct tlv_field path_answer_fields[] = {
    {NUMBER_FIELD(path_answer, has_worked, 1)},
    {NUMBER_FIELD(path_answer, is_unreachable, 1)},
    {NUMBER_FIELD(path_answer, waiting, MILLION), .optional = true},
    {BYTES_FIELD(path_answer, rows)},
    {0},
};

void item_add(struct buffer *message, const struct tlv_field *fields, const void *item)
{
    const size_t start = message->size + LENGTH_SIZE;

    buffer_add_number(message, 0, LENGTH_SIZE);
    tlv_encode(message, fields, item);
    if (!message->failed)
        put_number(message->data + start - LENGTH_SIZE, message->size - start, LENGTH_SIZE);
}

bool item_take(struct bytes *message, const struct tlv_field *fields, void *item, struct error *error)
{
    const size_t size = bytes_take_number(message, LENGTH_SIZE);
    const struct bytes body = bytes_take(message, size);

    if (message->overrun)
        return protocol_error(error, "a message of the mesh is cut short");
    return tlv_decode(body, fields, item, error);
}

/* Unlike a plan for a server, this has every setting as it was asked for, in the order of their table. */
void order_put_point(struct run_order *order, const struct point *point, struct buffer *settings_buffer)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        buffer_add_number(settings_buffer, (uint64_t)setting_get(setting, point), VALUE_SIZE_ON_WIRE);
    order->settings = buffer_bytes(settings_buffer);
    text_copy(order->mix, sizeof order->mix, mix_text(point->mix));
}

bool order_take_point(const struct run_order *order, struct point *point, struct error *error)
{
    struct bytes in = order->settings;

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        const int64_t value = (int64_t)bytes_take_number(&in, VALUE_SIZE_ON_WIRE);

        in.overrun |= value < UNSET || (setting->words && value > setting->max);
        setting_put(setting, point, value);
    }
    point->mix = UNSET;
    if (in.overrun || in.size)
        return protocol_error(error, "an order holds an impossible point");
    return !*order->mix || mix_parse(order->mix, &point->mix, error);
}
