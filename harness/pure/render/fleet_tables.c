#include "pure/render/fleet_tables.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/host_tally.h"
#include "pure/render/verdict_words.h"
#include "pure/report/tests.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"

/* GitHub refuses a job's summary of more than 1 MiB. */
enum { MARKDOWN_PROBLEMS_MAX = 200 };
enum { HOSTS_NAMED = 8 };

static const char *const test_purposes[TEST_COUNT] = {
    [TEST_HEALTH] = "driver, error counters, links and ports",
    [TEST_MEMORY] = "each GPU's memory bandwidth",
    [TEST_MATMUL] = "each GPU's rate of matrix products",
    [TEST_PATTERNS] = "every bit of each GPU's free memory",
    [TEST_H2D] = "copies from the host to each GPU",
    [TEST_D2H] = "copies from each GPU to the host",
    [TEST_PEER] = "copies between a node's GPUs",
    [TEST_ALLREDUCE] = "a collective on a node's GPUs",
    [TEST_ALLGATHER] = "a collective on a node's GPUs",
    [TEST_REDUCE_SCATTER] = "a collective on a node's GPUs",
    [TEST_ALLTOALL] = "a collective on a node's GPUs",
    [TEST_NIC] = "each GPU's own path to the fabric",
    [TEST_UPLINKS] = "the links between leaf switches",
    [TEST_PAIRS] = "the network, between pairs of nodes",
    [TEST_CLUSTER] = "the network, on all nodes at once",
    [TEST_HOST] = "the host's memory, on each NUMA node",
    [TEST_TRAIN] = "training a small model",
    [TEST_COLLECTIVE] = "another collective on a node's GPUs",
    [TEST_BURN] = "each GPU under a long load",
    [TEST_BURN_TYPES] = "the same in each of its other types",
    [TEST_BURN_PATTERNS] = "each GPU's memory under a long load",
    [TEST_BURN_OVERLAP] = "products beside a collective, under a long load",
    [TEST_BURN_NODE] = "a node's links under a long load",
    [TEST_BURN_CLUSTER] = "the network under a long load"};

/* Nodes of which the same is said share a row. */
struct problem_rows {
    struct host_tally tally;
    struct words dates; /* of each row */
};

static void tally_problems(struct problem_rows *rows, const char *host, const cJSON *problems)
{
    struct recurring *all = problems_once_each(problems);
    for (const struct recurring *r = all; r->problem; r++) {
        char text[2 * FAILURE_TEXT_MAX];
        if (cJSON_IsTrue(json_member(r->problem, "shared")))
            continue; /* the cluster's problems say it once */
        TEXT_SET(text, "%s\n%s\n%s\n%s\n%s", recurring_dates(r).text, problem_verdict(r->problem),
                 json_text(r->problem, "test"), problem_part(r->problem).text,
                 json_text(r->problem, "text"));
        host_tally_add(&rows->tally, text, host, r->problem);
        if (rows->dates.count < rows->tally.count)
            words_add(&rows->dates, recurring_dates(r).text);
    }
    free(all);
}

static void add_problem(struct document *d, const struct tallied *row, const char *dates)
{
    const cJSON *problem = row->item;
    const struct description part =
        *json_text(problem, "port") ? (struct description){""} : problem_part(problem);
    const struct problem_text shorter = problem_text_after_device(problem);
    const char *text = *part.text ? shorter.text : json_text(problem, "text");
    const char *caveat = json_text(problem, "caveat");
    const char *gap = *text && text[strlen(text) - 1] == '.' ? " " : ". ";
    char *hosts = names_in_brief(&row->hosts, HOSTS_NAMED);
    document_cell(d, "%s", problem_verdict(problem));
    document_cell(d, "%s", hosts);
    document_cell(d, "%s", problem_name(problem).text);
    document_cell(d, "%s%s%s%s%s", part.text, *part.text ? ": " : "", text, *caveat ? gap : "",
                  caveat);
    document_cell(d, "%s", dates);
    free(hosts);
}

void fleet_add_problems(struct document *d, const cJSON *acceptance, const cJSON *const *nodes)
{
    static const struct table_column columns[] = {
        {"verdict", TABLE_TEXT},   {"node", TABLE_LABEL}, {"problem", TABLE_LABEL},
        {"evidence", TABLE_LABEL}, {"seen", TABLE_LABEL}, {0}};
    static const char *const verdicts[] = {"FAIL", "UNTESTED", "warning"};
    const bool is_one_run = !*json_text(acceptance, "since") ||
                            json_is(acceptance, "since", json_text(acceptance, "when"));
    struct problem_rows all = {0};
    for (; *nodes; nodes++)
        tally_problems(&all, json_text(*nodes, "host"), json_member(*nodes, "problems"));
    const int of_nodes = all.tally.count;
    tally_problems(&all, "the cluster", json_member(acceptance, "problems"));
    const struct host_tally rows = all.tally;
    document_heading(d, "Problems");
    if (rows.count == 0)
        document_text(d, "None was found.");
    else
        document_table(d, columns);
    int shown = 0;
    for (int v = 0; v < COUNT_OF(verdicts); v++) {
        for (int i = 0; i < rows.count; i++) {
            const bool has_room =
                d->format != FORMAT_MARKDOWN || shown < MARKDOWN_PROBLEMS_MAX || i >= of_nodes;
            if (!has_room || strcmp(problem_verdict(rows.items[i].item), verdicts[v]) != 0)
                continue;
            add_problem(d, &rows.items[i], is_one_run ? "" : all.dates.items[i]);
            shown++;
        }
    }
    if (shown < rows.count)
        document_text(d, "The other formats have %d more.", rows.count - shown);
    host_tally_free(&all.tally);
    words_free(&all.dates);
}

void fleet_add_repairs(struct document *d, const cJSON *const *nodes)
{
    for (int count = 0; *nodes; nodes++) {
        const cJSON *fault = NULL;
        cJSON_ArrayForEach (fault, json_member(*nodes, "cleared")) {
            const struct description part = problem_part(fault);
            if (count++ == 0)
                document_heading(d, "Repairs and earlier faults");
            if (d->format == FORMAT_MARKDOWN && count > MARKDOWN_PROBLEMS_MAX) {
                document_text(d, "The other formats have more.");
                return;
            }
            document_item(d, "%s%s%s: %s, seen %s. Cleared: %s.", json_text(*nodes, "host"),
                          *part.text ? ", " : "", part.text, problem_name(fault).text,
                          dates_for_people(fault).text, how_cleared(fault).text);
        }
    }
}

struct coverage {
    int passed[TEST_COUNT], faulty[TEST_COUNT], uncompared[TEST_COUNT];
    int begun[TEST_COUNT], missed[TEST_COUNT];
};

/* The tests in which the node has a problem that counts. One that did not run is no such test. */
static unsigned tests_with_problems(const cJSON *node)
{
    const cJSON *problem = NULL;
    unsigned set = 0;
    cJSON_ArrayForEach (problem, json_member(node, "problems")) {
        const int test = text_index(test_names, json_text(problem, "test"));
        if (test >= 0 && !json_is(problem, "grade", "warning") &&
            cause_named(json_text(problem, "cause")) != CAUSE_NOT_RUN)
            set |= TEST_BIT(test);
    }
    return set;
}

/* `of_cluster` are the tests of all nodes at once that went badly. */
static void count_coverage(struct coverage *all, const cJSON *node, unsigned of_cluster)
{
    const unsigned faulty = tests_with_problems(node) | of_cluster;
    const unsigned passed = tests_read(json_member(node, "tests")) & ~faulty;
    const unsigned begun = tests_not_completed(node) & ~faulty;
    const unsigned missed = tests_not_begun(node) & ~faulty;
    const unsigned uncompared = tests_read(json_member(node, "not_compared")) & passed;
    for (int test = 0; test < TEST_COUNT; test++) {
        all->passed[test] += (passed & ~uncompared & TEST_BIT(test)) != 0;
        all->faulty[test] += (faulty & TEST_BIT(test)) != 0;
        all->begun[test] += (begun & TEST_BIT(test)) != 0;
        all->missed[test] += (missed & TEST_BIT(test)) != 0;
        all->uncompared[test] += (uncompared & TEST_BIT(test)) != 0;
    }
}

void fleet_add_coverage(struct document *d, const cJSON *acceptance, const cJSON *const *nodes)
{
    static const struct table_column columns[] = {{"test", TABLE_TEXT},
                                                  {"covers", TABLE_LABEL},
                                                  {"nodes passed"},
                                                  {"with a problem"},
                                                  {"not completed"},
                                                  {"not tested"},
                                                  {"ran, but nothing to compare with"},
                                                  {0}};
    struct coverage all = {0};
    unsigned absent = 0;
    for (; *nodes; nodes++)
        count_coverage(&all, *nodes,
                       tests_with_problems(acceptance) & NETWORK_TESTS & ~TEST_BIT(TEST_PAIRS));
    document_heading(d, "What was tested");
    document_table(d, columns);
    for (int test = 0; test < TEST_COUNT; test++) {
        const int counts[] = {all.passed[test], all.faulty[test], all.begun[test], all.missed[test],
                              all.uncompared[test]};
        if (!all.passed[test] && !all.faulty[test] && !all.begun[test] && !all.uncompared[test]) {
            absent |= TEST_BIT(test) & ~TEST_BIT(TEST_COLLECTIVE);
            continue;
        }
        document_cell(d, "%s", test_names[test]);
        document_cell(d, "%s", test_purposes[test] ? test_purposes[test] : "");
        for (int i = 0; i < COUNT_OF(counts); i++)
            document_cell(d, "%.0d", counts[i]); /* 0 is empty */
    }
    if (absent)
        document_text(d, "Not tested on any node: %s.", tests_list(absent).text);
}
