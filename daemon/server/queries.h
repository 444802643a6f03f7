/* queries.h - the answers about models that the loop gives at once.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_QUERIES_H
#define HS_DAEMON_QUERIES_H

#include "daemon/server/repository.h"

/* A version's state as an operator sees it: a stale one serves as it was, since its last reload failed. */
typedef enum hs_condition {
    HS_IS_LOADING,
    HS_IS_READY,
    HS_IS_STALE,
    HS_IS_FAILED,
    HS_IS_UNLOADED,
    HS_CONDITION_COUNT,
} hs_condition;

extern const char *const hs_condition_names[HS_CONDITION_COUNT];

hs_condition hs_condition_of(const hs_entry *entry);

hs_reply hs_query_model_list(const hs_repository *repository);
/* Of the ready versions that the route names: with no model, all. */
hs_reply hs_query_statistics(const hs_repository *repository, const hs_route *route);
/* Of the version that the route names, or all. `why_not` is NULL if the one that would answer is ready. */
hs_reply hs_query_status(const hs_repository *repository, const hs_route *route, const hs_error *why_not);
/* The entry must be ready. */
hs_reply hs_query_metadata(const hs_entry *entry, const hs_route *route);

#endif
