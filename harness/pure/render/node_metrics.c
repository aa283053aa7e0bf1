/* A series is named only by what stays the same from night to night. */
#include "pure/render/node_metrics.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_prometheus.h"
#include "pure/report/dates.h"
#include "shared/base/index.h"

/* Each host once, since Prometheus refuses a series that is there twice. */
struct nodes {
    const cJSON **items;
    int count;
};

static struct nodes distinct_nodes(const cJSON *list)
{
    struct json_index by_host = json_index_make(list, "host");
    struct nodes nodes = {.items = allocate((size_t)cJSON_GetArraySize(list), sizeof(cJSON *))};
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, list)
        if (json_index_find(&by_host, json_text(node, "host")) == node)
            nodes.items[nodes.count++] = node;
    json_index_free(&by_host);
    return nodes;
}

static void put_verdicts(struct nodes nodes, FILE *out)
{
    static const char *const verdicts[] = {"pass", "fail", "untested"};
    struct metric metric = {.name = "gpubench_node_verdict",
                            .help = "1 for the node's verdict, and 0 for the other two."};
    for (int n = 0; n < nodes.count; n++)
        for (int i = 0; i < COUNT_OF(verdicts); i++)
            metric_put(
                &metric,
                METRIC_LABELS("host", json_text(nodes.items[n], "host"), "verdict", verdicts[i]),
                strcasecmp(json_text(nodes.items[n], "verdict"), verdicts[i]) == 0, out);
}

static void put_times(struct nodes nodes, const char *key, struct metric metric, FILE *out)
{
    for (int n = 0; n < nodes.count; n++)
        metric_put(&metric, METRIC_LABELS("host", json_text(nodes.items[n], "host")),
                   date_seconds(json_text(nodes.items[n], key)), out);
}

static bool repeats_series(const cJSON *figures, const cJSON *figure)
{
    for (const cJSON *earlier = figures->child; earlier != figure; earlier = earlier->next)
        if (json_is(earlier, "test", json_text(figure, "test")) &&
            json_is(earlier, "label", json_text(figure, "label")))
            return true;
    return false;
}

/* `key` is the member of the figure that the metric shows. */
static void put_figure(struct metric *metric, const char *key, const char *host,
                       const cJSON *figure, FILE *out)
{
    const char *test = json_text(figure, "test"), *label = json_text(figure, "label");
    const char *pci = json_text(figure, "pci"), *uuid = json_text(figure, "uuid");
    const char *const *series = METRIC_LABELS("host", host, "test", test, "workload", label, "unit",
                                              json_text(figure, "unit"));
    if (strcmp(key, "when") == 0)
        metric_put(metric, series, date_seconds(json_text(figure, key)), out);
    else if (strcmp(key, "uuid") != 0)
        metric_put(metric, series, json_number(figure, key), out);
    else if (*pci || *uuid)
        metric_put(
            metric,
            METRIC_LABELS("host", host, "test", test, "workload", label, "pci", pci, "uuid", uuid),
            1, out);
}

static void put_figures(struct nodes nodes, const char *key, struct metric metric, FILE *out)
{
    for (int n = 0; n < nodes.count; n++) {
        const cJSON *figures = json_member(nodes.items[n], "figures"), *figure = NULL;
        cJSON_ArrayForEach (figure, figures)
            if (!repeats_series(figures, figure))
                put_figure(&metric, key, json_text(nodes.items[n], "host"), figure, out);
    }
}

struct member_metric {
    const char *key;
    struct metric metric;
};

static const struct member_metric of_nodes[] = {
    {"when",
     {.name = "gpubench_node_newest_evidence_time_seconds",
      .help = "When the newest run behind the node's verdict began, as Unix time."}},
    {"since",
     {.name = "gpubench_node_oldest_evidence_time_seconds",
      .help = "When the oldest run behind the node's verdict began, as Unix time."}},
};

static const struct member_metric of_figures[] = {
    {"value",
     {.name = "gpubench_node_value",
      .help = "The node's rate; in a test of single GPUs, that of its slowest."}},
    {"usual", {.name = "gpubench_node_usual", .help = "The rate of comparable parts."}},
    {"floor", {.name = "gpubench_node_floor", .help = "The least rate that passes."}},
    {"when",
     {.name = "gpubench_node_value_time_seconds",
      .help = "When the run that measured the rate began, as Unix time."}},
    {"uuid",
     {.name = "gpubench_node_slowest_gpu_info", .help = "1 for the GPU whose rate is the node's."}},
};

void render_node_metrics(const cJSON *acceptance, FILE *out)
{
    const struct nodes nodes = distinct_nodes(json_member(acceptance, "nodes"));
    put_verdicts(nodes, out);
    for (int i = 0; i < COUNT_OF(of_nodes); i++)
        put_times(nodes, of_nodes[i].key, of_nodes[i].metric, out);
    for (int i = 0; i < COUNT_OF(of_figures); i++)
        put_figures(nodes, of_figures[i].key, of_figures[i].metric, out);
    free(nodes.items);
}
