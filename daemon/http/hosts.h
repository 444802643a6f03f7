/* hosts.h - keeps web pages from a listener that trusts whoever can reach it: one on loopback with no keys.
 *
 * A browser on this machine reaches it for any page. The page's request then has a foreign Origin or, if the
 * page has pointed a name of its own at 127.0.0.1, a foreign Host.
 *
 * Ownership: the configuration is borrowed.
 * Threads:   any. */
#ifndef HS_DAEMON_HOSTS_H
#define HS_DAEMON_HOSTS_H

#include "daemon/config/config.h"

typedef struct hs_hosts {
    const hs_config *config;
    hs_host_name machine;
} hs_hosts;

void hs_hosts_init(hs_hosts *hosts, const hs_config *config);
/* Takes the values of the two headers, or NULL for one that is absent. */
hs_status hs_hosts_check(const hs_hosts *hosts, const char *host, const char *origin, hs_error *err);

#endif
