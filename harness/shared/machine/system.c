#include "shared/machine/system.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

bool system_find(const char *pattern, glob_t *found)
{
    char full[PATH_MAX];
    TEXT_SET(full, "%s%s", system_root(), pattern);
    return glob(full, 0, NULL, found) == 0;
}

int system_count(const char *pattern)
{
    glob_t found;
    if (!system_find(pattern, &found))
        return 0;
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

bool system_in_container(void)
{
    return system_count("/.dockerenv") || system_count("/run/.containerenv") ||
           system_count("/.singularity.d") || getenv("KUBERNETES_SERVICE_HOST") ||
           getenv("ENROOT_PID");
}

/* The number after `label` in a file, or at its start if the label is "". */
static uint64_t number_in(const char *directory, const char *file, const char *label,
                          uint64_t otherwise)
{
    char text[8192], *end = NULL;
    if (!file_read_short(text, sizeof text, "%s%s/%s", system_root(), directory, file))
        return otherwise;
    const char *start = strstr(text, label);
    if (!start)
        return otherwise;
    start += strlen(label);
    uint64_t number = strtoull(start, &end, 10);
    return end == start ? otherwise : number;
}

/* The bytes left under the tightest limit of the process's cgroup and its ancestors. Only anonymous
 * memory counts as used, since file pages can be reclaimed. */
static uint64_t cgroup_room(const char *groups, const char *label, const char *mount,
                            const char *limit_file, const char *used_label)
{
    const char *own = strstr(groups, label);
    uint64_t room = UINT64_MAX;
    if (!own)
        return room;
    own += strlen(label);
    char directory[PATH_MAX];
    TEXT_SET(directory, "%s%.*s", mount, (int)strcspn(own, "\n"), own);
    while (strlen(directory) >= strlen(mount)) {
        uint64_t limit = number_in(directory, limit_file, "", UINT64_MAX);
        uint64_t used = number_in(directory, "memory.stat", used_label, 0);
        uint64_t left = limit > used ? limit - used : 0;
        room = left < room ? left : room;
        *strrchr(directory, '/') = '\0';
    }
    return room;
}

uint64_t system_free_bytes(void)
{
    uint64_t fallback_kib =
        (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / KIB;
    uint64_t node = number_in("/proc", "meminfo", "MemAvailable:", fallback_kib) * KIB;
    char groups[4096];
    file_read_short(groups, sizeof groups, "%s/proc/self/cgroup", system_root());
    uint64_t group = strstr(groups, ":memory:")
                         ? cgroup_room(groups, ":memory:", "/sys/fs/cgroup/memory",
                                       "memory.limit_in_bytes", "total_rss ")
                         : cgroup_room(groups, "0::", "/sys/fs/cgroup", "memory.max", "anon ");
    return group < node ? group : node;
}
