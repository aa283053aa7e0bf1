#include "rank/program/orphans.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shared/base/process.h"
#include "shared/machine/mps_clients.h"

/* The rank's own children: the guardian, and any that its shell started before exec, such as tee.
 * They are listed only before the first run, since that reads all of /proc. */
static pid_t *own_children;
static int own_count = -1;

void orphans_adopt(void)
{
    if (own_count < 0)
        own_count = process_children(getpid(), &own_children);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void orphans_end(const char *mps_pipes)
{
    clients_prepare_for(&(struct clients){.pipes = mps_pipes}, SIGKILL, ALL_DESCENDANTS);
    process_end_other_children(0, own_children, own_count);
}

void orphans_stop_adopting(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}
