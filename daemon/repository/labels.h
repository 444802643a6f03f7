/* labels.h - reads the files of the "labels" setting, in which line N names class N. An output that
 * has no such file keeps the classes that the model itself names.
 *
 * Threads: one thread at a time. */
#ifndef HS_DAEMON_LABELS_H
#define HS_DAEMON_LABELS_H

#include "api/model_metadata.h"
#include "daemon/model/compiler.h"
#include "daemon/repository/source.h"
#include "daemon/system/watch.h"

/* Gives one hs_labels for each output. They borrow from `settings`, and need hs_labels_free even if this
 * fails. */
hs_status hs_labels_read(const hs_source *source, const hs_served_signature *signature,
                         const hs_model_settings *settings, hs_watch *watch, hs_labels **out, hs_error *err);
/* Replaces one output's labels, or leaves them if it fails. `chosen` is the "file" setting, or NULL. */
hs_status hs_labels_read_file(const hs_source *source, const char *chosen, json_t *file, hs_watch *watch,
                              hs_labels *out, hs_error *err);
/* Warns if a file has more or fewer labels than there are classes. Call it once the variants are listed. */
void hs_labels_check(const hs_compiler *compiler, const hs_model_metadata *metadata,
                     const atomic_bool *cancel);
/* `labels` may be NULL. */
void hs_labels_free(hs_labels *labels, int count);

#endif
