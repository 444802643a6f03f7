#include "engine/import/huggingface/checkpoint.h"

#include <stdio.h>
#include <string.h>

#include "engine/import/readers/json.h"
#include "engine/ir/origin.h"

enum {
    MOST_SHARDS = 256,
    MOST_NAME_BYTES = 128
};

static hs_status open_shard(const hs_file *index, const hs_embedded_json *entry, hs_hf_checkpoint *checkpoint,
                            hs_error *err)
{
    if (entry->kind != HS_EMBEDDED_JSON_STRING)
        return hs_fail(err, HS_INVALID, "\"weight_map\" has no file name for \"%.200s\"", entry->key);
    for (size_t i = 0; i < checkpoint->shard_count; i++)
        if (strcmp(checkpoint->shard_names[i], entry->text) == 0)
            return HS_OK;
    if (checkpoint->shard_count == MOST_SHARDS)
        return hs_fail(err, HS_TOO_LARGE, "it has more than the limit of %d shards", MOST_SHARDS);
    if (hs_file_open_beside(index, entry->text, &checkpoint->shards[checkpoint->shard_count], err) != HS_OK)
        return hs_error_prefix(err, "shard \"%.200s\"", entry->text);
    checkpoint->shard_names[checkpoint->shard_count++] = entry->text;
    return HS_OK;
}

/* As in transformers, the index says only which files to read, and their headers say what is in them. */
static hs_status open_shards(const hs_file *index, hs_hf_checkpoint *checkpoint, hs_error *err)
{
    const hs_embedded_json *root;
    size_t culprit;

    if (index->size > HS_SAFETENSORS_MOST_HEADER_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "it has more than the limit of %d bytes",
                       HS_SAFETENSORS_MOST_HEADER_BYTES);
    HS_TRY(hs_embedded_json_read_object(index, 0, index->size, &checkpoint->zone, &root, err));

    const hs_embedded_json *map = hs_embedded_json_member(root, "weight_map");

    if (!map || map->kind != HS_EMBEDDED_JSON_OBJECT)
        return hs_fail(err, HS_INVALID, "it has no \"weight_map\"");
    checkpoint->shards = hs_zone_new(&checkpoint->zone, hs_file, MOST_SHARDS);
    checkpoint->shard_names = hs_zone_new(&checkpoint->zone, const char *, MOST_SHARDS);
    if (!checkpoint->shards || !checkpoint->shard_names)
        return hs_out_of_memory(err);
    for (const hs_embedded_json *entry = map->first; entry; entry = entry->next)
        HS_TRY(open_shard(index, entry, checkpoint, err));

    const hs_status status = hs_safetensors_list(checkpoint->shards, checkpoint->shard_count,
                                                 &checkpoint->zone, &checkpoint->catalog, &culprit, err);

    return culprit < checkpoint->shard_count
               ? hs_error_prefix(err, "shard \"%.200s\"", checkpoint->shard_names[culprit])
               : status;
}

hs_status hs_hf_checkpoint_open(const hs_file *file, bool is_index, hs_hf_checkpoint *out, hs_error *err)
{
    size_t culprit;

    *out = (hs_hf_checkpoint){0};
    if (is_index)
        return open_shards(file, out, err);
    return hs_safetensors_list(file, 1, &out->zone, &out->catalog, &culprit, err);
}

void hs_hf_checkpoint_close(hs_hf_checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->shard_count; i++)
        hs_file_close(&checkpoint->shards[i]);
    hs_zone_free(&checkpoint->zone);
}

const hs_safetensor *hs_hf_find(const hs_hf_checkpoint *checkpoint, const char *module, const char *parameter)
{
    const char *const spellings[] = {parameter, strcmp(parameter, "bias") == 0 ? "beta" : "gamma"};
    const hs_safetensor *tensor = NULL;

    for (size_t i = 0; i < HS_COUNT_OF(spellings) && !tensor; i++) {
        char name[MOST_NAME_BYTES];

        snprintf(name, sizeof name, "%s.%s", module, spellings[i]);
        tensor = hs_safetensors_find(&checkpoint->catalog, name);
    }
    return tensor;
}

/* A new reference, or NULL if the builder has failed. */
static hs_constant *read_once(hs_builder *b, const hs_safetensor *tensor)
{
    const struct {
        hs_file_identity file;
        uint64_t offset, bytes, dtype;
    } key = {.file = tensor->file->identity,
             .offset = tensor->offset,
             .bytes = tensor->bytes,
             .dtype = tensor->dtype};
    hs_origin *origin = hs_origin_named(b->graph->store, &key, sizeof key);
    hs_constant *constant = hs_constant_from(origin);
    void *data;

    if (constant)
        return constant;
    constant = hs_constant_create(b->graph->store, hs_shape_count(&tensor->shape) * sizeof(float), &data);
    if (!constant) {
        hs_builder_out_of_memory(b);
        return NULL;
    }
    if (!hs_builder_check(b, hs_safetensor_read(tensor, data, b->err))) {
        hs_constant_release(constant);
        return NULL;
    }
    hs_constant_set_origin(constant, origin);
    return constant;
}

hs_value *hs_hf_emit_parameter(hs_builder *b, const hs_hf_checkpoint *checkpoint, const char *module,
                               const char *parameter, const hs_shape *shape)
{
    const hs_safetensor *tensor = hs_hf_find(checkpoint, module, parameter);

    if (!tensor)
        return hs_builder_fail(b, HS_INVALID, "tensor \"%s.%s\" is missing", module, parameter);
    if (b->failed || !hs_builder_check(b, hs_safetensor_check(tensor, shape, b->err)))
        return &b->placeholder;

    hs_constant *constant = read_once(b, tensor);
    hs_value *value = hs_emit_constant(b, HS_F32, shape, constant);

    hs_constant_release(constant);
    return value;
}
