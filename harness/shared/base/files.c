#include "shared/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <iconv.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/text.h"
#include "shared/base/units.h"

bool file_read_short(char *out, size_t size, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);

    out[0] = '\0';
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    out[fread(out, 1, size - 1, file)] = '\0';
    bool good = !ferror(file);
    fclose(file);
    const char *trimmed = text_trim(out);
    memmove(out, trimmed, strlen(trimmed) + 1);
    return good;
}

enum status file_read(const char *path, size_t limit_bytes, char **content, size_t *length)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    struct stat info = {0};
    fstat(fileno(file), &info);
    const size_t known = S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    char *data = allocate(1, 1);
    size_t used =
        known > limit_bytes ? known : 0; /* one that is known to be too large is not read */
    size_t room = 0;
    enum status status = STATUS_OK;
    while (used == room && used <= limit_bytes) {
        room = room ? 2 * room : known + 64 * KIB;
        room = room > limit_bytes ? limit_bytes + 1 : room;
        char *larger = realloc(data, room + 1);
        if (!larger) {
            status = FAIL(STATUS_ENVIRONMENT, "not enough memory to read %s: it takes at least %s",
                          path, format_bytes(room).text);
            break;
        }
        data = larger;
        used += fread(data + used, 1, room - used, file);
    }

    if (ferror(file))
        status = FAIL(STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    else if (used > limit_bytes)
        status = FAIL(STATUS_USAGE, "%s is larger than the limit of %s", path,
                      format_bytes(limit_bytes).text);
    fclose(file);
    if (status != STATUS_OK) {
        free(data);
        return status;
    }
    data[used] = '\0';
    *content = data;
    *length = used;
    return STATUS_OK;
}

static const char *utf16_encoding(const unsigned char *bytes, size_t length)
{
    if (length < 2)
        return NULL;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return NULL;
}

static bool decode(const char *encoding, char **text, size_t *length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * *length;
    char *utf8 = allocate(room + 1, 1), *out = utf8, *in = *text;
    bool good = iconv(converter, &in, length, &out, &room) != (size_t)-1;
    iconv_close(converter);
    free(*text);
    *text = utf8;
    *length = (size_t)(out - utf8);
    return good;
}

/* Takes out the byte-order mark, and makes every line end a line feed. */
static size_t normalise(char *text, size_t length)
{
    static const char mark[] = "\xef\xbb\xbf";
    char *out = text;
    const char *end = text + length;
    if (!text_starts(text, mark) && !memchr(text, '\r', length))
        return length;
    for (const char *in = text + (text_starts(text, mark) ? strlen(mark) : 0); in < end; in++)
        if (in[0] != '\r' || in[1] != '\n')
            *out++ = *in == '\r' ? '\n' : *in;
    *out = '\0';
    return (size_t)(out - text);
}

enum status file_read_text(const char *path, size_t limit_bytes, char **text)
{
    size_t length = 0;
    TRY(file_read(path, limit_bytes, text, &length));
    const char *encoding = utf16_encoding((const unsigned char *)*text, length);
    if ((encoding && !decode(encoding, text, &length)) || strlen(*text) < length) {
        free(*text);
        *text = NULL;
        return FAIL(STATUS_USAGE, "%s is not text in UTF-8 or UTF-16", path);
    }
    normalise(*text, length);
    return STATUS_OK;
}

enum status file_read_log(const char *path, size_t limit_bytes, char **text, size_t *length)
{
    TRY(file_read(path, limit_bytes, text, length));
    const unsigned char *bytes = (const unsigned char *)*text;
    const char *encoding = utf16_encoding(bytes, *length);
    /* One NUL among the first two bytes may be damage. What cannot be decoded counts as cut off. */
    if (encoding && (bytes[0] >= 0xfe || (*length >= 4 && utf16_encoding(bytes + 2, 2))))
        decode(encoding, text, length);
    *length = normalise(*text, *length);
    return STATUS_OK;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

bool file_is_special(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

void file_follow_links(const char *path, char out[PATH_MAX])
{
    text_format(out, PATH_MAX, "%s", path);
    for (int depth = 0; depth < MAXSYMLINKS; depth++) {
        char target[PATH_MAX] = "";
        if (readlink(out, target, sizeof target - 1) < 0)
            return;
        char *slash = strrchr(out, '/');
        if (slash && target[0] != '/')
            slash[1] = '\0'; /* a relative target starts from the link's folder */
        else
            out[0] = '\0';
        text_append(out, PATH_MAX, "%s", target);
    }
}

/* Follows links, and cuts off the last name, which it returns. `folder` is what stood before. */
static const char *split(const char *path, char buffer[PATH_MAX], const char **folder)
{
    char trimmed[PATH_MAX];
    TEXT_SET(trimmed, "%s", path);
    for (size_t n = strlen(trimmed); n > 1; n--) {
        if (trimmed[n - 1] != '/' && strcmp(trimmed + n - 2, "/.") != 0)
            break;
        trimmed[n - 1] = '\0';
    }
    file_follow_links(trimmed, buffer);
    char *slash = strrchr(buffer, '/');
    *folder = slash ? buffer : ".";
    if (!slash)
        return buffer;
    if (slash == buffer)
        *folder = "/";
    *slash = '\0';
    return slash + 1;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each folder that does not exist yet
bool file_would_be_same(const char *a, const char *b)
{
    if (access(a, F_OK) == 0 || errno != ENOENT || access(b, F_OK) == 0 || errno != ENOENT)
        return file_is_same(a, b);
    char buffers[2][PATH_MAX];
    const char *folder_a = NULL, *folder_b = NULL;
    return strcmp(split(a, buffers[0], &folder_a), split(b, buffers[1], &folder_b)) == 0 &&
           file_would_be_same(folder_a, folder_b);
}

bool file_make_folders(const char *path)
{
    char part[PATH_MAX];
    for (const char *end = path; *end++;) {
        if (*end != '/' && *end)
            continue;
        TEXT_SET(part, "%.*s", (int)(end - path), path);
        if (access(part, F_OK) != 0 && mkdir(part, 0777) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

bool file_write_all(int fd, const void *data, size_t bytes)
{
    for (const char *rest = data; bytes > 0;) {
        ssize_t written = write(fd, rest, bytes);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            rest += written;
            bytes -= (size_t)written;
        }
    }
    return true;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *system_root(void)
{
    static _Thread_local char own[PATH_MAX];
    char host[HOST_NAME_MAX + 1] = "";
    const char *root = getenv("GPUBENCH_SYSROOT");
    if (!root)
        return "";
    gethostname(host, sizeof host - 1);
    TEXT_SET(own, "%s/hosts/%s", root, host); /* simulated hosts share their environment */
    return access(own, F_OK) == 0 ? own : root;
}
