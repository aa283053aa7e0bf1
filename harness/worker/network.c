#include "worker/network.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

static struct {
    pthread_mutex_t lock;
    int fd;
    bool passes_info, passes_warnings;
    char line[2048];
    size_t used;
    struct network seen;
} watch = {PTHREAD_MUTEX_INITIALIZER, -1};

static void take_line(const char *line)
{
    const bool info = strstr(line, " NCCL INFO "), banner = text_starts(line, "NCCL version");
    const char *name = strstr(line, " NCCL INFO Using network ");
    if (name) {
        name += strlen(" NCCL INFO Using network ");
        TEXT_SET(watch.seen.name, "%.*s", (int)strcspn(name, "\n"), name);
    }
    /* Some machines use it only to receive, so a plain sending side shows nothing. */
    if (info && strstr(line, " via NET/") && strstr(line, "/GDRDMA"))
        watch.seen.direct = true;
    else if (info && strstr(line, "[receive] via NET/"))
        watch.seen.through_host = true;

    const bool warning = banner || *line == '\n' || strstr(line, " NCCL WARN ");
    if (info ? watch.passes_info : !warning || watch.passes_warnings)
        file_write_all(STDERR_FILENO, line, strlen(line));
}

static void drain(void)
{
    char chunk[4096];
    pthread_mutex_lock(&watch.lock);
    for (ssize_t got = 0; (got = read(watch.fd, chunk, sizeof chunk)) > 0;) {
        for (ssize_t i = 0; i < got; i++) {
            watch.line[watch.used++] = chunk[i];
            if (chunk[i] != '\n' && watch.used < sizeof watch.line - 1)
                continue;
            watch.line[watch.used] = '\0';
            watch.used = 0;
            take_line(watch.line);
        }
    }
    pthread_mutex_unlock(&watch.lock);
}

static void *follow(void *unused)
{
    for (struct pollfd log = {watch.fd, POLLIN, 0}; !(log.revents & ~POLLIN); poll(&log, 1, -1))
        drain();
    return unused;
}

void network_watch(void)
{
    int ends[2];
    pthread_t thread;
    /* A log that goes to the user's own file stays as they set it. */
    if (!getenv(NETWORK_WATCH_VARIABLE) || getenv("NCCL_DEBUG_FILE") || pipe2(ends, O_CLOEXEC) != 0)
        return;
    const char *level = getenv("NCCL_DEBUG");
    watch.passes_warnings = level && *level;
    watch.passes_info =
        level && (strcasecmp(level, "INFO") == 0 || strcasecmp(level, "TRACE") == 0);
    watch.fd = ends[0];
    fcntl(watch.fd, F_SETFL, O_NONBLOCK);
    if (pthread_create(&thread, NULL, follow, NULL) == 0) {
        pthread_detach(thread);
        dup2(ends[1], STDOUT_FILENO);
        setvbuf(stdout, NULL, _IOLBF, 0);
        atexit(drain);
        if (!watch.passes_info) {
            setenv("NCCL_DEBUG", "INFO", 1);
            setenv("NCCL_DEBUG_SUBSYS", "INIT", 1); /* nothing is logged while calls are timed */
        }
    }
    close(ends[1]);
}

struct network network_seen(void)
{
    if (watch.fd < 0)
        return (struct network){0};
    drain();
    pthread_mutex_lock(&watch.lock);
    const struct network seen = watch.seen;
    pthread_mutex_unlock(&watch.lock);
    return seen;
}
