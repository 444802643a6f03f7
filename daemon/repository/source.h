/* source.h - where one version of a model is on disk, and which of the files there are its own.
 *
 *     NAME.onnx + NAME.json        NAME/model.onnx         NAME/VERSION/model.onnx
 *                                  NAME/onnx/model.onnx    NAME/model.json
 *
 * Ownership: a source borrows `configured`.
 * Threads:   any. */
#ifndef HS_DAEMON_SOURCE_H
#define HS_DAEMON_SOURCE_H

#include "api/model_metadata.h"
#include "daemon/config/model_settings.h"
#include "daemon/system/files.h"

enum {
    HS_VERSION_BYTES = sizeof "9223372036854775807",
};

typedef struct hs_source {
    char name[HS_MAX_NAME + 1];
    char version[HS_VERSION_BYTES];
    hs_path location;   /* a lone file, or the model's folder */
    json_t *configured; /* its settings under the server's "models", or NULL */
    bool is_folder;
    bool has_version_folder;
    bool in_repository; /* else the user named it, and nothing may go on without it */
} hs_source;

/* The length of a file's name without ".onnx" or ".pte", in any case; its whole length if it has neither. */
size_t hs_model_stem_length(const char *file);
/* The first asks for model.EXT or onnx/model.onnx. The second also takes versions, or a model.json. */
bool hs_holds_usual_file(const char *folder);
bool hs_is_model_folder(const char *folder);
/* Its own, even if the path ends in a dot. */
hs_path hs_folder_name(const char *folder);

/* Describes the model at `location`, with no version yet. A NULL `name` means the location's own. */
hs_status hs_source_init(hs_source *source, const char *name, const char *location, hs_error *err);
/* Appends the versions that the settings ask for, highest first, as int64_t. There is at least one. */
void hs_source_list_versions(const hs_source *source, const hs_model_settings *settings, hs_buffer *out);
void hs_source_set_version(hs_source *source, const hs_model_settings *settings, int64_t version);

/* These two need not exist. The second is for a path from the settings. */
hs_path hs_source_settings_file(const hs_source *source);
hs_path hs_source_file(const hs_source *source, const char *relative);
/* Of the model's own file, or of its version. */
hs_path hs_source_folder(const hs_source *source);
/* `chosen` is the "file" setting, or NULL. */
hs_status hs_source_model_file(const hs_source *source, const char *chosen, hs_path *out, hs_error *err);
/* Gives a new reference in *out_document, or NULL, even if it fails. Messages do not say which file. */
hs_status hs_source_read_settings(const hs_source *source, json_t **out_document, hs_model_settings *out,
                                  hs_error *err);

#endif
