/* service.h - the parts of a running server that the routes' handlers use.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_SERVICE_H
#define HS_DAEMON_SERVICE_H

#include "daemon/http/http.h"
#include "daemon/repository/updater.h"
#include "daemon/scheduling/scheduler.h"

typedef struct hs_service {
    const hs_search *search;
    hs_credentials credentials;
    hs_http *http;
    hs_repository repository;
    hs_updater updater;
    hs_scheduler scheduler;
    hs_task_queue reports; /* the answers that take too long for the loop */
    size_t pending_reports;
    hs_stats unattributed; /* inference requests that reached no model */
    double start_seconds;
} hs_service;

/* Gives each request to the handler of its route, if the client may use that route. */
hs_http_handler hs_service_handler(hs_service *service);

#endif
