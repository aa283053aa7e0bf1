/* accept's verdict for the terminal. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/acceptance.h"
#include "pure/render/table.h"
#include "pure/render/verdict_words.h"
#include "pure/report/labels.h"
#include "pure/report/tests.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { VERDICT_WIDTH = 10, HOSTS_TEXT_MAX = 4096 };

static bool read_alike(const cJSON *a, const cJSON *b)
{
    return json_agree(a, b, "model") && json_agree(a, b, "test") && json_agree(a, b, "label") &&
           json_agree(a, b, "path");
}

/* What tells the figure from others that would read the same, as after a re-test on fewer nodes:
 * ", 4 nodes", ", 8 GPUs", or "". */
static struct short_text distinction(const cJSON *figures, const cJSON *figure)
{
    const cJSON *other = NULL;
    bool by_nodes = false, by_gpus = false, by_threads = false;
    cJSON_ArrayForEach (other, figures) {
        if (!read_alike(figure, other))
            continue;
        by_nodes |= !json_agree(figure, other, "nodes");
        by_gpus |= json_agree(figure, other, "nodes") && !json_agree(figure, other, "gpus");
        by_threads |= !json_agree(figure, other, "threads");
    }
    struct short_text out = {""};
    const int nodes = json_int(figure, "nodes"), gpus = json_int(figure, "gpus"),
              threads = json_int(figure, "threads");
    if (by_nodes)
        TEXT_ADD(out.text, ", %d node%s", nodes, text_plural(nodes));
    if (by_gpus)
        TEXT_ADD(out.text, ", %d %s%s", gpus, json_is(figure, "model", "CPU") ? "rank" : "GPU",
                 text_plural(gpus));
    if (by_threads)
        TEXT_ADD(out.text, ", %d thread%s", threads, text_plural(threads));
    return out;
}

static void add_figure(struct table *table, const cJSON *figures, const cJSON *figure)
{
    table_add_row(table);
    /* The labels of logs are long, and name the collective already. */
    const int test = text_index(test_names, json_text(figure, "test"));
    const bool brief =
        json_member(figure, "imported") && test >= 0 && tests[test].scope == SCOPE_NODE;
    table_add_cell(table, "%s", brief ? "in node" : json_text(figure, "test"));
    const char *path = json_text(figure, "path");
    table_add_cell(table, "%s%s%s%s", json_text(figure, "label"), distinction(figures, figure).text,
                   *path ? ", " : "", path);
    table_add_cell(table, "%d", json_int(figure, "count"));
    table_add_figure(table, json_number(figure, "lowest"));
    table_add_figure(table, json_number(figure, "median"));
    table_add_figure(table, json_number(figure, "floor"));
    table_add_cell(table, "%s", json_text(figure, "unit"));
}

/* A table for each GPU model. */
static void print_figures(const cJSON *figures, FILE *out)
{
    struct table table = {{{"test", TABLE_TEXT},
                           {"workload", TABLE_LABEL},
                           {"count"},
                           {"lowest"},
                           {"median"},
                           {"floor"},
                           {"unit", TABLE_TEXT}}};
    const cJSON *figure = NULL;
    cJSON_ArrayForEach (figure, figures) {
        const char *model = json_text(figure, "model");
        add_figure(&table, figures, figure);
        if (!figure->next || !json_is(figure->next, "model", model))
            table_print(&table, model, out);
    }
}

/* `date` is that of the whole verdict. Older evidence shows its own. */
static void print_problem(const cJSON *problem, const char *lead, const char *date, FILE *out)
{
    const struct description device = problem_device(problem);
    print_wrapped(out, "  ", "%s%s, %s:%s%s", lead, json_text(problem, "test"),
                  json_text(problem, "cause"), *device.text ? "\n" : "", device.text);
    print_wrapped(out, "    ", "%s", problem_text_after_device(problem).text);
    if (*json_text(problem, "caveat"))
        print_wrapped(out, "    ", "%s", json_text(problem, "caveat"));
    if (*json_text(problem, "when") && !json_is(problem, "when", date))
        print_wrapped(out, "    ", "That was on %s.", json_text(problem, "when"));
}

static bool is_shared(const cJSON *problem)
{
    return cJSON_IsTrue(json_member(problem, "shared"));
}

/* "health narrow-pcie, memory slow": those that are printed once, for the cluster. */
static void list_shared(const cJSON *problems, char *out, size_t size)
{
    const cJSON *problem = NULL;
    out[0] = '\0';
    cJSON_ArrayForEach (problem, problems) {
        char name[96];
        TEXT_SET(name, "%.32s %.32s", json_text(problem, "test"), json_text(problem, "cause"));
        if (is_shared(problem) && !strstr(out, name))
            text_append(out, size, "%s%s", *out ? ", " : "", name);
    }
}

static void print_problems(const cJSON *problems, const char *date, FILE *out)
{
    const cJSON *problem = NULL;
    char shared[512];
    cJSON_ArrayForEach (problem, problems)
        if (!json_is(problem, "grade", "warning") && !is_shared(problem))
            print_problem(problem, "", date, out);
    list_shared(problems, shared, sizeof shared);
    if (*shared)
        print_wrapped(out, "  ", "As on most nodes (see below): %s.", shared);
    cJSON_ArrayForEach (problem, problems)
        if (json_is(problem, "grade", "warning"))
            print_problem(problem, "warning: ", date, out);
}

static void print_cleared(const cJSON *node, FILE *out)
{
    const cJSON *fault = NULL;
    cJSON_ArrayForEach (fault, json_member(node, "cleared")) {
        const char *part = json_text(fault, *json_text(fault, "port") ? "port" : "pci");
        const char *how = json_text(fault, "cleared_by");
        print_wrapped(out, "  ", "Cleared (%s): %s, %s%s%s, seen %.10s.",
                      strcmp(how, "later-run") == 0 ? "by a later run" : how,
                      json_text(fault, "test"), json_text(fault, "cause"), *part ? " on " : "",
                      part, json_text(fault, "when"));
    }
}

/* A node, with all that is printed under its name. */
struct node_text {
    const char *host;
    char *details;
    int position, group; /* its own, and that of the first node with the same details */
};

static char *details_of(const cJSON *node, const char *date)
{
    char *text = NULL, line[COVERAGE_TEXT_MAX];
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    print_problems(json_member(node, "problems"), date, out);
    print_cleared(node, out);
    const struct description dates = verdict_dates(node);
    if (*dates.text && !(json_is(node, "when", date) && json_is(node, "since", date)))
        print_wrapped(out, "  ", "%s", dates.text);
    node_coverage(node, line);
    if (*line)
        print_wrapped(out, "  ", "%s", line);
    fclose(out);
    return allocated(text);
}

static int by_details(const void *first, const void *second)
{
    const struct node_text *a = first, *b = second;
    const int order = strcmp(a->details, b->details);
    return order ? order : a->position - b->position;
}

static int by_group(const void *first, const void *second)
{
    const struct node_text *a = first, *b = second;
    return a->group != b->group ? a->group - b->group : a->position - b->position;
}

static void print_groups(const struct node_text *nodes, int count, const char *verdict, FILE *out)
{
    char lead[VERDICT_WIDTH + 1], hosts[HOSTS_TEXT_MAX] = "";
    TEXT_SET(lead, "%-*s", VERDICT_WIDTH, verdict);
    for (int i = 0; i < count; i++) {
        const bool ends_group = i == count - 1 || nodes[i + 1].group != nodes[i].group;
        TEXT_ADD(hosts, "%s%s", *hosts ? " " : "", nodes[i].host);
        if (ends_group || strlen(hosts) > sizeof hosts / 2) {
            print_wrapped(out, lead, "%s", hosts);
            hosts[0] = '\0';
        }
        if (ends_group)
            fputs(nodes[i].details, out);
    }
}

/* Nodes with the same verdict for the same reasons are listed together. */
static void print_nodes(const cJSON *acceptance, const char *verdict, FILE *out)
{
    const cJSON **all = nodes_worst_first(acceptance);
    struct node_text *nodes =
        allocate((size_t)cJSON_GetArraySize(json_member(acceptance, "nodes")), sizeof *nodes);
    int count = 0;
    for (int i = 0; all[i]; i++) {
        const cJSON *node = all[i];
        if (!json_is(node, "verdict", verdict))
            continue;
        nodes[count] =
            (struct node_text){.host = json_text(node, "host"),
                               .details = details_of(node, json_text(acceptance, "when")),
                               .position = count};
        count++;
    }
    qsort(nodes, (size_t)count, sizeof *nodes, by_details);
    for (int i = 0; i < count; i++) {
        const bool repeats = i > 0 && strcmp(nodes[i].details, nodes[i - 1].details) == 0;
        nodes[i].group = repeats ? nodes[i - 1].group : nodes[i].position;
    }
    qsort(nodes, (size_t)count, sizeof *nodes, by_group);
    print_groups(nodes, count, verdict, out);
    for (int i = 0; i < count; i++)
        free(nodes[i].details);
    free(nodes);
    free(all);
}

static void print_origins(const cJSON *acceptance, FILE *out)
{
    const struct description origins = verdict_origins(acceptance);
    char *labels = labels_describe(json_member(acceptance, "labels"));
    if (*labels)
        print_wrapped(out, "Labels: ", "%s", labels);
    if (*origins.text)
        print_wrapped(out, "", "%s", origins.text);
    free(labels);
}

void acceptance_print(const cJSON *acceptance, FILE *out)
{
    static const char *const verdicts[] = {"PASS", "UNTESTED", "FAIL"};
    const cJSON *problems = json_member(acceptance, "problems"), *note = NULL;
    print_figures(json_member(acceptance, "figures"), out);
    cJSON_ArrayForEach (note, json_member(acceptance, "notes"))
        if (cJSON_IsString(note))
            print_wrapped(out, "Note: ", "%s", note->valuestring);
    fputc('\n', out);
    for (int i = 0; i < COUNT_OF(verdicts); i++)
        print_nodes(acceptance, verdicts[i], out);
    if (cJSON_GetArraySize(problems) > 0)
        fputs("The cluster as a whole\n", out);
    print_problems(problems, json_text(acceptance, "when"), out);
    fputc('\n', out);
    print_origins(acceptance, out);
    const struct saved_warning warning = verdict_saved_warning(acceptance);
    if (*warning.text)
        print_wrapped(out, "", "%s", warning.text);
    const struct description dates = verdict_dates(acceptance);
    print_wrapped(out, "", "%s%s%s", dates.text, *dates.text ? "\n" : "",
                  verdict_headline(acceptance).text);
}
