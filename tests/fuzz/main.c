/* libFuzzer's entry, for the target that FUZZ_TARGET names. */
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    int i = 0;
    while (i < COUNT_OF(targets) && !(name && strcmp(targets[i].name, name) == 0))
        i++;
    PROMISE(i < COUNT_OF(targets));
    targets[i].take((const char *)data, size);
    return 0;
}
