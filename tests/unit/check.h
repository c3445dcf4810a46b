#ifndef UNIT_CHECK_H
#define UNIT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* util/error.h has its own */

#include "util/base.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test(name)
#define RUN_CASES(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest cases[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(cases, NULL, NULL); \
    }

__attribute__((noreturn))
PRINTF_LIKE(3) static inline void stop_test(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s:%d: ", file, line);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

/* Unlike cmocka's assertions, it can name the row of a table that failed. */
#define expect(condition, ...) ((condition) ? (void)0 : stop_test(__FILE__, __LINE__, __VA_ARGS__))
#define expect_part(text, part) expect(strstr(text, part), "'%s' is not in '%s'", part, text)
#define expect_ok(call, error) expect(call, "%s", (error).text)
#define expect_near(value, wanted, share)                                              \
    expect(fabs((double)(value) - (double)(wanted)) <= (share)*fabs((double)(wanted)), \
           "%s is %.12g, not %.12g", #value, (double)(value), (double)(wanted))

/* Marsaglia's xorshift. The seed must not be 0. */
static inline uint64_t draw(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    return *seed ^= *seed << 17;
}

static inline int64_t draw_below(uint64_t *seed, int64_t limit)
{
    return (int64_t)((draw(seed) >> 8) % (uint64_t)limit);
}

#endif
