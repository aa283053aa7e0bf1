/* The table of causes as docs/causes.md. */
#include <stdio.h>
#include <string.h>

#include "rank/manual/pages.h"
#include "shared/base/failure.h"

enum { CODE_LIMIT = 1000 }; /* every library's error codes are below this */

static const char *const library_titles[] = {[LIBRARY_CUDA] = "CUDA",
                                             [LIBRARY_NCCL] = "NCCL",
                                             [LIBRARY_CUBLAS] = "cuBLAS",
                                             [LIBRARY_NVML] = "NVML"};

static const char *const proof_titles[] = {[PROOF_COMPARISON] = "comparison",
                                           [PROOF_REPORTED] = "reported",
                                           [PROOF_BY_NATURE] = "nature",
                                           [PROOF_NEVER] = "none"};

/* Next steps hold shell commands, whose signs Markdown would take for its own. */
static void put_cell(const char *text)
{
    for (; *text; text++) {
        if (strchr("|*<$", *text))
            putchar('\\');
        putchar(*text);
    }
    fputs(" | ", stdout);
}

/* "CUDA 98, 209; NVML 18", or "any other CUDA code". */
static void put_codes(enum cause cause)
{
    const char *separator = "";
    for (int library = LIBRARY_NONE + 1; library < COUNT_OF(library_titles); library++) {
        if (failure_of_code(library, CODE_LIMIT).cause == cause) {
            printf("%sany other %s code", separator, library_titles[library]);
            separator = "; ";
            continue;
        }
        int count = 0;
        for (int code = 1; code < CODE_LIMIT; code++) {
            if (failure_of_code(library, code).cause != cause)
                continue;
            if (count++ == 0)
                printf("%s%s %d", separator, library_titles[library], code);
            else
                printf(", %d", code);
            separator = "; ";
        }
    }
}

void write_causes_page(void)
{
    puts(
        "# Causes\n\n" WRITTEN_FROM "the table of causes.\n\n"
        "`doctor`, `accept` and a failed result name what is wrong by one of these causes. Its "
        "party says\nwhose fault it is, and so how far it counts in [a node's "
        "verdict](verdicts.md).\n\n"
        "| Party | The fault lies in | At worst the node is |\n|---|---|---|\n"
        "| `hardware` | a GPU, a link, a port or a cable | FAIL |\n"
        "| `setup` | the node's driver, libraries or settings | FAIL |\n"
        "| `job` | how the job was started, or what it was given | UNTESTED |\n"
        "| `build` | this build of gpubench | UNTESTED |\n"
        "| `other-user` | another process on the node | UNTESTED |\n\n"
        "An UNTESTED node is never in `--failed-nodes`. Tolerable means that the criteria's "
        "`tolerate` may name\nthe cause, which makes it a warning.\n\n"
        "| Proof | A cause of the hardware or the set-up fails a node |\n|---|---|\n"
        "| nature | always |\n"
        "| reported | unless over three quarters of the other comparable nodes have it too |\n"
        "| comparison | if comparable nodes do not have it; on a lone node, if another of its GPUs "
        "does not |\n"
        "| none | never |\n\n"
        "| Cause | Party | Proof | Tolerable | Meaning | Next step | Error codes |\n"
        "|---|---|---|---|---|---|---|");
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        const struct cause_row *row = &causes[cause];
        printf("| `%s` | %s | %s | %s | ", row->name, party_names[row->party],
               proof_titles[cause_is_nodes_fault(cause) ? row->proof : PROOF_NEVER],
               row->tolerable ? "yes" : "no");
        put_cell(row->meaning);
        put_cell(row->next_step);
        put_codes(cause);
        puts(" |");
    }
}
