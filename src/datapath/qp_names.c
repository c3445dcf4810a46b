/* Names a QP, or the first few of a list, for a message. */
#include "datapath/qp_names.h"

enum { NAMED_AT_MOST = 4 };

struct phrase qp_name(const struct qp_ctx *ctx)
{
    if (ctx->udp_sport == UNSET)
        return phrase("QP %#x", ctx->own.qpn);
    return phrase("QP %#x (UDP source port %d)", ctx->own.qpn, (int)ctx->udp_sport);
}

void qp_names_add(struct qp_names *names, const struct qp_ctx *ctx)
{
    if (names->count < NAMED_AT_MOST)
        text_append(names->text, sizeof names->text, "%s%s", names->count ? ", " : "", qp_name(ctx).text);
    else if (names->count == NAMED_AT_MOST)
        text_append(names->text, sizeof names->text, " and more");
    names->count++;
}
