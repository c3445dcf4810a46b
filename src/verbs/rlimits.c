/* Raises the limits of the process, and names the one that made a call fail. */
#include "verbs/rlimits.h"

#include "util/units.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void rlimits_raise(void)
{
    static const int resources[] = {RLIMIT_MEMLOCK, RLIMIT_NOFILE};
    struct rlimit limit;

    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (!getrlimit((__rlimit_resource_t)resources[i], &limit)) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit((__rlimit_resource_t)resources[i], &limit);
        }
}

static bool may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];

    return !syscall(SYS_capget, &header, sets) && (sets[0].effective & 1U << CAP_IPC_LOCK);
}

int64_t memlock_limit(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= INT64_MAX || may_lock_any_amount()
               ? UNSET
               : (int64_t)limit.rlim_cur;
}

double physical_memory(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

void explain_resource(const char *what, int cause, double bytes_wanted, struct error *error)
{
    const int64_t limit = memlock_limit();

    if ((cause == ENOMEM || cause == EPERM || cause == EAGAIN) && limit != UNSET)
        fail(error, "cannot pin memory for %s: %s are wanted and the memlock limit is %s; " MEMLOCK_REMEDY,
             what, show_bytes(bytes_wanted).text, show_bytes((double)limit).text);
    else if (cause == EOPNOTSUPP)
        unsupported(error, "the device does not support %s", what);
    else if (cause == EMFILE)
        fail(error, "cannot set up %s: %s; raise ulimit -n", what, strerror(cause));
    else if (cause == ENOMEM)
        fail(error, "cannot set up %s: %s; the device or the host is out of room, so ask for less", what,
             strerror(cause));
    else if (cause)
        fail(error, "cannot set up %s: %s", what, strerror(cause));
    else
        fail(error, "cannot set up %s, and the device's library gives no reason; see dmesg", what);
}
