/* checkpoints.h - recognises a folder that transformers saved: a config.json, and weights in safetensors.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_CHECKPOINTS_H
#define HS_DAEMON_CHECKPOINTS_H

#include "daemon/system/files.h"

/* Whether a file's name is model.safetensors, or that of an index of shards. */
bool hs_is_checkpoint_name(const char *file);
/* Returns the file that the engine loads, relative to the folder, or NULL if there is none. */
const char *hs_checkpoint_file(const char *folder);
/* Whether the folder's checkpoint is of an architecture that the engine does not build. */
bool hs_checkpoint_is_unsupported(const char *folder, hs_error *reason);
/* Returns NAME for models--ORG--NAME/snapshots/COMMIT in the Hugging Face cache, or else an empty path. */
hs_path hs_snapshot_name(const char *folder);

#endif
