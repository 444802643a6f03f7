/* notify.h - tells systemd how the service is doing. Under any other supervisor it does nothing. */
#ifndef HS_DAEMON_NOTIFY_H
#define HS_DAEMON_NOTIFY_H

#include "hotshape/base.h"

/* Whether a supervisor is listening for notifications. */
bool hs_notify_is_heard(void);
/* Sends a notification in the form that sd_notify takes, such as "READY=1". */
void hs_notify(const char *format, ...) HS_PRINTF(1, 2);
/* Returns how long systemd waits for "WATCHDOG=1" before it kills the process, or 0 if it has no watchdog. */
uint64_t hs_notify_watchdog_ns(void);

#endif
