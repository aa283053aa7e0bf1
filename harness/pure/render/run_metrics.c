#include "pure/render/run_metrics.h"

#include "pure/render/report_sheets.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "pure/report/labels.h"

struct run_metrics run_metrics_start(bool has_paths, FILE *out)
{
    return (struct run_metrics){
        .out = out,
        .has_paths = has_paths,
        .rank_value = {.name = "gpubench_rank_value",
                       .help = "One rank's own rate, by its device's clock."},
        .results = no_results(),
        .labels = cJSON_CreateObject()};
}

static void put_ranks(struct run_metrics *metrics, const struct row *row, const char *report)
{
    for (int i = 0; i < row->entry_count; i++) {
        const struct view_entry *entry = &row->entries[i];
        const struct short_text rank = describe_figure(entry->rank, "");
        metric_put(&metrics->rank_value,
                   METRIC_LABELS("report", report, "id", row->id, "unit", row->unit, "rank",
                                 rank.text, "host", entry->host, "uuid", entry->uuid),
                   entry->value, metrics->out);
    }
}

/* A metric's samples must follow each other. gpubench_rank_value is most of the text, so it is
 * written now; the results are kept for the finish. */
void run_metrics_add(struct run_metrics *metrics, const struct run *run)
{
    const char *report = metrics->has_paths ? run->path : "";
    if (metrics->count++ == 0 && run_has_verdict(run)) {
        struct sheet verdict = verdict_sheet(run);
        render_prometheus(&verdict, metrics->out);
        sheet_free(&verdict);
    }
    for (int i = 0; i < run->view.row_count; i++)
        put_ranks(metrics, &run->view.rows[i], report);
    results_extend(&metrics->results, run, report);
    const cJSON *labels = labels_of_report(run->report);
    if (labels)
        cJSON_AddItemToObject(metrics->labels, report, cJSON_Duplicate(labels, true));
}

void run_metrics_finish(struct run_metrics *metrics)
{
    struct metric info = {.name = "gpubench_result_label_info", .help = LABEL_INFO_HELP};
    const cJSON *labels = NULL;
    render_prometheus(&metrics->results, metrics->out);
    cJSON_ArrayForEach (labels, metrics->labels)
        metric_put_labels(&info, labels->string, labels, metrics->out);
    sheet_free(&metrics->results);
    cJSON_Delete(metrics->labels);
}

void render_run_metrics(const struct runs *runs, FILE *out)
{
    struct run_metrics metrics = run_metrics_start(runs->count > 1, out);
    for (int i = runs->count - 1; i >= 0; i--)
        run_metrics_add(&metrics, &runs->items[i]);
    run_metrics_finish(&metrics);
}
