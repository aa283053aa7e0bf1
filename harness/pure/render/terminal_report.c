/* A report on the terminal: its tables, what did not run, and the conclusions. */
#include <math.h>
#include <string.h>

#include "pure/render/conclusions.h"
#include "pure/render/imported_tables.h"
#include "pure/render/report_tables.h"
#include "pure/render/terminal.h"
#include "pure/report/describe.h"
#include "pure/report/families.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { SENTENCES_SHOWN = 8 }; /* of one topic */
enum { PROBLEMS_SHOWN = 10 };

/* Skipped for one reason, or failed in one way on the same ranks. */
static void key_of_problem(const struct row *row, char *key, size_t size)
{
    if (row->status == ROW_OK)
        return;
    text_format(key, size, "%s", row_status_names[row->status]);
    if (row->status == ROW_SKIPPED)
        text_append(key, size, " %s", row->reason);
    for (int i = 0; i < row->blamed_count; i++)
        text_append(key, size, " %d", row->blamed[i].rank);
}

static void print_problem(struct family alike)
{
    const struct row *first = alike.rows[0];
    const bool skipped = first->status == ROW_SKIPPED;
    const char *mode = first->mode; /* "" unless all have it */
    for (int i = 0; i < alike.count; i++)
        if (!row_in_mode(alike.rows[i], mode))
            mode = "";
    char what[160];
    if (alike.count > 1)
        TEXT_SET(what, "%d %s%sresults%s", alike.count, mode, *mode ? " " : "",
                 skipped ? "" : ", of which this is the first");
    else
        TEXT_SET(what, "%s, %s, %d rank%s", first->label, mode, first->ranks,
                 text_plural(first->ranks));
    print_wrapped(stdout, "", "%s (%s):", skipped ? "Skipped" : "FAILED", what);
    print_wrapped(stdout, "  ", "%s", first->reason);
}

static void print_counts(const struct view *view)
{
    const int measured = view_count(view, ROW_OK), skipped = view_count(view, ROW_SKIPPED);
    print_wrapped(stdout, "", "%d result%s %s, %d skipped, %d failed.", measured,
                  text_plural(measured), describe_measured(view), skipped,
                  view->row_count - measured - skipped);
}

static void print_footnotes(const struct view *view)
{
    if (view_count(view, ROW_OK))
        print_wrapped(stdout, "",
                      "\nA rate is the median for all ranks together%s. Spread is the range of its "
                      "samples.%s",
                      view->program ? "" : " (for a collective, the bus bandwidth)",
                      scaling_table_shares_gpus(view)
                          ? " Where ranks share GPUs, efficiency includes what sharing gives."
                          : "");
    putchar('\n');
    struct families problems = families_make(view, key_of_problem);
    for (int i = 0; i < problems.count; i++)
        print_problem(problems.items[i]);
    families_free(&problems);
    for (int i = 0; i < view->error_count; i++)
        print_wrapped(stdout, "FAILED: ", "%s", view->errors[i].text);
    print_counts(view);
}

/* Each topic is named once, with its sentences beside it. */
static void print_conclusions(const struct view *view)
{
    struct conclusions all = conclusions_draw(view);
    int width = 0;
    for (int i = 0; i < all.count; i++)
        width = (int)fmax(width, (double)strlen(all.items[i].topic));
    if (all.count)
        puts("\nConclusions");
    for (int first = 0, end = 0; first < all.count; first = end) {
        const char *topic = all.items[first].topic;
        char lead[32], indent[32];
        TEXT_SET(lead, " %s:%*s", topic, width + 1 - (int)strlen(topic), "");
        TEXT_SET(indent, "%*s", (int)strlen(lead), "");
        for (; end < all.count && strcmp(all.items[end].topic, topic) == 0; end++) {
            if (end - first < SENTENCES_SHOWN)
                print_wrapped(stdout, end == first ? lead : indent, "%s", all.items[end].text);
            if (all.items[end].command) /* on one line, so that it can be pasted */
                printf("%s%s\n", indent, all.items[end].command);
        }
        if (end - first > SENTENCES_SHOWN)
            print_wrapped(stdout, indent, "... and %d more, which the HTML report lists.",
                          end - first - SENTENCES_SHOWN);
    }
    conclusions_free(&all);
}

/* Each failed run is a result of its own, and has a place in a log. */
static void print_imported_problems(const struct view *view, bool skipped)
{
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status == ROW_OK || row_failed(row) == skipped || count++ >= PROBLEMS_SHOWN)
            continue;
        print_wrapped(stdout, "", "%s (%s):", skipped ? "Skipped" : "FAILED", row->label);
        print_wrapped(stdout, "  ", "%s\n%s", row->reason, json_text(row->json, "source"));
    }
    if (count > PROBLEMS_SHOWN)
        printf("... and %d more, which --format markdown lists\n", count - PROBLEMS_SHOWN);
}

static void print_imported(const struct view *view)
{
    print_wrapped(stdout, "", "\n%s", describe_origin(view).text);
    print_imported_tables(view);
    print_network(view);
    putchar('\n');
    print_imported_problems(view, false);
    print_imported_problems(view, true);
    print_counts(view);
    print_conclusions(view);
}

void print_view(const struct view *view)
{
    if (view->imported) {
        print_imported(view);
        return;
    }
    print_result_tables(view);
    print_device_tables(view);
    print_collective_tables(view);
    print_training_tables(view);
    print_training_sample(view);
    print_program_table(view);
    print_footnotes(view);
    print_conclusions(view);
}

void print_results(const cJSON *report)
{
    struct view view = view_make(report);
    print_view(&view);
    view_free(&view);
}
