#include "pure/render/acceptance.h"

#include <math.h>
#include <string.h>

#include "pure/render/table.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { UUID_COLUMN, PCI_COLUMN, CAUSE_COLUMN, VALUE_COLUMN, EXPECTED_COLUMN };
enum { VERDICT_WIDTH = 10, HOSTS_TEXT_MAX = 4096 };

static const struct column columns[] = {
    {"uuid", "GPU", COLUMN_TEXT},
    {"pci", "PCI", COLUMN_TEXT},
    {"cause", NULL, COLUMN_TEXT},
    {"value", "found", COLUMN_RATE, "The figure that a check found."},
    {"expected", "expected", COLUMN_RATE, "What a check expected: a floor, or the fleet's median."},
    {0}};

static enum case_outcome outcome_of(const char *word)
{
    return strcasecmp(word, "pass") == 0 || strcmp(word, "warning") == 0 ? OUTCOME_PASS
           : strcasecmp(word, "untested") == 0                           ? OUTCOME_SKIPPED
                                                                         : OUTCOME_FAIL;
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

static void add_problems(struct sheet *sheet, const char *host, const cJSON *problems)
{
    const cJSON *problem = NULL;
    const int first = sheet->count;
    cJSON_ArrayForEach (problem, problems) {
        char stem[256], name[256], device[160], message[FAILURE_TEXT_MAX + 200];
        name_device(problem, device, sizeof device);
        TEXT_SET(message, "%s%s%s", device, *device ? ": " : "", json_text(problem, "text"));
        TEXT_SET(stem, "%.32s %.32s %.32s", json_text(problem, "test"), json_text(problem, "cause"),
                 json_text(problem, "pci"));
        text_make_printable(text_trim(stem));
        int twins = 0;
        for (int i = first; i < sheet->count; i++)
            twins += text_starts(sheet->cases[i].name, stem);
        if (twins)
            TEXT_SET(name, "%s #%d", stem, twins + 1);
        else
            TEXT_SET(name, "%s", stem);
        const enum case_outcome outcome = outcome_of(json_text(problem, "grade"));
        struct sheet_case *row =
            sheet_add(sheet, (struct case_facts){outcome, host, name, NULL,
                                                 outcome == OUTCOME_PASS   ? "warning"
                                                 : outcome == OUTCOME_FAIL ? "FAIL"
                                                                           : "UNTESTED",
                                                 message, json_text(problem, "unit")});
        case_set_text(row, UUID_COLUMN, json_text(problem, "uuid"));
        case_set_text(row, PCI_COLUMN, json_text(problem, "pci"));
        case_set_text(row, CAUSE_COLUMN, json_text(problem, "cause"));
        row->figures[VALUE_COLUMN] = json_number(problem, "value");
        row->figures[EXPECTED_COLUMN] = json_number(problem, "expected");
    }
}

static void fill_sheet(const cJSON *acceptance, struct sheet *sheet)
{
    const cJSON *item = NULL;
    char headline[256];
    *sheet = (struct sheet){"accept", "host", "check", columns};
    write_headline(acceptance, headline, sizeof headline);
    sheet_conclude(sheet, outcome_of(json_text(acceptance, "verdict")), "%s", headline);
    cJSON_ArrayForEach (item, json_member(acceptance, "notes"))
        if (cJSON_IsString(item))
            sheet_note(sheet, "%s", item->valuestring);
    add_problems(sheet, "", json_member(acceptance, "problems"));
    cJSON_ArrayForEach (item, json_member(acceptance, "nodes")) {
        const char *verdict = json_text(item, "verdict");
        sheet_add(sheet, (struct case_facts){outcome_of(verdict), json_text(item, "host"), "node",
                                             NULL, verdict});
        add_problems(sheet, json_text(item, "host"), json_member(item, "problems"));
    }
}

bool accept_sheet(const cJSON *report, struct sheet *sheet)
{
    const cJSON *acceptance = json_member(report, "acceptance");
    if (cJSON_IsObject(acceptance))
        fill_sheet(acceptance, sheet);
    return cJSON_IsObject(acceptance);
}

static void add_figure(struct table *table, const cJSON *figure)
{
    static const char *const keys[] = {"lowest", "median", "floor"};
    table_add_row(table);
    table_add_cell(table, "%s", json_text(figure, "test"));
    table_add_cell(table, "%s", json_text(figure, "label"));
    table_add_cell(table, "%d", json_int(figure, "count"));
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const double value = json_number(figure, keys[i]);
        if (isnan(value))
            table_add_cell(table, "-");
        else
            table_add_cell(table, value >= 999.5 ? "%.0f" : "%.3g", value);
    }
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

static void print_problems(const cJSON *problems, FILE *out)
{
    const cJSON *problem = NULL;
    for (int warnings = 0; warnings < 2; warnings++) {
        cJSON_ArrayForEach (problem, problems) {
            char device[160];
            if (json_is(problem, "grade", "warning") != warnings)
                continue;
            name_device(problem, device, sizeof device);
            print_wrapped(out, "  ", "%s%s, %s%s%s", warnings ? "warning: " : "",
                          json_text(problem, "test"), json_text(problem, "cause"),
                          *device ? ":\n" : ":", device);
            print_wrapped(out, "    ", "%s", json_text(problem, "text"));
        }
    }
}

static bool fare_alike(const cJSON *a, const cJSON *b)
{
    return json_is(a, "verdict", json_text(b, "verdict")) &&
           cJSON_Compare(json_member(a, "problems"), json_member(b, "problems"), true);
}

/* Nodes with the same verdict for the same reasons are listed together. */
static void print_nodes(const cJSON *nodes, const char *verdict, FILE *out)
{
    char lead[VERDICT_WIDTH + 1];
    TEXT_SET(lead, "%-*s", VERDICT_WIDTH, verdict);
    for (const cJSON *node = nodes ? nodes->child : NULL; node; node = node->next) {
        const cJSON *earlier = nodes->child;
        while (json_is(node, "verdict", verdict) && earlier != node && !fare_alike(earlier, node))
            earlier = earlier->next;
        if (earlier != node || !json_is(node, "verdict", verdict))
            continue;
        char hosts[HOSTS_TEXT_MAX] = "";
        for (const cJSON *other = node; other; other = other->next) {
            if (!fare_alike(node, other))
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
        char *text = cJSON_Print(acceptance);
        fprintf(out, "%s\n", text ? text : "");
        cJSON_free(text);
    } else {
        struct sheet sheet;
        fill_sheet(acceptance, &sheet);
        sheet_render(&sheet, format, out);
        sheet_free(&sheet);
    }
}
