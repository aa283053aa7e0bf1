/* Telling which ranks of different runs had the same GPU. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/nccl.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

#define HEX "0123456789abcdefABCDEF"

/* What tells a rank's GPU from the others of its host, best first. */
enum mark { MARK_ADDRESS, MARK_BUS, MARK_DEVICE, MARKS };

struct identity {
    enum mark mark;
    char pci[24];
    char keys[MARKS][HOST_BYTES + 32]; /* from `mark` on */
};

struct numbering {
    struct nccl_gpus gpus;
    struct lookup by_key;
};

/* "0000:9d:00" as "0000:9d:00.0". Gives its bus, or -1 if it is no whole address. */
static long read_address(const char *printed, char *out, size_t size)
{
    unsigned long parts[3];
    const char *at = printed;
    for (int i = 0; i < 3; i++) {
        const size_t length = strspn(at, HEX);
        if (length == 0 || length > 8 || (i < 2 && at[length] != ':'))
            return -1;
        parts[i] = strtoul(at, NULL, 16);
        at += length + (i < 2);
    }
    const bool has_function = *at == '.' && isdigit((unsigned char)at[1]);
    text_format(out, size, "%04lx:%02lx:%02lx.%c", parts[0], parts[1] & 0xff, parts[2] & 0xff,
                has_function ? at[1] : '0');
    return (long)parts[1];
}

/* Virtual machines may give all GPUs one bus, and a launcher may make each a rank's device 0. So
 * `shared` has how many of the run's ranks have each host and bus, and each host and device. */
static void count_shared(const struct nccl_run *run, struct lookup *shared)
{
    char key[64];
    for (const struct nccl_rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        TEXT_SET(key, "%d bus %s", rank->host, rank->bus);
        lookup_set(shared, key, lookup_find(shared, key) >= 0);
        TEXT_SET(key, "%d device %d", rank->host, rank->device);
        lookup_set(shared, key, lookup_find(shared, key) >= 0);
    }
}

static struct identity identify(const struct nccl_run *run, const struct nccl_rank *rank,
                                const struct lookup *shared, int place_on_host)
{
    struct identity identity = {.mark = MARK_DEVICE};
    const char *host = run->hosts[rank->host].name;
    char key[64];
    TEXT_SET(key, "%d device %d", rank->host, rank->device);
    const bool shares_device = lookup_find(shared, key) > 0;
    TEXT_SET(identity.keys[MARK_DEVICE], "%s\ndevice %d", host,
             shares_device ? place_on_host : rank->device);
    TEXT_SET(key, "%d bus %s", rank->host, rank->bus);
    const bool shares_gpu = shares_device && strchr(rank->bus, ':');
    if (lookup_find(shared, key) > 0 && !shares_gpu)
        return identity;
    long bus = read_address(rank->bus, identity.pci, sizeof identity.pci);
    if (bus >= 0) {
        identity.mark = MARK_ADDRESS;
    } else if (text_starts(rank->bus, "0x") && (bus = strtol(rank->bus, NULL, 16)) > 0) {
        identity.mark = MARK_BUS;
        TEXT_SET(identity.pci, "%s", rank->bus);
    }
    TEXT_SET(identity.keys[MARK_ADDRESS], "%s\n%s", host, identity.pci);
    TEXT_SET(identity.keys[MARK_BUS], "%s\nbus %ld", host, bus);
    return identity;
}

static int add_gpu(struct nccl_gpus *gpus, struct nccl_gpu gpu)
{
    gpu.position = gpus->count;
    gpus->items = grow_array(gpus->items, gpus->count, sizeof *gpus->items);
    gpus->items[gpus->count] = gpu;
    lookup_set(&gpus->first_of_host, gpu.host, 0);
    return gpus->count++;
}

/* A GPU is also filed under its lesser marks, for the logs that show only those. */
static void find_gpus(struct numbering *numbering, struct nccl_run *run, enum mark mark)
{
    struct lookup shared = {0};
    int *seen = allocate((size_t)run->host_count, sizeof *seen);
    count_shared(run, &shared);
    for (struct nccl_rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        const struct identity identity = identify(run, rank, &shared, seen[rank->host]++);
        if (identity.mark != mark)
            continue;
        rank->number = lookup_find(&numbering->by_key, identity.keys[mark]);
        if (rank->number < 0) {
            struct nccl_gpu gpu = {
                .host = run->hosts[rank->host].name, .model = rank->model, .device = rank->device};
            TEXT_SET(gpu.pci, "%s", identity.pci);
            rank->number = add_gpu(&numbering->gpus, gpu);
        }
        for (enum mark lesser = mark; lesser < MARKS; lesser++)
            if (lookup_find(&numbering->by_key, identity.keys[lesser]) < 0)
                lookup_set(&numbering->by_key, identity.keys[lesser], rank->number);
    }
    free(seen);
    lookup_free(&shared);
}

/* A host that only an error names needs a rank to be blamed by. */
static void add_failed_hosts(struct nccl_gpus *gpus, const struct nccl_run *run)
{
    for (int i = 0; i < run->host_count && !run->rank_count; i++)
        if (run->hosts[i].named_in_error &&
            lookup_find(&gpus->first_of_host, run->hosts[i].name) < 0)
            add_gpu(gpus, (struct nccl_gpu){.host = run->hosts[i].name, .model = ""});
}

static int by_host(const void *first, const void *second)
{
    const struct nccl_gpu *a = first, *b = second;
    const int orders[] = {strverscmp(a->host, b->host), !*a->pci - !*b->pci, strcmp(a->pci, b->pci),
                          a->device - b->device, a->position - b->position};
    return first_difference(orders, COUNT_OF(orders));
}

struct nccl_gpus nccl_number_gpus(struct import *import, cJSON *ranks)
{
    struct numbering numbering = {0};
    struct nccl_gpus *gpus = &numbering.gpus;
    for (enum mark mark = 0; mark < MARKS; mark++)
        for (int i = 0; i < import->nccl_run_count; i++)
            find_gpus(&numbering, import->nccl_runs[i], mark);
    for (int i = 0; i < import->nccl_run_count; i++)
        add_failed_hosts(gpus, import->nccl_runs[i]);
    lookup_free(&numbering.by_key);
    if (!gpus->count)
        return *gpus;

    qsort(gpus->items, (size_t)gpus->count, sizeof *gpus->items, by_host);
    int *numbers = allocate((size_t)gpus->count, sizeof *numbers);
    for (int i = 0, first = 0; i < gpus->count; i++) {
        const struct nccl_gpu *gpu = &gpus->items[i];
        first = strcmp(gpu->host, gpus->items[first].host) == 0 ? first : i;
        numbers[gpu->position] = i;
        lookup_set(&gpus->first_of_host, gpu->host, first);
        rank_write(ranks, i, i - first, gpu->host, gpu->model, gpu->pci);
    }
    for (int i = 0; i < import->nccl_run_count; i++) {
        const struct nccl_run *run = import->nccl_runs[i];
        for (int j = 0; j < run->rank_count; j++)
            run->ranks[j].number = numbers[run->ranks[j].number];
    }
    free(numbers);
    return *gpus;
}

void nccl_gpus_free(struct nccl_gpus *gpus)
{
    free(gpus->items);
    lookup_free(&gpus->first_of_host);
}
