/* A fabric that is slow everywhere has no culprit, so it is held against what it should be. */
#include <math.h>
#include <string.h>

#include "pure/judge/slow/culprits.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

/* A sound port carries over 90% of its rate, once the messages are large. */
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
    int count = 0;
    cJSON_ArrayForEach (host, hosts)
        if (count++ < HOSTS_NAMED)
            TEXT_ADD(text, "%s%s", count > 1 ? ", " : "",
                     cJSON_IsString(host) ? host->valuestring : "");
    if (count == 0) {
        cJSON_Delete(hosts);
        return;
    }
    if (count > HOSTS_NAMED)
        TEXT_ADD(text, " and %d more", count - HOSTS_NAMED);
    TEXT_ADD(text, ": %s", what);
    cJSON *out = json_add_object(findings, NULL);
    json_add_text(out, "cause", causes[cause].name);
    cJSON_AddItemToObject(out, "hosts", hosts);
    json_add_text(out, "what", what);
    json_add_text(out, "text", text);
}

static cJSON *with_infiniband(const cJSON *hosts, const cJSON *ranks)
{
    cJSON *found = cJSON_CreateArray();
    const cJSON *host = NULL, *rank = NULL;
    cJSON_ArrayForEach (host, hosts) {
        cJSON_ArrayForEach (rank, ranks)
            if (cJSON_IsString(host) && json_is(rank, "host", host->valuestring) &&
                *json_text(rank, "nic"))
                break;
        if (rank)
            json_add_text(found, NULL, host->valuestring);
    }
    return found;
}

static void check_network(cJSON *findings, const cJSON *network, const cJSON *ranks)
{
    if (!has_cause(findings, CAUSE_SOCKETS))
        add_finding(findings, CAUSE_SOCKETS,
                    with_infiniband(json_member(network, "hosts_on_sockets"), ranks),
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

static void check_rails(cJSON *findings, const cJSON *result)
{
    const cJSON *rail = NULL;
    if (!json_is(result, "workload", "allreduce") ||
        json_number(result, "size") < (double)RAIL_LEAST_BYTES)
        return;
    cJSON_ArrayForEach (rail, json_member(result, "groups")) {
        const double value = json_number(rail, "value"), limit = json_number(rail, "limit");
        char text[256];
        if (!(value < RAIL_BELOW * limit))
            continue;
        TEXT_SET(text,
                 "%s reaches %.3g GB/s in %s, which is %.0f%% of the %.3g GB/s that its ports have "
                 "for it.",
                 json_text(rail, "name"), value, json_text(result, "label"), 100 * value / limit,
                 limit);
        add_finding(findings, CAUSE_RAIL_BELOW_PORT_RATE,
                    cJSON_Duplicate(json_member(rail, "hosts"), true), text);
    }
}

cJSON *fabric_check(const cJSON *report)
{
    cJSON *findings = cJSON_CreateArray();
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        check_network(findings, json_member(result, "network"), json_member(report, "ranks"));
        check_rails(findings, result);
    }
    return findings;
}
