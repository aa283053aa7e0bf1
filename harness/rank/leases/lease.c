/* Each GPU has a range of the file, found by its UUID. The range's first byte is the lease. The
 * others are its queue: a job that wants the GPU locks the byte at its ticket, which is its time
 * of arrival in ms, and may take the GPU only when no earlier byte is locked. It also locks that
 * byte in range 0, so that no two jobs have the same ticket.
 *
 * The file can be deleted, and its locks then keep nobody out. So a holder also binds a socket name
 * for each GPU, which cannot be deleted but does not reach into other network namespaces. */
#include "rank/leases/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/machine/discover.h"

#define POLL_SECONDS 0.05
#define SURVEY_PAUSE_SECONDS 1.0 /* while GPUs are busy with work that holds no lease */
#define EARLIER_JOBS_SECONDS 5.0 /* for jobs that arrived just before us to make their choice */
#define QUIET_SECONDS 0.5        /* a shorter wait is not worth a message */
enum { TICKET_BITS = 40, RANGE_BITS = 22, IDLE_PERCENT = 10 };

struct attempt {
    struct lease_request request;
    int fd;
    off_t ticket;
    char states[1024];  /* why each GPU is not free */
    bool queued_behind; /* an earlier job may be about to take a GPU, or to leave it */
    bool surveyed;      /* enough GPUs were unleased, so NVML was asked about them */
};

static const char *lease_path(void)
{
    const char *path = getenv("GPUBENCH_LEASES");
    return path && *path ? path : "/tmp/gpubench-leases";
}

static enum status open_leases(int *fd)
{
    const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    /* Not O_CREAT alone: in a sticky directory the kernel refuses that on another user's file. */
    mode_t mask = umask(0);
    *fd = open(lease_path(), flags | O_CREAT | O_EXCL, 0666);
    umask(mask);
    if (*fd < 0 && errno == EEXIST)
        *fd = open(lease_path(), flags);
    struct stat info;
    if (*fd < 0 || fstat(*fd, &info) != 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot open the lease file %s: %s", lease_path(),
                    errno == ELOOP ? "it is a symbolic link" : strerror(errno));
    if (!S_ISREG(info.st_mode) || info.st_nlink != 1 || info.st_size != 0)
        return FAIL(STATUS_ENVIRONMENT, "%s is not a lease file, which is plain and empty",
                    lease_path());
    return STATUS_OK;
}

static off_t range_of(const struct gpu *gpu)
{
    return (off_t)(1 + text_hash(gpu->uuid) % ((1U << RANGE_BITS) - 1)) << TICKET_BITS;
}

static bool set_lock(int fd, short type, off_t byte)
{
    return fcntl(fd, F_SETLK,
                 &(struct flock){
                     .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1}) == 0;
}

/* True if another process has a lock in [from, to). */
static bool find_lock(int fd, off_t from, off_t to, struct flock *found)
{
    *found = (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = from, .l_len = to - from};
    return from < to && fcntl(fd, F_GETLK, found) == 0 && found->l_type != F_UNLCK;
}

/* False only if another process has the name. */
static bool bind_name(const struct gpu *gpu, int *fd)
{
    char name[104];
    TEXT_SET(name, "@gpubench-lease-%08x-%s", text_hash(lease_path()), gpu->uuid);
    return socket_listen(name, fd) == STATUS_OK || errno != EADDRINUSE;
}

static bool hold(int fd, const struct gpu *gpu, int *name_fd)
{
    if (!set_lock(fd, F_WRLCK, range_of(gpu)))
        return false;
    if (bind_name(gpu, name_fd))
        return true;
    set_lock(fd, F_UNLCK, range_of(gpu));
    return false;
}

/* The name goes first, so that whoever finds the lock free finds the name free too. */
static void release(int fd, const struct gpu *gpu, int *name_fd)
{
    file_close(name_fd);
    set_lock(fd, F_UNLCK, range_of(gpu));
}

/* A job that is suspended in the queue keeps its place, but does not hold up the others. */
static bool anyone_waits(int fd, off_t from, off_t to) /* NOLINT(misc-no-recursion) */
{
    struct flock found;
    if (!find_lock(fd, from, to, &found))
        return false;
    if (!process_is_stopped(found.l_pid))
        return true;
    return anyone_waits(fd, from, found.l_start) ||
           (found.l_len > 0 && anyone_waits(fd, found.l_start + found.l_len, to));
}

static enum status join_queues(struct attempt *a, const struct rank_inventory *inventory)
{
    a->ticket = (off_t)(clock_seconds() * 1000) + 1;
    for (int tries = 0; !set_lock(a->fd, F_WRLCK, a->ticket); a->ticket++)
        if ((errno != EAGAIN && errno != EACCES) || ++tries > 100000)
            return FAIL(STATUS_ENVIRONMENT, "cannot lock %s: %s", lease_path(), strerror(errno));
    for (int i = 0; i < inventory->gpu_count; i++)
        set_lock(a->fd, F_WRLCK, range_of(&inventory->gpus[i]) + a->ticket);
    return STATUS_OK;
}

static bool is_unclaimed(struct attempt *a, const struct gpu *gpu)
{
    struct flock found;
    const off_t range = range_of(gpu);
    /* The queue first: a job leaves it only after it has taken its lease. */
    const bool queued = anyone_waits(a->fd, range + 1, range + a->ticket);
    if (find_lock(a->fd, range, range + 1, &found)) {
        TEXT_ADD(a->states, "\n%s is leased to pid %d", gpu->pci, (int)found.l_pid);
        return false;
    }
    if (queued) {
        TEXT_ADD(a->states, "\n%s has an earlier job waiting for it", gpu->pci);
        a->queued_behind = true;
        return false;
    }
    int name_fd = -1;
    const bool is_free = bind_name(gpu, &name_fd);
    file_close(&name_fd);
    if (!is_free)
        TEXT_ADD(a->states,
                 "\n%s is leased to a job that is just ending, or whose %s has been deleted",
                 gpu->pci, lease_path());
    return is_free;
}

static bool is_idle_and_healthy(struct attempt *a, const struct survey *survey, struct gpu *gpu)
{
    const struct installed_gpu *now = survey_find(survey, gpu->uuid);
    int user = 0;
    for (int i = 0; now && i < now->process_count; i++) {
        struct process_info info; /* an MPS server stays when its clients have gone */
        if (!process_inspect(now->processes[i].pid, &info) ||
            !text_starts(info.name, "nvidia-cuda-mps"))
            user = now->processes[i].pid;
    }
    const uint64_t free_bytes = gpu_free_bytes(gpu, now);
    char why[96] = "";
    if (!now)
        TEXT_SET(why, "cannot be seen through NVML");
    else if (user)
        TEXT_SET(why, "is in use by pid %d", user);
    else if (now->busy_percent >= IDLE_PERCENT)
        TEXT_SET(why, "is %d%% busy", now->busy_percent);
    else if (free_bytes < a->request.min_free_bytes)
        TEXT_SET(why, "has only %s free", format_bytes(free_bytes).text);
    else if (now->gpu.compute_mode == COMPUTE_PROHIBITED || now->remap_failed ||
             now->uncorrected_errors)
        TEXT_SET(why, "is not healthy; see gpubench doctor");
    else
        gpu->free_bytes = free_bytes;
    if (why[0])
        TEXT_ADD(a->states, "\n%s %s", gpu->pci, why);
    return !why[0];
}

static bool try_take(struct attempt *a, hwloc_topology_t topology, struct rank_inventory *inventory)
{
    struct gpu free_gpus[GPUS_MAX];
    int count = 0, usable = 0, chosen[GPUS_MAX], locked = 0;
    int names[GPUS_MAX]; /* they stay open until the process ends */
    a->states[0] = '\0';
    a->queued_behind = false;
    for (int i = 0; i < inventory->gpu_count; i++)
        if (is_unclaimed(a, &inventory->gpus[i]))
            free_gpus[count++] = inventory->gpus[i];
    a->surveyed = count >= a->request.gpus;
    if (!a->surveyed)
        return false;

    struct survey *survey = allocate(1, sizeof *survey);
    discover_survey(a->request.survey_seconds, survey);
    for (int i = 0; i < count; i++)
        if (is_idle_and_healthy(a, survey, &free_gpus[i]))
            free_gpus[usable++] = free_gpus[i];
    free(survey);
    if (usable < a->request.gpus)
        return false;

    lease_choose(topology, free_gpus, usable, a->request.gpus, chosen);
    while (locked < a->request.gpus && hold(a->fd, &free_gpus[chosen[locked]], &names[locked]))
        locked++;
    if (locked < a->request.gpus) { /* someone was quicker */
        while (locked-- > 0)
            release(a->fd, &free_gpus[chosen[locked]], &names[locked]);
        a->queued_behind = true;
        return false;
    }
    for (int i = 0; i < inventory->gpu_count; i++)
        set_lock(a->fd, F_UNLCK, range_of(&inventory->gpus[i]) + a->ticket);
    set_lock(a->fd, F_UNLCK, a->ticket);
    inventory->gpu_count = locked;
    for (int i = 0; i < locked; i++)
        inventory->gpus[i] = free_gpus[chosen[i]];
    return true;
}

/* A GPU that is leased to one of our ancestors cannot come free while we wait. */
static enum status refuse_nesting(int fd, int wanted, const struct rank_inventory *inventory)
{
    int others = 0;
    pid_t holder = 0;
    for (const struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->gpu_count;
         gpu++) {
        struct flock found;
        if (find_lock(fd, range_of(gpu), range_of(gpu) + 1, &found) && found.l_pid > 0 &&
            process_descends_from(getpid(), found.l_pid))
            holder = found.l_pid;
        else
            others++;
    }
    if (others < wanted)
        return FAIL(STATUS_ENVIRONMENT,
                    "--gpus %d can never be met: this command already runs inside the lease of pid "
                    "%d. To use that lease's GPUs, leave --gpus out",
                    wanted, (int)holder);
    return STATUS_OK;
}

enum status lease_take(struct lease_request request, hwloc_topology_t topology,
                       struct rank_inventory *inventory, int *fd)
{
    const int visible = inventory->gpu_count;
    int large = 0;
    for (int i = 0; i < visible; i++)
        if (inventory->gpus[i].memory_bytes >= request.min_free_bytes)
            inventory->gpus[large++] = inventory->gpus[i];
    inventory->gpu_count = large;
    if (large < request.gpus)
        return FAIL(STATUS_ENVIRONMENT,
                    "--gpus %d can never be met: %d GPU%s visible, %d of them "
                    "large enough",
                    request.gpus, visible, visible == 1 ? " is" : "s are", large);

    TRY(open_leases(fd));
    TRY(refuse_nesting(*fd, request.gpus, inventory));
    struct attempt attempt = {.request = request, .fd = *fd};
    TRY(join_queues(&attempt, inventory));
    const double start = clock_seconds();
    for (bool said = false; !try_take(&attempt, topology, inventory);) {
        const double grace_seconds = request.wait ? QUIET_SECONDS : EARLIER_JOBS_SECONDS;
        const bool must_wait = !attempt.queued_behind || clock_seconds() - start > grace_seconds;
        if (must_wait && !request.wait)
            return FAIL(STATUS_ENVIRONMENT,
                        "too few GPUs are free for --gpus %d; --wait queues for %s:%s",
                        request.gpus, request.gpus == 1 ? "one" : "them", attempt.states);
        if (must_wait && !said)
            log_message("waiting for %d GPU%s:%s", request.gpus, text_plural(request.gpus),
                        attempt.states);
        said |= must_wait;
        futimens(*fd, NULL); /* or a cleaner of old temporary files would remove it */
        clock_sleep(attempt.surveyed && must_wait ? SURVEY_PAUSE_SECONDS : POLL_SECONDS);
    }
    return STATUS_OK;
}

static void add_holder(cJSON *holders, const struct gpu *gpu, pid_t pid)
{
    char text[PATH_MAX] = "", *command = NULL;
    size_t length = 0;
    struct process_info info;
    cJSON *holder = json_add_object(holders, NULL);
    json_add_text(holder, "uuid", gpu->uuid);
    json_add_text(holder, "pci", gpu->pci);
    json_add_count(holder, "pid", pid);
    if (process_inspect(pid, &info))
        user_name(info.user, text, sizeof text);
    json_add_text(holder, "user", text);
    TEXT_SET(text, "/proc/%d/cmdline", (int)pid);
    if (file_read(text, 4 * MIB, &command, &length) == STATUS_OK)
        for (size_t i = 0; i + 1 < length; i++)
            command[i] = command[i] ? command[i] : ' ';
    json_add_text(holder, "command", command);
    free(command);
}

cJSON *lease_holders(const struct survey *survey)
{
    cJSON *holders = cJSON_CreateArray();
    int fd = open(lease_path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    for (int i = 0; fd >= 0 && i < survey->count; i++) {
        const struct gpu *gpu = &survey->gpus[i].gpu;
        struct flock found;
        if (find_lock(fd, range_of(gpu), range_of(gpu) + 1, &found))
            add_holder(holders, gpu, found.l_pid);
    }
    file_close(&fd);
    return holders;
}
