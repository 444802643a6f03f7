/* folders.h - tells whether a folder that the user gave as a path is one model's or a repository.
 *
 * A model.onnx does not settle it, since a repository may hold a model named "model". So the folder's name
 * and its other files are weighed too, and the verdict is kept for as long as the process runs.
 *
 * Ownership: the verdicts start as {PTHREAD_MUTEX_INITIALIZER}, and need hs_folder_verdicts_free.
 * Threads:   any thread. */
#ifndef HS_DAEMON_FOLDERS_H
#define HS_DAEMON_FOLDERS_H

#include <pthread.h>

#include "daemon/config/config.h"

typedef enum hs_folder_kind {
    HS_EMPTY_FOLDER = 1, /* the folder has held no model yet, and its name gives no hint */
    HS_MODEL_FOLDER,
    HS_REPOSITORY,
    HS_AMBIGUOUS_REPOSITORY, /* it could be one model's folder, so the folder's name is an alias of "model" */
} hs_folder_kind;

typedef struct hs_folder_verdict {
    hs_folder_kind kind;
    hs_folder_kind after_restart; /* what a restart would decide from the current contents */
} hs_folder_verdict;

typedef struct hs_folder_verdicts {
    pthread_mutex_t lock;
    json_t *kinds; /* by path */
} hs_folder_verdicts;

hs_status hs_folder_judge(hs_folder_verdicts *verdicts, const hs_config *config, const char *folder,
                          hs_folder_verdict *out, hs_error *err);
void hs_folder_verdicts_free(hs_folder_verdicts *verdicts);

/* Whether the folder has a model's files, or the server's settings for `name` pick one. No other test is
 * needed for a folder within a repository, or for a folder that was given a name. */
bool hs_folder_has_model(const hs_config *config, const char *name, const char *folder);
/* Whether discovery looks at a directory entry with this name. */
bool hs_is_visible_entry(const char *name);

#endif
