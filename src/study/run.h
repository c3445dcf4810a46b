#ifndef STUDY_RUN_H
#define STUDY_RUN_H

#include "study/rails.h"
#include "study/screen.h"

/* Runs settled studies one after another, over one connection for each rail. It tells every failure itself.
 */
enum exit_code run_studies(struct study *studies, size_t count, const struct reach *reach,
                           const struct file_names *names, const struct screen *screen);

#endif
