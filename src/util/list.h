/* A growing array, and helpers for picking from one. */
#ifndef UTIL_LIST_H
#define UTIL_LIST_H

#include "util/base.h"

#include <stdlib.h>

/* An array that grows. It starts zeroed and ends with list_free. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be put in parentheses */ \
        size_t count, capacity;                                                                    \
    }

/* Both are false when memory runs out. */
#define list_reserve(list, more)                                                                         \
    ((list)->items =                                                                                     \
         list_grown((list)->items, &(list)->capacity, (list)->count + (more), sizeof((list)->items[0])), \
     (list)->items && (list)->capacity >= (list)->count + (more))
#define list_add(list, item) (list_reserve(list, 1) && ((list)->items[(list)->count++] = (item), true))

#define list_free(list) \
    (free((void *)(list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

/* Returns the items as they were if it cannot make room. */
static inline void *list_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    const size_t larger = wanted + wanted / 2 + 16;
    void *moved = reallocarray(items, larger, item_size);
    if (!moved)
        return items;
    *capacity = larger;
    return moved;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The index of the nth of so many picks spread evenly over count items, first and last included. */
static inline size_t spread_pick(size_t nth, size_t picks, size_t count)
{
    return picks > 1 ? nth * (count - 1) / (picks - 1) : count - 1;
}

static inline size_t at_most(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

#endif
