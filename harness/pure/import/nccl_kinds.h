/* nccl-tests' collectives, and what the figures of a row must satisfy for each. */
#pragma once

#include "pure/import/nccl_run.h"

enum bus_factor { BUS_ONE, BUS_OTHERS, BUS_TWICE_OTHERS }; /* "others" is (n - 1) / n */

struct collective_kind {
    const char *program; /* without _perf */
    const char *workload;
    enum bus_factor factor;
    bool reduces, rooted;
    bool unchecked_in_place;
    bool algbw_may_be_busbw; /* as hypercube has it, and two others had until 2020 */
};

/* For all_reduce_perf, all_reduce or allreduce. */
enum status collective_kind_named(const char *name, const struct collective_kind **kind);
/* The program that a line mentions: its name, and then `ending`. NULL if there is none. *several
 * tells whether it mentions different ones. */
const struct collective_kind *collective_kind_in(const char *line, const char *ending,
                                                 bool *several);

/* The type or the reduction that the word starts with, or NULL. */
const struct element_type *element_type_at(const char *word);
const char *reduction_at(const char *word);

/* Whether the row's size, count, times and bandwidths agree, within their printed digits. */
bool row_agrees(const struct nccl_row *row, const struct collective_kind *kind, int ranks);
/* The same, and its other columns are those of that collective. */
bool row_could_be(const struct nccl_row *row, const struct collective_kind *kind, int ranks);
/* Whether all of the run's rows could be, leaving aside those that fit no collective. */
bool run_could_be(const struct nccl_run *run, const struct collective_kind *kind);
/* The workloads that it could be, with commas between; or "". */
void run_list_kinds(const struct nccl_run *run, char *out, size_t size);

/* The bus bandwidth in GB/s, from the time where busbw has too few digits. 0 if it has none. */
double half_bandwidth(const struct nccl_row *row, const struct nccl_half *half,
                      const struct collective_kind *kind, int ranks);
double collective_kind_factor(const struct collective_kind *kind, int ranks);
