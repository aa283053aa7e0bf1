#include "pure/report/labels.h"

#include <string.h>

#include "shared/base/text.h"

enum status labels_add(struct labels *labels, const char *text)
{
    const int key_length = (int)strcspn(text, "=");
    struct label label;
    if (key_length == 0 || !text[key_length])
        return FAIL(STATUS_USAGE, "'%s' is not KEY=VALUE, as in ticket=OPS-12", text);
    if (!TEXT_SET(label.key, "%.*s", key_length, text))
        return FAIL(STATUS_USAGE, "the key is longer than %d bytes", LABEL_KEY_MAX - 1);
    if (!TEXT_SET(label.value, "%s", text + key_length + 1))
        return FAIL(STATUS_USAGE, "the value of %s is longer than %d bytes", label.key,
                    LABEL_VALUE_MAX - 1);
    text_make_one_line(label.key);
    text_make_one_line(label.value);

    int place = 0;
    while (place < labels->count && strcmp(labels->items[place].key, label.key) != 0)
        place++;
    if (place == LABELS_MAX)
        return FAIL(STATUS_USAGE, "a run takes at most %d labels", LABELS_MAX);
    labels->items[place] = label;
    labels->count += place == labels->count;
    return STATUS_OK;
}

void labels_write(const struct labels *labels, cJSON *parent)
{
    cJSON *out = json_member(parent, "labels");
    if (labels->count && !out)
        out = json_add_object(parent, "labels");
    for (const struct label *l = labels->items; l < labels->items + labels->count; l++) {
        cJSON_DeleteItemFromObjectCaseSensitive(out, l->key);
        cJSON_AddStringToObject(out, l->key, l->value);
    }
}

const cJSON *labels_of_report(const cJSON *report)
{
    const cJSON *labels = json_member(json_member(report, "run"), "labels");
    return cJSON_IsObject(labels) && labels->child ? labels : NULL;
}

bool label_is_valid(const cJSON *labels, const cJSON *label)
{
    return label->string && cJSON_IsString(label) && json_member(labels, label->string) == label;
}

char *labels_describe(const cJSON *labels)
{
    const cJSON *label = NULL;
    size_t size = 1;
    cJSON_ArrayForEach (label, labels)
        if (label_is_valid(labels, label))
            size += strlen(label->string) + strlen(label->valuestring) + strlen(", =");
    char *text = allocate(size, 1);
    cJSON_ArrayForEach (label, labels)
        if (label_is_valid(labels, label))
            text_append(text, size, "%s%s=%s", *text ? ", " : "", label->string,
                        label->valuestring);
    return text;
}
