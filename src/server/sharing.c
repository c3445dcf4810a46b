/* The list of the sessions on a server's ports. */
#include "server/sharing.h"

#include <string.h>

static bool share_a_port(const struct port_user *a, const struct port_user *b)
{
    return a->port.number == b->port.number && !strcmp(a->port.device, b->port.device);
}

void sharing_join(struct sharing *sharing, struct port_user *user)
{
    pthread_mutex_lock(&sharing->lock);
    struct port_user **link = &sharing->users;
    while (*link)
        link = &(*link)->next;
    *link = user;
    pthread_mutex_unlock(&sharing->lock);
}

void sharing_leave(struct sharing *sharing, const struct port_user *user)
{
    pthread_mutex_lock(&sharing->lock);
    struct port_user **link = &sharing->users;
    while (*link && *link != user)
        link = &(*link)->next;
    if (*link)
        *link = user->next;
    pthread_mutex_unlock(&sharing->lock);
}

static bool has_turn(const struct sharing *sharing, const struct port_user *user)
{
    const struct port_user *first_exclusive = NULL;

    for (const struct port_user *other = sharing->users; other; other = other->next) {
        if (other->is_exclusive && !first_exclusive)
            first_exclusive = other;
        if (other->process == user->process || !other->is_admitted)
            continue;
        if (share_a_port(user, other) && (user->is_exclusive || other->is_exclusive))
            return false;
    }
    /* Even on different ports: two clients with several rails could each hold a port that the other waits
     * for. */
    return !user->is_exclusive || !first_exclusive || first_exclusive->process == user->process;
}

bool sharing_admit(struct sharing *sharing, struct port_user *user)
{
    pthread_mutex_lock(&sharing->lock);
    const bool is_admitted = has_turn(sharing, user);
    user->is_admitted = is_admitted;
    pthread_mutex_unlock(&sharing->lock);
    return is_admitted;
}

static bool runs_on_port_of(const struct port_user *other, const struct port_user *user)
{
    return other->is_running && share_a_port(other, user);
}

static int64_t count_running_clients(const struct sharing *sharing, const struct port_user *user)
{
    int64_t count = 0;

    for (const struct port_user *other = sharing->users; other; other = other->next) {
        bool is_new = runs_on_port_of(other, user);

        for (const struct port_user *earlier = sharing->users; is_new && earlier != other;
             earlier = earlier->next)
            is_new = !runs_on_port_of(earlier, user) || earlier->process != other->process;
        count += is_new;
    }
    return count;
}

void sharing_begin_point(struct sharing *sharing, struct port_user *user)
{
    pthread_mutex_lock(&sharing->lock);
    user->is_running = true;
    user->most_others = 0;
    const int64_t others = count_running_clients(sharing, user) - 1;
    for (struct port_user *each = sharing->users; each; each = each->next)
        if (runs_on_port_of(each, user))
            each->most_others = max64(each->most_others, others);
    pthread_mutex_unlock(&sharing->lock);
}

int64_t sharing_end_point(struct sharing *sharing, struct port_user *user)
{
    pthread_mutex_lock(&sharing->lock);
    const int64_t others = user->is_running ? user->most_others : UNSET;
    user->is_running = false;
    pthread_mutex_unlock(&sharing->lock);
    return others;
}
