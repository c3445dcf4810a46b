#ifndef DATAPATH_PATTERN_H
#define DATAPATH_PATTERN_H

#include "util/base.h"

/* A verified message's bytes follow from its lane and sequence number, whose low half they start with. */
void pattern_fill(uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

/* The offset of the first wrong byte, or the size. */
size_t pattern_match(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence);

#endif
