#include "lane/job/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "lane/job/request.h"
#include "shared/base/files.h"
#include "shared/base/units.h"

static enum status make_trip(int link, struct job *job, char *staged, int fd, uint64_t output_start,
                             struct order *answer)
{
    const struct buffer *input = job->collective_input, *output = &job->output;
    struct stream *stream = job->streams[0];
    const struct reply question = {.kind = REPLY_WANT_COLLECTIVE,
                                   .staging = {input->slots.stride * input->element_bytes,
                                               output->slots.stride * output->element_bytes}};
    TRY(stream_download(stream, staged, input->data, buffer_bytes(input)));
    TRY(stream_wait(stream));
    TRY(lane_request(link, &question, fd, answer));
    TRY(stream_upload(stream, output->data, staged + output_start, buffer_bytes(output)));
    return stream_wait(stream);
}

enum status staging_share(uint64_t bytes, void **memory, int *fd)
{
    void *mapped = MAP_FAILED;
    *fd = memfd_create("gpubench-staging", MFD_CLOEXEC);
    if (*fd >= 0 && fallocate(*fd, 0, 0, (off_t)bytes) == 0)
        mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, *fd, 0);
    if (mapped != MAP_FAILED) {
        *memory = mapped;
        return STATUS_OK;
    }
    failure_set("cannot share %s with the rank: %s", format_bytes(bytes).text, strerror(errno));
    file_close(fd);
    return STATUS_FAULT;
}

enum status staging_open(struct job *job, uint64_t bytes)
{
    TRY(staging_share(bytes, &job->staged_memory, &job->staged_fd));
    job->staged_bytes = bytes;
    return STATUS_OK;
}

enum status staging_run(int link, struct job *job, struct order *answer)
{
    const uint64_t output_start =
        job->task.collective.in_place ? 0 : buffer_bytes(job->collective_input);
    const uint64_t bytes = output_start + buffer_bytes(&job->output);
    /* Kept for the job: finding and clearing its pages takes longer than the copies. */
    if (!job->staged_bytes)
        TRY(staging_open(job, bytes));
    return make_trip(link, job, job->staged_memory, job->staged_fd, output_start, answer);
}
