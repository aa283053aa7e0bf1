#include "pure/report/id.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/text.h"

void id_add(char id[ID_MAX], const char *format, ...)
{
    char part[ID_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    text_append(id, ID_MAX, "%s%s", id[0] ? "/" : "", part);
}

void id_add_word(char id[ID_MAX], const char *word)
{
    char part[ID_MAX];
    TEXT_SET(part, "%s", word);
    for (char *at = part; (at = strpbrk(at, "/="));)
        *at = '_';
    id_add(id, "%s", part);
}

struct id_digest id_digest(const char *text)
{
    unsigned long long hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    struct id_digest digest;
    TEXT_SET(digest.text, "%016llx", hash);
    return digest;
}

void id_add_name(char id[ID_MAX], const char *setting, const char *name)
{
    enum { SHOWN_MAX = 120 };
    char part[SHOWN_MAX + 32];
    size_t used = 0;
    const char *at = name;
    for (; *at && used < SHOWN_MAX; at++) {
        const unsigned char byte = (unsigned char)*at;
        if (byte <= ' ' || byte >= '~' || byte == '/' || byte == '=' || byte == '%')
            used += (size_t)snprintf(part + used, sizeof part - used, "%%%02X", byte);
        else
            part[used++] = *at;
    }
    part[used] = '\0';
    if (*at || !used)
        TEXT_ADD(part, "~%s", id_digest(name).text);
    id_add(id, "%s%s%s", setting ? setting : "", setting ? "=" : "", part);
}

static bool is_setting(const char *part, const char *setting)
{
    return text_starts(part, setting) && part[strlen(setting)] == '=';
}

/* The slash before the setting, or the id's end. */
static const char *find(const char *id, const char *setting)
{
    const char *slash = strchrnul(id, '/');
    while (*slash && !is_setting(slash + 1, setting))
        slash = strchrnul(slash + 1, '/');
    return slash;
}

static struct id_part part_after(const char *slash)
{
    return (struct id_part){.text = slash + 1, .length = (int)strcspn(slash + 1, "/")};
}

struct id_part id_part_value(struct id_part part, const char *setting)
{
    const int skipped = is_setting(part.text, setting) ? (int)strlen(setting) + 1 : 0;
    return (struct id_part){.text = part.text + skipped, .length = part.length - skipped};
}

bool id_value(const char *id, const char *setting, char *out, size_t size)
{
    const char *slash = find(id, setting);
    out[0] = '\0';
    if (!*slash)
        return false;
    const struct id_part value = id_part_value(part_after(slash), setting);
    text_format(out, size, "%.*s", value.length, value.text);
    return true;
}

size_t id_length_before(const char *id, const char *setting)
{
    return (size_t)(find(id, setting) - id);
}

size_t id_work_length(const char *id)
{
    return (size_t)(strchrnul(strchrnul(id, '='), '/') - id);
}

void id_remove(char *id, const char *setting)
{
    char *slash = id + id_length_before(id, setting);
    if (!*slash)
        return;
    const char *rest = strchrnul(slash + 1, '/');
    memmove(slash, rest, strlen(rest) + 1);
}

bool id_next_extra(const char *id, struct id_part *part)
{
    if (!part->text) {
        const char *streams = find(id, "streams");
        if (!*streams)
            return false;
        *part = part_after(streams);
    }
    const char *end = part->text + part->length;
    if (!*end)
        return false;
    *part = part_after(end);
    return true;
}
