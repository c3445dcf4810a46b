/* Sends the probes of a trace, and reads the routers' ICMP answers from the socket's error queue. */
#include "util/traceroute.h"

#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <inttypes.h>
#include <linux/errqueue.h>
#include <linux/in6.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <unistd.h>

/* The linux/in6.h of older kernels hides these from a program that has included netinet/in.h. */
#ifndef IPV6_FLOWLABEL_MGR
#define IPV6_FLOWLABEL_MGR 32
#define IPV6_FLOWINFO_SEND 33
#endif

/* A probe is large enough to show a link that has trained down, and fits the smallest Ethernet MTU. */
enum { PROBE_SIZE = 1024, TIMED_PROBES = 3, SILENT_HOPS_AT_END = 2 };

#define QUICK_WAIT (50 * MILLISECOND)
#define PATIENT_WAIT (150 * MILLISECOND)

/* Both ends trace at once, and Linux routers answer at most 1,000 times a second. */
#define PROBE_GAP (2500 * MICROSECOND)

struct tracer {
    const struct trace_request *request;
    struct route *route;
    int socket;
    bool is_v6;
    union address destination;
};

static void set_option(const struct tracer *t, int v4_option, int v6_option, int value)
{
    setsockopt(t->socket, t->is_v6 ? IPPROTO_IPV6 : IPPROTO_IP, t->is_v6 ? v6_option : v4_option, &value,
               sizeof value);
}

static void set_flow_label(struct tracer *t)
{
    struct in6_flowlabel_req lease = {.flr_dst = t->destination.v6.sin6_addr,
                                      .flr_label = htonl(t->request->flow_label),
                                      .flr_action = IPV6_FL_A_GET,
                                      .flr_share = IPV6_FL_S_ANY,
                                      .flr_flags = IPV6_FL_F_CREATE};

    setsockopt(t->socket, IPPROTO_IPV6, IPV6_FLOWLABEL_MGR, &lease, sizeof lease);
    set_option(t, 0, IPV6_FLOWINFO_SEND, 1);
    t->destination.v6.sin6_flowinfo = lease.flr_label;
}

static bool open_socket(struct tracer *t)
{
    const struct trace_request *request = t->request;

    t->socket = socket(request->source.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (t->socket < 0)
        return false;
    set_option(t, IP_RECVERR, IPV6_RECVERR, 1);
    set_option(t, IP_TOS, IPV6_TCLASS, request->tos);
    set_option(t, IP_UNICAST_IF, IPV6_UNICAST_IF, (int)htonl(if_nametoindex(request->netdev)));
    if (t->is_v6 && request->flow_label)
        set_flow_label(t);
    return !bind(t->socket, &request->source.any, address_size(&request->source));
}

static void send_probe(const struct tracer *t, size_t index)
{
    const uint8_t payload[PROBE_SIZE] = {(uint8_t)index};

    /* An ICMP answer that is still unread fails one send. */
    for (int tries = 0; tries < 2; tries++)
        if (sendto(t->socket, payload, sizeof payload, 0, &t->destination.any,
                   address_size(&t->destination)) > 0)
            break;
    t->route->hops[index].sent++;
    t->route->hops[index].lost++;
}

static bool is_time_exceeded(const struct sock_extended_err *cause)
{
    return (cause->ee_origin == SO_EE_ORIGIN_ICMP && cause->ee_type == ICMP_TIME_EXCEEDED) ||
           (cause->ee_origin == SO_EE_ORIGIN_ICMP6 && cause->ee_type == ICMP6_TIME_EXCEEDED);
}

/* Not every router quotes the payload, so a late answer for an earlier hop is also known by its address. */
static void count_answer(const struct tracer *t, size_t index, const struct phrase *router)
{
    struct hop *hop = &t->route->hops[index];

    for (size_t earlier = 0; earlier < index; earlier++)
        if (!strcmp(t->route->hops[earlier].address, router->text))
            return;
    if (!*hop->address)
        text_copy(hop->address, sizeof hop->address, router->text);
    if (hop->lost)
        hop->lost--;
}

static bool read_answer(const struct tracer *t, size_t index)
{
    union {
        struct cmsghdr header;
        uint8_t bytes[256];
    } control;
    uint8_t quoted = (uint8_t)index;
    struct iovec part = {.iov_base = &quoted, .iov_len = 1};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};

    if (recvmsg(t->socket, &message, MSG_ERRQUEUE) < 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || quoted != index)
        return true;
    const struct sock_extended_err *cause = (const void *)CMSG_DATA(header);
    if (is_time_exceeded(cause)) {
        union address router = address_from(SO_EE_OFFENDER(cause));

        if (t->is_v6)
            router.v6.sin6_scope_id = 0;
        const struct phrase text = address_host(&router);
        count_answer(t, index, &text);
    }
    return true;
}

/* Until the deadline, or until no more than that many of the hop's probes are unanswered. */
static void await_answers(const struct tracer *t, size_t index, int64_t unanswered, int64_t deadline)
{
    while (t->route->hops[index].lost > unanswered && now_ns() < deadline && !stop_requested()) {
        sleep_on_one(t->socket, 0, deadline);
        while (read_answer(t, index))
            continue;
    }
}

static void trace_hop(const struct tracer *t, size_t index)
{
    const int64_t probes = t->request->probes, wait = probes > 1 ? PATIENT_WAIT : QUICK_WAIT;
    struct hop *hop = &t->route->hops[index];

    set_option(t, IP_TTL, IPV6_UNICAST_HOPS, (int)index + 1);
    while (hop->sent < min64(probes, TIMED_PROBES)) {
        const int64_t lost = hop->lost, start = now_ns();

        send_probe(t, index);
        await_answers(t, index, lost, start + wait);
        const int64_t took_us = max64((now_ns() - start) / MICROSECOND, 1);
        if (hop->lost == lost && (!hop->least_us || took_us < hop->least_us))
            hop->least_us = took_us;
    }
    if (!*hop->address || hop->sent == probes)
        return;
    while (hop->sent < probes && !stop_requested()) {
        send_probe(t, index);
        await_answers(t, index, -1, now_ns() + PROBE_GAP);
    }
    await_answers(t, index, 0, now_ns() + wait);
}

void traceroute(const struct trace_request *request, struct route *route)
{
    struct tracer t = {.request = request,
                       .route = route,
                       .is_v6 = request->source.any.sa_family == AF_INET6,
                       .destination = request->destination};
    const size_t routers = (size_t)min64(or_default(request->routers, MAX_HOPS), MAX_HOPS);
    size_t silent = 0;

    *route = (struct route){0};
    if (open_socket(&t))
        while (route->count < routers && (request->routers != UNSET || silent < SILENT_HOPS_AT_END)) {
            trace_hop(&t, route->count);
            silent = *route->hops[route->count].address ? 0 : silent + 1;
            route->count++;
        }
    if (request->routers == UNSET)
        route->count -= silent;
    close_if_open(t.socket);
}

void route_describe(const struct route *route, struct route_report *report)
{
    *report->hops = *report->hop_us = *report->hop_lost = '\0';
    for (size_t i = 0; i < route->count; i++) {
        const struct hop *hop = &route->hops[i];
        const char *space = i ? " " : "";

        text_append(report->hops, sizeof report->hops, "%s%s", space, *hop->address ? hop->address : "*");
        text_append(report->hop_us, sizeof report->hop_us, "%s%s", space,
                    hop->least_us ? phrase("%" PRId64, hop->least_us).text : "*");
        text_append(report->hop_lost, sizeof report->hop_lost, "%s%" PRId64 "/%" PRId64, space, hop->lost,
                    hop->sent);
    }
}

/* Moves past the word and the separator that ends it. */
static struct phrase take_word(const char **text, const char *separators)
{
    *text += strspn(*text, " ");
    const size_t length = strcspn(*text, separators);
    const struct phrase word = phrase("%.*s", (int)length, *text);

    *text += length + ((*text)[length] != '\0');
    return word;
}

static int64_t take_count(const char **text, const char *separators)
{
    enum { LARGEST = 100 * 1000 * 1000 };
    int64_t count;

    return parse_count(take_word(text, separators).text, &count) && count <= LARGEST ? count : 0;
}

void route_add_report(struct route *route, const struct route_report *report)
{
    const char *addresses = report->hops, *times = report->hop_us, *losses = report->hop_lost;

    for (size_t i = 0; i < MAX_HOPS && addresses[strspn(addresses, " ")]; i++) {
        const struct phrase word = take_word(&addresses, " ");
        const int64_t least_us = take_count(&times, " ");
        const int64_t lost = take_count(&losses, "/ ");
        const int64_t sent = take_count(&losses, " ");
        struct hop *hop = &route->hops[i];
        struct subnet parsed;

        if (!*hop->address && subnet_parse(word.text, &parsed))
            text_copy(hop->address, sizeof hop->address, address_host(&parsed.address).text);
        if (least_us && (!hop->least_us || least_us < hop->least_us))
            hop->least_us = least_us;
        hop->sent += sent;
        hop->lost += min64(lost, sent);
        if (route->count <= i)
            route->count = i + 1;
    }
    if (report->arrived_dscp != UNSET) {
        route->has_header = true;
        route->arrived_dscp = report->arrived_dscp;
        route->arrived_ecn = report->arrived_ecn;
    }
}
