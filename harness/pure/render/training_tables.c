/* The tables about training, and the train command's summary. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/render/report_tables.h"
#include "pure/render/terminal.h"
#include "pure/render/training_words.h"
#include "pure/report/describe.h"
#include "pure/report/families.h"
#include "pure/report/lost_time.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

static void key_of_model(const struct row *row, char *key, size_t size)
{
    if (json_member(row->json, "step"))
        text_format(key, size, "%s", row->label);
}

static void add_row(struct table *table, const struct row *row)
{
    const cJSON *result = row->json;
    const struct description straggler = describe_straggler(row);
    table_add_row(table);
    table_add_cell(table, "%s", describe_mode(row).text);
    table_add_cell(table, "%d", row->ranks);
    table_add_cell(table, "%d", row->devices);
    table_add_cell(table, "%d", json_int(result, "batch"));
    table_add_cell(table, "%.0f", row->value);
    if (isnan(json_number(result, "mfu")))
        table_add_cell(table, "unknown");
    else
        table_add_cell(table, "%.1f%%", 100 * json_number(result, "mfu"));
    for (int part = 0; part < LOST_UNEXPLAINED; part++)
        table_add_cell(table, "%.2f", 1e3 * step_part_seconds(row, part));
    if (row->streams > 1)
        table_add_cell(table, "%d", row->streams);
    if (*straggler.text)
        table_add_remark(table, "%sstraggler: %s", straggler_doubt(row) ? "possible " : "",
                         straggler.text);
}

static void print_steps(const struct view *view, struct family model)
{
    struct table table = {{{"mode", TABLE_TEXT},
                           {"ranks"},
                           {devices_title(view)},
                           {"batch"},
                           {"tokens/s"},
                           {"MFU"},
                           {"compute"},
                           {"communication"},
                           {"waiting"},
                           {"streams"}}};
    char heading[256];
    for (int i = 0; i < model.count; i++)
        add_row(&table, model.rows[i]);
    TEXT_SET(heading,
             "Where does a step of %s go? (ms; communication is the part that computing does not "
             "hide)",
             model.rows[0]->label);
    table_print(&table, heading, stdout);
}

static void print_summary(const cJSON *training)
{
    const int count = cJSON_GetArraySize(json_member(training, "loss")),
              first = json_int(training, "first_step");
    putchar('\n');
    struct conclusions summary = training_summary(training);
    for (int i = 0; i < summary.count; i++) {
        char lead[32];
        TEXT_SET(lead, "%s: ", summary.items[i].topic);
        print_wrapped(stdout, lead, "%s", summary.items[i].text);
    }
    conclusions_free(&summary);
    if (*json_text(training, "stopped_by"))
        print_wrapped(stdout, "", "Stopped by %s after step %d of %d.",
                      json_text(training, "stopped_by"), first + count - 1,
                      json_int(training, "steps"));
    if (!isnan(json_number(training, "checkpoint_step")))
        print_wrapped(stdout, "Checkpoint: ", "%s, at step %d.", json_text(training, "checkpoint"),
                      json_int(training, "checkpoint_step"));
}

void print_training_sample(const struct view *view)
{
    struct document d = document_open(FORMAT_TEXT, stdout);
    training_sample(json_member(view->json, "training"), &d);
    document_close(&d);
}

void print_training_tables(const struct view *view)
{
    struct families models = families_make(view, key_of_model);
    for (int i = 0; i < models.count; i++)
        print_steps(view, models.items[i]);
    families_free(&models);
    if (json_member(view->json, "training"))
        print_summary(json_member(view->json, "training"));
}

void print_training(const cJSON *report)
{
    struct view view = view_make(report);
    struct conclusions attention = {0};
    print_training_tables(&view);
    conclude_attention(&view, &attention);
    for (int i = 0; i < attention.count; i++)
        print_wrapped(stdout, "Attention: ", "%s", attention.items[i].text);
    conclusions_free(&attention);
    print_training_sample(&view);
    view_free(&view);
}
