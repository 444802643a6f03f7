/* prelude.c - interprets a prelude. Its inputs are given to a builder as constants, which folds every node.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/ir/compilation.h"
#include "engine/ops/axes.h"
#include "engine/state/capacity.h"

void hs_copy_places(const hs_tensor *to, const hs_tensor *from, int axis, int64_t count)
{
    const hs_fibers source = hs_fibers_along(&from->shape, axis);
    const size_t place = source.inner * hs_dtype_size(from->dtype), room = (size_t)to->shape.dims[axis];

    for (size_t row = 0; row < source.outer && count > 0 && place > 0; row++)
        memcpy((char *)to->data + row * room * place, (const char *)from->data + row * source.length * place,
               (size_t)count * place);
}

static hs_status deliver(const hs_value *result, hs_prelude_output use, int64_t total,
                         const hs_tensor *body_inputs, hs_error *err)
{
    hs_tensor made = {.dtype = result->dtype, .shape = result->shape};
    const void *data;

    if (!result->constant)
        return hs_fail(err, HS_INVALID, "the prelude is too large to compute");
    HS_TRY(hs_constant_read(result->constant, &data, err));
    made.data = (void *)data;
    for (size_t i = 0; use.input < 0 && i < hs_shape_count(&made.shape); i++)
        if (hs_load_int(made.dtype, data, i) != 0)
            return hs_fail(err, HS_INVALID, "a shape is not as the body has assumed");
    if (use.input < 0)
        return HS_OK;

    const hs_tensor *input = &body_inputs[use.input];
    hs_shape due = input->shape;

    if (use.axis >= 0)
        due.dims[use.axis] = total;
    if (!hs_shape_equal(&made.shape, &due))
        return hs_fail(err, HS_INVALID, "a mask's shape is not as the body has assumed");
    if (use.axis >= 0)
        hs_copy_places(input, &made, use.axis, total);
    else if (hs_tensor_bytes(input) > 0)
        memcpy(input->data, data, hs_tensor_bytes(input));
    return HS_OK;
}

hs_status hs_run_prelude(const hs_split_graph *split, int64_t length, const hs_tensor *mask,
                         const hs_tensor *body_inputs, const atomic_bool *cancel, hs_error *err)
{
    const hs_graph *prelude = split->prelude;
    hs_compilation compilation;
    hs_builder b;

    if (prelude->output_count == 0)
        return HS_OK;

    hs_value **results = calloc((size_t)prelude->output_count, sizeof *results);

    if (!results)
        return hs_out_of_memory(err);
    hs_compilation_begin(&compilation, prelude->store, cancel);
    /* The memory budget is the only limit, as it is for the body's tensors. */
    hs_builder_start(&b, prelude->store, 0, 0, SIZE_MAX, err);

    hs_value *inputs[] = {[HS_PRELUDE_LENGTH] = hs_emit_scalar(&b, HS_I64, (double)length),
                          [HS_PRELUDE_MASK] = mask ? hs_emit_tensor(&b, mask) : NULL};

    hs_emit_graph(&b, prelude, inputs, results);
    for (int i = 0; i < prelude->output_count && !b.failed; i++)
        hs_builder_check(&b,
                         deliver(results[i], split->outputs[i], length + split->growth, body_inputs, err));

    const hs_status status = b.failed ? err->status : HS_OK;

    hs_builder_discard(&b);
    free(results);
    return hs_compilation_end(&compilation, status, err);
}
