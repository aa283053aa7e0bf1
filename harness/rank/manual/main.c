/* gpubench-manual PAGE FILE: writes a part of the manual from the program's own tables. The build
 * runs it; it is not installed. */
#include <stdio.h>
#include <string.h>

#include "rank/manual/pages.h"
#include "shared/base/log.h"
#include "shared/base/status.h"

static const struct page {
    const char *name;
    void (*write)(void);
} pages[] = {{"man", write_man},
             {"bash", write_bash},
             {"options", write_options_page},
             {"causes", write_causes_page},
             {"gpus", write_gpus_page}};

static enum status write_file(const struct page *page, const char *path)
{
    if (freopen(path, "w", stdout)) {
        page->write();
        if (fclose(stdout) == 0)
            return STATUS_OK;
    }
    log_message("cannot write %s", path);
    return STATUS_ENVIRONMENT;
}

int main(int argc, char **argv)
{
    for (int i = 0; argc == 3 && i < COUNT_OF(pages); i++)
        if (strcmp(argv[1], pages[i].name) == 0)
            return write_file(&pages[i], argv[2]);
    log_message("usage: gpubench-manual man|bash|options|causes|gpus FILE");
    return STATUS_USAGE;
}
