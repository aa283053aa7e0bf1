#include "pure/judge/accept/history_read.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/drift.h"
#include "pure/judge/accept/history_night.h"
#include "pure/report/labels.h"
#include "pure/report/report_set.h"
#include "pure/report/saved.h"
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
    cJSON *report = NULL;
    const bool speaks = report_file_mentions(file, signs) &&
                        report_load(file->path, &report) == STATUS_OK && speaks_of_nodes(report);
    cJSON_Delete(report);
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

/* False if the file adds nothing to the night. */
static bool load(struct history *history, const struct report_file *file, struct report_set *set)
{
    cJSON *report = NULL;
    enum status status = report_load_among(file->path, &set->hosts, &report);
    if (status == STATUS_OK && speaks_of_nodes(report) && file->day != NO_DAY) {
        set->items = grow_array(set->items, set->count, sizeof(cJSON *));
        set->items[set->count++] = report;
        return true;
    }
    if (status == STATUS_OK && speaks_of_nodes(report))
        status =
            FAIL(STATUS_USAGE, "%s: run.when is not a time, so it belongs to no night", file->path);
    if (status == STATUS_OK)
        words_add(&history->others, file->path);
    else
        words_add(&history->unread, failure_text());
    cJSON_Delete(report);
    free(set->hosts.text); /* the list of hosts may have been this report's */
    set->hosts = (struct job_hosts){0};
    return false;
}

static void read_labels(struct history *history, struct night *night, const struct report_set *set)
{
    for (int i = 0; i < set->count; i++) {
        char *text = labels_describe(labels_of_report(set->items[i]));
        if (*text && (!night->labels.count ||
                      text_index((const char *const *)night->labels.items, text) < 0))
            words_add(&night->labels, text);
        free(text);
    }
    if (night == history->nights)
        history->labels = cJSON_Duplicate(labels_of_report(set->items[set->count - 1]), true);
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

static void read_night(struct history *history, const struct report_file *first,
                       const struct report_file *end, struct terms terms)
{
    struct report_set set = {0};
    const char *newest = NULL;
    for (const struct report_file *file = first; file < end; file++)
        if (load(history, file, &set))
            newest = file->path;
    if (newest) {
        struct fleet fleet;
        fleet_read(&fleet, report_set_items(&set), set.count, terms);
        struct night *night = history_add_night(history, first->day);
        night->files = set.count;
        night->path = duplicate(newest);
        night->versions = usual_versions(&fleet);
        read_labels(history, night, &set);
        history_read_verdicts(history, &fleet, terms);
        history_read_figures(history, &fleet);
        fleet_free(&fleet);
    }
    report_set_free(&set);
}

/* The newest night comes first, so that a node's last night is known as such when it is read. */
struct history history_read(const struct report_files *files, struct terms terms)
{
    struct history history = {.judged_anew = terms.criteria != NULL};
    for (int end = files->count, first = end; end > 0; end = first) {
        while (first > 0 && files->items[first - 1].day == files->items[end - 1].day)
            first--;
        read_night(&history, &files->items[first], &files->items[end], terms);
    }
    history_finish(&history);
    history_find_drift(&history);
    return history;
}
