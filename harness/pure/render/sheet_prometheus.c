/* Prometheus's text format, with no timestamps, as node_exporter's textfile collector needs it. */
#include "pure/render/sheet_prometheus.h"

#include <math.h>
#include <stdlib.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/labels.h"
#include "shared/base/text.h"

static void put_label(FILE *out, const char *key, const char *text, char *separator)
{
    if (!text || !*text)
        return;
    fprintf(out, "%c%s=\"", *separator, key);
    for (; *text; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n')
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
    fputc('"', out);
    *separator = ',';
}

void metric_put(struct metric *metric, const char *const *labels, double value, FILE *out)
{
    char separator = '{';
    if (!isfinite(value))
        return;
    if (!metric->started)
        fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n", metric->name, metric->help, metric->name);
    metric->started = true;
    fputs(metric->name, out);
    for (; labels && *labels; labels += 2) {
        char *text = printable_copy(labels[1]);
        put_label(out, labels[0], text, &separator);
        free(text);
    }
    fprintf(out, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

void metric_put_labels(struct metric *metric, const char *report, const cJSON *labels, FILE *out)
{
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels)
        if (label_is_valid(labels, label))
            metric_put(
                metric,
                METRIC_LABELS("report", report, "key", label->string, "value", label->valuestring),
                1, out);
}

static void put_sample(const struct sheet *sheet, const struct sheet_case *row, const char *metric,
                       double value, FILE *out)
{
    char separator = '{';
    fprintf(out, "gpubench_%s_%s", sheet->kind, metric);
    put_label(out, sheet->group_key, row->group, &separator);
    put_label(out, sheet->name_key, row->name, &separator);
    put_label(out, "unit", row->unit, &separator);
    for (int i = 0; sheet->columns[i].key; i++)
        put_label(out, sheet->columns[i].key, row->texts[i], &separator);
    fprintf(out, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

static void put_heading(const struct sheet *sheet, const char *metric, const char *help, FILE *out)
{
    fprintf(out, "# HELP gpubench_%s_%s %s\n# TYPE gpubench_%s_%s gauge\n", sheet->kind, metric,
            help, sheet->kind, metric);
}

static void put_figures(const struct sheet *sheet, FILE *out)
{
    for (int i = 0; sheet->columns[i].key; i++) {
        const struct column *column = &sheet->columns[i];
        for (int r = 0, written = 0; r < sheet->count; r++) {
            if (!isfinite(sheet->cases[r].figures[i]))
                continue;
            if (!written++)
                put_heading(sheet, column->key, column->help ? column->help : column->key, out);
            put_sample(sheet, &sheet->cases[r], column->key, sheet->cases[r].figures[i], out);
        }
    }
}

static void put_outcomes(const struct sheet *sheet, enum case_outcome outcome, const char *metric,
                         const char *help, FILE *out)
{
    put_heading(sheet, metric, help, out);
    for (int r = 0; r < sheet->count; r++)
        put_sample(sheet, &sheet->cases[r], metric, sheet->cases[r].outcome == outcome, out);
}

static void put_run_labels(const struct sheet *sheet, FILE *out)
{
    char name[64];
    struct metric own = {.name = name, .help = LABEL_INFO_HELP}, of_baselines = own;
    const cJSON *baseline = NULL;
    TEXT_SET(name, "gpubench_%s_label_info", sheet->kind);
    metric_put_labels(&own, NULL, sheet->labels, out);
    TEXT_SET(name, "gpubench_%s_baseline_label_info", sheet->kind);
    cJSON_ArrayForEach (baseline, sheet->baselines)
        metric_put_labels(&of_baselines, json_text(baseline, "path"),
                          json_member(baseline, "labels"), out);
}

void render_prometheus(const struct sheet *sheet, FILE *out)
{
    put_heading(sheet, "passed", PASSED_HELP, out);
    fprintf(out, "gpubench_%s_passed %d\n", sheet->kind, sheet->outcome == OUTCOME_PASS);
    put_run_labels(sheet, out);
    if (sheet->count == 0)
        return;
    put_outcomes(sheet, OUTCOME_FAIL, "failed", "1 if it failed, else 0.", out);
    put_outcomes(sheet, OUTCOME_SKIPPED, "skipped", "1 if it neither passed nor failed, else 0.",
                 out);
    put_figures(sheet, out);
}
