#include "shared/base/json.h"

#include <limits.h>
#include <math.h>
#include <obstack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/json_syntax.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { POOL_CHUNK_BYTES = 1 << 16 };

static _Thread_local const char *being_read;
static _Thread_local struct obstack *pool_in_use;

static void *allocate_or_exit(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory && being_read) {
        log_message("not enough memory to read %s", being_read);
        _exit(STATUS_ENVIRONMENT);
    }
    return allocated(memory);
}

static void *allocate_for_tree(size_t bytes)
{
    return pool_in_use ? obstack_alloc(pool_in_use, (int)bytes) : allocate_or_exit(bytes);
}

static void free_for_tree(void *memory)
{
    if (!pool_in_use)
        free(memory);
}

void json_exit_without_memory(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate_for_tree, .free_fn = free_for_tree});
}

struct obstack *json_pool_make(void)
{
    struct obstack *pool = allocate(1, sizeof *pool);
    obstack_specify_allocation(pool, POOL_CHUNK_BYTES, 0, allocate_or_exit, free);
    return pool;
}

void json_pool_use(struct obstack *pool)
{
    pool_in_use = pool;
}

void json_pool_free(struct obstack *pool)
{
    obstack_free(pool, NULL);
    free(pool);
}

enum status json_parse(const char *name, const char *text, cJSON **root)
{
    if (!text[strspn(text, " \t\r\n")])
        return FAIL(STATUS_USAGE, "%s is empty", name);
    TRY(json_check_syntax(name, text));
    being_read = name;
    *root = cJSON_Parse(text);
    being_read = NULL;
    return *root ? STATUS_OK : FAIL(STATUS_ENVIRONMENT, "not enough memory to read %s", name);
}

enum status json_read_file(const char *path, size_t limit_bytes, cJSON **root)
{
    char *text = NULL;
    TRY(file_read_text(path, limit_bytes, &text));
    enum status status = json_parse(path, text, root);
    free(text);
    return status;
}

static cJSON *add(cJSON *parent, const char *key, cJSON *item)
{
    if (key)
        cJSON_AddItemToObject(parent, key, item);
    else
        cJSON_AddItemToArray(parent, item);
    return item;
}

cJSON *json_add_object(cJSON *parent, const char *key)
{
    return add(parent, key, cJSON_CreateObject());
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    cJSON *item = add(parent, key, text && *text ? cJSON_CreateString(text) : cJSON_CreateNull());
    if (cJSON_IsString(item))
        text_make_utf8(item->valuestring);
}

void json_add_count(cJSON *parent, const char *key, long long count)
{
    add(parent, key, cJSON_CreateNumber((double)count));
}

void json_add_figure(cJSON *parent, const char *key, double figure)
{
    char digits[32];
    TEXT_SET(digits, "%.6g", figure);
    add(parent, key,
        isfinite(figure) ? cJSON_CreateNumber(strtod(digits, NULL)) : cJSON_CreateNull());
}

cJSON *json_member(const cJSON *object, const char *key)
{
    /* Judging spends much of its time here, and most keys differ in their first letter. */
    cJSON *member = key && cJSON_IsObject(object) ? object->child : NULL;
    for (; member && member->string; member = member->next)
        if (member->string[0] == key[0] && strcmp(member->string, key) == 0)
            return member;
    return NULL;
}

const char *json_text(const cJSON *object, const char *key)
{
    const char *text = cJSON_GetStringValue(json_member(object, key));
    return text ? text : "";
}

double json_number(const cJSON *object, const char *key)
{
    const cJSON *item = json_member(object, key);
    return item && cJSON_IsNumber(item) ? item->valuedouble : NAN;
}

int json_int(const cJSON *object, const char *key)
{
    double number = json_number(object, key);
    return fabs(number) <= INT_MAX ? (int)number : 0;
}

bool json_is(const cJSON *object, const char *key, const char *text)
{
    return strcmp(json_text(object, key), text) == 0;
}

bool json_agree(const cJSON *a, const cJSON *b, const char *key)
{
    const cJSON *x = json_member(a, key), *y = json_member(b, key);
    return (!x && !y) || cJSON_Compare(x, y, true);
}

static bool append_scalar(const cJSON *item, char *out, size_t size)
{
    if (cJSON_IsNumber(item))
        return text_append(out, size, "%.15g", item->valuedouble);
    if (cJSON_IsBool(item))
        return text_append(out, size, "%s", cJSON_IsTrue(item) ? "true" : "false");
    return cJSON_IsString(item) && text_append(out, size, "%s", item->valuestring);
}

bool json_as_typed(const cJSON *value, char *out, size_t size)
{
    out[0] = '\0';
    if (!cJSON_IsArray(value))
        return value && append_scalar(value, out, size);
    for (const cJSON *item = value->child; item; item = item->next)
        if (!append_scalar(item, out, size) || (item->next && !text_append(out, size, ",")))
            return false;
    return true;
}

void json_write(const cJSON *root, FILE *out)
{
    char *text = cJSON_Print(root);
    if (text)
        fprintf(out, "%s\n", text);
    cJSON_free(text);
}

void json_print(const cJSON *root)
{
    json_write(root, stdout);
}
