/* What a report means, in plain sentences. They are drawn from the JSON alone, so saved reports
 * get them too. docs/method.md has the rules. */
#pragma once

#include "pure/report/view.h"

struct conclusion {
    const char *topic; /* those of one topic follow each other */
    char *text;
    char *command; /* to be shown after the text; or NULL */
};

struct conclusions {
    struct conclusion *items;
    int count;
    char headline[256]; /* the one answer of a run that has one; otherwise empty */
};

/* An acceptance report has a verdict instead, and gets none. */
struct conclusions conclusions_draw(const struct view *view);
void conclusions_free(struct conclusions *conclusions);

/* The parts of conclusions_draw. Each adds nothing if the run did not measure its subject. */
void conclusions_add(struct conclusions *conclusions, const char *topic, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void conclude_scaling(const struct view *view, struct conclusions *out);
/* Follows conclude_scaling's sentence about the row, if that is one of training. */
void conclude_lost_time(const struct view *view, const struct row *row, bool too_noisy,
                        struct conclusions *out);
/* For a study of training that has no scaling to tell of. */
void conclude_training_rate(const struct view *view, struct conclusions *out);
void conclude_modes(const struct view *view, struct conclusions *out);
void conclude_mps(const struct view *view, struct conclusions *out);
void conclude_limits(const struct view *view, struct conclusions *out);
void conclude_attention(const struct view *view, struct conclusions *out);
void conclude_program(const struct view *view, struct conclusions *out);
void conclude_slow_parts(const struct view *view, struct conclusions *out);

#define TOPIC_SCALING "Scaling"
#define TOPIC_SLOW "SLOW"
enum { SENTENCE_MAX = 1024 };
