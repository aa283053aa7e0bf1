#include "pure/render/loss_columns.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/training.h"
#include "shared/base/text.h"

/* A spreadsheet takes 32,767 characters in a cell, and Python's csv module 131,072. */
enum { POINTS_IN_CELL = 1000, POINT_LENGTH_MAX = 32 };

typedef struct loss_curve curve_reader(const cJSON *training);

/* "1=5.5458 2=nan", from point `first` on; or "" if the curve ends before it. */
static void add_cell(struct words *cells, struct loss_curve curve, int first)
{
    char text[POINTS_IN_CELL * POINT_LENGTH_MAX];
    size_t length = 0;
    text[0] = '\0';
    for (int i = first; i < curve.count && i < first + POINTS_IN_CELL; i++) {
        const struct loss_point point = curve.points[i];
        length += (size_t)snprintf(text + length, POINT_LENGTH_MAX, "%s%lld=%.9g",
                                   i > first ? " " : "", point.step, point.loss);
    }
    words_add(cells, text);
}

static void add_curve(struct sheet *results, const struct runs *runs, const char *name,
                      curve_reader *read_curve)
{
    struct loss_curve *curves = allocate((size_t)runs->count, sizeof *curves);
    int longest = 0;
    for (int i = 0; i < runs->count; i++) {
        curves[i] = read_curve(json_member(runs->items[i].report, "training"));
        if (curves[i].count > longest)
            longest = curves[i].count;
    }
    for (int first = 0; first < longest; first += POINTS_IN_CELL) {
        char key[64];
        TEXT_SET(key, "%s_%d", name, first / POINTS_IN_CELL + 1);
        words_add(&results->csv_keys, key);
        for (int i = 0, row = 0; i < runs->count; row += runs->items[i++].view.row_count)
            if (runs->items[i].view.row_count && json_member(runs->items[i].report, "training"))
                add_cell(&results->cases[row].csv_cells, curves[i], first);
    }
    for (int i = 0; i < runs->count; i++)
        free(curves[i].points);
    free(curves);
}

void add_loss_columns(struct sheet *results, const struct runs *runs)
{
    add_curve(results, runs, "eval_curve", training_evaluations);
    add_curve(results, runs, "loss_curve", training_losses);
}

static long long step_at(struct loss_curve curve, int index)
{
    return index < curve.count ? curve.points[index].step : LLONG_MAX;
}

static void put_rows(const struct run *run, FILE *out)
{
    const cJSON *training = json_member(run->report, "training");
    const struct loss_curve curves[] = {training_losses(training), training_evaluations(training)};
    int next[COUNT_OF(curves)] = {0};
    char *path = printable_copy(run->path);
    while (next[0] < curves[0].count || next[1] < curves[1].count) {
        const long long step = MIN(step_at(curves[0], next[0]), step_at(curves[1], next[1]));
        csv_put_text(out, path);
        fprintf(out, ",%lld", step);
        for (int i = 0; i < COUNT_OF(curves); i++) {
            fputc(',', out);
            if (step_at(curves[i], next[i]) == step)
                fprintf(out, "%.9g", curves[i].points[next[i]++].loss);
        }
        fputc('\n', out);
    }
    for (int i = 0; i < COUNT_OF(curves); i++)
        free(curves[i].points);
    free(path);
}

void render_loss_rows(const struct runs *runs, FILE *out)
{
    fputs("report,step,loss,eval_loss\n", out);
    for (int i = 0; i < runs->count; i++)
        put_rows(&runs->items[i], out);
}
