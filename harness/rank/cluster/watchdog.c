#include "rank/cluster/watchdog.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

/* Other ranks wait longer, so that only rank 0 reports a hang, unless it is the stuck one. */
enum { OTHERS_EXTRA_SECONDS = 5, LAST_WORDS_SECONDS = 4 };

static char stuck[512], absent[1280], report[PATH_MAX + 64] = "\n";
static volatile sig_atomic_t own_rank, armed_seconds, is_polling, has_fired;

static void say(const char *text)
{
    file_write_all(STDERR_FILENO, text, strlen(text));
}

void watchdog_end(void)
{
    say(absent[0] ? absent : stuck);
    say(report);
    _exit(STATUS_FAULT);
}

static void on_alarm(int number)
{
    (void)number;
    if (!is_polling || has_fired)
        watchdog_end();
    has_fired = true;
    alarm(LAST_WORDS_SECONDS);
}

static void on_interrupt(int number)
{
    if (own_rank == 0) {
        say("gpubench: interrupted.");
        say(report);
    }
    raise(number);
}

static void on_continue(int number)
{
    (void)number;
    alarm((unsigned)armed_seconds); /* time spent suspended is no hang */
}

void watchdog_start(int rank, const char *host)
{
    own_rank = rank;
    TEXT_SET(stuck,
             "gpubench: rank %d on %s: no progress in MPI; another rank is stopped, hung or cut "
             "off.",
             rank, host);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART},
              NULL);
    const struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

void watchdog_expect(double seconds)
{
    const int extra_seconds = own_rank == 0 ? 0 : OTHERS_EXTRA_SECONDS;
    armed_seconds = seconds > 0 ? (int)seconds + 1 + extra_seconds : 0;
    alarm((unsigned)armed_seconds);
}

void watchdog_mention_report(const char *path)
{
    TEXT_SET(report, " The results so far are in %s\n", path);
    text_make_printable(report);
}

void watchdog_name_absent(const char *ranks)
{
    absent[0] = '\0';
    if (ranks)
        TEXT_SET(absent,
                 "gpubench: no progress in MPI: %s never arrived (stopped, hung or cut off).",
                 ranks);
}

void watchdog_set_polling(bool polling)
{
    is_polling = polling;
    has_fired = false;
}

bool watchdog_has_fired(void)
{
    return has_fired;
}
