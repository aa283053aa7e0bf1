/* Talking to an MPS daemon through nvidia-cuda-mps-control. A daemon is known by its pipe
 * directory. */
#pragma once

#include "shared/base/process.h"

#define MPS_CONTROL "nvidia-cuda-mps-control"

/* The driver tries the site's daemon unless it is pointed elsewhere. Nobody can create this. */
#define MPS_NO_DAEMON "/proc/self/no-mps"

enum { MPS_PIDS_MAX = 512 };

bool mps_installed(void);
/* Where a daemon that the site or the user runs would be. */
const char *mps_site_pipes(void);

/* Only the guardian calls this: whoever starts a daemon must be able to end it. */
enum status mps_start_daemon(const char *pipes, const char *logs, const char *devices);
/* True if the daemon took the command. */
bool mps_control(const char *pipes, const char *command, double seconds,
                 struct process_result *result);

/* The number of servers, or -1 if no daemon answers. */
int mps_servers(const char *pipes, pid_t servers[MPS_PIDS_MAX]);
/* The same for a server's clients. */
int mps_clients(const char *pipes, pid_t server, pid_t clients[MPS_PIDS_MAX]);
/* True if the process, or one that descends from it, is a client. */
bool mps_lists_client(const char *pipes, pid_t process);
/* Ends the client's work on the GPU, after which it is safe to kill. The process itself lives on.
 * STATUS_FAULT if the daemon hangs. */
enum status mps_terminate_client(const char *pipes, pid_t server, pid_t client);

/* Sets a client's limits; 0 is none. The memory limit is for each of `devices` GPUs. */
void mps_limit_client(struct environment *environment, int thread_percentage,
                      unsigned long long memory_bytes, int devices);
