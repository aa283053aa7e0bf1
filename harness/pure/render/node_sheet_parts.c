/* What a node is made of, by the names and numbers that a vendor asks for. */
#include "pure/render/node_sheet_parts.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/verdict_words.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"

const char *identifier_of(const cJSON *part, const char *key)
{
    if (*json_text(part, key))
        return json_text(part, key);
    return json_member(part, key) ? "not readable" : "not recorded";
}

static void add_gpu(struct document *d, const struct node_evidence *e, const cJSON *problem)
{
    const cJSON *gpu = evidence_gpu(e, problem);
    const char *model = gpu ? json_text(gpu, "name") : json_text(e->node, "model");
    const bool is_guess = !*json_text(problem, "uuid") && *json_text(gpu, "uuid");
    document_fact(d, "GPU", "%s at PCI %s%s", *model ? model : "the one",
                  identifier_of(problem, "pci"), is_guess ? ", as it was last seen" : "");
    document_fact(d, "UUID", "%s", json_text(is_guess ? gpu : problem, "uuid"));
    document_fact(d, "Serial", "%s",
                  identifier_of(*json_text(problem, "serial") ? problem : gpu, "serial"));
    document_fact(d, "VBIOS", "%s", identifier_of(gpu, "vbios"));
}

static void add_adapter(struct document *d, const struct node_evidence *e, const cJSON *problem)
{
    const cJSON *facts = evidence_facts(e, e->host, json_text(problem, "when"));
    const char *name = json_text(problem, "port");
    const cJSON *port = item_with(json_member(facts, "ports"), "name", name);
    const char *pci = json_text(port, "pci"), *layer = json_text(port, "link_layer");
    document_fact(d, "Port", "%s%s%s%s%s", name, *layer ? ", " : "", layer,
                  *pci ? ", on the adapter at PCI " : "", pci);
    document_fact(d, "Firmware", "%s", identifier_of(port, "firmware"));
    document_fact(d, "Board id", "%s", identifier_of(port, "board_id"));
    document_fact(d, "GUID", "%s", identifier_of(port, "guid"));
}

static void add_absent_gpu(struct document *d, const cJSON *facts, const char *pci,
                           const cJSON *gpu, struct words *named)
{
    const int before = named->count;
    if (!item_with(json_member(facts, "gpus"), "pci", pci))
        hosts_add_once(named, pci);
    if (named->count > before && gpu)
        document_fact(d, "Absent GPU", "PCI %s, last seen as %s with serial %s", pci,
                      json_text(gpu, "uuid"), identifier_of(gpu, "serial"));
    else if (named->count > before)
        document_fact(d, "Absent GPU", "PCI %s, which is on the bus; its serial is not readable",
                      pci);
}

/* A GPU that is gone cannot say what it is, but an earlier run or the bus may. */
static void add_absent_gpus(struct document *d, const struct node_evidence *e, const char *date)
{
    const cJSON *facts = evidence_facts(e, e->host, date), *item = NULL;
    struct words named = {0};
    for (int i = 0; facts && i < e->count; i++) {
        const cJSON *then = item_with(json_member(e->reports[i], "nodes"), "host", e->host);
        cJSON_ArrayForEach (item, json_member(then, "gpus"))
            if (strcmp(report_date(e->reports[i]), date) < 0)
                add_absent_gpu(d, facts, json_text(item, "pci"), item, &named);
    }
    cJSON_ArrayForEach (item, json_member(facts, "gpus_on_bus"))
        if (cJSON_IsString(item))
            add_absent_gpu(d, facts, item->valuestring, NULL, &named);
    words_free(&named);
}

void node_add_part(struct document *d, const struct node_evidence *e, const cJSON *problem)
{
    const enum cause cause = cause_named(json_text(problem, "cause"));
    if (*json_text(problem, "port"))
        add_adapter(d, e, problem);
    else if (*json_text(problem, "uuid") || *json_text(problem, "pci"))
        add_gpu(d, e, problem);
    else if (cause == CAUSE_GPU_COUNT || cause == CAUSE_OFF_THE_BUS)
        add_absent_gpus(d, e, json_text(problem, "when"));
    else
        document_fact(d, "Part", "%s", problem_device(problem).text);
}

bool nccl_named_ports(const cJSON *facts)
{
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(facts, "ports"))
        if (cJSON_IsTrue(json_member(port, "nccl")))
            return true;
    return false;
}

char *ports_in_use(const cJSON *facts)
{
    const bool by_nccl = nccl_named_ports(facts);
    const cJSON *port = NULL;
    struct words used = {0};
    cJSON_ArrayForEach (port, json_member(facts, "ports")) {
        const bool active = json_is(port, "state", "ACTIVE") && !json_member(port, "management");
        if (by_nccl ? cJSON_IsTrue(json_member(port, "nccl")) : active)
            words_add(&used, json_text(port, "name"));
    }
    char *text = names_in_brief(&used, used.count);
    words_free(&used);
    return text;
}

void node_add_chassis(struct document *d, const struct node_evidence *e)
{
    const cJSON *facts = evidence_facts(e, e->host, "");
    char remark[96] = "";
    if (json_is(facts, "chassis_serial_source", "nvml"))
        TEXT_SET(remark, " (by NVML, so it may be the rack's; slot %d)",
                 json_int(facts, "chassis_slot"));
    else if (json_is(facts, "chassis_serial_source", "dmi-product"))
        TEXT_SET(remark, " (the product's)");
    else if (cJSON_IsNull(json_member(facts, "chassis_serial")))
        TEXT_SET(remark, " (as root, try dmidecode -s chassis-serial-number)");
    document_fact(d, "Product", "%s", json_text(facts, "product"));
    document_fact(d, "Chassis serial", "%s%s", identifier_of(facts, "chassis_serial"), remark);
    if (!json_is(facts, "product_serial", json_text(facts, "chassis_serial")))
        document_fact(d, "Product serial", "%s", json_text(facts, "product_serial"));
}

static void add_gpu_row(struct document *d, const struct node_evidence *e, const cJSON *gpu)
{
    if (!*json_text(gpu, "pci") && !*json_text(gpu, "uuid"))
        return; /* the CPU */
    document_cell(d, "%s", json_text(gpu, "pci"));
    document_cell(d, "%s",
                  json_is(e->node, "model", json_text(gpu, "name")) ? "" : json_text(gpu, "name"));
    document_cell(d, "%s", json_text(gpu, "uuid"));
    document_cell(d, "%s", identifier_of(gpu, "serial"));
    document_cell(d, "%s", identifier_of(gpu, "vbios"));
}

/* Several ranks may share a GPU. */
static bool is_first_on_gpu(const cJSON *ranks, const cJSON *rank)
{
    const cJSON *device = json_member(rank, "device");
    for (const cJSON *other = ranks->child; other != rank; other = other->next)
        if (json_agree(other, rank, "host") &&
            json_agree(json_member(other, "device"), device, "uuid") &&
            json_agree(json_member(other, "device"), device, "pci"))
            return false;
    return true;
}

static void add_gpus(struct document *d, const struct node_evidence *e, const cJSON *facts)
{
    static const struct table_column columns[] = {
        {"GPU at PCI", TABLE_TEXT}, {"model", TABLE_LABEL}, {"UUID", TABLE_TEXT},
        {"serial", TABLE_TEXT},     {"VBIOS", TABLE_TEXT},  {0}};
    const cJSON *ranks = json_member(evidence_report(e, ""), "ranks"), *item = NULL;
    document_table(d, columns);
    cJSON_ArrayForEach (item, json_member(facts, "gpus"))
        add_gpu_row(d, e, item);
    cJSON_ArrayForEach (item, ranks)
        if (!facts && json_is(item, "host", e->host) && is_first_on_gpu(ranks, item))
            add_gpu_row(d, e, json_member(item, "device"));
}

static void add_ports(struct document *d, const cJSON *ports)
{
    static const struct table_column columns[] = {
        {"port", TABLE_TEXT},     {"PCI", TABLE_TEXT},      {"state", TABLE_TEXT}, {"Gb/s"},
        {"firmware", TABLE_TEXT}, {"board id", TABLE_TEXT}, {"GUID", TABLE_TEXT},  {0}};
    const cJSON *port = NULL;
    document_table(d, columns);
    cJSON_ArrayForEach (port, ports) {
        document_cell(d, "%s", json_text(port, "name"));
        document_cell(d, "%s", json_text(port, "pci"));
        document_cell(d, "%s", json_text(port, "state"));
        document_cell(d, "%d", json_int(port, "gigabits"));
        document_cell(d, "%s", identifier_of(port, "firmware"));
        document_cell(d, "%s", json_text(port, "board_id"));
        document_cell(d, "%s", json_text(port, "guid"));
    }
}

void node_add_inventory(struct document *d, const struct node_evidence *e)
{
    const cJSON *facts = evidence_facts(e, e->host, "");
    if (json_int(e->node, "gpus") == 0 && cJSON_GetArraySize(json_member(facts, "ports")) == 0)
        return;
    document_heading(d, "Parts");
    add_gpus(d, e, facts);
    if (cJSON_GetArraySize(json_member(facts, "ports")) > 0)
        add_ports(d, json_member(facts, "ports"));
}
