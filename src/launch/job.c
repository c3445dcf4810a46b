/* The coordinator's side of a job: starts or admits the members, gives orders, and notices who is lost. */
#include "launch/job_setup.h"

#include "launch/callers.h"
#include "launch/member.h"
#include "launch/pmix_client.h"
#include "launch/ssh.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LOGINS_AT_ONCE = 64, SPARE_CALLERS = 32, OTHER_FILES = 64, MAX_LOSSES_SHOWN = 20, MAX_EVENTS = 256 };

#define DEFAULT_PATIENCE (90 * SECOND)
#define DEFAULT_SILENCE (20 * SECOND)
#define PROMPT_PATIENCE (120 * SECOND)
#define USAGE_PATIENCE (5 * SECOND) /* with the other ranks, once this one has a wrong command line */
#define END_WITHIN (6 * SECOND)
#define STOP_GRACE (500 * MILLISECOND) /* mpirun kills a second after it has asked a rank to stop */
#define CHECK_PERIOD (200 * MILLISECOND)

struct peer {
    struct job_member member;
    struct link link;
    struct login login;
    char sees_coordinator_at[NAME_SIZE];
    int64_t pinged_at; /* of the latest heartbeat to it */
    bool owes_answer, wants_to_write;
};

/* What an event of the epoll set is for. The index of the peer is in the lower half. */
enum source { SOURCE_LINK, SOURCE_ERRORS, SOURCE_CALLERS };

struct job {
    const struct job_request *request;
    struct key key;
    struct peer *peers;
    uint32_t size;
    uint32_t awaited; /* peers that have yet to join, to answer or to end, whichever is going on */
    int epoll;
    int64_t patience, silence, login_limit, next_check, last_loss_at;
    struct error usage; /* of the first member whose command line is wrong */
    uint32_t losses;
    bool is_quiet, is_ending, has_hung_member;
    job_answer_taker *take;
    void *take_context;

    /* Through ssh. */
    const struct host_list *hosts;
    struct ssh ssh;
    struct buffer words;
    uint32_t logins_begun;
    bool is_short_of_files;
    pthread_t tender;
    bool has_tender;
    atomic_bool ends_tending;

    /* Over TCP. */
    struct rendezvous *rendezvous;
    struct callers *callers; /* NULL unless ranks are being admitted */
    struct member own_member;
    pthread_t own_thread;
    bool has_own_thread, is_busy;
};

uint32_t job_size(const struct job *job)
{
    return job->size;
}

const struct job_member *job_member(const struct job *job, uint32_t member)
{
    return &job->peers[member].member;
}

bool job_has_whole_hosts(const struct job *job)
{
    return job->hosts != NULL;
}

int64_t job_patience(const struct job *job)
{
    return job->patience;
}

const struct error *job_usage(const struct job *job)
{
    return job->usage.status == STATUS_OK ? NULL : &job->usage;
}

const struct key *job_key(const struct job *job)
{
    return &job->key;
}

int64_t job_patience_of(const struct job_request *request)
{
    if (request->usage)
        return USAGE_PATIENCE;
    return or_default(request->barrier_timeout, max64(DEFAULT_PATIENCE, 10 * request->timeout));
}

/* The coordinator sends no heartbeat while it writes files or waits for a pager. */
int64_t job_patience_with_coordinator(const struct job_request *request)
{
    return 2 * job_patience_of(request) + END_WITHIN;
}

static bool is_lost(const struct peer *peer)
{
    return peer->member.loss.status != STATUS_OK;
}

static uint32_t index_of(const struct job *job, const struct peer *peer)
{
    return (uint32_t)(peer - job->peers);
}

static void watch(const struct job *job, int change, int fd, uint32_t events, enum source source,
                  uint32_t index)
{
    epoll_ctl(job->epoll, change, fd,
              &(struct epoll_event){.events = events, .data.u64 = (uint64_t)source << 32 | index});
}

static void watch_for_room(const struct job *job, struct peer *peer)
{
    if (peer->wants_to_write == (peer->link.out.size > 0))
        return;
    peer->wants_to_write = !peer->wants_to_write;
    watch(job, EPOLL_CTL_MOD, peer->link.from, peer->wants_to_write ? EPOLLIN | EPOLLOUT : EPOLLIN,
          SOURCE_LINK, index_of(job, peer));
}

static void send_to(const struct job *job, struct peer *peer, enum link_message type, struct bytes body)
{
    link_send(&peer->link, type, body);
    watch_for_room(job, peer);
}

static struct phrase name_of(const struct job *job, const struct peer *peer)
{
    if (job->hosts)
        return phrase("%s", peer->member.host);
    if (!*peer->member.host)
        return phrase("rank %u", index_of(job, peer));
    return phrase("%.60s (rank %u)", peer->member.host, index_of(job, peer));
}

/* A member that hangs, and wakes up later, finds the job's end waiting for it. */
static void disconnect(const struct job *job, struct peer *peer)
{
    if (peer->member.has_joined)
        link_send(&peer->link, LINK_END, (struct bytes){0});
    link_close(&peer->link);
    login_end(&peer->login, &job->ssh);
}

static void lose(struct job *job, struct peer *peer, const struct error *cause)
{
    if (is_lost(peer))
        return;
    peer->member.loss = *cause;
    job->last_loss_at = now_ns();
    job->awaited -= !peer->member.has_joined || peer->owes_answer || job->is_ending;
    peer->owes_answer = false;
    disconnect(job, peer);
    if (job->is_quiet || job->is_ending || stop_requested() || job->request->usage)
        return;
    if (++job->losses <= MAX_LOSSES_SHOWN)
        print_error("%s is left out: %s", name_of(job, peer).text, cause->text);
    else if (job->losses == MAX_LOSSES_SHOWN + 1)
        print_error("more are left out, and are named only in the results");
}

static void lose_as_hung(struct job *job, struct peer *peer, const char *how, int64_t limit)
{
    struct error cause;

    fail(&cause, "%s %s", how, show_wait((double)limit).text);
    job->has_hung_member = true;
    lose(job, peer, &cause);
}

static bool take_hello(struct job *job, struct peer *peer, const struct link_hello *hello,
                       struct error *error)
{
    if (!job->hosts)
        text_copy(peer->member.host, sizeof peer->member.host, hello->host);
    if (strcmp(hello->version, JOB_VERSION) != 0)
        return fail(error,
                    "it runs rdmabench %s, and this is " JOB_VERSION "; install the same on every host",
                    hello->version);
    if (*hello->usage && job->usage.status == STATUS_OK)
        fail(&job->usage, "%s: %.400s", name_of(job, peer).text, hello->usage);
    text_copy(peer->member.address, sizeof peer->member.address, hello->address);
    text_copy(peer->sees_coordinator_at, sizeof peer->sees_coordinator_at, hello->coordinator_address);
    peer->member.local_rank = hello->local_rank;
    peer->member.has_joined = true;
    job->awaited--;
    if (job->is_short_of_files && peer->login.pid)
        login_close_errors(&peer->login);
    return true;
}

static bool take_message(struct job *job, struct peer *peer, enum link_message type, struct bytes body,
                         struct error *error)
{
    char text[ERROR_SIZE];
    struct link_hello hello;

    if (type == LINK_HEARTBEAT || job->is_ending)
        return true;
    if (type == LINK_REFUSAL) {
        link_text(text, sizeof text, body);
        return fail(error, "%s", text);
    }
    if (type == LINK_HELLO && !peer->member.has_joined)
        return tlv_decode(body, link_hello_fields, &hello, error) && take_hello(job, peer, &hello, error);
    if (type != LINK_ANSWER || !peer->owes_answer)
        return protocol_error(error, "it sent a message that nothing asked for");
    peer->owes_answer = false;
    job->awaited--;
    return !job->take || job->take(job->take_context, index_of(job, peer), body, error);
}

static bool advance_login(const struct job *job, struct peer *peer, struct error *error)
{
    const struct link_start start = {.key = {job->key.bytes, sizeof job->key.bytes, false},
                                     .words = buffer_bytes(&job->words),
                                     .patience = job_patience_with_coordinator(job->request)};

    if (!login_advance(&peer->login, &job->ssh, &peer->link, error))
        return false;
    if (peer->login.stage == LOGIN_RUNNING)
        link_send_fields(&peer->link, LINK_START, link_start_fields, &start);
    return true;
}

static bool is_logging_in(const struct peer *peer)
{
    return peer->login.pid && peer->login.stage != LOGIN_RUNNING;
}

static bool exchange(struct job *job, struct peer *peer, struct error *error)
{
    enum link_message type;
    struct bytes body;

    link_flush(&peer->link);
    link_fill(&peer->link);
    if (is_logging_in(peer) && !advance_login(job, peer, error))
        return false;
    while (!is_logging_in(peer) && link_take(&peer->link, &type, &body))
        if (!take_message(job, peer, type, body, error))
            return false;
    watch_for_room(job, peer);
    if (!peer->link.has_ended)
        return true;
    if (!peer->login.pid || job->is_ending)
        return fail(error, "it has died or left the job");
    login_explain(&peer->login, error);
    return false;
}

static struct link *admit(void *context, const struct link_hello *hello, int socket, struct error *error)
{
    struct job *job = context;
    struct peer *peer = &job->peers[hello->rank];

    if (peer->member.has_joined || is_lost(peer)) {
        fail(error, "the job already has a rank %" PRId64, hello->rank);
        return NULL;
    }
    if (!take_hello(job, peer, hello, error)) {
        lose(job, peer, error);
        return NULL;
    }
    watch(job, EPOLL_CTL_ADD, socket, EPOLLIN, SOURCE_LINK, index_of(job, peer));
    return &peer->link;
}

static void handle_event(struct job *job, uint64_t data)
{
    const enum source source = (enum source)(data >> 32);
    const uint32_t index = (uint32_t)data;
    struct error error;

    if (source == SOURCE_CALLERS)
        callers_handle(job->callers, admit, job);
    else if (is_lost(&job->peers[index]))
        return;
    else if (source == SOURCE_ERRORS)
        login_read_errors(&job->peers[index].login);
    else if (!exchange(job, &job->peers[index], &error))
        lose(job, &job->peers[index], &error);
}

/* Silence counts from a heartbeat that went out, so a coordinator that was itself held up blames nobody. */
static void check_peer(struct job *job, struct peer *peer, int64_t now)
{
    if (!peer->member.has_joined) {
        if (peer->login.pid && now > peer->login.progress_at + job->login_limit)
            lose_as_hung(job, peer, "the login hangs, or asks a question: it has not ended within",
                         job->login_limit);
    } else if (peer->link.heard_at < peer->pinged_at) {
        if (now > peer->pinged_at + job->silence)
            lose_as_hung(job, peer, "it hangs, or its host is down: it has been silent for", job->silence);
    } else if (now >= peer->pinged_at + job->silence / 4) {
        peer->pinged_at = now;
        send_to(job, peer, LINK_HEARTBEAT, (struct bytes){0});
    }
}

/* Handles what happens first. Its cost follows the number of events, and not the job's size. */
static void step(struct job *job, int64_t deadline)
{
    struct pollfd fds[] = {{.fd = job->epoll, .events = POLLIN},
                           {.fd = stop_requested() ? -1 : stop_fd(), .events = POLLIN}};
    struct epoll_event events[MAX_EVENTS];

    sleep_on(fds, COUNT_OF(fds), min64(deadline, job->next_check));

    const int64_t now = now_ns();
    const int count = epoll_wait(job->epoll, events, MAX_EVENTS, 0);
    for (int i = 0; i < count; i++)
        handle_event(job, events[i].data.u64);
    if (now < job->next_check || count == MAX_EVENTS)
        return;
    job->next_check = now + CHECK_PERIOD;
    for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++)
        if (!is_lost(peer))
            check_peer(job, peer, now);
}

void job_order(struct job *job, uint32_t member, enum job_order order, const struct buffer *request)
{
    struct peer *peer = &job->peers[member];
    struct buffer body = {0};
    struct error error;

    if (is_lost(peer))
        return;
    buffer_add_number(&body, order, 1);
    buffer_add(&body, request->data, request->size);
    if (body.failed || request->failed) {
        fail(&error, "the coordinator has no memory for its order");
        lose(job, peer, &error);
    } else {
        peer->owes_answer = true;
        job->awaited++;
        send_to(job, peer, LINK_ORDER, buffer_bytes(&body));
    }
    buffer_free(&body);
}

bool job_collect(struct job *job, int64_t due, job_answer_taker *take, void *context)
{
    int64_t deadline = max64(due, now_ns()) + job->patience;
    bool is_stopping = false;

    job->take = take;
    job->take_context = context;
    while (job->awaited && now_ns() < deadline) {
        if (stop_requested() && !is_stopping) {
            is_stopping = true;
            deadline = now_ns() + STOP_GRACE;
            for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++)
                send_to(job, peer, LINK_STOP, (struct bytes){0});
        }
        step(job, deadline);
        /* Others may have been waiting for the one that was lost. */
        if (!is_stopping)
            deadline = max64(deadline, job->last_loss_at + job->patience);
    }
    job->take = NULL;
    for (struct peer *peer = job->peers; !is_stopping && job->awaited && peer < job->peers + job->size;
         peer++)
        if (peer->owes_answer)
            lose_as_hung(job, peer, "it hangs, or needs a longer --barrier-timeout than", job->patience);
    return !stop_requested();
}

static bool is_loopback(const char *address)
{
    return !strncmp(address, "127.", strlen("127.")) || !strcmp(address, "::1");
}

static bool is_beside_coordinator(const struct peer *peer)
{
    return is_loopback(peer->member.address) ||
           (*peer->member.address && !strcmp(peer->member.address, peer->sees_coordinator_at));
}

/* A member on the coordinator's host may have come by an address that no other host can reach. */
static void settle_addresses(struct job *job)
{
    const char *outside = NULL;

    for (const struct peer *peer = job->peers; !outside && peer < job->peers + job->size; peer++)
        if (*peer->sees_coordinator_at && !is_beside_coordinator(peer))
            outside = peer->sees_coordinator_at;
    for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++) {
        struct job_member *member = &peer->member;

        if (outside && is_beside_coordinator(peer))
            text_copy(member->address, sizeof member->address, outside);
        /* A command in place of ssh does not say how it got there. */
        if (!*member->address)
            text_copy(member->address, sizeof member->address, member->host);
    }
}

/* main() has raised the limit as far as it goes. */
static bool has_files_for(uint32_t count)
{
    struct rlimit files;

    return getrlimit(RLIMIT_NOFILE, &files) || files.rlim_cur >= count + OTHER_FILES;
}

struct job *job_new(const struct job_request *request, uint32_t size, struct error *error)
{
    struct job *job = calloc(1, sizeof *job);
    struct peer *peers = calloc(size, sizeof *peers);
    const int epoll = epoll_create1(EPOLL_CLOEXEC);

    if (job && peers && epoll >= 0 && sodium_init() >= 0) {
        *job =
            (struct job){.request = request, .peers = peers, .size = size, .awaited = size, .epoll = epoll};
        job->patience = job_patience_of(request);
        job->login_limit = or_default(request->barrier_timeout, max64(DEFAULT_SILENCE, 5 * request->timeout));
        /* A member that has stopped must be found before those that wait for it are blamed. */
        job->silence = min64(job->login_limit, job->patience / 2);
        for (uint32_t i = 0; i < size; i++) {
            peers[i].link = LINK_CLOSED;
            peers[i].member.local_rank = UNSET;
        }
        return job;
    }
    fail(error, "cannot set up the job: %s", strerror(errno));
    close_if_open(epoll);
    free(peers);
    free(job);
    return NULL;
}

static void begin_login(struct job *job, uint32_t index)
{
    struct peer *peer = &job->peers[index];
    struct error error;

    if (!login_start(&peer->login, &job->ssh, job->hosts->names[index], &peer->link, &error)) {
        lose(job, peer, &error);
        return;
    }
    watch(job, EPOLL_CTL_ADD, peer->link.from, EPOLLIN, SOURCE_LINK, index);
    watch(job, EPOLL_CTL_ADD, peer->login.errors, EPOLLIN, SOURCE_ERRORS, index);
    watch_for_room(job, peer);
}

static bool log_in(struct job *job, const struct host_list *hosts, bool may_prompt, struct error *error)
{
    const uint32_t at_once = (uint32_t)min64(job->size, LOGINS_AT_ONCE);

    job->hosts = hosts;
    if (may_prompt)
        job->login_limit = max64(job->login_limit, PROMPT_PATIENCE);
    for (uint32_t i = 0; i < job->size; i++)
        text_copy(job->peers[i].member.host, NAME_SIZE, host_without_user(hosts->names[i]));
    if (!has_files_for(job->size + at_once))
        return fail(error, "each host takes an open file here; raise the hard limit of ulimit -n to %u",
                    job->size + at_once + OTHER_FILES);
    job->is_short_of_files = !has_files_for(2 * job->size);
    if (!key_generate(&job->key, error) ||
        !ssh_open(&job->ssh, job->request->launch->ssh_command, may_prompt, error))
        return false;
    while (job->awaited && !stop_requested()) {
        const uint32_t waiting = job->size - job->logins_begun;

        if (waiting && job->awaited - waiting < at_once)
            begin_login(job, job->logins_begun++);
        else
            step(job, NEVER);
    }
    settle_addresses(job);
    return !stop_requested() || interrupted(error);
}

bool job_start_hosts(struct job *job, const struct host_list *hosts, struct error *error)
{
    member_add_command_line(&job->words);
    return job->words.failed ? out_of_memory(error) : log_in(job, hosts, false, error);
}

static void stop_listening(struct job *job)
{
    if (!job->callers)
        return;
    watch(job, EPOLL_CTL_DEL, callers_fd(job->callers), 0, SOURCE_CALLERS, 0);
    callers_close(job->callers);
    job->callers = NULL;
}

static void *serve_own_member(void *argument)
{
    struct job *job = argument;

    member_serve(&job->own_member, &job->is_busy);
    return NULL;
}

/* Rank 0 obeys like any other member, through a pair of sockets. */
static bool start_own_member(struct job *job, struct error *error)
{
    struct link_hello hello = member_hello(NULL);
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return fail(error, "cannot set up the job: %s", strerror(errno));
    job->peers->link = link_on(sockets[0], sockets[0]);
    job->own_member = (struct member){.request = job->request,
                                      .link = link_on(sockets[1], sockets[1]),
                                      .key = job->key,
                                      .is_with_coordinator = true};
    watch(job, EPOLL_CTL_ADD, sockets[0], EPOLLIN, SOURCE_LINK, 0);
    job->has_own_thread = thread_start(&job->own_thread, serve_own_member, job, error);
    if (!job->has_own_thread) {
        link_close(&job->own_member.link);
        return false;
    }
    hello.local_rank = job->rendezvous->local_rank;
    text_copy(hello.address, sizeof hello.address, "127.0.0.1");
    return take_hello(job, job->peers, &hello, error);
}

static bool fits_layout(const struct job *job, const struct host_list *hosts, bool is_cyclic)
{
    const size_t per_host = job->size / hosts->count;

    for (uint32_t i = 0; i < job->size; i++)
        if (job->peers[i].member.has_joined &&
            !host_is_same(job->peers[i].member.host,
                          hosts->names[is_cyclic ? i % hosts->count : i / per_host]))
            return false;
    return true;
}

/* Slurm lays tasks out in blocks or in turn, and the ranks that have joined show which. */
static void name_absent_hosts(struct job *job)
{
    const struct rendezvous *rendezvous = job->rendezvous;
    struct host_list hosts = {0};
    const bool is_even = rendezvous->slurm_hosts &&
                         host_list_read(&hosts, rendezvous->slurm_hosts, &(struct error){0}) &&
                         job->size % hosts.count == 0;
    const bool in_blocks = is_even && fits_layout(job, &hosts, false);
    const bool in_turn = is_even && fits_layout(job, &hosts, true);

    for (uint32_t i = 0; i < job->size; i++) {
        char *host = job->peers[i].member.host;

        if (*host)
            continue;
        if (rendezvous->uses_pmix)
            text_copy(host, NAME_SIZE, pmix_client_host_of(i).text);
        else if (in_blocks)
            text_copy(host, NAME_SIZE, hosts.names[i / (job->size / hosts.count)]);
        else if (in_turn)
            text_copy(host, NAME_SIZE, hosts.names[i % hosts.count]);
    }
    host_list_free(&hosts);
}

bool job_admit_ranks(struct job *job, struct rendezvous *rendezvous, struct error *error)
{
    const int64_t deadline = now_ns() + job->patience;
    struct error absence;

    job->rendezvous = rendezvous;
    if (!has_files_for(job->size + SPARE_CALLERS))
        return fail(error, "each rank takes an open file in rank 0; raise the hard limit of ulimit -n to %u",
                    job->size + SPARE_CALLERS + OTHER_FILES);
    job->callers = callers_open(rendezvous, job->size + SPARE_CALLERS, deadline, error);
    if (!job->callers)
        return false;
    watch(job, EPOLL_CTL_ADD, callers_fd(job->callers), EPOLLIN, SOURCE_CALLERS, 0);
    job->key = callers_job_key(job->callers);
    if (!start_own_member(job, error))
        return false;
    while (job->awaited && now_ns() < deadline && !stop_requested())
        step(job, deadline);
    stop_listening(job);
    if (stop_requested())
        return interrupted(error);
    if (job->awaited)
        name_absent_hosts(job);
    fail(&absence,
         "it has not joined within %s: it never started, or cannot reach TCP port %" PRId64 " of rank 0",
         show_wait((double)job->patience).text, rendezvous->port);
    for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++)
        if (!peer->member.has_joined)
            lose(job, peer, &absence);
    settle_addresses(job);
    return true;
}

static void *tend(void *argument)
{
    struct job *job = argument;

    while (!atomic_load(&job->ends_tending))
        step(job, NEVER);
    return NULL;
}

bool job_tend(struct job *job, struct error *error)
{
    job->has_tender = thread_start(&job->tender, tend, job, error);
    return job->has_tender;
}

struct job_remains job_dismiss(struct job *job, bool is_for_usage)
{
    const enum link_message end = is_for_usage ? LINK_END_FOR_USAGE : LINK_END;
    const int64_t deadline = now_ns() + END_WITHIN;

    atomic_store(&job->ends_tending, true);
    if (job->has_tender)
        pthread_join(job->tender, NULL);
    stop_listening(job);
    job->is_ending = true;
    job->awaited = 0;
    for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++) {
        if (is_lost(peer))
            continue;
        job->awaited++;
        if (peer->member.has_joined)
            send_to(job, peer, end, (struct bytes){0});
        else
            lose(job, peer, &(struct error){.status = STATUS_INTERRUPTED});
    }
    while (job->awaited && now_ns() < deadline)
        step(job, deadline);
    job->has_hung_member |= job->awaited > 0;
    for (struct peer *peer = job->peers; peer < job->peers + job->size; peer++)
        disconnect(job, peer);
    if (job->has_own_thread)
        pthread_join(job->own_thread, NULL);
    return (struct job_remains){.has_hung_member = job->has_hung_member, .has_running_thread = job->is_busy};
}

void job_free(struct job *job)
{
    ssh_close(&job->ssh);
    buffer_free(&job->words);
    close_if_open(job->epoll);
    free(job->peers);
    free(job);
}

void job_close(struct job *job)
{
    job_dismiss(job, false);
    job_free(job);
}

/* Only a single login may use the terminal: many would ask at once. */
struct job *job_open_servers(const struct job_request *request, const struct host_list *hosts,
                             struct error *error)
{
    struct job *job = job_new(request, (uint32_t)hosts->count, error);

    if (!job)
        return NULL;
    job->is_quiet = true;
    if (log_in(job, hosts, hosts->count == 1 && tcgetpgrp(STDIN_FILENO) == getpgrp(), error))
        return job;
    job_close(job);
    return NULL;
}
