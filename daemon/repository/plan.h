/* plan.h - what a repository operation must do about each source that its scan found.
 *
 * The versions belong to the event loop, which must not touch the disk. So the loop drafts the plan, with a
 * copy of what it knows of each version's files, and another thread then completes it.
 *
 * Ownership: a plan starts as {0}, and needs hs_update_plan_free whatever happens. */
#ifndef HS_DAEMON_PLAN_H
#define HS_DAEMON_PLAN_H

#include "daemon/repository/discover.h"
#include "daemon/repository/repository.h"

typedef struct hs_update_plan_item {
    bool is_due;           /* it is new or has changed */
    hs_load_policy policy; /* if so */
    hs_watch watch;
} hs_update_plan_item;

typedef struct hs_update_plan {
    hs_sources sources;
    hs_update_plan_item *items; /* one for each source */
} hs_update_plan;

typedef enum hs_thoroughness {
    HS_IF_CHANGED,
    HS_IF_CHANGED_OR_FAILED,
    HS_IN_ANY_CASE,
} hs_thoroughness;

hs_status hs_update_plan_draft(hs_update_plan *plan, const hs_repository *repository,
                               hs_thoroughness thoroughness, hs_error *err);
/* A change counts only once the files have been left alone for `quiet_seconds`. */
void hs_update_plan_complete(hs_update_plan *plan, const hs_config *config, double quiet_seconds);
void hs_update_plan_free(hs_update_plan *plan);

#endif
