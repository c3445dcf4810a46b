#include "server/log.h"

#include "util/clock.h"
#include "util/text.h"
#include "util/wait.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define REPEAT_WINDOW (10 * SECOND)

static void print(FILE *to, const char *text, int64_t repeats)
{
    const struct phrase count = phrase(" (%" PRId64 " more time%s)", repeats, plural(repeats));

    fprintf(to, "%s %s%s\n", utc_now().text, text, repeats ? count.text : "");
    fflush(to);
}

void log_event(struct log *log, const char *format, ...)
{
    char text[LOG_LINE];
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!log->hides_events)
        print(stdout, text, 0);
}

static void flush_fault(struct logged_fault *fault)
{
    if (fault->repeats)
        print(stderr, fault->text, fault->repeats);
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
    flush_fault(oldest);
    text_copy(oldest->text, sizeof oldest->text, text);
    oldest->since = now_ns();
    print(stderr, text, 0);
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
            flush_fault(fault);
        else if (fault->repeats)
            next = min64(next, fault->since + REPEAT_WINDOW);
    pthread_mutex_unlock(&log->lock);
    return next;
}
