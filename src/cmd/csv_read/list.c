#include "cmd/csv_read/list.h"

#include <stdlib.h>

void *list_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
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
