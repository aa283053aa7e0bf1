/* JUnit XML, in the part that Jenkins, GitLab and GitHub's actions all read. */
#include "pure/render/sheet_formats.h"
#include "pure/report/labels.h"

static void put_part(FILE *out, const char *separator, const char *text)
{
    if (text && *text) {
        fputs(separator, out);
        put_markup(out, text);
    }
}

static void put_case(const struct sheet *sheet, const struct sheet_case *row, FILE *out)
{
    fprintf(out, "    <testcase classname=\"gpubench.%s", sheet->kind);
    put_part(out, ".", sheet->source);
    put_part(out, ".", row->group);
    fputs("\" name=\"", out);
    put_markup(out, row->name);
    fputs("\" time=\"0\">\n", out);
    if (row->outcome != OUTCOME_PASS) {
        const char *element = row->outcome == OUTCOME_FAIL ? "failure" : "skipped";
        const char *message = row->message[0] ? row->message : row->verdict;
        fprintf(out, "      <%s message=\"", element);
        put_markup(out, message);
        fputs("\">", out);
        put_markup(out, message); /* GitLab shows only this */
        fprintf(out, "</%s>\n", element);
    }
    fputs("      <system-out>", out);
    put_markup(out, row->verdict);
    for (int i = 0; sheet->columns && sheet->columns[i].key; i++) {
        struct short_text room;
        const char *cell = case_cell(sheet, row, i, &room);
        if (*cell && sheet->columns[i].title) {
            fprintf(out, "; %s: ", sheet->columns[i].title);
            put_markup(out, cell);
        }
    }
    fputs("</system-out>\n    </testcase>\n", out);
}

/* `count` is of the suite's properties so far. */
static void put_labels(const char *baseline, const cJSON *labels, int *count, FILE *out)
{
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels) {
        if (!label_is_valid(labels, label))
            continue;
        fprintf(out, "%s      <property name=\"", (*count)++ ? "" : "    <properties>\n");
        put_part(out, "baseline ", baseline);
        put_part(out, baseline ? ": " : "", label->string);
        fputs("\" value=\"", out);
        put_markup(out, label->valuestring);
        fputs("\"/>\n", out);
    }
}

static void put_properties(const struct sheet *sheet, FILE *out)
{
    const cJSON *baseline = NULL;
    int count = 0;
    put_labels(NULL, sheet->labels, &count, out);
    cJSON_ArrayForEach (baseline, sheet->baselines)
        put_labels(json_text(baseline, "path"), json_member(baseline, "labels"), &count, out);
    if (count)
        fputs("    </properties>\n", out);
}

void junit_suite(const struct sheet *sheet, FILE *out)
{
    /* A reader looks only at the cases, so a failure that none of them shows gets its own. */
    const int failed = sheet_count(sheet, OUTCOME_FAIL);
    const bool unexplained = sheet->outcome == OUTCOME_FAIL && !failed;
    fprintf(out, "  <testsuite name=\"gpubench %s", sheet->kind);
    put_part(out, " ", sheet->source);
    fprintf(out, "\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"0\">\n",
            sheet->count + unexplained, failed + unexplained, sheet_count(sheet, OUTCOME_SKIPPED));
    put_properties(sheet, out);
    if (unexplained)
        put_case(&(struct sheet){.kind = sheet->kind, .source = sheet->source},
                 &(struct sheet_case){.outcome = OUTCOME_FAIL,
                                      .group = "",
                                      .name = "verdict",
                                      .verdict = "fail",
                                      .message = sheet->headline},
                 out);
    for (int i = 0; i < sheet->count; i++)
        put_case(sheet, &sheet->cases[i], out);
    fputs("    <system-out>", out);
    put_markup(out, sheet->headline);
    for (int i = 0; i < sheet->note_count; i++) {
        fputc('\n', out);
        put_markup(out, sheet->notes[i]);
    }
    fputs("</system-out>\n  </testsuite>\n", out);
}

void junit_start(FILE *out)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
}

void junit_end(FILE *out)
{
    fputs("</testsuites>\n", out);
}

void render_junit(const struct sheet *sheets, int count, FILE *out)
{
    junit_start(out);
    for (int i = 0; i < count; i++)
        junit_suite(&sheets[i], out);
    junit_end(out);
}
