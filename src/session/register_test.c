#include "session/register_test.h"

#include "mem/gpu.h"
#include "session/setup_times.h"
#include "util/cgroup.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <errno.h>

static bool register_once(struct setup_times *times, struct mr_buf *buf, struct error *error)
{
    const int64_t began = now_ns();
    int64_t since = began;
    struct ibv_mr *mr = mr_buf_register(buf, 0, (size_t)times->point->size, error);

    if (!mr)
        return false;
    setup_times_end_step(times, STEP_REGISTER, &since);

    const int64_t took = since - began;
    const int cause = ibv_dereg_mr(mr);

    if (cause)
        return fail(error, "cannot deregister the buffer: %s", strerror(abs(cause)));
    setup_times_end_step(times, STEP_DEREGISTER, &since);
    histogram_record(&times->own->stats.histogram, (uint64_t)took);
    return true;
}

static void register_repeatedly(const struct session *session, struct mr_buf *buf,
                                const struct observer *observer, struct point_result *result)
{
    struct side_result *own = &result->sides[SIDE_CLIENT];
    struct setup_times times;
    struct buffer list = {0};
    bool ok = setup_times_open(&times, &result->point, own, &result->error);

    while (ok && setup_times_may_attempt(&times))
        ok = stop_requested() ? interrupted(&result->error) : register_once(&times, buf, &result->error);
    setup_times_close(&times, &list);
    own->numa_node = mr_buf_node(buf);
    mapped_file_describe(session->file, own->mapped_file, sizeof own->mapped_file);
    if (session->gpu)
        gpu_describe(session->gpu, buf->registration, own->gpu, sizeof own->gpu);
    parts_notify(observer, session, result);
    own->part_histograms = (struct bytes){0};
    buffer_free(&list);
}

/* The buffer is faulted in first, so the times are those of pinning and mapping, and not of page faults. */
static void run_on_a_buffer(const struct session *session, const struct observer *observer,
                            struct point_result *result)
{
    const struct point *p = &result->point;
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                            (is_on(p->odp) ? IBV_ACCESS_ON_DEMAND : 0);
    const struct mr_config config = {ibv_alloc_pd(session->port.device->context),
                                     mem_source_of(p, (struct mem_choice){session->gpu, session->file},
                                                   session->port.capabilities.numa_node, (double)p->size)};
    struct mr_buf buf;

    if (!config.pd) {
        resource_failed("a protection domain", errno, 0, &result->error);
        return;
    }
    if (mr_buf_allocate(&buf, &config, (size_t)p->size, access, &result->error))
        register_repeatedly(session, &buf, observer, result);
    mr_buf_close(&buf);
    ibv_dealloc_pd(config.pd);
}

void register_test_run(const struct session *session, const struct point *point,
                       const struct observer *observer, struct point_result *result)
{
    const double charged = session->gpu || is_on(point->hugepages) ? 0 : (double)point->size;

    point_result_clear(result, point);
    NOTIFY(observer, on_tick, session);
    if (!mem_choice_fits(point, (struct mem_choice){session->gpu, session->file}, SIDE_CLIENT,
                         &result->error))
        return;
    if (!cgroup_reserve(charged, side_names[SIDE_CLIENT], &result->error))
        return;
    run_on_a_buffer(session, observer, result);
    cgroup_release(charged);
}
