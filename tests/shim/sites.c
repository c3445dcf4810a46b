/* Tells the program's call sites apart, lists them, and fails the chosen one. */
#include "shim.h"

#include <errno.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { FRAMES = 6, SITE_SIZE = 96 };

static const char *program_base, *list_path, *chosen;
static __thread bool is_inside;

bool is_in_program(const void *address)
{
    Dl_info info;

    return program_base && dladdr(address, &info) && info.dli_fbase == program_base;
}

__attribute__((constructor)) static void start(void)
{
    void *unused;
    Dl_info info;

    list_path = getenv("SHIM_LIST");
    chosen = getenv("SHIM_FAIL");
    if (!list_path && !chosen)
        return;
    backtrace(&unused, 1);                      /* loads the unwinder, which allocates */
    dladdr((void *)getauxval(AT_ENTRY), &info); /* NOLINT(performance-no-int-to-ptr) */
    program_base = info.dli_fbase;
}

/* The function that made the call and its caller, since one helper allocates for many places. */
static void name_site(char *site, const char *function, const void *caller)
{
    void *frames[FRAMES];
    const int count = backtrace(frames, FRAMES);
    const char *outer = program_base;

    for (int i = 0; i + 1 < count; i++)
        if (frames[i] == caller && is_in_program(frames[i + 1]))
            outer = frames[i + 1];
    snprintf(site, SITE_SIZE, "%s %#tx %#tx", function, (const char *)caller - program_base,
             outer - program_base);
}

bool must_fail(const char *function, const void *caller, int cause)
{
    static atomic_bool has_failed;
    char site[SITE_SIZE];

    if (is_inside || !is_in_program(caller))
        return false;
    is_inside = true;
    name_site(site, function, caller);
    FILE *list = list_path ? fopen(list_path, "ae") : NULL;
    if (list) {
        fprintf(list, "%s\n", site);
        fclose(list);
    }
    const bool fails = chosen && !strcmp(site, chosen) && !atomic_exchange(&has_failed, true);
    if (fails) {
        dprintf(STDERR_FILENO, "shim: failing %s\n", site);
        errno = cause;
    }
    is_inside = false;
    return fails;
}
