#include "datapath/credits.h"

#include "datapath/post_poll.h"
#include "datapath/slow_path.h"

bool credits_spend(const struct bank *bank, struct lane *lane, int64_t messages)
{
    if (lane->credits < messages) {
        const uint8_t count = __atomic_load_n(&lane->mailbox->credit_count, __ATOMIC_ACQUIRE);

        lane->credits += (uint8_t)(count - lane->credit_seen) * bank->layout->credit_unit;
        lane->credit_seen = count;
        if (lane->credits < messages)
            return false;
    }
    lane->credits -= messages;
    return true;
}

static void tell_sender(struct bank *bank, struct lane *lane)
{
    const struct region *mailbox = &bank->memory->mailbox;

    if (lane->reposted < bank->layout->credit_unit || lane->credit_writes == MAX_CREDIT_WRITES)
        return;
    for (; lane->reposted >= bank->layout->credit_unit; lane->reposted -= bank->layout->credit_unit)
        lane->credit_sent++;
    struct ibv_sge sge = {(uintptr_t)&mailbox->base[lane->credit_sent], 1, region_lkey(mailbox)};
    struct ibv_send_wr wr = {
        .wr_id = (uintptr_t)lane + ID_CREDIT,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {lane->peer.mailbox + offsetof(struct mailbox, credit_count), lane->peer.mailbox_key},
    };
    lane->credit_writes++;
    post(bank, lane, &wr, general_style(bank));
}

void credits_earn(struct bank *bank, struct lane *lane)
{
    lane->reposted++;
    tell_sender(bank, lane);
}

void credits_written(struct bank *bank, struct lane *lane)
{
    lane->credit_writes--;
    tell_sender(bank, lane);
}
