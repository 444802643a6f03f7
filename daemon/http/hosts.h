/* hosts.h - stops web pages from using a loopback listener that has no keys, and so trusts every client.
 *
 * Any page that is open in a browser on this machine can reach such a listener. The page's request then has a
 * foreign Origin or, if the page has pointed a name of its own at 127.0.0.1 (DNS rebinding), a foreign Host.
 *
 * Ownership: the configuration is borrowed.
 * Threads:   any thread. */
#ifndef HS_DAEMON_HOSTS_H
#define HS_DAEMON_HOSTS_H

#include "daemon/config/config.h"

typedef struct hs_hosts {
    const hs_config *config;
    hs_host_name machine;
} hs_hosts;

void hs_hosts_init(hs_hosts *hosts, const hs_config *config);
/* Checks the values of the Host and Origin headers. Pass NULL for a header that is absent. */
hs_status hs_hosts_check(const hs_hosts *hosts, const char *host, const char *origin, hs_error *err);

#endif
