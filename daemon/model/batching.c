#include "daemon/model/batching.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/model/tensor_copy.h"
#include "daemon/model/verdicts.h"

enum {
    MOST_COMPARED_BYTES = 64 << 10, /* of an input that a batch would share */
};

struct batch_run {
    const hs_variant_selector *selector;
    const hs_variant_info *variant;
    hs_inference *const *inferences;
    size_t count;
    hs_tensor_list inputs, outputs;
};

static int64_t rows_of(const hs_variant_selector *selector, const hs_tensor *inputs)
{
    return selector->max_rows > 0 ? (int64_t)hs_batch_rows(selector, inputs) : 0;
}

/* Who may share a batch */

static bool agree_but_for_rows(const hs_variant_selector *selector, const hs_variant *a, const hs_variant *b)
{
    for (int i = 0; a != b && i < selector->signature->input_count; i++) {
        hs_shape left = hs_variant_describe(a)->inputs[i].shape;
        const hs_shape *right = &hs_variant_describe(b)->inputs[i].shape;
        const int axis = selector->inputs[i].batch_axis;

        if (axis >= 0)
            left.dims[axis] = right->dims[axis];
        if (!hs_shape_equal(&left, right))
            return false;
    }
    return true;
}

size_t hs_batch_capacity(const hs_variant_selector *selector, const hs_inference *first)
{
    const hs_variant *own = first->match.variant;
    const bool is_listed = hs_variant_describe(own)->is_listed;
    size_t most = 0;

    if (selector->settings->unlisted == HS_UNLISTED_COMPILE)
        return selector->max_rows;
    for (hs_variant **each = selector->listed; *each; each++)
        if (is_listed ? agree_but_for_rows(selector, own, *each) : hs_selector_admits(selector, *each, own))
            most = HS_MAX(most, hs_batch_rows(selector, hs_variant_describe(*each)->inputs));
    return HS_MIN(most, selector->max_rows);
}

/* An input that is left to its default has no data yet. */
static bool are_same(const hs_tensor *a, const hs_tensor *b)
{
    return hs_shape_equal(&a->shape, &b->shape) &&
           (a->data == b->data || (a->data && b->data && hs_tensor_bytes(a) <= MOST_COMPARED_BYTES &&
                                   memcmp(a->data, b->data, hs_tensor_bytes(a)) == 0));
}

bool hs_may_share_batch(const hs_variant_selector *selector, const hs_inference *a, const hs_inference *b)
{
    for (int i = 0; i < selector->signature->input_count; i++)
        if (selector->inputs[i].batch_axis < 0 && !are_same(&a->inputs->tensors[i], &b->inputs->tensors[i]))
            return false;
    return agree_but_for_rows(selector, a->match.variant, b->match.variant);
}

hs_status hs_match_batch(hs_variant_selector *selector, hs_inference *const *inferences, size_t count,
                         bool may_compile, const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    int64_t rows = 0;

    for (size_t i = 0; i < count; i++) {
        HS_TRY(hs_judge_variant(selector, inferences[i]->match.variant, may_compile, cancel, err));
        rows += rows_of(selector, inferences[i]->inputs->tensors);
    }

    hs_shape *shapes = hs_shapes_of(hs_variant_describe(inferences[0]->match.variant)->inputs,
                                    selector->signature->input_count);

    for (int i = 0; shapes && i < selector->signature->input_count; i++)
        if (selector->inputs[i].batch_axis >= 0)
            shapes[i].dims[selector->inputs[i].batch_axis] = rows;

    const hs_status status =
        shapes ? hs_match_rows(selector, shapes, may_compile, cancel, out, err) : hs_out_of_memory(err);

    free(shapes);
    return status;
}

/* Running one */

/* A row of padding alone might divide by zero, or index nothing. */
static void repeat_last_row(const hs_tensor *joined, int axis, int64_t real_rows)
{
    hs_shape row = joined->shape;

    row.dims[axis] = 1;
    for (int64_t at = real_rows; real_rows > 0 && at < joined->shape.dims[axis]; at++)
        hs_slice_copy((hs_slice_start){.tensor = joined, .axis = axis, .offset = at},
                      (hs_slice_start){.tensor = joined, .axis = axis, .offset = real_rows - 1}, &row);
}

static hs_status concatenate_input(struct batch_run *run, int index, hs_error *err)
{
    const int axis = run->selector->inputs[index].batch_axis;
    const hs_tensor *first = &run->inferences[0]->inputs->tensors[index];
    hs_tensor *joined = &run->inputs.tensors[index];
    hs_slice_start next = {.tensor = joined, .axis = axis};

    *joined =
        (hs_tensor){.dtype = first->dtype, .shape = run->variant->inputs[index].shape, .data = first->data};
    if (hs_shape_equal(&first->shape, &joined->shape))
        return HS_OK;
    HS_TRY(hs_tensor_list_allocate(&run->inputs, index, err));
    hs_tile(joined, &run->selector->pad_values.tensors[index]);
    for (size_t i = 0; i < (axis < 0 ? 1 : run->count); i++) {
        const hs_tensor *own = &run->inferences[i]->inputs->tensors[index];

        hs_slice_copy(next, (hs_slice_start){.tensor = own}, &own->shape);
        next.offset += axis < 0 ? 0 : own->shape.dims[axis];
    }
    if (axis >= 0)
        repeat_last_row(joined, axis, next.offset);
    return HS_OK;
}

static hs_status cut_output(const struct batch_run *run, hs_inference *inference, int index,
                            int64_t first_row, hs_error *err)
{
    const hs_match *match = &inference->match;
    const hs_tensor *whole = &run->outputs.tensors[index];
    const int axis = run->selector->output_batch_axes[index];
    hs_tensor *cut = &inference->outputs.tensors[index];
    hs_slice_start start = {.tensor = whole, .axis = axis};

    /* An output may have several elements for each row, as [batch * sequence, width] has. */
    if (axis >= 0 && axis < whole->shape.rank && first_row > 0)
        start.offset = whole->shape.dims[axis] / rows_of(run->selector, run->variant->inputs) * first_row;
    *cut = (hs_tensor){.dtype = whole->dtype,
                       .shape = match->output_shapes
                                    ? match->output_shapes[index]
                                    : hs_variant_describe(match->variant)->outputs[index].shape};
    if (!hs_shape_is_known(&cut->shape) || !hs_slice_fits(start, &cut->shape))
        return hs_fail(err, HS_INVALID,
                       "output \"%s\" should have shape %s, which is no corner of the padded %s",
                       run->selector->signature->outputs[index].name, hs_shape_text(&cut->shape).text,
                       hs_shape_text(&whole->shape).text);
    HS_TRY(hs_tensor_list_allocate(&inference->outputs, index, err));
    hs_slice_copy((hs_slice_start){.tensor = cut}, start, &cut->shape);
    return HS_OK;
}

static hs_status run_joined(struct batch_run *run, hs_variant *variant, const hs_runner *runner,
                            hs_error *err)
{
    const hs_served_signature *signature = run->selector->signature;
    int64_t first_row = 0;

    HS_TRY(hs_tensor_list_init(&run->inputs, signature->input_count, err));
    HS_TRY(hs_tensor_list_init(&run->outputs, signature->output_count, err));
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(concatenate_input(run, i, err));
    HS_TRY(hs_runner_run(runner, variant, &run->inputs, &run->outputs, err));
    for (hs_inference *const *inference = run->inferences; inference < run->inferences + run->count;
         inference++) {
        for (int i = 0; i < signature->output_count; i++)
            HS_TRY(cut_output(run, *inference, i, first_row, err));
        first_row += rows_of(run->selector, (*inference)->inputs->tensors);
    }
    return HS_OK;
}

hs_status hs_run_batch(const hs_variant_selector *selector, hs_variant *variant,
                       hs_inference *const *inferences, size_t count, const hs_runner *runner, hs_error *err)
{
    for (size_t i = 0; i < count; i++) {
        hs_tensor_list_free(&inferences[i]->outputs);
        HS_TRY(hs_tensor_list_init(&inferences[i]->outputs, selector->signature->output_count, err));
    }
    if (count == 1 && variant == inferences[0]->match.variant && inferences[0]->match.kind != HS_MATCH_PADDED)
        return hs_runner_run(runner, variant, inferences[0]->inputs, &inferences[0]->outputs, err);

    struct batch_run run = {.selector = selector,
                            .variant = hs_variant_describe(variant),
                            .inferences = inferences,
                            .count = count};
    hs_runner joint = *runner;

    joint.is_shared = count > 1;

    const hs_status status = run_joined(&run, variant, &joint, err);

    hs_tensor_list_free(&run.inputs);
    hs_tensor_list_free(&run.outputs);
    return status;
}
