/* Runs ssh, sends the program where it is lacking, and explains a login that failed. */
#include "launch/ssh.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMOTE_WANTS_COPY "rdmabench-login copy for "
#define LAST_WORDS_WITHIN (300 * MILLISECOND)
#define EXIT_WITHIN (200 * MILLISECOND)

enum { COPY_CHUNK = 128 * 1024, MAX_NOISE = 64 * 1024 };

/*
 * The braces make the shell read the whole script before it runs any, so what follows on its input is left
 * for head and for the program. The copy's folder is removed while the file is still empty and open, so that
 * nothing is left however the run ends. The arguments are this program's path, and twice its size.
 */
static const char script_form[] =
    "{\n"
    "for program in rdmabench '%s'; do\n"
    "    if \"$program\" " REMOTE_COMMAND " " JOB_VERSION " </dev/null >/dev/null 2>&1; then\n"
    "        exec \"$program\" " REMOTE_COMMAND "\n"
    "    fi\n"
    "done\n"
    "for parent in \"${TMPDIR:-/tmp}\" /tmp /var/tmp /dev/shm \"${XDG_RUNTIME_DIR:-/run}\"; do\n"
    "    folder=$(mktemp -d \"$parent/rdmabench.XXXXXX\" 2>/dev/null) || continue\n"
    "    copy=$folder/rdmabench\n"
    "    if touch \"$copy\" && chmod 700 \"$copy\" && [ -x \"$copy\" ]; then\n"
    "        exec 3>\"$copy\" 4<\"$copy\"\n"
    "        rm -rf \"$folder\"\n"
    "        printf '\\n" REMOTE_WANTS_COPY "%%s\\n' \"$(uname -m)\"\n"
    "        head -c %zu >&3 && [ \"$(wc -c </proc/self/fd/4)\" -eq %zu ] || exit\n"
    "        exec 3>&-\n"
    "        exec /proc/self/fd/4 " REMOTE_COMMAND "\n"
    "    fi\n"
    "    rm -rf \"$folder\"\n"
    "done\n"
    "echo 'no temporary folder there may hold a program; install rdmabench " PACKAGE_VERSION " there' >&2\n"
    "exit 1\n"
    "}\n";

static bool map_program(struct ssh *ssh, struct error *error)
{
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    void *program = MAP_FAILED;

    if (fd >= 0 && !fstat(fd, &status))
        program = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (program == MAP_FAILED)
        fail(error, "cannot read this program, to send it: %s", strerror(errno));
    close_if_open(fd);
    if (program == MAP_FAILED)
        return false;
    ssh->program = program;
    ssh->program_size = (size_t)status.st_size;
    return true;
}

bool ssh_open(struct ssh *ssh, const char *command, bool may_prompt, struct error *error)
{
    char path[PATH_MAX] = "";

    *ssh = (struct ssh){.may_prompt = may_prompt};
    if (!map_program(ssh, error))
        return false;
    /* On a shared file system, the host has the program at the same path. */
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0 || strchr(path, '\''))
        text_copy(path, sizeof path, "rdmabench");
    if (asprintf(&ssh->script, script_form, path, ssh->program_size, ssh->program_size) < 0)
        ssh->script = NULL;
    if (!command)
        command = may_prompt ? "ssh -T" : "ssh -T -o BatchMode=yes";
    /* The user's command is split by a shell, and the host is an argument of that shell: it stays text. */
    if (asprintf(&ssh->command, "%sexec %s \"$@\"", may_prompt ? "" : "export SSH_ASKPASS_REQUIRE=never; ",
                 command) < 0)
        ssh->command = NULL;
    if (!ssh->script || !ssh->command)
        return out_of_memory(error);
    return true;
}

void ssh_close(struct ssh *ssh)
{
    if (ssh->program)
        munmap((void *)ssh->program, ssh->program_size);
    free(ssh->command);
    free(ssh->script);
    *ssh = (struct ssh){0};
}

/*
 * Ctrl-C is the coordinator's to act on, so ssh must outlive it. In a session of its own, ssh also has no
 * terminal on which to wait for a password.
 */
static _Noreturn void become_ssh(const struct ssh *ssh, const char *host, int socket, int errors,
                                 pid_t parent)
{
    signal(SIGTERM, SIG_DFL);
    if (ssh->may_prompt)
        signal(SIGINT, SIG_IGN);
    else
        setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() == parent && dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", ssh->command, "sh", host, "sh", (char *)NULL);
    _exit(EXIT_FAILED);
}

bool login_start(struct login *login, const struct ssh *ssh, const char *host, struct link *link,
                 struct error *error)
{
    const pid_t parent = getpid();
    int sockets[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = -1;

    if (!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) && !pipe2(errors, O_CLOEXEC))
        pid = fork();
    if (pid == 0)
        become_ssh(ssh, host, sockets[1], errors[1], parent);
    if (pid < 0) {
        fail(error, "cannot start ssh: %s; raise ulimit -%c", strerror(errno), errno == EMFILE ? 'n' : 'u');
        close_if_open(sockets[0]);
        close_if_open(errors[0]);
    }
    close_if_open(sockets[1]);
    close_if_open(errors[1]);
    if (pid < 0)
        return false;
    *login = (struct login){.pid = pid, .errors = errors[0], .progress_at = now_ns()};
    set_nonblocking(login->errors);
    *link = link_on(sockets[0], sockets[0]);
    buffer_add_text(&link->out, ssh->script);
    link_flush(link);
    return true;
}

static bool take_line(struct link *link, char *line, size_t size)
{
    const uint8_t *end = link->in.size ? memchr(link->in.data, '\n', link->in.size) : NULL;

    if (!end)
        return false;
    link_text(line, size, (struct bytes){.data = link->in.data, .size = (size_t)(end - link->in.data)});
    buffer_drop(&link->in, (size_t)(end - link->in.data) + 1);
    return true;
}

static bool check_machine(const char *machine, struct error *error)
{
    struct utsname own;

    uname(&own);
    if (strcmp(own.machine, machine) != 0)
        return fail(error,
                    "its processor is %.40s, and this program is for %s; install " PACKAGE_STRING " there",
                    machine, own.machine);
    return true;
}

bool login_advance(struct login *login, const struct ssh *ssh, struct link *link, struct error *error)
{
    char line[2 * NAME_SIZE];

    /* Other lines are what the user's shell prints as it starts. */
    while (login->stage != LOGIN_RUNNING && take_line(link, line, sizeof line)) {
        if (!strcmp(line, REMOTE_IS_READY)) {
            login->stage = LOGIN_RUNNING;
            login->progress_at = now_ns();
            *login->said = '\0';
        } else if (!strncmp(line, REMOTE_WANTS_COPY, strlen(REMOTE_WANTS_COPY))) {
            if (!check_machine(line + strlen(REMOTE_WANTS_COPY), error))
                return false;
            login->stage = LOGIN_COPYING;
        }
    }
    if (login->stage != LOGIN_RUNNING && link->in.size > MAX_NOISE)
        return fail(error, "its shell prints without end; see what 'ssh HOST true' prints");
    while (login->stage == LOGIN_COPYING && !link->out.size && login->copied < ssh->program_size) {
        const size_t size = (size_t)min64(COPY_CHUNK, (int64_t)(ssh->program_size - login->copied));

        buffer_add(&link->out, ssh->program + login->copied, size);
        link_flush(link);
        login->copied += size;
        login->progress_at = now_ns();
    }
    return true;
}

void login_close_errors(struct login *login)
{
    close_if_open(login->errors);
    login->errors = -1;
}

void login_read_errors(struct login *login)
{
    char chunk[sizeof login->said / 2];
    const ssize_t count = read(login->errors, chunk, sizeof chunk - 1);
    const size_t length = strlen(login->said);

    if (count == 0)
        login_close_errors(login);
    if (count <= 0)
        return;
    chunk[count] = '\0';
    if (length + (size_t)count >= sizeof login->said)
        text_copy(login->said, sizeof login->said, login->said + count);
    text_append(login->said, sizeof login->said, "%s", chunk);
}

/* The last line that is not empty, without its full stop. */
static const char *last_line(char *text)
{
    size_t length = strlen(text);

    while (length && strchr(" .\r\n", text[length - 1]))
        text[--length] = '\0';

    char *line = strrchr(text, '\n');
    line = line ? line + 1 : text;
    text_clean(line);
    return line;
}

static const char *remedy_for(const char *said)
{
    static const struct {
        const char *sign, *remedy;
    } remedies[] = {
        {"Permission denied (", "; it needs a login without a password, as ssh-copy-id sets up"},
        {"Host key verification failed", "; log in to it once by hand, or add its key with ssh-keyscan"},
        {"libibverbs.so",
         "; install rdma-core there: ibverbs-providers and librdmacm1, or libibverbs and librdmacm"},
        {"librdmacm.so", "; install librdmacm1 or librdmacm there"},
        {"shared libraries",
         "; install that library there, or use the portable rdmabench, which needs only rdma-core"},
        {"GLIBC_",
         "; install " PACKAGE_STRING " there, or use the portable rdmabench, which needs only glibc 2.28"},
    };

    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (strstr(said, remedies[i].sign))
            return remedies[i].remedy;
    return NULL;
}

void login_explain(struct login *login, struct error *error)
{
    static const char copy_name[] = "/proc/self/fd/4: ";
    const int64_t deadline = now_ns() + LAST_WORDS_WITHIN;

    while (login->errors >= 0 && now_ns() < deadline && sleep_on_one(login->errors, POLLIN, deadline))
        login_read_errors(login);

    const char *said = last_line(login->said);
    if (strstr(said, copy_name))
        said = strstr(said, copy_name) + strlen(copy_name);

    const char *remedy = remedy_for(said);
    if (login->stage == LOGIN_RUNNING)
        fail(error, "it has died, or ssh has lost it%s%.300s", *said ? ": " : "", said);
    else if (login->stage == LOGIN_COPYING)
        fail(error, "the copy of this program does not run there%s%.300s%s", *said ? ": " : "", said,
             remedy ? remedy : "; install " PACKAGE_STRING " there");
    else
        fail(error, "cannot log in: %.300s%s", *said ? said : "ssh ended without a word",
             remedy ? remedy : "");
}

void login_end(struct login *login, const struct ssh *ssh)
{
    const int64_t deadline = now_ns() + EXIT_WITHIN;

    if (!login->pid)
        return;
    /* Its session also holds what a wrapper has started. SIGTERM lets a prompt put the terminal right. */
    kill(login->pid, SIGTERM);
    if (!ssh->may_prompt)
        kill(-login->pid, SIGTERM);
    while (!waitpid(login->pid, NULL, WNOHANG)) {
        if (now_ns() >= deadline) {
            kill(ssh->may_prompt ? login->pid : -login->pid, SIGKILL);
            waitpid(login->pid, NULL, 0);
            break;
        }
        sleep_on(NULL, 0, now_ns() + MILLISECOND);
    }
    login_close_errors(login);
    login->pid = 0;
}
