#include "rank/cluster/host_sums.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "shared/base/clock.h"
#include "shared/base/text.h"

/* A rank shares its cores with its lane, so the longer it has waited, the less often it looks. */
#define SHORTEST_SLEEP_SECONDS 20e-6
#define LONGEST_SLEEP_SECONDS 2e-3
#define SLEEP_SHARE 0.1
/* MPI takes a buffer as large as the message, and counts in an int. */
enum { PIECE_FLOATS = 1 << 22 };

void host_sums_map(struct host_sums *sums, int index, struct lane_link *lane)
{
    struct stat info;
    void *data = MAP_FAILED;
    if (sums->lanes[index].data)
        return;
    if (fstat(lane->attached_fd, &info) == 0)
        data = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                    lane->attached_fd, 0);
    if (data != MAP_FAILED) {
        sums->lanes[index] = (struct shared_memory){.data = data, .bytes = (size_t)info.st_size};
        return;
    }
    lane->state = LANE_FAILED;
    lane->reply.status = STATUS_FAULT;
    TEXT_SET(lane->reply.text, "the rank cannot map its worker's shared memory: %s",
             strerror(errno));
}

unsigned host_sums_meet(MPI_Comm ranks, unsigned flags)
{
    const double start = clock_seconds();
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &flags, 1, MPI_UNSIGNED, MPI_BOR, ranks, &request);
    for (int done = 0, calls = 1; !done; calls++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!done && calls % 4 == 0) /* a call may advance just one round */
            clock_sleep(SHORTEST_SLEEP_SECONDS +
                        fmin(LONGEST_SLEEP_SECONDS, SLEEP_SHARE * (clock_seconds() - start)));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return flags;
}

void host_sums_add(const struct host_sums *sums, MPI_Comm ranks, struct lane_link *lanes, int count)
{
    const struct float_range asked = lanes[0].reply.sum;
    for (uint64_t done = 0; done < asked.count; done += PIECE_FLOATS) {
        const uint64_t offset = asked.offset + done;
        const int floats = (int)fmin(PIECE_FLOATS, (double)(asked.count - done));
        float *total = sums->lanes[0].data + offset;
        for (int i = 1; i < count; i++)
            MPI_Reduce_local(sums->lanes[i].data + offset, total, floats, MPI_FLOAT, MPI_SUM);
        MPI_Allreduce(MPI_IN_PLACE, total, floats, MPI_FLOAT, MPI_SUM, ranks);
        for (int i = 1; i < count; i++)
            memcpy(sums->lanes[i].data + offset, total, (size_t)floats * sizeof *total);
    }
    for (int i = 0; i < count; i++) {
        lanes[i].order.window.end = clock_seconds();
        workers_send(&lanes[i]);
    }
}

void host_sums_close(struct host_sums *sums)
{
    for (int i = 0; i < GPUS_MAX; i++)
        if (sums->lanes[i].data)
            munmap(sums->lanes[i].data, sums->lanes[i].bytes);
    *sums = (struct host_sums){0};
}
