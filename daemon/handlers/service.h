/* service.h - the parts of a running server that the routes' handlers use.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_SERVICE_H
#define HS_DAEMON_SERVICE_H

#include "daemon/grpc/grpc.h"
#include "daemon/http/http.h"
#include "daemon/repository/reclaimer.h"
#include "daemon/repository/recovery.h"
#include "daemon/repository/updater.h"
#include "daemon/scheduling/liveness.h"
#include "daemon/scheduling/scheduler.h"

typedef struct hs_service {
    const hs_search *search;
    const hs_devices *devices;
    hs_credentials credentials;
    hs_network network;
    hs_http *http;
    hs_grpc *grpc; /* NULL if it is off */
    hs_grpc_counts grpc_counts;
    hs_repository repository;
    hs_updater updater;
    hs_residency residency;
    hs_recovery recovery;
    hs_reclaiming reclaiming;
    hs_scheduler scheduler;
    hs_liveness liveness;
    hs_task_queue indexing;
    size_t pending_reports;
    hs_task_queue searches; /* for finding the model that a large body names */
    size_t pending_searches;
    hs_stats unattributed; /* inference requests that reached no model */
    double start_seconds;
} hs_service;

/* Returns the HTTP handler that passes each request to its route's handler, if the client may use that
 * route. */
hs_http_handler hs_service_handler(hs_service *service);
/* The same for gRPC's methods. */
hs_grpc_handler hs_service_grpc_handler(hs_service *service);

#endif
