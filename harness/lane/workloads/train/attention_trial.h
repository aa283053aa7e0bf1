/* --attention auto: the fused path has to earn its place on each GPU. */
#pragma once

#include "lane/workloads/train/model.h"

/* Of one layer's attention, forward and backward. All zeros if there was no trial. */
struct attention_trial {
    double fused_seconds, unfused_seconds;
    double difference; /* the largest of any head at any token, as a share of its length */
};

/* Sets task->attention to fused or unfused. It frees what it allocates. */
enum status attention_choose(struct device *device, struct stream *stream, enum dtype dtype,
                             struct train_task *task, struct attention_trial *trial);
