#include "perftest/lenient.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char cut_short[] = "is read only as far as its leading number, as perftest reads it";

static bool rewrite(struct lenient_value *value, int64_t number, const char *reason)
{
    snprintf(value->text, sizeof value->text, "%" PRId64, number);
    value->reason = reason;
    return true;
}

static bool leave_out(struct lenient_value *value, const char *reason)
{
    value->reason = reason;
    return true;
}

static bool read_threshold(const char *text, struct lenient_value *value)
{
    char *end;
    const double number = strtod(text, &end);

    if (!isfinite(number) || number < 0 || number > 1e15)
        return false;
    snprintf(value->text, sizeof value->text, "%.9f", number);
    value->reason = *end ? cut_short : NULL;
    return true;
}

static bool read_mtu(int64_t bytes, struct lenient_value *value)
{
    for (int64_t mtu = 256; mtu <= 4096; mtu *= 2)
        if (bytes == mtu)
            return rewrite(value, mtu, NULL);
    return leave_out(value, "is not an MTU of RDMA, so the MTU of the ports is used");
}

static bool read_whole_number(const struct flag *flag, int64_t number, struct lenient_value *value)
{
    const bool zero_means_default =
        flag->id == FLAG_BURST || flag->id == FLAG_OUTS || flag->id == FLAG_RECV_LIST;

    if (flag->id == FLAG_MTU)
        return read_mtu(number, value);
    if (number == 0 && zero_means_default)
        return leave_out(value, NULL);
    if (flag->id == FLAG_TCLASS && number > flag->max)
        return rewrite(value, number & 0xff, "is cut to its low byte, which is all that a packet carries");
    if ((flag->id == FLAG_RETRIES || flag->id == FLAG_QP_TIMEOUT) && number > flag->max)
        return rewrite(value, flag->max, "is lowered to the most that a QP takes");
    if ((flag->id == FLAG_BURST || flag->id == FLAG_OUTS) && number > flag->max)
        return rewrite(value, flag->max, "is lowered to the most that rdmabench takes");
    if (flag->id == FLAG_MARGIN && number > flag->max / SECOND)
        return rewrite(value, flag->max / SECOND, "is lowered to the most that rdmabench takes");
    return flag->kind != TAKES_WORD && rewrite(value, number, NULL);
}

bool lenient_read(const struct flag *flag, const char *text, struct lenient_value *value)
{
    char *end;
    const int64_t number = strtoll(text, &end, 0);

    *value = (struct lenient_value){0};
    if (flag->id == FLAG_MIN_BANDWIDTH || flag->id == FLAG_MIN_RATE)
        return read_threshold(text, value);
    if (end == text || number < 0)
        return false;
    if (!*end)
        return read_whole_number(flag, number, value);
    /* A list or a range with a mistake in it must not become its first size. */
    if ((flag->id == FLAG_SIZE || flag->id == FLAG_BURST) && number > 0 && !strpbrk(end, ",."))
        return rewrite(value, number, cut_short);
    return false;
}
