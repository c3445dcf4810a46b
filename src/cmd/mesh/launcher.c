#include "cmd/mesh/launcher.h"

#include "config.h"

#ifdef HAVE_PMIX

#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include <pmix.h>
#pragma GCC diagnostic pop

static pmix_proc_t self;

static bool check_status(struct launcher_call *call, const char *what, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        return fail(&call->error, "%s: %s", what, PMIx_Error_string(status));
    return true;
}

static pmix_info_t true_info(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};

    text_copy(info.key, sizeof info.key, key);
    return info;
}

static pmix_status_t get(pmix_rank_t rank, const char *key, const pmix_info_t *info, size_t count,
                         pmix_data_type_t type, pmix_value_t **value)
{
    pmix_proc_t owner = self;
    pmix_key_t name;

    owner.rank = rank;
    text_copy(name, sizeof name, key);
    *value = NULL;
    const pmix_status_t status = PMIx_Get(&owner, name, info, count, value);
    if (status == PMIX_SUCCESS && (!*value || (*value)->type != type))
        return PMIX_ERR_TYPE_MISMATCH;
    return status;
}

static void release(pmix_value_t *value)
{
    if (value)
        PMIX_VALUE_RELEASE(value);
}

bool launcher_is_built(struct error *error)
{
    (void)error;
    return true;
}

bool launcher_join(struct launcher_call *call)
{
    pmix_value_t *size = NULL, *local = NULL;
    bool ok = check_status(call, "cannot reach the launcher's PMIx server", PMIx_Init(&self, NULL, 0));

    if (ok)
        ok = check_status(call, "PMIx does not give the job's size",
                          get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL, 0, PMIX_UINT32, &size));
    if (ok)
        ok = check_status(call, "PMIx does not give the local rank",
                          get(self.rank, PMIX_LOCAL_RANK, NULL, 0, PMIX_UINT16, &local));

    call->rank = self.rank;
    if (ok) {
        call->ranks = size->data.uint32;
        call->local_rank = local->data.uint16;
    }
    release(size);
    release(local);
    return ok;
}

bool launcher_put(struct launcher_call *call)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)call->value.data, call->value.size}};
    pmix_key_t name;

    text_copy(name, sizeof name, call->key);
    if (!check_status(call, "PMIx does not take a value", PMIx_Put(PMIX_GLOBAL, name, &value)))
        return false;
    return check_status(call, "the launcher does not take a value", PMIx_Commit());
}

bool launcher_fence(struct launcher_call *call)
{
    const pmix_info_t collect = true_info(PMIX_COLLECT_DATA);

    return check_status(call, "the launcher ended a barrier",
                        PMIx_Fence(NULL, 0, call->collect ? &collect : NULL, call->collect));
}

bool launcher_get(struct launcher_call *call)
{
    const pmix_info_t immediate = true_info(PMIX_IMMEDIATE);
    pmix_value_t *value;
    const bool ok = check_status(call, phrase("PMIx has nothing from rank %u", call->rank).text,
                                 get(call->rank, call->key, &immediate, 1, PMIX_BYTE_OBJECT, &value));

    if (ok)
        buffer_add(&call->value, value->data.bo.bytes, value->data.bo.size);
    release(value);
    if (ok && call->value.failed)
        return out_of_memory(&call->error);
    return ok;
}

bool launcher_abort(struct launcher_call *call)
{
    return check_status(call, "cannot end the job",
                        PMIx_Abort(call->code, "rdmabench ends the job", NULL, 0));
}

bool launcher_leave(struct launcher_call *call)
{
    return check_status(call, "cannot leave the job", PMIx_Finalize(NULL, 0));
}

#else

bool launcher_is_built(struct error *error)
{
    return fail(error, "this build has no PMIx, which mesh needs; install libpmix-dev or pmix-devel, then "
                       "configure and build again");
}

bool launcher_join(struct launcher_call *call)
{
    return launcher_is_built(&call->error);
}

#define SAME_AS_JOIN __attribute__((alias("launcher_join")))

launcher_function launcher_put SAME_AS_JOIN, launcher_fence SAME_AS_JOIN, launcher_get SAME_AS_JOIN;
launcher_function launcher_abort SAME_AS_JOIN, launcher_leave SAME_AS_JOIN;

#endif
