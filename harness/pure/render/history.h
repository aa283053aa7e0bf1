/* A history for people and for Prometheus. It must be finished, and have a night. */
#pragma once

#include "pure/render/sheet.h"
#include "pure/report/describe.h"
#include "pure/report/history.h"

void history_print_text(const struct history *history, FILE *out);
void history_render_markdown(const struct history *history, FILE *out);
void history_render_page(const struct history *history, FILE *out);
/* Only the gpubench_node_* metrics that accept has too. */
void history_render_node_metrics(const struct history *history, FILE *out);
void history_render_metrics(const struct history *history, FILE *out);

/* The rest is what those share. */

/* The newest night's verdict, with a case for each node that needs attention. */
struct sheet history_sheet(const struct history *history);
/* In the order in which nodes are listed. */
enum node_standing {
    NODE_FAILED,
    NODE_DRIFTING,
    NODE_UNTESTED,
    NODE_ABSENT,
    NODE_FAILED_BEFORE,
    NODE_SOUND,
    NODE_GONE,
    NODE_STANDINGS
};
enum node_standing node_standing(const struct history *history, const struct history_node *node);
/* On the newest night. */
bool node_is_absent(const struct history *history, const struct history_node *node);
/* Those that need attention come first, and those that have left come last. The caller frees the
 * array. */
const struct history_node **history_nodes_in_order(const struct history *history);
/* "PASS", "FAIL", "UNTESTED", "drifting", "absent" or "gone". */
const char *node_state(const struct history *history, const struct history_node *node);
enum case_outcome node_outcome(const struct history *history, const struct history_node *node);
/* On how many nights it had the verdict; a failure in any run of a night counts. */
int node_count_nights(const struct history_node *node, enum verdict verdict);

enum verdict night_verdict(const struct night *night);
/* "61 passed, 1 failed, 2 untested". */
struct description describe_night(const struct night *night);
/* Those of its last `most` runs. The caller frees the text. */
char *night_labels(const struct night *night, int most);
struct short_text history_date(const struct history *history, int night);
/* "GPU 0000:1a:00.0", "device 3", or "" for a whole node. */
struct short_text describe_part(const struct track *track);
/* False for one that was measured on a few nights long ago. */
bool measure_is_shown(const struct history *history, const struct measure *measure);

/* Sections of the page. */
void draw_drift_charts(const struct history *history, FILE *out);
void draw_fleet_charts(const struct history *history, FILE *out);
void draw_node_figures(const struct history *history, const struct history_node **nodes, int count,
                       FILE *out);
