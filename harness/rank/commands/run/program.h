/* run with a command: its options, and its part in the stages of run.c. */
#pragma once

#include "rank/commands/run/gate.h"
#include "rank/program/program.h"

/* On rank 0, before MPI starts, and after the baseline's options are adopted. Refuses options that
 * do not go together, takes the command, and gives a program's defaults. */
enum status program_complete_options(struct arguments *arguments);

/* Collective. Measures the plan, and prepares the report's recommendation. `environment` is the
 * one that this process was started with. */
void program_run(struct runner *runner, struct gate *gate, struct environment *environment);
