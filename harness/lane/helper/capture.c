#include "lane/helper/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

enum {
    BUFFER_BYTES = 1 << 20,
    KEPT_BYTES = 1 << 16, /* when the buffer is full */
    /* A match this near to where a long line was cut has been seen whole already. */
    CUT_MARGIN_BYTES = 1 << 12,
    QUOTED_LINES = 10,
};
#define QUOTE_MARK "\n  | "

enum status capture_open(struct capture *capture, struct metric *metric)
{
    int ends[2];
    *capture = (struct capture){
        .fd = -1, .write_fd = -1, .metric = metric, .buffer = allocate(BUFFER_BYTES, 1)};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(STATUS_ENVIRONMENT, "no pipe for its output: %s", strerror(errno));
    capture->fd = ends[0];
    capture->write_fd = ends[1];
    fcntl(capture->fd, F_SETFL, O_NONBLOCK);
    fcntl(capture->fd, F_SETPIPE_SZ, BUFFER_BYTES); /* so that the copy seldom waits for us */
    return STATUS_OK;
}

/* A progress bar ends its lines with a carriage return. */
static bool ends_line(char character)
{
    return character == '\n' || character == '\r';
}

static void search_up_to(struct capture *capture, size_t end)
{
    if (capture->metric)
        metric_search(capture->metric, capture->buffer + capture->line_start,
                      end - capture->line_start, capture->line_is_cut ? CUT_MARGIN_BYTES : 0,
                      &capture->match);
}

static void make_room(struct capture *capture)
{
    const size_t dropped = capture->length - KEPT_BYTES;
    if (capture->line_start < dropped) {
        search_up_to(capture, capture->length);
        capture->line_start = dropped;
        capture->line_is_cut = true;
    }
    memmove(capture->buffer, capture->buffer + dropped, KEPT_BYTES);
    capture->length -= dropped;
    capture->line_start -= dropped;
}

/* A terminal's escape sequences (ECMA-48) have digits, which --metric would take for the figure.
 * Gives the length that is left. */
static size_t drop_escapes(struct capture *capture, char *bytes, size_t length)
{
    if (capture->state == PLAIN && !memchr(bytes, '\033', length))
        return length;
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)bytes[i];
        if (byte == '\033') {
            capture->state = IN_ESCAPE;
        } else if (capture->state == PLAIN || byte < ' ' || byte > '~') {
            capture->state = PLAIN;
            bytes[kept++] = bytes[i];
        } else if (capture->state == IN_ESCAPE && byte == '[') {
            capture->state = IN_CONTROL_SEQUENCE;
        } else if (byte >= (capture->state == IN_ESCAPE ? '0' : '@')) {
            capture->state = PLAIN; /* that was its last byte */
        }
    }
    return kept;
}

bool capture_read(struct capture *capture)
{
    if (capture->length == BUFFER_BYTES)
        make_room(capture);
    const size_t before = capture->length;
    const ssize_t got = read(capture->fd, capture->buffer + before, BUFFER_BYTES - before);
    if (got == 0)
        file_close(&capture->fd);
    if (got <= 0)
        return false;
    capture->length += drop_escapes(capture, capture->buffer + before, (size_t)got);
    for (size_t at = before; capture->metric && at < capture->length; at++) {
        if (ends_line(capture->buffer[at])) {
            search_up_to(capture, at);
            capture->line_start = at + 1;
            capture->line_is_cut = false;
        }
    }
    return true;
}

void capture_finish(struct capture *capture)
{
    /* Two reads empty a full pipe. More would come from a process that we could not end. */
    for (int reads = 0; reads < 4 && capture_read(capture); reads++)
        continue;
    search_up_to(capture, capture->length);
}

bool capture_says_out_of_memory(const struct capture *capture)
{
    static const char *const phrases[] = {
        "out of memory",             /* cudaGetErrorString, and so PyTorch and most others */
        "OUT_OF_MEMORY",             /* the driver's name for it */
        "cudaErrorMemoryAllocation", /* the runtime's */
        "OutOfMemoryError",          /* CuPy */
        "_ALLOC_FAILED",             /* cuBLAS, cuDNN, cuFFT and cuSPARSE */
        "RESOURCE_EXHAUSTED",        /* JAX */
        "ResourceExhaustedError",    /* TensorFlow */
    };
    const size_t length = capture->length < KEPT_BYTES ? capture->length : KEPT_BYTES;
    for (int i = 0; i < COUNT_OF(phrases); i++)
        if (memmem(capture->buffer + capture->length - length, length, phrases[i],
                   strlen(phrases[i])))
            return true;
    return false;
}

void capture_quote(const struct capture *capture, const char *stream_name, size_t room, char *out,
                   size_t size)
{
    const size_t overhead = 64 + QUOTED_LINES * strlen(QUOTE_MARK);
    const size_t length = capture->length < room - overhead ? capture->length : room - overhead;
    char *tail = allocate(length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        const char character = capture->buffer[capture->length - length + i];
        tail[i] = character && character != '\t' ? character : ' ';
    }
    const char *lines[QUOTED_LINES];
    int count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(tail, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        text_make_one_line(line);
        lines[count++ % QUOTED_LINES] = line;
    }
    if (count)
        text_append(out, size, "\nThe end of its %s:", stream_name);
    for (int i = count > QUOTED_LINES ? count - QUOTED_LINES : 0; i < count; i++)
        text_append(out, size, QUOTE_MARK "%s", lines[i % QUOTED_LINES]);
    free(tail);
}
