/* Both ends of the greeting. */
#include "ctrl/greeting.h"

#include "ctrl/hello.h"

#include <string.h>

static const struct tlv_field greeting_fields[] = {
    {"protocol", TLV_NUMBER, offsetof(struct greeting, protocol), UINT16_MAX, false},
    {"wants-port-list", TLV_NUMBER, offsetof(struct greeting, wants_port_list), 1, true},
    {"challenge", TLV_BYTES, offsetof(struct greeting, challenge), 0, true},
    {0},
};

bool greeting_decode(struct bytes in, struct greeting *greeting, struct error *error)
{
    const bool decoded = tlv_decode(in, greeting_fields, greeting, error);

    /* Another version's fields may be the reason why the rest cannot be read. */
    if (greeting->protocol != UNSET && !protocol_matches((int)greeting->protocol, error))
        return false;
    if (!decoded)
        return false;
    if (greeting->challenge.size && greeting->challenge.size != CHALLENGE_SIZE)
        return protocol_error(error, "a challenge has %zu bytes", greeting->challenge.size);
    return true;
}

/* One end's view of the exchange. */
struct greeter {
    struct ctrl *ctrl;
    const struct key *key;
    enum side side;
    int64_t timeout;
    struct challenges challenges;
    bool peer_has_key, wants_port_list;
};

static bool send_greeting(struct greeter *g, struct error *error)
{
    struct greeting greeting = {.protocol = PROTOCOL_VERSION, .wants_port_list = g->wants_port_list};
    struct buffer body = {0};

    if (g->key) {
        if (!challenge_generate(g->challenges.of[g->side], error))
            return false;
        greeting.challenge = (struct bytes){.data = g->challenges.of[g->side], .size = CHALLENGE_SIZE};
    }
    tlv_encode(&body, greeting_fields, &greeting);
    ctrl_send(g->ctrl, MESSAGE_GREETING, &body);
    return true;
}

static bool receive_greeting(struct greeter *g, struct error *error)
{
    struct greeting greeting;
    struct message message;

    if (!ctrl_await(g->ctrl, MESSAGE_GREETING, g->timeout, &message, error))
        return false;
    const bool decoded = greeting_decode(buffer_bytes(&message.body), &greeting, error);
    if (decoded) {
        g->wants_port_list = is_on(greeting.wants_port_list);
        g->peer_has_key = greeting.challenge.size;
        if (g->peer_has_key)
            memcpy(g->challenges.of[other_side(g->side)], greeting.challenge.data, CHALLENGE_SIZE);
    }
    buffer_free(&message.body);
    if (!decoded)
        return false;
    if (g->peer_has_key == (g->key != NULL))
        return true;
    const enum side holder = g->key ? g->side : other_side(g->side);
    return fail_with(error, ERROR_REJECTED,
                     "the %s has a key and the %s has none; give both the same --key-file",
                     side_names[holder], side_names[other_side(holder)]);
}

static void send_proof(const struct greeter *g)
{
    uint8_t proof[PROOF_SIZE];
    struct buffer body = {0};

    key_prove(g->key, g->side, &g->challenges, proof);
    buffer_add(&body, proof, sizeof proof);
    ctrl_send(g->ctrl, MESSAGE_PROOF, &body);
}

static bool receive_proof(const struct greeter *g, struct error *error)
{
    const enum side peer = other_side(g->side);
    struct message message;

    if (!ctrl_await(g->ctrl, MESSAGE_PROOF, g->timeout, &message, error))
        return false;
    const bool holds = key_verify(g->key, peer, &g->challenges, message.body.data, message.body.size);
    buffer_free(&message.body);
    if (!holds)
        return fail_with(error, ERROR_REJECTED, "the %s's key is not the %s's; give both the same --key-file",
                         side_names[peer], side_names[g->side]);
    return true;
}

/* Longer than the connection's own limit on silence, which has the better explanation. */
static int64_t answer_timeout(int64_t timeout)
{
    return timeout + timeout / 4;
}

bool greet_server(struct ctrl *ctrl, const struct key *key, bool wants_port_list, int64_t timeout,
                  struct error *error)
{
    struct greeter g = {.ctrl = ctrl,
                        .key = key,
                        .side = SIDE_CLIENT,
                        .timeout = answer_timeout(timeout),
                        .wants_port_list = wants_port_list};

    if (!send_greeting(&g, error))
        return false;
    if (!receive_greeting(&g, error))
        return false;
    if (!key)
        return true;
    send_proof(&g);
    return receive_proof(&g, error);
}

bool greet_client(struct ctrl *ctrl, const struct key *key, bool *wants_port_list, int64_t timeout,
                  struct error *error)
{
    struct greeter g = {.ctrl = ctrl, .key = key, .side = SIDE_SERVER, .timeout = answer_timeout(timeout)};
    const bool is_received = receive_greeting(&g, error);

    *wants_port_list = g.wants_port_list;
    if (!is_received)
        return false;
    if (!send_greeting(&g, error))
        return false;
    if (!key)
        return true;
    if (!receive_proof(&g, error))
        return false;
    send_proof(&g);
    return true;
}
