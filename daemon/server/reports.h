/* reports.h - the answers that take too long for the loop: the repository's index, and a model's variants.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_REPORTS_H
#define HS_DAEMON_REPORTS_H

#include "daemon/http/http.h"
#include "daemon/models/discover.h"
#include "daemon/server/repository.h"

/* Starts as {0}, but for the first two fields, which are borrowed. */
typedef struct hs_reporter {
    const hs_repository *repository;
    const hs_search *search;

    hs_lane lane;
    size_t pending;
} hs_reporter;

void hs_report_index(hs_reporter *reporter, hs_exchange *exchange);
/* For the variants route, or for the status page's model or variant. The entry must be ready. */
void hs_report_variants(hs_reporter *reporter, hs_entry *entry, const hs_route *route, hs_exchange *exchange);

#endif
