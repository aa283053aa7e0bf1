/* What differs between the baselines and the run, other than the figures. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/regression/compare.h"
#include "pure/report/describe.h"
#include "shared/base/index.h"
#include "shared/base/text.h"
#include "shared/base/words.h"

enum { CHANGES_MAX = 100, FACT_MAX = 320 };

/* They name the job or set the gate, and do not shape a figure. */
static const char *const ignored[] = {"SLURM_JOB_ID",
                                      "PBS_JOBID",
                                      "np",
                                      "when",
                                      "workload",
                                      "threshold",
                                      "noise",
                                      "strict",
                                      "allow-different-hardware",
                                      NULL};

static void add_fact(cJSON *facts, const char *prefix, const char *name, const cJSON *value)
{
    char key[FACT_MAX], text[FACT_MAX] = "";
    TEXT_SET(key, "%s%s", prefix, name);
    text_make_utf8(key);
    if (text_index(ignored, name) < 0 && json_as_typed(value, text, sizeof text) && text[0])
        json_add_text(facts, key, text);
}

/* What --attention auto chose, which no id or option shows. Older reports had only one kind. */
static void add_attention(cJSON *facts, const struct view *view)
{
    const char *kind = NULL;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const char *used = json_text(json_member(row->json, "attention"), "used");
        if (row->status != ROW_OK || strcmp(row->workload, "train") != 0)
            continue;
        used = *used ? used : "unfused";
        kind = !kind || strcmp(kind, used) == 0 ? used : "mixed";
    }
    if (kind && view->on_gpu)
        json_add_text(facts, "attention", kind);
}

/* A long command is cut short, and then its hash still shows a change. */
static void add_command(cJSON *facts, const struct view *view)
{
    enum { SHOWN_MAX = FACT_MAX - 40 };
    char text[FACT_MAX];
    char *line = words_quoted_from_json(json_member(view->program, "command"));
    TEXT_SET(text, "%.*s", SHOWN_MAX, line);
    if (strlen(line) > SHOWN_MAX)
        TEXT_ADD(text, "... (hash %08x)", text_hash(line));
    if (*line)
        json_add_text(facts, "the command", text);
    free(line);
}

/* The run's hardware, software, options and environment: an object with a text for each. */
static cJSON *facts_of(const struct view *view)
{
    const cJSON *run = json_member(view->json, "run"), *item = NULL;
    cJSON *facts = cJSON_CreateObject();
    json_add_text(facts, "hardware", describe_hardware(view).text);
    json_add_count(facts, "ranks", view->rank_count);
    add_fact(facts, "", "CPU", json_member(json_member(run, "first_host"), "cpu"));
    add_fact(facts, "", "kernel", json_member(json_member(run, "first_host"), "kernel"));
    cJSON_ArrayForEach (item, json_member(run, "software"))
        add_fact(facts, "", strcmp(item->string, "nccl") == 0 ? "NCCL" : item->string,
                 json_member(item, "version"));
    cJSON_ArrayForEach (item, json_member(run, "options"))
        add_fact(facts, "--", item->string, item);
    cJSON_ArrayForEach (item, json_member(run, "environment"))
        add_fact(facts, "", item->string, item);
    add_attention(facts, view);
    add_command(facts, view);
    return facts;
}

/* Adds nothing if the fact is the same, or if this change is listed already. */
static void add_change(cJSON *changes, const char *what, const struct json_index *then,
                       const struct json_index *now)
{
    char before[FACT_MAX] = "", after[FACT_MAX] = "";
    json_as_typed(json_index_find(then, what), before, sizeof before);
    json_as_typed(json_index_find(now, what), after, sizeof after);
    if (strcmp(before, after) == 0 || cJSON_GetArraySize(changes) == CHANGES_MAX)
        return;
    const cJSON *known = NULL;
    cJSON_ArrayForEach (known, changes)
        if (json_is(known, "what", what) && json_is(known, "from", before))
            return;
    cJSON *out = json_add_object(changes, NULL);
    json_add_text(out, "what", what);
    json_add_text(out, "from", before);
    json_add_text(out, "to", after);
}

void compare_add_changes(cJSON *answer, const struct runs *baselines, const struct view *current)
{
    cJSON *changes = cJSON_AddArrayToObject(answer, "changes"), *facts = facts_of(current);
    struct json_index now = json_index_make(facts, NULL);
    for (int i = baselines->count - 1; i >= 0; i--) {
        cJSON *old_facts = facts_of(&baselines->items[i].view);
        struct json_index then = json_index_make(old_facts, NULL);
        for (int j = 0; j < now.count; j++)
            add_change(changes, now.entries[j].text, &then, &now);
        for (int j = 0; j < then.count; j++)
            add_change(changes, then.entries[j].text, &then, &now);
        json_index_free(&then);
        cJSON_Delete(old_facts);
    }
    json_index_free(&now);
    cJSON_Delete(facts);
}
