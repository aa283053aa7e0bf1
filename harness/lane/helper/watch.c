#include "shared/machine/watch.h"

#include "shared/base/socket.h"
#include "shared/machine/nvml.h"
#include "shared/machine/survey.h"

#define POLL_SECONDS 0.25
enum { XID_EVENTS = 8, EVENTS_AT_ONCE = 256 };
enum { ECC_CORRECTED = 0, ECC_UNCORRECTED = 1, ECC_VOLATILE = 0 };

/* Each generation of NVLink is asked in its own way: by a counter's number up to Ampere, by one set
 * of fields on Hopper, and by another from Blackwell on. */
static const struct {
    enum gpu_counter counter;
    unsigned field;
    int number; /* -1 for none */
} link_counters[] = {
    {.counter = COUNTER_NVLINK_REPLAYS, .field = FIELD_NVLINK_REPLAYS, .number = 0},
    {.counter = COUNTER_NVLINK_RECOVERIES, .field = FIELD_NVLINK_RECOVERIES, .number = 1},
    {.counter = COUNTER_NVLINK_ERRORS, .field = FIELD_NVLINK_CRC_ERRORS, .number = 3},
    {.counter = COUNTER_NVLINK_ERRORS, .field = FIELD_NVLINK5_RECEIVE_ERRORS, .number = -1},
    {.counter = COUNTER_NVLINK_RECOVERIES, .field = FIELD_NVLINK5_RECOVERIES, .number = -1},
};

enum { LINK_COUNTERS = COUNT_OF(link_counters) };

/* One for each of NVML's counters. Several may add up to one enum gpu_counter. */
enum {
    READING_ECC_UNCORRECTED,
    READING_ECC_CORRECTED,
    READING_PCIE_REPLAYS,
    READING_FIRST_NVLINK,
    READINGS = READING_FIRST_NVLINK + NVLINKS_MAX * LINK_COUNTERS
};

/* Each counter is tracked separately, so that a reset of one does not hide another's rise. */
struct readings {
    nvml_handle handle;
    bool known[READINGS];
    unsigned long long latest[READINGS];
};

static void add_rise(struct readings *gpu, int reading, unsigned long long value, int64_t *rise)
{
    *rise = *rise < 0 ? 0 : *rise;
    if (gpu->known[reading] && value > gpu->latest[reading])
        *rise += (int64_t)(value - gpu->latest[reading]);
    gpu->known[reading] = true;
    gpu->latest[reading] = value;
}

static void read_nvlink(struct readings *gpu, unsigned link, struct watched_gpu *out)
{
    struct nvml_field fields[LINK_COUNTERS];
    for (int i = 0; i < LINK_COUNTERS; i++)
        fields[i] = (struct nvml_field){.id = link_counters[i].field, .scope = link};
    const int failed = NVML(DeviceGetFieldValues, gpu->handle, LINK_COUNTERS, fields);
    for (int i = 0; i < LINK_COUNTERS; i++) {
        unsigned long long value = 0;
        bool known = !failed && nvml_field_value(&fields[i], &value);
        if (!known && link_counters[i].number >= 0)
            known = NVML(DeviceGetNvLinkErrorCounter, gpu->handle, link, link_counters[i].number,
                         &value) == 0;
        if (known)
            add_rise(gpu, READING_FIRST_NVLINK + (int)link * LINK_COUNTERS + i, value,
                     &out->rises[link_counters[i].counter]);
    }
}

static void read_counters(struct readings *gpu, struct watched_gpu *out)
{
    unsigned long long errors = 0;
    unsigned replays = 0;
    if (NVML(DeviceGetTotalEccErrors, gpu->handle, ECC_UNCORRECTED, ECC_VOLATILE, &errors) == 0)
        add_rise(gpu, READING_ECC_UNCORRECTED, errors, &out->rises[COUNTER_ECC_UNCORRECTED]);
    if (NVML(DeviceGetTotalEccErrors, gpu->handle, ECC_CORRECTED, ECC_VOLATILE, &errors) == 0)
        add_rise(gpu, READING_ECC_CORRECTED, errors, &out->rises[COUNTER_ECC_CORRECTED]);
    if (NVML(DeviceGetPcieReplayCounter, gpu->handle, &replays) == 0)
        add_rise(gpu, READING_PCIE_REPLAYS, replays, &out->rises[COUNTER_PCIE_REPLAYS]);
    out->nvlinks = -1;
    for (unsigned link = 0; link < NVLINKS_MAX; link++) {
        int active = 0;
        if (NVML(DeviceGetNvLinkState, gpu->handle, link, &active) != 0)
            continue;
        out->nvlinks = (out->nvlinks < 0 ? 0 : out->nvlinks) + (active != 0);
        read_nvlink(gpu, link, out);
    }
    (void)NVML(DeviceGetEnforcedPowerLimit, gpu->handle, &out->limit_milliwatts);
    (void)NVML(DeviceGetPowerManagementDefaultLimit, gpu->handle, &out->default_milliwatts);
}

/* An idle link slows down, so only the most that it reaches says anything. */
static void look_at_pcie(nvml_handle handle, struct watched_gpu *out)
{
    unsigned generation = 0, width = 0;
    out->lost |= NVML(DeviceGetCurrPcieLinkWidth, handle, &width) == NVML_GPU_IS_LOST;
    (void)NVML(DeviceGetCurrPcieLinkGeneration, handle, &generation);
    out->generation = generation > out->generation ? generation : out->generation;
    out->width = width > out->width ? width : out->width;
}

static void keep_xid(struct watched_gpu *out, int code)
{
    for (int i = 0; i < out->xid_count; i++)
        if (out->xids[i] == code)
            return;
    if (out->xid_count < XIDS_MAX)
        out->xids[out->xid_count++] = code;
}

static void collect_xids(nvml_events events, const struct readings *gpus, int count,
                         struct watch_state *state)
{
    struct nvml_event event;
    for (int n = 0; events && n < EVENTS_AT_ONCE && NVML(EventSetWait_v2, events, &event, 0) == 0;
         n++)
        for (int i = 0; i < count; i++)
            if (event.type == XID_EVENTS && event.device == gpus[i].handle)
                keep_xid(&state->gpus[i], (int)event.data);
}

void watch_serve(int socket, char *const *uuids, int count)
{
    static struct watch_state state;
    static struct readings gpus[GPUS_MAX];
    nvml_events events = NULL;
    state.error = nvml_open();
    if (state.error)
        count = 0;
    else if (count > GPUS_MAX)
        count = GPUS_MAX;
    if (count && NVML(EventSetCreate, &events) != 0)
        events = NULL;
    for (int i = 0; i < count; i++) {
        struct watched_gpu *out = &state.gpus[i];
        for (int counter = 0; counter < GPU_COUNTERS; counter++)
            out->rises[counter] = -1;
        out->found = NVML(DeviceGetHandleByUUID, uuids[i], &gpus[i].handle) == 0;
        out->hears_xids = out->found && events &&
                          NVML(DeviceRegisterEvents, gpus[i].handle, XID_EVENTS, events) == 0;
    }
    for (;;) {
        char byte = 0;
        const bool asked = socket_ready(socket, POLL_SECONDS);
        if (asked && !socket_receive(socket, &byte, 1, NULL))
            return;
        collect_xids(events, gpus, count, &state);
        for (int i = 0; i < count; i++) {
            if (state.gpus[i].found)
                look_at_pcie(gpus[i].handle, &state.gpus[i]);
            if (state.gpus[i].found && asked)
                read_counters(&gpus[i], &state.gpus[i]);
        }
        if (asked)
            socket_send(socket, &state, sizeof state, -1);
    }
}
