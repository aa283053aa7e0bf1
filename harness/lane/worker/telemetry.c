#include "lane/worker/telemetry.h"

#include "shared/base/clock.h"

#define INTERVAL_SECONDS 0.25
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_GPU = 0, FIELD_POWER_INSTANT = 186 };

static int nvml_code;

static void open_nvml(void)
{
    nvml_code = nvml_open();
}

void monitor_open(struct monitor *monitor, const char *uuid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_nvml);
    if (nvml_code != 0 || NVML(DeviceGetHandleByUUID, uuid, &monitor->gpu) != 0)
        monitor->gpu = NULL;
}

/* Except on the A100 and older GPUs, nvmlDeviceGetPowerUsage averages over a second, which is
 * longer than a window. It is all that an older driver has. */
static unsigned milliwatts_now(nvml_handle gpu)
{
    struct nvml_field instant = {.id = FIELD_POWER_INSTANT};
    if (NVML(DeviceGetFieldValues, gpu, 1, &instant) == 0 && instant.code == 0)
        return instant.value.narrow;
    unsigned average = 0;
    (void)NVML(DeviceGetPowerUsage, gpu, &average);
    return average;
}

static struct telemetry ask(nvml_handle gpu)
{
    struct telemetry now = {.samples = 1, .milliwatts = milliwatts_now(gpu)};
    (void)NVML(DeviceGetClockInfo, gpu, CLOCK_SM, &now.sm_megahertz);
    (void)NVML(DeviceGetClockInfo, gpu, CLOCK_MEMORY, &now.memory_megahertz);
    (void)NVML(DeviceGetTemperature, gpu, SENSOR_GPU, &now.celsius);
    if (NVML(DeviceGetCurrentClocksEventReasons, gpu, &now.throttles) == NVML_NOT_FOUND)
        (void)NVML(DeviceGetCurrentClocksThrottleReasons, gpu, &now.throttles); /* its older name */
    return now;
}

static void *watch(void *argument)
{
    struct monitor *monitor = argument;
    for (double pause = monitor->seconds / 2;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until = clock_span((double)until.tv_sec + (double)until.tv_nsec * 1e-9 + pause);
        if (sem_timedwait(&monitor->stop, &until) == 0)
            return NULL;
        telemetry_merge(&monitor->seen, ask(monitor->gpu));
        pause = INTERVAL_SECONDS;
    }
}

void monitor_start(struct monitor *monitor, double seconds)
{
    monitor->seconds = seconds;
    monitor->seen = (struct telemetry){0};
    sem_init(&monitor->stop, 0, 0);
    monitor->running = monitor->gpu && pthread_create(&monitor->thread, NULL, watch, monitor) == 0;
}

struct telemetry monitor_stop(struct monitor *monitor)
{
    sem_post(&monitor->stop);
    if (monitor->running)
        pthread_join(monitor->thread, NULL);
    sem_destroy(&monitor->stop);
    return monitor->seen;
}
