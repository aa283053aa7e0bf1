#include "pure/render/repeat_command.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/repeat_parts.h"
#include "pure/report/tests.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"

/* Four nodes are the fewest in which each has three partners, and one can stand out. */
enum { ENOUGH_HOSTS = 4, HOSTS_MAX = 8, RANKS_ON_NODE_MAX = 1024 };

/* What is to be repeated. */
struct repeat {
    const struct node_evidence *evidence;
    const cJSON *problem, *report, *options;
    unsigned tests;
    struct words hosts;
};

static bool is_of_ports(const cJSON *problem)
{
    const enum cause cause = cause_named(json_text(problem, "cause"));
    return *json_text(problem, "port") || cause == CAUSE_PORT_COUNT || cause == CAUSE_SOCKETS;
}

/* The state of a node is watched under the load of the other tests, so it needs them all. */
static unsigned choose_tests(const struct repeat *r)
{
    const unsigned asked = tests_read(json_member(json_member(r->report, "accept"), "tests"));
    const unsigned all = asked ? asked : QUICK_TESTS;
    const int test = text_index(test_names, json_text(r->problem, "test"));
    if (!r->problem || json_is(r->problem, "cause", causes[CAUSE_NOT_RUN].name))
        return all | (test > TEST_HEALTH ? TEST_BIT(test) : 0);
    if (test > TEST_HEALTH)
        return TEST_BIT(test);
    return is_of_ports(r->problem) ? all : (all & ~NETWORK_TESTS) | TEST_BIT(TEST_HEALTH);
}

static void add_partners(struct repeat *r, bool bad)
{
    const cJSON *partner = NULL;
    cJSON_ArrayForEach (partner, json_member(r->problem, "partners")) {
        const char *host = json_text(partner, "host");
        const cJSON *node = item_with(json_member(r->evidence->acceptance, "nodes"), "host", host);
        const bool was_bad = cJSON_IsTrue(json_member(partner, "slow")) ||
                             !cJSON_IsNumber(json_member(partner, "value"));
        if (was_bad == bad && r->hosts.count < (bad ? HOSTS_MAX : ENOUGH_HOSTS) &&
            !json_is(node, "verdict", "FAIL"))
            hosts_add_once(&r->hosts, host);
    }
}

static bool needs_whole_job(const struct repeat *r)
{
    const int test = text_index(test_names, json_text(r->problem, "test"));
    return test >= 0 && tests[test].scope == SCOPE_CLUSTER;
}

static void choose_other_hosts(struct repeat *r)
{
    const enum cause cause = cause_named(json_text(r->problem, "cause"));
    const cJSON *host = NULL;
    if (causes[cause].proof == PROOF_BY_NATURE && !(r->tests & NETWORK_TESTS))
        return;
    if (needs_whole_job(r))
        cJSON_ArrayForEach (host, json_member(json_member(r->report, "accept"), "hosts"))
            hosts_add_once(&r->hosts, cJSON_IsString(host) ? host->valuestring : "");
    add_partners(r, true);
    const char *test = r->problem ? json_text(r->problem, "test") : test_names[TEST_HEALTH];
    struct words sound = evidence_sound_hosts(r->evidence, test);
    for (int i = 0; i < sound.count && r->hosts.count < ENOUGH_HOSTS; i++)
        hosts_add_once(&r->hosts, sound.items[i]);
    words_free(&sound);
    add_partners(r, false);
}

/* One rank for each GPU, also for one that is missing now. Where the GPUs are not known, as many as
 * the report's first node had. */
static int ranks_on(const struct repeat *r, const char *host)
{
    const cJSON *node = item_with(json_member(r->evidence->acceptance, "nodes"), "host", host);
    const cJSON *lack =
        item_with(json_member(node, "problems"), "cause", causes[CAUSE_GPU_COUNT].name);
    const cJSON *ranks = json_member(r->report, "ranks");
    const int gpus = json_int(node, "gpus"), expected = json_int(lack, "expected");
    const int counts[] = {
        expected > gpus ? expected : gpus, json_int(evidence_facts(r->evidence, host, ""), "ranks"),
        count_items_with(ranks, "host", host),
        count_items_with(ranks, "host", json_text(cJSON_GetArrayItem(ranks, 0), "host"))};
    for (int i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] > 0 && counts[i] <= RANKS_ON_NODE_MAX)
            return counts[i];
    return 1;
}

/* NCCL's settings decide which path the data takes. */
static void add_environment(struct words *words, const cJSON *report)
{
    const cJSON *setting = NULL;
    const int before = words->count;
    cJSON_ArrayForEach (setting, json_member(json_member(report, "run"), "environment")) {
        char *word = NULL;
        if (!setting->string || !text_starts(setting->string, "NCCL_") ||
            !cJSON_IsString(setting) || strcmp(setting->string, "NCCL_DEBUG") == 0)
            continue;
        if (words->count == before)
            words_add(words, "env");
        const int length = asprintf(&word, "%s=%s", setting->string, setting->valuestring);
        words_add(words, allocated(length < 0 ? NULL : word));
        free(word);
    }
}

static void add_tests(struct words *words, unsigned set)
{
    char list[sizeof(struct test_list)] = "";
    for (int test = 0; test < TEST_COUNT; test++)
        if (set & TEST_BIT(test))
            TEXT_ADD(list, "%s%s", *list ? "," : "", test_names[test]);
    command_add_pair(words, "--tests", list);
}

/* A report of `run` may have several sizes, so there the result says which. */
static void add_size_of_result(struct words *words, const cJSON *result)
{
    const cJSON *shape = json_member(result, "shape");
    char text[96] = "";
    for (int i = 0; i < cJSON_GetArraySize(shape); i++)
        TEXT_ADD(text, "%s%.0f", i ? "x" : "", cJSON_GetNumberValue(cJSON_GetArrayItem(shape, i)));
    if (*text) {
        command_add_pair(words, "--shape", text);
    } else if (json_number(result, "size") > 0) {
        TEXT_SET(text, "%.0f", json_number(result, "size"));
        command_add_pair(words, "--size", text);
    }
}

static void add_options(struct words *words, const struct repeat *r)
{
    static const struct {
        const char *flag, *usual; /* the usual value needs no mention */
    } kept[] = {{"--size", ""},     {"--shape", ""},   {"--time", "0.6"}, {"--timeout", "60"},
                {"--bind", "auto"}, {"--devices", ""}, {"--threads", ""}, {"--interface", ""}};
    if (json_is(r->report, "backend", "cpu"))
        command_add_pair(words, "--backend", "cpu");
    if (r->tests & BURN_TESTS && *json_text(r->options, "burn"))
        command_add_pair(words, "--burn", json_text(r->options, "burn"));
    if (r->tests & TEST_BIT(TEST_PAIRS) && r->hosts.count > ENOUGH_HOSTS && !needs_whole_job(r)) {
        words_add(words, "--pair-rounds"); /* so that every two meet */
        words_add_number(words, r->hosts.count);
    }
    if (!json_member(r->report, "accept")) {
        add_size_of_result(words, evidence_result(r->evidence, r->problem));
        return;
    }
    for (int i = 0; i < COUNT_OF(kept); i++) {
        const char *value = json_text(r->options, kept[i].flag + strlen("--"));
        if (*value && strcmp(value, kept[i].usual) != 0)
            command_add_pair(words, kept[i].flag, value);
    }
}

/* The node's newest run may have had none, where an earlier one had. */
static const cJSON *applied_criteria(const struct node_evidence *e)
{
    const char *date = json_text(json_member(e->acceptance, "terms"), "criteria_of_run");
    const cJSON *criteria = e->criteria;
    for (int i = 0; i < e->count && *date && !criteria; i++)
        if (strcmp(report_date(e->reports[i]), date) == 0)
            criteria = json_member(json_member(e->reports[i], "accept"), "criteria");
    return criteria;
}

/* The criteria without what cannot matter to the problem, as JSON; or NULL if that leaves none. */
static char *brief_criteria(const struct repeat *r)
{
    cJSON *criteria = cJSON_Duplicate(applied_criteria(r->evidence), true);
    cJSON *floors = json_member(criteria, "floors");
    for (cJSON *rule = floors ? floors->child : NULL, *next = NULL; rule; rule = next) {
        next = rule->next;
        cJSON_DeleteItemFromObject(rule, "comment");
        if (r->problem && !json_agree(rule, r->problem, "test"))
            cJSON_Delete(cJSON_DetachItemViaPointer(floors, rule));
    }
    if (cJSON_GetArraySize(floors) == 0)
        cJSON_DeleteItemFromObject(criteria, "floors");
    cJSON_DeleteItemFromObject(criteria, "comment");
    cJSON_DeleteItemFromObject(criteria, "schema_version");
    char *text = criteria && criteria->child ? cJSON_PrintUnformatted(criteria) : NULL;
    cJSON_Delete(criteria);
    return text;
}

/* The vendor does not have the site's file, so the criteria go in by a pipe. */
static char *with_criteria(struct words *words, const struct repeat *r)
{
    char *criteria = brief_criteria(r), *line = NULL;
    if (!criteria)
        return words_quoted(words);
    struct words source = {0};
    command_add_pair(&source, "printf", "%s");
    words_add(&source, criteria);
    command_add_pair(words, "--criteria", "/dev/stdin");
    char *left = words_quoted(&source), *right = words_quoted(words);
    const int length = asprintf(&line, "%s | %s", left, right);
    free(left);
    free(right);
    words_free(&source);
    cJSON_free(criteria);
    return allocated(length < 0 ? NULL : line);
}

static char *repeat_accept(struct repeat *r, enum company company)
{
    struct words words = {0};
    hosts_add_once(&r->hosts, r->evidence->host);
    if (company == WITH_OTHERS)
        choose_other_hosts(r);
    if (r->hosts.count == 1 && r->tests & ~NETWORK_TESTS)
        r->tests &= ~NETWORK_TESTS;
    int *ranks = allocate((size_t)r->hosts.count, sizeof *ranks);
    for (int i = 0; i < r->hosts.count; i++)
        ranks[i] = ranks_on(r, r->hosts.items[i]);
    command_add_launcher(&words, &r->hosts, ranks);
    add_environment(&words, r->report);
    command_add_pair(&words, "gpubench", "accept");
    const unsigned usual = r->hosts.count > 1 ? QUICK_TESTS : QUICK_TESTS & ~NETWORK_TESTS;
    if ((r->tests | ADDED_TESTS) != (usual | ADDED_TESTS))
        add_tests(&words, r->tests);
    add_options(&words, r);
    char *line = with_criteria(&words, r);
    free(ranks);
    words_free(&words);
    words_free(&r->hosts);
    return line;
}

char *repeat_command(const struct node_evidence *e, const cJSON *problem, enum company company)
{
    struct repeat r = {.evidence = e,
                       .problem = problem,
                       .report = evidence_report(e, json_text(problem, "when"))};
    const cJSON *result = evidence_result(e, problem);
    if (json_member(r.report, "imported") && result)
        return company == ALONE ? duplicate("") : repeat_nccl_tests(e, problem);
    /* Only other nodes show how many parts this one should have. */
    if (company == ALONE && json_is(problem, "test", test_names[TEST_HEALTH]) &&
        !*json_text(problem, "uuid"))
        return duplicate("");
    r.options = json_member(json_member(r.report, "run"), "options");
    r.tests = choose_tests(&r) & ~(TEST_BIT(TEST_COLLECTIVE) | TEST_BIT(TEST_UPLINKS));
    if (!*json_text(r.options, "burn"))
        r.tests &= ~BURN_TESTS;
    if (!r.tests || (company == ALONE && r.tests & NETWORK_TESTS))
        return duplicate("");
    return repeat_accept(&r, company);
}
