/* The control messages and their encoding. docs/protocol.md gives their order. */
#ifndef CTRL_MESSAGES_H
#define CTRL_MESSAGES_H

#include "config/capabilities.h"
#include "config/in_force.h"
#include "config/point.h"
#include "ctrl/tlv.h"
#include "stats/side_stats.h"
#include "util/route.h"

/* Raised only for a change that an older peer could neither skip nor refuse by name. */
enum { PROTOCOL_VERSION = 2 };

/* The first three keep their numbers in every version, so that a peer of another can be told to upgrade. */
enum message_type {
    MESSAGE_HEARTBEAT,
    MESSAGE_GREETING, /* see ctrl/greeting.h */
    MESSAGE_REFUSAL,  /* the body is the reason, as text */
    MESSAGE_PLAN,
    MESSAGE_STAGE,
    MESSAGE_SAMPLE, /* asks for an interval */
    MESSAGE_INTERVAL,
    MESSAGE_END,
    MESSAGE_GOODBYE, /* the body is empty, or says why the client's run failed */
    MESSAGE_PROOF,   /* the body is a MAC */
    MESSAGE_CAPS,
    MESSAGE_WAIT, /* in place of the server's caps, until the client's turn; the body says why, as text */
    MESSAGE_KEYED_PORT_LIST, /* a port list, after the greeting */
    MESSAGE_CLIENT_INTERVAL, /* what the server cannot see of a two-way interval: the client's reads and
                                writes */
    MESSAGE_PROBE,           /* see session/datagrams.h */
    MESSAGE_PROBE_REPORT,
    MESSAGE_TRACE, /* see session/routes.h */
    MESSAGE_WATCH, /* see server/echo.h */
    MESSAGE_TYPES,
    MESSAGE_SKIPPABLE = 128,               /* and above: a control connection ignores these */
    MESSAGE_PORT_LIST = MESSAGE_SKIPPABLE, /* see ctrl/port_list.h */
};

enum { CPUS_TEXT_SIZE = 256, TEST_ARGS_SIZE = 2048, MAX_TIMEOUT_SECONDS = 600 };

/* What each end sends after the greeting. The client sends first. */
struct caps_msg {
    struct capabilities capabilities;
    int64_t lid, wants_grh; /* with the GID: the port's address, for control over TCP */
    char gid[NAME_SIZE];
    char kernel[NAME_SIZE];
    int64_t
        timeout; /* the client's --timeout, or the longest for which the server waits for a silent client */
    /* Under perftest's names: the test, and the options that concern both ends. */
    char test_args[TEST_ARGS_SIZE];

    /* From the client. */
    int64_t process;       /* a random number that all its sessions share */
    char gid_offers[2048]; /* see session/gid_choice.h */
    int64_t gid_is_named;
    char
        wanted_address[NAME_SIZE]; /* of the server's port, if the control connection takes another network */
    char wanted_device[NAME_SIZE], wanted_cpus[CPUS_TEXT_SIZE], wanted_gpu[NAME_SIZE];
    int64_t wants_rails, wants_exclusive;
    int64_t is_watcher; /* it will send no plan */

    /* From the server. */
    int64_t wanted_gid_index; /* of the client's offers, or UNSET */
    int64_t wants_proof;      /* of the client's address */
    char rails[8192];         /* if asked: "DEVICE ADDRESS up;" or "... down;" for each address */
};

/* The client asks for probes, and the server answers with the same fields and its own QP number. */
struct probe_msg {
    int64_t qpn;
    int64_t tos, sl, pkey_index, hop_limit; /* or UNSET */
    int64_t within;                         /* time */
    int64_t wants_headers;                  /* otherwise only the server sends, one datagram at a time */
};

/* The client asks for a trace of the last point's flow, and the server answers with the route. */
struct trace_msg {
    int64_t routers, probes;   /* see struct trace_request */
    struct route_report route; /* only its texts */
};

/* The client registers one path of `watch`, and the server answers with its own QP number and a token. */
struct watch_msg {
    int64_t qpn, flows;
    int64_t tos;  /* or UNSET */
    int64_t path; /* its number in the client */
    int64_t token;
};

/* A datagram of `watch`. The server sends it back, with the number that it has received on this path. */
struct watch_probe {
    int64_t token;
    uint32_t path, flow;
    int64_t sequence, sent_at, received;
};

enum { WATCH_PROBE_SIZE = 36 };

/* What arrived at one end. All are UNSET if nothing did. */
struct probe_report {
    int64_t nonce, tos, hop_limit;
};

/* Both ends send each stage of a point, and wait for the other's. */
enum stage { STAGE_NONE, STAGE_BUILT, STAGE_CONNECTED, STAGE_WARMED, STAGE_READY, STAGE_MEASURED };

struct stage_msg {
    int64_t stage;
    struct bytes list;    /* BUILT: the QPs. WARMED and MEASURED: messages sent by each thread */
    int64_t port, cookie; /* BUILT, on iWARP: where the server listens for the data QPs */
    char address[NAME_SIZE];
    char cpus[CPUS_TEXT_SIZE]; /* BUILT: those of its threads */
    struct qp_report report;   /* CONNECTED */
};

/* A message that carries nothing else. */
struct stage_msg stage_msg_for(enum stage stage);

/* The result of a point, or of one interval, at one end. */
struct side_result {
    struct error error;
    struct side_stats stats;
    struct counters counters;
    char cpus[CPUS_TEXT_SIZE], gpu[2 * NAME_SIZE], mapped_file[2 * NAME_SIZE];
    int64_t numa_node, shares_cores, far_from_device, order_unknown;
    int64_t ended_early;   /* the status is STATUS_INTERRUPTED because the client planned to stop here */
    int64_t other_clients; /* the most that the server's port had during the point, or UNSET */
    int64_t lacks_thread_domain;  /* the device has them, and gave a thread none */
    int64_t priority_unknown;     /* rdma_cm could not give the SL for the ToS */
    struct bytes qp_counts;       /* see session/per_qp.h; valid only while the point runs */
    struct bytes part_histograms; /* a histogram list, one for each class of a mix; likewise */
};

void caps_msg_encode(struct buffer *out, const struct caps_msg *caps);
bool caps_msg_decode(struct bytes in, struct caps_msg *caps, struct error *error);

void probe_msg_encode(struct buffer *out, const struct probe_msg *probe);
bool probe_msg_decode(struct bytes in, struct probe_msg *probe, struct error *error);
void probe_report_encode(struct buffer *out, const struct probe_report *report);
bool probe_report_decode(struct bytes in, struct probe_report *report, struct error *error);
void trace_msg_encode(struct buffer *out, const struct trace_msg *trace);
bool trace_msg_decode(struct bytes in, struct trace_msg *trace, struct error *error);
void watch_msg_encode(struct buffer *out, const struct watch_msg *watch);
bool watch_msg_decode(struct bytes in, struct watch_msg *watch, struct error *error);
void watch_probe_encode(uint8_t out[WATCH_PROBE_SIZE], const struct watch_probe *probe);
bool watch_probe_decode(struct bytes in, struct watch_probe *probe);

void plan_encode(struct buffer *out, const struct point *point);

/* Release the point's mix afterwards, also after a failure. */
bool plan_decode(struct bytes in, struct point *point, struct error *error);

void histogram_list_add(struct buffer *list, const struct histogram *histogram);
bool histogram_list_take(struct bytes *list, struct histogram *histogram);

void stage_msg_encode(struct buffer *out, const struct stage_msg *stage);
bool stage_msg_decode(struct bytes in, struct stage_msg *stage, struct error *error);

void side_result_clear(struct side_result *side_result);
void side_result_encode(struct buffer *out, const struct side_result *side_result);
bool side_result_decode(struct bytes in, struct side_result *side_result, struct error *error);

#endif
