#include "rank/commands/accept/node_reports.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pure/report/format.h"
#include "rank/launch/paths.h"
#include "rank/launch/provenance.h"
#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

enum { PART_TAG = 61 };

/* Lists whose items each belong to a host, or to a few. */
static const char *const report_lists[] = {"ranks", "nodes", NULL};
static const char *const result_lists[] = {"per_rank", "pairs", "groups", NULL};
/* Members that speak of the whole job. */
static const char *const left_out[] = {"results", "acceptance", "culprits", "fabric", NULL};

struct parts {
    struct json_index hosts;
    cJSON **objects; /* by the host's position */
};

static int by_text(const void *text, const void *entry)
{
    return strcmp(text, ((const struct json_entry *)entry)->text);
}

/* Machines that have the same name each get all that is said of it, which shows that there are
 * several. */
static void give(const struct parts *parts, const char *host, const char *key, const cJSON *item)
{
    const struct json_entry *first = parts->hosts.entries, *end = first + parts->hosts.count;
    const struct json_entry *entry =
        bsearch(host, first, (size_t)parts->hosts.count, sizeof *entry, by_text);
    while (entry && entry > first && by_text(host, entry - 1) == 0)
        entry--;
    for (; entry && entry < end && by_text(host, entry) == 0; entry++)
        cJSON_AddItemToArray(json_member(parts->objects[entry->position], key),
                             cJSON_Duplicate(item, true));
}

/* Makes a copy of the object for each host, with only that host's items in those lists. */
static void deal(const struct parts *parts, const cJSON *object, const char *const *lists)
{
    for (int i = 0; i < parts->hosts.count; i++)
        parts->objects[i] = cJSON_CreateObject();
    for (const cJSON *member = object->child; member; member = member->next) {
        const bool dealt = text_index(lists, member->string) >= 0 && cJSON_IsArray(member);
        for (int i = 0; i < parts->hosts.count && text_index(left_out, member->string) < 0; i++)
            cJSON_AddItemToObject(parts->objects[i], member->string,
                                  cJSON_Duplicate(member, !dealt));
        for (const cJSON *item = dealt ? member->child : NULL; item; item = item->next) {
            const cJSON *host = NULL;
            if (json_member(item, "host"))
                give(parts, json_text(item, "host"), member->string, item);
            cJSON_ArrayForEach (host, json_member(item, "hosts"))
                give(parts, host->valuestring, member->string, item);
        }
    }
}

/* Only all the reports together can show that a node is slow, so each keeps what they showed. */
static void add_verdicts(const struct parts *parts, const cJSON *acceptance)
{
    struct json_index verdicts = json_index_make(json_member(acceptance, "nodes"), "host");
    for (int i = 0; i < parts->hosts.count; i++) {
        const struct json_entry *host = &parts->hosts.entries[i];
        json_add_text(json_member(parts->objects[host->position], "accept"), "verdict",
                      json_text(json_index_find(&verdicts, host->text), "verdict"));
    }
    json_index_free(&verdicts);
}

/* A report for each entry of the report's "nodes", in their order, with that node's ranks, facts
 * and figures. The caller deletes the list. */
static cJSON *report_split(const cJSON *report, const cJSON *acceptance)
{
    struct parts parts = {.hosts = json_index_make(json_member(report, "nodes"), "host")};
    const size_t count = (size_t)parts.hosts.count;
    cJSON *list = cJSON_CreateArray(), **results = allocate(count, sizeof(cJSON *));
    parts.objects = allocate(count, sizeof(cJSON *));
    deal(&parts, report, report_lists);
    add_verdicts(&parts, acceptance);
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(list, parts.objects[i]);
        results[i] = cJSON_AddArrayToObject(parts.objects[i], "results");
    }
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        deal(&parts, result, result_lists);
        for (size_t i = 0; i < count; i++) {
            const cJSON *lanes = json_member(parts.objects[i], "per_rank");
            if (json_is(result, "status", "ok") && cJSON_GetArraySize(lanes) == 0)
                cJSON_Delete(parts.objects[i]);
            else
                cJSON_AddItemToArray(results[i], parts.objects[i]);
        }
    }
    free(results);
    free(parts.objects);
    json_index_free(&parts.hosts);
    return list;
}

/* A report that only says that this host was part of a run that has not ended. */
static char *print_placeholder(const char *host, const struct options *options)
{
    static const char *const lists[] = {"ranks", "results", "scaling", "modes"};
    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "schema_version", SCHEMA_VERSION);
    json_add_text(report, "status", "incomplete");
    json_add_text(report, "backend", options->backend == BACKEND_CPU ? "cpu" : "cuda");
    cJSON_AddItemToObject(report, "run", report_run((char *[]){NULL}, cJSON_CreateObject(), NULL));
    cJSON *asked = json_add_object(report, "accept");
    cJSON_AddArrayToObject(asked, "tests");
    json_add_text(cJSON_AddArrayToObject(asked, "hosts"), NULL, host);
    for (int i = 0; i < COUNT_OF(lists); i++)
        cJSON_AddArrayToObject(report, lists[i]);
    char *text = allocated(cJSON_Print(report));
    cJSON_Delete(report);
    return text;
}

static enum status open_own(const char *host, const struct options *options,
                            struct node_report *own)
{
    const char *folder = options->accept.node_reports;
    char path[PATH_MAX];
    if (!node_report_path(folder, path))
        return FAIL(STATUS_USAGE, "--node-reports: the path is too long");
    if (!file_make_folders(folder))
        return FAIL(STATUS_ENVIRONMENT, "--node-reports on %s: cannot make the folder %s: %s", host,
                    folder, strerror(errno));
    if (output_open(&own->output, path) != STATUS_OK)
        return FAIL(STATUS_ENVIRONMENT, "--node-reports on %s: %s", host, failure_text());
    earlier_file_remove(path, &own->earlier);
    TEXT_SET(own->path, "%s", path);
    char *text = print_placeholder(host, options);
    (void)output_write(&own->output, text, false); /* a disk may have room again later */
    cJSON_free(text);
    return STATUS_OK;
}

enum status node_report_open(const struct cluster *cluster, const struct options *options,
                             struct node_report *own)
{
    return cluster_agree(cluster,
                         cluster->local_rank ? STATUS_OK : open_own(cluster->host, options, own));
}

void node_report_close(struct node_report *own, enum status status)
{
    if (status == STATUS_USAGE && own->earlier.content)
        earlier_file_restore(&own->earlier);
    else if (status == STATUS_USAGE && own->path[0])
        unlink(own->path);
    free(own->earlier.content);
}

/* Rank 0's part is first, and it keeps that. */
static char *send_parts(const struct cluster *cluster, const cJSON *parts, const int *leads)
{
    const cJSON *part = parts->child;
    for (int rank = 1; rank < cluster->size; rank++) {
        if (!leads[rank])
            continue;
        part = part->next;
        char *text = cJSON_Print(part);
        MPI_Send(text, text ? (int)strlen(text) : 0, MPI_CHAR, rank, PART_TAG, MPI_COMM_WORLD);
        cJSON_free(text);
    }
    return cJSON_Print(parts->child);
}

static char *receive_part(void)
{
    MPI_Status arrival;
    int length = 0;
    MPI_Probe(0, PART_TAG, MPI_COMM_WORLD, &arrival);
    MPI_Get_count(&arrival, MPI_CHAR, &length);
    char *text = allocate((size_t)length + 1, 1);
    MPI_Recv(text, length, MPI_CHAR, 0, PART_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return text;
}

enum status node_reports_save(const struct cluster *cluster, const cJSON *report,
                              const cJSON *acceptance, const struct node_report *own)
{
    cJSON *parts = cluster->rank == 0 ? report_split(report, acceptance) : NULL;
    int *leads = allocate((size_t)cluster->size, sizeof *leads);
    leads[cluster->rank] = cluster->local_rank == 0;
    cluster_merge(cluster, leads, (size_t)cluster->size * sizeof *leads);
    char *text = NULL;
    if (parts)
        text = send_parts(cluster, parts, leads);
    else if (cluster->local_rank == 0)
        text = receive_part();
    enum status status = text && *text ? output_write(&own->output, text, true) : STATUS_OK;
    if (status != STATUS_OK)
        failure_set("--node-reports on %s: %s", cluster->host, failure_text());
    free(text);
    free(leads);
    cJSON_Delete(parts);
    return cluster_agree(cluster, status);
}
