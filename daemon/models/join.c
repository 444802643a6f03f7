#include "daemon/models/join.h"

#include <stdlib.h>

#include "daemon/models/boxes.h"
#include "daemon/models/verdicts.h"

struct join {
    const hs_fitting *fitting;
    const hs_variant_info *variant;
    hs_part *const *parts;
    size_t count;
    hs_tensor_list inputs, outputs;
};

static int64_t rows_of(const hs_fitting *fitting, const hs_tensor *inputs)
{
    return fitting->max_rows > 0 ? (int64_t)hs_batch_rows(fitting, inputs) : 0;
}

hs_status hs_match_parts(hs_fitting *fitting, hs_part *const *parts, size_t count, bool may_compile,
                         hs_match *out, hs_error *err)
{
    int64_t rows = 0;

    for (size_t i = 0; i < count; i++) {
        HS_TRY(hs_judge_variant(fitting, parts[i]->match->variant, may_compile, err));
        rows += rows_of(fitting, parts[i]->inputs->tensors);
    }

    hs_shape *shapes =
        hs_shapes_of(hs_variant_describe(parts[0]->match->variant)->inputs, fitting->signature->input_count);

    for (int i = 0; shapes && i < fitting->signature->input_count; i++)
        if (fitting->inputs[i].batch_axis >= 0)
            shapes[i].dims[fitting->inputs[i].batch_axis] = rows;

    const hs_status status =
        shapes ? hs_match_batch(fitting, shapes, may_compile, out, err) : hs_out_of_memory(err);

    free(shapes);
    return status;
}

/* A row of padding alone might divide by zero, or index nothing. */
static void repeat_last_row(const hs_tensor *joined, int axis, int64_t real_rows)
{
    hs_shape row = joined->shape;

    row.dims[axis] = 1;
    for (int64_t at = real_rows; real_rows > 0 && at < joined->shape.dims[axis]; at++)
        hs_box_copy((hs_corner){.tensor = joined, .axis = axis, .offset = at},
                    (hs_corner){.tensor = joined, .axis = axis, .offset = real_rows - 1}, &row);
}

static hs_status join_input(struct join *join, int index, hs_error *err)
{
    const int axis = join->fitting->inputs[index].batch_axis;
    const hs_tensor *first = &join->parts[0]->inputs->tensors[index];
    hs_tensor *joined = &join->inputs.tensors[index];
    hs_corner next = {.tensor = joined, .axis = axis};

    *joined =
        (hs_tensor){.dtype = first->dtype, .shape = join->variant->inputs[index].shape, .data = first->data};
    if (hs_shape_equal(&first->shape, &joined->shape))
        return HS_OK;
    HS_TRY(hs_tensor_list_allocate(&join->inputs, index, err));
    hs_tile(joined, &join->fitting->pad_values.tensors[index]);
    for (size_t i = 0; i < (axis < 0 ? 1 : join->count); i++) {
        const hs_tensor *part = &join->parts[i]->inputs->tensors[index];

        hs_box_copy(next, (hs_corner){.tensor = part}, &part->shape);
        next.offset += axis < 0 ? 0 : part->shape.dims[axis];
    }
    if (axis >= 0)
        repeat_last_row(joined, axis, next.offset);
    return HS_OK;
}

static hs_status cut_output(const struct join *join, hs_part *part, int index, int64_t first_row,
                            hs_error *err)
{
    const hs_match *match = part->match;
    const hs_tensor *whole = &join->outputs.tensors[index];
    const int axis = join->fitting->output_batch_axes[index];
    hs_tensor *cut = &part->outputs.tensors[index];
    hs_corner corner = {.tensor = whole, .axis = axis};

    /* An output may have several entries for each row, as [batch * sequence, width] has. */
    if (axis >= 0 && axis < whole->shape.rank && first_row > 0)
        corner.offset = whole->shape.dims[axis] / rows_of(join->fitting, join->variant->inputs) * first_row;
    *cut = (hs_tensor){.dtype = whole->dtype,
                       .shape = match->output_shapes
                                    ? match->output_shapes[index]
                                    : hs_variant_describe(match->variant)->outputs[index].shape};
    if (!hs_shape_is_known(&cut->shape) || !hs_box_fits(corner, &cut->shape))
        return hs_fail(err, HS_INVALID,
                       "output \"%s\" should have shape %s, which is no corner of the padded %s",
                       join->fitting->signature->outputs[index].name, hs_shape_text(&cut->shape).text,
                       hs_shape_text(&whole->shape).text);
    HS_TRY(hs_tensor_list_allocate(&part->outputs, index, err));
    hs_box_copy((hs_corner){.tensor = cut}, corner, &cut->shape);
    return HS_OK;
}

static hs_status run_joined(struct join *join, hs_variant *variant, const hs_runner *runner, hs_error *err)
{
    const hs_served_signature *signature = join->fitting->signature;
    int64_t first_row = 0;

    HS_TRY(hs_tensor_list_init(&join->inputs, signature->input_count, err));
    HS_TRY(hs_tensor_list_init(&join->outputs, signature->output_count, err));
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(join_input(join, i, err));
    HS_TRY(hs_runner_run(runner, variant, &join->inputs, &join->outputs, err));
    for (hs_part *const *part = join->parts; part < join->parts + join->count; part++) {
        for (int i = 0; i < signature->output_count; i++)
            HS_TRY(cut_output(join, *part, i, first_row, err));
        first_row += rows_of(join->fitting, (*part)->inputs->tensors);
    }
    return HS_OK;
}

hs_status hs_run_parts(const hs_fitting *fitting, hs_variant *variant, hs_part *const *parts, size_t count,
                       const hs_runner *runner, hs_error *err)
{
    for (size_t i = 0; i < count; i++) {
        hs_tensor_list_free(&parts[i]->outputs);
        HS_TRY(hs_tensor_list_init(&parts[i]->outputs, fitting->signature->output_count, err));
    }
    if (count == 1 && variant == parts[0]->match->variant && parts[0]->match->kind != HS_MATCH_PADDED)
        return hs_runner_run(runner, variant, parts[0]->inputs, &parts[0]->outputs, err);

    struct join join = {
        .fitting = fitting, .variant = hs_variant_describe(variant), .parts = parts, .count = count};
    hs_runner joint = *runner;

    joint.is_shared = count > 1;

    const hs_status status = run_joined(&join, variant, &joint, err);

    hs_tensor_list_free(&join.inputs);
    hs_tensor_list_free(&join.outputs);
    return status;
}
