#include "engine/ops/ragged.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"

/* Layout */

static hs_status layout_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *ids = &call->in[0].shape, *lengths = &call->in[1].shape;

    if (ids->rank != 1 || lengths->rank != 1 || ids->dims[0] < 1 || ids->dims[0] > INT32_MAX ||
        lengths->dims[0] < 1 || lengths->dims[0] >= INT32_MAX)
        return hs_fail(err, HS_INVALID, "the ids %s and the lengths %s must be vectors that are not empty",
                       hs_shape_text(ids).text, hs_shape_text(lengths).text);
    call->out[HS_RAGGED_OFFSETS].shape = (hs_shape){1, {lengths->dims[0] + 1}};
    call->out[HS_RAGGED_FIRSTS].shape = *lengths;
    call->out[HS_RAGGED_POSITIONS].shape = *ids;
    call->out[HS_RAGGED_ROWS_USED].shape = call->out[HS_RAGGED_SEQUENCES_USED].shape = (hs_shape){0};
    return HS_OK;
}

static void count_positions(const int32_t *ids, int32_t length, int32_t pad_id, int32_t *positions)
{
    for (int32_t i = 0, last = HS_MAX(pad_id, -1); i < length; i++)
        positions[i] = pad_id >= 0 && ids[i] == pad_id ? pad_id : ++last;
}

static hs_status layout_run(const hs_call *call, hs_error *err)
{
    const hs_ragged_layout_attrs *attrs = call->attrs;
    const int32_t *ids = call->in[0].data, *lengths = call->in[1].data;
    const int32_t rows = (int32_t)call->in[0].shape.dims[0], count = (int32_t)call->in[1].shape.dims[0];
    int32_t *offsets = call->out[HS_RAGGED_OFFSETS].data, *firsts = call->out[HS_RAGGED_FIRSTS].data;
    int32_t *positions = call->out[HS_RAGGED_POSITIONS].data, at = 0, used = 0;

    for (int32_t i = 0; i < count; at += lengths[i++]) {
        if (lengths[i] < 0 || lengths[i] > attrs->longest)
            return hs_fail(err, HS_INVALID, "length %d is %d; it must be from 0 to %" PRId64, i, lengths[i],
                           attrs->longest);
        if (lengths[i] > rows - at)
            return hs_fail(err, HS_INVALID, "the lengths add up to more than the %d tokens", rows);
        offsets[i] = at;
        firsts[i] = lengths[i] > 0 ? at : 0;
        used = lengths[i] > 0 ? i + 1 : used;
        count_positions(ids + at, lengths[i], (int32_t)attrs->pad_id, positions + at);
    }
    offsets[count] = at;
    memset(positions + at, 0, (size_t)(rows - at) * sizeof *positions);
    *(int32_t *)call->out[HS_RAGGED_ROWS_USED].data = at;
    *(int32_t *)call->out[HS_RAGGED_SEQUENCES_USED].data = used;
    return HS_OK;
}

const hs_op hs_op_ragged_layout = {
    .name = "RaggedLayout",
    .inputs = {.min = 2, .max = 2},
    .dtypes = HS_BIT(HS_I32),
    HS_ATTRS(hs_ragged_layout_attrs, HS_ATTR(INT, hs_ragged_layout_attrs, longest),
             HS_ATTR(INT, hs_ragged_layout_attrs, pad_id)),
    .infer = layout_infer,
    .run = layout_run,
};

/* Ordinary ops on the rows in use */

static const hs_op *const ordinary_ops[] = {&hs_op_matmul, &hs_op_layer_norm};

static hs_status check_rows(const hs_call *call, hs_error *err)
{
    if (call->in[0].shape.rank != 2 || !hs_has_input(call, HS_RAGGED_COUNT_INPUT))
        return hs_fail(err, HS_INVALID, "it takes a matrix and a count of its rows");
    return HS_OK;
}

static hs_status rows_infer(const hs_call *call, hs_error *err)
{
    hs_call ordinary = *call;

    ordinary.op = ordinary_ops[call->op->code];
    ordinary.input_count = ordinary.op->inputs.max;
    HS_TRY(check_rows(call, err));
    return ordinary.op->infer(&ordinary, err);
}

hs_call hs_ragged_rows_call(const hs_call *call, size_t rows, hs_tensor tensors[HS_RAGGED_CALL_TENSORS])
{
    hs_call ordinary = *call;

    memcpy(tensors, call->in, HS_EPILOGUE_INPUTS * sizeof *tensors);
    ordinary.op = ordinary_ops[call->op->code];
    ordinary.input_count = ordinary.op->inputs.max;
    ordinary.in = tensors;
    ordinary.out = &tensors[HS_EPILOGUE_INPUTS];
    *ordinary.out = *call->out;
    tensors[0].shape.dims[0] = tensors[HS_RESIDUAL_INPUT].shape.dims[0] = (int64_t)rows;
    ordinary.out->shape.dims[0] = (int64_t)rows;
    return ordinary;
}

static hs_status rows_run(const hs_call *call, hs_error *err)
{
    hs_tensor tensors[HS_RAGGED_CALL_TENSORS];
    const hs_call ordinary = hs_ragged_rows_call(call, hs_ragged_count(call), tensors);

    return hs_ragged_count(call) > 0 ? ordinary.op->run(&ordinary, err) : HS_OK;
}

#define RAGGED_INPUTS                                                                                        \
    {                                                                                                        \
        .min = 1, .max = HS_RAGGED_COUNT_INPUT + 1, .indexes = HS_BIT(HS_RAGGED_COUNT_INPUT)                 \
    }

const hs_op hs_op_ragged_matmul = {
    .name = "RaggedMatMul",
    .code = 0,
    .inputs = RAGGED_INPUTS,
    .dtypes = HS_BIT(HS_F32),
    HS_ATTRS(hs_matmul_attrs, HS_ACTIVATION_ATTRS, HS_ATTR(FLAG, hs_matmul_attrs, transpose_b)),
    .infer = rows_infer,
    .run = rows_run,
};

const hs_op hs_op_ragged_layer_norm = {
    .name = "RaggedLayerNorm",
    .code = 1,
    .inputs = RAGGED_INPUTS,
    .dtypes = HS_BIT(HS_F32),
    HS_ATTRS(hs_norm_attrs, HS_ATTR(INT, hs_norm_attrs, axis), HS_ATTR(FLOAT, hs_norm_attrs, epsilon)),
    .infer = rows_infer,
    .run = rows_run,
};

static hs_status clear_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(check_rows(call, err));
    return hs_infer_like_input(call, err);
}

static hs_status clear_run(const hs_call *call, hs_error *err)
{
    const size_t used = hs_ragged_count(call) * (size_t)call->in[0].shape.dims[1] * sizeof(float);

    (void)err;
    memcpy(call->out[0].data, call->in[0].data, used);
    memset((char *)call->out[0].data + used, 0, hs_tensor_bytes(call->out) - used);
    return HS_OK;
}

const hs_op hs_op_ragged_clear = {
    .name = "RaggedClear",
    .inputs = RAGGED_INPUTS,
    .dtypes = HS_BIT(HS_F32),
    .infer = clear_infer,
    .run = clear_run,
};

/* Attention */

static hs_status attention_infer(const hs_call *call, hs_error *err)
{
    const hs_ragged_attention_attrs *attrs = call->attrs;
    const hs_shape *q = &call->in[0].shape, *k = &call->in[1].shape, *v = &call->in[2].shape;
    const hs_shape bias = {2, {attrs->heads, 2 * attrs->longest - 1}};
    const int64_t sequences = (int64_t)hs_shape_count(&call->in[HS_RAGGED_OFFSETS_INPUT].shape) - 1;

    if (k->rank != 2 || !hs_shape_equal(k, v) || attrs->heads < 1 || k->dims[1] % attrs->heads != 0 ||
        !hs_shape_equal(q,
                        &(hs_shape){2, {attrs->has_first_queries_only ? sequences : k->dims[0], k->dims[1]}}))
        return hs_fail(err, HS_INVALID, "queries %s, keys %s and values %s do not fit together",
                       hs_shape_text(q).text, hs_shape_text(k).text, hs_shape_text(v).text);
    if (hs_has_input(call, HS_RAGGED_BIAS_INPUT) &&
        !hs_shape_equal(&call->in[HS_RAGGED_BIAS_INPUT].shape, &bias))
        return hs_fail(err, HS_INVALID, "the bias must have shape %s", hs_shape_text(&bias).text);
    call->out[0].shape = *q;
    return HS_OK;
}

static size_t attention_scratch_bytes(const hs_call *call)
{
    return (size_t)call->in[1].shape.dims[0] * sizeof(double);
}

/* One head of one query. `row` is the query's, and `place` its position among the sequence's keys. */
static void attend(const hs_call *call, size_t head, size_t row, size_t place, size_t start, size_t length)
{
    const hs_ragged_attention_attrs *attrs = call->attrs;
    const size_t width = (size_t)call->in[1].shape.dims[1], size = width / (size_t)attrs->heads;
    const size_t centre = head * (size_t)(2 * attrs->longest - 1) + (size_t)attrs->longest - 1;
    const float *q = (const float *)call->in[0].data + row * width + head * size;
    const float *k = (const float *)call->in[1].data + start * width + head * size;
    const float *v = (const float *)call->in[2].data + start * width + head * size;
    const float *bias = hs_optional_data(call, HS_RAGGED_BIAS_INPUT);
    float *y = (float *)call->out[0].data + row * width + head * size;
    double *weights = call->scratch, most = -INFINITY, total = 0;

    for (size_t key = 0; key < length; key++) {
        double product = 0;

        for (size_t i = 0; i < size; i++)
            product += (double)q[i] * k[key * width + i];
        weights[key] = product * attrs->scale + (bias ? bias[centre + key - place] : 0);
        most = fmax(most, weights[key]);
    }
    for (size_t key = 0; key < length; key++)
        total += weights[key] = exp(weights[key] - most);
    for (size_t i = 0; i < size; i++) {
        double sum = 0;

        for (size_t key = 0; key < length; key++)
            sum += weights[key] / total * v[key * width + i];
        y[i] = (float)sum;
    }
}

static hs_status attention_run(const hs_call *call, hs_error *err)
{
    const hs_ragged_attention_attrs *attrs = call->attrs;
    const hs_tensor *offsets = &call->in[HS_RAGGED_OFFSETS_INPUT];
    const int32_t *at = offsets->data;

    (void)err;
    for (size_t i = 0; i + 1 < hs_shape_count(&offsets->shape) && !hs_team_cancelled(&call->team); i++) {
        const size_t start = (size_t)at[i], length = (size_t)(at[i + 1] - at[i]);

        for (size_t head = 0; head < (size_t)attrs->heads; head++)
            for (size_t place = 0;
                 place < (attrs->has_first_queries_only ? 1 : length) && !hs_team_cancelled(&call->team);
                 place++)
                attend(call, head, attrs->has_first_queries_only ? i : start + place, place, start, length);
    }
    return HS_OK;
}

const hs_op hs_op_ragged_attention = {
    .name = "RaggedAttention",
    .inputs = {.min = 4, .max = 5, .indexes = HS_BIT(HS_RAGGED_OFFSETS_INPUT)},
    .dtypes = HS_BIT(HS_F32),
    HS_ATTRS(hs_ragged_attention_attrs, HS_ATTR(INT, hs_ragged_attention_attrs, heads),
             HS_ATTR(INT, hs_ragged_attention_attrs, longest),
             HS_ATTR(FLOAT, hs_ragged_attention_attrs, scale),
             HS_ATTR(FLAG, hs_ragged_attention_attrs, has_first_queries_only)),
    .infer = attention_infer,
    .run = attention_run,
    .scratch_bytes = attention_scratch_bytes,
};
