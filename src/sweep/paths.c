#include "sweep/paths.h"

#include "sweep/background.h"
#include "util/wait.h"

#include <stdlib.h>

struct team *team_open(const struct rails *rails, struct error *error)
{
    struct team *team = calloc(1, sizeof *team);

    if (!team || !(team->members = calloc(rails->count, sizeof *team->members))) {
        free(team);
        out_of_memory(error);
        return NULL;
    }
    pthread_mutex_init(&team->lock, NULL);
    team->start = (struct latch)LATCH_FOR(0);
    for (; team->count < rails->count; team->count++) {
        team->members[team->count].team = team;
        team->members[team->count].rail = &rails->list[team->count];
    }
    return team;
}

void team_close(struct team *team)
{
    if (team)
        free(team->members);
    free(team);
}

static void arrive(struct member *member)
{
    if (!member->has_arrived)
        latch_arrive(&member->team->start);
    member->has_arrived = true;
}

static void await_others(void *context)
{
    struct member *member = context;

    arrive(member);
    latch_wait(&member->team->start);
}

static bool tick(void *context)
{
    struct team *team = ((struct member *)context)->team;

    pthread_mutex_lock(&team->lock);
    team->hooks->tick(team->hooks->context);
    pthread_mutex_unlock(&team->lock);
    return true;
}

static void pass_interval(void *context, const struct point_result *measured)
{
    struct member *member = context;
    struct team *team = member->team;

    result_make(&member->interval, &member->rail->client.session, measured, KIND_INTERVAL);
    pthread_mutex_lock(&team->lock);
    if (row_has_traffic(&member->interval.row))
        team->hooks->on_interval(team->hooks->context, member->rail, &member->interval);
    pthread_mutex_unlock(&team->lock);
}

static void pass_sample(void *context, double ns)
{
    struct team *team = ((struct member *)context)->team;

    pthread_mutex_lock(&team->lock);
    team->hooks->on_sample(team->hooks->context, ns);
    pthread_mutex_unlock(&team->lock);
}

static bool adapt(void *context, const struct session *session, struct point *point, struct error *error)
{
    struct team *team = ((struct member *)context)->team;

    pthread_mutex_lock(&team->lock);
    const bool ok = !team->hooks->adapt || team->hooks->adapt(team->hooks->context, session, point, error);
    pthread_mutex_unlock(&team->lock);
    return ok;
}

static void pass_wiring(void *context, const struct connected_info *connected_info)
{
    struct team *team = ((struct member *)context)->team;

    pthread_mutex_lock(&team->lock);
    if (team->hooks->on_connected)
        team->hooks->on_connected(team->hooks->context, connected_info);
    pthread_mutex_unlock(&team->lock);
}

static void *run_member(void *context)
{
    struct member *member = context;
    const struct team *team = member->team;
    struct rail *rail = member->rail;
    const struct point_hooks hooks = {member,
                                      await_others,
                                      tick,
                                      team->hooks->interval,
                                      pass_interval,
                                      pass_sample,
                                      team->hooks->accepts_read_back,
                                      adapt,
                                      pass_wiring};

    if (rail->fault.status == STATUS_OK) {
        measure_point(&rail->client, team->point, &hooks, &member->measured, &member->result);
    } else {
        point_result_clear(&member->measured, team->point);
        member->measured.error = rail->fault;
        result_make(&member->result, NULL, &member->measured, KIND_POINT);
    }
    if (!*member->result.row.server)
        text_copy(member->result.row.server, sizeof member->result.row.server, rail->host);
    text_clean(member->result.row.server);
    rail->is_out = rail->client.gone || rail->fault.status != STATUS_OK;
    arrive(member);
    return NULL;
}

void team_measure(struct team *team, const struct point *point, const struct team_hooks *hooks)
{
    struct member *const end = team->members + team->count;
    const struct result *results[MAX_RAILS];
    size_t count = 0;

    team->point = point;
    team->hooks = hooks;
    for (struct member *member = team->members; member < end; member++) {
        member->has_arrived = false;
        if ((member->takes_part = !member->rail->is_out))
            results[count++] = &member->result;
    }
    team->start.missing = count;
    for (struct member *member = team->members; member < end; member++) {
        member->has_thread = member->takes_part && count > 1 &&
                             thread_start(&member->thread, run_member, member, &member->rail->fault);
        if (member->takes_part && !member->has_thread)
            run_member(member);
    }
    for (struct member *member = team->members; member < end; member++)
        if (member->has_thread)
            pthread_join(member->thread, NULL);
    if (team->count > 1 && count)
        result_total(&team->total, results, count);
}

bool team_has_rails(const struct team *team)
{
    for (size_t i = 0; i < team->count; i++)
        if (!team->members[i].rail->is_out)
            return true;
    return false;
}
