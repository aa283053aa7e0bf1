#include "pure/judge/accept/history_read.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/drift.h"
#include "pure/judge/accept/history_night.h"
#include "pure/report/labels.h"
#include "pure/report/quick_report.h"
#include "shared/base/text.h"

/* A report of `run` took other measurements than the nightly ones, and has no verdict on nodes. */
static bool speaks_of_nodes(const cJSON *report)
{
    return cJSON_IsObject(json_member(report, "accept")) ||
           cJSON_IsObject(json_member(report, "acceptance")) ||
           json_is(json_member(report, "imported"), "tool", "nccl-tests");
}

static bool file_speaks_of_nodes(const struct report_file *file)
{
    static const char *const signs[] = {"\"accept", "\"nccl-tests\"", NULL};
    struct quick_report report;
    if (!report_file_mentions(file, signs) || quick_report_load(file->path, &report) != STATUS_OK)
        return false;
    const bool speaks = speaks_of_nodes(report.root);
    quick_report_free(&report);
    return speaks;
}

int history_count_nights(const struct report_files *files, int enough)
{
    int count = 0, counted_day = NO_DAY;
    for (int i = 0; i < files->count && count < enough; i++) {
        const struct report_file *file = &files->items[i];
        if (file->day != NO_DAY && file->day != counted_day && file_speaks_of_nodes(file)) {
            counted_day = file->day;
            count++;
        }
    }
    return count;
}

/* False, with nothing to free, if the file adds nothing to the night. */
static bool load(struct history *history, const struct report_file *file,
                 struct quick_report *report)
{
    if (quick_report_load(file->path, report) != STATUS_OK) {
        words_add(&history->unread, failure_text());
        return false;
    }
    if (!speaks_of_nodes(report->root)) {
        words_add(&history->others, file->path);
    } else if (file->day == NO_DAY) {
        failure_set("%s: run.when is not a time, so it belongs to no night", file->path);
        words_add(&history->unread, failure_text());
    } else {
        return true;
    }
    quick_report_free(report);
    return false;
}

static void read_labels(struct history *history, struct night *night, const cJSON *const *reports)
{
    for (int i = 0; i < night->files; i++) {
        char *text = labels_describe(labels_of_report(reports[i]));
        if (*text && (!night->labels.count ||
                      text_index((const char *const *)night->labels.items, text) < 0))
            words_add(&night->labels, text);
        free(text);
    }
    if (night == history->nights)
        history->labels = cJSON_Duplicate(labels_of_report(reports[night->files - 1]), true);
}

/* Boyer and Moore's vote, which finds the versions that most nodes have, if most agree. */
static char *usual_versions(const struct fleet *fleet)
{
    char leader[160] = "";
    for (int i = 0, lead = 0; i < fleet->node_count; i++) {
        const cJSON *versions = json_member(fleet->nodes[i].facts, "versions");
        char own[sizeof leader] = "";
        if (!*json_text(versions, "driver"))
            continue;
        TEXT_SET(own, "driver %.64s", json_text(versions, "driver"));
        if (*json_text(versions, "nccl"))
            TEXT_ADD(own, " and NCCL %.64s", json_text(versions, "nccl"));
        if (lead == 0)
            TEXT_SET(leader, "%s", own);
        lead += strcmp(leader, own) == 0 ? 1 : -1;
    }
    return *leader ? duplicate(leader) : NULL;
}

static void digest(struct history *history, const struct report_file *newest,
                   const cJSON *const *reports, int count, struct terms terms)
{
    struct fleet fleet;
    fleet_read(&fleet, reports, count, terms);
    struct night *night = history_add_night(history, newest->day);
    night->files = count;
    night->path = duplicate(newest->path);
    night->versions = usual_versions(&fleet);
    read_labels(history, night, reports);
    history_read_verdicts(history, &fleet, terms);
    history_read_figures(history, &fleet);
    fleet_free(&fleet);
}

static void read_night(struct history *history, const struct report_file *files, int file_count,
                       struct terms terms)
{
    struct quick_report *loaded = allocate((size_t)file_count, sizeof *loaded);
    const cJSON **reports = allocate((size_t)file_count, sizeof(cJSON *));
    const struct report_file *newest = NULL;
    int count = 0;
    for (int i = 0; i < file_count; i++) {
        if (load(history, &files[i], &loaded[count])) {
            newest = &files[i];
            reports[count] = loaded[count].root;
            count++;
        }
    }
    if (newest)
        digest(history, newest, reports, count, terms);
    for (int i = 0; i < count; i++)
        quick_report_free(&loaded[i]);
    free(reports);
    free(loaded);
}

/* The newest night comes first, so that a node's last night is known as such when it is read. */
struct history history_read(const struct report_files *files, struct terms terms)
{
    struct history history = {.judged_anew = terms.criteria != NULL};
    for (int end = files->count, first = end; end > 0; end = first) {
        while (first > 0 && files->items[first - 1].day == files->items[end - 1].day)
            first--;
        read_night(&history, &files->items[first], end - first, terms);
    }
    history_finish(&history);
    history_find_drift(&history);
    return history;
}
