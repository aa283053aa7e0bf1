#include "pure/judge/accept/history_read.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/drift.h"
#include "pure/judge/accept/history_night.h"
#include "pure/report/labels.h"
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
    if (!report_file_mentions(file, signs) || report_load(file->path, &report) != STATUS_OK)
        return false;
    const bool speaks = speaks_of_nodes(report);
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

/* One night's files, and those of their reports that add to it. */
struct loading {
    const struct report_file *first, *end, *newest;
    struct obstack *pool; /* of the reports */
    cJSON **loaded;       /* by file; NULL for a damaged one */
    cJSON **reports;
    int count;
    struct words *unread, *others; /* the history's, which only the loading of a night touches */
};

static void load_file(struct loading *night, const struct report_file *file)
{
    cJSON *report = NULL;
    if (report_load(file->path, &report) != STATUS_OK) {
        words_add(night->unread, failure_text());
        return;
    }
    night->loaded[file - night->first] = report;
    if (!speaks_of_nodes(report)) {
        words_add(night->others, file->path);
    } else if (file->day == NO_DAY) {
        failure_set("%s: run.when is not a time, so it belongs to no night", file->path);
        words_add(night->unread, failure_text());
    } else {
        night->reports[night->count++] = report;
        night->newest = file;
    }
}

static void *load_night(void *context)
{
    struct loading *night = context;
    night->reports = allocate((size_t)(night->end - night->first), sizeof(cJSON *));
    night->loaded = allocate((size_t)(night->end - night->first), sizeof(cJSON *));
    night->pool = json_pool_make();
    json_pool_use(night->pool);
    for (const struct report_file *file = night->first; file < night->end; file++)
        load_file(night, file);
    json_pool_use(NULL);
    return NULL;
}

static void visit_night(const struct loading *night, const struct report_visitor *visitor)
{
    for (int i = (int)(night->end - night->first) - 1; i >= 0; i--)
        if (night->loaded[i])
            visitor->visit(visitor->context, &night->first[i], night->loaded[i]);
}

static void unload_night(const struct loading *night)
{
    json_pool_free(night->pool);
    free(night->loaded);
    free(night->reports);
}

/* The last night of the files before `end`; it has no files if there are none. */
static struct loading night_before(struct history *history, const struct report_files *files,
                                   const struct report_file *end)
{
    struct loading night = {
        .first = end, .end = end, .unread = &history->unread, .others = &history->others};
    while (night.first > files->items && night.first[-1].day == end[-1].day)
        night.first--;
    return night;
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

/* The newest night comes first, so that a node's last night is known as such when it is read.
 * Parsing is half of the work, so a second thread loads the next night meanwhile. */
struct history history_read(const struct report_files *files, struct terms terms,
                            const struct report_visitor *visitor)
{
    struct history history = {.judged_anew = terms.criteria != NULL};
    struct loading next = night_before(&history, files, files->items + files->count);
    load_night(&next);
    while (next.first < next.end) {
        const struct loading night = next;
        pthread_t loader;
        next = night_before(&history, files, night.first);
        const bool is_loading = pthread_create(&loader, NULL, load_night, &next) == 0;
        if (night.newest)
            digest(&history, night.newest, (const cJSON *const *)night.reports, night.count, terms);
        if (visitor)
            visit_night(&night, visitor);
        unload_night(&night);
        if (is_loading)
            pthread_join(loader, NULL);
        else
            load_night(&next);
    }
    unload_night(&next);
    history_finish(&history);
    history_find_drift(&history);
    return history;
}
