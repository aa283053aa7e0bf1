/* One replica in data-parallel training: its steps, its checks and its files. Steps and checks are
 * collective. They wait only for the lane's own streams, which is safe beside NCCL. */
#pragma once

#include "lane/workloads/train/attention_trial.h"
#include "lane/workloads/train/replicas.h"
#include "shared/gpt2/tokens.h"

struct step_figures {
    float loss, blocked_seconds;
    double seconds;
};

/* Sums over steps. Communication is what computing did not hide; waiting is for slower lanes. */
struct step_split {
    double steps, compute_seconds, communication_seconds, waiting_seconds;
};

struct trainer {
    struct train_task task; /* its attention is the path that was chosen */
    struct attention_trial trial;
    struct model model;
    struct replicas replicas;
    struct tokens data;
    int step; /* how many are done */
    int passes;

    /* On the host, for all the passes of a step. */
    int32_t *tokens;
    float *losses;
    void *partials;
    float *check_rows, *device_check_rows;

    uint64_t unoffered; /* gradients below this index; 0 while none are to be offered */
    /* Since the last check; with more than STEPS_KEPT, the latest overwrite the first. */
    struct step_figures recent[STEPS_KEPT];
    uint64_t recent_count;
    int failed_step; /* the first, counted from 1, whose summed gradient was not finite */
    bool at_fault;   /* in that step, its own numbers were huge, NaN or infinite */
};

/* Starts with random weights and generated tokens. After a failure it must still be closed. */
enum status trainer_open(struct trainer *trainer, struct device *device, const struct task *task,
                         struct stream *work, struct stream *side, int link);
/* Runs every kernel once and changes nothing. Loading one beside a collective could deadlock. */
enum status trainer_rehearse(struct trainer *trainer);
/* Sums each bucket once, so that NCCL does not first connect during a step. */
enum status trainer_connect(struct trainer *trainer, struct comm *comm);
void trainer_close(struct trainer *trainer);

/* A step whose gradient is not finite changes nothing, and the next check reports it. */
enum status trainer_step(struct trainer *trainer, double *blocked_seconds);
/* Compares the replicas and sums up the steps since the last check. STATUS_WRONG on the replicas
 * that differ from most, or that made something that is not finite. */
enum status trainer_check(struct trainer *trainer, struct step_split *split,
                          struct step_losses *losses);

/* The sum of the losses over this replica's share of the file's windows. */
enum status trainer_evaluate(struct trainer *trainer, const char *path, struct token_layout layout,
                             double *loss_sum);
/* The likeliest token after these, which are at most a context. Not collective. */
enum status trainer_predict(struct trainer *trainer, const struct recent_tokens *recent, int *next);
enum status trainer_load(struct trainer *trainer, const char *directory, bool to_resume);
enum status trainer_save(struct trainer *trainer, const char *directory);

/* Shared by the files of the trainer: the length of a whole array, the same on every replica. */
enum status trainer_norm(struct trainer *trainer, enum store store, double *norm);
/* The same: adds up the check rows, whose own row the caller has filled. */
enum status trainer_sum_check_rows(struct trainer *trainer);
