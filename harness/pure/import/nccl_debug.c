#include "pure/import/nccl_debug.h"

#include <ctype.h>
#include <string.h>

#include "pure/import/nccl_errors.h"
#include "pure/import/nccl_kinds.h"
#include "shared/base/text.h"

/* A debug line starts "HOST:PID:THREAD [GPU]". Gives the end of the host, or NULL. */
static const char *debug_host_end(const char *line, const char *level)
{
    const char *at = memrchr(line, '[', (size_t)(level - line));
    if (!at || at == line || *--at != ' ')
        return NULL;
    for (int numbers = 0; numbers < 2; numbers++) {
        while (at > line && isdigit((unsigned char)at[-1]))
            at--;
        if (at == line || *--at != ':')
            return NULL;
    }
    return at;
}

/* "NCCL_IB_HCA set to mlx5", or "NCCL_IB_TIMEOUT set by environment to 22." */
static void read_variable(struct nccl_run *run, const char *info)
{
    char name[64], value[256];
    const char *rest = strchrnul(info, ' ');
    TEXT_SET(name, "%.*s", (int)(rest - info), info);
    if (!text_starts(rest, " set to ") && !text_starts(rest, " set by environment to "))
        return;
    rest = strstr(rest, " to ") + strlen(" to ");
    TEXT_SET(value, "%.*s", (int)strcspn(rest, " "), rest);
    const size_t length = strlen(value);
    if (length > 1 && value[length - 1] == '.' && strspn(value, "-0123456789") == length - 1)
        value[length - 1] = '\0';
    nccl_run_set_variable(run, name, value);
}

/* `host` is NULL if the line's is none of the run's. */
static void read_info(struct nccl_run *run, struct nccl_host *host, const char *info)
{
    static const char using[] = "Using network ";
    if (text_starts(info, "NCCL_"))
        read_variable(run, info);
    if (!host)
        return;
    if (text_starts(info, using)) {
        char name[sizeof run->network];
        TEXT_SET(name, "%s", info + strlen(using));
        const bool on_sockets = strcmp(text_trim(name), "Socket") == 0;
        host->on_sockets |= on_sockets;
        if (on_sockets || !*run->network) /* sockets on any host set the pace for all */
            TEXT_SET(run->network, "%s", name);
    }
    /* Some machines use GPUDirect only to receive, so a plain sending side shows nothing. */
    if (strstr(info, " via NET/") && strstr(info, "/GDRDMA"))
        host->direct = true;
    else if (strstr(info, "[receive] via NET/"))
        host->through_host = true;
}

static void read_warning(struct nccl_run *run, int host, const char *warning)
{
    TEXT_SET(run->last_warning, "%s", warning);
    text_trim(run->last_warning);
    if (host >= 0 && !run->warned.kind) {
        run->warned = trouble_in_warning(warning);
        run->warned_host = host;
    }
}

static struct reading *latest_unfinished(const struct jobs *jobs)
{
    return jobs->latest && jobs->latest->stage < STAGE_CHECKED ? jobs->latest : NULL;
}

bool nccl_read_debug(struct jobs *jobs, const char *line)
{
    const char *info = strstr(line, "NCCL INFO "), *version = strstr(line, "NCCL version ");
    const char *level = info ? info : strstr(line, "NCCL WARN ");
    const char *host_end = level ? debug_host_end(line, level) : NULL;
    int host = -1;
    struct reading *reading = host_end ? jobs_find_host(jobs, line, host_end, &host) : NULL;
    if (!reading && (!jobs->interleaved || !level))
        reading = latest_unfinished(jobs);
    if (!reading)
        return level || version;
    struct nccl_run *run = reading->run;
    if (version && !*run->nccl_version) {
        const char *number = version + strlen("NCCL version ");
        const int length = (int)strspn(number, "0123456789.");
        if (number[length] == '+')
            TEXT_SET(run->nccl_version, "%.*s", length, number);
    }
    if (info)
        read_info(run, host < 0 ? NULL : &run->hosts[host], info + strlen("NCCL INFO "));
    else if (level)
        read_warning(run, host, level + strlen("NCCL WARN "));
    return level || version;
}

/* The run that an error of the host belongs to. If it is of none, and says why, it makes one. */
static struct reading *reading_of_error(struct jobs *jobs, const char *line,
                                        const struct trouble_line *found, int *host)
{
    char name[HOST_BYTES];
    const char *start = host_start(line, found->host_end);
    TEXT_SET(name, "%.*s", (int)(found->host_end - start), start);
    const struct line_tag tag = line_tag_of(line, start);
    struct reading *tagged = jobs_find(jobs, &tag, STAGE_TABLE);
    struct reading *reading = tagged;
    if (tagged && tagged->run->rank_count && lookup_find(&tagged->run->host_numbers, name) < 0)
        reading = NULL;
    if (!reading && (reading = jobs_find_host(jobs, line, found->host_end, host)))
        return reading;
    if (!reading && tagged && (tagged->stage < STAGE_TABLE || tagged->run->ranks_missing || !*name))
        reading = tagged;
    if (!reading && found->trouble.kind != TROUBLE_TRACE)
        reading = jobs_begin(jobs, NULL, STAGE_TABLE);
    if (reading && *name) {
        *host = nccl_run_host(reading->run, name);
        jobs_note_host(jobs, reading, name);
    }
    return reading;
}

bool nccl_read_trouble(struct jobs *jobs, const char *line, const struct collective_kind *hinted)
{
    const struct trouble_line found = trouble_in(line);
    if (!found.trouble.kind)
        return false;
    int host = -1;
    const int earlier = jobs->count;
    struct reading *reading = NULL;
    if (found.host_end)
        reading = reading_of_error(jobs, line, &found, &host);
    else if (!jobs->interleaved)
        reading = latest_unfinished(jobs);
    if (!reading)
        return true;
    trouble_record(reading->run, &found.trouble, host);
    bool several = false;
    const struct collective_kind *in_source = collective_kind_in(line, ".cu:", &several);
    if (in_source || jobs->count > earlier)
        reading->run->hinted = in_source ? in_source : hinted;
    return true;
}
