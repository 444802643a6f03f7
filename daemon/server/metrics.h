/* metrics.h - the answer to GET /metrics, in Prometheus's text format.
 *
 * The set of series is bounded: only a few variants' names come from what clients have sent.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_METRICS_H
#define HS_DAEMON_METRICS_H

#include "daemon/http/http.h"
#include "daemon/server/repository.h"

/* `strays` counts the requests that reached no model. */
hs_reply hs_reply_metrics(const hs_repository *repository, const hs_stats *strays, hs_http_load http,
                          double start_seconds);

#endif
