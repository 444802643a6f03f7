/* checkpoint.h - a model's tensors, in one safetensors file or in the shards that an index lists.
 *
 * Ownership: a checkpoint borrows the model's own file, and keeps the shards open until it is closed. */
#ifndef HS_IMPORT_HUGGINGFACE_CHECKPOINT_H
#define HS_IMPORT_HUGGINGFACE_CHECKPOINT_H

#include "engine/import/readers/safetensors.h"
#include "engine/ir/builder.h"

typedef struct hs_hf_checkpoint {
    hs_zone zone;
    hs_safetensors_catalog catalog;
    hs_file *shards;
    const char **shard_names;
    size_t shard_count;
} hs_hf_checkpoint;

/* The caller closes the checkpoint, even if this fails. */
hs_status hs_hf_checkpoint_open(const hs_file *file, bool is_index, hs_hf_checkpoint *out, hs_error *err);
void hs_hf_checkpoint_close(hs_hf_checkpoint *checkpoint);

/* The tensor MODULE.PARAMETER, or NULL. A norm's "weight" and "bias" are also found by their older names. */
const hs_safetensor *hs_hf_find(const hs_hf_checkpoint *checkpoint, const char *module,
                                const char *parameter);
/* That tensor as an FP32 constant, which is read only if the store does not hold it yet. It fails the builder
 * if the tensor is missing or has another shape. */
hs_value *hs_hf_emit_parameter(hs_builder *b, const hs_hf_checkpoint *checkpoint, const char *module,
                               const char *parameter, const hs_shape *shape);

#endif
