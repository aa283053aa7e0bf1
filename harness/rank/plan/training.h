/* Training's part in a plan: the model, the batch, and how much of it a rank takes at once. */
#pragma once

#include "rank/plan/plan.h"

enum { TRAIN_BATCH = 8 };

/* The preset with the options' changes. With `saved`, that shape, which they must agree with. */
enum status training_shape(const struct train_options *options, enum backend backend,
                           const struct gpt_shape *saved, struct gpt_shape *shape);
/* The default recipe for that many steps. */
struct recipe training_recipe(struct gpt_shape shape, double steps, double batch);
/* bf16 if all the lanes have it. */
enum dtype training_dtype(const struct layout *layout);

/* For run: fills in the measurement's training from the options, whose shape has been checked. */
void plan_add_training(const struct plan *plan, struct measurement *measurement);
/* Chooses the micro-batch, or says why the measurement cannot run. False if it is too large. */
bool plan_fit_training(const struct plan *plan, struct measurement *measurement);
/* For the train command: a plan of one measurement on all lanes. STATUS_USAGE if it cannot run. */
enum status plan_only_training(const struct options *options, const struct layout *layout,
                               const struct train_task *task, struct plan *plan);
