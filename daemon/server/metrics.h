/* metrics.h - the answer to GET /metrics, in Prometheus's text format.
 *
 * Every label's value comes from the server, never from a client, so the set of series is bounded.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_METRICS_H
#define HS_DAEMON_METRICS_H

#include "daemon/server/repository.h"

/* `strays` counts the requests for models that do not exist. */
hs_reply hs_reply_metrics(const hs_repository *repository, const hs_stats *strays);

#endif
