/* Writes the server's log without ever blocking, and counts the faults that repeat. */
#include "server/log.h"

#include "util/clock.h"
#include "util/text.h"
#include "util/wait.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define REPEAT_WINDOW (10 * SECOND)

/* A pipe that reports room takes PIPE_BUF bytes without blocking. */
static void print(int fd, int64_t *dropped, const char *text, int64_t repeats)
{
    struct pollfd output = {.fd = fd, .events = POLLOUT};
    const struct phrase time = utc_now();
    char lines[PIPE_BUF] = "";

    if (*dropped)
        text_append(lines, sizeof lines, "%s the log was not being read, and lost %" PRId64 " line%s\n",
                    time.text, *dropped, plural(*dropped));
    text_append(lines, sizeof lines, "%s %s", time.text, text);
    if (repeats)
        text_append(lines, sizeof lines, " (%" PRId64 " more time%s)", repeats, plural(repeats));
    text_append(lines, sizeof lines, "\n");
    sleep_on(&output, 1, 0);
    if (output.revents == POLLOUT && write(fd, lines, strlen(lines)) > 0)
        *dropped = 0;
    else
        (*dropped)++;
}

void log_event(struct log *log, const char *format, ...)
{
    char text[LOG_LINE];
    va_list arguments;

    if (log->hides_events)
        return;
    va_start(arguments, format);
    text_format_clean(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&log->lock);
    print(STDOUT_FILENO, &log->dropped_events, text, 0);
    pthread_mutex_unlock(&log->lock);
}

static void flush_fault(struct log *log, struct logged_fault *fault)
{
    if (fault->repeats)
        print(STDERR_FILENO, &log->dropped_faults, fault->text, fault->repeats);
    *fault = (struct logged_fault){0};
}

static void record_fault(struct log *log, const char *text)
{
    struct logged_fault *oldest = log->recent;

    for (struct logged_fault *fault = log->recent; fault < log->recent + RECENT_FAULTS; fault++) {
        if (!strcmp(fault->text, text)) {
            fault->repeats++;
            return;
        }
        if (fault->since < oldest->since)
            oldest = fault;
    }
    flush_fault(log, oldest);
    text_copy(oldest->text, sizeof oldest->text, text);
    oldest->since = now_ns();
    print(STDERR_FILENO, &log->dropped_faults, text, 0);
}

void log_fault(struct log *log, const char *format, ...)
{
    char text[LOG_LINE];
    va_list arguments;

    if (log->hides_faults)
        return;
    va_start(arguments, format);
    text_format_clean(text, sizeof text, format, arguments);
    va_end(arguments);
    error_rewrite(text, sizeof text);
    log_flush(log, now_ns());
    pthread_mutex_lock(&log->lock);
    record_fault(log, text);
    pthread_mutex_unlock(&log->lock);
}

int64_t log_flush(struct log *log, int64_t now)
{
    int64_t next = NEVER;

    pthread_mutex_lock(&log->lock);
    for (struct logged_fault *fault = log->recent; fault < log->recent + RECENT_FAULTS; fault++)
        if (now - fault->since >= REPEAT_WINDOW)
            flush_fault(log, fault);
        else if (fault->repeats)
            next = min64(next, fault->since + REPEAT_WINDOW);
    pthread_mutex_unlock(&log->lock);
    return next;
}
