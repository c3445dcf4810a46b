/* One login through ssh, which starts this very program on a host and leaves a link to it. */
/*
 * The remote command is always `sh`, and a script on its standard input does the rest. So no login shell and
 * no wrapper of ssh has anything to unquote. The script runs the host's own rdmabench if that is of this
 * version, and otherwise asks for a copy.
 */
#ifndef LAUNCH_SSH_H
#define LAUNCH_SSH_H

#include "launch/link.h"

#include <sys/types.h>

/* The hidden command that the script runs, and the line with which that begins its output. */
#define REMOTE_COMMAND "--remote"
#define REMOTE_IS_READY "rdmabench-login ready"

/* What all logins of a job share. */
struct ssh {
    char *command, *script;
    const uint8_t *program;
    size_t program_size;
    bool may_prompt; /* on the terminal, for a password or about a new host key */
};

enum login_stage { LOGIN_CONNECTING, LOGIN_COPYING, LOGIN_RUNNING };

/* It starts zeroed. */
struct login {
    enum login_stage stage;
    pid_t pid;
    int errors; /* ssh's standard error, which is also the far program's; valid while there is a pid */
    size_t copied;
    int64_t progress_at;
    char said[ERROR_SIZE]; /* the end of what came on `errors` */
};

/* The command is that of --ssh-command, or NULL. Close it even on failure. */
bool ssh_open(struct ssh *ssh, const char *command, bool may_prompt, struct error *error);
void ssh_close(struct ssh *ssh);

/* The ssh process ends with the thread that calls this. */
bool login_start(struct login *login, const struct ssh *ssh, const char *host, struct link *link,
                 struct error *error);

/* Acts on what the link has read or written, until the stage is LOGIN_RUNNING. Then it carries messages. */
bool login_advance(struct login *login, const struct ssh *ssh, struct link *link, struct error *error);

/* Reads what is waiting on `errors`, and closes that at its end. */
void login_read_errors(struct login *login);
void login_close_errors(struct login *login);

/* Why the link has ended, with the remedy. */
void login_explain(struct login *login, struct error *error);

/* Ends the ssh process, if there is one. */
void login_end(struct login *login, const struct ssh *ssh);

#endif
