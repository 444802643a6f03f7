/* notify.h - tells systemd how the service is doing. Under any other supervisor it does nothing. */
#ifndef HS_DAEMON_NOTIFY_H
#define HS_DAEMON_NOTIFY_H

#include "hotshape/base.h"

/* Whether anyone is listening. */
bool hs_notify_is_heard(void);
/* The text is as for sd_notify: "READY=1". */
void hs_notify(const char *format, ...) HS_PRINTF(1, 2);
/* How long systemd waits for "WATCHDOG=1" before it kills the process, or 0 if it does not. */
uint64_t hs_notify_watchdog_ns(void);

#endif
