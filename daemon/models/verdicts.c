#include "daemon/models/verdicts.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/system/log.h"

/* What is remembered of a padded request's shapes. The outputs' shapes follow, and then the premises. */
typedef struct padding_note {
    bool is_safe, has_premises;
} padding_note;

hs_status hs_withhold(hs_fitting *fitting, hs_growth growth, hs_error *reason)
{
    char *copy = strdup(reason->message), *none = NULL;

    if (!copy)
        return hs_out_of_memory(reason);
    if (atomic_compare_exchange_strong(&fitting->withheld[growth], &none, copy))
        hs_log(HS_LOG_WARNING, "model \"%s\": \"%s\" could change its answers, so requests run %s: %s",
               fitting->name, hs_growth_keys[growth],
               growth == HS_PADDING ? "on their exact shapes" : "singly", copy);
    else
        free(copy);
    return reason->status = HS_UNSUPPORTED;
}

/* Remembering */

static size_t key_bytes(const hs_fitting *fitting)
{
    return (size_t)fitting->signature->input_count * sizeof(hs_shape);
}

static bool recall(hs_fitting *fitting, hs_growth growth, const hs_shape *shapes, void *note, size_t bytes)
{
    hs_tally *notes = &fitting->verdicts[growth];

    pthread_mutex_lock(&fitting->lock);

    const hs_tally_row *row = hs_tally_find(notes, shapes, key_bytes(fitting))
                                  ? hs_tally_add(notes, shapes, key_bytes(fitting), bytes)
                                  : NULL;

    if (row)
        memcpy(note, (char *)row->key + row->key_bytes, bytes);
    pthread_mutex_unlock(&fitting->lock);
    return row != NULL;
}

/* With no memory for it, it is only worked out again. */
static void remember(hs_fitting *fitting, hs_growth growth, const hs_shape *shapes, const void *note,
                     size_t bytes)
{
    pthread_mutex_lock(&fitting->lock);

    const hs_tally_row *row = hs_tally_add(&fitting->verdicts[growth], shapes, key_bytes(fitting), bytes);

    if (row)
        memcpy((char *)row->key + row->key_bytes, note, bytes);
    pthread_mutex_unlock(&fitting->lock);
}

static hs_status refuse_unknown(hs_error *err)
{
    return hs_fail(err, HS_NOT_FOUND, "these shapes have not been judged");
}

static hs_status refuse_unsafe(hs_error *err)
{
    return hs_fail(err, HS_UNSUPPORTED, "these shapes cannot be part of a larger run");
}

static hs_shape *copy_shapes(const hs_fitting *fitting, const hs_shape *shapes)
{
    hs_shape *copy = malloc(key_bytes(fitting) + 1);

    return copy ? memcpy(copy, shapes, key_bytes(fitting)) : NULL;
}

/* Names the first input that the two differ in. */
static hs_status withhold_for(hs_fitting *fitting, hs_growth growth, const hs_shape *alone,
                              const hs_shape *run, hs_error *err)
{
    int i = 0;

    while (hs_shape_equal(&alone[i], &run[i]))
        i++;
    hs_error_prefix(err, "with \"%.200s\" of shape %s run as part of %s", fitting->signature->inputs[i].name,
                    hs_shape_text(&alone[i]).text, hs_shape_text(&run[i]).text);
    return hs_withhold(fitting, growth, err);
}

/* Rows */

static int64_t rows_in(const hs_fitting *fitting, const hs_shape *shapes)
{
    for (int i = 0; i < fitting->signature->input_count; i++)
        if (fitting->inputs[i].batch_axis >= 0)
            return shapes[i].dims[fitting->inputs[i].batch_axis];
    return 1;
}

static hs_status prove_rows(hs_fitting *fitting, const hs_shape *shapes, hs_error *err)
{
    hs_shape *one_row = copy_shapes(fitting, shapes);
    int *axes = calloc((size_t)fitting->signature->input_count, sizeof *axes);
    hs_status status = one_row && axes ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; status == HS_OK && i < fitting->signature->input_count; i++) {
        axes[i] = fitting->inputs[i].batch_axis;
        if (axes[i] >= 0)
            one_row[i].dims[axes[i]] = 1;
    }
    if (status == HS_OK)
        status = hs_model_prove_rows(fitting->compiler->model, one_row, shapes, axes,
                                     fitting->output_batch_axes, fitting->port_names, err);
    /* If one row cannot run, there is nothing to hold the rows to. */
    if (status == HS_UNSUPPORTED || status == HS_INVALID)
        status = withhold_for(fitting, HS_BATCHING, one_row, shapes, err);
    free(one_row);
    free(axes);
    return status;
}

hs_status hs_judge_rows(hs_fitting *fitting, const hs_shape *shapes, bool may_prove, hs_error *err)
{
    bool is_safe = true;

    if (rows_in(fitting, shapes) <= 1 || recall(fitting, HS_BATCHING, shapes, &is_safe, sizeof is_safe))
        return is_safe ? HS_OK : refuse_unsafe(err);
    if (!may_prove)
        return refuse_unknown(err);

    const hs_status status = prove_rows(fitting, shapes, err);

    is_safe = status == HS_OK;
    if (is_safe || status == HS_UNSUPPORTED)
        remember(fitting, HS_BATCHING, shapes, &is_safe, sizeof is_safe);
    return status;
}

hs_status hs_judge_variant(hs_fitting *fitting, const hs_variant *variant, bool may_prove, hs_error *err)
{
    const hs_variant_info *info = hs_variant_describe(variant);

    if (info->is_listed)
        return HS_OK;

    hs_shape *shapes = hs_shapes_of(info->inputs, fitting->signature->input_count);
    const hs_status status = shapes ? hs_judge_rows(fitting, shapes, may_prove, err) : hs_out_of_memory(err);

    free(shapes);
    return status;
}

/* Padding */

/* The request equals the corner of its padded form. That and the variant both equal their rows, run alone. */
static hs_status prove_padding(hs_fitting *fitting, const hs_shape *shapes, const hs_variant *variant,
                               hs_premise *premises, bool *out_has_premises, hs_error *err)
{
    hs_shape *padded = hs_shapes_of(hs_variant_describe(variant)->inputs, fitting->signature->input_count);
    hs_status status = padded ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; padded && i < fitting->signature->input_count; i++) {
        const int axis = fitting->inputs[i].batch_axis;

        if (axis >= 0)
            padded[i].dims[axis] = shapes[i].dims[axis];
        *out_has_premises |= !hs_shape_equal(&padded[i], &shapes[i]);
    }
    if (*out_has_premises)
        status = hs_model_prove_padding(fitting->compiler->model, shapes, padded, fitting->pad_values.tensors,
                                        fitting->port_names, premises, err);
    /* The model may not run on the padded shapes with so few rows. */
    if (status == HS_UNSUPPORTED || status == HS_INVALID)
        status = withhold_for(fitting, HS_PADDING, shapes, padded, err);
    if (status == HS_OK)
        status =
            rows_in(fitting, padded) > 0 ? hs_judge_rows(fitting, padded, true, err) : refuse_unsafe(err);
    free(padded);
    return status;
}

hs_status hs_judge_padding(hs_fitting *fitting, const hs_shape *shapes, bool may_prove, hs_match *match,
                           hs_error *err)
{
    const size_t shapes_bytes = (size_t)fitting->signature->output_count * sizeof(hs_shape),
                 premises_bytes = (size_t)fitting->signature->input_count * sizeof(hs_premise),
                 bytes = shapes_bytes + premises_bytes + sizeof(padding_note);

    match->output_shapes = calloc(1, bytes);
    if (!match->output_shapes)
        return hs_out_of_memory(err);

    hs_premise *premises = (hs_premise *)(match->output_shapes + fitting->signature->output_count);
    padding_note *note = (padding_note *)(premises + fitting->signature->input_count);

    if (!recall(fitting, HS_PADDING, shapes, match->output_shapes, bytes)) {
        if (!may_prove)
            return refuse_unknown(err);
        HS_TRY(hs_compiler_infer_outputs(fitting->compiler, shapes, match->output_shapes, err));

        const hs_status status =
            prove_padding(fitting, shapes, match->variant, premises, &note->has_premises, err);

        if (status != HS_OK && status != HS_UNSUPPORTED)
            return status;
        note->is_safe = status == HS_OK;
        remember(fitting, HS_PADDING, shapes, match->output_shapes, bytes);
    }
    match->premises = note->has_premises ? premises : NULL;
    return note->is_safe ? HS_OK : refuse_unsafe(err);
}
