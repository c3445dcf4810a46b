/* What a mesh's coordinator and its members say to each other. Each message is a series of items. */
/*
 *     ORDER_LIST_PORTS   nothing                      answer: member_info, then each host_port
 *     ORDER_SERVE        each serve_order             answer: each serve_answer
 *     ORDER_PREPARE      run_order, each path_order   answer: nothing, once every path has warmed up or
 * failed ORDER_RUN          nothing                      answer: a path_answer for each path_order
 */
#ifndef CMD_MESH_ORDERS_H
#define CMD_MESH_ORDERS_H

#include "cmd/mesh/ranks.h"
#include "config/mix.h"
#include "ctrl/tlv.h"
#include "stats/side_stats.h"

struct member_info {
    int64_t build;       /* a hash of the tables that shape a row */
    int64_t fingerprint; /* a hash of the options that all members must share */
    int64_t tcp;         /* by --tcp, or because its devices cannot use rdma_cm */
    char devices[DEVICES_SIZE];
};

struct serve_order {
    int64_t rank, place, tcp, max_clients;
    char device[PORT_NAME_SIZE], address[NAME_SIZE];
};

struct serve_answer {
    int64_t rank, port, is_software;
    char fault[ERROR_SIZE]; /* or empty */
};

/* One repeat of a step. A member stays connected from the first repeat to the last, except in a collective.
 */
struct run_order {
    struct bytes settings; /* see order_put_point */
    char mix[MIX_TEXT_SIZE];
    int64_t repeat, repeats, wants_histogram;
    int64_t interval;           /* or 0 */
    int64_t collective, serial; /* see struct collective_run; UNSET if there is none */
    int64_t time_limit;         /* for a run of --iters */
};

struct path_order {
    int64_t client, port;
    int64_t
        ranks; /* of a collective on the client's rail. A client's paths follow one another, in their order */
    char address[NAME_SIZE]; /* the server's */
};

struct path_answer {
    int64_t has_worked;
    int64_t is_unreachable; /* it failed, and as if a port or the way between them were dead */
    int64_t waiting; /* millionths of a collective's time, for which the client waited for data; or UNSET */
    struct bytes rows;
};

extern const struct tlv_field member_info_fields[], host_port_fields[], serve_order_fields[],
    serve_answer_fields[], run_order_fields[], path_order_fields[], path_answer_fields[];

void item_add(struct buffer *message, const struct tlv_field *fields, const void *item);
bool item_take(struct bytes *message, const struct tlv_field *fields, void *item, struct error *error);

/* The order points into the buffer. */
void order_put_point(struct run_order *order, const struct point *point, struct buffer *settings_buffer);

/* Release the point's mix afterwards, also after a failure. */
bool order_take_point(const struct run_order *order, struct point *point, struct error *error);

#endif
