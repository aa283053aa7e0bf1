#include "shared/base/log.h"

#include <stdarg.h>
#include <string.h>

#include "shared/base/text.h"

enum { PROSE_MAX = 8192 };

/* The length of the first line of text, broken at a blank so as to fit in width if it can. */
static size_t line_length(const char *text, size_t width)
{
    size_t length = strcspn(text, "\n");
    if (length <= width)
        return length;
    const char *blank = memrchr(text, ' ', width + 1);
    if (blank && blank != text)
        return (size_t)(blank - text);
    return 1 + strcspn(text + 1, " \n"); /* a word that is too long stays whole */
}

static void print_lines(FILE *out, const char *prefix, size_t width, const char *format,
                        va_list arguments)
{
    char text[PROSE_MAX], whole[2 * PROSE_MAX] = "";
    vsnprintf(text, sizeof text, format, arguments);
    text_make_printable(text);
    const char *rest = text;
    do {
        size_t length = line_length(rest, width);
        TEXT_ADD(whole, "%*s%.*s\n", (int)strlen(prefix), rest == text ? prefix : "", (int)length,
                 rest);
        rest += length + (rest[length] != '\0');
    } while (*rest);
    fputs(whole, out); /* one write, which mpirun does not interleave with another rank's */
}

void print_wrapped(FILE *out, const char *prefix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_lines(out, prefix, SCREEN_COLUMNS - strlen(prefix), format, arguments);
    va_end(arguments);
}

void log_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_lines(stderr, "gpubench: ", PROSE_MAX, format, arguments);
    va_end(arguments);
}
