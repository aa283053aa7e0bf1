#include "rank/commands/nccl_tests/sheet.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "rank/launch/provenance.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define PASSING_SHARE 0.9 /* of NCCL_TESTS_MIN_BW */
enum { JSON_VERSION = 3 };

static struct short_text now(void)
{
    struct short_text text;
    struct tm parts;
    strftime(text.text, sizeof text.text, "%Y-%m-%d %H:%M:%S",
             localtime_r(&(time_t){time(NULL)}, &parts));
    return text;
}

/* Their JSON has these as strings. */
static void add_truth(cJSON *object, const char *key, bool truth)
{
    json_add_text(object, key, truth ? "true" : "false");
}

enum status perf_open(struct perf_sheet *sheet, char **argv)
{
    const char *wanted = sheet->flags->json_path;
    char path[PATH_MAX];
    struct stat existing;
    if (!wanted)
        return STATUS_OK;
    TEXT_SET(path, "%s", wanted);
    for (int copy = 0; stat(path, &existing) == 0 && S_ISREG(existing.st_mode) &&
                       TEXT_SET(path, "%s.%d", wanted, copy);)
        copy++;
    TRY(output_open(&sheet->output, path));
    sheet->json = cJSON_CreateObject();
    json_add_count(sheet->json, "version", JSON_VERSION);
    json_add_text(sheet->json, "start_time", now().text);
    for (cJSON *list = cJSON_AddArrayToObject(sheet->json, "args"); *argv; argv++)
        json_add_text(list, NULL, *argv);
    return STATUS_OK;
}

static cJSON *begin_json(cJSON *json, const struct flags *f, const struct discovery *discovery)
{
    cJSON *run = report_run((char *[]){NULL}, cJSON_CreateObject(), discovery);
    cJSON *environment = cJSON_AddArrayToObject(json, "env");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(run, "environment")) {
        char text[2048];
        TEXT_SET(text, "%s=%s", entry->string, entry->valuestring);
        json_add_text(environment, NULL, text);
    }
    cJSON_Delete(run);
    json_add_count(json, "nccl_version", discovery->probe.nccl_version);
    json_add_text(json, "gpubench_backend", backend_names[discovery->backend]);
    cJSON *config = json_add_object(json, "config");
    json_add_count(config, "nthreads", f->threads);
    json_add_count(config, "ngpus", f->gpus);
    json_add_count(config, "minimum_bytes", (long long)f->least_bytes);
    json_add_count(config, "maximum_bytes", (long long)f->most_bytes);
    json_add_count(config, f->factor > 1 ? "step_factor" : "step_bytes",
                   f->factor > 1 ? f->factor : (long long)f->step_bytes);
    json_add_count(config, "warmup_iters", f->warm_ups);
    json_add_count(config, "iterations", f->iterations);
    json_add_count(config, "aggregated_iterations", f->fused);
    json_add_count(config, "validation", f->checks);
    json_add_count(config, "graph", f->graph_launches);
    add_truth(config, "blocking_collectives", f->blocking);
    add_truth(config, "per_iter_timing", false);
    json_add_count(config, "per_iter_skip", 0);
    add_truth(config, "parallel_init", f->parallel_init);
    cJSON_AddArrayToObject(json, "results");
    return cJSON_AddArrayToObject(config, "devices");
}

static void add_device(cJSON *devices, const struct measurement *like, int position, int pid)
{
    const struct lane *lane = &like->layout->lanes[position];
    const struct member member = measurement_member(like, position);
    const bool on_gpu = like->layout->backend == BACKEND_CUDA;
    const char *name = on_gpu ? lane->place.gpu.name : "CPU";
    char pci[PCI_MAX];
    TEXT_SET(pci, "%.*s", (int)strcspn(on_gpu ? lane->place.gpu.pci : "0000:00:00", "."),
             on_gpu ? lane->place.gpu.pci : "0000:00:00");
    printf("#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n", member.rank, member.group,
           pid, lane->node.host, lane->place.visible_index, pci, name);
    if (!devices)
        return;
    cJSON *out = json_add_object(devices, NULL);
    json_add_count(out, "rank", member.rank);
    json_add_count(out, "group", member.group);
    json_add_count(out, "pid", pid);
    json_add_text(out, "hostname", lane->node.host);
    json_add_count(out, "device", lane->place.visible_index);
    json_add_text(out, "device_hex", pci);
    json_add_text(out, "device_info", name);
}

static void print_comments(const struct flags *f, const struct measurement *like, int nccl_version)
{
    const char *policy = getenv("NCCL_CTA_POLICY");
    bool alone = false;
    for (int i = 0; i < like->lanes; i++)
        alone |= measurement_member(like, i).ranks == 1;
    if (f->on_cpu)
        printf("# GPUBENCH_BACKEND=cpu: this is host MPI, and tests no GPU and no NCCL%s\n",
               f->graph_launches || f->registration || f->cta_policy > 0
                   ? "; -G, -R and -x have no effect"
                   : "");
    if (!f->on_cpu && f->cta_policy >= 0 && policy &&
        (policy[0] != '0' + f->cta_policy || policy[1]))
        puts("# NCCL_CTA_POLICY is set, and overrides -x");
    if (f->registration == REGISTER_SYMMETRIC && nccl_hides_symmetry(nccl_version))
        puts("# NCCL 2.27 does not tell whether -R 2 got symmetric memory, so it may have run "
             "without");
    if (alone)
        puts("# One rank: no communication takes place, so the figures say nothing of any link");
    if (like->grouping->count > 1)
        printf("# %d groups run at once, and each row shows the slowest\n", like->grouping->count);
}

void perf_begin(struct perf_sheet *sheet, const struct measurement *like, const int *pids,
                const struct discovery *discovery)
{
    const struct flags *f = sheet->flags;
    printf("# gpubench " GPUBENCH_VERSION " in the format of nccl-tests 2.19.6 nccl-library=%d\n",
           discovery->probe.nccl_version);
    printf("# Collective test starting: %s\n", sheet->program);
    printf("# nThread %d nGpus %d minBytes %" PRIu64 " maxBytes %" PRIu64 " step: %" PRIu64
           "(%s) warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: 0\n",
           f->threads, f->gpus, f->least_bytes, f->most_bytes,
           f->factor > 1 ? (uint64_t)f->factor : f->step_bytes, f->factor > 1 ? "factor" : "bytes",
           f->warm_ups, f->iterations, f->fused, f->checks, f->graph_launches);
    print_comments(f, like, discovery->probe.nccl_version);
    puts("#\n# Using devices");
    cJSON *devices = sheet->json ? begin_json(sheet->json, f, discovery) : NULL;
    int *positions = allocate((size_t)like->lanes, sizeof *positions);
    for (int i = 0; i < like->lanes; i++)
        positions[like->layout->lanes[i].rank] = i;
    for (int rank = 0; rank < like->lanes; rank++)
        add_device(devices, like, positions[rank], pids[positions[rank]]);
    free(positions);
    printf("#\n#%62sout-of-place%23sin-place%10s\n", "", "", "");
    printf("#       size         count      type   redop    root     time   algbw   busbw  #wrong  "
           "   time   algbw   busbw  #wrong %s\n",
           f->timestamps ? "           timestamp" : "");
    puts("#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            "
         " (us)  (GB/s)  (GB/s)         ");
    fflush(stdout);
}

/* With as many decimals as fit, up to two. */
static void add_figure(double value, int width, char *line, size_t size)
{
    char text[64];
    for (int decimals = 2; decimals >= 0; decimals--)
        if (TEXT_SET(text, "%.*f", decimals, value) && (int)strlen(text) <= width)
            break;
    if ((int)strlen(text) > width)
        TEXT_SET(text, "%.*e", width > 6, value);
    text_append(line, size, "  %*s", width, text);
}

static void add_result(cJSON *results, const struct row *row, int iterations)
{
    char root[16];
    cJSON *out = json_add_object(results, NULL);
    json_add_count(out, "size", (long long)row->cells[0].bytes);
    json_add_count(out, "count", (long long)row->cells[0].count);
    json_add_text(out, "type", row->type);
    json_add_text(out, "redop", row->op);
    TEXT_SET(root, "%6d", row->root);
    json_add_text(out, "root", root);
    for (int i = 0; i < 2; i++) {
        cJSON *cell = json_add_object(out, i ? "in_place" : "out_of_place");
        json_add_figure(cell, "time", 1e6 * row->cells[i].seconds);
        json_add_figure(cell, "alg_bw", row->cells[i].algbw);
        json_add_figure(cell, "bus_bw", row->cells[i].busbw);
        json_add_figure(cell, "nwrong", row->cells[i].wrong);
    }
    json_add_count(out, "actual_iterations", iterations);
    cJSON_AddStringToObject(out, "experiment_name", "");
}

/* Written at once, so that nothing from another process can land inside it. */
void perf_row(struct perf_sheet *sheet, const struct row *row)
{
    char line[256];
    TEXT_SET(line, "%12" PRIu64 "  %12" PRIu64 "  %8s  %6s  %6d", row->cells[0].bytes,
             row->cells[0].count, row->type, row->op, row->root);
    for (const struct cell *cell = row->cells; cell < row->cells + 2; cell++) {
        add_figure(1e6 * cell->seconds, 7, line, sizeof line);
        add_figure(cell->algbw, 6, line, sizeof line);
        add_figure(cell->busbw, 6, line, sizeof line);
        if (isnan(cell->wrong))
            TEXT_ADD(line, "  %6s", "N/A");
        else
            TEXT_ADD(line, "  %6.0f", cell->wrong);
    }
    if (sheet->flags->timestamps)
        TEXT_ADD(line, "  %s", now().text);
    puts(line);
    fflush(stdout);
    if (sheet->json)
        add_result(json_member(sheet->json, "results"), row, sheet->flags->iterations);
}

bool perf_footer(struct perf_sheet *sheet, const struct sweep *sweep, int groups)
{
    const double average = sweep->sum / sweep->cells, least = sheet->flags->least_bandwidth;
    const bool fast = !(average < PASSING_SHARE * least);
    printf("# Out of bounds values : %d %s\n", sweep->failed_checks,
           sweep->failed_checks ? "FAILED" : "OK");
    printf(average > 0 && average < 1e-3 ? "# Avg bus bandwidth    : %.9f %s\n"
                                         : "# Avg bus bandwidth    : %g %s\n",
           average,
           isnan(least) ? ""
           : fast       ? "OK"
                        : "FAILED");
    for (int group = 0; group < groups && groups > 1; group++)
        printf("# Group %2d by itself   : %g\n", group, sweep->group_sums[group] / sweep->cells);
    printf("#\n# Collective test concluded: %s\n#\n\n", sheet->program);
    if (sheet->json) {
        cJSON *bounds = json_add_object(sheet->json, "out_of_bounds"),
              *rate = json_add_object(sheet->json, "average_bus_bandwidth");
        json_add_count(bounds, "count", sweep->failed_checks);
        add_truth(bounds, "okay", sweep->failed_checks == 0);
        json_add_figure(rate, "bandwidth", average);
        const char *okay = fast ? "true" : "false";
        json_add_text(rate, "okay", isnan(least) ? "unchecked" : okay);
    }
    return fast && sweep->failed_checks == 0;
}

enum status perf_close(struct perf_sheet *sheet, const char *error)
{
    if (!sheet->json)
        return STATUS_OK;
    cJSON *errors = cJSON_AddArrayToObject(sheet->json, "errors");
    if (error)
        json_add_text(errors, NULL, error);
    json_add_text(sheet->json, "end_time", now().text);
    char *text = cJSON_Print(sheet->json);
    enum status status = output_write(&sheet->output, text ? text : "", true);
    cJSON_free(text);
    cJSON_Delete(sheet->json);
    sheet->json = NULL;
    return status;
}
