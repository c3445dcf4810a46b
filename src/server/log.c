#include "server/log.h"

#include "util/clock.h"
#include "util/text.h"
#include "util/wait.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FOLD_TIME (10 * SECOND)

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

static void forget(struct fault *fault)
{
    if (fault->repeats)
        print(stderr, fault->text, fault->repeats);
    *fault = (struct fault){0};
}

static void remember(struct log *log, const char *text)
{
    struct fault *oldest = log->recent;

    for (struct fault *fault = log->recent; fault < log->recent + LOG_MEMORY; fault++) {
        if (!strcmp(fault->text, text)) {
            fault->repeats++;
            return;
        }
        oldest = fault->since < oldest->since ? fault : oldest;
    }
    forget(oldest);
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
    remember(log, text);
    pthread_mutex_unlock(&log->lock);
}

int64_t log_flush(struct log *log, int64_t now)
{
    int64_t next = NEVER;

    pthread_mutex_lock(&log->lock);
    for (struct fault *fault = log->recent; fault < log->recent + LOG_MEMORY; fault++)
        if (now - fault->since >= FOLD_TIME)
            forget(fault);
        else if (fault->repeats)
            next = min64(next, fault->since + FOLD_TIME);
    pthread_mutex_unlock(&log->lock);
    return next;
}
