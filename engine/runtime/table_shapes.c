#include "engine/runtime/table_shapes.h"

#include <stdlib.h>

/* Two numbers of rows, to tell which dims follow them. */
static const int64_t tried_rows[] = {2, 3};

static hs_status infer_for(hs_model *model, int64_t rows, const atomic_bool *cancel, hs_shape *inputs,
                           hs_shape *outputs, hs_error *err)
{
    for (int i = 0; i < model->signature.input_count; i++) {
        inputs[i] = model->signature.inputs[i].shape;
        if (inputs[i].rank > 0 && inputs[i].dims[0] == HS_UNKNOWN)
            inputs[i].dims[0] = rows;
        if (!hs_shape_is_known(&inputs[i]))
            return hs_fail(err, HS_UNSUPPORTED, "more than the rows may vary");
    }
    return hs_model_infer_outputs(model, inputs, cancel, outputs, err);
}

/* A lone input, or inputs that are all columns, have one number of rows. Naming it lets settings batch it. */
static const char *name_rows(hs_model *model)
{
    hs_port *inputs = model->imported.inputs;
    const int count = model->signature.input_count;

    for (int i = 0; i < count; i++)
        if (inputs[i].shape.rank < 1 || inputs[i].shape.dims[0] != HS_UNKNOWN ||
            (count > 1 && (!hs_is_column(&inputs[i].shape) || inputs[i].dim_names[0])))
            return NULL;
    for (int i = 0; i < count; i++)
        inputs[i].dim_names[0] = inputs[i].dim_names[0] ? inputs[i].dim_names[0] : "rows";
    return count > 0 ? inputs->dim_names[0] : NULL;
}

static void correct(hs_port *output, const hs_shape *few, const hs_shape *more, const char *rows_name)
{
    if (!hs_shape_is_known(few) || !hs_shape_is_known(more) || few->rank != more->rank)
        return;
    output->shape = *few;
    for (int axis = 0; axis < few->rank; axis++) {
        const bool counts_rows = few->dims[axis] == tried_rows[0] && more->dims[axis] == tried_rows[1];

        output->dim_names[axis] = counts_rows ? rows_name : NULL;
        if (few->dims[axis] != more->dims[axis])
            output->shape.dims[axis] = HS_UNKNOWN;
    }
}

hs_status hs_infer_table_shapes(hs_model *model, const atomic_bool *cancel, hs_error *err)
{
    const size_t outputs = (size_t)model->signature.output_count;
    hs_shape *few = calloc(2 * outputs + (size_t)model->signature.input_count, sizeof *few);

    if (!few)
        return hs_out_of_memory(err);

    hs_shape *more = few + outputs, *inputs = more + outputs;
    const char *rows_name = name_rows(model);
    hs_status status = infer_for(model, tried_rows[0], cancel, inputs, few, err);

    if (status == HS_OK)
        status = infer_for(model, tried_rows[1], cancel, inputs, more, err);
    for (size_t i = 0; i < outputs && status == HS_OK; i++)
        correct(&model->imported.outputs[i], &few[i], &more[i], rows_name);

    const bool runs_on_none =
        status == HS_INVALID && (status = infer_for(model, 1, cancel, inputs, few, err)) == HS_INVALID;

    free(few);
    return (runs_on_none && rows_name) || status == HS_NO_MEMORY || status == HS_CANCELLED ? status : HS_OK;
}
