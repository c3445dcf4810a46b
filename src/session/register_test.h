/* `register`: times the registration and deregistration of one buffer, on the client's device alone. */
#ifndef SESSION_REGISTER_TEST_H
#define SESSION_REGISTER_TEST_H

#include "session/point_run.h"

void register_test_run(const struct session *session, const struct point *point,
                       const struct observer *observer, struct point_result *result);

#endif
