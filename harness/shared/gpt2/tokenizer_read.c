/* From Hugging Face's files to a tokenizer's tables. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/index.h"
#include "shared/base/text.h"
#include "shared/gpt2/tokenizer.h"

#define END_OF_TEXT "<|endoftext|>"

struct reading {
    struct tokenizer *tokenizer;
    const struct tokenizer_files *files;
    cJSON *trees[TOKENIZER_FILE_COUNT];
    struct json_index vocabulary;
    enum tokenizer_file at; /* the one that a failure is about */
};

/* The settings that would change the tokens, each with GPT-2's value. Absent or null will do too.
 */
static const char plain_tokenizer[] =
    "{\"normalizer\": null, \"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": "
    "false, \"use_regex\": true}, \"model\": {\"type\": \"BPE\", \"dropout\": 0, "
    "\"continuing_subword_prefix\": \"\", \"end_of_word_suffix\": \"\", \"ignore_merges\": false}}";
static const char plain_config[] = "{\"add_prefix_space\": false, \"split_special_tokens\": false}";
static const char plain_added_token[] =
    "{\"lstrip\": false, \"rstrip\": false, \"single_word\": false}";

static enum status check_setting(const cJSON *given, const cJSON *wanted, const char *section)
{
    const cJSON *value = json_member(given, wanted->string);
    char text[32] = "";
    if (!value || cJSON_IsNull(value) || cJSON_Compare(value, wanted, true))
        return STATUS_OK;
    cJSON_PrintPreallocated((cJSON *)wanted, text, sizeof text, false);
    return FAIL(STATUS_USAGE, "it is not GPT-2's byte-level BPE, in which %s%s%s is %s", section,
                *section ? "." : "", wanted->string, text);
}

static enum status check_settings(const cJSON *given, const cJSON *plain)
{
    const cJSON *wanted = NULL, *inner = NULL;
    cJSON_ArrayForEach (wanted, plain) {
        if (!cJSON_IsObject(wanted))
            TRY(check_setting(given, wanted, ""));
        cJSON_ArrayForEach (inner, wanted)
            TRY(check_setting(json_member(given, wanted->string), inner, wanted->string));
    }
    return STATUS_OK;
}

static enum status check_plain(const cJSON *given, const char *plain_text)
{
    cJSON *plain = cJSON_Parse(plain_text);
    const enum status status = check_settings(given, plain);
    cJSON_Delete(plain);
    return status;
}

/* The files write each byte as one visible character. The visible ones of Latin-1 stand for
 * themselves, and the other 68 bytes are U+0100 and up, in order. Gives -1 for any other. */
static int byte_of(unsigned character)
{
    if ((character >= '!' && character <= '~') ||
        (character >= 0xa1 && character <= 0xff && character != 0xad))
        return (int)character;
    if (character >= 0x100 && character <= 0x120)
        return (int)character - 0x100;
    if (character >= 0x121 && character <= 0x142)
        return (int)character - 0x121 + 0x7f;
    return character == 0x143 ? 0xad : -1;
}

/* A token that is not written so, as special ones may not be, stands for its own text. */
static struct spelling spell(const char *written, bool *of_bytes)
{
    struct spelling spelling = {.bytes = duplicate(written)};
    for (const unsigned char *c = (const unsigned char *)written; *c;) {
        const bool two_bytes = (c[0] & 0xe0) == 0xc0 && (c[1] & 0xc0) == 0x80;
        const unsigned alone = c[0] < 0x80 ? c[0] : 0;
        const int byte = byte_of(two_bytes ? (c[0] & 0x1fU) << 6 | (c[1] & 0x3fU) : alone);
        if (byte < 0) {
            free(spelling.bytes);
            *of_bytes = false;
            return (struct spelling){duplicate(written), strlen(written)};
        }
        spelling.bytes[spelling.length++] = (char)byte;
        c += two_bytes ? 2 : 1;
    }
    *of_bytes = true;
    return spelling;
}

static enum status make_room(struct tokenizer *t, const char *token, double id)
{
    if (!(id >= 0 && id < VOCABULARY_MAX && id == floor(id)))
        return FAIL(STATUS_USAGE, "the id of \"%.40s\" is not a whole number below %d", token,
                    VOCABULARY_MAX);
    for (; t->size <= id; t->size++) {
        t->spellings = grow_array(t->spellings, t->size, sizeof *t->spellings);
        t->spellings[t->size] = (struct spelling){0};
    }
    return STATUS_OK;
}

static enum status read_vocabulary(struct reading *r, const cJSON *vocabulary)
{
    struct tokenizer *t = r->tokenizer;
    const cJSON *entry = NULL;
    if (!cJSON_IsObject(vocabulary) || !vocabulary->child)
        return FAIL(STATUS_USAGE, "it has no vocabulary, which is an object of tokens and ids");
    cJSON_ArrayForEach (entry, vocabulary) {
        bool of_bytes = false;
        TRY(make_room(t, entry->string, cJSON_GetNumberValue(entry)));
        struct spelling *spelling = &t->spellings[entry->valueint];
        if (spelling->bytes)
            return FAIL(STATUS_USAGE, "two tokens have the id %d", entry->valueint);
        *spelling = spell(entry->string, &of_bytes);
        if (of_bytes && spelling->length == 1)
            t->byte_tokens[(unsigned char)spelling->bytes[0]] = entry->valueint;
        else
            t->unreachable++; /* until a merge makes it */
    }
    r->vocabulary = json_index_make(vocabulary, NULL);
    return STATUS_OK;
}

static int32_t id_of(const struct reading *r, const char *token)
{
    const cJSON *entry = json_index_find(&r->vocabulary, token);
    return entry ? entry->valueint : NO_TOKEN;
}

static enum status add_merge(struct reading *r, const char *left, const char *right)
{
    const size_t size = strlen(left) + strlen(right) + 1;
    char *both = allocate(size, 1);
    text_format(both, size, "%s%s", left, right);
    const int32_t ids[] = {id_of(r, left), id_of(r, right), id_of(r, both)};
    free(both);
    if (ids[0] == NO_TOKEN || ids[1] == NO_TOKEN || ids[2] == NO_TOKEN)
        return FAIL(STATUS_USAGE,
                    "the merge \"%.40s %.40s\" has a token that is not in the vocabulary", left,
                    right);
    bpe_add_merge(r->tokenizer->bpe, ids[0], ids[1], ids[2]);
    r->tokenizer->unreachable--;
    return STATUS_OK;
}

/* Cuts the line at its space. */
static enum status add_merge_line(struct reading *r, char *line)
{
    char *space = strchr(line, ' ');
    if (!space || strchr(space + 1, ' '))
        return FAIL(STATUS_USAGE, "the merge \"%.80s\" is not two tokens with a space between them",
                    line);
    *space = '\0';
    return add_merge(r, line, space + 1);
}

static enum status read_merge_list(struct reading *r, const cJSON *merges)
{
    const cJSON *merge = NULL;
    if (!cJSON_IsArray(merges))
        return FAIL(STATUS_USAGE, "it is not GPT-2's byte-level BPE: it has no merges");
    r->tokenizer->bpe = bpe_make((size_t)cJSON_GetArraySize(merges));
    cJSON_ArrayForEach (merge, merges) {
        const char *left = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 0)),
                   *right = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 1));
        if (cJSON_IsString(merge)) /* before version 0.20 of tokenizers */
            TRY(add_merge_line(r, merge->valuestring));
        else if (left && right && cJSON_GetArraySize(merge) == 2)
            TRY(add_merge(r, left, right));
        else
            return FAIL(STATUS_USAGE, "a merge is not a pair of tokens");
    }
    return STATUS_OK;
}

static enum status read_merge_lines(struct reading *r, const char *text)
{
    size_t lines = 1;
    for (const char *c = text; *c; c++)
        lines += *c == '\n';
    r->tokenizer->bpe = bpe_make(lines);
    char *copy = duplicate(text), *rest = copy;
    enum status status = STATUS_OK;
    for (char *line; status == STATUS_OK && (line = strsep(&rest, "\n"));) {
        line = text_trim(line);
        if (*line && !text_starts(line, "#version"))
            status = add_merge_line(r, line);
    }
    free(copy);
    return status;
}

/* The id of an added token, or NO_TOKEN. */
static int32_t added_id(const struct tokenizer *t, const char *content)
{
    const struct token_list *added = &t->added[(unsigned char)*content];
    for (size_t i = 0; i < added->count; i++)
        if (strcmp(t->spellings[added->ids[i]].bytes, content) == 0)
            return added->ids[i];
    return NO_TOKEN;
}

/* With NaN for its id, it takes the one that it has in the vocabulary, or the next free one. */
static enum status add_token(struct reading *r, const char *content, double id)
{
    struct tokenizer *t = r->tokenizer;
    if (!*content || added_id(t, content) != NO_TOKEN)
        return STATUS_OK;
    if (strlen(content) > ADDED_TOKEN_BYTES_MAX)
        return FAIL(STATUS_USAGE, "an added token is longer than %d bytes", ADDED_TOKEN_BYTES_MAX);
    const int32_t known = id_of(r, content);
    if (known != NO_TOKEN)
        id = known;
    else if (isnan(id))
        id = t->size;
    TRY(make_room(t, content, id));
    struct spelling *spelling = &t->spellings[(int)id];
    if (spelling->bytes && known == NO_TOKEN)
        return FAIL(STATUS_USAGE, "two tokens have the id %.0f", id);
    if (known != NO_TOKEN && spelling->length == 1 && spelling->bytes[0] != *content)
        return FAIL(STATUS_USAGE, "the added token \"%s\" is the name of a byte", content);
    t->unreachable -= known != NO_TOKEN;
    free(spelling->bytes);
    *spelling = (struct spelling){duplicate(content), strlen(content)};
    token_list_add(&t->added[(unsigned char)*content], (int32_t)id);
    return STATUS_OK;
}

/* A token is written as its text, or as an object with that as "content". */
static const char *content_of(const cJSON *token)
{
    return cJSON_IsString(token) ? token->valuestring : json_text(token, "content");
}

static enum status add_described(struct reading *r, const cJSON *token, double id)
{
    if (check_plain(token, plain_added_token) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s for every added token; it is not for \"%.40s\"",
                    failure_text(), content_of(token));
    return add_token(r, content_of(token), id);
}

static enum status read_numbered_tokens(struct reading *r)
{
    const cJSON *token = NULL;
    r->at = TOKENIZER_JSON;
    cJSON_ArrayForEach (token, json_member(r->trees[r->at], "added_tokens"))
        TRY(add_described(r, token, json_number(token, "id")));
    r->at = TOKENIZER_CONFIG;
    cJSON_ArrayForEach (token, json_member(r->trees[r->at], "added_tokens_decoder"))
        TRY(add_described(r, token, token->string ? strtod(token->string, NULL) : NAN));
    r->at = TOKENIZER_ADDED_TOKENS;
    cJSON_ArrayForEach (token, r->trees[r->at])
        TRY(add_token(r, token->string, cJSON_GetNumberValue(token)));
    return STATUS_OK;
}

/* The entry for a role such as "eos_token", or NULL. */
static const cJSON *find_role(struct reading *r, const char *role)
{
    r->at = json_member(r->trees[TOKENIZER_SPECIAL_TOKENS], role) ? TOKENIZER_SPECIAL_TOKENS
                                                                  : TOKENIZER_CONFIG;
    return json_member(r->trees[r->at], role);
}

/* As transformers does, this adds <|endoftext|> even to a tokenizer that lacks it, unless the files
 * give its roles to other tokens. */
static enum status read_special_tokens(struct reading *r)
{
    static const struct {
        const char *key, *usual;
        enum token_role role; /* ROLE_COUNT for none */
    } roles[] = {{"bos_token", END_OF_TEXT, ROLE_BEGIN}, {"eos_token", END_OF_TEXT, ROLE_END},
                 {"unk_token", END_OF_TEXT, ROLE_COUNT}, {"sep_token", "", ROLE_COUNT},
                 {"pad_token", "", ROLE_PADDING},        {"cls_token", "", ROLE_COUNT},
                 {"mask_token", "", ROLE_COUNT}};
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    const cJSON *token = NULL;
    for (int i = 0; i < COUNT_OF(roles); i++) {
        token = find_role(r, roles[i].key);
        TRY(token ? add_described(r, token, NAN) : add_token(r, roles[i].usual, NAN));
        if (roles[i].role < ROLE_COUNT)
            r->tokenizer->role_tokens[roles[i].role] =
                added_id(r->tokenizer, token ? content_of(token) : roles[i].usual);
    }
    for (int i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *list = find_role(r, lists[i]);
        cJSON_ArrayForEach (token, list)
            TRY(add_described(r, token, NAN));
    }
    return STATUS_OK;
}

static enum status read_model(struct reading *r)
{
    const cJSON *whole = r->trees[TOKENIZER_JSON], *model = json_member(whole, "model");
    r->at = whole ? TOKENIZER_JSON : TOKENIZER_VOCAB;
    if (!whole) {
        TRY(read_vocabulary(r, r->trees[TOKENIZER_VOCAB]));
        r->at = TOKENIZER_MERGES;
        return read_merge_lines(r, r->files->texts[TOKENIZER_MERGES]);
    }
    TRY(check_plain(whole, plain_tokenizer));
    if (!json_is(json_member(whole, "pre_tokenizer"), "type", "ByteLevel"))
        return FAIL(STATUS_USAGE, "it is not GPT-2's byte-level BPE: it has no pre_tokenizer");
    TRY(read_vocabulary(r, json_member(model, "vocab")));
    return read_merge_list(r, json_member(model, "merges"));
}

static enum status read_tables(struct reading *r)
{
    TRY(read_model(r));
    r->at = TOKENIZER_CONFIG;
    TRY(check_plain(r->trees[TOKENIZER_CONFIG], plain_config));
    TRY(read_numbered_tokens(r));
    return read_special_tokens(r);
}

static enum status read_files(struct reading *r)
{
    const struct tokenizer_files *files = r->files;
    const bool whole = files->texts[TOKENIZER_JSON] != NULL;
    if (!whole && !(files->texts[TOKENIZER_VOCAB] && files->texts[TOKENIZER_MERGES]))
        return FAIL(STATUS_USAGE,
                    "%s has no whole tokenizer: that takes tokenizer.json, or both vocab.json and "
                    "merges.txt",
                    files->folder);
    for (int i = 0; i < TOKENIZER_CHAT_TEMPLATE; i++) {
        char path[PATH_MAX];
        TEXT_SET(path, "%s/%s", files->folder, tokenizer_file_names[i]);
        if (!files->texts[i] || i == TOKENIZER_MERGES || (whole && i == TOKENIZER_VOCAB))
            continue;
        TRY(json_parse(path, files->texts[i], &r->trees[i]));
        if (!cJSON_IsObject(r->trees[i]))
            return FAIL(STATUS_USAGE, "%s is not a JSON object", path);
    }
    if (read_tables(r) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s/%s: %s", files->folder, tokenizer_file_names[r->at],
                    failure_text());
    return STATUS_OK;
}

enum status tokenizer_open(struct tokenizer *t, const struct tokenizer_files *files)
{
    struct reading reading = {.tokenizer = t, .files = files};
    *t = (struct tokenizer){0};
    for (int i = 0; i < COUNT_OF(t->byte_tokens); i++)
        t->byte_tokens[i] = NO_TOKEN;
    const enum status status = read_files(&reading);
    json_index_free(&reading.vocabulary);
    for (int i = 0; i < TOKENIZER_FILE_COUNT; i++)
        cJSON_Delete(reading.trees[i]);
    return status == STATUS_OK ? splitter_open(&t->splitter) : status;
}
