/* What slows the whole network. No group stands out then, so this looks at how NCCL connected,
 * and at the rates of the ports. */

#include <string.h>

#include "pure/judge/slow/culprits.h"
#include "shared/base/causes.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

/* A healthy port carries over 90% of its rate, once the messages are large. */
#define RAIL_BELOW 0.7
#define RAIL_LEAST_BYTES (64 * MIB)
enum { HOSTS_NAMED = 4 };

static bool has_cause(const cJSON *findings, enum cause cause)
{
    const cJSON *finding = NULL;
    cJSON_ArrayForEach (finding, findings)
        if (json_is(finding, "cause", causes[cause].name))
            return true;
    return false;
}

/* Takes over `hosts`, and adds nothing if there are none. */
static void add_finding(cJSON *findings, enum cause cause, cJSON *hosts, const char *what)
{
    char text[1024] = "on ";
    const cJSON *host = NULL;
    struct name_list list = NAME_LIST(text, HOSTS_NAMED);
    cJSON_ArrayForEach (host, hosts)
        name_list_add(&list, "%s", cJSON_IsString(host) ? host->valuestring : "");
    if (name_list_end(&list) == 0) {
        cJSON_Delete(hosts);
        return;
    }
    TEXT_ADD(text, ": %s", what);
    cJSON *out = json_add_object(findings, NULL);
    json_add_text(out, "cause", causes[cause].name);
    cJSON_AddItemToObject(out, "hosts", hosts);
    json_add_text(out, "what", what);
    json_add_text(out, "text", text);
}

static bool has_infiniband(const struct view *view, const char *host)
{
    for (int i = 0; i < view->rank_count; i++)
        if (*view->ranks[i].nic && strcmp(view->ranks[i].host, host) == 0)
            return true;
    return false;
}

static cJSON *those_with_infiniband(const struct view *view, const cJSON *hosts)
{
    cJSON *found = cJSON_CreateArray();
    const cJSON *host = NULL;
    cJSON_ArrayForEach (host, hosts)
        if (cJSON_IsString(host) && has_infiniband(view, host->valuestring))
            json_add_text(found, NULL, host->valuestring);
    return found;
}

static void check_network(cJSON *findings, const struct view *view, const cJSON *network)
{
    if (!has_cause(findings, CAUSE_SOCKETS))
        add_finding(findings, CAUSE_SOCKETS,
                    those_with_infiniband(view, json_member(network, "hosts_on_sockets")),
                    "NCCL used TCP sockets, although there is an active InfiniBand port. Check "
                    "NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET, and that libibverbs and "
                    "/dev/infiniband are there, in a container too.");
    if (!has_cause(findings, CAUSE_NO_GPUDIRECT) && !json_is(network, "name", "Socket"))
        add_finding(
            findings, CAUSE_NO_GPUDIRECT,
            cJSON_Duplicate(json_member(network, "hosts_without_gpudirect"), true),
            "NCCL did not use GPUDirect RDMA, so its data passes through host memory. Check "
            "nvidia-peermem or DMA-BUF, NCCL_NET_GDR_LEVEL, and that each GPU has a NIC near it.");
}

static void check_rails(cJSON *findings, const struct row *row)
{
    if (strcmp(row->workload, "allreduce") != 0 || row->size < (double)RAIL_LEAST_BYTES)
        return;
    for (int i = 0; i < row->group_count; i++) {
        const struct view_group *rail = &row->groups[i];
        if (!(rail->value < RAIL_BELOW * rail->limit)) /* other groups have a limit of NaN */
            continue;
        char what[256];
        TEXT_SET(what,
                 "%s reaches %.3g GB/s in %s, which is %.0f%% of the %.3g GB/s that its ports have "
                 "for it.",
                 rail->name, rail->value, row->label, 100 * rail->value / rail->limit, rail->limit);
        add_finding(findings, CAUSE_RAIL_BELOW_PORT_RATE,
                    cJSON_CreateStringArray(rail->hosts, rail->host_count), what);
    }
}

cJSON *fabric_check(const cJSON *report)
{
    struct view view = view_make(report);
    cJSON *findings = cJSON_CreateArray();
    for (int i = 0; i < view.row_count; i++) {
        check_network(findings, &view, json_member(view.rows[i].json, "network"));
        check_rails(findings, &view.rows[i]);
    }
    view_free(&view);
    return findings;
}
