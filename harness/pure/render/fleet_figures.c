/* The figures on the fleet's page: of each test, and of each node. */
#include <math.h>
#include <stdlib.h>

#include "pure/render/fleet_tables.h"
#include "pure/render/node_evidence.h"
#include "pure/render/verdict_words.h"
#include "pure/report/tests.h"
#include "shared/base/text.h"

enum { MARKDOWN_NODES_MAX = 2000, MAIN_TESTS_MAX = 5 };

static bool all_agree(const cJSON *list, const char *key)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (!json_agree(item, list->child, key))
            return false;
    return true;
}

/* For each kind of figure, the least ratio of a node's figure to its own floor, or NaN. */
static double *find_margins(const cJSON *acceptance, int kinds)
{
    double *margins = allocate((size_t)kinds, sizeof *margins);
    const cJSON *node = NULL, *figure = NULL;
    for (int i = 0; i < kinds; i++)
        margins[i] = NAN;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes")) {
        cJSON_ArrayForEach (figure, json_member(node, "figures")) {
            const int kind = json_int(figure, "kind");
            const double floor = json_number(figure, "floor");
            if (kind >= 0 && kind < kinds && floor > 0)
                margins[kind] = fmin(margins[kind], json_number(figure, "value") / floor);
        }
    }
    return margins;
}

static void add_figure(struct document *d, const cJSON *figure, double margin, bool one_model)
{
    static const char *const keys[] = {"lowest", "median", "highest", "floor"};
    const double lowest = json_number(figure, "lowest"), floor = json_number(figure, "floor");
    const char *path = json_text(figure, "path");
    char gpus[32] = "";
    if (json_int(figure, "gpus") && !cJSON_IsTrue(json_member(figure, "imported")))
        TEXT_SET(gpus, ", %d GPUs", json_int(figure, "gpus"));
    document_cell(d, "%s", json_text(figure, "test"));
    document_cell(d, "%s%s%s%s%s%s", one_model ? "" : json_text(figure, "model"),
                  one_model ? "" : ": ", json_text(figure, "label"), gpus, *path ? ", " : "", path);
    document_cell(d, "%d", json_int(figure, "count"));
    for (int i = 0; i < COUNT_OF(keys); i++)
        document_figure(d, json_number(figure, keys[i]));
    document_cell(d, "%s", json_text(figure, "unit"));
    /* Of several parts, the lowest may have a lower floor of its own. */
    if (isnan(margin) && (lowest >= floor || json_int(figure, "count") == 1))
        margin = lowest / floor;
    if (isfinite(margin))
        document_cell(d, "%.0f%% %s", fabs(100 * (margin - 1)), margin < 1 ? "below" : "above");
    else
        document_cell(d, "%s", floor > 0 ? "" : "no floor");
    document_mark(d, margin < 1);
}

void fleet_add_figures(struct document *d, const cJSON *acceptance)
{
    static const struct table_column columns[] = {{"test", TABLE_TEXT},
                                                  {"workload", TABLE_LABEL},
                                                  {"count"},
                                                  {"lowest"},
                                                  {"median"},
                                                  {"highest"},
                                                  {"floor"},
                                                  {"unit", TABLE_TEXT},
                                                  {"worst against floor"},
                                                  {0}};
    const cJSON *figures = json_member(acceptance, "figures"), *figure = NULL;
    int kind = 0;
    if (cJSON_GetArraySize(figures) == 0)
        return;
    const bool one_model = all_agree(figures, "model");
    document_heading(d, "Figures");
    document_text(
        d,
        "The floor is the least that a part may give; where parts have different floors, "
        "this is the highest. The count is of GPUs, or of nodes where GPUs work together.%s",
        item_with(figures, "test", test_names[TEST_PAIRS])
            ? " In pairs, the lowest, median and highest are of each node's median pair."
            : "");
    document_table(d, columns);
    double *margins = find_margins(acceptance, cJSON_GetArraySize(figures));
    cJSON_ArrayForEach (figure, figures)
        add_figure(d, figure, margins[kind++], one_model);
    free(margins);
}

/* A column of the nodes' table. It shows one workload, so that its figures can be compared. */
struct main_figure {
    const cJSON *like;
    char title[96];
};

/* Of several sizes or numbers of GPUs, the last kind is the largest. */
static const cJSON *last_figure(const cJSON *node, const char *key, const char *text,
                                const char *test)
{
    const cJSON *figure = NULL, *last = NULL;
    cJSON_ArrayForEach (figure, json_member(node, "figures"))
        if (json_is(figure, "test", test) && json_is(figure, key, text))
            last = figure;
    return last;
}

static int choose_main_figures(const cJSON *const *nodes, struct main_figure *chosen)
{
    static const enum test wanted[] = {
        TEST_MEMORY,     TEST_MATMUL, TEST_H2D,      TEST_ALLREDUCE, TEST_PAIRS,
        TEST_PEER,       TEST_D2H,    TEST_ALLTOALL, TEST_ALLGATHER, TEST_REDUCE_SCATTER,
        TEST_COLLECTIVE, TEST_TRAIN,  TEST_BURN,     TEST_BURN_NODE};
    int count = 0;
    for (int i = 0; i < COUNT_OF(wanted) && count < MAIN_TESTS_MAX; i++) {
        const char *test = test_names[wanted[i]];
        const cJSON *like = NULL;
        for (const cJSON *const *node = nodes; *node; node++) /* the last has most likely passed */
            if (last_figure(*node, "test", test, test))
                like = last_figure(*node, "test", test, test);
        if (!like)
            continue;
        chosen[count].like = like;
        TEXT_SET(chosen[count].title, "%s %s", test, json_text(like, "unit"));
        count++;
    }
    return count;
}

static void add_node(struct document *d, const cJSON *node, bool alike,
                     const struct main_figure *chosen, int count)
{
    document_cell(d, "%s", json_text(node, "verdict"));
    document_cell(d, "%s", json_text(node, "host"));
    document_cell(d, "%s", json_text(node, "chassis_serial"));
    document_cell(d, "%s", alike ? "" : node_hardware(node).text);
    for (int i = 0; i < count; i++) {
        const char *test = json_text(chosen[i].like, "test");
        const cJSON *own = last_figure(node, "label", json_text(chosen[i].like, "label"), test);
        document_figure(d, json_number(own, "value"));
        document_mark(d, node_has_problem_in(node, test));
    }
}

void fleet_add_nodes(struct document *d, const cJSON *const *nodes)
{
    enum { FIXED = 4 };
    struct table_column columns[FIXED + MAIN_TESTS_MAX + 2] = {{"verdict", TABLE_TEXT},
                                                               {"node", TABLE_TEXT},
                                                               {"chassis serial", TABLE_TEXT},
                                                               {"GPUs", TABLE_LABEL}};
    struct main_figure chosen[MAIN_TESTS_MAX];
    const int count = choose_main_figures(nodes, chosen);
    bool alike = true, same_day = true, has_serial = false;
    int total = 0;
    for (; nodes[total]; total++) {
        alike &=
            json_agree(nodes[total], *nodes, "model") && json_agree(nodes[total], *nodes, "gpus");
        same_day &= json_agree(nodes[total], *nodes, "when");
        has_serial |= *json_text(nodes[total], "chassis_serial") != '\0';
    }
    for (int i = 0; i < count; i++)
        columns[FIXED + i].title = chosen[i].title;
    columns[FIXED + count] = (struct table_column){"last tested", TABLE_TEXT};
    document_heading(d, "Nodes");
    if (count)
        document_text(d, "A node's figure is that of its slowest GPU, or of its median pair.");
    document_table(d, columns);
    for (int i = 0; i < total && (d->format != FORMAT_MARKDOWN || i < MARKDOWN_NODES_MAX); i++) {
        add_node(d, nodes[i], alike, chosen, count);
        document_cell(d, "%.10s", same_day ? "" : json_text(nodes[i], "when"));
    }
    if (d->format == FORMAT_MARKDOWN && total > MARKDOWN_NODES_MAX)
        document_text(d, "The other formats have %d more.", total - MARKDOWN_NODES_MAX);
    if (!has_serial)
        document_text(d, "No chassis serial was readable or recorded.");
    document_end_block(d); /* the columns end here */
}
