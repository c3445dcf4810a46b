#include "session/observer.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void observers_lock(void)
{
    pthread_mutex_lock(&lock);
}

void observers_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

#define RETURN_CONSENT(chain, event, ...)                                            \
    bool agreed = true;                                                              \
    for (const struct observer *each = (chain); each && agreed; each = each->next) { \
        if (each->event) {                                                           \
            observers_lock();                                                        \
            agreed = each->event(each->context, __VA_ARGS__);                        \
            observers_unlock();                                                      \
        }                                                                            \
    }                                                                                \
    return agreed

bool notify_peer_args(const struct observer *chain, const char *test_args, struct error *error)
{
    RETURN_CONSENT(chain, on_peer_args, test_args, error);
}

bool notify_session(const struct observer *chain, const struct session *session, struct error *error)
{
    RETURN_CONSENT(chain, on_session, session, error);
}

bool notify_plan(const struct observer *chain, const struct session *session, struct point *point,
                 struct error *error)
{
    RETURN_CONSENT(chain, on_plan, session, point, error);
}
