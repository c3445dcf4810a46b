/* Writes the Prometheus textfile of --prom. */
#ifndef RESULTS_IO_PROMETHEUS_H
#define RESULTS_IO_PROMETHEUS_H

#include "results/row.h"

/* Each point makes some sixty series. */
enum { MAX_PROM_POINTS = 2000 };

/* A textfile for node_exporter, gathered point by point and renamed into place at the end. */
struct prom;

struct prom *prom_open(const char *path, struct error *error);
void prom_add(struct prom *prom, const struct row *row, const struct histogram *histogram);

/* Apart from the figures, because the verdict of a point of `depth` is known only with its knee. */
void prom_add_verdict(struct prom *prom, const struct row *row);

/* Saves it, unless it is empty. */
bool prom_close(struct prom *prom, struct error *error);

#endif
