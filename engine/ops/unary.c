/* unary.c - functions of one element, and casts. */
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"

/* Lets NaN through, as fmin and fmax would not. */
static double clip(double x, double low, double high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double softplus(double x)
{
    return clip(x, 0, INFINITY) + log1p(exp(-fabs(x)));
}

double hs_unary_apply(hs_unary kind, const hs_unary_attrs *attrs, double x)
{
    switch (kind) {
    case HS_ABS:
        return fabs(x);
    case HS_NEG:
        return -x;
    case HS_SIGN:
        return isnan(x) ? x : (x > 0) - (x < 0);
    case HS_FLOOR:
        return floor(x);
    case HS_CEIL:
        return ceil(x);
    case HS_ROUND:
        return rint(x);
    case HS_SQRT:
        return sqrt(x);
    case HS_EXP:
        return exp(x);
    case HS_EXPM1:
        return expm1(x);
    case HS_LOG:
        return log(x);
    case HS_LOG1P:
        return log1p(x);
    case HS_LOG2:
        return log2(x);
    case HS_LOG10:
        return log10(x);
    case HS_SIN:
        return sin(x);
    case HS_COS:
        return cos(x);
    case HS_TAN:
        return tan(x);
    case HS_ASIN:
        return asin(x);
    case HS_ACOS:
        return acos(x);
    case HS_ATAN:
        return atan(x);
    case HS_SINH:
        return sinh(x);
    case HS_COSH:
        return cosh(x);
    case HS_ASINH:
        return asinh(x);
    case HS_ACOSH:
        return acosh(x);
    case HS_ATANH:
        return atanh(x);
    case HS_ERF:
        return erf(x);
    case HS_TANH:
        return tanh(x);
    case HS_SIGMOID:
        return 1 / (1 + exp(-x));
    case HS_SOFTPLUS:
        return softplus(x);
    case HS_RELU:
        return clip(x, 0, INFINITY);
    case HS_CLIP:
        return clip(x, attrs->alpha, attrs->beta);
    case HS_LEAKY_RELU:
        return x < 0 ? attrs->alpha * x : x;
    case HS_ELU:
        return x < 0 ? attrs->alpha * expm1(x) : x;
    case HS_HARD_SIGMOID:
        return clip(attrs->alpha * x + attrs->beta, 0, 1);
    case HS_HARD_SWISH:
        return x * clip(x / 6 + 0.5, 0, 1);
    case HS_SILU:
        return x / (1 + exp(-x));
    case HS_MISH:
        return x * tanh(softplus(x));
    case HS_GELU:
        return x == -INFINITY ? 0 : x * erfc(-x * M_SQRT1_2) / 2;
    case HS_GELU_TANH:
        return x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2;
    default:
        return x;
    }
}

static int64_t apply_to_integer(hs_unary kind, bool is_signed, int64_t x)
{
    const bool negative = is_signed && x < 0;
    const int64_t negated = (int64_t)(0 - (uint64_t)x);

    switch (kind) {
    case HS_ABS:
        return negative ? negated : x;
    case HS_NEG:
        return negated;
    case HS_SIGN:
        return negative ? -1 : x != 0;
    default: /* HS_RELU */
        return negative ? 0 : x;
    }
}

static void unary_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_dtype dtype = call->in[0].dtype;
    const void *x = call->in[0].data;
    void *y = call->out[0].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        if (hs_dtype_is_float(dtype))
            hs_store_real(dtype, y, i,
                          hs_unary_apply(call->op->code, call->attrs, hs_load_real(dtype, x, i)));
        else
            hs_store_int(
                dtype, y, i,
                apply_to_integer(call->op->code, hs_dtype_is_signed(dtype), hs_load_int(dtype, x, i)));
    }
}

static hs_status unary_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, unary_range);
}

static const hs_attr unary_attrs[] = {
    HS_ATTR(FLOAT, hs_unary_attrs, alpha),
    HS_ATTR(FLOAT, hs_unary_attrs, beta),
    {0},
};

#define UNARY(kind, op_name, types)                                                                          \
    [kind] = {.name = (op_name),                                                                             \
              .code = (kind),                                                                                \
              .traits = HS_OP_ELEMENTWISE,                                                                   \
              .inputs = {.min = 1, .max = 1},                                                                \
              .dtypes = (types),                                                                             \
              .attrs_size = sizeof(hs_unary_attrs),                                                          \
              .attrs = unary_attrs,                                                                          \
              .infer = hs_infer_like_input,                                                                  \
              .run = unary_run}

const hs_op hs_unary_ops[HS_UNARY_COUNT] = {
    [HS_NO_ACTIVATION] = {.name = "None"},
    UNARY(HS_ABS, "Abs", HS_NUMBERS),
    UNARY(HS_NEG, "Neg", HS_NUMBERS),
    UNARY(HS_SIGN, "Sign", HS_NUMBERS),
    UNARY(HS_FLOOR, "Floor", HS_FLOATS),
    UNARY(HS_CEIL, "Ceil", HS_FLOATS),
    UNARY(HS_ROUND, "Round", HS_FLOATS),
    UNARY(HS_SQRT, "Sqrt", HS_FLOATS),
    UNARY(HS_EXP, "Exp", HS_FLOATS),
    UNARY(HS_EXPM1, "Expm1", HS_FLOATS),
    UNARY(HS_LOG, "Log", HS_FLOATS),
    UNARY(HS_LOG1P, "Log1p", HS_FLOATS),
    UNARY(HS_LOG2, "Log2", HS_FLOATS),
    UNARY(HS_LOG10, "Log10", HS_FLOATS),
    UNARY(HS_SIN, "Sin", HS_FLOATS),
    UNARY(HS_COS, "Cos", HS_FLOATS),
    UNARY(HS_TAN, "Tan", HS_FLOATS),
    UNARY(HS_ASIN, "Asin", HS_FLOATS),
    UNARY(HS_ACOS, "Acos", HS_FLOATS),
    UNARY(HS_ATAN, "Atan", HS_FLOATS),
    UNARY(HS_SINH, "Sinh", HS_FLOATS),
    UNARY(HS_COSH, "Cosh", HS_FLOATS),
    UNARY(HS_ASINH, "Asinh", HS_FLOATS),
    UNARY(HS_ACOSH, "Acosh", HS_FLOATS),
    UNARY(HS_ATANH, "Atanh", HS_FLOATS),
    UNARY(HS_ERF, "Erf", HS_FLOATS),
    UNARY(HS_TANH, "Tanh", HS_FLOATS),
    UNARY(HS_SIGMOID, "Sigmoid", HS_FLOATS),
    UNARY(HS_SOFTPLUS, "Softplus", HS_FLOATS),
    UNARY(HS_RELU, "Relu", HS_NUMBERS),
    UNARY(HS_CLIP, "Clip", HS_FLOATS),
    UNARY(HS_LEAKY_RELU, "LeakyRelu", HS_FLOATS),
    UNARY(HS_ELU, "Elu", HS_FLOATS),
    UNARY(HS_HARD_SIGMOID, "HardSigmoid", HS_FLOATS),
    UNARY(HS_HARD_SWISH, "HardSwish", HS_FLOATS),
    UNARY(HS_SILU, "Silu", HS_FLOATS),
    UNARY(HS_MISH, "Mish", HS_FLOATS),
    UNARY(HS_GELU, "Gelu", HS_FLOATS),
    UNARY(HS_GELU_TANH, "GeluTanh", HS_FLOATS),
};

static void cast_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const bool through_real =
        hs_dtype_is_float(x->dtype) || (x->dtype == HS_U64 && hs_dtype_is_float(y->dtype));

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        if (through_real)
            hs_store_real(y->dtype, y->data, i, hs_load_real(x->dtype, x->data, i));
        else
            hs_store_int(y->dtype, y->data, i, hs_load_int(x->dtype, x->data, i));
    }
}

static hs_status cast_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, cast_range);
}

static hs_status cast_dtype(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = ((const hs_cast_attrs *)call->attrs)->to;
    return HS_OK;
}

const hs_op hs_op_cast = {
    .name = "Cast",
    .traits = HS_OP_ELEMENTWISE | HS_OP_DECODES,
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = cast_dtype,
    HS_ATTRS(hs_cast_attrs, {"to", HS_ATTR_CHOICE, offsetof(hs_cast_attrs, to), hs_dtype_choice_name},
             HS_ATTR(FLAG, hs_cast_attrs, may_be_skipped)),
    .infer = hs_infer_like_input,
    .run = cast_run,
};

static hs_status bit_cast_dtype(const hs_call *call, hs_error *err)
{
    const hs_dtype from = call->in[0].dtype, to = ((const hs_cast_attrs *)call->attrs)->to;

    if (hs_dtype_size(from) != hs_dtype_size(to) || to == HS_BOOL)
        return hs_fail(err, HS_INVALID, "the bits of %s cannot be read as %s", hs_dtype_name(from),
                       hs_dtype_name(to));
    return cast_dtype(call, err);
}

static hs_status bit_cast_run(const hs_call *call, hs_error *err)
{
    (void)err;
    memcpy(call->out[0].data, call->in[0].data, hs_tensor_bytes(&call->in[0]));
    return HS_OK;
}

const hs_op hs_op_bit_cast = {
    .name = "BitCast",
    .traits = HS_OP_EXACT_TYPES,
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = bit_cast_dtype,
    HS_ATTRS(hs_cast_attrs, {"to", HS_ATTR_CHOICE, offsetof(hs_cast_attrs, to), hs_dtype_choice_name}),
    .infer = hs_infer_like_input,
    .run = bit_cast_run,
};
