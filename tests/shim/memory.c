/* Fails the program's allocations, and counts those that it never frees. */
#include "shim.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
 */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

enum { MAX_BLOCKS = 2048 };

static void *_Atomic blocks[MAX_BLOCKS];
static atomic_int used;

static void *remember(void *block, const void *caller)
{
    if (!block || !is_in_program(caller))
        return block;
    for (int i = 0; i < MAX_BLOCKS; i++) {
        void *empty = NULL;

        if (i == used)
            used++;
        if (atomic_compare_exchange_strong(&blocks[i], &empty, block))
            break;
    }
    return block;
}

static void forget(void *block)
{
    for (int i = 0; block && i < used && i < MAX_BLOCKS; i++) {
        void *expected = block;

        if (atomic_compare_exchange_strong(&blocks[i], &expected, NULL))
            return;
    }
}

void *malloc(size_t size)
{
    return must_fail("malloc", CALLER, ENOMEM) ? NULL : remember(__libc_malloc(size), CALLER);
}

void *calloc(size_t count, size_t size)
{
    return must_fail("calloc", CALLER, ENOMEM) ? NULL : remember(__libc_calloc(count, size), CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail("aligned_alloc", CALLER, ENOMEM) ? NULL
                                                      : remember(__libc_memalign(alignment, size), CALLER);
}

static void *resize(void *old, size_t size, const void *caller)
{
    if (must_fail("realloc", caller, ENOMEM))
        return NULL;
    forget(old);
    return remember(__libc_realloc(old, size), caller);
}

void *realloc(void *old, size_t size)
{
    return resize(old, size, CALLER);
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return resize(old, count * size, CALLER);
}

char *strdup(const char *text)
{
    const size_t size = strlen(text) + 1;

    return must_fail("strdup", CALLER, ENOMEM) ? NULL
                                               : remember(memcpy(__libc_malloc(size), text, size), CALLER);
}

void free(void *block)
{
    forget(block);
    __libc_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
 */

__attribute__((destructor)) static void report(void)
{
    int unfreed = 0;

    for (int i = 0; i < MAX_BLOCKS; i++)
        unfreed += blocks[i] != NULL;
    if (getenv("SHIM_FAIL") || getenv("SHIM_LIST"))
        dprintf(STDERR_FILENO, "shim: unfreed=%d\n", unfreed);
}
