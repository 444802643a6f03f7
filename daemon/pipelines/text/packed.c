/* packed.c - runs texts end to end on one axis, by a packed method of the engine's own encoders. */
#include <stdlib.h>

#include "daemon/pipelines/text/backend.h"
#include "hotshape/huggingface.h"

enum {
    LEAST_TOKENS = 32,
};

/* The engine skips filler, but a delegate does not. Powers of two keep both the waste and the number of
 * variants small. */
static hs_status find_variant(hs_model *model, size_t tokens, const atomic_bool *cancel, hs_variant **out,
                              hs_error *err)
{
    size_t room = LEAST_TOKENS;
    char name[64];

    while (room < tokens)
        room *= 2;

    const size_t texts = room > HS_PACK_TOKENS ? 1 : HS_MIN(room, HS_PACK_TEXTS);
    const hs_shape shapes[HS_PACKED_INPUTS] = {[HS_PACKED_IDS] = {1, {(int64_t)room}},
                                               [HS_PACKED_TYPES] = {1, {(int64_t)room}},
                                               [HS_PACKED_LENGTHS] = {1, {(int64_t)texts}}};

    *out = hs_model_find_variant(model, shapes);
    if (*out)
        return HS_OK;
    snprintf(name, sizeof name, "tokens=%zu,texts=%zu", room, texts);
    return hs_model_compile(model, shapes, name, HS_CACHED, cancel, out, err);
}

static hs_status fill_inputs(hs_tensor_list *inputs, const hs_variant *variant,
                             const hs_token_sequence *const *sequences, size_t count, hs_error *err)
{
    HS_TRY(hs_tensor_list_init(inputs, HS_PACKED_INPUTS, err));
    for (int i = 0; i < HS_PACKED_INPUTS; i++) {
        inputs->tensors[i] = hs_variant_describe(variant)->inputs[i];
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        memset(inputs->tensors[i].data, 0, hs_tensor_bytes(&inputs->tensors[i]));
    }

    int32_t *ids = inputs->tensors[HS_PACKED_IDS].data, *types = inputs->tensors[HS_PACKED_TYPES].data,
            *lengths = inputs->tensors[HS_PACKED_LENGTHS].data;

    for (size_t i = 0, at = 0; i < count; at += sequences[i++]->length) {
        const hs_token_sequence *sequence = sequences[i];

        memcpy(ids + at, sequence->ids, sequence->length * sizeof *ids);
        if (sequence->types)
            memcpy(types + at, sequence->types, sequence->length * sizeof *types);
        lengths[i] = (int32_t)sequence->length;
    }
    return HS_OK;
}

static hs_status run(hs_text_backend *backend, const hs_token_sequence *const *sequences, size_t count,
                     const hs_runner *runner, hs_output_taker *take, hs_pack_record *record, hs_error *err)
{
    hs_tensor_list inputs = {0}, outputs = {0};
    hs_variant *variant;
    size_t tokens = 0;

    for (size_t i = 0; i < count; i++)
        tokens += sequences[i]->length;
    HS_TRY(find_variant(backend->own_model, tokens, runner->cancel, &variant, err));

    hs_status status = fill_inputs(&inputs, variant, sequences, count, err);

    if (status == HS_OK)
        status = hs_tensor_list_init(&outputs, hs_model_signature(backend->own_model)->output_count, err);
    if (status == HS_OK)
        status = hs_runner_run(runner, variant, &inputs, &outputs, err);
    if (status == HS_OK)
        hs_pack_record_add(record, variant, count, tokens,
                           hs_shape_count(&inputs.tensors[HS_PACKED_IDS].shape));
    for (size_t i = 0, row = 0; status == HS_OK && i < count; i++) {
        status = take(sequences[i], (const float *)outputs.tensors[0].data + row * backend->width, err);
        row += backend->has_token_rows ? sequences[i]->length : 1;
    }
    hs_tensor_list_free(&inputs);
    hs_tensor_list_free(&outputs);
    hs_variant_release(variant);
    return status;
}

static void close_backend(hs_text_backend *backend)
{
    hs_model_free(backend->own_model);
    free(backend);
}

static hs_status check_head(const hs_signature *signature, hs_model_task task, hs_error *err)
{
    const char *wanted = task == HS_TOKEN_CLASSIFICATION ? "token-classification" : "sequence-classification";

    for (int i = 0; i < signature->property_count; i++)
        if (strcmp(signature->properties[i].key, "head") == 0 &&
            strcmp(signature->properties[i].value, wanted) != 0)
            return hs_fail(err, HS_INVALID, "the task \"%s\" needs a %s head, but the model's head is \"%s\"",
                           hs_model_task_names[task], wanted, signature->properties[i].value);
    return HS_OK;
}

hs_status hs_packed_backend_open(const hs_text_recipe *recipe, const char *file,
                                 const hs_model_options *options, hs_text_backend **out, hs_error *err)
{
    const hs_text_pooling *pooling = &recipe->pooling;
    const bool embeds = recipe->task == HS_FEATURE_EXTRACTION,
               needs_first_only =
                   pooling->count == 1 && pooling->modes[0] == HS_POOL_CLS && !pooling->excludes_prompt;
    hs_text_backend *backend = malloc(sizeof *backend);
    hs_model_options packed = *options;

    if (!backend)
        return hs_out_of_memory(err);
    *backend = (hs_text_backend){.run = run,
                                 .close = close_backend,
                                 .has_token_rows =
                                     embeds ? !needs_first_only : recipe->task == HS_TOKEN_CLASSIFICATION};
    *out = backend;
    packed.method = !embeds ? "packed" : needs_first_only ? "packed_first" : "packed_encoder";
    HS_TRY(hs_model_load(file, &packed, &backend->own_model, err));

    const hs_signature *signature = hs_model_signature(backend->own_model);

    if (!embeds)
        HS_TRY(check_head(signature, recipe->task, err));
    backend->width = (size_t)signature->outputs[0].shape.dims[signature->outputs[0].shape.rank - 1];
    return HS_OK;
}
