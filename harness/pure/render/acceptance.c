#include "pure/render/acceptance.h"

#include <string.h>

#include "pure/render/table.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { UUID_COLUMN, PCI_COLUMN, CAUSE_COLUMN, VALUE_COLUMN, EXPECTED_COLUMN };
enum { VERDICT_WIDTH = 10, HOSTS_TEXT_MAX = 4096 };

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
    text_format(out, size, "%s: of %d node%s, %d passed, %d failed and %d %s not fully tested.",
                json_text(acceptance, "verdict"), total, text_plural(total), counts[OUTCOME_PASS],
                counts[OUTCOME_FAIL], counts[OUTCOME_SKIPPED],
                counts[OUTCOME_SKIPPED] == 1 ? "was" : "were");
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

struct sheet acceptance_sheet(const cJSON *acceptance)
{
    struct sheet sheet = {
        .kind = "accept", .group_key = "host", .name_key = "check", .columns = columns};
    const cJSON *item = NULL;
    char headline[256];
    write_headline(acceptance, headline, sizeof headline);
    sheet_conclude(&sheet, outcome_of(json_text(acceptance, "verdict")), "%s", headline);
    cJSON_ArrayForEach (item, json_member(acceptance, "notes"))
        if (cJSON_IsString(item))
            sheet_note(&sheet, "%s", item->valuestring);
    add_problems(&sheet, "", json_member(acceptance, "problems"));
    cJSON_ArrayForEach (item, json_member(acceptance, "nodes")) {
        const char *verdict = json_text(item, "verdict"), *host = json_text(item, "host");
        sheet_add(&sheet, (struct case_facts){.outcome = outcome_of(verdict),
                                              .group = host,
                                              .name = "node",
                                              .verdict = verdict});
        add_problems(&sheet, host, json_member(item, "problems"));
    }
    return sheet;
}

static void add_figure(struct table *table, const cJSON *figure)
{
    table_add_row(table);
    table_add_cell(table, "%s", json_text(figure, "test"));
    table_add_cell(table, "%s", json_text(figure, "label"));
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

static void print_problem(const cJSON *problem, const char *lead, FILE *out)
{
    char device[160];
    name_device(problem, device, sizeof device);
    print_wrapped(out, "  ", "%s%s, %s:%s%s", lead, json_text(problem, "test"),
                  json_text(problem, "cause"), *device ? "\n" : "", device);
    print_wrapped(out, "    ", "%s", json_text(problem, "text"));
}

static void print_problems(const cJSON *problems, FILE *out)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, problems)
        if (!json_is(problem, "grade", "warning"))
            print_problem(problem, "", out);
    cJSON_ArrayForEach (problem, problems)
        if (json_is(problem, "grade", "warning"))
            print_problem(problem, "warning: ", out);
}

static bool same_outcome(const cJSON *a, const cJSON *b)
{
    return json_is(a, "verdict", json_text(b, "verdict")) &&
           cJSON_Compare(json_member(a, "problems"), json_member(b, "problems"), true);
}

static bool is_first_with_outcome(const cJSON *nodes, const cJSON *node)
{
    for (const cJSON *earlier = nodes->child; earlier != node; earlier = earlier->next)
        if (same_outcome(earlier, node))
            return false;
    return true;
}

/* Nodes with the same verdict for the same reasons are listed together. */
static void print_nodes(const cJSON *nodes, const char *verdict, FILE *out)
{
    char lead[VERDICT_WIDTH + 1];
    TEXT_SET(lead, "%-*s", VERDICT_WIDTH, verdict);
    for (const cJSON *node = nodes ? nodes->child : NULL; node; node = node->next) {
        if (!json_is(node, "verdict", verdict) || !is_first_with_outcome(nodes, node))
            continue;
        char hosts[HOSTS_TEXT_MAX] = "";
        for (const cJSON *other = node; other; other = other->next) {
            if (!same_outcome(node, other))
                continue;
            if (strlen(hosts) > sizeof hosts / 2) {
                print_wrapped(out, lead, "%s", hosts);
                hosts[0] = '\0';
            }
            TEXT_ADD(hosts, "%s%s", *hosts ? " " : "", json_text(other, "host"));
        }
        print_wrapped(out, lead, "%s", hosts);
        print_problems(json_member(node, "problems"), out);
    }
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
        print_nodes(json_member(acceptance, "nodes"), verdicts[i], out);
    if (cJSON_GetArraySize(problems) > 0)
        fputs("The cluster as a whole\n", out);
    print_problems(problems, out);
    char headline[256];
    write_headline(acceptance, headline, sizeof headline);
    print_wrapped(out, "", "\n%s", headline);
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
