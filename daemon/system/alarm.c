#include "daemon/system/alarm.h"

#include <errno.h>
#include <string.h>

static void *wait_and_ring(void *context)
{
    hs_alarm *alarm = context;
    const struct timespec due = {(time_t)(alarm->due_ns / 1000000000), (long)(alarm->due_ns % 1000000000)};

    while (sem_clockwait(&alarm->ended, CLOCK_MONOTONIC, &due) != 0) {
        if (errno != EINTR) {
            *alarm->flag = true;
            break;
        }
    }
    return NULL;
}

hs_status hs_alarm_set(hs_alarm *alarm, double seconds, atomic_bool *flag, hs_error *err)
{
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
