/* What import makes of a file that ends anywhere. */
#include "check.h"

#include "tests/fuzz/targets.h"

static bool has_same_figures(const cJSON *report, const cJSON *result)
{
    const cJSON *other = NULL;
    cJSON_ArrayForEach (other, json_member(report, "results"))
        if (json_agree(other, result, "id"))
            return json_agree(other, result, "samples") && json_agree(other, result, "validated");
    return false;
}

static bool has_reached(const cJSON *report, const cJSON *point)
{
    const cJSON *result = NULL, *other = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        if (json_agree(result, point, "size") && json_agree(result, point, "value"))
            return true;
        cJSON_ArrayForEach (other, json_member(result, "reached"))
            if (cJSON_Compare(other, point, true))
                return true;
    }
    return false;
}

/* `ending` is the text with which the seed's first run counts as finished. */
static void cut_everywhere(const char *seed, const char *ending)
{
    char *text = read_seed(seed);
    cJSON *whole = import_bytes(text, strlen(text));
    const char *finish = ending ? strstr(text, ending) : NULL;
    assert_true(whole && (finish || !ending));
    const size_t end = (size_t)(strrchr(text, ending ? '\n' : '}') - text);
    int reports = 0;
    for (size_t length = 0; length < end; length++) {
        cJSON *part = import_bytes(text, length);
        const cJSON *result = NULL, *point = NULL;
        const bool early = finish && length < (size_t)(finish - text) + strlen(ending);
        reports += part != NULL;
        if (part && (early || !ending) && !json_is(part, "status", "failed"))
            fail_msg("%s counts as finished after %zu bytes", seed, length);
        cJSON_ArrayForEach (result, json_member(part, "results")) {
            if (json_is(result, "status", "ok") && (early || !has_same_figures(whole, result)))
                fail_msg("%s gives a new figure after %zu bytes", seed, length);
            cJSON_ArrayForEach (point, json_member(result, "reached"))
                assert_true(has_reached(whole, point));
        }
        cJSON_Delete(part);
    }
    assert_true(reports > (int)end / 2);
    cJSON_Delete(whole);
    free(text);
}

TEST(a_file_cut_anywhere_gives_no_new_figure_and_no_finished_run)
{
    cut_everywhere("nccl-log", "Out of bounds values : 0 OK");
    cut_everywhere("nccl-json", "\"okay\": \"true\"");
    cut_everywhere("google-benchmark", NULL);
    cut_everywhere("nvbench", NULL);
}

int main(void)
{
    const struct CMUnitTest all[] = {
        cmocka_unit_test(a_file_cut_anywhere_gives_no_new_figure_and_no_finished_run),
    };
    return cmocka_run_group_tests(all, NULL, NULL);
}
