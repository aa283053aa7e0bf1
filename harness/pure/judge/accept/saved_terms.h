/* What saved reports say of how their own runs judged them: the criteria, and the verdicts. */
#pragma once

#include "pure/judge/accept/fleet.h"

/* Each node has a say through the newest of its runs that applied any criteria. */
struct saved_criteria {
    const cJSON *criteria; /* NULL if no run had any, or if the nodes' differ */
    const char *date;      /* of a run that applied them */
    const char *hosts[2];  /* two nodes whose criteria differ, or NULL */
};
struct saved_criteria saved_criteria_of(const struct fleet *fleet);

/* The verdict that the node got in its newest run, or "". It must have a report. */
const char *verdict_in_run(const struct node *node);

/* Adds "saved_verdict" to each node whose newest run gave it a worse verdict than this one, and
 * likewise to the whole. */
void write_saved_verdicts(cJSON *acceptance, const struct fleet *fleet);
