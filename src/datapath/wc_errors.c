/* The likely causes of each failed post, poll and completion. */
#include "datapath/wc_errors.h"

#include "datapath/qp_names.h"
#include "util/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    enum ibv_wc_status status;
    bool symptom;
    const char *causes;
} explanations[] = {
    {IBV_WC_RETRY_EXC_ERR, true,
     "nothing was acknowledged: the peer is gone, the link is down, or the path drops this MTU, SL or ToS; a "
     "higher --qp-timeout rides out longer pauses"},
    {IBV_WC_RESP_TIMEOUT_ERR, true, "the peer's device does not answer"},
    {IBV_WC_REM_INV_RD_REQ_ERR, true, "the peer's QP is gone, or has failed"},
    {IBV_WC_WR_FLUSH_ERR, true, "the connection broke, for a reason that the other end or dmesg may give"},
    {IBV_WC_LOC_QP_OP_ERR, true,
     "the connection broke under this request, or the driver is at fault; see dmesg"},
    {IBV_WC_REM_INV_REQ_ERR, true,
     "the peer found the request too long or not allowed; check the MTU on both ends"},
    {IBV_WC_REM_ACCESS_ERR, true,
     "the peer's memory key or address is wrong, or its IOMMU blocks the device"},
    {IBV_WC_REM_OP_ERR, true, "the peer's device could not finish the request; see dmesg there"},
    {IBV_WC_LOC_PROT_ERR, false,
     "the device cannot reach its buffer; check the IOMMU, and PCIe ACS for GPU memory"},
};

void cq_group_fail(struct cq_group *group, const struct error *cause)
{
    error_merge(group->error, cause);
    group->until = 0;
}

void post_failed(struct cq_group *group, int status)
{
    const int cause = abs(status);
    struct error error;

    /* Posting is the only way to ask a device whether it has an operation. */
    const bool is_first = !group->has_completed && !group->completed_at;
    const bool may_lack_it = group->quirks->may_lack_immediates && op_has_immediate(group->point->op);

    if (is_first && (cause == EOPNOTSUPP || (cause == EINVAL && may_lack_it))) {
        unsupported(&error, "%s does not take %s requests", group->queues.send_cq->context->device->name,
                    op_names[group->point->op]);
    } else {
        fail(&error, "the device refused a work request: %s; see dmesg", strerror(cause));
        error.symptom = true;
    }
    cq_group_fail(group, &error);
}

void poll_failed(struct cq_group *group)
{
    struct error error;

    fail(&error, "a completion queue cannot be polled: it overran, or the device has failed; see dmesg");
    cq_group_fail(group, &error);
}

static struct phrase name_of_qp(const struct cq_group *group, uint32_t qpn)
{
    FOR_EACH_QP (ctx, group)
        if (ctx->own.qpn == qpn || ctx->own.target_qpn == qpn)
            return qp_name(ctx);
    return phrase("QP %#x", qpn);
}

/* An older libefa has no status for a peer that the card cannot reach, and passes on only the card's code. */
static enum ibv_wc_status meaning_of(const struct cq_group *group, const struct ibv_wc *wc)
{
    enum { EFA_UNRESPONSIVE = 13, EFA_UNREACHABLE = 15 };
    const bool is_silent = wc->vendor_err == EFA_UNRESPONSIVE || wc->vendor_err == EFA_UNREACHABLE;

    if (group->point->transport == TRANSPORT_SRD && wc->status == IBV_WC_GENERAL_ERR && is_silent)
        return IBV_WC_RESP_TIMEOUT_ERR;
    return wc->status;
}

void completion_failed(struct cq_group *group, const struct ibv_wc *wc)
{
    const enum ibv_wc_status meaning = meaning_of(group, wc);
    const char *causes = "the device or its driver is at fault; see dmesg";
    bool symptom = false;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(explanations); i++)
        if (explanations[i].status == meaning) {
            causes = explanations[i].causes;
            symptom = explanations[i].symptom;
        }
    if (wc->status == IBV_WC_RNR_RETRY_EXC_ERR)
        fail_as(&error, STATUS_RNR_EXCEEDED, "no receive was posted after %d retries, %s apart",
                (int)group->point->rnr_retry, show_duration(group->point->rnr_timer).text);
    else
        fail(&error, "'%s' on %s to %s (vendor code %#x): %s", ibv_wc_status_str(wc->status),
             name_of_qp(group, wc->qp_num).text, group->peer, wc->vendor_err, causes);
    error.symptom = symptom;
    if (meaning == IBV_WC_RETRY_EXC_ERR || meaning == IBV_WC_RESP_TIMEOUT_ERR)
        error.code = ERROR_NO_DATA;
    cq_group_fail(group, &error);
}

void receive_failed(struct cq_group *group, const struct ibv_wc *wc)
{
    const int64_t header = group->expected_length - group->layout->receive_size;
    struct error error;

    if (receive_overflowed(wc)) {
        fail(&error,
             "protocol error: a data message from %s is oversized: its receive on QP %#x ended with '%s'",
             group->peer, wc->qp_num, ibv_wc_status_str(wc->status));
        cq_group_fail(group, &error);
        return;
    }
    if (wc->status != IBV_WC_SUCCESS) {
        completion_failed(group, wc);
        return;
    }
    length_failed(group, max64(wc->byte_len - header, 0), group->layout->receive_size);
}

void length_failed(struct cq_group *group, int64_t length, int64_t agreed)
{
    const char *fault = "oversized";
    struct error error;

    if (!length)
        fault = "empty";
    else if (length < agreed)
        fault = "short";
    fail(&error, "protocol error: a data message from %s is %s: %d bytes where %u were agreed", group->peer,
         fault, (int)length, (unsigned)agreed);
    cq_group_fail(group, &error);
}
