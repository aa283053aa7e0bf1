/* The sheet's summary, figures and history, and its order. */
#include "pure/render/node_sheet.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/node_sheet_parts.h"
#include "pure/render/not_checked.h"
#include "pure/render/repeat_command.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/verdict_words.h"
#include "pure/report/tests.h"
#include "shared/base/text.h"

/* True if the verdict has a node of its newest job for which no report of that job is here. */
static bool job_lacks_reports(const struct node_evidence *e)
{
    const cJSON *report = evidence_report(e, "");
    int files = 0;
    if (json_member(report, "acceptance")) /* it is the whole job's */
        return false;
    for (int i = 0; i < e->count; i++)
        if (strcmp(report_date(e->reports[i]), report_date(report)) == 0)
            files += cJSON_GetArraySize(json_member(e->reports[i], "nodes"));
    return files < cJSON_GetArraySize(json_member(json_member(report, "accept"), "hosts"));
}

/* What fails a slow node is in the other nodes' files. Without them, its run's verdict stands. */
static const char *verdict_of(const struct node_evidence *e)
{
    if (strcmp(evidence_own_verdict(e), "FAIL") == 0 && job_lacks_reports(e))
        return "FAIL";
    return json_text(e->node, "verdict");
}

static void add_title(struct document *d, const struct node_evidence *e, const char *verdict)
{
    static const char *const words[] = {[OUTCOME_PASS] = "passed its acceptance test",
                                        [OUTCOME_FAIL] = "failed its acceptance test",
                                        [OUTCOME_SKIPPED] = "was neither passed nor failed"};
    const enum case_outcome outcome = outcome_of_verdict(verdict);
    char headline[512];
    TEXT_SET(headline, "%s: %s %s.", verdict, e->host, words[outcome]);
    document_title(d, "gpubench: evidence on one node", outcome, headline);
    const char *own = evidence_own_verdict(e);
    if (!json_is(e->node, "verdict", verdict))
        document_text(d, "That is the verdict of its run. Other nodes' reports of that job are "
                         "missing here, so this sheet cannot show the comparison: give them all.");
    else if (*own && strcmp(own, verdict) != 0)
        document_text(d,
                      "Its newest run by itself gave %s. This verdict rests on all the reports "
                      "that were given, and on the terms below.",
                      own);
}

static void add_summary(struct document *d, const struct node_evidence *e)
{
    const struct description dates = dates_for_people(e->node);
    const cJSON *version = NULL;
    char versions[1024] = "";
    cJSON_ArrayForEach (version, json_member(e->node, "versions"))
        if (version->string && cJSON_IsString(version))
            TEXT_ADD(versions, "%s%s %s", *versions ? "; " : "", version->string,
                     version->valuestring);
    document_fact(d, "Date", "%s", *dates.text ? dates.text : "not recorded");
    document_fact(d, "Hardware", "%s%s", node_hardware(e->node).text,
                  hardware_caveat(e->acceptance));
    node_add_chassis(d, e);
    document_fact(d, "Versions", "%s", *versions ? versions : "not recorded");
    add_verdict_terms(d, e->acceptance);
}

static void add_tests(struct document *d, const char *name, unsigned set)
{
    document_fact(d, name, "%s", set ? tests_list(set).text : "");
}

static void add_coverage(struct document *d, const struct node_evidence *e)
{
    const unsigned done = tests_read(json_member(e->node, "tests"));
    const unsigned begun = tests_not_completed(e->node);
    const unsigned optional = TEST_BIT(TEST_TRAIN) | TEST_BIT(TEST_BURN);
    document_heading(d, "What was tested");
    add_tests(d, "Ran", done);
    add_tests(d, "Not completed", begun);
    add_tests(d, "Not tested", tests_not_begun(e->node) | (optional & ~done & ~begun));
    add_tests(d, "Not compared", tests_read(json_member(e->node, "not_compared")));
    document_fact(d, "Not checked", "%s", not_checked_describe(e->node).text);
}

static void add_figures(struct document *d, const struct node_evidence *e)
{
    static const struct table_column columns[] = {{"test", TABLE_TEXT},
                                                  {"workload", TABLE_LABEL},
                                                  {"GPUs"},
                                                  {"this node"},
                                                  {"others"},
                                                  {"floor"},
                                                  {"unit", TABLE_TEXT},
                                                  {0}};
    const cJSON *figures = json_member(e->node, "figures"), *figure = NULL;
    if (cJSON_GetArraySize(figures) == 0)
        return;
    document_text(d, "The node's figure is that of its slowest GPU, or of its median pair. The "
                     "others' is the median of comparable parts.");
    document_table(d, columns);
    cJSON_ArrayForEach (figure, figures) {
        const cJSON *kind =
            cJSON_GetArrayItem(json_member(e->acceptance, "figures"), json_int(figure, "kind"));
        document_cell(d, "%s", json_text(figure, "test"));
        document_cell(d, "%s", json_text(figure, "label"));
        document_cell(d, "%.0d", json_int(kind, "gpus")); /* 0 is empty */
        document_figure(d, json_number(figure, "value"));
        document_mark(d, node_has_problem_in(e->node, json_text(figure, "test")));
        document_figure(d, json_number(figure, "usual"));
        document_figure(d, json_number(figure, "floor"));
        document_cell(d, "%s", json_text(figure, "unit"));
    }
}

static void add_history(struct document *d, const struct node_evidence *e)
{
    const cJSON *cleared = json_member(e->node, "cleared"), *fault = NULL;
    if (cJSON_GetArraySize(cleared) > 0)
        document_heading(d, "History: faults that no longer count");
    cJSON_ArrayForEach (fault, cleared) {
        document_section(d, OUTCOME_PASS, "%s", problem_name(fault).text);
        document_fact(d, "What happened", "%s", json_text(fault, "text"));
        node_add_part(d, e, fault);
        document_fact(d, "Seen", "%s", dates_for_people(fault).text);
        document_fact(d, "Log and line", "%s", json_text(fault, "source"));
        document_fact(d, "Cleared", "%s", how_cleared(fault).text);
    }
}

static void add_whole_command(struct document *d, const struct node_evidence *e)
{
    if (json_member(evidence_report(e, ""), "imported"))
        return;
    char *command = repeat_command(e, NULL, WITH_OTHERS);
    document_text(d, "No problem was found. To repeat the tests:");
    document_command(d, command);
    free(command);
}

void node_sheet_render(const struct node_evidence *e, enum format format, FILE *out)
{
    if (format == FORMAT_HTML)
        html_start(out, "evidence on one node");
    struct document d = document_open(format, out);
    add_title(&d, e, verdict_of(e));
    add_summary(&d, e);
    if (!node_add_problems(&d, e))
        add_whole_command(&d, e);
    node_add_links(&d, e);
    add_history(&d, e);
    add_coverage(&d, e);
    add_figures(&d, e);
    node_add_inventory(&d, e);
    document_close(&d);
    if (format == FORMAT_HTML)
        html_end(out);
}
