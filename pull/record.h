/* record.h - what a pull has put in a folder, by which the next pull tells those files from the user's.
 *
 *     {"repository": "ORG/NAME", "commit": HASH, "files": {PATH: [HASH, ...]}}
 *
 * A path has several hashes only while it is being replaced.
 *
 * Ownership: a record is the caller's. It is NULL for a folder that was never pulled into. */
#ifndef HS_PULL_RECORD_H
#define HS_PULL_RECORD_H

#include "pull/folder.h"
#include "pull/hub.h"
#include "pull/plan.h"

/* Refuses a record with a path that is not plain. */
hs_status hs_record_check(json_t *record, hs_error *err);
hs_status hs_record_read(const hs_pull_folder *folder, json_t **out, hs_error *err);
/* Records the plan's files, and also those of `earlier` unless that is NULL. */
hs_status hs_record_write(const hs_pull_folder *folder, const hs_hub *hub, const hs_pull_plan *plan,
                          const json_t *earlier, hs_error *err);
/* Whether the file at `path` is as a pull left it. */
bool hs_record_vouches(const json_t *record, const hs_pull_folder *folder, const char *path);

#endif
