/* The bytes of a verified message. */
#ifndef DATAPATH_PATTERN_H
#define DATAPATH_PATTERN_H

#include "util/base.h"

enum { PATTERN_WORD = 8 };

/* The bytes follow from the QP's index and the sequence number. They start with its low 32 bits. */
void pattern_fill(uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* The offset of the first wrong byte, or the size. */
size_t pattern_match(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* Does any whole word belong to a message after this one? */
bool pattern_has_later(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

#endif
