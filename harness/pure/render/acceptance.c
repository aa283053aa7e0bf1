#include "pure/render/acceptance.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/table.h"
#include "pure/report/tests.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { UUID_COLUMN, PCI_COLUMN, CAUSE_COLUMN, VALUE_COLUMN, EXPECTED_COLUMN };
enum { VERDICT_WIDTH = 10, HOSTS_TEXT_MAX = 4096, COVERAGE_TEXT_MAX = 1024 };

static const struct column columns[] = {
    {.key = "uuid", .title = "GPU", .kind = COLUMN_TEXT},
    {.key = "pci", .title = "PCI", .kind = COLUMN_TEXT},
    {.key = "cause", .kind = COLUMN_TEXT},
    {.key = "value",
     .title = "found",
     .kind = COLUMN_RATE,
     .help = "The figure that a check found."},
    {.key = "expected",
     .title = "expected",
     .kind = COLUMN_RATE,
     .help = "What a check expected: a floor, or the fleet's median."},
    {0},
};

/* Of a verdict, or of a problem's grade. */
static enum case_outcome outcome_of(const char *word)
{
    if (strcasecmp(word, "pass") == 0 || strcmp(word, "warning") == 0)
        return OUTCOME_PASS;
    return strcasecmp(word, "untested") == 0 ? OUTCOME_SKIPPED : OUTCOME_FAIL;
}

static void write_headline(const cJSON *acceptance, char *out, size_t size)
{
    const cJSON *node = NULL;
    int counts[OUTCOME_SKIPPED + 1] = {0}, total = 0;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes")) {
        counts[outcome_of(json_text(node, "verdict"))]++;
        total++;
    }
    const int untested = counts[OUTCOME_SKIPPED];
    text_format(out, size, "%s: of %d node%s, %d passed%s %d failed",
                json_text(acceptance, "verdict"), total, text_plural(total), counts[OUTCOME_PASS],
                untested ? "," : " and", counts[OUTCOME_FAIL]);
    if (untested)
        text_append(out, size, " and %d %s not fully tested", untested,
                    untested == 1 ? "was" : "were");
    text_append(out, size, ".");
    const enum case_outcome whole = outcome_of(json_text(acceptance, "verdict"));
    if (total && whole != OUTCOME_PASS && !counts[whole])
        text_append(out, size, " The problem is of the cluster as a whole.");
}

/* Of the acceptance or of one node: "Tested on ...", or "" if it has no date. */
static void write_dates(const cJSON *judged, char *out, size_t size)
{
    const char *when = json_text(judged, "when"), *since = json_text(judged, "since");
    out[0] = '\0';
    if (*since && strcmp(since, when) != 0)
        text_format(out, size, "Tested between %.32s and %.32s.", since, when);
    else if (*when)
        text_format(out, size, "Tested on %.32s.", when);
}

static void append_tests(const cJSON *node, const char *key, const char *lead, char *out,
                         size_t size)
{
    const unsigned set = tests_read(json_member(node, key));
    if (set)
        text_append(out, size, "%s%s: %s.", *out ? " " : "", lead, tests_list(set).text);
}

/* What the node's verdict rests on, and what it leaves open. */
static void write_coverage(const cJSON *node, char *out, size_t size)
{
    out[0] = '\0';
    append_tests(node, "tests", "Tested", out, size);
    append_tests(node, "not_tested", "Not tested", out, size);
    append_tests(node, "not_compared", "Nothing to compare with", out, size);
}

/* "GPU 0000:1a:00.0 (GPU-...)", "rank 3", or "". */
static void name_device(const cJSON *problem, char *out, size_t size)
{
    out[0] = '\0';
    if (*json_text(problem, "pci") || *json_text(problem, "uuid"))
        text_append(out, size, "GPU %s", json_text(problem, "pci"));
    else if (json_member(problem, "rank"))
        text_append(out, size, "rank %d", json_int(problem, "rank"));
    if (*json_text(problem, "uuid"))
        text_append(out, size, " (%s)", json_text(problem, "uuid"));
}

static bool same_check(const cJSON *a, const cJSON *b)
{
    const char *pci = json_text(a, "pci");
    return json_is(b, "test", json_text(a, "test")) && json_is(b, "cause", json_text(a, "cause")) &&
           (!*pci || json_is(b, "pci", pci));
}

/* "memory slow 0000:1a:00.0". Names must differ within a node, so a later problem of the same check
 * gets "#2". One that is about no GPU is numbered after those about any. */
static void name_check(const cJSON *problems, const cJSON *problem, char *out, size_t size)
{
    char name[128];
    TEXT_SET(name, "%.32s %.32s %.32s", json_text(problem, "test"), json_text(problem, "cause"),
             json_text(problem, "pci"));
    text_format(out, size, "%s", text_trim(name));
    int number = 1;
    for (const cJSON *earlier = problems->child; earlier != problem; earlier = earlier->next)
        number += same_check(problem, earlier);
    if (number > 1)
        text_append(out, size, " #%d", number);
}

static void add_problems(struct sheet *sheet, const char *host, const cJSON *problems)
{
    static const char *const verdicts[] = {
        [OUTCOME_PASS] = "warning", [OUTCOME_FAIL] = "FAIL", [OUTCOME_SKIPPED] = "UNTESTED"};
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, problems) {
        char name[256], device[160], message[FAILURE_TEXT_MAX + 200];
        name_check(problems, problem, name, sizeof name);
        name_device(problem, device, sizeof device);
        TEXT_SET(message, "%s%s%s", device, *device ? ": " : "", json_text(problem, "text"));
        if (*json_text(problem, "caveat"))
            TEXT_ADD(message, " (%s)", json_text(problem, "caveat"));
        const enum case_outcome outcome = outcome_of(json_text(problem, "grade"));
        struct sheet_case *row =
            sheet_add(sheet, (struct case_facts){.outcome = outcome,
                                                 .group = host,
                                                 .name = name,
                                                 .verdict = verdicts[outcome],
                                                 .message = message,
                                                 .unit = json_text(problem, "unit")});
        case_set_text(row, UUID_COLUMN, json_text(problem, "uuid"));
        case_set_text(row, PCI_COLUMN, json_text(problem, "pci"));
        case_set_text(row, CAUSE_COLUMN, json_text(problem, "cause"));
        row->figures[VALUE_COLUMN] = json_number(problem, "value");
        row->figures[EXPECTED_COLUMN] = json_number(problem, "expected");
    }
}

/* What decided the node's verdict, and then what that covers. */
static void write_node_message(const cJSON *node, char *out, size_t size)
{
    char coverage[COVERAGE_TEXT_MAX];
    const cJSON *problem = NULL;
    write_coverage(node, coverage, sizeof coverage);
    cJSON_ArrayForEach (problem, json_member(node, "problems"))
        if (strcasecmp(json_text(problem, "grade"), json_text(node, "verdict")) == 0)
            break;
    out[0] = '\0';
    if (problem)
        text_format(out, size, "%.32s: %.32s. ", json_text(problem, "test"),
                    json_text(problem, "cause"));
    text_append(out, size, "%s", coverage);
}

struct sheet acceptance_sheet(const cJSON *acceptance)
{
    struct sheet sheet = {
        .kind = "accept", .group_key = "host", .name_key = "check", .columns = columns};
    const cJSON *item = NULL;
    char headline[256], dates[128], coverage[COVERAGE_TEXT_MAX];
    write_headline(acceptance, headline, sizeof headline);
    sheet_conclude(&sheet, outcome_of(json_text(acceptance, "verdict")), "%s", headline);
    write_dates(acceptance, dates, sizeof dates);
    if (*dates)
        sheet_note(&sheet, "%s", dates);
    cJSON_ArrayForEach (item, json_member(acceptance, "notes"))
        if (cJSON_IsString(item))
            sheet_note(&sheet, "%s", item->valuestring);
    add_problems(&sheet, "", json_member(acceptance, "problems"));
    cJSON_ArrayForEach (item, json_member(acceptance, "nodes")) {
        const char *verdict = json_text(item, "verdict"), *host = json_text(item, "host");
        write_node_message(item, coverage, sizeof coverage);
        sheet_add(&sheet, (struct case_facts){.outcome = outcome_of(verdict),
                                              .group = host,
                                              .name = "node",
                                              .verdict = verdict,
                                              .message = coverage});
        add_problems(&sheet, host, json_member(item, "problems"));
    }
    return sheet;
}

static void add_figure(struct table *table, const cJSON *figure)
{
    table_add_row(table);
    table_add_cell(table, "%s", json_text(figure, "test"));
    const char *path = json_text(figure, "path");
    table_add_cell(table, "%s%s%s", json_text(figure, "label"), *path ? ", " : "", path);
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
        add_figure(&table, figure);
        if (!figure->next || !json_is(figure->next, "model", model))
            table_print(&table, model, out);
    }
}

/* `date` is that of the whole verdict. Older evidence shows its own. */
static void print_problem(const cJSON *problem, const char *lead, const char *date, FILE *out)
{
    char device[160];
    name_device(problem, device, sizeof device);
    print_wrapped(out, "  ", "%s%s, %s:%s%s", lead, json_text(problem, "test"),
                  json_text(problem, "cause"), *device ? "\n" : "", device);
    print_wrapped(out, "    ", "%s", json_text(problem, "text"));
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
    write_dates(node, line, sizeof line);
    if (*line && !(json_is(node, "when", date) && json_is(node, "since", date)))
        print_wrapped(out, "  ", "%s", line);
    write_coverage(node, line, sizeof line);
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
    const cJSON *all = json_member(acceptance, "nodes"), *node = NULL;
    struct node_text *nodes = allocate((size_t)cJSON_GetArraySize(all), sizeof *nodes);
    int count = 0;
    cJSON_ArrayForEach (node, all) {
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
}

static void print_text(const cJSON *acceptance, FILE *out)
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
    char headline[256], dates[128];
    write_headline(acceptance, headline, sizeof headline);
    write_dates(acceptance, dates, sizeof dates);
    print_wrapped(out, "", "\n%s%s%s", dates, *dates ? "\n" : "", headline);
}

void acceptance_render(const cJSON *acceptance, enum format format, FILE *out)
{
    if (format == FORMAT_TEXT) {
        print_text(acceptance, out);
    } else if (format == FORMAT_JSON) {
        json_write(acceptance, out);
    } else {
        struct sheet sheet = acceptance_sheet(acceptance);
        sheet_render(&sheet, format, out);
        sheet_free(&sheet);
    }
}
