/* padded.c - runs texts on an export whose inputs are [batch, sequence].
 *
 * Each text is padded to the next of a few lengths, and short texts of one such length share a run. Both are
 * done only where the engine proves that no answer changes, by the same means as for requests of tensors.
 * Where it cannot, as with a model that is quantised dynamically, each text runs alone on its exact shapes.
 */
#include <fnmatch.h>
#include <stdlib.h>

#include "api/base/names.h"
#include "daemon/model/batching.h"
#include "daemon/model/defaults.h"
#include "daemon/model/premises.h"
#include "daemon/model/verdicts.h"
#include "daemon/pipelines/text/backend.h"

enum {
    LEAST_STEP = 16,
    MOST_ROWS = 8,
};

/* What an input of the model is given. Those before ROLE_EMPTY have the shape [batch, sequence]. */
typedef enum input_role {
    ROLE_IDS,
    ROLE_MASK,
    ROLE_TYPES,
    ROLE_POSITIONS,
    ROLE_EMPTY, /* a decoder's cache */
    ROLE_DEFAULT,
} input_role;

typedef struct padded_backend {
    hs_text_backend base;
    const hs_text_recipe *recipe;
    hs_loaded_model *loaded;
    hs_variant_selector selector; /* lists nothing, and holds the proofs' verdicts */
    input_role *roles;
    int output;
    bool may_pad, may_batch;
} padded_backend;

/* One text on its way through the model. */
typedef struct text_row {
    const hs_token_sequence *sequence;
    hs_tensor_list inputs;
    hs_inference inference;
} text_row;

/* Shapes */

/* Four lengths to each doubling, so that padding adds about a tenth. */
static size_t padded_length(const padded_backend *b, size_t length)
{
    size_t step = LEAST_STEP;

    while (length > 8 * step)
        step *= 2;
    if (!b->may_pad || b->selector.withheld[HS_PADDING])
        return length;
    return HS_MAX(HS_MIN((length + step - 1) / step * step, b->recipe->max_tokens), length);
}

/* A longer text keeps the products busy by itself. */
static size_t rows_in_batch(const padded_backend *b, size_t length)
{
    if (!b->may_batch || b->selector.withheld[HS_PADDING] || b->selector.withheld[HS_BATCHING])
        return 1;
    return length <= 2 * (size_t)LEAST_STEP   ? MOST_ROWS
           : length <= 4 * (size_t)LEAST_STEP ? MOST_ROWS / 2
                                              : 1;
}

static hs_status shape_inputs(const padded_backend *b, size_t rows, size_t length, hs_tensor_list *inputs,
                              hs_error *err)
{
    const hs_served_signature *signature = b->selector.signature;

    HS_TRY(hs_tensor_list_init(inputs, signature->input_count, err));
    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];
        hs_shape shape = {2, {(int64_t)rows, (int64_t)length}};

        if (b->roles[i] == ROLE_DEFAULT)
            continue;
        if (b->roles[i] == ROLE_EMPTY) {
            shape.rank = port->shape.rank;
            for (int axis = 1; axis < shape.rank; axis++)
                shape.dims[axis] = HS_MAX(port->shape.dims[axis], 0);
        }
        inputs->tensors[i] = (hs_tensor){.dtype = port->dtype, .shape = shape};
    }
    return hs_defaults_shape(&b->loaded->defaults, signature, inputs, err);
}

/* With several rows, it fails with HS_UNSUPPORTED unless they are proved independent. */
static hs_status find_variant(padded_backend *b, size_t rows, size_t length, const atomic_bool *cancel,
                              hs_variant **out, hs_error *err)
{
    hs_tensor_list inputs = {0};
    hs_shape *shapes = NULL;
    hs_status status = shape_inputs(b, rows, length, &inputs, err);

    if (status == HS_OK && !(shapes = hs_shapes_of(inputs.tensors, inputs.count)))
        status = hs_out_of_memory(err);
    if (status == HS_OK)
        status = hs_judge_rows(&b->selector, shapes, true, cancel, err);
    if (status == HS_OK)
        status = hs_compiler_get(b->selector.compiler, shapes, true, cancel, out, err);
    hs_tensor_list_free(&inputs);
    free(shapes);
    return status;
}

/* Running */

static int64_t input_value(const padded_backend *b, input_role role, const hs_token_sequence *sequence,
                           size_t at)
{
    if (role == ROLE_IDS)
        return sequence->ids[at];
    if (role == ROLE_TYPES)
        return sequence->types ? sequence->types[at] : 0;
    return role == ROLE_MASK ? 1 : (int64_t)(b->recipe->first_position + at);
}

static hs_status start_row(padded_backend *b, text_row *row, hs_variant *variant, bool is_exact,
                           const atomic_bool *cancel, hs_error *err)
{
    hs_tensor_list *inputs = &row->inputs;

    HS_TRY(shape_inputs(b, 1, row->sequence->length, inputs, err));
    for (int i = 0; i < inputs->count; i++) {
        const hs_tensor *tensor = &inputs->tensors[i];

        if (b->roles[i] != ROLE_DEFAULT)
            HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        for (size_t at = 0; b->roles[i] < ROLE_EMPTY && at < row->sequence->length; at++)
            hs_store_int(tensor->dtype, tensor->data, at, input_value(b, b->roles[i], row->sequence, at));
    }
    HS_TRY(hs_defaults_fill(&b->loaded->defaults, inputs, err));
    HS_TRY(hs_inference_start(&row->inference, inputs, err));
    hs_variant_retain(variant);
    row->inference.match =
        (hs_match){.kind = is_exact ? HS_MATCH_EXACT : HS_MATCH_PADDED, .variant = variant};
    return is_exact ? HS_OK
                    : hs_judge_padding(&b->selector, row->inference.shapes, true, cancel,
                                       &row->inference.match, err);
}

static hs_status take_output(const padded_backend *b, const text_row *row, hs_output_taker *take,
                             hs_error *err)
{
    const hs_tensor *output = &row->inference.outputs.tensors[b->output];
    const int64_t width = (int64_t)b->base.width;
    const hs_shape wanted = b->base.has_token_rows ? (hs_shape){3, {1, (int64_t)row->sequence->length, width}}
                                                   : (hs_shape){2, {1, width}};

    if (!hs_shape_equal(&output->shape, &wanted))
        return hs_fail(err, HS_INVALID, "output \"%s\" has shape %s, but the task needs %s",
                       b->selector.signature->outputs[b->output].name, hs_shape_text(&output->shape).text,
                       hs_shape_text(&wanted).text);
    if (output->dtype == HS_F32)
        return take(row->sequence, output->data, err);

    hs_buffer widened = {.is_budgeted = true};
    float *floats = (float *)(void *)hs_buffer_reserve(&widened, hs_shape_count(&wanted) * sizeof *floats);

    for (size_t i = 0; floats && i < hs_shape_count(&wanted); i++)
        floats[i] = (float)hs_load_real(output->dtype, output->data, i);

    const hs_status status = floats ? take(row->sequence, floats, err) : hs_out_of_memory(err);

    hs_buffer_free(&widened);
    return status;
}

/* Runs the texts as the rows of one batch of this length. HS_UNSUPPORTED means that they must not be. */
static hs_status run_rows(padded_backend *b, const hs_token_sequence *const *sequences, size_t count,
                          size_t length, const hs_runner *runner, hs_output_taker *take,
                          hs_pack_record *record, hs_error *err)
{
    const bool is_exact = count == 1 && sequences[0]->length == length;
    text_row rows[MOST_ROWS] = {0};
    hs_inference *inferences[MOST_ROWS] = {0};
    hs_variant *variant = NULL;
    hs_status status = find_variant(b, count, length, runner->cancel, &variant, err);
    size_t tokens = 0;

    for (size_t i = 0; status == HS_OK && i < count; i++) {
        rows[i].sequence = sequences[i];
        inferences[i] = &rows[i].inference;
        tokens += sequences[i]->length;
        status = start_row(b, &rows[i], variant, is_exact, runner->cancel, err);
    }
    if (status == HS_OK)
        status = hs_run_batch(&b->selector, variant, inferences, count, runner, err);
    for (size_t i = 0; status == HS_OK && i < count; i++)
        if (hs_needs_exact_run(&b->selector, inferences[i], status))
            status = hs_fail(err, HS_UNSUPPORTED, "padding may have changed the answer");
    if (status == HS_OK)
        hs_pack_record_add(record, variant, count, tokens, count * length);
    for (size_t i = 0; i < count; i++) {
        if (status == HS_OK)
            status = take_output(b, &rows[i], take, err);
        hs_inference_free(&rows[i].inference);
        hs_tensor_list_free(&rows[i].inputs);
    }
    hs_variant_release(variant);
    /* The model may refuse the larger shapes, or the filler. */
    return status == HS_INVALID && !is_exact ? err->status = HS_UNSUPPORTED : status;
}

static hs_status run_alone(padded_backend *b, const hs_token_sequence *sequence, const hs_runner *runner,
                           hs_output_taker *take, hs_pack_record *record, hs_error *err)
{
    const size_t length = padded_length(b, sequence->length);
    const hs_status status = run_rows(b, &sequence, 1, length, runner, take, record, err);

    if (status != HS_UNSUPPORTED || length == sequence->length)
        return status;
    return run_rows(b, &sequence, 1, sequence->length, runner, take, record, err);
}

static int longest_first(const void *a, const void *b)
{
    const size_t first = (*(const hs_token_sequence *const *)a)->length,
                 second = (*(const hs_token_sequence *const *)b)->length;

    return (first < second) - (first > second);
}

static hs_status run(hs_text_backend *backend, const hs_token_sequence *const *sequences, size_t count,
                     const hs_runner *runner, hs_output_taker *take, hs_pack_record *record, hs_error *err)
{
    padded_backend *b = HS_CONTAINER_OF(backend, padded_backend, base);
    const hs_token_sequence *sorted[HS_PACK_TEXTS];

    memcpy(sorted, sequences, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, longest_first);
    for (size_t at = 0, rows; at < count; at += rows) {
        const size_t length = padded_length(b, sorted[at]->length);
        hs_status status = HS_UNSUPPORTED;

        /* Only a full batch runs, so no row is wasted. */
        rows = rows_in_batch(b, length);
        if (rows > 1 && at + rows <= count && padded_length(b, sorted[at + rows - 1]->length) == length)
            status = run_rows(b, sorted + at, rows, length, runner, take, record, err);
        if (status == HS_UNSUPPORTED) {
            rows = 1;
            status = run_alone(b, sorted[at], runner, take, record, err);
        }
        HS_TRY(status);
    }
    return HS_OK;
}

/* Opening */

static hs_status find_role(const hs_served_port *port, input_role *out, hs_error *err)
{
    static const char *const names[] = {[ROLE_IDS] = "input_ids",
                                        [ROLE_MASK] = "attention_mask",
                                        [ROLE_TYPES] = "token_type_ids",
                                        [ROLE_POSITIONS] = "position_ids"};
    int index;

    if (hs_names_have(HS_NAMES("input", names, HS_COUNT_OF(names)), port->name, &index)) {
        *out = (input_role)index;
        if (port->shape.rank == HS_UNKNOWN ||
            (port->shape.rank == 2 && port->shape.dims[1] == HS_UNKNOWN && !(port->fixed_axes >> 1 & 1)))
            return HS_OK;
        return hs_fail(err, HS_UNSUPPORTED,
                       "input \"%s\" has shape %s, but texts need [batch, sequence] with a sequence of any "
                       "length; export the model with dynamic axes",
                       port->name, hs_shape_text(&port->shape).text);
    }
    if (port->has_default)
        *out = ROLE_DEFAULT;
    else if (fnmatch("past_key_values.*", port->name, 0) == 0 && port->shape.rank >= 2)
        *out = ROLE_EMPTY;
    else
        return hs_fail(err, HS_UNSUPPORTED,
                       "a text gives no value for the input \"%s\"; name it as transformers does with the "
                       "\"inputs\" setting, or give it a value under \"defaults\"",
                       port->name);
    return HS_OK;
}

static hs_status read_inputs(padded_backend *b, hs_error *err)
{
    const hs_served_signature *signature = b->selector.signature;
    unsigned found = 0;

    b->may_batch = true;
    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];
        hs_tensor *filler = &b->selector.pad_values.tensors[i];

        HS_TRY(find_role(port, &b->roles[i], err));
        found |= 1U << b->roles[i];
        b->may_batch &=
            port->shape.rank == HS_UNKNOWN || (port->shape.dims[0] == HS_UNKNOWN && !port->is_bounded);
        b->selector.inputs[i] = (hs_input_axes){.padded_axes = b->roles[i] < ROLE_EMPTY ? 1U << 1 : 0,
                                                .batch_axis = b->roles[i] == ROLE_DEFAULT ? -1 : 0};
        *filler = (hs_tensor){.dtype = port->dtype};
        HS_TRY(hs_tensor_list_allocate(&b->selector.pad_values, i, err));
        /* A model that counts positions from its padding token finds them from the ids. */
        hs_store_int(port->dtype, filler->data, 0,
                     b->roles[i] == ROLE_IDS ? (int64_t)HS_MAX(b->recipe->first_position, 1) - 1 : 0);
    }
    if (!(found >> ROLE_IDS & 1))
        return hs_fail(err, HS_UNSUPPORTED, "the model has no input \"input_ids\"");
    /* A default may take its shape from the other inputs. */
    b->may_pad = found >> ROLE_MASK & 1 && !(found >> ROLE_DEFAULT & 1);
    b->may_batch &= b->may_pad;
    b->selector.max_rows = MOST_ROWS;
    return HS_OK;
}

static bool has_output(const hs_served_signature *signature, const char *name, int *out_index)
{
    return hs_names_have(HS_OUTPUT_NAMES(signature), name, out_index);
}

bool hs_export_pools_itself(const hs_loaded_model *loaded)
{
    return has_output(loaded->metadata.signature, "sentence_embedding", &(int){0});
}

static hs_status choose_output(padded_backend *b, hs_error *err)
{
    const hs_served_signature *signature = b->selector.signature;
    const bool embeds = b->recipe->task == HS_FEATURE_EXTRACTION;

    b->base.has_token_rows = embeds || b->recipe->task == HS_TOKEN_CLASSIFICATION;
    if (!embeds && has_output(signature, "logits", &b->output))
        return HS_OK;
    if (embeds && b->recipe->pooling.count > 0 &&
        (has_output(signature, "last_hidden_state", &b->output) ||
         has_output(signature, "token_embeddings", &b->output)))
        return HS_OK;
    if (embeds && !b->loaded->settings.pooling && has_output(signature, "sentence_embedding", &b->output)) {
        b->base.has_token_rows = false;
        b->base.pools_itself = true;
        return HS_OK;
    }
    return hs_fail(err, HS_UNSUPPORTED,
                   "the task \"%s\" needs an output named \"%s\"; if it has another name, rename it with the "
                   "\"outputs\" setting",
                   hs_model_task_names[b->recipe->task], embeds ? "last_hidden_state" : "logits");
}

/* Exporters often leave the last dim of an output open, though it never changes. */
static hs_status find_width(padded_backend *b, hs_error *err)
{
    const hs_served_signature *signature = b->selector.signature;
    hs_shape shape = signature->outputs[b->output].shape;
    hs_variant *variant;

    if (shape.rank < 1 || shape.dims[shape.rank - 1] == HS_UNKNOWN) {
        HS_TRY(find_variant(b, 1, padded_length(b, 1), NULL, &variant, err));
        shape = hs_variant_describe(variant)->outputs[b->output].shape;
        hs_variant_release(variant);
    }
    if (shape.rank != (b->base.has_token_rows ? 3 : 2) || shape.dims[shape.rank - 1] < 1)
        return hs_fail(err, HS_UNSUPPORTED, "output \"%s\" has shape %s, but the task \"%s\" needs %s",
                       signature->outputs[b->output].name, hs_shape_text(&shape).text,
                       hs_model_task_names[b->recipe->task],
                       b->base.has_token_rows ? "[batch, sequence, width]" : "[batch, width]");
    b->base.width = (size_t)shape.dims[shape.rank - 1];
    return HS_OK;
}

static void close_backend(hs_text_backend *backend)
{
    padded_backend *b = HS_CONTAINER_OF(backend, padded_backend, base);

    hs_selector_free(&b->selector);
    free(b->roles);
    free(b);
}

hs_status hs_padded_backend_open(const hs_text_recipe *recipe, hs_loaded_model *loaded, hs_text_backend **out,
                                 hs_error *err)
{
    padded_backend *b = malloc(sizeof *b);

    if (!b)
        return hs_out_of_memory(err);
    *b = (padded_backend){.base = {.run = run, .close = close_backend},
                          .recipe = recipe,
                          .loaded = loaded,
                          .roles =
                              calloc((size_t)loaded->metadata.signature->input_count + 1, sizeof *b->roles)};
    *out = &b->base;
    if (!b->roles)
        return hs_out_of_memory(err);
    HS_TRY(hs_selector_start_bare(&b->selector, &loaded->compiler, loaded->selector.name, err));
    HS_TRY(read_inputs(b, err));
    HS_TRY(choose_output(b, err));
    return find_width(b, err);
}
