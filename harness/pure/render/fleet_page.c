/* The page's summary, and its order. The tables are in fleet_tables.c. */
#include "pure/render/fleet_page.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/fleet_tables.h"
#include "pure/render/host_tally.h"
#include "pure/render/verdict_words.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 24, ODD_HOSTS_NAMED = 3, SUMMARY_TEXT_MAX = 4096 };

static void add_hosts_with(struct document *d, const cJSON *const *nodes, const char *verdict,
                           const char *name)
{
    struct words hosts = {0};
    for (; *nodes; nodes++)
        if (json_is(*nodes, "verdict", verdict))
            words_add(&hosts, json_text(*nodes, "host"));
    char *text = names_in_brief(&hosts, HOSTS_NAMED);
    document_fact(d, name, "%s", text);
    free(text);
    words_free(&hosts);
}

static void add_hardware(struct document *d, const cJSON *acceptance)
{
    const cJSON *nodes = json_member(acceptance, "nodes");
    struct host_tally kinds = {0};
    const cJSON *node = NULL;
    char text[SUMMARY_TEXT_MAX] = "";
    long long gpus = 0;
    cJSON_ArrayForEach (node, nodes) {
        host_tally_add(&kinds, node_hardware(node).text, json_text(node, "host"), node);
        gpus += json_int(node, "gpus");
    }
    for (const struct tallied *kind = kinds.items; kind < kinds.items + kinds.count; kind++)
        TEXT_ADD(text, "%s%d node%s with %s", *text ? "; " : "", kind->hosts.count,
                 text_plural(kind->hosts.count), kind->text);
    if (gpus > 0 && cJSON_GetArraySize(nodes) > 1)
        TEXT_ADD(text, " (%lld GPU%s in all)", gpus, text_plural(gpus));
    document_fact(d, "Hardware", "%s%s", text, hardware_caveat(acceptance));
    host_tally_free(&kinds);
}

/* A version that not all have says who has it. */
static void append_version(const struct tallied *version, int nodes, char *out, size_t size)
{
    text_append(out, size, "%s%s", *out ? "; " : "", version->text);
    if (version->hosts.count == nodes)
        return;
    char *hosts = names_in_brief(&version->hosts, ODD_HOSTS_NAMED);
    if (version->hosts.count <= ODD_HOSTS_NAMED)
        text_append(out, size, " (on %s)", hosts);
    else
        text_append(out, size, " (on %d nodes)", version->hosts.count);
    free(hosts);
}

static int by_text(const void *first, const void *second)
{
    return strcmp(((const struct tallied *)first)->text, ((const struct tallied *)second)->text);
}

static void add_versions(struct document *d, const cJSON *nodes)
{
    struct host_tally versions = {0};
    const cJSON *node = NULL, *version = NULL;
    char text[SUMMARY_TEXT_MAX] = "", one[256];
    int known = 0;
    cJSON_ArrayForEach (node, nodes) {
        known += cJSON_GetArraySize(json_member(node, "versions")) > 0;
        cJSON_ArrayForEach (version, json_member(node, "versions")) {
            if (!version->string || !cJSON_IsString(version))
                continue;
            TEXT_SET(one, "%s %s", version->string, version->valuestring);
            host_tally_add(&versions, one, json_text(node, "host"), version);
        }
    }
    if (versions.count)
        qsort(versions.items, (size_t)versions.count, sizeof *versions.items, by_text);
    for (int i = 0; i < versions.count; i++)
        append_version(&versions.items[i], known, text, sizeof text);
    document_fact(d, "Versions", "%s", *text ? text : "not recorded");
    host_tally_free(&versions);
}

static void add_notes(struct document *d, const cJSON *acceptance)
{
    const cJSON *note = NULL;
    cJSON_ArrayForEach (note, json_member(acceptance, "notes"))
        if (cJSON_IsString(note))
            document_item(d, "%s", note->valuestring);
}

void fleet_page_body(const cJSON *acceptance, enum format format, FILE *out)
{
    struct document d = document_open(format, out);
    const cJSON **nodes = nodes_worst_first(acceptance);
    const struct description headline = verdict_headline(acceptance);
    const struct description dates = dates_for_people(acceptance);
    document_title(&d,
                   format == FORMAT_HTML ? "gpubench accept: acceptance record" : "gpubench accept",
                   outcome_of_verdict(json_text(acceptance, "verdict")), headline.text);
    const struct saved_warning warning = verdict_saved_warning(acceptance);
    if (*warning.text)
        document_text(&d, "%s", warning.text);
    document_fact(&d, "Date", "%s", *dates.text ? dates.text : "not recorded");
    add_hosts_with(&d, nodes, "FAIL", "Failed");
    add_hosts_with(&d, nodes, "UNTESTED", "Not fully tested");
    add_hardware(&d, acceptance);
    add_versions(&d, json_member(acceptance, "nodes"));
    add_verdict_terms(&d, acceptance);

    fleet_add_problems(&d, acceptance, nodes);
    fleet_add_repairs(&d, nodes);
    fleet_add_coverage(&d, acceptance, nodes);
    add_notes(&d, acceptance);
    fleet_add_figures(&d, acceptance);
    fleet_add_nodes(&d, nodes);
    if (format == FORMAT_HTML) {
        document_section(&d, OUTCOME_PASS, "Sign-off");
        document_text(&d, "%s%s%s", headline.text, *dates.text ? " Tested: " : "", dates.text);
        document_signature(&d);
    }
    document_close(&d);
    free(nodes);
}
