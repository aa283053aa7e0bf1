/* libFuzzer's entry, for the target that FUZZ_TARGET names. */
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (seed % 2 || size >= room)
        return LLVMFuzzerMutate(data, size, room);
    mutation_state = seed;
    data[size] = '\0';
    mutate((char *)data, room);
    return strlen((char *)data);
}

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
