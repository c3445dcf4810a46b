/* The table of min_rnr_timer codes. */
#ifndef CONFIG_RNR_TIMER_H
#define CONFIG_RNR_TIMER_H

#include "util/base.h"

enum { RNR_CODES = 32, RNR_RETRY_FOREVER = 7 };

/* Codes 1 to 31 rise from 10 us. Code 0, or 32 here, is the longest: 655.36 ms. */
int64_t rnr_timer_ns(int64_t code);

/* UNSET if no code stands for that time. */
int64_t rnr_timer_code(int64_t ns);

#endif
