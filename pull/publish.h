/* publish.h - moves downloads into the model's folder, so that a server finds the old model or the new one.
 *
 * One file is replaced by one rename. For more, the model's own file first gives way to a link that leads
 * nowhere, and the new one comes last. A load in between fails, so a server keeps what it was serving, and a
 * pull that is killed there leaves no mixture that loads. The next pull finishes the work. */
#ifndef HS_PULL_PUBLISH_H
#define HS_PULL_PUBLISH_H

#include "pull/download.h"
#include "pull/plan.h"

/* Refuses a folder that holds another model, or files of the user's that the plan would replace. */
hs_status hs_check_destination(hs_downloads *downloads, const hs_pull_plan *plan, const json_t *record,
                               hs_error *err);
/* Every file of the plan must have been fetched. Files of an earlier pull that the plan lacks are deleted.
 * One that has been changed since that pull is kept under another name. */
hs_status hs_publish(hs_downloads *downloads, const hs_pull_plan *plan, const json_t *record, hs_error *err);

#endif
