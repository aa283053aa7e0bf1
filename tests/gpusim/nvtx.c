/* A profiler in the place of Nsight: with NVTX_INJECTION64_PATH set to it, it prints every range.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "machine.h"

static int push(const char *name)
{
    sim_say("range %s", name);
    return 0;
}

static int pop(void)
{
    sim_say("end of range");
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)(void (*)(void))push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)(void (*)(void))pop;
    return 1;
}
