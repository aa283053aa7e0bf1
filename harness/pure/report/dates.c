#include "pure/report/dates.h"

#include <math.h>
#include <time.h>

double date_seconds(const char *when)
{
    struct tm parts = {0};
    return strptime(when, "%Y-%m-%dT%H:%M:%SZ", &parts) ? (double)timegm(&parts) : NAN;
}

struct short_text date_of_day(int day)
{
    struct short_text out = {""};
    struct tm parts;
    const time_t seconds = (time_t)day * 24 * 3600;
    if (gmtime_r(&seconds, &parts))
        (void)strftime(out.text, sizeof out.text, "%Y-%m-%d", &parts);
    return out;
}
