#include "mps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

bool mps_address(struct sockaddr_un *address)
{
    const char *directory = getenv("CUDA_MPS_PIPE_DIRECTORY");
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return directory && snprintf(address->sun_path, sizeof address->sun_path, "%s/control",
                                 directory) < (int)sizeof address->sun_path;
}

int mps_ask(const char *line, char *answer, size_t size)
{
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    answer[0] = '\0';
    if (!mps_address(&address) || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        send(fd, line, strlen(line) + 1, MSG_NOSIGNAL) < 0 || recv(fd, answer, size, 0) <= 0) {
        close(fd);
        return -1;
    }
    return fd;
}

int mps_attach(bool *attached, char *served, size_t size)
{
    char answer[4096], *rest = NULL;
    *attached = mps_ask("attach", answer, sizeof answer) >= 0;
    long code = strtol(answer, &rest, 10);
    snprintf(served, size, "%s", rest + (*rest == ' '));
    return (int)code;
}
