#ifndef DATAPATH_WC_ERRORS_H
#define DATAPATH_WC_ERRORS_H

#include "datapath/qp_ctx.h"

/* Each records the cause in the bank's error and makes its loop return. */
__attribute__((cold)) void post_failed(struct bank *bank, int status);
__attribute__((cold)) void poll_failed(struct bank *bank);
__attribute__((cold)) void completion_failed(struct bank *bank, const struct ibv_wc *wc);
__attribute__((cold)) void receive_failed(struct bank *bank, const struct ibv_wc *wc);
__attribute__((cold)) void bank_fail(struct bank *bank, const struct error *cause);

static inline bool bank_failed(const struct bank *bank)
{
    return bank->error->status != STATUS_OK;
}

#endif
