/* alarm.h - sets a flag after a time, for work that has no event loop to do so.
 *
 * Ownership: the flag is borrowed until hs_alarm_end returns.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_ALARM_H
#define HS_DAEMON_ALARM_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "hotshape/base.h"

typedef struct hs_alarm {
    atomic_bool *flag;
    uint64_t due_ns;
    sem_t ended;
    pthread_t thread;
} hs_alarm;

hs_status hs_alarm_set(hs_alarm *alarm, double seconds, atomic_bool *flag, hs_error *err);
/* Ends an alarm, which must have been set. Returns whether its time had come. */
bool hs_alarm_end(hs_alarm *alarm);

#endif
