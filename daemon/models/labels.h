/* labels.h - reads the files of the "labels" setting, in which line N names class N.
 *
 * Threads: one at a time. */
#ifndef HS_DAEMON_LABELS_H
#define HS_DAEMON_LABELS_H

#include "api/classes.h"
#include "daemon/models/source.h"
#include "daemon/system/watch.h"

/* Gives one entry for each output, which borrows from `setting`. They need freeing even if this fails. */
hs_status hs_labels_read(const hs_source *source, const hs_signature *signature, json_t *setting,
                         hs_watch *watch, hs_labels **out, hs_error *err);
/* It accepts NULL. */
void hs_labels_free(hs_labels *labels, int count);

#endif
