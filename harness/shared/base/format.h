/* The formats that --format can name. */
#pragma once

enum format {
    FORMAT_TEXT, /* this one and JSON are each command's own */
    FORMAT_MARKDOWN,
    FORMAT_HTML,
    FORMAT_CSV,
    FORMAT_JUNIT,
    FORMAT_PROMETHEUS,
    FORMAT_JSON,
};
/* By enum value; ends with NULL. */
extern const char *const format_names[];

/* The format that a file's ending stands for, or `otherwise`. */
enum format format_of_path(const char *path, enum format otherwise);
