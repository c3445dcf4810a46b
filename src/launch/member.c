/* Obeys a coordinator's orders, and is the entry point of a process that ssh has started. */
#include "launch/member.h"

#include "launch/far_server.h"
#include "launch/host_list.h"
#include "launch/rendezvous.h"
#include "launch/ssh.h"
#include "util/clock.h"
#include "util/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STOPPED_ALONE "a signal has stopped it"
#define LEAVE_WITHIN (4 * SECOND)
#define START_WITHIN (60 * SECOND)

/* The work at hand runs on a thread of its own, so that heartbeats go on and the job's end is noticed. */
struct work {
    const struct job_request *request;
    struct buffer order;
    struct job_task task;
    struct error error;
    bool is_running, ok;
    bool was_told_to_stop;
    pthread_t thread;
    int waker;
};

/* What a process that ssh has started is told first. Without that, only the command line is set. */
static struct {
    bool is_remote;
    struct member member;
    struct buffer text, words;
    char **command_line;
} process;

struct link_hello member_hello(const struct error *usage)
{
    struct link_hello hello = {.version = JOB_VERSION, .local_rank = UNSET};

    text_copy(hello.host, sizeof hello.host, own_host_name().text);
    if (usage)
        text_copy(hello.usage, sizeof hello.usage, usage->text);
    return hello;
}

static void *obey(void *argument)
{
    struct work *work = argument;

    work->ok = work->request->obey(work->request->member_context, &work->task, &work->error);
    if (work->ok && (work->task.answer.failed || work->task.answer.size > MAX_LINK_MESSAGE))
        work->ok = fail(&work->error, "its answer is too large; ask for fewer rows at a time");
    waker_signal(work->waker);
    return NULL;
}

static void *leave(void *argument)
{
    const struct work *work = argument;

    work->request->leave(work->request->member_context);
    waker_signal(work->waker);
    return NULL;
}

static bool begin_order(struct work *work, const struct member *member, struct bytes body)
{
    if (work->is_running || !work->request->obey || !body.size)
        return protocol_error(&work->error, "it got an order that it did not expect");
    work->order.size = 0;
    buffer_add(&work->order, body.data, body.size);
    if (work->order.failed)
        return out_of_memory(&work->error);
    work->task = (struct job_task){.request = buffer_bytes(&work->order), .key = &member->key};
    work->task.order = (enum job_order)bytes_take_number(&work->task.request, 1);
    work->is_running = thread_start(&work->thread, obey, work, &work->error);
    return work->is_running;
}

static bool has_finished(struct work *work, int64_t deadline)
{
    struct pollfd fd = {.fd = work->waker, .events = POLLIN};

    do
        sleep_on(&fd, 1, deadline);
    while (!fd.revents && now_ns() < deadline);
    if (!fd.revents)
        return false;
    waker_clear(work->waker);
    pthread_join(work->thread, NULL);
    work->is_running = false;
    return true;
}

static void send_answer(struct work *work, struct member *member)
{
    /* Work that this member alone has cut short would pass for the whole job's interruption. */
    if (stop_requested() && !work->was_told_to_stop && !member->is_with_coordinator)
        work->ok = fail(&work->error, STOPPED_ALONE);
    if (work->ok)
        link_send(&member->link, LINK_ANSWER, buffer_bytes(&work->task.answer));
    else
        link_send_text(&member->link, LINK_REFUSAL, work->error.text);
    buffer_free(&work->task.answer);
}

/* False once the coordinator has ended the job, and then *end says how. */
static bool take_messages(struct work *work, struct member *member, enum member_end *end)
{
    enum link_message type;
    struct bytes body;

    while (link_take(&member->link, &type, &body)) {
        if (type == LINK_END || type == LINK_END_FOR_USAGE) {
            *end = type == LINK_END ? MEMBER_DISMISSED : MEMBER_DISMISSED_FOR_USAGE;
            return false;
        }
        if (type == LINK_HEARTBEAT)
            link_send(&member->link, LINK_HEARTBEAT, (struct bytes){0});
        work->was_told_to_stop |= type == LINK_STOP;
        if (type == LINK_STOP && !stop_requested())
            raise(SIGTERM);
        if (type == LINK_ORDER && !begin_order(work, member, body))
            link_send_text(&member->link, LINK_REFUSAL, work->error.text);
    }
    return true;
}

static enum member_end obey_until_end(struct work *work, struct member *member)
{
    struct link *link = &member->link;
    bool has_resigned = member->is_with_coordinator;
    enum member_end end;

    for (;;) {
        if (!take_messages(work, member, &end))
            return end;
        if (link->has_ended || (!member->is_with_coordinator && now_ns() > link->heard_at + member->patience))
            return MEMBER_ORPHANED;
        if (work->is_running && has_finished(work, 0))
            send_answer(work, member);
        if (stop_requested() && !work->is_running && !has_resigned) {
            link_send_text(link, LINK_REFUSAL, STOPPED_ALONE);
            has_resigned = true;
        }

        int other = has_resigned ? -1 : stop_fd();
        if (work->is_running)
            other = work->waker;
        link_wait(link, other, member->is_with_coordinator ? NEVER : link->heard_at + member->patience + 1);
    }
}

enum member_end member_serve(struct member *member, bool *is_busy)
{
    static struct work work; /* it may have to outlive this call */
    enum member_end end = MEMBER_DISMISSED;

    work = (struct work){.request = member->request};
    if (waker_open(&work.waker, &work.error))
        end = obey_until_end(&work, member);
    else
        link_send_text(&member->link, LINK_REFUSAL, work.error.text);
    if (!work.is_running && work.request->leave && work.waker >= 0) {
        work.is_running = thread_start(&work.thread, leave, &work, &work.error);
        if (work.is_running)
            has_finished(&work, now_ns() + LEAVE_WITHIN);
    }
    *is_busy = work.is_running;
    if (!work.is_running) {
        buffer_free(&work.order);
        close_if_open(work.waker);
    }
    link_close(&member->link);
    return end;
}

enum exit_code member_exit_code(enum member_end end)
{
    static const enum exit_code codes[] = {[MEMBER_DISMISSED] = EXIT_DONE,
                                           [MEMBER_DISMISSED_FOR_USAGE] = EXIT_USAGE,
                                           [MEMBER_ORPHANED] = EXIT_FAILED};

    return codes[end];
}

bool member_is_remote(void)
{
    return process.is_remote;
}

bool launch_is_first(const struct launch_options *options)
{
    return !process.is_remote && (options->hosts || rendezvous_rank(options) <= 0);
}

enum exit_code member_run_remote(const struct job_request *request)
{
    struct link_hello hello = member_hello(request->usage);
    const char *connection = getenv("SSH_CONNECTION");
    bool is_busy;

    if (connection)
        sscanf(connection, "%63s %*s %63s", hello.coordinator_address, hello.address);
    process.member.request = request;
    link_send_fields(&process.member.link, LINK_HELLO, link_hello_fields, &hello);

    const enum exit_code code = member_exit_code(member_serve(&process.member, &is_busy));
    if (is_busy)
        _exit((int)code);
    return code;
}

void member_add_command_line(struct buffer *words)
{
    for (char *const *word = process.command_line; word && *word; word++)
        buffer_add(words, *word, strlen(*word) + 1);
}

/* Standard input and output become the link, and what the program prints goes to standard error. */
static bool open_link_through_ssh(struct link *link)
{
    const int from = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), to = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

    if (from < 0 || to < 0 || !freopen("/dev/null", "r", stdin) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return false;
    *link = link_on(from, to);
    buffer_add_text(&link->out, "\n" REMOTE_IS_READY "\n");
    link_flush(link);
    return true;
}

static bool receive_start(struct error *error)
{
    struct member *member = &process.member;
    struct link_start start;
    enum link_message type;
    struct bytes body;

    if (!open_link_through_ssh(&member->link) ||
        !link_await(&member->link, now_ns() + START_WITHIN, &type, &body) || type != LINK_START)
        return fail(error, REMOTE_COMMAND " is for --ssh and --hosts to call");
    if (!tlv_decode(body, link_start_fields, &start, error))
        return false;
    if (start.key.size != sizeof member->key.bytes ||
        (start.words.size && start.words.data[start.words.size - 1]))
        return protocol_error(error, "the job's key or command line is cut short");
    memcpy(member->key.bytes, start.key.data, start.key.size);
    member->patience = start.patience;
    buffer_add(&process.text, start.words.data, start.words.size);
    for (size_t at = 0; at < process.text.size; at += strlen((char *)process.text.data + at) + 1)
        buffer_add(&process.words, &(char *){(char *)process.text.data + at}, sizeof(char *));
    buffer_add(&process.words, &(char *){NULL}, sizeof(char *));
    if (process.text.failed || process.words.failed)
        return out_of_memory(error);
    return true;
}

bool launch_init(int *count, char ***words, enum exit_code *code)
{
    struct error error;

    process.command_line = *words;
    if (*count < 2 || strcmp((*words)[1], REMOTE_COMMAND) != 0)
        return true;
    if (*count > 2) {
        *code = strcmp((*words)[2], JOB_VERSION) ? EXIT_FAILED : EXIT_DONE;
        return false;
    }
    process.is_remote = true;
    prctl(PR_SET_NAME, PACKAGE_NAME); /* a copy is started by the number of its descriptor */
    stop_signals_init();
    if (!receive_start(&error)) {
        print_error("%s", error.text);
        *code = EXIT_USAGE;
        return false;
    }
    if (!process.text.size) {
        *code = far_server_run();
        return false;
    }
    *words = (char **)process.words.data;
    *count = (int)(process.words.size / sizeof(char *)) - 1;
    return true;
}
