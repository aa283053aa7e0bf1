#include "shared/machine/mps_control.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define QUERY_SECONDS 3.0
#define START_SECONDS 20.0

bool mps_installed(void)
{
    char path[PATH_MAX];
    return program_on_path(MPS_CONTROL, path, sizeof path);
}

const char *mps_site_pipes(void)
{
    const char *pipes = getenv("CUDA_MPS_PIPE_DIRECTORY");
    return pipes ? pipes : "/tmp/nvidia-mps";
}

static struct environment control_environment(const char *pipes)
{
    struct environment environment = environment_copy(environ);
    environment_set(&environment, "CUDA_MPS_PIPE_DIRECTORY", pipes);
    environment_set(&environment, "CUDA_MPS_PROTOCOL_VERSION", NULL); /* 3 has other commands */
    return environment;
}

bool mps_control(const char *pipes, const char *command, double seconds,
                 struct process_result *result)
{
    char line[64];
    TEXT_SET(line, "%s\n", command);
    struct environment environment = control_environment(pipes);
    enum status status =
        process_run((const char *[]){MPS_CONTROL, NULL}, &environment, line, -1, seconds, result);
    environment_free(&environment);
    /* Its exit statuses are not documented, so its complaint counts too. */
    return status == STATUS_OK && !result->timed_out && result->wait_status == 0 &&
           !strstr(result->output, "Cannot find MPS control daemon");
}

enum status mps_start_daemon(const char *pipes, const char *logs, const char *devices)
{
    struct environment environment = control_environment(pipes);
    environment_set(&environment, "CUDA_MPS_LOG_DIRECTORY", logs);
    environment_set(&environment, "CUDA_VISIBLE_DEVICES", devices);
    /* We set limits for each client, and a client cannot go above the daemon's. */
    environment_set(&environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", NULL);
    environment_set(&environment, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", NULL);
    struct process_result start, query;
    enum status status = process_run((const char *[]){MPS_CONTROL, "-d", NULL}, &environment, "",
                                     -1, START_SECONDS, &start);
    environment_free(&environment);
    TRY(status);

    char end[80] = "does not answer";
    if (!start.timed_out && start.wait_status != 0)
        process_describe_end(start.wait_status, end, sizeof end);
    for (double deadline = clock_seconds() + QUERY_SECONDS;
         start.wait_status == 0 && clock_seconds() < deadline; clock_sleep(0.05))
        if (mps_control(pipes, "get_server_list", QUERY_SECONDS, &query))
            return STATUS_OK;
    return FAIL(STATUS_ENVIRONMENT, MPS_CONTROL " -d %s%s%s", end, start.output[0] ? ": " : "",
                start.output);
}

/* A list comes as one process id on each line. */
static int list_pids(const char *pipes, const char *command, pid_t pids[MPS_PIDS_MAX])
{
    struct process_result result;
    if (access(pipes, F_OK) != 0 || !mps_control(pipes, command, QUERY_SECONDS, &result))
        return -1;
    int count = 0;
    int64_t pid = 0;
    char *rest = result.output;
    for (char *line; count < MPS_PIDS_MAX && (line = strsep(&rest, "\n"));)
        if (parse_integer(text_trim(line), 1, INT_MAX, &pid) == STATUS_OK)
            pids[count++] = (pid_t)pid;
    return count;
}

int mps_servers(const char *pipes, pid_t servers[MPS_PIDS_MAX])
{
    return list_pids(pipes, "get_server_list", servers);
}

int mps_clients(const char *pipes, pid_t server, pid_t clients[MPS_PIDS_MAX])
{
    char command[48];
    TEXT_SET(command, "get_client_list %d", (int)server);
    return list_pids(pipes, command, clients);
}

bool mps_lists_client(const char *pipes, pid_t process)
{
    pid_t servers[MPS_PIDS_MAX], clients[MPS_PIDS_MAX];
    for (int server = mps_servers(pipes, servers); server-- > 0;)
        for (int i = mps_clients(pipes, servers[server], clients); i-- > 0;)
            if (clients[i] == process || process_descends_from(clients[i], process))
                return true;
    return false;
}

enum status mps_terminate_client(const char *pipes, pid_t server, pid_t client)
{
    char command[48];
    struct process_result result;
    TEXT_SET(command, "terminate_client %d %d", (int)server, (int)client);
    /* It answers with a CUDA error code. It is also known never to answer. */
    if (mps_control(pipes, command, QUERY_SECONDS, &result) && strcmp(result.output, "0") == 0)
        return STATUS_OK;
    if (result.timed_out)
        return FAIL(STATUS_FAULT, "%s got no answer in %g s", command, QUERY_SECONDS);
    return FAIL(STATUS_ENVIRONMENT, "%s got the answer '%.200s'", command, result.output);
}

void mps_limit_client(struct environment *environment, int thread_percentage,
                      unsigned long long memory_bytes, int devices)
{
    char value[2048] = "";
    for (int i = 0; i < devices; i++)
        TEXT_ADD(value, "%s%d=%lluMB", i ? "," : "", i, memory_bytes / MIB);
    if (memory_bytes)
        environment_set(environment, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", value);
    TEXT_SET(value, "%d", thread_percentage);
    if (thread_percentage)
        environment_set(environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", value);
}
