/* The calls of libibverbs, librdmacm and libc that can be made to fail. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr

typedef void *thread_main(void *argument);

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define WRAP(type, function, parameters, arguments, failure, cause)                      \
    type function parameters                                                             \
    {                                                                                    \
        return must_fail(#function, CALLER, cause) ? failure : NEXT(function) arguments; \
    }

/* clang-format off */
WRAP(struct ibv_device **, ibv_get_device_list, (int *count), (count), NULL, ENOMEM)
WRAP(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context *context), (context), NULL, EMFILE)
WRAP(struct ibv_cq *, ibv_create_cq, (struct ibv_context *context, int entries, void *own, struct ibv_comp_channel *channel, int vector), (context, entries, own, channel, vector), NULL, ENOMEM)
WRAP(struct ibv_qp *, ibv_create_qp, (struct ibv_pd *pd, struct ibv_qp_init_attr *attr), (pd, attr), NULL, ENOMEM)
WRAP(struct ibv_srq *, ibv_create_srq, (struct ibv_pd *pd, struct ibv_srq_init_attr *attr), (pd, attr), NULL, ENOMEM)
WRAP(struct ibv_mr *, ibv_reg_mr, (struct ibv_pd *pd, void *base, size_t size, int access),
     (pd, base, size, access), NULL, ENOMEM)
WRAP(struct ibv_mr *, ibv_reg_mr_iova2, (struct ibv_pd *pd, void *base, size_t size, uint64_t iova, unsigned access), (pd, base, size, iova, access), NULL, ENOMEM)
WRAP(int, ibv_query_port, (struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr),
     (context, port, attr), EIO, EIO)
WRAP(struct rdma_event_channel *, rdma_create_event_channel, (void), (), NULL, EMFILE)
WRAP(int, rdma_create_id, (struct rdma_event_channel *channel, struct rdma_cm_id **id, void *own, enum rdma_port_space space), (channel, id, own, space), -1, ENOMEM)
WRAP(int, rdma_bind_addr, (struct rdma_cm_id *id, struct sockaddr *address), (id, address), -1, EIO)
WRAP(int, rdma_listen, (struct rdma_cm_id *id, int backlog), (id, backlog), -1, EIO)
WRAP(int, rdma_resolve_addr, (struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *peer, int ms),
     (id, source, peer, ms), -1, EIO)
WRAP(int, rdma_resolve_route, (struct rdma_cm_id *id, int ms), (id, ms), -1, EIO)
WRAP(int, rdma_create_qp, (struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr),
     (id, pd, attr), -1, ENOMEM)
WRAP(int, rdma_connect, (struct rdma_cm_id *id, struct rdma_conn_param *param), (id, param), -1, EIO)
WRAP(int, rdma_accept, (struct rdma_cm_id *id, struct rdma_conn_param *param), (id, param), -1, EIO)
WRAP(int, rdma_migrate_id, (struct rdma_cm_id *id, struct rdma_event_channel *channel), (id, channel), -1, EIO)
WRAP(int, rdma_init_qp_attr, (struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask), (id, attr, mask), -1, EIO)
WRAP(int, rdma_set_option, (struct rdma_cm_id *id, int level, int name, void *value, size_t size),
     (id, level, name, value, size), -1, EIO)
WRAP(int, eventfd, (unsigned count, int flags), (count, flags), -1, EMFILE)
WRAP(int, socket, (int family, int type, int protocol), (family, type, protocol), -1, EMFILE)
WRAP(int, pthread_create, (pthread_t *thread, const pthread_attr_t *attr, thread_main *run, void *argument),
     (thread, attr, run, argument), EAGAIN, EAGAIN)
WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     (at, size, protection, flags, fd, offset), MAP_FAILED, ENOMEM)
WRAP(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t offset), (fd, data, size, offset), -1, ENOSPC)
WRAP(int, ftruncate, (int fd, off_t size), (fd, size), -1, EIO)
WRAP(int, rename, (const char *from, const char *to), (from, to), -1, EIO)
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL, ENOMEM)
/* clang-format on */

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    return must_fail("ibv_open_device", CALLER, EMFILE) ? NULL : NEXT(ibv_open_device)(device);
}

/* Every context gets a PD before anything else is made in it, also one that rdma_cm opened. */
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    wrap_context(context);
    return must_fail("ibv_alloc_pd", CALLER, ENOMEM) ? NULL : NEXT(ibv_alloc_pd)(context);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
    const int status =
        must_fail("ibv_query_device", CALLER, EIO) ? EIO : NEXT(ibv_query_device)(context, attr);

    imitate_device(attr);
    return status;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    log_ah(attr);
    return must_fail("ibv_create_ah", CALLER, ENOMEM) ? NULL : NEXT(ibv_create_ah)(pd, attr);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    log_modify(qp, attr, mask);
    return must_fail("ibv_modify_qp", CALLER, EIO) ? EIO : NEXT(ibv_modify_qp)(qp, attr, mask);
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init)
{
    if (must_fail("ibv_query_qp", CALLER, EIO) || setting("NO_QUERY_QP") > 0)
        return EIO;
    const int status = NEXT(ibv_query_qp)(qp, attr, mask, init);
    imitate_qp(attr);
    return status;
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

static struct verbs_context real;

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    if (refuses_qp(attr)) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    return must_fail("ibv_create_qp_ex", CALLER, ENOMEM) ? NULL : real.create_qp_ex(context, attr);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    return must_fail("ibv_create_cq_ex", CALLER, ENOMEM) ? NULL : real.create_cq_ex(context, attr);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    errno = ENOMEM;
    return must_fail("ibv_alloc_td", CALLER, ENOMEM) || setting("NO_TD") > 0 ? NULL
                                                                             : real.alloc_td(context, attr);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    return must_fail("ibv_alloc_parent_domain", CALLER, ENOMEM) ? NULL
                                                                : real.alloc_parent_domain(context, attr);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    const int refusal = must_fail("ibv_post_send", CALLER, EIO) ? EIO : refused_post(wr);

    return refusal ? refusal : real.context.ops.post_send(qp, wr, bad);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    return must_fail("ibv_post_recv", CALLER, EIO) ? EIO : real.context.ops.post_recv(qp, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    return must_fail("ibv_post_srq_recv", CALLER, EIO) ? EIO : real.context.ops.post_srq_recv(srq, wr, bad);
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
    return must_fail("ibv_poll_cq", CALLER, EIO) ? -1 : real.context.ops.poll_cq(cq, most, wc);
}

/* All devices of one process must have the same provider. */
void wrap_context(struct ibv_context *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct verbs_context *verbs = verbs_get_ctx(context);

#define REPLACE(member, wrapper)     \
    if (is_new && verbs->member) {   \
        real.member = verbs->member; \
        verbs->member = (wrapper);   \
    }
    pthread_mutex_lock(&lock);
    const bool is_new = verbs->alloc_td != alloc_td;
    REPLACE(create_qp_ex, create_qp_ex)
    REPLACE(create_cq_ex, create_cq_ex)
    REPLACE(alloc_td, alloc_td)
    REPLACE(alloc_parent_domain, alloc_parent_domain)
    REPLACE(context.ops.post_send, post_send)
    REPLACE(context.ops.post_recv, post_recv)
    REPLACE(context.ops.post_srq_recv, post_srq_recv)
    REPLACE(context.ops.poll_cq, poll_cq)
    pthread_mutex_unlock(&lock);
}
