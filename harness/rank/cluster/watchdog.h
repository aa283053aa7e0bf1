/* Ends a rank that hangs in MPI or is interrupted. It prints a message and dies without cleaning
 * up: the report on disk is always whole, workers exit when their sockets close, and the guardian
 * process removes the rest. */
#pragma once

#include <stdbool.h>

void watchdog_start(int rank, const char *host);
/* Ends the process with STATUS_FAULT unless it is called again within that time. 0 disarms it. */
void watchdog_expect(double seconds);
/* From now on, the message names this report. */
void watchdog_mention_report(const char *path);
/* The ranks that a hang would be due to, or NULL if that is not known. */
void watchdog_name_absent(const char *ranks);

/* While a rank polls, a hang does not end it at once: watchdog_has_fired() turns true, and it has a
 * few seconds for last words before it calls watchdog_end(). */
void watchdog_set_polling(bool polling);
bool watchdog_has_fired(void);
_Noreturn void watchdog_end(void);
