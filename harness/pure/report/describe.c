#include "pure/report/describe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/report/foreign.h"
#include "pure/report/id.h"
#include "pure/report/view.h"
#include "shared/base/text.h"

struct description describe_extras(const struct row *row)
{
    struct description out = {""};
    for (struct id_part part = {0}; id_next_extra(row->id, &part);) {
        const struct id_part shown = id_part_value(part, "transport");
        TEXT_ADD(out.text, ", %.*s", shown.length, shown.text);
    }
    return out;
}

struct description describe_ranks(const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "%d rank%s", row->ranks, text_plural(row->ranks));
    if (row->gpus && row->gpus != row->ranks)
        TEXT_ADD(out.text, " on %d GPU%s", row->gpus, text_plural(row->gpus));
    if (row->streams > 1)
        TEXT_ADD(out.text, ", %d streams", row->streams);
    TEXT_ADD(out.text, "%s", describe_extras(row).text);
    return out;
}

struct description describe_setting(const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "%s, %s", row->mode, describe_ranks(row).text);
    return out;
}

struct description describe_result(const struct row *row)
{
    struct description out;
    const bool imported = json_member(row->json, "validated");
    if (imported && (!row->ranks || !row->collective)) /* its settings would say nothing */
        TEXT_SET(out.text, "%s", row->label);
    else if (row->ranks)
        TEXT_SET(out.text, "%s, %s", row->label, describe_setting(row).text);
    else
        TEXT_SET(out.text, "%s", row->id);
    return out;
}

struct short_text describe_mode(const struct row *row)
{
    struct short_text out;
    TEXT_SET(out.text, "%.10s", row->mode);
    if (row->mps_percentage)
        TEXT_ADD(out.text, " %d%%", row->mps_percentage);
    return out;
}

struct description describe_devices(const struct view *view, const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "%d %s%s", row->devices, view->on_gpu ? "GPU" : "core",
             text_plural(row->devices));
    if (row->nodes > 1)
        TEXT_ADD(out.text, " in %d nodes", row->nodes);
    if (row->ranks > row->devices)
        TEXT_ADD(out.text, " with %d ranks", row->ranks);
    return out;
}

/* Ranks that share a GPU compare equal. An import has one rank for each, often with no address. */
static int by_gpu(const void *first, const void *second)
{
    const struct view_rank *a = first, *b = second;
    if (strcmp(a->device_name, b->device_name) != 0)
        return strcmp(a->device_name, b->device_name);
    if (strcmp(a->host, b->host) != 0)
        return strcmp(a->host, b->host);
    return strcmp(*a->uuid ? a->uuid : a->pci, *b->uuid ? b->uuid : b->pci);
}

struct description describe_hardware(const struct view *view)
{
    const int count = view->rank_count;
    if (!view->on_gpu)
        return (struct description){"the CPU"};
    if (count == 0)
        return (struct description){"no GPU"};
    struct view_rank *ranks = allocate((size_t)count, sizeof *ranks);
    memcpy(ranks, view->ranks, (size_t)count * sizeof *ranks);
    qsort(ranks, (size_t)count, sizeof *ranks, by_gpu);
    struct description out = {""};
    for (int i = 0; i < count;) {
        const char *model = ranks[i].device_name;
        int gpus = 0;
        for (; i < count && strcmp(ranks[i].device_name, model) == 0; i++)
            gpus += i == 0 || view->imported || by_gpu(&ranks[i - 1], &ranks[i]) != 0;
        TEXT_ADD(out.text, "%s%d x %s", out.text[0] ? " + " : "", gpus, model);
    }
    free(ranks);
    return out;
}

struct description describe_origin(const struct view *view)
{
    const cJSON *origin = json_member(view->json, "imported");
    const int runs = json_int(origin, "runs"), files = json_int(origin, "files");
    const int unused = cJSON_GetArraySize(json_member(origin, "unused"));
    struct description out = {""};
    if (!origin)
        return out;
    TEXT_SET(out.text, "Imported from %.40s: %d run%s in %d file%s.",
             foreign_tool_title(json_text(origin, "tool")), runs, text_plural(runs), files,
             text_plural(files));
    if (json_is(origin, "dated_by", "files"))
        TEXT_ADD(out.text, " %s no date, so the report has the time of the %sfile.",
                 files == 1 ? "It has" : "They have", files == 1 ? "" : "newest ");
    if (unused)
        TEXT_ADD(out.text, " %d %s not used; the report lists %s.", unused,
                 unused == 1 ? "file or line was" : "files or lines were",
                 unused == 1 ? "it" : "them");
    return out;
}

static const char *describe_imported(const struct view *view)
{
    int checked = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        checked += row->status == ROW_OK && cJSON_IsTrue(json_member(row->json, "validated"));
    if (checked == 0)
        return "imported (the tool checked no output)";
    if (checked < view_count(view, ROW_OK))
        return "imported (the tool checked only some)";
    return "imported (validated by the tool)";
}

const char *describe_measured(const struct view *view)
{
    if (view->imported)
        return describe_imported(view);
    return view->program ? "measured" : "measured and validated";
}

struct short_text describe_rate(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int prefix = 0;
    if (unit[0] == 'G') {
        prefix = 3;
        unit++;
    } else if (text_starts(unit, "tokens")) {
        unit = "tok/s";
    } else {
        unit = "/s"; /* the label says of what */
    }
    for (; value < 0.9995 && prefix > 0; prefix--)
        value *= 1000;
    for (; value >= 9999.5 && prefix < COUNT_OF(prefixes) - 1; prefix++)
        value /= 1000;
    int decimals = 0;
    if (value < 99.995)
        decimals = 2;
    else if (value < 999.95)
        decimals = 1;
    struct short_text out;
    TEXT_SET(out.text, "%.*f %s%s", decimals, value, prefixes[prefix], unit);
    return out;
}

struct short_text describe_figure(double value, const char *unit)
{
    struct short_text out;
    const bool whole = fabs(value) >= 999.5 && fabs(value) < 1e12;
    TEXT_SET(out.text, whole ? "%.0f%s%s" : "%.3g%s%s", value, *unit ? " " : "", unit);
    text_make_printable(out.text);
    return out;
}

struct short_text describe_ratio(double ratio)
{
    struct short_text out;
    if (ratio >= 1.995)
        TEXT_SET(out.text, "%.*f times as fast", ratio < 9.95 ? 1 : 0, ratio);
    else if (ratio >= 1)
        TEXT_SET(out.text, "%.0f%% faster", 100 * (ratio - 1));
    else /* "100% slower" would mean that it stood still */
        TEXT_SET(out.text, "%.0f%% slower", fmin(99, 100 * (1 - ratio)));
    return out;
}

struct short_text describe_difference(struct difference difference)
{
    if (difference.kind == DIFFERENCE_FASTER || difference.kind == DIFFERENCE_SLOWER)
        return describe_ratio(difference.ratio);
    if (difference.kind == DIFFERENCE_NONE)
        return (struct short_text){"no difference"};
    const double percent = round(100 * (difference.ratio - 1)) + 0.0; /* adding 0 turns -0 into 0 */
    struct short_text out;
    TEXT_SET(out.text, "unclear (%+.0f%%, %s)", percent,
             difference.kind == DIFFERENCE_TOO_SHORT ? "run too short" : "within the noise");
    return out;
}

struct short_text describe_loss(double loss)
{
    struct short_text out = {"NaN or infinite"};
    if (!isnan(loss))
        TEXT_SET(out.text, "%#.5g", loss);
    return out;
}

struct description describe_losses(const cJSON *training)
{
    const cJSON *losses = json_member(training, "loss");
    const int count = cJSON_GetArraySize(losses), first = json_int(training, "first_step");
    struct description out = {""};
    if (count > 0)
        TEXT_SET(out.text, "%s at step %d", describe_loss(cJSON_GetNumberValue(losses->child)).text,
                 first);
    if (count > 1)
        TEXT_ADD(out.text, ", %s at step %lld",
                 describe_loss(cJSON_GetNumberValue(cJSON_GetArrayItem(losses, count - 1))).text,
                 first - 1LL + count);
    return out;
}
