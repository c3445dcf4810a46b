/* --mmap: buffers that map, and overwrite, a file or a device such as a PCI function's memory. */
#ifndef MEM_FILE_H
#define MEM_FILE_H

#include "mem/memory.h"

/* The buffers of a process take the lowest stretches, from the file's offset on, that no other of them uses.
 */
extern const struct mem_ops file_memory;

static inline bool is_mapped_file(struct mapped_file file)
{
    return file.path && *file.path;
}

/* For a row: such as "/dev/dax0.0+2M", or empty. */
void mapped_file_describe(struct mapped_file file, char *text, size_t size);

#endif
