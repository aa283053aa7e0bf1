#include "rank/options/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "rank/options/commands.h"
#include "shared/base/text.h"

#define CONFIG_LIMIT_BYTES MIB

static bool takes(enum command command, const struct option_entry *entry)
{
    return entry->commands & (1U << command);
}

const struct option_entry *option_named(enum command command, const char *name)
{
    for (const struct option_entry *entry = option_table; entry->name; entry++)
        if (takes(command, entry) && strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

static const struct option_entry *option_with_letter(enum command command, char letter)
{
    for (const struct option_entry *entry = option_table; entry->name; entry++)
        if (takes(command, entry) && entry->letter == letter)
            return entry;
    return NULL;
}

const char *arguments_given(const struct arguments *arguments, const char *name)
{
    const struct option_entry *entry = option_named(arguments->command, name);
    return entry ? arguments->given[entry - option_table] : NULL;
}

/* For a name that the command does not take: a near name, or another command that does. */
static struct suggestion hint(enum command command, const char *name, const char *before,
                              const char *after)
{
    const char *names[OPTIONS_MAX] = {0};
    int count = 0;
    for (const struct option_entry *entry = option_table; entry->name; entry++)
        if (takes(command, entry))
            names[count++] = entry->name;
    struct suggestion out = text_suggest(names, name, before, after);
    for (enum command other = 0; other < COMMAND_COUNT; other++) {
        if (option_named(other, name)) { /* as --mode and --modes show, both may be of use */
            const struct suggestion near = out;
            TEXT_SET(out.text, "; it belongs to gpubench %s%s", commands[other].name, near.text);
            break;
        }
    }
    return out;
}

static enum status set_given(struct arguments *arguments, const struct option_entry *entry,
                             const char *text)
{
    TRY(option_set(entry, text, &arguments->options));
    char **given = &arguments->given[entry - option_table];
    free(*given);
    *given = duplicate(text);
    return STATUS_OK;
}

/* False for what belongs to one run only. A run that repeated another's paths would overwrite its
 * report, and one that repeated its labels or its repairs would tell an untruth. */
static bool can_be_repeated(const struct option_entry *entry)
{
    return entry->kind != OPTION_PATH && entry->kind != OPTION_LABEL && entry->kind != OPTION_HOSTS;
}

enum status arguments_suggest(struct arguments *arguments, const char *name, const char *text)
{
    const struct option_entry *entry = option_named(arguments->command, name);
    if (!entry || !can_be_repeated(entry) || strcmp(name, "help") == 0 ||
        arguments->given[entry - option_table])
        return STATUS_OK;
    if (set_given(arguments, entry, text) != STATUS_OK)
        return FAIL(STATUS_USAGE, "\"%s\": %s", name, failure_text());
    return STATUS_OK;
}

/* Takes one option from the front of *words. */
static enum status parse_option(struct arguments *arguments, char ***words)
{
    const char *word = *(*words)++;
    const bool is_long = word[1] == '-';
    const size_t length = strcspn(word, "=");
    char name[64];
    TEXT_SET(name, "%.*s", (int)length - 1 - is_long, word + 1 + is_long);
    const struct option_entry *entry = NULL;
    if (is_long)
        entry = option_named(arguments->command, name);
    else if (length == 2)
        entry = option_with_letter(arguments->command, name[0]);
    if (!entry)
        return FAIL(STATUS_USAGE, "unknown option %.*s%s (see gpubench %s --help)", (int)length,
                    word, hint(arguments->command, name, "--", "").text,
                    commands[arguments->command].name);

    const char *value = NULL;
    if (word[length] == '=')
        value = word + length + 1;
    else if (entry->kind == OPTION_FLAG)
        value = "true";
    else if (**words && !text_starts(**words, "--"))
        value = *(*words)++;
    if (!value)
        return FAIL(STATUS_USAGE, "--%s needs a value: --%s %s", entry->name, entry->name,
                    entry->placeholder);
    arguments->repeated[entry - option_table] = arguments->given[entry - option_table] != NULL;
    if (set_given(arguments, entry, value) != STATUS_OK)
        return FAIL(STATUS_USAGE, "--%s: %s", entry->name, failure_text());
    return STATUS_OK;
}

static bool takes_operand(const struct arguments *arguments)
{
    if (arguments->command == COMMAND_RUN)
        return arguments->options_ended;
    return commands[arguments->command].operands;
}

static enum status parse_words(struct arguments *arguments, char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **operand = arguments->rest = allocate(count + 1, sizeof *operand);
    while (*words) {
        if (!arguments->options_ended && strcmp(*words, "--") == 0) {
            arguments->options_ended = true;
            words++;
        } else if (!arguments->options_ended && (*words)[0] == '-' && (*words)[1]) {
            TRY(parse_option(arguments, &words));
        } else if (takes_operand(arguments)) {
            *operand++ = *words++;
            arguments->options_ended |= arguments->command == COMMAND_EXEC;
        } else if (arguments->command == COMMAND_TRAIN) {
            return FAIL(STATUS_USAGE,
                        "unexpected argument '%s'; --data and --eval take one file each, and a "
                        "--sample with spaces needs quotes",
                        *words);
        } else {
            return FAIL(
                STATUS_USAGE,
                "unexpected argument '%s'; lists have commas and no blanks, as in --ranks 1,2%s",
                *words,
                arguments->command == COMMAND_RUN ? ", and your own program goes after --" : "");
        }
    }
    return STATUS_OK;
}

/* A config has one KEY=VALUE or a list of them. The command line's labels are added to those. */
static enum status apply_config_labels(struct labels *labels, const cJSON *value)
{
    const struct labels typed = *labels;
    const bool is_list = cJSON_IsArray(value);
    labels->count = 0;
    for (const cJSON *item = is_list ? value->child : value; item;
         item = is_list ? item->next : NULL) {
        if (!cJSON_IsString(item))
            return FAIL(STATUS_USAGE, "the value must be \"KEY=VALUE\" or a list of them");
        TRY(labels_add(labels, item->valuestring));
    }
    for (int i = 0; i < typed.count; i++) {
        char text[sizeof(struct label)];
        TEXT_SET(text, "%s=%s", typed.items[i].key, typed.items[i].value);
        TRY(labels_add(labels, text));
    }
    return STATUS_OK;
}

/* A value that the command line overrides is only checked. */
static enum status apply_config_value(struct arguments *arguments, const struct option_entry *entry,
                                      const cJSON *value)
{
    char text[2 * PATH_MAX] = "";
    struct options unused = {0};
    if (entry->kind == OPTION_LABEL)
        return apply_config_labels(&arguments->options.labels, value);
    if (!json_as_typed(value, text, sizeof text))
        return FAIL(STATUS_USAGE, "the value must be a short string, a number or a list of them");
    if (arguments->given[entry - option_table])
        return option_set(entry, text, &unused);
    arguments->from_config[entry - option_table] = true;
    return set_given(arguments, entry, text);
}

static enum status apply_config(struct arguments *arguments, const char *path, const cJSON *config)
{
    if (!cJSON_IsObject(config))
        return FAIL(STATUS_USAGE, "%s must hold one JSON object, like {\"streams\": [1, 4]}", path);
    bool seen[OPTIONS_MAX] = {0};
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, config) {
        const char *key = value->string;
        const struct option_entry *entry = option_named(arguments->command, key);
        if (!entry)
            return FAIL(STATUS_USAGE, "%s: unknown key \"%s\"%s", path, key,
                        hint(arguments->command, key, "\"", "\"").text);
        if (strcmp(key, "config") == 0 || strcmp(key, "help") == 0)
            return FAIL(STATUS_USAGE, "%s: \"%s\" belongs on the command line", path, key);
        if (seen[entry - option_table])
            return FAIL(STATUS_USAGE, "%s: \"%s\" is given twice", path, key);
        seen[entry - option_table] = true;

        if (apply_config_value(arguments, entry, value) != STATUS_OK)
            return FAIL(STATUS_USAGE, "%s: \"%s\": %s", path, key, failure_text());
    }
    return STATUS_OK;
}

enum status arguments_parse(enum command command, char **words, struct arguments *arguments)
{
    *arguments = (struct arguments){.command = command};
    for (const struct option_entry *entry = option_table; entry->name; entry++)
        if (entry->preset && takes(command, entry))
            TRY(option_set(entry, entry->preset, &arguments->options));

    TRY(parse_words(arguments, words));
    if (arguments->options.config[0] && !arguments->options.help) {
        cJSON *config = NULL;
        TRY(json_read_file(arguments->options.config, CONFIG_LIMIT_BYTES, &config));
        enum status status = apply_config(arguments, arguments->options.config, config);
        cJSON_Delete(config);
        TRY(status);
    }

    return arguments_check(arguments);
}

enum status arguments_check(const struct arguments *arguments)
{
    if (arguments->options.devices[0] && arguments->options.backend == BACKEND_CPU)
        return FAIL(STATUS_USAGE, "--devices names GPUs, and --backend cpu uses none");
    return STATUS_OK;
}

void arguments_free(struct arguments *arguments)
{
    for (int i = 0; i < OPTIONS_MAX; i++) {
        free(arguments->given[i]);
        arguments->given[i] = NULL;
    }
    free(arguments->rest);
    arguments->rest = NULL;
}

cJSON *arguments_echo(const struct arguments *arguments)
{
    cJSON *echo = cJSON_CreateObject();
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        const char *given = arguments->given[entry - option_table];
        if (takes(arguments->command, entry) && can_be_repeated(entry) && (given || entry->preset))
            json_add_text(echo, entry->name, given ? given : entry->preset);
    }
    return echo;
}
