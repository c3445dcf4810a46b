/* A member's side of a job: it obeys orders, and ends when the coordinator does. */
#ifndef LAUNCH_MEMBER_H
#define LAUNCH_MEMBER_H

#include "launch/job.h"
#include "launch/link.h"

struct member {
    const struct job_request *request;
    struct link link;
    struct key key;
    int64_t patience;         /* with a silent coordinator */
    bool is_with_coordinator; /* in one process */
};

enum member_end {
    MEMBER_DISMISSED,
    MEMBER_DISMISSED_FOR_USAGE, /* a command line is wrong, and the coordinator has said how */
    MEMBER_ORPHANED,            /* the coordinator has gone without a word */
};

enum exit_code member_exit_code(enum member_end end);

/* With this process's version and host name. The usage may be NULL. */
struct link_hello member_hello(const struct error *usage);

/* Obeys until the job ends, and closes the link. If *is_busy is then set, a thread still runs: use _exit. */
enum member_end member_serve(struct member *member, bool *is_busy);

/* Whether ssh has started this process, and if so its part in the job. */
bool member_is_remote(void);
enum exit_code member_run_remote(const struct job_request *request);

/* The command line that launch_init() has noted, each word with its NUL. */
void member_add_command_line(struct buffer *words);

#endif
