/* The readers of what people type and edit, each as a function of arbitrary text. A target aborts
 * if its reader breaks a promise. scripts/checks/fuzz drives them with libFuzzer, and
 * test_readers.c with seeded mutations. They write only to memory, and open no file that the text
 * names. */
#pragma once

#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pure/fabric/switch_map.h"
#include "pure/import/import.h"
#include "pure/judge/accept/criteria.h"
#include "pure/judge/accept/judge.h"
#include "pure/judge/regression/compare.h"
#include "pure/render/acceptance.h"
#include "pure/render/html_report.h"
#include "pure/render/loss_columns.h"
#include "pure/render/regression.h"
#include "pure/render/report_sheets.h"
#include "pure/render/run_metrics.h"
#include "pure/render/saved_reports.h"
#include "pure/render/terminal.h"
#include "pure/report/saved.h"
#include "rank/options/arguments.h"
#include "rank/record/json.h"
#include "shared/base/files.h"
#include "shared/base/json_syntax.h"
#include "shared/base/text.h"
#include "shared/gpt2/text_file.h"
#include "shared/gpt2/tokens.h"
#include "shared/machine/visible.h"

#define PROMISE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* How many inputs the readers have accepted: a test that only met refusals has shown little. */
static long accepted;

static bool passes(enum status status)
{
    PROMISE(status == STATUS_OK || (status == STATUS_USAGE && failure_text()[0]));
    accepted += status == STATUS_OK;
    return status == STATUS_OK;
}

/* The path of a file in memory that holds the bytes. */
static char *as_file(const char *data, size_t size)
{
    static char path[32];
    static int fd = -1;
    fd = fd < 0 ? memfd_create("input", MFD_CLOEXEC) : fd;
    PROMISE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    TEXT_SET(path, "/proc/self/fd/%d", fd);
    return path;
}

/* What is read means the same once it is written out again. */
static void fuzz_json(const char *data, size_t size)
{
    cJSON *tree = NULL, *again = NULL;
    if (!passes(json_read_file(as_file(data, size), MIB, &tree)))
        return;
    char *text = cJSON_PrintUnformatted(tree);
    /* Printing rounds numbers, the largest of them to infinity. */
    if (json_parse("again", text, &again) == STATUS_OK) {
        char *second = cJSON_PrintUnformatted(again);
        PROMISE(strcmp(text, second) == 0 || strstr(text, "e+") || strchr(text, '.'));
        cJSON_free(second);
    } else {
        PROMISE(strstr(failure_text(), "too large"));
    }
    cJSON_free(text);
    cJSON_Delete(again);
    cJSON_Delete(tree);
}

static void render_all_ways(struct sheet sheet)
{
    for (enum format format = FORMAT_MARKDOWN; format < FORMAT_JSON; format++) {
        char *text = NULL;
        size_t length = 0;
        FILE *out = open_memstream(&text, &length);
        sheet_render(&sheet, format, out);
        fclose(out);
        char *clean = duplicate(text);
        text_make_printable(clean);
        PROMISE(strcmp(clean, text) == 0);
        PROMISE((format != FORMAT_HTML && format != FORMAT_JUNIT) || !strstr(text, "<script"));
        free(clean);
        free(text);
    }
    sheet_free(&sheet);
}

static void judge_as_accept(const cJSON *report, const cJSON *criteria, FILE *out)
{
    cJSON *acceptance = accept_judge(&report, 1, (struct terms){.criteria = criteria});
    for (enum format format = FORMAT_TEXT; format <= FORMAT_JSON; format++)
        acceptance_render(acceptance, format, out);
    cJSON_Delete(criteria_from(acceptance, &report, 1, NULL));
    cJSON_Delete(acceptance);
}

static char *read_seed(const char *name)
{
    char here[] = __FILE__, path[PATH_MAX], *text = NULL;
    TEXT_SET(path, "%s/seeds/%s", dirname(here), name);
    PROMISE(file_read_text(path, MIB, &text) == STATUS_OK);
    return text;
}

static void fuzz_criteria(const char *data, size_t size)
{
    static cJSON *report;
    cJSON *criteria = NULL;
    if (!report) {
        char *text = read_seed("report");
        PROMISE(json_parse("seed", text, &report) == STATUS_OK);
        free(text);
    }
    if (!passes(criteria_load(as_file(data, size), &criteria)))
        return;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    judge_as_accept(report, criteria, out);
    fclose(out);
    free(text);
    cJSON_Delete(criteria);
}

/* Whatever passes as a report can be rendered, and is not slower than itself. */
static void fuzz_report(const char *data, size_t size)
{
    struct run run = {.path = "input"};
    if (!passes(report_load(as_file(data, size), &run.report)))
        return;
    run.view = view_make(run.report);
    const struct runs twice = {.detailed = true, .count = 2, .items = (struct run[]){run, run}};
    char *page = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&page, &length);
    render_page(&twice, out);
    fflush(out);
    PROMISE(!strstr(page, "<script"));
    render_all_ways(verdict_sheet(&run));
    render_run_metrics(&twice, out);
    if (json_member(run.report, "training")) {
        render_reports(&twice, FORMAT_MARKDOWN, out);
        render_reports(&twice, FORMAT_CSV, out);
        render_loss_rows(&twice, out);
    }

    const struct compare_options options = {.threshold_percent = 5};
    if (compare_check(&twice, run.report, &options) == STATUS_OK) {
        cJSON *answer = compare_runs(&twice, &run, &options);
        const cJSON *result = NULL;
        cJSON_ArrayForEach (result, json_member(answer, "results"))
            PROMISE(!json_is(result, "verdict", "slower") && !json_is(result, "verdict", "faster"));
        compare_print(answer, out);
        render_all_ways(compare_sheet(answer));
        cJSON_Delete(answer);
    }
    judge_as_accept(run.report, NULL, out);
    FILE *screen = stdout;
    stdout = out;
    print_ranks(json_member(run.report, "ranks"), false);
    print_results(run.report);
    const cJSON *stored = json_member(run.report, "acceptance");
    for (enum format format = FORMAT_TEXT; cJSON_IsObject(stored) && format < FORMAT_JSON; format++)
        acceptance_render(stored, format, out);
    stdout = screen;
    fclose(out);
    free(page);
    view_free(&run.view);
    cJSON_Delete(run.report);
}

/* The report, or NULL. */
static cJSON *import_bytes(const char *data, size_t size)
{
    struct import *import = NULL;
    char *text = NULL;
    size_t length = 0;
    PROMISE(file_read_log(as_file(data, size), MIB, &text, &length) == STATUS_OK);
    PROMISE(import_start("", &import) == STATUS_OK);
    PROMISE(import_add(import, "/nonexistent/input", text, length, 1) == STATUS_OK);
    cJSON *report = import_finish(import, 0);
    PROMISE(report || import_unused(import)->child);
    import_free(import);
    free(text);
    return report;
}

/* Any file gives a report that the other commands take, or is named as unused. */
static void fuzz_import(const char *data, size_t size)
{
    cJSON *report = import_bytes(data, size);
    if (!report)
        return;
    PROMISE(passes(report_check("imported", report)));
    if (size % 16 == 0) { /* rendering takes far longer than reading */
        char *text = cJSON_PrintUnformatted(report);
        const long before = accepted;
        fuzz_report(text, strlen(text));
        PROMISE(accepted > before);
        cJSON_free(text);
    }
    cJSON_Delete(report);
}

static void parse_words(enum command command, char **words)
{
    static struct arguments arguments;
    if (passes(arguments_parse(command, words, &arguments))) {
        cJSON *echo = arguments_echo(&arguments);
        const cJSON *option = NULL;
        static struct options again;
        cJSON_ArrayForEach (option, echo)
            PROMISE(!cJSON_IsString(option) || strchr(option->valuestring, '?') ||
                    option_set(option_named(command, option->string), option->valuestring,
                               &again) == STATUS_OK);
        cJSON_Delete(echo);
    }
    arguments_free(&arguments);
}

static void fuzz_config(const char *data, size_t size)
{
    static const enum command takers[] = {COMMAND_RUN, COMMAND_TRAIN, COMMAND_COMPARE,
                                          COMMAND_ACCEPT};
    const bool opens =
        memmem(data, size, "baseline", 8) || memchr(data, 0, size) || memmem(data, size, "\\u", 2);
    for (int i = opens; i < COUNT_OF(takers); i++)
        parse_words(takers[i], (char *[]){"--config", as_file(data, size), NULL});
}

/* A word on each line. */
static void fuzz_options(const char *data, size_t size)
{
    char *text = strndup(data, size), *rest = text, *words[32] = {0};
    const bool opens = strstr(text, "--config") || strstr(text, "--baseline");
    for (int i = 0; i < COUNT_OF(words) - 1; i++)
        words[i] = strsep(&rest, "\n");
    for (int command = 0; !opens && command < COMMAND_COUNT; command++)
        parse_words((enum command)command, words);
    free(text);
}

static void fuzz_sizes(const char *data, size_t size)
{
    char *text = strndup(data, size), digits[32];
    uint64_t bytes = 0, again = 0;
    double seconds = 0;
    int64_t whole = 0;
    if (passes(parse_bytes(text, &bytes))) {
        TEXT_SET(digits, "%llu", (unsigned long long)bytes);
        PROMISE(parse_bytes(digits, &again) == STATUS_OK && again == bytes);
    }
    PROMISE(!passes(parse_seconds(text, &seconds)) || (seconds > 0 && isfinite(seconds)));
    PROMISE(!passes(parse_integer(text, 1, 100, &whole)) || (whole >= 1 && whole <= 100));
    free(text);
}

static void fuzz_visible(const char *data, size_t size)
{
    static struct survey survey = {.count = 4};
    static struct visible_list list;
    char *text = strndup(data, size), expanded[VISIBLE_TEXT_MAX];
    for (int i = 0; i < survey.count; i++)
        TEXT_SET(survey.gpus[i].gpu.uuid, "GPU-%d%d00aaaa-0000-0000-0000-000000000000", i / 2, i);
    visible_parse(text, &survey, &list);
    PROMISE(list.count >= 0 && list.count <= survey.count);
    for (int i = 0, seen = 0; i < list.count; i++) {
        PROMISE(list.gpus[i] >= 0 && list.gpus[i] < survey.count && !(seen >> list.gpus[i] & 1));
        seen |= 1 << list.gpus[i];
    }
    PROMISE(!passes(visible_expand(text, expanded, sizeof expanded)) ||
            visible_entries(expanded) <= GPUS_MAX);
    free(text);
}

static void fuzz_switches(const char *data, size_t size)
{
    char *text = strndup(data, size);
    struct switch_map map = {0};
    cJSON *nodes = cJSON_Parse("[{\"host\": \"gpu1\", \"ports\": [{\"name\": \"mlx5_0:1\"}]}]");
    if (passes(switch_map_parse("map", text, &map))) {
        cJSON *places = switch_map_locate(&map, nodes);
        PROMISE(map.count > 0 && json_member(places->child, "leaf"));
        cJSON_Delete(places);
    }
    switch_map_free(&map);
    cJSON_Delete(nodes);
    free(text);
}

/* In blocks of any size, the file has the same tokens, and they spell it. */
static void tokenise_both_ways(struct tokenizer *t, const char *data, size_t size, bool counts)
{
    struct datafile file;
    struct token_list whole = {0}, joined = {0};
    if (datafile_open(&file, as_file(data, size)) != STATUS_OK)
        return;
    const enum status status = text_file_encode(&file, t, 0, size, &whole);
    if (counts ? passes(status) : status == STATUS_OK) {
        const size_t block = 1 + size % 13 + size / 16;
        for (size_t first = 0; first < size; first += block)
            PROMISE(text_file_encode(&file, t, first, first + block, &joined) == STATUS_OK);
        PROMISE(joined.count == whole.count);
        size_t at = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        for (size_t i = 0; i < whole.count; i++) {
            const struct spelling token = t->spellings[whole.ids[i]];
            PROMISE(joined.ids[i] == whole.ids[i]);
            PROMISE(!counts || memcmp(data + at, token.bytes, token.length) == 0);
            at += token.length;
        }
        PROMISE(!counts || at == size);
    }
    token_list_free(&whole);
    token_list_free(&joined);
    datafile_close(&file);
}

static void fuzz_text(const char *data, size_t size)
{
    static struct tokenizer_files files;
    static struct tokenizer tokenizer;
    if (!tokenizer.size) {
        files.texts[TOKENIZER_JSON] = read_seed("tokenizer");
        PROMISE(tokenizer_open(&tokenizer, &files) == STATUS_OK);
    }
    tokenise_both_ways(&tokenizer, data, size, true);
}

/* The text as a whole tokenizer, and as each of the files that may stand beside another. */
static void fuzz_tokenizer(const char *data, size_t size)
{
    static const char text[] = "the  theme's <|endoftext|><a b> 12\n";
    char *input = strndup(data, size);
    for (int file = 0; file < TOKENIZER_CHAT_TEMPLATE; file++) {
        struct tokenizer_files files = {
            .texts = {
                [TOKENIZER_VOCAB] = "{\"t\": 0, \"h\": 1, \"th\": 2}", [TOKENIZER_MERGES] = "t h"}};
        struct tokenizer tokenizer;
        files.texts[file] = input;
        if (passes(tokenizer_open(&tokenizer, &files)))
            tokenise_both_ways(&tokenizer, text, strlen(text), false);
        tokenizer_close(&tokenizer);
    }
    free(input);
}

/* Whatever passes as a file of tokens has all those that its layout promises. */
static void fuzz_tokens(const char *data, size_t size)
{
    static const char npy_start[] = "\x93NUMPY\x01\0\x40\0"; /* no seed can hold its NULs */
    const size_t added = size > 0 && data[0] == '{' ? sizeof npy_start - 1 : 0;
    char *bytes = allocate(added + size + 1, 1);
    memcpy(mempcpy(bytes, npy_start, added), data, size);
    struct tokens tokens = {0};
    const bool opened = datafile_open(&tokens.file, as_file(bytes, added + size)) == STATUS_OK;
    for (enum token_format format = 0; opened && token_format_names[format]; format++) {
        const struct token_layout *layout = &tokens.layout;
        if (!passes(token_layout_find(&tokens.file, format, size % 2, &tokens.layout)) ||
            layout->source == SOURCE_TEXT)
            continue;
        PROMISE(layout->start + layout->count * layout->bytes_each == added + size);
        passes(tokens_check(&tokens, 0, layout->count, VOCABULARY_MAX));
    }
    tokens_close(&tokens);
    free(bytes);
}

/* Each has a file of its name in seeds/. */
static const struct target {
    const char *name;
    void (*take)(const char *data, size_t size);
} targets[] = {{"json", fuzz_json},
               {"report", fuzz_report},
               {"train-report", fuzz_report},
               {"config", fuzz_config},
               {"options", fuzz_options},
               {"sizes", fuzz_sizes},
               {"visible", fuzz_visible},
               {"criteria", fuzz_criteria},
               {"nccl-log", fuzz_import},
               {"nccl-json", fuzz_import},
               {"google-benchmark", fuzz_import},
               {"nvbench", fuzz_import},
               {"topology-conf", fuzz_switches},
               {"ibnetdiscover", fuzz_switches},
               {"tokenizer", fuzz_tokenizer},
               {"text", fuzz_text},
               {"token-file", fuzz_tokens}};
