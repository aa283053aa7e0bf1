#include "pure/render/verdict_words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/not_checked.h"
#include "pure/report/labels.h"
#include "pure/report/tests.h"
#include "shared/base/causes.h"
#include "shared/base/index.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"

static const enum case_outcome worst_first[] = {OUTCOME_FAIL, OUTCOME_SKIPPED, OUTCOME_PASS};

struct description verdict_headline(const cJSON *acceptance)
{
    struct description out;
    const cJSON *node = NULL;
    int counts[OUTCOME_SKIPPED + 1] = {0}, total = 0;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes")) {
        counts[outcome_of_verdict(json_text(node, "verdict"))]++;
        total++;
    }
    const int untested = counts[OUTCOME_SKIPPED];
    TEXT_SET(out.text, "%s: of %d node%s, %d passed%s %d failed", json_text(acceptance, "verdict"),
             total, text_plural(total), counts[OUTCOME_PASS], untested ? "," : " and",
             counts[OUTCOME_FAIL]);
    if (untested)
        TEXT_ADD(out.text, " and %d %s not fully tested", untested, untested == 1 ? "was" : "were");
    TEXT_ADD(out.text, ".");
    const enum case_outcome whole = outcome_of_verdict(json_text(acceptance, "verdict"));
    if (total && whole != OUTCOME_PASS && !counts[whole])
        TEXT_ADD(out.text, " The problem is of the cluster as a whole.");
    return out;
}

struct description verdict_dates(const cJSON *judged)
{
    struct description out = {""};
    const char *when = json_text(judged, "when"), *since = json_text(judged, "since");
    if (*since && strcmp(since, when) != 0)
        TEXT_SET(out.text, "Tested between %.32s and %.32s.", since, when);
    else if (*when)
        TEXT_SET(out.text, "Tested on %.32s.", when);
    return out;
}

struct description verdict_origins(const cJSON *acceptance)
{
    struct description out = {""};
    const cJSON *origins = json_member(acceptance, "origins");
    const int count = cJSON_GetArraySize(origins);
    const char *newest = cJSON_GetStringValue(cJSON_GetArrayItem(origins, count - 1));
    if (count > 1)
        TEXT_SET(out.text, "%d reports were imported. The newest: ", count);
    TEXT_ADD(out.text, "%s", newest ? newest : "");
    return out;
}

struct saved_warning verdict_saved_warning(const cJSON *acceptance)
{
    enum { HOSTS_NAMED = 8 };
    struct saved_warning out = {""};
    char saved[640] = "";
    struct name_list list = NAME_LIST(saved, HOSTS_NAMED);
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes"))
        if (*json_text(node, "saved_verdict"))
            name_list_add(&list, "%s for %s", json_text(node, "saved_verdict"),
                          json_text(node, "host"));
    if (name_list_end(&list) == 0 && *json_text(acceptance, "saved_verdict"))
        TEXT_SET(saved, "%s for the cluster", json_text(acceptance, "saved_verdict"));
    if (*saved)
        TEXT_SET(out.text,
                 "Warning: this verdict is better than the saved one, which is %s. The criteria, "
                 "the options, the set of reports or gpubench's rules differ from the run's. "
                 "gpubench report FILE shows the saved verdict.",
                 saved);
    return out;
}

void add_verdict_terms(struct document *d, const cJSON *acceptance)
{
    const cJSON *criteria = json_member(json_member(acceptance, "terms"), "criteria");
    char *labels = labels_describe(json_member(acceptance, "labels"));
    document_fact(d, "Labels", "%s", labels);
    free(labels);
    if (cJSON_IsBool(criteria))
        document_fact(d, "Judged by", "%sgpubench's built-in floors, and comparison of like parts",
                      cJSON_IsTrue(criteria) ? "the site's criteria, " : "");
    const struct description origins = verdict_origins(acceptance);
    document_fact(d, "Source", "%s", origins.text);
}

struct short_text date_for_people(const char *date)
{
    struct short_text out;
    if (strlen(date) == strlen("2026-01-31T02:00:00Z") && date[10] == 'T' && date[19] == 'Z')
        TEXT_SET(out.text, "%.10s %.5s UTC", date, date + 11);
    else
        TEXT_SET(out.text, "%s", date);
    return out;
}

static struct description date_range(const char *since, const char *when)
{
    struct description out = {""};
    const struct short_text first = date_for_people(since), last = date_for_people(when);
    if (*since && strcmp(first.text, last.text) != 0)
        TEXT_SET(out.text, "%s to ", first.text);
    TEXT_ADD(out.text, "%s", last.text);
    return out;
}

struct description dates_for_people(const cJSON *object)
{
    return date_range(json_text(object, "since"), json_text(object, "when"));
}

struct description node_hardware(const cJSON *node)
{
    struct description out;
    const char *model = json_text(node, "model");
    if (json_int(node, "gpus") > 0)
        TEXT_SET(out.text, "%d x %s", json_int(node, "gpus"), *model ? model : "GPU");
    else
        TEXT_SET(out.text, "%s",
                 strcmp(model, "CPU") == 0 ? "only the CPU tested" : "no GPU known");
    return out;
}

const char *hardware_caveat(const cJSON *acceptance)
{
    const bool imported = cJSON_GetArraySize(json_member(acceptance, "origins")) > 0;
    return imported ? "; a log shows only the GPUs that its run used" : "";
}

static unsigned test_of_item(const cJSON *item)
{
    const int test = text_index(test_names, json_text(item, "test"));
    return test < 0 ? 0 : TEST_BIT(test);
}

unsigned tests_not_completed(const cJSON *node)
{
    unsigned begun = tests_read(json_member(node, "partly_tested"));
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(node, "figures"))
        begun |= test_of_item(item);
    cJSON_ArrayForEach (item, json_member(node, "problems")) {
        const enum cause cause = cause_named(json_text(item, "cause"));
        if (*json_text(item, "result") || cause == CAUSE_WRONG_RESULT || cause == CAUSE_CRASH ||
            cause == CAUSE_HANG)
            begun |= test_of_item(item);
    }
    return begun & ~tests_read(json_member(node, "tests"));
}

unsigned tests_not_begun(const cJSON *node)
{
    return tests_read(json_member(node, "not_tested")) & ~tests_not_completed(node);
}

static void append_tests(unsigned set, const char *lead, char *out)
{
    if (set)
        text_append(out, COVERAGE_TEXT_MAX, "%s%s: %s.", *out ? " " : "", lead,
                    tests_list(set).text);
}

void node_coverage(const cJSON *node, char out[COVERAGE_TEXT_MAX])
{
    out[0] = '\0';
    append_tests(tests_read(json_member(node, "tests")), "Tested", out);
    append_tests(tests_not_completed(node), "Not completed", out);
    append_tests(tests_not_begun(node), "Not tested", out);
    append_tests(tests_read(json_member(node, "not_compared")), "Nothing to compare with", out);
    const struct not_checked_text unchecked = not_checked_describe(node);
    if (*unchecked.text)
        text_append(out, COVERAGE_TEXT_MAX, "%sNot checked: %s.", *out ? " " : "", unchecked.text);
}

/* The named nodes, and then the others as they come. The caller frees the array. */
static const cJSON **named_first(const cJSON *acceptance, int count)
{
    const cJSON *nodes = json_member(acceptance, "nodes"), *item = NULL;
    const cJSON **order = allocate((size_t)count, sizeof(cJSON *));
    bool *placed = allocate((size_t)count, sizeof *placed);
    struct json_index hosts = json_index_make(nodes, "host");
    int used = 0, position = 0;
    cJSON_ArrayForEach (item, json_member(acceptance, "named")) {
        const int at = cJSON_IsString(item) ? json_index_position(&hosts, item->valuestring) : -1;
        if (at < 0 || placed[at])
            continue;
        placed[at] = true;
        order[used++] = json_index_find(&hosts, item->valuestring);
    }
    cJSON_ArrayForEach (item, nodes)
        if (!placed[position++])
            order[used++] = item;
    json_index_free(&hosts);
    free(placed);
    return order;
}

const cJSON **nodes_worst_first(const cJSON *acceptance)
{
    const int count = cJSON_GetArraySize(json_member(acceptance, "nodes"));
    const cJSON **named = named_first(acceptance, count);
    const cJSON **order = allocate((size_t)count + 1, sizeof(cJSON *));
    for (int place = 0, used = 0; place < COUNT_OF(worst_first); place++)
        for (int i = 0; i < count; i++)
            if (outcome_of_verdict(json_text(named[i], "verdict")) == worst_first[place])
                order[used++] = named[i];
    free(named);
    return order;
}

struct description problem_device(const cJSON *problem)
{
    struct description out = {""};
    if (*json_text(problem, "pci") || *json_text(problem, "uuid"))
        TEXT_ADD(out.text, "GPU %s", json_text(problem, "pci"));
    else if (json_member(problem, "numa_node"))
        TEXT_ADD(out.text, "NUMA node %d", json_int(problem, "numa_node"));
    else if (json_member(problem, "rank"))
        TEXT_ADD(out.text, "rank %d", json_int(problem, "rank"));
    if (*json_text(problem, "uuid"))
        TEXT_ADD(out.text, " (%s)", json_text(problem, "uuid"));
    return out;
}

struct description problem_part(const cJSON *problem)
{
    struct description out = problem_device(problem);
    if (*json_text(problem, "serial"))
        TEXT_ADD(out.text, ", serial %s", json_text(problem, "serial"));
    if (*json_text(problem, "port"))
        TEXT_ADD(out.text, "%sport %s", *out.text ? ", " : "", json_text(problem, "port"));
    return out;
}

struct problem_text problem_text_after_device(const cJSON *problem)
{
    struct problem_text out;
    char name[64];
    const char *text = json_text(problem, "text"), *pci = json_text(problem, "pci");
    TEXT_SET(name, "GPU %s", pci);
    const char *rest = *pci && text_starts(text, name) ? text + strlen(name) : "";
    if (text_starts(rest, ": "))
        TEXT_SET(out.text, "%s", rest + 2);
    else if (text_starts(rest, " "))
        TEXT_SET(out.text, "it%s", rest);
    else
        TEXT_SET(out.text, "%s", text);
    return out;
}

struct description problem_name(const cJSON *problem)
{
    struct description out;
    const char *test = json_text(problem, "test"), *name = json_text(problem, "cause");
    const enum cause root = cause_named(json_text(problem, "root_cause"));
    const enum cause cause = root ? root : cause_named(name);
    if (cause == CAUSE_NONE)
        TEXT_SET(out.text, "%s: %s", test, name);
    else
        TEXT_SET(out.text, "%s: %s (%s)", test, causes[cause].meaning, name);
    return out;
}

const char *problem_verdict(const cJSON *problem)
{
    static const char *const verdicts[] = {
        [OUTCOME_PASS] = "warning", [OUTCOME_FAIL] = "FAIL", [OUTCOME_SKIPPED] = "UNTESTED"};
    return verdicts[outcome_of_verdict(json_text(problem, "grade"))];
}

struct description how_cleared(const cJSON *fault)
{
    struct description out = {""};
    const char *date = json_text(fault, "cleared_when");
    if (json_is(fault, "cleared_by", "replaced"))
        TEXT_SET(out.text, "the GPU was replaced, and ");
    else if (json_is(fault, "cleared_by", "repaired"))
        TEXT_SET(out.text, "the node was repaired, and ");
    if (*date)
        TEXT_ADD(out.text, "the run of %s no longer showed it", date_for_people(date).text);
    else
        TEXT_ADD(out.text, "a later run no longer showed it");
    return out;
}

/* Moves to the next word that holds no figure, and gives its length. A name such as mlx5_0 is a
 * word. */
static size_t next_plain_word(const char **text)
{
    for (;; *text += strcspn(*text, " ")) {
        *text += strspn(*text, " ");
        if (!isdigit((unsigned char)**text))
            return strcspn(*text, " ");
    }
}

static bool differ_only_in_figures(const char *a, const char *b)
{
    for (size_t length = 1; length > 0; a += length, b += length) {
        length = next_plain_word(&a);
        if (next_plain_word(&b) != length || memcmp(a, b, length) != 0)
            return false;
    }
    return true;
}

static bool recurs(const cJSON *a, const cJSON *b)
{
    static const char *const keys[] = {"cause", "uuid", "pci",  "port",
                                       "test",  "rank", "code", "numa_node"};
    if (json_agree(a, b, "when"))
        return false;
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (!json_agree(a, b, keys[i]))
            return false;
    if (json_is(a, "cause", "xid")) /* its number says which fault it is */
        return json_agree(a, b, "text");
    return differ_only_in_figures(json_text(a, "text"), json_text(b, "text"));
}

/* Adds it to those from `first` up to `end`, and gives the new end. */
static struct recurring *add_once(struct recurring *first, struct recurring *end,
                                  const cJSON *problem)
{
    const char *when = json_text(problem, "when");
    const char *since = *json_text(problem, "since") ? json_text(problem, "since") : when;
    for (struct recurring *known = first; known < end; known++) {
        if (!recurs(known->problem, problem))
            continue;
        if (strcmp(when, json_text(known->problem, "when")) > 0)
            known->problem = problem;
        if (strcmp(since, known->since) < 0)
            known->since = since;
        return end;
    }
    *end = (struct recurring){problem, since};
    return end + 1;
}

struct recurring *problems_once_each(const cJSON *problems)
{
    struct recurring *all = allocate((size_t)cJSON_GetArraySize(problems) + 1, sizeof *all);
    struct recurring *end = all;
    for (int place = 0; place < COUNT_OF(worst_first); place++) {
        struct recurring *first = end;
        const cJSON *problem = NULL;
        cJSON_ArrayForEach (problem, problems)
            if (outcome_of_verdict(json_text(problem, "grade")) == worst_first[place])
                end = add_once(first, end, problem);
    }
    return all;
}

struct description recurring_dates(const struct recurring *recurring)
{
    return date_range(recurring->since, json_text(recurring->problem, "when"));
}

char *names_in_brief(const struct words *names, int most)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    for (int i = 0; i < names->count && i < most; i++)
        fprintf(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > most)
        fprintf(out, " and %d more", names->count - most);
    fclose(out);
    return allocated(text);
}
