/* service.h - what each route does.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_SERVICE_H
#define HS_DAEMON_SERVICE_H

#include "daemon/server/scheduler.h"

typedef struct hs_service {
    hs_repository repository;
    hs_scheduler scheduler;
    hs_stats strays; /* requests for models that do not exist */
} hs_service;

/* With the hs_service as its context. */
hs_http_handler hs_service_handle;

#endif
