/* The monotonic clock, which all processes of a node share. */
#pragma once

#include <time.h>

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline struct timespec clock_span(double seconds)
{
    if (seconds <= 0)
        return (struct timespec){0};
    time_t whole = (time_t)seconds;
    return (struct timespec){.tv_sec = whole, .tv_nsec = (long)((seconds - (double)whole) * 1e9)};
}

/* A signal may end it early. */
static inline void clock_sleep(double seconds)
{
    struct timespec span = clock_span(seconds);
    nanosleep(&span, NULL);
}
