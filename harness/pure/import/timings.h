/* Benchmarks that time an iteration of the user's code: Google Benchmark's and nvbench's. */
#pragma once

#include "pure/import/importer.h"
#include "pure/report/format.h"
#include "pure/report/view.h"

/* One benchmark in one file. */
struct timing {
    struct source source;
    time_t date;
    char *name;
    const char *clock; /* real; or for nvbench, cold, batch or cpu */
    char host[256], device[256];
    int device_number; /* if its file measured several GPUs; or else -1 */
    bool on_gpu;
    int namesakes;        /* earlier benchmarks of its file with the same name */
    int position, result; /* for putting them in order */

    enum row_status status;
    char what[512];  /* unless it is ROW_OK */
    double *seconds; /* of one iteration, in each repetition */
    int count;
    cJSON *details; /* more members for the result's "benchmark" */
};

struct timing *timing_add(struct import *import, const char *path, const char *name,
                          const char *clock);
/* False if it is no time that a rate can be made of. */
bool timing_add_seconds(struct timing *timing, double seconds);
/* A failure stays, whatever comes after it. */
void timing_end(struct timing *timing, enum row_status status, const char *what);
void timing_free(struct timing *timing);

/* Each adds a file's benchmarks to the import. */
void google_benchmark_read(struct import *import, const char *path, const cJSON *root);
void nvbench_read(struct import *import, const char *path, const cJSON *root);

/* For a file whose timings start at `first`: tells benchmarks of one name apart, and if the file
 * was cut short, makes its last benchmark a failure. */
void timings_close_file(struct import *import, const char *path, int first, bool cut);

/* Writes the report's "ranks" and "results". */
void timings_write(struct import *import, cJSON *ranks, cJSON *results);
