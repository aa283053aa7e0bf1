/* The texts here are those of the first release. They stay as they are when today's messages
 * change.
 *
 * A failed result's reason has a line for each of the first ranks, and then advice:
 *
 *   rank 2 on b, GPU 0000:1a:00.0 (GPU-e92a...): error in allreduce 64 KiB ... (NCCL error 2).
 *   Next: gpubench doctor on b. */
#include "pure/report/first_release.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/failure.h"
#include "shared/base/text.h"

#define CONFINED_TASKS_REMEDY "use srun --gpus-per-node=N --gpu-bind=none"
#define NONE_SOUND_REMARK "no rank's are sound"
#define EVALUATION_FAILURE "the evaluation loss is NaN or infinite"
#define SUSPECTS_ADVICE "A sound rank gets this error too when its peer fails"

/* The first "(CUDA error N)" or the like in the text; zeros if it has none. If ranks gave different
 * codes, one that points to NCCL's set-up goes before the others. */
static struct failure code_in(const char *text)
{
    static const char *const leads[] = {[LIBRARY_CUDA] = "(CUDA error ",
                                        [LIBRARY_NCCL] = "(NCCL error ",
                                        [LIBRARY_CUBLAS] = "(cuBLAS error ",
                                        [LIBRARY_NVML] = "(NVML error "};
    struct failure first = {0};
    for (const char *at = strchr(text, '('); at; at = strchr(at + 1, '(')) {
        for (enum vendor_library library = LIBRARY_CUDA; library <= LIBRARY_NVML; library++) {
            if (!text_starts(at, leads[library]))
                continue;
            const char *digits = at + strlen(leads[library]);
            const size_t length = strspn(digits, "0123456789");
            if (length == 0 || length > 9 || digits[length] != ')')
                continue;
            const struct failure found = failure_of_code(library, (int)strtol(digits, NULL, 10));
            if (found.cause == CAUSE_NCCL_SETUP)
                return found;
            if (!first.cause)
                first = found;
        }
    }
    return first;
}

static struct failure crash_in(const char *text)
{
    const struct failure coded = code_in(text);
    return coded.cause ? coded : (struct failure){.cause = CAUSE_CRASH};
}

/* `text` is the result's reason, or one line of it. */
static struct failure failure_in(const cJSON *result, const char *text)
{
    struct failure failure = crash_in(text);
    if (json_is(result, "status", "wrong"))
        failure = (struct failure){.cause = CAUSE_WRONG_RESULT};
    if (json_is(result, "status", "timeout"))
        failure = (struct failure){.cause = CAUSE_HANG};
    if (strstr(json_text(result, "reason"), CONFINED_TASKS_REMEDY))
        failure.cause = CAUSE_CONFINED_TASKS;
    return failure;
}

/* Leaves alone those of the failure's members that the object has. */
static void add_failure(cJSON *object, struct failure failure)
{
    cJSON *members = cJSON_CreateObject();
    const cJSON *member = NULL;
    failure_write(members, failure);
    cJSON_ArrayForEach (member, members)
        if (!json_member(object, member->string))
            cJSON_AddItemToObject(object, member->string, cJSON_Duplicate(member, false));
    cJSON_Delete(members);
}

/* Copies the reason from `start` to the end of that line, without the rank's name. */
static void copy_line(const char *reason, const char *start, char out[FAILURE_TEXT_MAX])
{
    const char *end = strchrnul(start, '\n'), *colon = strstr(start, ": ");
    if (text_starts(reason, "rank ") && colon && colon < end)
        start = colon + 2;
    text_format(out, FAILURE_TEXT_MAX, "%.*s", (int)(end - start), start);
}

/* The result does not yet have the members that it lacked. `what` is its first line. */
static void complete_blamed(const cJSON *result, const char *what, cJSON *blamed)
{
    const char *reason = json_text(result, "reason"), *uuid = json_text(blamed, "uuid");
    const char *own_line = *uuid ? strstr(reason, uuid) : NULL;
    char own[FAILURE_TEXT_MAX] = "";
    if (own_line)
        copy_line(reason, own_line, own);
    const bool only_suspected = !own_line && strstr(reason, SUSPECTS_ADVICE);
    if (!json_member(result, "cause") && !only_suspected)
        add_failure(blamed, failure_in(result, own_line ? own : reason));
    if (!json_member(result, "what") && !json_member(blamed, "what") && *own &&
        strcmp(own, what) != 0)
        json_add_text(blamed, "what", own);
}

static void complete_result(cJSON *result)
{
    if (json_member(result, "cause") && json_member(result, "what"))
        return;
    const char *reason = json_text(result, "reason");
    char what[FAILURE_TEXT_MAX];
    copy_line(reason, reason, what);
    if (!*what)
        TEXT_SET(what, "%s: %s.", json_text(result, "workload"), json_text(result, "status"));
    cJSON *blamed = NULL;
    cJSON_ArrayForEach (blamed, json_member(result, "blamed"))
        complete_blamed(result, what, blamed);
    if (!json_member(result, "cause"))
        add_failure(result, failure_in(result, reason));
    if (!json_member(result, "what"))
        json_add_text(result, "what", what);
}

/* Only for reports of the train command. In run and accept, NaN counts as a wrong result. */
static void mark_if_blown_up(cJSON *result)
{
    const char *reason = json_text(result, "reason");
    if (json_member(result, "cause") ||
        !(strstr(reason, NONE_SOUND_REMARK) || strstr(reason, EVALUATION_FAILURE)))
        return;
    const struct failure failure = {.cause = CAUSE_BLEW_UP};
    cJSON *blamed = NULL;
    cJSON_ArrayForEach (blamed, json_member(result, "blamed"))
        add_failure(blamed, failure);
    add_failure(result, failure);
}

/* An error about a rank starts "rank 1 on HOST, ". */
static void add_error_details(cJSON *report)
{
    cJSON *list = cJSON_AddArrayToObject(report, "error_details");
    const cJSON *error = NULL;
    cJSON_ArrayForEach (error, json_member(report, "errors")) {
        const char *text = error->valuestring, *on = strstr(text, " on ");
        char host[256] = "";
        if (on && text_starts(text, "rank ")) {
            const char *name = on + strlen(" on ");
            TEXT_SET(host, "%.*s", (int)strcspn(name, ","), name);
        }
        cJSON *details = json_add_object(list, NULL);
        json_add_text(details, "host", host);
        failure_write(details, crash_in(text));
    }
}

/* NULL if the text names none of the node's GPUs. */
static const char *pci_in(const char *text, const cJSON *node)
{
    const cJSON *gpu = NULL;
    cJSON_ArrayForEach (gpu, json_member(node, "gpus")) {
        const char *pci = json_text(gpu, "pci");
        if (*pci && strstr(text, pci))
            return pci;
    }
    return NULL;
}

/* Later releases always write "pci", so a finding that has it also has its code, if there is one.
 */
static void complete_finding(const cJSON *node, cJSON *finding)
{
    if (!cJSON_IsObject(finding) || json_member(finding, "pci"))
        return;
    const char *evidence = json_text(finding, "evidence");
    const struct failure coded = code_in(evidence);
    json_add_text(finding, "pci", pci_in(evidence, node));
    if (coded.cause)
        add_failure(finding, coded);
}

void first_release_add_members(cJSON *report)
{
    cJSON *result = NULL, *node = NULL, *finding = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        if (json_is(result, "status", "ok") || json_is(result, "status", "skipped"))
            continue;
        if (json_member(report, "training"))
            mark_if_blown_up(result);
        complete_result(result);
    }
    if (!json_member(report, "error_details"))
        add_error_details(report);
    cJSON_ArrayForEach (node, json_member(report, "nodes"))
        cJSON_ArrayForEach (finding, json_member(node, "findings"))
            complete_finding(node, finding);
}
