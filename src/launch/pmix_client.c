/* Calls libpmix from a thread that can be abandoned, since Slurm ignores PMIx's own timeouts. */
#include "launch/pmix_client.h"

#include "config.h"
#include "util/clock.h"
#include "util/wait.h"

#ifdef HAVE_PMIX

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include <pmix.h>
#pragma GCC diagnostic pop

#define LIBRARY "libpmix.so.2"
#define RETRY_PAUSE (100 * MILLISECOND)
#define SHORT_CALL (5 * SECOND)

static const pmix_key_t value_key = "rdmabench.coordinator";

/* These have had the same ABI since PMIx 2. */
static struct {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Abort) *abort;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Error_string) *error_string;
} pmix;

/* The arguments and results of the one call at hand. They are static, so that they outlive the caller. */
static struct {
    pmix_status_t (*function)(void);
    pmix_status_t status;
    int waker;
    bool is_abandoned, has_joined;
    pmix_proc_t self;
    struct pmix_place place;
    struct buffer value;
    uint32_t number;
    struct phrase host;
} call;

bool pmix_client_load(struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (!library)
        return fail(error, "%.200s; install libpmix2 or pmix, or put the launcher's on LD_LIBRARY_PATH",
                    dlerror());
    pmix.init = dlsym(library, "PMIx_Init");
    pmix.get = dlsym(library, "PMIx_Get");
    pmix.put = dlsym(library, "PMIx_Put");
    pmix.commit = dlsym(library, "PMIx_Commit");
    pmix.abort = dlsym(library, "PMIx_Abort");
    pmix.finalize = dlsym(library, "PMIx_Finalize");
    pmix.error_string = dlsym(library, "PMIx_Error_string");
    if (!pmix.init || !pmix.get || !pmix.put || !pmix.commit || !pmix.abort || !pmix.finalize ||
        !pmix.error_string)
        return fail(error, LIBRARY " lacks PMIx's functions");
    return true;
}

static void *run_call(void *unused)
{
    call.status = call.function();
    waker_signal(call.waker);
    return unused;
}

/* A short call is also made after a request to stop, as the job ends. */
static bool call_until(pmix_status_t (*function)(void), int64_t deadline, int stop, struct error *error)
{
    struct pollfd fds[] = {{.events = POLLIN}, {.fd = stop, .events = POLLIN}};
    pthread_t thread;

    if (call.is_abandoned)
        return fail(error, "the launcher does not answer");
    if (!waker_open(&call.waker, error))
        return false;
    call.function = function;
    if (!thread_start(&thread, run_call, NULL, error)) {
        close_if_open(call.waker);
        return false;
    }
    fds[0].fd = call.waker;
    while (!fds[0].revents && !fds[1].revents && now_ns() < deadline)
        sleep_on(fds, COUNT_OF(fds), deadline);
    if (!fds[0].revents) {
        call.is_abandoned = true;
        pthread_detach(thread);
        return fds[1].revents ? interrupted(error) : fail(error, "the launcher does not answer");
    }
    pthread_join(thread, NULL);
    close_if_open(call.waker);
    if (call.status != PMIX_SUCCESS)
        return fail(error, "PMIx says %s", pmix.error_string(call.status));
    return true;
}

/* Not with PMIX_IMMEDIATE: a daemon must be free to fetch the value from rank 0's. */
static pmix_status_t get(pmix_rank_t rank, const char *key, pmix_data_type_t type, pmix_value_t *value)
{
    pmix_proc_t owner = call.self;
    pmix_value_t *found = NULL;
    pmix_key_t name;

    owner.rank = rank;
    text_copy(name, sizeof name, key);
    const pmix_status_t status = pmix.get(&owner, name, NULL, 0, &found);
    if (status != PMIX_SUCCESS)
        return status;
    *value = found ? *found : (pmix_value_t){0};
    free(found);
    return value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH;
}

static pmix_status_t join(void)
{
    pmix_value_t size, local_rank, local_size;
    pmix_status_t status = pmix.init(&call.self, NULL, 0);

    call.has_joined = status == PMIX_SUCCESS;
    if (status == PMIX_SUCCESS)
        status = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &size);
    if (status == PMIX_SUCCESS)
        status = get(call.self.rank, PMIX_LOCAL_RANK, PMIX_UINT16, &local_rank);
    if (status != PMIX_SUCCESS)
        return status;
    call.place = (struct pmix_place){
        .rank = call.self.rank, .ranks = size.data.uint32, .local_rank = local_rank.data.uint16};
    if (get(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32, &local_size) == PMIX_SUCCESS)
        call.place.local_ranks = local_size.data.uint32;
    return PMIX_SUCCESS;
}

bool pmix_client_join(struct pmix_place *place, int64_t deadline, struct error *error)
{
    if (!call_until(join, deadline, stop_fd(), error)) {
        error_prefix(error, "cannot join the launcher's job: ");
        return false;
    }
    *place = call.place;
    return true;
}

static pmix_status_t publish(void)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)call.value.data, call.value.size}};
    const pmix_status_t status =
        call.value.failed ? PMIX_ERR_NOMEM : pmix.put(PMIX_GLOBAL, value_key, &value);

    buffer_free(&call.value);
    return status == PMIX_SUCCESS ? pmix.commit() : status;
}

bool pmix_client_publish(struct bytes value, int64_t deadline, struct error *error)
{
    buffer_add(&call.value, value.data, value.size);
    if (call_until(publish, deadline, stop_fd(), error))
        return true;
    error_prefix(error, "cannot tell the other ranks where rank 0 listens: ");
    return false;
}

static pmix_status_t look_up(void)
{
    pmix_value_t value;
    const pmix_status_t status = get(0, value_key, PMIX_BYTE_OBJECT, &value);

    if (status == PMIX_SUCCESS) {
        buffer_add(&call.value, value.data.bo.bytes, value.data.bo.size);
        free(value.data.bo.bytes);
    }
    return status;
}

/* A daemon gives up on a value that rank 0 is slow to publish. */
bool pmix_client_look_up(struct buffer *value, int64_t deadline, struct error *error)
{
    while (!call_until(look_up, deadline, stop_fd(), error)) {
        if (call.is_abandoned || now_ns() + RETRY_PAUSE >= deadline) {
            error_prefix(error, "rank 0 has not said where it listens: ");
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + RETRY_PAUSE);
    }
    *value = call.value;
    call.value = (struct buffer){0};
    return true;
}

static pmix_status_t find_host(void)
{
    pmix_value_t value;
    const pmix_status_t status = get(call.number, PMIX_HOSTNAME, PMIX_STRING, &value);

    if (status == PMIX_SUCCESS) {
        call.host = phrase("%s", value.data.string ? value.data.string : "");
        free(value.data.string);
    }
    return status;
}

struct phrase pmix_client_host_of(uint32_t rank)
{
    if (call.is_abandoned)
        return (struct phrase){""};
    call.number = rank;
    if (!call_until(find_host, now_ns() + SHORT_CALL, stop_fd(), &(struct error){0}))
        return (struct phrase){""};
    return call.host;
}

static pmix_status_t abort_job(void)
{
    return pmix.abort((int)call.number, "a rank hangs, so rdmabench ends the job", NULL, 0);
}

void pmix_client_abort(enum exit_code code)
{
    if (call.is_abandoned || !call.has_joined)
        return;
    call.number = code;
    call_until(abort_job, now_ns() + SHORT_CALL, -1, &(struct error){0});
}

static pmix_status_t leave(void)
{
    call.has_joined = false;
    return pmix.finalize(NULL, 0);
}

void pmix_client_leave(void)
{
    if (!call.is_abandoned && call.has_joined)
        call_until(leave, now_ns() + SHORT_CALL, -1, &(struct error){0});
}

#else

bool pmix_client_load(struct error *error)
{
    return fail(error, "this build has no PMIx; build it again with libpmix-dev or pmix-devel");
}

bool pmix_client_join(struct pmix_place *place, int64_t deadline, struct error *error)
{
    (void)place, (void)deadline;
    return pmix_client_load(error);
}

bool pmix_client_publish(struct bytes value, int64_t deadline, struct error *error)
{
    (void)value, (void)deadline;
    return pmix_client_load(error);
}

bool pmix_client_look_up(struct buffer *value, int64_t deadline, struct error *error)
{
    (void)value, (void)deadline;
    return pmix_client_load(error);
}

struct phrase pmix_client_host_of(uint32_t rank)
{
    (void)rank;
    return (struct phrase){""};
}

void pmix_client_abort(enum exit_code code)
{
    (void)code;
}

void pmix_client_leave(void)
{
}

#endif
