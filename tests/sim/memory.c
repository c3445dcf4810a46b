/* Domains and what they protect: memory regions and address handles. A domain is known by its handle. */
#include "simnic.h"

#include <sys/mman.h>
#include <sys/stat.h>

#undef ibv_reg_mr

struct td {
    struct ibv_td ibv;
    int users;
};

struct mr {
    struct ibv_mr ibv;
    void *mapping;
    size_t mapped;
};

static struct slots regions;

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    static _Atomic uint32_t handles;
    struct pd *pd = new_object(sizeof *pd);
    pd->ibv = (struct ibv_pd){.context = context, .handle = ++handles};
    return &pd->ibv;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (!attr->pd || attr->pd->context != context || attr->comp_mask)
        return fail_with(violation(EINVAL, "a parent domain needs a PD of its context"));
    struct pd *pd = new_object(sizeof *pd);
    *pd = (struct pd){.ibv = *attr->pd, .base = (struct pd *)attr->pd, .td = (struct td *)attr->td};
    pd->base->users++;
    if (pd->td)
        pd->td->users++;
    return &pd->ibv;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct pd *domain = (struct pd *)pd;
    if (domain->users)
        return violation(EBUSY, "ibv_dealloc_pd: %d objects still use it", domain->users);
    if (domain->base)
        domain->base->users--;
    if (domain->td)
        domain->td->users--;
    return free_object(domain);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    if (attr->comp_mask)
        return fail_with(EINVAL);
    struct td *td = new_object(sizeof *td);
    td->ibv.context = context;
    counts.thread_domains++;
    return &td->ibv;
}

static int dealloc_td(struct ibv_td *td)
{
    LOCK_DEVICE_UNTIL_RETURN;
    return ((struct td *)td)->users ? violation(EBUSY, "ibv_dealloc_td: still in use") : free_object(td);
}

void add_memory_ops(struct verbs_context *verbs)
{
    verbs->alloc_parent_domain = alloc_parent_domain;
    verbs->alloc_td = alloc_td;
    verbs->dealloc_td = dealloc_td;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access)
{
    take_time(settings.register_us);
    LOCK_DEVICE_UNTIL_RETURN;
    static uint32_t generation;
    const size_t into_page = (uintptr_t)addr % (size_t)getpagesize();
    if (access & IBV_ACCESS_ON_DEMAND)
        return fail_with(EOPNOTSUPP);
    if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) && !(access & IBV_ACCESS_LOCAL_WRITE))
        return fail_with(violation(EINVAL, "ibv_reg_mr: remote writes need local write access"));
    if (!length || msync((char *)addr - into_page, length + into_page, MS_ASYNC))
        return fail_with(violation(length ? EFAULT : EINVAL, "ibv_reg_mr: the range is empty or not mapped"));
    struct mr *mr = new_object(sizeof *mr);
    const uint32_t slot = take_slot(&regions, mr), lkey = ((generation++ % 0xffff + 1) * SLOTS + slot) * 2;
    struct region *region = &self.arena->regions[slot];
    region->pd = pd->handle;
    region->access = access;
    region->iova = iova;
    region->length = length;
    region->address = addr;
    region->lkey = lkey;
    mr->ibv = (struct ibv_mr){pd->context, pd, addr, length, slot, lkey, lkey ^ 1};
    ((struct pd *)pd)->users++;
    return &mr->ibv;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                 int access)
{
    struct stat file;
    if (settings.no_dmabuf)
        return fail_with(EOPNOTSUPP);
    if (fstat(fd, &file))
        return NULL;
    if (offset + length > (uint64_t)file.st_size || (offset ^ iova) % (uint64_t)getpagesize())
        return fail_with(
            violation(EINVAL, "ibv_reg_dmabuf_mr: too long, or iova and offset differ in a page"));
    char *mapping = mmap(NULL, offset + length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    struct mr *mr = (struct mr *)ibv_reg_mr_iova2(pd, mapping + offset, length, iova, (unsigned)access);
    if (!mr) {
        munmap(mapping, offset + length);
        return NULL;
    }
    mr->mapping = mapping;
    mr->mapped = offset + length;
    mr->ibv.addr = (void *)(uintptr_t)offset; /* As libibverbs does: no address that the CPU could use. */
    return &mr->ibv;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    take_time(settings.deregister_us);
    LOCK_DEVICE_UNTIL_RETURN;
    const struct mr *own = (struct mr *)mr;
    self.arena->regions[mr->handle].lkey = 0;
    free_slot(&regions, mr->handle);
    ((struct pd *)mr->pd)->users--;
    if (own->mapping)
        munmap(own->mapping, own->mapped);
    return free_object(mr);
}

/* The result is an address in the node's process, or NULL if the key does not allow this. */
void *translate(const struct node *node, uint32_t pd, uint32_t lkey, uint64_t iova, uint64_t length,
                uint32_t access)
{
    const struct region *region = &node->arena->regions[lkey / 2 % SLOTS];
    if (!lkey || region->lkey != lkey || region->pd != pd || (region->access & access) != access ||
        iova < region->iova || length > region->length || iova - region->iova > region->length - length)
        return NULL;
    return region->address + (iova - region->iova);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (!has_port(attr->port_num) || !attr->dlid)
        return fail_with(violation(EINVAL, "ibv_create_ah: port %u, LID %u", attr->port_num, attr->dlid));
    struct ah *ah = new_object(sizeof *ah);
    *ah = (struct ah){.ibv = {.context = pd->context, .pd = pd}, .peer = find_peer(attr->dlid)};
    ((struct pd *)pd)->users++;
    return &ah->ibv;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    (void)grh;
    return ibv_create_ah(pd, &(struct ibv_ah_attr){.dlid = wc->slid, .port_num = port_num});
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    LOCK_DEVICE_UNTIL_RETURN;
    release_peer(((struct ah *)ah)->peer);
    ((struct pd *)ah->pd)->users--;
    return free_object(ah);
}
