/* Accepts and challenges callers, and welcomes or refuses each by its hello. */
#include "launch/callers.h"

#include "ctrl/over_tcp.h"
#include "util/wait.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum { MAX_REFUSALS_SHOWN = 20, MAX_EVENTS = 256 };

/* An event of the epoll set has this, or else the slot of a caller. */
#define OF_LISTENER UINT32_MAX

struct caller {
    struct link link;
    union address address;
    struct challenges challenges;
};

struct callers {
    const struct rendezvous *rendezvous;
    struct listener listener;
    int epoll;
    uint8_t salt[SALT_SIZE];
    uint32_t room, calls, refusals;
    struct caller ring[];
};

static void watch(const struct callers *callers, int fd, uint32_t slot)
{
    epoll_ctl(callers->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.u32 = slot});
}

struct callers *callers_open(struct rendezvous *rendezvous, uint32_t room, int64_t deadline,
                             struct error *error)
{
    struct callers *callers = calloc(1, sizeof *callers + room * sizeof *callers->ring);
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    const bool ok = callers && epoll >= 0 ? rendezvous_listen(rendezvous, &callers->listener, deadline, error)
                                          : fail(error, "cannot set up the job: %s", strerror(errno));

    if (!callers || !ok) {
        close_if_open(epoll);
        free(callers);
        return NULL;
    }
    callers->rendezvous = rendezvous;
    callers->epoll = epoll;
    callers->room = room;
    for (uint32_t i = 0; i < room; i++)
        callers->ring[i].link = LINK_CLOSED;
    for (size_t i = 0; i < LISTENER_FAMILIES; i++)
        watch(callers, callers->listener.fds[i].fd, OF_LISTENER);
    randombytes_buf(callers->salt, sizeof callers->salt);
    return callers;
}

void callers_close(struct callers *callers)
{
    listener_close(&callers->listener);
    for (uint32_t i = 0; i < callers->room; i++)
        link_close(&callers->ring[i].link);
    close_if_open(callers->epoll);
    free(callers);
}

struct key callers_job_key(const struct callers *callers)
{
    return rendezvous_job_key(callers->rendezvous, callers->salt);
}

int callers_fd(const struct callers *callers)
{
    return callers->epoll;
}

static void accept_caller(struct callers *callers)
{
    const uint32_t slot = callers->calls % callers->room;
    struct caller *caller = &callers->ring[slot];
    struct conn_request request;

    if (!listener_next(&callers->listener, &request, &(struct error){0}))
        return;
    callers->calls++;
    link_close(&caller->link);
    caller->link = link_on(request.socket, request.socket);
    caller->address = request.peer;
    watch(callers, request.socket, slot);
    rendezvous_challenge(&caller->link, &caller->challenges);
}

static bool take_hello(const struct callers *callers, struct caller *caller, struct bytes body,
                       caller_admitter *admit, void *context, struct error *error)
{
    const union address local = tcp_local_address(caller->link.from);
    struct link_hello hello;

    if (!tlv_decode(body, link_hello_fields, &hello, error) ||
        !rendezvous_check(callers->rendezvous, &caller->challenges, &caller->address, &hello, error))
        return false;
    text_copy(hello.address, sizeof hello.address, address_host(&caller->address).text);
    text_copy(hello.coordinator_address, sizeof hello.coordinator_address, address_host(&local).text);

    struct link *admitted = admit(context, &hello, caller->link.from, error);

    if (!admitted)
        return false;
    rendezvous_welcome(callers->rendezvous, &caller->challenges, callers->salt, &caller->link);
    epoll_ctl(callers->epoll, EPOLL_CTL_DEL, caller->link.from, NULL);
    *admitted = caller->link;
    caller->link = LINK_CLOSED;
    return true;
}

static void hear_caller(struct callers *callers, struct caller *caller, caller_admitter *admit, void *context)
{
    enum link_message type;
    struct bytes body;
    struct error refusal;

    link_fill(&caller->link);
    if (!link_take(&caller->link, &type, &body)) {
        if (caller->link.has_ended)
            link_close(&caller->link);
        return;
    }
    if (type == LINK_HELLO && !take_hello(callers, caller, body, admit, context, &refusal)) {
        if (callers->refusals++ < MAX_REFUSALS_SHOWN)
            print_error("a process at %s is not admitted: %s", address_host(&caller->address).text,
                        refusal.text);
        link_send_text(&caller->link, LINK_REFUSAL, refusal.text);
    }
    link_close(&caller->link);
}

void callers_handle(struct callers *callers, caller_admitter *admit, void *context)
{
    struct epoll_event events[MAX_EVENTS];
    const int count = epoll_wait(callers->epoll, events, MAX_EVENTS, 0);

    for (int i = 0; i < count; i++)
        if (events[i].data.u32 == OF_LISTENER)
            accept_caller(callers);
        else
            hear_caller(callers, &callers->ring[events[i].data.u32], admit, context);
}
