/* sidecar_files.h - resolves the files beside a model, such as its settings and labels. They must obey the
 * same rule as its external data, so that a link in a model's folder cannot show clients any other file that
 * the server can read.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_SIDECAR_FILES_H
#define HS_DAEMON_SIDECAR_FILES_H

#include "daemon/repository/source.h"

/* Gives the real path of a regular file that the settings name. `chosen` is the "file" setting, or NULL. */
hs_status hs_resolve_named_file(const hs_source *source, const char *chosen, const char *path, hs_path *out,
                                hs_error *err);
/* Replaces the path of one of the model's settings files with its real path. */
hs_status hs_resolve_settings_file(const hs_source *source, hs_path *out, hs_error *err);
/* Checks the model file that the "file" setting picks against the same rule. */
hs_status hs_check_chosen_file(const hs_source *source, const char *path, hs_error *err);

#endif
