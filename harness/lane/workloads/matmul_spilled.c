/* A product that is larger than the device's limit. Pinned host memory holds A in panels of rows,
 * B in panels of columns and C in tiles, each contiguous. The tiles of C go round the pipelines; a
 * pipeline uploads its panels, multiplies over the whole depth and downloads the tile, while the
 * others do the same out of step with it. */
#ifdef LANE_SIDE
#include "lane/workloads/matmul.h"

struct tile {
    uint64_t row, column, offset; /* where it starts in C, and in C's storage */
    struct shape shape;
    int edge;
};

/* Start with a zeroed tile; false after the last. */
static bool next_tile(struct shape whole, struct shape full, struct tile *t)
{
    t->offset += t->shape.m * t->shape.n;
    t->column += t->shape.n;
    if (t->column == whole.n) {
        t->column = 0;
        t->row += t->shape.m;
    }
    t->shape = (struct shape){.m = smaller(full.m, whole.m - t->row),
                              .n = smaller(full.n, whole.n - t->column),
                              .k = whole.k};
    t->edge = (t->shape.n < full.n) + 2 * (t->shape.m < full.m);
    return t->row < whole.m;
}

static char *element(const struct buffer *buffer, uint64_t index)
{
    return (char *)buffer->data + index * buffer->element_bytes;
}

static enum status make_operand(struct job *job, struct operand operand, uint64_t panel_lines,
                                struct buffer *host, struct buffer *tile)
{
    const uint64_t lines = operand.lines, bytes = dtype_bytes(operand.dtype);
    TRY(job_host_buffer(job, lines * operand.depth, bytes, true, host));
    TRY(job_buffer(job, panel_lines * operand.depth, bytes, tile));
    for (; operand.first_line < lines; operand.first_line += panel_lines) {
        operand.lines = smaller(panel_lines, lines - operand.first_line);
        const uint64_t length = operand.lines * operand.depth;
        TRY(LAUNCH(kernel_operand_fill, job_queue(job, 0), tile->data,
                   (struct slots){.count = 1, .stride = length, .length = length}, operand));
        TRY(stream_download(job->streams[0], element(host, operand.first_line * operand.depth),
                            tile->data, length * bytes));
    }
    return STATUS_OK;
}

static enum status spilled_prepare(struct job *job)
{
    struct matmul *x = job->state;
    const struct shape whole = job->task.extent.shape, full = task_tile(&job->task).shape;
    const struct matmul_inputs inputs = matmul_inputs(job->task.dtype, whole);
    const uint64_t out_bytes = dtype_bytes(dtype_of_product(job->task.dtype));
    TRY(matmul_begin(job));
    int stream = 0;
    for (struct tile t = {0}; next_tile(whole, full, &t); stream = (stream + 1) % job->stream_count)
        if (!x->multipliers[stream][t.edge].stream)
            TRY(multiplier_open(job, stream, t.edge, t.shape));
    TRY(make_operand(job, inputs.a, full.m, &x->a, &x->tile_a));
    TRY(make_operand(job, inputs.b, full.n, &x->b, &x->tile_b));
    TRY(job_buffer(job, full.m * full.n, out_bytes, &x->tile_c));
    return job_host_buffer(job, whole.m * whole.n, out_bytes, true, &job->output);
}

static enum status spilled_step(struct job *job, int stream, int slot)
{
    const struct matmul *x = job->state;
    const struct shape whole = job->task.extent.shape, full = task_tile(&job->task).shape;
    const uint64_t line_bytes = whole.k * x->a.element_bytes;
    uint64_t rows_held[STREAMS_MAX] = {0}; /* where each pipeline's panel of A ends */
    (void)slot;
    stream = 0;
    for (struct tile t = {0}; next_tile(whole, full, &t);
         stream = (stream + 1) % job->stream_count) {
        struct stream *pipeline = job->streams[stream];
        void *a = buffer_slot(&x->tile_a, stream), *b = buffer_slot(&x->tile_b, stream);
        void *c = buffer_slot(&x->tile_c, stream);
        if (rows_held[stream] != t.row + t.shape.m)
            TRY(stream_upload(pipeline, a, element(&x->a, t.row * whole.k),
                              t.shape.m * line_bytes));
        rows_held[stream] = t.row + t.shape.m;
        TRY(stream_upload(pipeline, b, element(&x->b, t.column * whole.k), t.shape.n * line_bytes));
        TRY(multiplier_run(&x->multipliers[stream][t.edge], 0, a, b, c));
        TRY(stream_download(pipeline, element(&job->output, t.offset), c,
                            t.shape.m * t.shape.n * job->output.element_bytes));
    }
    return STATUS_OK;
}

static enum status spilled_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct matmul *x = job->state;
    const struct shape whole = job->task.extent.shape, full = task_tile(&job->task).shape;
    for (struct tile t = {0}; written.count && next_tile(whole, full, &t);) {
        const uint64_t length = t.shape.m * t.shape.n;
        struct product product = matmul_tolerance(job->task.dtype, t.shape);
        product.first_row = t.row;
        product.first_column = t.column;
        product.base = t.offset;
        TRY(stream_upload(job->streams[0], x->tile_c.data, element(&job->output, t.offset),
                          length * job->output.element_bytes));
        TRY(LAUNCH(kernel_product_check, job_queue(job, 0), x->tile_c.data,
                   (struct slots){.count = 1, .stride = length, .length = length}, product,
                   x->reference, tally));
    }
    return STATUS_OK;
}

const struct operations matmul_spilled_operations = {
    .prepare = spilled_prepare,
    .step = spilled_step,
    .validate = spilled_validate,
    .release = matmul_release,
    .state_bytes = sizeof(struct matmul),
};
#endif
