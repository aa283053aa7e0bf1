/* gpubench map: the placement, live or for a saved machine. */
#include <stdlib.h>

#include "cli/start.h"
#include "report/report.h"

enum status map_main(const struct invocation *invocation)
{
    struct job_start *start = allocate(1, sizeof *start);
    enum status status = start_job(invocation, start);
    status = finish_job(start, status, false);
    free(start);
    return status;
}
