/* How a rank ends when it cannot end in order. It only says so and dies: the report on disk is
 * always whole, workers leave when their links close, and the guardian clears up. */
#pragma once

void watchdog_start(int rank, const char *host);
/* Ends the process with STATUS_FAULT unless it is called again within that time. 0 disarms it. */
void watchdog_expect(double seconds);
/* From now on, last words mention this report. */
void watchdog_mention_report(const char *path);
/* The ranks that a hang would be due to, or NULL if that is not known. */
void watchdog_name_absent(const char *ranks);
