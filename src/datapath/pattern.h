/* The bytes of a verified message. */
#ifndef DATAPATH_PATTERN_H
#define DATAPATH_PATTERN_H

#include "util/base.h"

enum { PATTERN_WORD = 8, PATTERN_BLANK = 0xff };

/* The bytes follow from the QP's index and the sequence number. They start with its low 32 bits. */
void pattern_fill(uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* For a buffer that awaits a message, so that a message that was never placed cannot pass. */
void pattern_blank(uint8_t *data, size_t size);

/* The offset of the first wrong byte, or the size. */
size_t pattern_match(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* Does any whole word belong to a message after this one? */
bool pattern_has_later(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* The functions above choose their vectors. Tests and the benchmark give a width, up to this CPU's widest. */
enum pattern_width { PATTERN_PLAIN, PATTERN_128, PATTERN_256, PATTERN_512 };

enum pattern_width pattern_widest(void);
void pattern_fill_with(enum pattern_width width, uint8_t *data, size_t size, uint32_t qp_index,
                       uint64_t sequence);
size_t pattern_match_with(enum pattern_width width, const uint8_t *data, size_t size, uint32_t qp_index,
                          uint64_t sequence);

#endif
