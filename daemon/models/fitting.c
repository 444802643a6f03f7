#include "daemon/models/fitting.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/models/defaults.h"
#include "daemon/models/dims.h"

enum {
    REMEMBERED_SHAPES = 2048,
};

static const hs_tensor *inputs_of(const hs_variant *variant)
{
    return hs_variant_describe(variant)->inputs;
}

/* Setting up */

static hs_status let_grow(hs_fitting *fitting, const char *dim, hs_error *err)
{
    unsigned found = 0;

    HS_TRY(hs_dim_check(fitting->signature, dim, err));
    for (int i = 0; i < fitting->signature->input_count; i++) {
        const unsigned axes = hs_dim_axes(&fitting->signature->inputs[i], dim);

        fitting->inputs[i].growing_axes |= axes;
        found |= axes;
    }
    return found ? HS_OK : hs_fail(err, HS_INVALID, "dim \"%s\" has a fixed size in the model", dim);
}

static hs_status read_pad_values(hs_fitting *fitting, hs_error *err)
{
    hs_tensor_list *values = &fitting->pad_values;

    HS_TRY(hs_input_values_read(fitting->signature, fitting->settings->pad.values, values, err));
    for (int i = 0; i < values->count; i++) {
        const hs_port *port = &fitting->signature->inputs[i];
        hs_tensor *value = &values->tensors[i];

        if (value->shape.rank > 0)
            return hs_fail(err, HS_INVALID, "input \"%s\": give one value, not a list", port->name);
        if (value->dtype != HS_NO_DTYPE)
            continue;
        value->dtype = port->dtype;
        HS_TRY(hs_tensor_list_allocate(values, i, err));
        hs_store_int(value->dtype, value->data, 0, 0);
    }
    return HS_OK;
}

static hs_status start_padding(hs_fitting *fitting, hs_error *err)
{
    const json_t *dims = fitting->settings->pad.dims;

    for (size_t i = 0; i < json_array_size(dims); i++)
        if (let_grow(fitting, json_string_value(json_array_get(dims, i)), err) != HS_OK)
            return hs_error_prefix(err, "\"dims\"");
    return read_pad_values(fitting, err) == HS_OK ? HS_OK : hs_error_prefix(err, "\"values\"");
}

static hs_status start_batching(hs_fitting *fitting, hs_error *err)
{
    const hs_batching_settings *batching = &fitting->settings->batching;
    size_t most_listed = 0;

    HS_TRY(let_grow(fitting, batching->dim, err));
    fitting->max_rows = batching->max_size;
    for (int i = 0; i < fitting->signature->input_count; i++) {
        const hs_port *port = &fitting->signature->inputs[i];
        const unsigned axes = hs_dim_axes(port, batching->dim);

        if (axes & (axes - 1))
            return hs_fail(err, HS_INVALID, "input \"%s\" has dim \"%s\" on more than one axis", port->name,
                           batching->dim);
        if (axes)
            fitting->inputs[i].batch_axis = __builtin_ctz(axes);
        if (axes && port->is_bounded)
            fitting->max_rows =
                HS_MIN(fitting->max_rows, (size_t)HS_MAX(port->bounds.dims[__builtin_ctz(axes)], 1));
    }
    for (hs_variant **each = fitting->listed; *each; each++)
        most_listed = HS_MAX(most_listed, hs_batch_rows(fitting, inputs_of(*each)));
    if (fitting->settings->unlisted == HS_UNLISTED_REJECT && most_listed < HS_MIN(batching->max_size, 2))
        return hs_fail(err, HS_INVALID,
                       "no listed variant has room for two requests; list larger sizes of \"%s\"",
                       batching->dim);
    if (fitting->settings->unlisted == HS_UNLISTED_REJECT)
        fitting->max_rows = HS_MIN(fitting->max_rows, most_listed);
    return HS_OK;
}

hs_status hs_fitting_start(hs_fitting *fitting, hs_model *model, const hs_model_settings *settings,
                           hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    *fitting = (hs_fitting){model, signature, settings, .lock = PTHREAD_MUTEX_INITIALIZER,
                            .output_shapes.most = REMEMBERED_SHAPES};
    if (!settings->pad.dims && !settings->batching.dim)
        return HS_OK;
    fitting->listed = hs_model_variants(model);
    fitting->inputs = calloc((size_t)signature->input_count + 1, sizeof *fitting->inputs);
    fitting->output_batch_axes = calloc((size_t)signature->output_count + 1, sizeof(int));
    if (!fitting->listed || !fitting->inputs || !fitting->output_batch_axes)
        return hs_out_of_memory(err);
    for (int i = 0; i < signature->input_count; i++)
        fitting->inputs[i].batch_axis = -1;
    for (int i = 0; i < signature->output_count; i++)
        fitting->output_batch_axes[i] = -1;
    if (start_padding(fitting, err) != HS_OK)
        return hs_error_prefix(err, "\"pad\"");
    if (settings->batching.dim && start_batching(fitting, err) != HS_OK)
        return hs_error_prefix(err, "\"batching\"");
    return HS_OK;
}

void hs_fitting_free(hs_fitting *fitting)
{
    hs_variants_release(fitting->listed);
    hs_tensor_list_free(&fitting->pad_values);
    hs_tally_free(&fitting->output_shapes);
    free(fitting->output_batch_axes);
    free(fitting->inputs);
}

/* Matching */

/* How the shapes would match the variant. */
static hs_match_kind compare(const hs_fitting *fitting, const hs_shape *shapes, const hs_tensor *listed)
{
    hs_match_kind kind = HS_MATCH_EXACT;

    for (int i = 0; i < fitting->signature->input_count; i++) {
        if (shapes[i].rank != listed[i].shape.rank)
            return HS_MATCH_REJECTED;
        for (int axis = 0; axis < shapes[i].rank; axis++) {
            if (shapes[i].dims[axis] == listed[i].shape.dims[axis])
                continue;
            if (shapes[i].dims[axis] > listed[i].shape.dims[axis] ||
                !(fitting->inputs[i].growing_axes >> axis & 1))
                return HS_MATCH_REJECTED;
            kind = HS_MATCH_PADDED;
        }
    }
    return kind;
}

static bool find_listed(const hs_fitting *fitting, const hs_shape *shapes, hs_match *out)
{
    size_t fewest = SIZE_MAX;

    for (hs_variant **each = fitting->listed; each && *each; each++) {
        const hs_match_kind kind = compare(fitting, shapes, inputs_of(*each));
        size_t elements = 0;

        for (int i = 0; kind == HS_MATCH_PADDED && i < fitting->signature->input_count; i++)
            elements += 1 + hs_shape_count(&inputs_of(*each)[i].shape);
        if (kind != HS_MATCH_REJECTED && elements < fewest) {
            *out = (hs_match){kind, *each};
            fewest = elements;
        }
    }
    if (fewest != SIZE_MAX)
        hs_variant_retain(out->variant);
    return fewest != SIZE_MAX;
}

hs_status hs_match_variant(hs_fitting *fitting, const hs_shape *shapes, bool may_compile, hs_match *out,
                           hs_error *err)
{
    if (find_listed(fitting, shapes, out))
        return HS_OK;
    *out = (hs_match){HS_MATCH_REJECTED};
    HS_TRY((may_compile ? hs_model_get_variant : hs_model_find_variant)(fitting->model, shapes, &out->variant,
                                                                        err));
    out->kind = hs_variant_describe(out->variant)->is_listed ? HS_MATCH_EXACT : HS_MATCH_COMPILED;
    return HS_OK;
}

/* Padding would hide a clash, such as a mask that is shorter than its tokens. */
static hs_status check_growing_dims(const hs_fitting *fitting, const hs_shape *shapes, hs_error *err)
{
    for (int i = 0; i < fitting->signature->input_count; i++)
        for (unsigned axes = fitting->inputs[i].growing_axes; axes; axes &= axes - 1)
            HS_TRY(hs_dim_check_agreement(fitting->signature, shapes, i, __builtin_ctz(axes), err));
    return HS_OK;
}

/* Copies the note on `shapes` to `outputs`; or if `is_new`, the other way. */
static bool exchange_note(hs_fitting *fitting, const hs_shape *shapes, hs_shape *outputs, bool is_new)
{
    const size_t key_bytes = (size_t)fitting->signature->input_count * sizeof *shapes;
    const size_t note_bytes = (size_t)fitting->signature->output_count * sizeof *outputs;
    hs_tally *notes = &fitting->output_shapes;

    pthread_mutex_lock(&fitting->lock);

    const hs_tally_row *row = is_new || hs_tally_find(notes, shapes, key_bytes)
                                  ? hs_tally_add(notes, shapes, key_bytes, note_bytes)
                                  : NULL;

    if (row && is_new)
        memcpy((char *)row->key + key_bytes, outputs, note_bytes);
    else if (row)
        memcpy(outputs, (char *)row->key + key_bytes, note_bytes);
    pthread_mutex_unlock(&fitting->lock);
    return row != NULL;
}

static hs_status find_output_shapes(hs_fitting *fitting, const hs_shape *shapes, bool may_compile,
                                    hs_shape **out, hs_error *err)
{
    *out = calloc((size_t)fitting->signature->output_count + 1, sizeof **out);
    if (!*out)
        return hs_out_of_memory(err);
    if (exchange_note(fitting, shapes, *out, false))
        return HS_OK;
    if (!may_compile)
        return hs_fail(err, HS_NOT_FOUND, "the outputs' shapes have not been worked out");
    HS_TRY(hs_model_infer_outputs(fitting->model, shapes, *out, err));
    exchange_note(fitting, shapes, *out, true);
    return HS_OK;
}

hs_status hs_match_request(hs_fitting *fitting, const hs_shape *shapes, bool may_compile, hs_match *out,
                           hs_error *err)
{
    HS_TRY(hs_match_variant(fitting, shapes, may_compile, out, err));

    hs_status status = fitting->inputs ? check_growing_dims(fitting, shapes, err) : HS_OK;

    if (status == HS_OK && out->kind == HS_MATCH_PADDED)
        status = find_output_shapes(fitting, shapes, may_compile, &out->output_shapes, err);
    if (status != HS_OK)
        hs_match_free(out);
    return status;
}

void hs_match_free(hs_match *match)
{
    hs_variant_release(match->variant);
    free(match->output_shapes);
    *match = (hs_match){HS_MATCH_REJECTED};
}

/* Batches */

size_t hs_batch_rows(const hs_fitting *fitting, const hs_tensor *inputs)
{
    int i = 0;

    while (fitting->inputs[i].batch_axis < 0)
        i++;
    return (size_t)inputs[i].shape.dims[fitting->inputs[i].batch_axis];
}

bool hs_batch_agrees(const hs_fitting *fitting, const hs_variant *a, const hs_variant *b)
{
    for (int i = 0; a != b && i < fitting->signature->input_count; i++) {
        hs_shape left = inputs_of(a)[i].shape;
        const hs_shape *right = &inputs_of(b)[i].shape;
        const int axis = fitting->inputs[i].batch_axis;

        if (axis >= 0)
            left.dims[axis] = right->dims[axis];
        if (!hs_shape_equal(&left, right))
            return false;
    }
    return true;
}

size_t hs_batch_capacity(const hs_fitting *fitting, const hs_variant *variant)
{
    size_t most = 0;

    if (fitting->settings->unlisted == HS_UNLISTED_COMPILE)
        return fitting->max_rows;
    for (hs_variant **each = fitting->listed; *each; each++)
        if (hs_batch_agrees(fitting, variant, *each))
            most = HS_MAX(most, hs_batch_rows(fitting, inputs_of(*each)));
    return HS_MIN(most, fitting->max_rows);
}
