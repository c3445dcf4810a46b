/* The rdma_cm device: its commands, its identifiers and their events. */
#include "rig.h"

#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <unistd.h>

enum { DEFAULT_ACK_TIMEOUT = 19 };

static void queue(const struct cm_event *event)
{
    events_post(object_at(CM_CHANNEL, event->head.file), &(uint64_t){event->head.handle}, sizeof(uint64_t));
}

/* The caller may fill in the rest, since nobody can read it before the lock is released. */
struct rdma_ucm_event_resp *cm_announce(struct cm_id *id, uint32_t type, int status)
{
    static struct rdma_ucm_event_resp unheard;
    /* An identifier has no events of its own until its connection request is accepted. */
    struct cm_event *event = id->user ? object_new(CM_EVENT, &id->head) : NULL;

    if (!event)
        return &unheard;
    event->id = id->head.handle;
    event->body = (struct rdma_ucm_event_resp){
        .uid = id->user, .id = id->head.handle, .event = type, .status = (uint32_t)status};
    queue(event);
    return &event->body;
}

static bool take_event(const struct file *channel, struct rdma_ucm_event_resp *out)
{
    uint64_t handle;

    if (!channel || read(channel->pipe, &handle, sizeof handle) != sizeof handle)
        return false;
    struct cm_event *event = &host->objects[handle].cm_event;
    struct cm_id *id = &host->objects[event->id].cm_id;
    *out = event->body;
    id->reported++;
    id->backlog += event->body.id != event->id;
    object_free(event);
    return true;
}

/* If another thread closes the channel, the kernel goes on waiting. So does this, on no descriptor. */
static int get_event(int fd, void *out, size_t out_size)
{
    const bool waits = !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    struct rdma_ucm_event_resp event;

    for (;;) {
        host_lock();
        const struct file *channel = file_of(fd, CM_CHANNEL);
        const bool found = take_event(channel, &event);
        host_unlock();
        if (found) {
            memcpy(out, &event, out_size < sizeof event ? out_size : sizeof event);
            return 0;
        }
        if (channel && !waits)
            return EAGAIN;
        if (poll(&(struct pollfd){channel ? fd : -1, POLLIN, 0}, 1, -1) < 0)
            return errno;
    }
}

static int create_id(const struct file *channel, const struct rdma_ucm_create_id *in)
{
    if (in->ps != RDMA_PS_TCP && in->ps != RDMA_PS_UDP)
        return EINVAL;
    struct cm_id *id = object_new(CM_ID, &channel->head);
    if (!id)
        return ENOMEM;
    id->user = in->uid;
    id->space = in->ps;
    id->qp_type = in->ps == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC;
    id->ack_timeout = DEFAULT_ACK_TIMEOUT;
    ((struct rdma_ucm_create_id_resp *)pointer_to(in->response))->id = id->head.handle;
    return 0;
}

/* Takes an identifier's unread events out of its channel, to put them in another or to drop them. */
static void move_events(const struct cm_id *id, const struct file *to)
{
    static uint64_t handles[1 << 15];
    const struct file *from = object_at(CM_CHANNEL, id->head.file);
    const ssize_t length = read(from->pipe, handles, sizeof handles);

    for (ssize_t i = 0; i < length / (ssize_t)sizeof *handles; i++) {
        struct cm_event *event = &host->objects[handles[i]].cm_event;
        struct cm_id *subject = &host->objects[event->body.id].cm_id;

        if (event->id == id->head.handle && to)
            event->head.file = subject->head.file = to->head.handle;
        if (event->id != id->head.handle || to) {
            queue(event);
            continue;
        }
        if (subject != id) {
            cm_hang_up(subject);
            object_free(subject);
        }
        object_free(event);
    }
}

static int destroy_id(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_destroy_id *in = message;

    cm_hang_up(id);
    move_events(id, NULL);
    ((struct rdma_ucm_destroy_id_resp *)pointer_to(in->response))->events_reported = id->reported;
    object_free(id);
    return 0;
}

static int migrate_id(const struct file *to, const struct rdma_ucm_migrate_id *in)
{
    const struct file *from = file_of((int)in->fd, CM_CHANNEL);
    struct cm_id *id = from ? object_in(from, CM_ID, in->id) : NULL;

    if (!id)
        return EINVAL;
    move_events(id, to);
    id->head.file = to->head.handle;
    ((struct rdma_ucm_migrate_resp *)pointer_to(in->response))->events_reported = id->reported;
    return 0;
}

static int set_option(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_set_option *in = message;
    const bool is_byte = in->optname == RDMA_OPTION_ID_TOS || in->optname == RDMA_OPTION_ID_ACK_TIMEOUT;

    if (in->level != RDMA_OPTION_ID || in->optname > RDMA_OPTION_ID_ACK_TIMEOUT)
        return ENOSYS;
    if (in->optlen != (is_byte ? 1 : sizeof(int)))
        return EINVAL;
    if (in->optname == RDMA_OPTION_ID_ACK_TIMEOUT && id->qp_type != IBV_QPT_RC)
        return EINVAL;
    if (is_byte)
        *(in->optname == RDMA_OPTION_ID_TOS ? &id->tos : &id->ack_timeout) =
            *(uint8_t *)pointer_to(in->optval);
    else
        *(in->optname == RDMA_OPTION_ID_AFONLY ? &id->one_family : &id->shares_port) =
            *(int *)pointer_to(in->optval);
    return 0;
}

static int ignore(struct cm_id *id, const void *message)
{
    (void)id;
    (void)message;
    return 0;
}

#define ON(type, run)                             \
    {                                             \
        run, offsetof(struct rdma_ucm_##type, id) \
    }

/* Without BIND, librdmacm keeps to the commands that take IP addresses. */
static const struct {
    int (*run)(struct cm_id *, const void *);
    size_t id_at;
} commands[] = {
    [RDMA_USER_CM_CMD_DESTROY_ID] = ON(destroy_id, destroy_id),
    [RDMA_USER_CM_CMD_BIND_IP] = ON(bind_ip, cm_bind),
    [RDMA_USER_CM_CMD_RESOLVE_IP] = ON(resolve_ip, cm_resolve_address),
    [RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ON(resolve_route, cm_resolve_route),
    [RDMA_USER_CM_CMD_QUERY_ROUTE] = ON(query, cm_query_route),
    [RDMA_USER_CM_CMD_CONNECT] = ON(connect, cm_connect),
    [RDMA_USER_CM_CMD_LISTEN] = ON(listen, cm_listen),
    [RDMA_USER_CM_CMD_ACCEPT] = ON(accept, cm_accept),
    [RDMA_USER_CM_CMD_REJECT] = ON(reject, cm_reject),
    [RDMA_USER_CM_CMD_DISCONNECT] = ON(disconnect, cm_disconnect),
    [RDMA_USER_CM_CMD_INIT_QP_ATTR] = ON(init_qp_attr, cm_qp_attributes),
    [RDMA_USER_CM_CMD_SET_OPTION] = ON(set_option, set_option),
    [RDMA_USER_CM_CMD_NOTIFY] = ON(notify, ignore),
};

static int dispatch(const struct file *channel, uint32_t number, const void *in)
{
    if (number == RDMA_USER_CM_CMD_CREATE_ID)
        return create_id(channel, in);
    if (number == RDMA_USER_CM_CMD_MIGRATE_ID)
        return migrate_id(channel, in);
    if (number >= COUNT_OF(commands) || !commands[number].run)
        return ENOSYS;
    struct cm_id *id =
        object_in(channel, CM_ID, *(const uint32_t *)((const char *)in + commands[number].id_at));
    return id ? commands[number].run(id, in) : EINVAL;
}

int cm_write(int fd, const void *message, size_t size)
{
    const struct rdma_ucm_cmd_hdr *header = message;
    uint64_t in[64] = {0};

    if (size < sizeof *header || size > sizeof in)
        return EINVAL;
    memcpy(in, header + 1, size - sizeof *header);
    if (header->cmd == RDMA_USER_CM_CMD_GET_EVENT)
        return get_event(fd, pointer_to(in[0]), header->out);
    host_lock();
    const int status = dispatch(file_of(fd, CM_CHANNEL), header->cmd, in);
    host_unlock();
    return status;
}
