/* Writes the Prometheus textfile of --prom. */
#ifndef RESULTS_IO_PROMETHEUS_H
#define RESULTS_IO_PROMETHEUS_H

#include "results/row.h"
#include "util/buffer.h"

/* Each point makes some sixty series. */
enum { MAX_PROM_POINTS = 2000 };

/* A textfile for node_exporter, gathered point by point and renamed into place at the end. */
struct prom;

struct prom *prom_open(const char *path, struct error *error);

/* Takes a point with its repeats combined, and returns the number of its series. The histogram may be NULL.
 */
size_t prom_add(struct prom *prom, const struct row *row, const struct histogram *histogram);

/* Saves the file at once, with the interval standing for its point until that ends. */
bool prom_add_interval(struct prom *prom, const struct row *row, const struct histogram *histogram,
                       struct error *error);

/* Apart from the figures, because the verdict of a point may be known later. */
void prom_add_verdict(struct prom *prom, size_t series, int64_t verdict);

/* Saves it, unless it is empty. */
bool prom_close(struct prom *prom, enum exit_code code, struct error *error);

/* Adds name="text" to a buffer that holds only labels. The text must have no line end. */
void prom_add_label(struct buffer *labels, const char *name, const char *text);

#endif
