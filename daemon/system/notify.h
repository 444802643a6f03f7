/* notify.h - tells systemd how the service is doing. Under any other supervisor it does nothing. */
#ifndef HS_DAEMON_NOTIFY_H
#define HS_DAEMON_NOTIFY_H

/* `state` is as for sd_notify: "READY=1". */
void hs_notify(const char *state);

#endif
