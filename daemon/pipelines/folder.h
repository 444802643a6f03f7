/* folder.h - reads the small files of a Hugging Face folder. They obey the rule for all files beside a model,
 * so a link cannot show clients any other file that the server can read.
 *
 * Messages name a file by its path within the folder, since clients see them.
 *
 * Threads: one thread at a time. */
#ifndef HS_DAEMON_MODEL_FOLDER_H
#define HS_DAEMON_MODEL_FOLDER_H

#include "api/json/json.h"
#include "daemon/system/files.h"
#include "daemon/system/watch.h"

typedef struct hs_model_folder {
    const char *path;
    const char *model_file; /* the full path of the file that the engine loaded */
    hs_watch *watch;        /* gains each file that is read or found missing; or NULL */
} hs_model_folder;

/* Returns the path of `file` within a stage's subfolder, which may be "". */
hs_path hs_model_folder_join(const char *subfolder, const char *file);
/* Whether the folder has this file. */
bool hs_model_folder_has(const hs_model_folder *folder, const char *file);
/* Gives the real path of a regular file. */
hs_status hs_model_folder_resolve(const hs_model_folder *folder, const char *file, hs_path *out,
                                  hs_error *err);
/* Gives a new reference to the file's JSON, which must be of this type, or NULL if there is no such file.
 * Every number is read as a real, because Python writes integers of any size. */
hs_status hs_model_folder_read(const hs_model_folder *folder, const char *file, json_type type, json_t **out,
                               hs_error *err);

/* These leave *out as it is if the key is absent or null. */

hs_status hs_json_field_flag(const json_t *object, const char *key, bool *out, hs_error *err);
hs_status hs_json_field_name(const json_t *object, const char *key, const char **out, hs_error *err);
/* The value must be from 1 to `most`. */
hs_status hs_json_field_count(const json_t *object, const char *key, size_t most, size_t *out, hs_error *err);

/* Returns the last part of a Python class's path, such as "Tanh". */
const char *hs_python_class_name(const char *path);

#endif
