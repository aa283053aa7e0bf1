/* Reading what a copy prints, however much that is, in a fixed amount of memory. */
#pragma once

#include "shared/program/metric.h"

/* One of the copy's two streams. */
struct capture {
    int fd, write_fd; /* the ends of its pipe; -1 once closed */
    struct metric *metric;
    struct metric_match match;

    char *buffer; /* the newest output, without colours */
    size_t length;
    size_t line_start; /* of the line that has not been searched yet */
    enum { PLAIN, IN_ESCAPE, IN_CONTROL_SEQUENCE } state;
    bool line_is_cut; /* its start has been searched and dropped */
};

/* `metric` may be NULL. A capture lasts as long as the process. */
enum status capture_open(struct capture *capture, struct metric *metric);
/* Reads once, without waiting. False if there was nothing. */
bool capture_read(struct capture *capture);
/* Once the copy has ended: reads the rest. */
void capture_finish(struct capture *capture);

/* Whether the newest output has one of the ways in which CUDA and its users say so. */
bool capture_says_out_of_memory(const struct capture *capture);
/* Appends a heading and the last lines, in at most `room` bytes. Nothing if there are none. */
void capture_quote(const struct capture *capture, const char *stream_name, size_t room, char *out,
                   size_t size);
