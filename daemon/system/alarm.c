#include "daemon/system/alarm.h"

#include <string.h>

static bool has_file_changed(const hs_alarm *alarm)
{
    hs_watch copy = alarm->watch ? hs_watch_copy(alarm->watch) : (hs_watch){0};
    const bool has_changed = !copy.records.failed && hs_watch_has_changed(&copy, 0);

    hs_watch_free(&copy);
    return has_changed;
}

static void *wait_and_ring(void *context)
{
    const uint64_t between_looks_ns = 100000000;
    hs_alarm *alarm = context;

    do {
        const uint64_t ns = HS_MIN(alarm->due_ns, hs_now_ns() + between_looks_ns);

        if (sem_clockwait(&alarm->ended, CLOCK_MONOTONIC,
                          &(struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)}) == 0)
            return NULL;
    } while (hs_now_ns() < alarm->due_ns && !has_file_changed(alarm));
    *alarm->flag = true;
    return NULL;
}

hs_status hs_alarm_set(hs_alarm *alarm, double seconds, const hs_watch *watch, atomic_bool *flag,
                       hs_error *err)
{
    alarm->watch = watch;
    alarm->flag = flag;
    alarm->due_ns = hs_now_ns() + (uint64_t)(seconds * 1e9);
    sem_init(&alarm->ended, 0, 0);

    const int fault = pthread_create(&alarm->thread, NULL, wait_and_ring, alarm);

    if (fault == 0)
        return HS_OK;
    sem_destroy(&alarm->ended);
    return hs_fail(err, HS_NO_MEMORY, "out of memory or threads: %s", strerror(fault));
}

bool hs_alarm_end(hs_alarm *alarm)
{
    sem_post(&alarm->ended);
    pthread_join(alarm->thread, NULL);
    sem_destroy(&alarm->ended);
    return hs_now_ns() >= alarm->due_ns;
}
