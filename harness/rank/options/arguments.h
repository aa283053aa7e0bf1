/* The command line and --config. One table declares every option; parsing, --help and the report's
 * echo all read it. */
#pragma once

#include <stdio.h>

#include "rank/plan/options.h"
#include "shared/base/format.h"
#include "shared/base/json.h"

enum command {
    COMMAND_RUN,
    COMMAND_MAP,
    COMMAND_EXEC,
    COMMAND_DOCTOR,
    COMMAND_TRAIN,
    COMMAND_COMPARE,
    COMMAND_ACCEPT,
    COMMAND_REPORT,
    COMMAND_IMPORT,
    COMMAND_COUNT
};

enum option_kind {
    OPTION_FLAG,
    OPTION_WORD,  /* one of `words`, kept as its index */
    OPTION_WORDS, /* a list of them */
    OPTION_COUNT, /* from 1 to `most` */
    OPTION_INDEX, /* from 0 to `most` */
    OPTION_REAL,  /* the same, as a double */
    OPTION_COUNT_OR_AUTO,
    OPTION_COUNTS,
    OPTION_BYTES, /* from `least_bytes` upwards */
    OPTION_SIZES,
    OPTION_SHAPES,
    OPTION_SECONDS,
    OPTION_PERCENT,
    OPTION_MEMORY_LIMIT,
    OPTION_PATH,
    OPTION_TEXT,    /* one line, in a field of `most` bytes */
    OPTION_PROSE,   /* the same, but kept as typed, with its line feeds */
    OPTION_PATTERN, /* as OPTION_TEXT, and a regular expression with a group */
    OPTION_HOSTS,   /* the same, and a list of hosts */
    OPTION_LABEL,   /* KEY=VALUE; each use adds one */
    OPTION_DEVICES,
    OPTION_HEADING, /* for --help: it names the rows up to the next one, and no command takes it */
};

struct option_entry {
    const char *name;
    unsigned commands; /* a bit for each that takes it */
    enum option_kind kind;
    size_t offset;           /* in struct options */
    const char *placeholder; /* stands for the value in --help; NULL for a flag */
    const char *help;
    const char *preset;       /* the default, as it would be typed; NULL if it is worked out */
    const char *const *words; /* the choices; ends with NULL */
    const char *const *(*find_words)(void); /* for choices that are not a constant */
    int most, least_bytes;
    char letter; /* of the short form */
};

enum { OPTIONS_MAX = 160 };
/* Ends with an entry that has no name. */
extern const struct option_entry option_table[];

/* NULL if the command has no such option. */
const struct option_entry *option_named(enum command command, const char *name);
const char *const *option_words(const struct option_entry *entry);
/* Parses the text into the entry's field. */
enum status option_set(const struct option_entry *entry, const char *text, struct options *options);

struct arguments {
    enum command command;
    struct options options;
    char *given[OPTIONS_MAX];      /* as typed, by index in the table; NULL if absent */
    bool repeated[OPTIONS_MAX];    /* on the command line, where the last value counts */
    bool from_config[OPTIONS_MAX]; /* by the same index: true if --config gave it */
    char **rest;                   /* the operands, or the user's command; ends with NULL */
    bool options_ended;            /* by --, or for exec, by its command */
    char warning[96];              /* about an option that changes nothing, or "" */
};

/* `words` follow the command's name and end with NULL. Options may follow operands, except that
 * exec's end where its command starts; run's command comes after --. The command line wins over
 * --config. */
enum status arguments_parse(enum command command, char **words, struct arguments *arguments);
/* Refuses options that contradict each other. Parsing does this; do it again after suggestions. */
enum status arguments_check(const struct arguments *arguments);
/* As typed or as --config has it; NULL if it was not given. */
const char *arguments_given(const struct arguments *arguments, const char *name);
/* Sets an option as if it had been typed, unless it was. Passes over paths and unknown names. */
enum status arguments_suggest(struct arguments *arguments, const char *name, const char *text);
void arguments_free(struct arguments *arguments);
/* The options in force, in the form that --config reads. */
cJSON *arguments_echo(const struct arguments *arguments);
