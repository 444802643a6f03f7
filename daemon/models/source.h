/* source.h - where one model is on disk, and which of the files there are its own.
 *
 *     NAME.onnx + NAME.json        NAME/model.onnx         NAME/VERSION/model.onnx
 *                                  NAME/onnx/model.onnx    NAME/model.json
 *
 * Threads: any. */
#ifndef HS_DAEMON_SOURCE_H
#define HS_DAEMON_SOURCE_H

#include "api/route.h"
#include "daemon/system/files.h"

typedef struct hs_source {
    char name[HS_MAX_NAME + 1];
    char version[sizeof "9223372036854775807"];
    hs_path location; /* a lone file, or the model's folder */
    bool is_folder;
    bool in_repository; /* else the user named it, and nothing may go on without it */
} hs_source;

/* The length of a file's name without ".onnx" or ".pte"; its whole length if it has neither. */
size_t hs_model_stem_length(const char *file);
/* Whether this is one model's folder, as opposed to a repository or anything else. */
bool hs_is_model_folder(const char *folder);

/* Describes the model at `location`, at its latest version. A NULL `name` means the location's own. */
hs_status hs_source_init(hs_source *source, const char *name, const char *location, hs_error *err);
/* It need not exist. */
hs_path hs_source_settings_file(const hs_source *source);
/* `chosen` is the "file" setting, or NULL. */
hs_status hs_source_model_file(const hs_source *source, const char *chosen, hs_path *out, hs_error *err);

#endif
