#include "shared/base/socket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/text.h"

union attachment {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static enum status open_at(const char *path, bool listening, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!TEXT_SET(address.sun_path, "%s", path))
        return FAIL(STATUS_ENVIRONMENT, "the socket path %s is too long", path);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (listening ? SOCK_NONBLOCK : 0), 0);
    if (*fd >= 0 && listening && bind(*fd, generic, sizeof address) == 0 && listen(*fd, 256) == 0)
        return STATUS_OK;
    if (*fd >= 0 && !listening && connect(*fd, generic, sizeof address) == 0)
        return STATUS_OK;
    const int error = errno;
    failure_set("cannot %s %s: %s", listening ? "listen on" : "connect to", path, strerror(error));
    file_close(fd);
    errno = error;
    return STATUS_ENVIRONMENT;
}

enum status socket_listen(const char *path, int *fd)
{
    return open_at(path, true, fd);
}

enum status socket_connect(const char *path, int *fd)
{
    return open_at(path, false, fd);
}

bool socket_is_own_user(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

bool socket_send(int fd, const void *message, size_t bytes, int attached_fd)
{
    struct iovec part = {.iov_base = (void *)message, .iov_len = bytes};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    union attachment attachment = {.room = {0}};
    if (attached_fd >= 0) {
        attachment.header.cmsg_len = CMSG_LEN(sizeof(int));
        attachment.header.cmsg_level = SOL_SOCKET;
        attachment.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&attachment.header), &attached_fd, sizeof(int));
        header.msg_control = &attachment;
        header.msg_controllen = sizeof attachment;
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &header, MSG_NOSIGNAL)) == (ssize_t)bytes;
}

bool socket_receive(int fd, void *message, size_t bytes, int *attached_fd)
{
    struct iovec part = {.iov_base = message, .iov_len = bytes};
    union attachment attachment = {.room = {0}};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    if (attached_fd) {
        header.msg_control = &attachment;
        header.msg_controllen = sizeof attachment;
        *attached_fd = -1;
    }
    /* A peer that dies with our message unread gives ECONNRESET once, ahead of its last message. */
    ssize_t received = 0;
    do
        received = recvmsg(fd, &header, MSG_CMSG_CLOEXEC);
    while (received < 0 && (errno == EINTR || errno == ECONNRESET));
    if (attached_fd && received > 0 && attachment.header.cmsg_type == SCM_RIGHTS)
        memcpy(attached_fd, CMSG_DATA(&attachment.header), sizeof(int));
    return received == (ssize_t)bytes && !(header.msg_flags & MSG_TRUNC);
}

bool socket_ready(int fd, double seconds)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    struct timespec span = clock_span(seconds);
    return TEMP_FAILURE_RETRY(ppoll(&watch, 1, &span, NULL)) > 0;
}
