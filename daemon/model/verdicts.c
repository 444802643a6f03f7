#include "daemon/model/verdicts.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/system/log.h"

/* What is remembered of a padded request's shapes. The outputs' shapes follow, and then the premises. */
typedef struct padding_note {
    bool is_safe, has_premises;
} padding_note;

hs_status hs_withhold(hs_variant_selector *selector, hs_growth growth, hs_error *reason)
{
    char *copy = strdup(reason->message), *none = NULL;

    if (!copy)
        return hs_out_of_memory(reason);
    if (atomic_compare_exchange_strong(&selector->withheld[growth], &none, copy))
        hs_log(HS_LOG_WARNING, "model \"%s\": \"%s\" could change its answers, so requests run %s: %s",
               selector->name, hs_growth_keys[growth],
               growth == HS_PADDING ? "on their exact shapes" : "singly", copy);
    else
        free(copy);
    return reason->status = HS_UNSUPPORTED;
}

/* Remembering */

static size_t key_bytes(const hs_variant_selector *selector)
{
    return (size_t)selector->signature->input_count * sizeof(hs_shape);
}

static bool recall(hs_variant_selector *selector, hs_growth growth, const hs_shape *shapes, void *note,
                   size_t bytes)
{
    hs_tally *notes = &selector->verdicts[growth];

    pthread_mutex_lock(&selector->lock);

    const hs_tally_row *row = hs_tally_find(notes, shapes, key_bytes(selector))
                                  ? hs_tally_add(notes, shapes, key_bytes(selector), bytes)
                                  : NULL;

    if (row)
        memcpy(note, (char *)row->key + row->key_bytes, bytes);
    pthread_mutex_unlock(&selector->lock);
    return row != NULL;
}

/* With no memory for it, it is only worked out again. */
static void remember(hs_variant_selector *selector, hs_growth growth, const hs_shape *shapes,
                     const void *note, size_t bytes)
{
    pthread_mutex_lock(&selector->lock);

    const hs_tally_row *row = hs_tally_add(&selector->verdicts[growth], shapes, key_bytes(selector), bytes);

    if (row)
        memcpy((char *)row->key + row->key_bytes, note, bytes);
    pthread_mutex_unlock(&selector->lock);
}

static hs_status refuse_unknown(hs_error *err)
{
    return hs_fail(err, HS_NOT_FOUND, "these shapes have not been judged");
}

static hs_status refuse_unsafe(hs_error *err)
{
    return hs_fail(err, HS_UNSUPPORTED, "these shapes cannot be part of a larger run");
}

static hs_shape *copy_shapes(const hs_variant_selector *selector, const hs_shape *shapes)
{
    hs_shape *copy = malloc(key_bytes(selector) + 1);

    return copy ? memcpy(copy, shapes, key_bytes(selector)) : NULL;
}

/* Names the first input that the two differ in. */
static hs_status withhold_for(hs_variant_selector *selector, hs_growth growth, const hs_shape *alone,
                              const hs_shape *run, hs_error *err)
{
    int i = 0;

    while (hs_shape_equal(&alone[i], &run[i]))
        i++;
    hs_error_prefix(err, "with \"%.200s\" of shape %s run as part of %s", selector->signature->inputs[i].name,
                    hs_shape_text(&alone[i]).text, hs_shape_text(&run[i]).text);
    return hs_withhold(selector, growth, err);
}

/* Rows */

static int64_t rows_in(const hs_variant_selector *selector, const hs_shape *shapes)
{
    for (int i = 0; i < selector->signature->input_count; i++)
        if (selector->inputs[i].batch_axis >= 0)
            return shapes[i].dims[selector->inputs[i].batch_axis];
    return 1;
}

static hs_status prove_rows(hs_variant_selector *selector, const hs_shape *shapes, const atomic_bool *cancel,
                            hs_error *err)
{
    hs_shape *one_row = copy_shapes(selector, shapes);
    int *axes = calloc((size_t)selector->signature->input_count, sizeof *axes);
    hs_status status = one_row && axes ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; status == HS_OK && i < selector->signature->input_count; i++) {
        axes[i] = selector->inputs[i].batch_axis;
        if (axes[i] >= 0)
            one_row[i].dims[axes[i]] = 1;
    }
    if (status == HS_OK)
        status = hs_model_prove_rows(selector->compiler->model, one_row, shapes, axes,
                                     selector->output_batch_axes, selector->port_names, cancel, err);
    /* If one row cannot run, there is nothing to hold the rows to. */
    if (status == HS_UNSUPPORTED || status == HS_INVALID)
        status = withhold_for(selector, HS_BATCHING, one_row, shapes, err);
    free(one_row);
    free(axes);
    return status;
}

hs_status hs_judge_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove,
                        const atomic_bool *cancel, hs_error *err)
{
    bool is_safe = true;

    if (rows_in(selector, shapes) <= 1 || recall(selector, HS_BATCHING, shapes, &is_safe, sizeof is_safe))
        return is_safe ? HS_OK : refuse_unsafe(err);
    if (!may_prove)
        return refuse_unknown(err);

    const hs_status status = prove_rows(selector, shapes, cancel, err);

    is_safe = status == HS_OK;
    if (is_safe || status == HS_UNSUPPORTED)
        remember(selector, HS_BATCHING, shapes, &is_safe, sizeof is_safe);
    return status;
}

hs_status hs_judge_variant(hs_variant_selector *selector, const hs_variant *variant, bool may_prove,
                           const atomic_bool *cancel, hs_error *err)
{
    const hs_variant_info *info = hs_variant_describe(variant);

    if (info->is_listed)
        return HS_OK;

    hs_shape *shapes = hs_shapes_of(info->inputs, selector->signature->input_count);
    const hs_status status =
        shapes ? hs_judge_rows(selector, shapes, may_prove, cancel, err) : hs_out_of_memory(err);

    free(shapes);
    return status;
}

/* Padding */

/* Proves that the padded answer, cut back, equals the request's own answer, and that the rows of the padded
 * request do not affect each other. */
static hs_status prove_padding(hs_variant_selector *selector, const hs_shape *shapes,
                               const hs_variant *variant, const atomic_bool *cancel, hs_premise *premises,
                               bool *out_has_premises, hs_error *err)
{
    hs_shape *padded = hs_shapes_of(hs_variant_describe(variant)->inputs, selector->signature->input_count);
    hs_status status = HS_OK;

    if (!padded)
        return hs_out_of_memory(err);
    for (int i = 0; i < selector->signature->input_count; i++) {
        const int axis = selector->inputs[i].batch_axis;

        if (axis >= 0)
            padded[i].dims[axis] = shapes[i].dims[axis];
        *out_has_premises |= !hs_shape_equal(&padded[i], &shapes[i]);
    }
    if (*out_has_premises)
        status =
            hs_model_prove_padding(selector->compiler->model, shapes, padded, selector->pad_values.tensors,
                                   selector->port_names, cancel, premises, err);
    /* The model may not run on the padded shapes with so few rows. */
    if (status == HS_UNSUPPORTED || status == HS_INVALID)
        status = withhold_for(selector, HS_PADDING, shapes, padded, err);
    if (status == HS_OK)
        status = rows_in(selector, padded) > 0 ? hs_judge_rows(selector, padded, true, cancel, err)
                                               : refuse_unsafe(err);
    free(padded);
    return status;
}

hs_status hs_judge_padding(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove,
                           const atomic_bool *cancel, hs_match *match, hs_error *err)
{
    const size_t shapes_bytes = (size_t)selector->signature->output_count * sizeof(hs_shape),
                 premises_bytes = (size_t)selector->signature->input_count * sizeof(hs_premise),
                 bytes = shapes_bytes + premises_bytes + sizeof(padding_note);

    match->output_shapes = calloc(1, bytes);
    if (!match->output_shapes)
        return hs_out_of_memory(err);

    hs_premise *premises = (hs_premise *)(match->output_shapes + selector->signature->output_count);
    padding_note *note = (padding_note *)(premises + selector->signature->input_count);

    if (!recall(selector, HS_PADDING, shapes, match->output_shapes, bytes)) {
        if (!may_prove)
            return refuse_unknown(err);
        HS_TRY(hs_compiler_infer_outputs(selector->compiler, shapes, cancel, match->output_shapes, err));

        const hs_status status =
            prove_padding(selector, shapes, match->variant, cancel, premises, &note->has_premises, err);

        if (status != HS_OK && status != HS_UNSUPPORTED)
            return status;
        note->is_safe = status == HS_OK;
        remember(selector, HS_PADDING, shapes, match->output_shapes, bytes);
    }
    match->premises = note->has_premises ? premises : NULL;
    return note->is_safe ? HS_OK : refuse_unsafe(err);
}
