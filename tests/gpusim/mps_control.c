/* nvidia-cuda-mps-control: with -d or -f the daemon, otherwise commands from standard input. The
 * daemon starts a server process for its first client, and quits only when its clients have left.
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine.h"
#include "mps.h"

enum {
    INVALID_VALUE = 1,
    CLIENTS_MAX = 48,
    CONNECTION_FAILED = 805,
    NOT_READY = 807,
    TOO_MANY_CLIENTS = 808
};
#define SERVER_START_SECONDS 0.2

static struct pollfd watched[1 + CLIENTS_MAX];
static pid_t clients[1 + CLIENTS_MAX], server;
static int watched_count = 1, log_fd = -1;
static double server_ready;

static int attach(int fd, pid_t pid)
{
    if (server <= 0) {
        server_ready = sim_now() + (sim_fault("mps-slow", SIM_ANY) ? SERVER_START_SECONDS : 0);
        server = sim_fault("mps-no-server", SIM_ANY) ? -1 : fork();
        if (server == 0) {
            closefrom(3);
            uid_t user = (uid_t)sim_fault("mps-server-user", SIM_ANY);
            if (user && (setuid(user) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0))
                _exit(1);
            sim_hang();
        }
        if (server < 0) {
            dprintf(log_fd, "Cannot start a server for client %d\n", (int)pid);
            return CONNECTION_FAILED;
        }
        dprintf(log_fd, "Starting new server %d\n", (int)server);
    }
    int code = sim_now() < server_ready      ? NOT_READY
               : watched_count > CLIENTS_MAX ? TOO_MANY_CLIENTS
                                             : sim_fault("mps-refuses", SIM_ANY);
    dprintf(log_fd, "Client %d: code %d\n", (int)pid, code);
    if (code == 0) {
        clients[watched_count] = pid;
        watched[watched_count++] = (struct pollfd){dup(fd), POLLIN, 0};
    }
    return code;
}

/* "SERVER CLIENT". The MPS guide has it answer with a CUDA error code, without saying which one for
 * an unknown client, and leave the process alive. There is no GPU work here to end. */
static int terminate(const char *pids)
{
    char *rest = NULL;
    const long named_server = strtol(pids, &rest, 10), client = strtol(rest, NULL, 10);
    for (int i = 1; i < watched_count && named_server == server; i++) {
        if (clients[i] == client) {
            dprintf(log_fd, "Client %ld: terminated\n", client);
            return 0;
        }
    }
    return INVALID_VALUE;
}

/* True for quit. */
static bool answer(int fd)
{
    char line[256] = "", out[4096] = "";
    struct ucred peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    recv(fd, line, sizeof line - 1, 0);
    const char *devices = getenv("CUDA_VISIBLE_DEVICES");
    if (strcmp(line, "attach") == 0) {
        snprintf(out, sizeof out, "%d %s", attach(fd, peer.pid), devices ? devices : "");
    } else if (strcmp(line, "get_server_list") == 0) {
        if (server > 0)
            snprintf(out, sizeof out, "%d\n", (int)server);
    } else if (strncmp(line, "get_client_list ", 16) == 0) {
        for (int i = 1; i < watched_count && strtol(line + 16, NULL, 10) == server; i++)
            snprintf(out + strlen(out), sizeof out - strlen(out), "%d\n", (int)clients[i]);
    } else if (strncmp(line, "terminate_client ", 17) == 0) {
        if (sim_fault("mps-stubborn", SIM_ANY))
            return false; /* the caller waits for ever */
        snprintf(out, sizeof out, "%d\n", terminate(line + 17));
    } else if (strcmp(line, "quit") != 0) {
        snprintf(out, sizeof out, "Invalid command\n");
    }
    send(fd, out, strlen(out) + 1, MSG_NOSIGNAL);
    close(fd);
    return strcmp(line, "quit") == 0 && !sim_fault("mps-stubborn", SIM_ANY);
}

static void serve(void)
{
    for (bool quitting = false; !quitting || watched_count > 1;) {
        poll(watched, (nfds_t)watched_count, -1);
        for (int i = watched_count; i-- > 1;) {
            if (watched[i].revents) {
                dprintf(log_fd, "Client %d: left\n", (int)clients[i]);
                close(watched[i].fd);
                watched[i] = watched[--watched_count];
                clients[i] = clients[watched_count];
            }
        }
        if (watched[0].revents)
            quitting |= answer(accept(watched[0].fd, NULL, NULL));
    }
    if (server > 0) {
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
    }
    dprintf(log_fd, "Exiting\n");
}

static int run_daemon(bool background)
{
    char path[PATH_MAX];
    struct sockaddr_un address;
    const char *logs = getenv("CUDA_MPS_LOG_DIRECTORY");
    snprintf(path, sizeof path, "%s/control.log", logs ? logs : sim_directory());
    log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(log_fd, "Start\n");
    watched[0] = (struct pollfd){socket(AF_UNIX, SOCK_SEQPACKET, 0), POLLIN, 0};
    if (sim_fault("mps-broken", SIM_ANY) || !mps_address(&address) ||
        bind(watched[0].fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(watched[0].fd, 64) != 0) {
        puts("The simulated daemon cannot start");
        return 1;
    }
    if (background && daemon(0, 0) != 0)
        return 1;
    snprintf(path, sizeof path, "%s/nvidia-cuda-mps-control.pid",
             getenv("CUDA_MPS_PIPE_DIRECTORY"));
    int pid_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    dprintf(pid_fd, "%d\n", (int)getpid());
    close(pid_fd);
    serve();
    unlink(path);
    unlink(address.sun_path);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "-d") == 0 || strcmp(argv[1], "-f") == 0))
        return run_daemon(argv[1][1] == 'd');
    char line[256], reply[4096];
    while (argc == 1 && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (mps_ask(line, reply, sizeof reply) < 0) {
            puts("Cannot find MPS control daemon process");
            return 1;
        }
        fputs(reply, stdout);
    }
    return argc == 1 ? 0 : 1;
}
