/* The parts of a point that have rows and histograms of their own: the classes of a mix, or the steps of a
 * set-up. */
#ifndef SESSION_PARTS_H
#define SESSION_PARTS_H

#include "session/result.h"
#include "worker/workers.h"

enum { MAX_PARTS = MAX_CLASSES };

size_t part_count(const struct point *point);
enum setup_step first_step(const struct point *point);

/* Adds a histogram for each class to the list, if this end timed a mix. */
void parts_list_classes(struct buffer *list, const struct workers *workers);

/* Joins the lists of both ends, and gives each part to the observer. It sets the result's error if they are
 * garbled. */
void parts_notify(const struct observer *observer, const struct session *session,
                  struct point_result *measured);

void result_of_part(struct result *result, const struct session *session, const struct point_result *measured,
                    size_t index, const struct histogram *histogram);

#endif
