#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/text.h"
#include "shared/machine/system.h"

/* Every fix that needs root acts on the driver, the GPU or the kernel, which a container shares. */
static const char *where_to_run(const char *fix)
{
    return strstr(fix, "sudo ") && system_in_container() ? "on the host, not in this container: "
                                                         : "";
}

void findings_add(struct findings *findings, enum severity severity, const char *cause,
                  const char *fix, const char *evidence_format, ...)
{
    findings->items =
        reallocate(findings->items, (size_t)findings->count + 1, sizeof *findings->items);
    struct finding *finding = &findings->items[findings->count++];
    memset(finding, 0, sizeof *finding); /* findings travel between ranks and are compared whole */
    finding->severity = severity;
    TEXT_SET(finding->cause, "%s", cause);
    TEXT_SET(finding->fix, "%s%s", where_to_run(fix), fix);
    va_list arguments;
    va_start(arguments, evidence_format);
    vsnprintf(finding->evidence, sizeof finding->evidence, evidence_format, arguments);
    va_end(arguments);
}

bool findings_have(const struct findings *findings, const char *cause)
{
    for (int i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].cause, cause) == 0)
            return true;
    return false;
}

int findings_at_least(const struct findings *findings, enum severity severity)
{
    int count = 0;
    for (int i = 0; i < findings->count; i++)
        count += findings->items[i].severity >= severity;
    return count;
}

void findings_describe(const struct findings *findings, enum severity severity, char *out,
                       size_t size)
{
    out[0] = '\0';
    for (int i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->severity >= severity)
            text_append(out, size, "%s%s.\nFix: %s", out[0] ? "\n" : "", finding->evidence,
                        finding->fix);
    }
}

void findings_free(struct findings *findings)
{
    free(findings->items);
    *findings = (struct findings){0};
}
