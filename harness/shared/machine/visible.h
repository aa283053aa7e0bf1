/* CUDA_VISIBLE_DEVICES as the driver reads it: it stops, without a word, at the first entry that it
 * does not understand. On a live machine this only explains what the driver did. For a saved
 * machine it stands in for the driver. */
#pragma once

#include "shared/base/status.h"
#include "shared/machine/survey.h"

enum { VISIBLE_TEXT_MAX = GPUS_MAX * 64 };

struct visible_list {
    int count;
    int gpus[GPUS_MAX];                /* indices in the survey */
    bool hides_all;                    /* on purpose: empty, -1, or Slurm's NoDevFiles */
    char problem[512];                 /* what was dropped without being meant, or "" */
    char suggestion[VISIBLE_TEXT_MAX]; /* the value that was probably meant, or "" */
};

/* A NULL value is an unset variable. */
void visible_parse(const char *value, const struct survey *survey, struct visible_list *list);

/* Turns the argument of --devices, which may hold ranges, into a value for the variable. Unlike
 * the driver it refuses what it does not understand. */
enum status visible_expand(const char *argument, char *value, size_t size);

/* Counts the entries between commas, valid or not. */
int visible_entries(const char *value);
