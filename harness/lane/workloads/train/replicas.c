#include "lane/workloads/train/replicas.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lane/job/request.h"
#include "lane/job/staging.h"
#include "lane/job/timing.h"
#include "shared/base/clock.h"
#include "shared/base/socket.h"

#define ALIVE_SECONDS 0.2

enum status replicas_open(struct replicas *r, int most_offers, uint64_t shared_floats)
{
    r->offers = allocate((size_t)most_offers, sizeof *r->offers);
    for (; r->room < most_offers; r->room++)
        TRY(event_create(&r->offers[r->room].ready));
    r->shared_bytes = shared_floats * sizeof(float);
    return shared_floats ? staging_share(r->shared_bytes, (void **)&r->shared, &r->shared_fd)
                         : STATUS_OK;
}

void replicas_close(struct replicas *r)
{
    for (int i = 0; i < r->room; i++)
        event_destroy(r->offers[i].ready);
    free(r->offers);
    if (r->shared) {
        munmap(r->shared, r->shared_bytes);
        close(r->shared_fd);
    }
    *r = (struct replicas){0};
}

static enum status tell(struct replicas *r, const struct reply *message, int attached_fd)
{
    r->spoke = clock_seconds();
    return r->link < 0 ? STATUS_OK : lane_send(r->link, message, attached_fd);
}

static enum status ask(struct replicas *r, const struct offer *offer)
{
    float *staged = r->shared + offer->offset;
    if (offer->data != staged) {
        TRY(stream_follow(r->side, offer->ready));
        TRY(stream_download(r->side, staged, offer->data, offer->count * sizeof(float)));
        TRY(stream_wait(r->side));
    }
    return tell(r, &(struct reply){.kind = REPLY_WANT_SUM, .sum = {offer->offset, offer->count}},
                r->shared_fd);
}

static enum status take_answer(struct replicas *r, const struct offer *offer)
{
    struct order answer;
    const float *staged = r->shared + offer->offset;
    TRY(lane_await(r->link, &answer));
    return offer->data == staged
               ? STATUS_OK
               : stream_upload(r->side, offer->data, staged, offer->count * sizeof(float));
}

/* The link carries one request at a time. */
static enum status advance(struct replicas *r, bool to_the_end)
{
    while (r->shared && r->answered < r->offered) {
        if (r->asked == r->answered)
            TRY(ask(r, &r->offers[r->asked++]));
        else if (to_the_end || socket_ready(r->link, 0))
            TRY(take_answer(r, &r->offers[r->answered++]));
        else
            break;
    }
    return STATUS_OK;
}

enum status replicas_offer(struct replicas *r, float *data, uint64_t offset, uint64_t count)
{
    if (r->ranks == 1)
        return STATUS_OK;
    struct offer *offer = &r->offers[r->offered++];
    *offer = (struct offer){.data = data, .offset = offset, .count = count, .ready = offer->ready};
    TRY(event_record(offer->ready, r->work));
    /* Waiting for a GPU's copy is left until the GPU has been given its next layer. */
    if (r->shared)
        return device_is_host() ? advance(r, false) : STATUS_OK;
    TRY(stream_follow(r->side, offer->ready));
    return comm_run(r->comm, r->side,
                    &(struct collective_call){COLLECTIVE_ALLREDUCE, DTYPE_F32, OP_SUM, r->rank,
                                              r->ranks, .count = count},
                    data, data);
}

enum status replicas_tend(struct replicas *r)
{
    if (timing_cancelled)
        return FAIL(STATUS_PEER, "cancelled");
    TRY(advance(r, false));
    return r->asked == r->answered && clock_seconds() - r->spoke > ALIVE_SECONDS
               ? tell(r, &(struct reply){.kind = REPLY_ALIVE}, -1)
               : STATUS_OK;
}

enum status replicas_finish(struct replicas *r, double *blocked_seconds)
{
    TRY(stream_wait(r->work));
    const double start = clock_seconds();
    if (r->comm && r->offered) {
        /* If the sum never ends, the lanes that got this far are not the ones to blame. */
        TRY(tell(r, &(struct reply){.kind = REPLY_ALIVE, .arrived = true}, -1));
        TRY(comm_wait(r->comm, r->side));
        TRY(tell(r, &(struct reply){.kind = REPLY_ALIVE}, -1));
    } else {
        TRY(advance(r, true));
        TRY(stream_wait(r->side));
    }
    *blocked_seconds = r->offered ? clock_seconds() - start : 0;
    r->offered = r->asked = r->answered = 0;
    return STATUS_OK;
}
