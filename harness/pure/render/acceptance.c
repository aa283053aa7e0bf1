#include "pure/render/acceptance.h"

#include <string.h>

#include "pure/render/document.h"
#include "pure/render/fleet_page.h"
#include "pure/render/node_metrics.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/verdict_words.h"
#include "shared/base/text.h"

enum { UUID_COLUMN, PCI_COLUMN, CAUSE_COLUMN, VALUE_COLUMN, EXPECTED_COLUMN };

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
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, problems) {
        char name[256], message[FAILURE_TEXT_MAX + 200];
        const struct description device = problem_device(problem);
        name_check(problems, problem, name, sizeof name);
        TEXT_SET(message, "%s%s%s", device.text, *device.text ? ": " : "",
                 problem_text_after_device(problem).text);
        if (*json_text(problem, "caveat"))
            TEXT_ADD(message, " (%s)", json_text(problem, "caveat"));
        const enum case_outcome outcome = outcome_of_verdict(json_text(problem, "grade"));
        struct sheet_case *row =
            sheet_add(sheet, (struct case_facts){.outcome = outcome,
                                                 .group = host,
                                                 .name = name,
                                                 .verdict = problem_verdict(problem),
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
    node_coverage(node, coverage);
    cJSON_ArrayForEach (problem, json_member(node, "problems"))
        if (strcasecmp(json_text(problem, "grade"), json_text(node, "verdict")) == 0)
            break;
    out[0] = '\0';
    if (problem)
        text_format(out, size, "%.32s: %.32s. ", json_text(problem, "test"),
                    json_text(problem, "cause"));
    text_append(out, size, "%s", coverage);
}

/* As a case too, because CSV and Prometheus have no notes. */
static void add_saved_warning(struct sheet *sheet, const cJSON *acceptance)
{
    const struct saved_warning warning = verdict_saved_warning(acceptance);
    if (!*warning.text)
        return;
    sheet_note(sheet, "%s", warning.text);
    sheet_add(sheet, (struct case_facts){.outcome = OUTCOME_PASS,
                                         .group = "",
                                         .name = "better than saved",
                                         .verdict = "warning",
                                         .message = warning.text});
}

struct sheet acceptance_sheet(const cJSON *acceptance)
{
    struct sheet sheet = {.kind = "accept",
                          .group_key = "host",
                          .name_key = "check",
                          .columns = columns,
                          .labels = json_member(acceptance, "labels")};
    const cJSON *item = NULL;
    const struct description dates = verdict_dates(acceptance),
                             origins = verdict_origins(acceptance);
    char coverage[COVERAGE_TEXT_MAX];
    sheet_conclude(&sheet, outcome_of_verdict(json_text(acceptance, "verdict")), "%s",
                   verdict_headline(acceptance).text);
    add_saved_warning(&sheet, acceptance);
    if (*dates.text)
        sheet_note(&sheet, "%s", dates.text);
    if (*origins.text)
        sheet_note(&sheet, "%s", origins.text);
    cJSON_ArrayForEach (item, json_member(acceptance, "notes"))
        if (cJSON_IsString(item))
            sheet_note(&sheet, "%s", item->valuestring);
    add_problems(&sheet, "", json_member(acceptance, "problems"));
    cJSON_ArrayForEach (item, json_member(acceptance, "nodes")) {
        const char *verdict = json_text(item, "verdict"), *host = json_text(item, "host");
        write_node_message(item, coverage, sizeof coverage);
        sheet_add(&sheet, (struct case_facts){.outcome = outcome_of_verdict(verdict),
                                              .group = host,
                                              .name = "node",
                                              .verdict = verdict,
                                              .message = coverage});
        add_problems(&sheet, host, json_member(item, "problems"));
    }
    return sheet;
}

void acceptance_render(const cJSON *acceptance, enum format format, FILE *out)
{
    if (format == FORMAT_TEXT) {
        acceptance_print(acceptance, out);
    } else if (format == FORMAT_JSON) {
        json_write(acceptance, out);
    } else if (format == FORMAT_MARKDOWN) {
        fleet_page_body(acceptance, format, out);
    } else if (format == FORMAT_HTML) {
        html_start(out, "accept");
        fleet_page_body(acceptance, format, out);
        html_end(out);
    } else {
        struct sheet sheet = acceptance_sheet(acceptance);
        sheet_render(&sheet, format, out);
        sheet_free(&sheet);
        if (format == FORMAT_PROMETHEUS)
            render_node_metrics(acceptance, out);
    }
}
