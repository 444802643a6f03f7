/* service.h - who may use each route, and what it does.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_SERVICE_H
#define HS_DAEMON_SERVICE_H

#include "daemon/server/reports.h"
#include "daemon/server/scheduler.h"
#include "daemon/server/updater.h"

typedef struct hs_service {
    hs_credentials credentials;
    hs_http *http;
    hs_repository repository;
    hs_updater updater;
    hs_scheduler scheduler;
    hs_reporter reporter;
    hs_stats strays; /* inference requests that reached no model */
    double start_seconds;
} hs_service;

hs_http_handler hs_service_handler(hs_service *service);

#endif
