#include "shared/machine/visible.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"
#include "shared/base/units.h"

enum { NOT_FOUND = -1, AMBIGUOUS = -2 };

static bool is_uuid(const char *entry)
{
    return text_starts(entry, "GPU-") || text_starts(entry, "MIG-");
}

/* Indices count only the GPUs that can be opened: a cgroup renumbers them from 0. */
static int find_by_index(const struct survey *survey, long index)
{
    for (int i = 0; i < survey->whole_count; i++)
        if (!survey->gpus[i].error && index-- == 0)
            return i;
    return NOT_FOUND;
}

static int usable_count(const struct survey *survey)
{
    int count = 0;
    while (find_by_index(survey, count) >= 0)
        count++;
    return count;
}

static int find_by_prefix(const struct survey *survey, const char *prefix, size_t length)
{
    int found = NOT_FOUND;
    for (int i = 0; i < survey->count; i++)
        if (!survey->gpus[i].error && strncmp(survey->gpus[i].gpu.uuid, prefix, length) == 0)
            found = found == NOT_FOUND ? i : AMBIGUOUS;
    return found;
}

static int find_by_uuid(const struct survey *survey, const char *entry)
{
    const char *slash = strchr(entry, '/');
    if (!text_starts(entry, "MIG-GPU-") || !slash)
        return find_by_prefix(survey, entry, strlen(entry));

    const char *whole = entry + strlen("MIG-"); /* MIG-GPU-uuid/instance/instance */
    int parent = find_by_prefix(survey, whole, (size_t)(slash - whole));
    for (int i = survey->whole_count; i < survey->count; i++) {
        char tail[32];
        TEXT_SET(tail, "/%d/%d", survey->gpus[i].gpu_instance, survey->gpus[i].compute_instance);
        if (survey->gpus[i].parent == parent && strcmp(slash, tail) == 0)
            return i;
    }
    return NOT_FOUND;
}

static const char *why_unreadable(const char *entry)
{
    if (strpbrk(entry, "\"'"))
        return "the quote marks are part of the value";
    return *entry ? "it is neither an index nor a UUID" : "it is empty";
}

/* Returns the entry's GPU, or a negative number. `why` gets what is wrong with the entry. It stays
 * empty for a negative index, which ends the list on purpose. */
static int find_entry(const struct survey *survey, const char *entry, bool by_uuid, char *why,
                      size_t size)
{
    char *end = NULL;
    long index = strtol(entry, &end, 10);
    bool numeric = end != entry;
    if (numeric && index < 0)
        return NOT_FOUND;
    if (by_uuid ? numeric : is_uuid(entry)) {
        text_format(why, size, "indices and UUIDs cannot be mixed");
        return NOT_FOUND;
    }
    if (!numeric && !is_uuid(entry)) {
        text_format(why, size, "%s", why_unreadable(entry));
        return NOT_FOUND;
    }
    int gpu = numeric ? find_by_index(survey, index) : find_by_uuid(survey, entry);
    if (gpu == AMBIGUOUS)
        text_format(why, size, "more than one UUID starts that way");
    else if (gpu < 0 && numeric)
        text_format(why, size, "%d GPU%s can be opened here, numbered from 0", usable_count(survey),
                    text_plural(usable_count(survey)));
    else if (gpu < 0)
        text_format(why, size, "no GPU here has that UUID");
    else if (numeric && end[strspn(end, " \t")])
        text_format(why, size, "is read as %ld, since %s", index,
                    *end == '-' ? "the driver knows no ranges" : "only commas separate entries");
    return gpu;
}

static bool add_once(struct visible_list *list, int gpu)
{
    for (int i = 0; i < list->count; i++)
        if (list->gpus[i] == gpu)
            return false;
    if (list->count < GPUS_MAX)
        list->gpus[list->count++] = gpu;
    return true;
}

/* "2-5", or a single index. */
static bool read_range(const char *entry, long *first, long *last)
{
    char *end = NULL;
    if (!*entry || !strchr("0123456789", *entry))
        return false;
    *first = *last = strtol(entry, &end, 10);
    if (end[0] == '-' && end[1] && strchr("0123456789", end[1]))
        *last = strtol(end + 1, &end, 10);
    return *end == '\0' && *first <= *last;
}

/* Reads the value leniently, as its author probably meant it, and lists those GPUs that exist. */
static void suggest(const char *value, const struct survey *survey, char *out, size_t size)
{
    struct visible_list meant = {0};
    bool any_uuid = false;
    char *copy = duplicate(strcmp(value, "all") == 0 ? "0-63" : value), *rest = copy;
    for (const char *entry; (entry = strsep(&rest, ",; \t\"'[]"));) {
        long first = 0, last = 0;
        if (is_uuid(entry) && find_by_uuid(survey, entry) >= 0)
            any_uuid |= add_once(&meant, find_by_uuid(survey, entry));
        else if (read_range(entry, &first, &last))
            for (; first <= last && find_by_index(survey, first) >= 0; first++)
                add_once(&meant, find_by_index(survey, first));
    }
    free(copy);
    for (int i = 0; i < meant.count; i++) {
        int index = 0;
        while (!any_uuid && find_by_index(survey, index) != meant.gpus[i])
            index++;
        if (any_uuid)
            text_append(out, size, "%s%s", i ? "," : "", survey->gpus[meant.gpus[i]].gpu.uuid);
        else
            text_append(out, size, "%s%d", i ? "," : "", index);
    }
}

static void read_entries(char *rest, const struct survey *survey, struct visible_list *list)
{
    const bool by_uuid = is_uuid(rest);
    for (char *entry; (entry = strsep(&rest, ","));) {
        char why[128] = "";
        entry = text_trim(entry);
        if (!*entry && !rest && list->count)
            return; /* a comma at the end loses nothing */
        int gpu = find_entry(survey, entry, by_uuid, why, sizeof why);
        if (gpu < 0) {
            list->hides_all = !why[0] && list->count == 0;
            if (why[0])
                TEXT_SET(list->problem, "the driver drops '%.80s'%s%.200s%s: %s", entry,
                         rest ? " and all after it (" : "", rest ? rest : "", rest ? ")" : "", why);
            return;
        }
        if (why[0])
            TEXT_SET(list->problem, "'%.80s' %s", entry, why);
        if (!add_once(list, gpu)) {
            TEXT_SET(list->problem, "'%.80s' repeats a GPU, which hides them all", entry);
            list->count = 0;
            return;
        }
    }
}

void visible_parse(const char *value, const struct survey *survey, struct visible_list *list)
{
    *list = (struct visible_list){0};
    if (!value) {
        for (int i = 0; i < usable_count(survey); i++)
            add_once(list, find_by_index(survey, i));
    } else if (!*value || strcmp(value, "NoDevFiles") == 0) {
        list->hides_all = true;
    } else {
        char *copy = duplicate(value);
        read_entries(copy, survey, list);
        free(copy);
        if (list->problem[0])
            suggest(value, survey, list->suggestion, sizeof list->suggestion);
    }
}

static enum status expand_entries(char *rest, char *value, size_t size)
{
    int count = 0, uuids = 0;
    for (char *entry; (entry = strsep(&rest, ","));) {
        long first = 0, last = 0;
        entry = text_trim(entry);
        if (!is_uuid(entry) && (!read_range(entry, &first, &last) || last >= GPUS_MAX))
            return FAIL(STATUS_USAGE,
                        "'%s' is not an index below %d, a range like 0-3, or a GPU- or MIG- UUID",
                        entry, GPUS_MAX);
        uuids += is_uuid(entry);
        for (; first <= last; first++) {
            const char *comma = count++ ? "," : "";
            const bool fits = is_uuid(entry) ? text_append(value, size, "%s%s", comma, entry)
                                             : text_append(value, size, "%s%ld", comma, first);
            if (!fits || count > GPUS_MAX)
                return FAIL(STATUS_USAGE, "the list is too long; the limit is %d GPUs", GPUS_MAX);
        }
    }
    if (uuids && uuids != count)
        return FAIL(STATUS_USAGE, "indices and UUIDs cannot be mixed");
    return STATUS_OK;
}

enum status visible_expand(const char *argument, char *value, size_t size)
{
    char *copy = duplicate(argument);
    value[0] = '\0';
    enum status status = expand_entries(copy, value, size);
    free(copy);
    return status;
}

int visible_entries(const char *value)
{
    int count = 1;
    for (; *value; value++)
        count += *value == ',';
    return count;
}
