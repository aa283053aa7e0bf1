/* Whole messages over Unix sockets, each with an optional file descriptor. */
#pragma once

#include <stdbool.h>

#include "shared/base/status.h"

/* A path that starts with @ is a name in the abstract namespace, which anyone can reach. Both set
 * errno on failure. */
enum status socket_listen(const char *path, int *fd);
enum status socket_connect(const char *path, int *fd);

bool socket_is_own_user(int fd);

/* attached_fd may be -1. False if the peer is gone. Safe in a signal handler. */
bool socket_send(int fd, const void *message, size_t bytes, int attached_fd);
/* Blocks. False if the peer is gone or sent a message of another size. attached_fd may be NULL;
 * it gets -1 if the message had none. */
bool socket_receive(int fd, void *message, size_t bytes, int *attached_fd);
/* True if a message or the peer's end arrives in time. */
bool socket_ready(int fd, double seconds);
