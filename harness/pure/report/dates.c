#include "pure/report/dates.h"

#include <math.h>
#include <string.h>
#include <time.h>

double date_seconds(const char *when)
{
    struct tm parts = {0};
    return strptime(when, "%Y-%m-%dT%H:%M:%SZ", &parts) ? (double)timegm(&parts) : NAN;
}

bool date_is_as_written(const char *when)
{
    struct tm parts = {0};
    char again[32];
    const double seconds = date_seconds(when);
    return !isnan(seconds) && gmtime_r(&(time_t){(time_t)seconds}, &parts) &&
           strftime(again, sizeof again, "%Y-%m-%dT%H:%M:%SZ", &parts) && strcmp(again, when) == 0;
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
