#include "lane/job/request.h"

#include "shared/base/socket.h"

enum status lane_send(int link, const struct reply *message, int attached_fd)
{
    if (!socket_send(link, message, sizeof *message, attached_fd))
        return FAIL(STATUS_PEER, "the link closed");
    return STATUS_OK;
}

enum status lane_await(int link, struct order *answer)
{
    if (!socket_receive(link, answer, sizeof *answer, NULL))
        return FAIL(STATUS_PEER, "the link closed");
    return STATUS_OK;
}

enum status lane_request(int link, const struct reply *question, int attached_fd,
                         struct order *answer)
{
    TRY(lane_send(link, question, attached_fd));
    return lane_await(link, answer);
}

enum status lane_say_alive(int link, bool arrived)
{
    return lane_send(link, &(struct reply){.kind = REPLY_ALIVE, .arrived = arrived}, -1);
}
