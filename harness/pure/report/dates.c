#include "pure/report/dates.h"

#include <math.h>
#include <time.h>

double date_seconds(const char *when)
{
    struct tm parts = {0};
    return strptime(when, "%Y-%m-%dT%H:%M:%SZ", &parts) ? (double)timegm(&parts) : NAN;
}
