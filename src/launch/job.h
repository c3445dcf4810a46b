/* A job: one coordinator, and members on many hosts that obey its orders, whichever launcher started them. */
/*
 * Every process of a job has the same command line and calls job_run(). With --hosts, the user's process is
 * the coordinator, and ssh starts one member on each host. Under another launcher every process is a member,
 * and rank 0 is the coordinator as well. Members talk only to the coordinator, over TCP or through ssh.
 */
#ifndef LAUNCH_JOB_H
#define LAUNCH_JOB_H

#include "ctrl/key.h"
#include "launch/host_list.h"
#include "launch/launch.h"
#include "util/buffer.h"
#include "util/error.h"

enum job_order {
    ORDER_START_SERVER, /* launch/far_server.c */
    ORDER_CHECK_HOST,   /* cmd/check */
    ORDER_SEARCH_LINKS, /* cmd/accept */
    ORDER_LIST_PORTS,   /* this and the rest: cmd/mesh */
    ORDER_SERVE,
    ORDER_PREPARE,
    ORDER_RUN,
};

/* What the coordinator knows of a member. */
struct job_member {
    char host[NAME_SIZE];    /* as --hosts lists it, or else as it calls itself */
    char address[NAME_SIZE]; /* of its host, on the network that carries the job; or else its name */
    int64_t local_rank;      /* as its launcher counts, or UNSET */
    bool has_joined;
    struct error loss; /* once set, it has left the job or never joined, and the user has been told */
};

/* An order, as its member sees it. */
struct job_task {
    enum job_order order;
    struct bytes request;
    struct buffer answer;
    const struct key *key; /* fresh, and known to every member of this job alone */
};

struct job;

struct job_request {
    const struct launch_options *launch;
    const struct key *key;            /* of --key-file, or NULL */
    int64_t timeout, barrier_timeout; /* as given, or UNSET */
    const struct error *usage;        /* NULL, or what is wrong with this process's command line */

    /* The coordinator's part. It begins when every member has joined or is lost. */
    enum exit_code (*coordinate)(struct job *job, void *context);
    void (*on_failure)(void *context,
                       const struct error *cause); /* prints why it cannot begin; may be NULL */
    void *coordinator_context;

    /*
     * A member's part, one order at a time, each on a thread of its own. If it fails, the member is lost with
     * that cause. `leave` may be NULL; it is called last, unless an order is still running.
     */
    bool (*obey)(void *context, struct job_task *task, struct error *error);
    void (*leave)(void *context);
    void *member_context;
};

/*
 * It prints every failure of its own, and catches the signals to stop. The coordinator's exit status is the
 * job's: the other processes give 0, lest their launcher end the job before the coordinator has. Only wrong
 * usage, where nothing was measured, is the status of all.
 */
enum exit_code job_run(const struct job_request *request);

/* The rest is for the coordinator. */

uint32_t job_size(const struct job *job);
const struct job_member *job_member(const struct job *job, uint32_t member);

/* Whether each member stands for a whole host, as with --hosts, and not for one rank of a launcher. */
bool job_has_whole_hosts(const struct job *job);

/* How long a late member is waited for. */
int64_t job_patience(const struct job *job);

/* Nothing is sent to a member that is lost. Give each at most one order before job_collect(). */
void job_order(struct job *job, uint32_t member, enum job_order order, const struct buffer *request);

/* The answer lasts until it returns. If it fails, the member is lost with that cause. */
typedef bool job_answer_taker(void *context, uint32_t member, struct bytes answer, struct error *error);

/*
 * Takes answers as they come, until every member that has an order has answered or is lost. The patience is
 * counted from the time `due`. After a request to stop, the members are asked to stop, and have a moment to
 * answer. False from then on. The taker may be NULL.
 */
bool job_collect(struct job *job, int64_t due, job_answer_taker *take, void *context);

/* For launch/far_server.c: a job of these hosts, whose members have no command line. It prints no loss. */
struct job *job_open_servers(const struct job_request *request, const struct host_list *hosts,
                             struct error *error);
const struct key *job_key(const struct job *job);

/* Keeps the members alive from a thread, until the job is closed. */
bool job_tend(struct job *job, struct error *error);
void job_close(struct job *job);

#endif
