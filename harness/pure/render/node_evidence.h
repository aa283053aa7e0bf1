/* What a set of reports and their verdict hold about one node. A lookup gives NULL if it finds
 * nothing. Where it takes a date, it prefers that run, and otherwise takes the newest it can. */
#pragma once

#include "shared/base/json.h"
#include "shared/base/words.h"

struct node_evidence {
    const cJSON *acceptance;
    const cJSON *node; /* the item of its "nodes" */
    const char *host;
    const cJSON *criteria;       /* that it was judged by, or NULL */
    const cJSON *const *reports; /* all that were judged, newest first */
    int count;
};

const char *report_date(const cJSON *report);
/* The first item whose member `key` is that text, which must not be "". */
const cJSON *item_with(const cJSON *list, const char *key, const char *text);
/* True if the list of texts has it. */
bool list_has_text(const cJSON *list, const char *text);
/* Adds the host, unless it is there already or is "". */
void hosts_add_once(struct words *hosts, const char *host);

/* A report with the node's ranks or facts; failing that, one of a job that it was part of. */
const cJSON *evidence_report(const struct node_evidence *e, const char *date);
/* Any host's item of a report's "nodes". */
const cJSON *evidence_facts(const struct node_evidence *e, const char *host, const char *date);
/* The result that showed the problem. */
const cJSON *evidence_result(const struct node_evidence *e, const cJSON *problem);
/* The node's group in that result: the one that showed the problem, or else its slowest. */
const cJSON *evidence_group(const struct node_evidence *e, const cJSON *problem);
bool group_showed(const cJSON *group, const cJSON *problem);
/* The GPU that the problem names, as the reports have it up to the problem's date. */
const cJSON *evidence_gpu(const struct node_evidence *e, const cJSON *problem);
/* The verdict that the node got in its newest run, or "". */
const char *evidence_own_verdict(const struct node_evidence *e);

/* True if one of the node's problems in that test counts against it. */
bool node_has_problem_in(const cJSON *node, const char *test);
/* Other hosts with the same GPUs, and no problem in that test; those that passed come first. The
 * caller frees the list. */
struct words evidence_sound_hosts(const struct node_evidence *e, const char *test);
