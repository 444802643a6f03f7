#include "engine/import/huggingface/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/import/huggingface/heads.h"
#include "hotshape/huggingface.h"

enum {
    MOST_INPUTS = 3,
    FOLD_BUDGET = 16 << 20 /* for MPNet's table of biases */
};

typedef struct method {
    const char *name;
    hs_hf_head head; /* HS_HF_UNNAMED_HEAD for the model's own */
    bool is_packed, first_only;
} method;

static const method methods[] = {
    {.name = "forward"},
    {.name = "encoder", .head = HS_HF_NO_HEAD},
    {.name = "masked_lm", .head = HS_HF_MASKED_LM},
    {.name = "packed", .is_packed = true},
    {.name = "packed_encoder", .head = HS_HF_NO_HEAD, .is_packed = true},
    {.name = "packed_first", .head = HS_HF_NO_HEAD, .is_packed = true, .first_only = true},
};

static hs_status find_method(const char *name, const method **out, hs_error *err)
{
    for (*out = methods; *out < methods + HS_COUNT_OF(methods); ++*out)
        if (!name || strcmp(name, (*out)->name) == 0)
            return HS_OK;
    hs_error_set(err, HS_INVALID, "there is no method \"%.200s\"; the methods are", name);
    for (size_t i = 0; i < HS_COUNT_OF(methods); i++)
        hs_error_append(err, "%s \"%s\"", i > 0 ? "," : "", methods[i].name);
    return HS_INVALID;
}

/* A port that has a row for each text or for each token. */
static hs_port port_of(const char *name, hs_dtype dtype, bool is_packed, bool is_per_text)
{
    hs_port port = {.name = name, .dtype = dtype, .shape = {1, {HS_UNKNOWN, HS_UNKNOWN}}};

    port.dim_names[0] = !is_packed ? "batch_size" : is_per_text ? "texts" : "tokens";
    if (!is_packed && !is_per_text)
        port.dim_names[port.shape.rank++] = "sequence_length";
    return port;
}

static hs_value *add_input(const hs_hf_encoder *encoder, const char *name, bool is_per_text, hs_imported *out)
{
    hs_builder *b = encoder->b;
    const int index = b->graph->input_count;
    hs_port *port = &out->inputs[index];

    *port = port_of(name, encoder->is_packed ? HS_I32 : HS_I64, encoder->is_packed, is_per_text);
    return hs_builder_input(b, index, port->dtype, &port->shape);
}

static void add_inputs(hs_hf_encoder *encoder, hs_imported *out)
{
    const bool takes_types = encoder->config->takes_types;

    encoder->ids = add_input(encoder, "input_ids", false, out);
    if (!encoder->is_packed)
        encoder->mask = add_input(encoder, "attention_mask", false, out);

    hs_value *types =
        takes_types || encoder->is_packed ? add_input(encoder, "token_type_ids", false, out) : NULL;

    encoder->types = takes_types ? types : NULL;
    if (encoder->is_packed)
        encoder->lengths = add_input(encoder, "lengths", true, out);
}

static void add_outputs(const hs_hf_encoder *encoder, const hs_hf_outputs *outputs, hs_imported *out)
{
    for (int i = 0; i < outputs->count; i++) {
        hs_port *port = &out->outputs[i];

        *port = port_of(outputs->names[i], HS_F32, encoder->is_packed, outputs->is_per_text);
        if (outputs->width > 0)
            port->shape.dims[port->shape.rank++] = outputs->width;
        hs_builder_output(encoder->b, i, outputs->values[i]);
    }
}

static hs_status add_text(hs_imported *out, hs_zone *names, const char *key, const char *value, hs_error *err)
{
    return hs_add_property(out, names, key, strlen(key), value, strlen(value), err);
}

static hs_status add_properties(const hs_hf_config *config, hs_hf_head head, hs_zone *names, hs_imported *out,
                                hs_error *err)
{
    static const char *const heads[] = {[HS_HF_NO_HEAD] = "none",
                                        [HS_HF_SEQUENCE_CLASSIFIER] = "sequence-classification",
                                        [HS_HF_TOKEN_CLASSIFIER] = "token-classification",
                                        [HS_HF_QUESTION_ANSWERING] = "question-answering",
                                        [HS_HF_MASKED_LM] = "masked-lm"};
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {{"pad_token_id", config->pad_id},
                   {"vocab_size", config->vocabulary},
                   {"hidden_size", config->hidden},
                   {"type_vocab_size", config->takes_types ? config->types : 0},
                   {"max_tokens", config->max_tokens}};

    HS_TRY(add_text(out, names, "model_type", config->family->model_type, err));
    HS_TRY(add_text(out, names, "head", heads[head], err));
    for (size_t i = 0; i < HS_COUNT_OF(numbers); i++) {
        char text[24];

        snprintf(text, sizeof text, "%" PRId64, numbers[i].value);
        HS_TRY(add_text(out, names, numbers[i].key, text, err));
    }
    return HS_OK;
}

static void build(hs_hf_encoder *encoder, const method *wanted, hs_imported *out)
{
    hs_builder *b = encoder->b;
    hs_hf_head head = wanted->head;

    if (!hs_hf_find(encoder->checkpoint, hs_hf_module(encoder, "embeddings.word_embeddings"), "weight"))
        encoder->prefix = "";
    if (b->failed ||
        (head == HS_HF_UNNAMED_HEAD && !hs_builder_check(b, hs_hf_find_head(encoder, &head, b->err))) ||
        !hs_builder_check(b, add_properties(encoder->config, head, encoder->names, out, b->err)))
        return;
    add_inputs(encoder, out);

    const hs_hf_outputs outputs = hs_hf_emit_outputs(encoder, head, wanted->first_only);

    add_outputs(encoder, &outputs, out);
}

hs_status hs_import_huggingface(const hs_hf_source *source, hs_zone *names, hs_store *store, hs_imported *out,
                                hs_error *err)
{
    const method *wanted;
    hs_hf_config config;
    hs_hf_checkpoint checkpoint;
    hs_builder b;

    HS_TRY(find_method(source->method, &wanted, err));
    HS_TRY(hs_hf_config_read(source->file, &config, err));
    out->platform = HS_HUGGINGFACE_PLATFORM;
    out->method = wanted->name;
    out->inputs = hs_zone_new(names, hs_port, MOST_INPUTS);
    out->outputs = hs_zone_new(names, hs_port, HS_COUNT_OF((hs_hf_outputs){0}.values));
    if (!out->inputs || !out->outputs)
        return hs_out_of_memory(err);

    hs_status status = hs_hf_checkpoint_open(source->file, source->is_index, &checkpoint, err);

    if (status == HS_OK) {
        hs_builder_start(&b, store, 0, 0, FOLD_BUDGET, err);
        build(&(hs_hf_encoder){.b = &b,
                               .names = names,
                               .config = &config,
                               .checkpoint = &checkpoint,
                               .prefix = config.family->prefix,
                               .is_packed = wanted->is_packed,
                               .computes_filler = source->has_named_delegate},
              wanted, out);
        status = hs_builder_finish(&b, &out->graph);
    }
    hs_hf_checkpoint_close(&checkpoint);
    return status;
}
