/* alarm.h - sets a flag after a time, or when a watched file changes, for work that has no event loop to do
 * so.
 *
 * Ownership: the flag and the watch are borrowed until hs_alarm_end returns.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_ALARM_H
#define HS_DAEMON_ALARM_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "daemon/system/watch.h"

typedef struct hs_alarm {
    atomic_bool *flag;
    const hs_watch *watch;
    uint64_t due_ns;
    sem_t ended;
    pthread_t thread;
} hs_alarm;

/* `watch` may be NULL. */
hs_status hs_alarm_set(hs_alarm *alarm, double seconds, const hs_watch *watch, atomic_bool *flag,
                       hs_error *err);
/* Ends an alarm, which must have been set. Returns whether its time had come. */
bool hs_alarm_end(hs_alarm *alarm);

#endif
