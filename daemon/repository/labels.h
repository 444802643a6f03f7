/* labels.h - reads the files of the "labels" setting, in which line N names class N.
 *
 * Threads: one at a time. */
#ifndef HS_DAEMON_LABELS_H
#define HS_DAEMON_LABELS_H

#include "api/model_metadata.h"
#include "daemon/model/compiler.h"
#include "daemon/repository/source.h"
#include "daemon/system/watch.h"

/* Gives one entry for each output, which borrows from `settings`. They need freeing even if this fails. */
hs_status hs_labels_read(const hs_source *source, const hs_served_signature *signature,
                         const hs_model_settings *settings, hs_watch *watch, hs_labels **out, hs_error *err);
/* Warns of a file that has more or fewer labels than there are classes, once variants are listed. */
void hs_labels_check(const hs_compiler *compiler, const hs_model_metadata *metadata);
/* It accepts NULL. */
void hs_labels_free(hs_labels *labels, int count);

#endif
