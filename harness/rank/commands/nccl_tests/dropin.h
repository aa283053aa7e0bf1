/* gpubench under the names of nccl-tests' programs, with their flags, table and exit statuses.
 * docs/nccl-tests.md lists the differences. */
#pragma once

/* The workload that a program such as all_reduce_perf runs, or -1 for any other name. */
int dropin_workload(const char *program);
/* Gives the exit status. */
int dropin_main(int workload, char **argv);
