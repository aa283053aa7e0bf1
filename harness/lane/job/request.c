#include "lane/job/request.h"

#include "shared/base/socket.h"

enum status lane_request(int link, const struct reply *question, int attached_fd,
                         struct order *answer)
{
    if (socket_send(link, question, sizeof *question, attached_fd) &&
        socket_receive(link, answer, sizeof *answer, NULL))
        return STATUS_OK;
    return FAIL(STATUS_PEER, "the link closed");
}
