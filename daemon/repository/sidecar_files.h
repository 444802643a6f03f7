/* sidecar_files.h - holds the files beside a model to the rule for its external data, so that a link in a
 * model's folder cannot show clients any other file that the server may read.
 *
 * Threads: any. */
#ifndef HS_DAEMON_SIDECAR_FILES_H
#define HS_DAEMON_SIDECAR_FILES_H

#include "daemon/repository/source.h"

/* Gives the real path of a regular file that the settings name. `chosen` is the "file" setting, or NULL. */
hs_status hs_resolve_named_file(const hs_source *source, const char *chosen, const char *path, hs_path *out,
                                hs_error *err);
/* The same for the model's settings file. */
hs_status hs_resolve_settings_file(const hs_source *source, hs_path *out, hs_error *err);
/* For the file that the "file" setting picks. */
hs_status hs_check_chosen_file(const hs_source *source, const char *path, hs_error *err);

#endif
