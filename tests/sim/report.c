/* Settings in, violations and the exit line out. */
#include "simnic.h"

#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum { VIOLATIONS_EXPLAINED = 10 };

struct settings settings;
struct counts counts;

/* ASan refuses to start behind a preloaded library unless told that this is intended. */
__attribute__((no_sanitize_address)) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

void give_up(const char *what)
{
    fprintf(stderr, "simnic cannot run: %s (%s)\n", what, strerror(errno));
    abort();
}

static const char *text(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static double number(const char *name, const char *fallback)
{
    char *rest;
    const double value = strtod(text(name, fallback), &rest);
    errno = EINVAL;
    require(!*rest && value >= 0, name);
    return value;
}

static uint64_t whole(const char *name)
{
    return (uint64_t)number(name, "0");
}

static void read_stall_list(const char *path)
{
    FILE *file = fopen(path, "re");
    require(file, path);
    for (char line[32]; fgets(line, sizeof line, file);) {
        settings.stall_list_ns =
            reallocarray(settings.stall_list_ns, settings.stall_list_length + 1, sizeof(uint64_t));
        require(settings.stall_list_ns, "reallocarray");
        settings.stall_list_ns[settings.stall_list_length++] = strtoul(line, NULL, 10);
    }
    fclose(file);
}

void read_settings(struct arena *arena)
{
    const char *mode = text("SIMNIC_MODE", "copy");
    settings.net = strdup(text("SIMNIC_NET", ""));
    settings.moves_data = !strcmp(mode, "copy");
    settings.timed = !strcmp(mode, "timed");
    settings.delay_us = number("SIMNIC_DELAY_US", "5");
    settings.gbps = number("SIMNIC_GBPS", "100");
    settings.slow_qp = (uint64_t)number("SIMNIC_SLOW_QP", "0");
    settings.slow_qp_us = number("SIMNIC_SLOW_QP_US", "0");
    settings.stall_us = number("SIMNIC_STALL_US", "0");
    settings.stall_every = whole("SIMNIC_STALL_EVERY");
    if (text("SIMNIC_STALL_LIST", NULL))
        read_stall_list(text("SIMNIC_STALL_LIST", ""));
    settings.pause_every = whole("SIMNIC_PAUSE_EVERY");
    settings.pause_us = whole("SIMNIC_PAUSE_US");
    settings.signal = whole("SIMNIC_SIGNAL");
    settings.signal_at = whole("SIMNIC_SIGNAL_AT");
    settings.route_us = whole("SIMNIC_ROUTE_US");
    settings.create_qp_us = whole("SIMNIC_CREATE_QP_US");
    settings.register_us = whole("SIMNIC_REGISTER_US");
    settings.deregister_us = whole("SIMNIC_DEREGISTER_US");
    settings.copy_below = whole("SIMNIC_COPY_BELOW");
    settings.nap = whole("SIMNIC_NAP");
    settings.nap_after = (uint64_t)number("SIMNIC_NAP_AFTER", "100");
    settings.part_id = whole("SIMNIC_PART_ID");
    settings.two_lanes = whole("SIMNIC_TWO_LANES");
    settings.ports = 1 + (whole("SIMNIC_DUAL_PORT") != 0);
    settings.no_dmabuf = whole("SIMNIC_NO_DMABUF");
    settings.test_cm_qps = !strcmp(text("SIMNIC_FAULT_ON", ""), "cm");
    settings.drop_every = whole("SIMNIC_FAULT_DROP_EVERY");
    settings.flip.at = whole("SIMNIC_FAULT_FLIP");
    settings.stale.at = whole("SIMNIC_FAULT_STALE");
    settings.cut.at = whole("SIMNIC_FAULT_CUT");
    arena->short_receive.at = whole("SIMNIC_FAULT_SHORT");
    arena->empty_receive.at = whole("SIMNIC_FAULT_EMPTY");
    arena->bad_status.at = whole("SIMNIC_FAULT_STATUS");
    require(settings.moves_data || settings.timed || !strcmp(mode, "null"), "SIMNIC_MODE");
}

int violation(int error, const char *format, ...)
{
    if (counts.violations++ < VIOLATIONS_EXPLAINED) {
        char message[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        fprintf(stderr, "simnic violation: %s\n", message);
    }
    return error;
}

bool fault_fires(struct fault *fault)
{
    return fault->at && ++fault->seen == fault->at;
}

void *new_object(size_t size)
{
    void *object = calloc(1, size);
    require(object, "calloc");
    counts.objects++;
    return object;
}

int free_object(void *object)
{
    counts.objects--;
    free(object);
    return 0;
}

void *fail_with(int error)
{
    errno = error;
    return NULL;
}

static uint64_t faults_fired(void)
{
    const struct fault *const all[] = {&settings.flip,
                                       &settings.stale,
                                       &settings.cut,
                                       &self.arena->short_receive,
                                       &self.arena->empty_receive,
                                       &self.arena->bad_status};
    uint64_t fired = counts.faults;
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        fired += all[i]->at && all[i]->seen >= all[i]->at;
    return fired;
}

/* getrusage would also count what the process held before its exec. */
static uint64_t peak_kib(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    uint64_t peak = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", 6))
            peak = strtoul(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return peak;
}

__attribute__((destructor)) static void print_exit_line(void)
{
    if (!self.arena || self.arena->pid != getpid())
        return;
    char link[320] = "";
    if (settings.timed)
        describe_link(link, sizeof link);
    /* Where both streams share a file, this line must not land in the middle of another. */
    fflush(stdout);
    const char *path = text("SIMNIC_LOG", NULL);
    FILE *log = path ? fopen(path, "ae") : NULL;
    fprintf(log ? log : stderr,
            "simnic: wrs=%lu doorbells=%lu signalled=%lu inlined=%lu extended_wrs=%lu bytes=%lu recvs=%lu "
            "rnr=%lu dropped=%lu faults=%lu peak_kib=%lu thread_domains=%lu violations=%lu leaked=%lu%s\n",
            counts.wrs, counts.doorbells, counts.signalled, counts.inlined, counts.extended_wrs, counts.bytes,
            counts.recvs, counts.rnr, counts.dropped, faults_fired(), peak_kib(), counts.thread_domains,
            counts.violations, counts.objects, link);
    if (log)
        fclose(log);
}

int uname(struct utsname *name)
{
    const int result = (int)syscall(SYS_uname, name);

    if (!result && text("SIMNIC_HOST", NULL))
        snprintf(name->nodename, sizeof name->nodename, "%s", text("SIMNIC_HOST", ""));
    return result;
}
