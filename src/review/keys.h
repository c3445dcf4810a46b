#ifndef REVIEW_KEYS_H
#define REVIEW_KEYS_H

#include "review/results.h"

/* Gives the same key to the samples of the same point, in every file. False when memory runs out. */
bool settle_keys(struct results *results);

#endif
