#include "shared/machine/mps_clients.h"

#include <signal.h>
#include <unistd.h>

#include "shared/base/log.h"
#include "shared/machine/mps_control.h"

static bool is_reached(pid_t client, enum reach reach)
{
    struct process_info info;
    if (reach == ALL_DESCENDANTS)
        return process_descends_from(client, getpid());
    return process_inspect(client, &info) && info.parent == getpid();
}

/* Python catches Ctrl-C only to exit, and does not wait for the GPU. */
static bool will_end(pid_t client, int signal_number)
{
    const enum signal_response response = process_response(client, signal_number);
    return response == SIGNAL_DEFAULT || (response == SIGNAL_HANDLED && signal_number == SIGINT);
}

static void terminate(struct clients *clients, pid_t server, pid_t client)
{
    kill(client, SIGCONT); /* a stopped client cannot answer the server */
    const enum status status = mps_terminate_client(clients->pipes, server, client);
    if (status != STATUS_OK && kill(client, 0) == 0)
        log_message("warning: MPS did not end the GPU work of pid %d: %s. If the GPU now hangs, "
                    "run: gpubench doctor",
                    (int)client, failure_text());
    clients->daemon_hangs = status == STATUS_FAULT;
}

void clients_prepare_for(struct clients *clients, int signal_number, enum reach reach)
{
    pid_t servers[MPS_PIDS_MAX], pids[MPS_PIDS_MAX];
    if (!clients->pipes || clients->daemon_hangs || !signal_is_fatal(signal_number))
        return;
    /* Under a launcher, the daemon also serves the other ranks. */
    for (int s = mps_servers(clients->pipes, servers); s-- > 0;)
        for (int i = mps_clients(clients->pipes, servers[s], pids); i-- > 0;)
            if (!clients->daemon_hangs && is_reached(pids[i], reach) &&
                will_end(pids[i], signal_number))
                terminate(clients, servers[s], pids[i]);
}
