/* source.h - where one version of a model is on disk, and which of the files there are its own.
 *
 *     NAME.onnx + NAME.json        NAME/model.onnx         NAME/VERSION/model.onnx
 *                                  NAME/onnx/model.onnx    NAME/model.json
 *                                  NAME/model.safetensors  NAME/VERSION/model.safetensors
 *
 * A .pte or an .mlpackage may stand for the .onnx. A package is a folder on disk, but counts as one file.
 * Where a folder has both a checkpoint and an export of it, the export is the model.
 *
 * Ownership: a source borrows `configured`.
 * Threads:   any thread. */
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
    bool is_checkpoint_folder; /* as hs_is_checkpoint_folder says */
    bool has_version_folder;
    bool in_repository; /* if not, the user named it, and the server cannot start without it */
} hs_source;

/* Returns the length of a file's name without ".onnx", ".pte" or ".mlpackage", in upper or lower case. A name
 * with none of them gives its whole length. */
size_t hs_model_stem_length(const char *file);
bool hs_is_named_as_package(const char *path);
/* Whether the path is a folder, and not one that Core ML treats as a file. */
bool hs_is_plain_folder(const char *path);
/* Whether the path is a file, or a folder that Core ML treats as one. */
bool hs_is_file_or_bundle(const char *path);
/* How many of STEM.onnx, STEM.pte and STEM.mlpackage there are. */
int hs_count_model_files(const char *stem);
/* Whether the folder has model.EXT, onnx/model.onnx or Triton's model.onnx/model.onnx. */
bool hs_holds_usual_file(const char *folder);
/* Whether the folder has one of those usual files, a model.json, or a version folder that holds one. */
bool hs_is_model_folder(const char *folder);
/* Whether it has none of that, but it or a version folder holds a checkpoint. Such a folder may be only what
 * an export beside it was made from, so it never changes which other models are served. */
bool hs_is_checkpoint_folder(const char *folder);
/* Returns the folder's real name, even if the path ends in "." or "..". */
hs_path hs_folder_name(const char *folder);

/* Describes the model at `location`, with no version yet. If `name` is NULL, the model is named after the
 * location. */
hs_status hs_source_init(hs_source *source, const char *name, const char *location, hs_error *err);
/* Appends the versions that the settings ask for, highest first, as int64_t. There is at least one. */
void hs_source_list_versions(const hs_source *source, const hs_model_settings *settings, hs_buffer *out);
void hs_source_set_version(hs_source *source, const hs_model_settings *settings, int64_t version);

/* Returns the path of the model's settings file, which need not exist. */
hs_path hs_source_settings_file(const hs_source *source);
/* Returns the full path for a relative path from the model's settings. The file need not exist. */
hs_path hs_source_file(const hs_source *source, const char *relative);
/* Returns the version's folder if there is one, or else the folder that holds the model. */
hs_path hs_source_folder(const hs_source *source);
/* Gives the folder that would have the model's tokenizer. Returns false for a lone file that may share its
 * folder with other models, unless `is_wanted`. */
bool hs_source_task_folder(const hs_source *source, bool is_wanted, hs_path *out);
/* Finds the model's file. `chosen` is the "file" setting, or NULL. */
hs_status hs_source_model_file(const hs_source *source, const char *chosen, hs_path *out, hs_error *err);
/* Reads the model's settings. Even on failure, *out_document is a new reference or NULL. Messages do not say
 * which file was read. */
hs_status hs_source_read_settings(const hs_source *source, json_t **out_document, hs_model_settings *out,
                                  hs_error *err);
/* The same, without what a config.pbtxt adds. */
hs_status hs_source_read_own_settings(const hs_source *source, json_t **out_document, hs_model_settings *out,
                                      hs_error *err);

#endif
