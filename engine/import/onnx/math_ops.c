/* math_ops.c - ONNX's elementwise ops and reductions. */
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

static hs_value *unary(hs_onnx_node *n)
{
    static const hs_unary_attrs defaults[HS_UNARY_COUNT] = {
        [HS_LEAKY_RELU] = {0.01f, 0},
        [HS_ELU] = {1, 0},
        [HS_HARD_SIGMOID] = {0.2f, 0.5f},
    };
    const hs_unary_attrs attrs = {hs_onnx_float(n, "alpha", defaults[n->variant].alpha),
                                  hs_onnx_float(n, "beta", defaults[n->variant].beta)};

    return hs_emit(n->b, &hs_unary_ops[n->variant], &attrs, n->in[0]);
}

static hs_value *gelu(hs_onnx_node *n)
{
    const bool by_tanh = hs_onnx_choice(n, "approximate", (const char *[]){"none", "tanh", NULL});

    return hs_emit_unary(n->b, by_tanh ? HS_GELU_TANH : HS_GELU, n->in[0]);
}

static hs_value *reciprocal(hs_onnx_node *n)
{
    return hs_emit_binary(n->b, HS_DIV, hs_emit_scalar(n->b, n->in[0]->dtype, 1), n->in[0]);
}

static hs_value *logical_not(hs_onnx_node *n)
{
    return hs_emit_with_number(n->b, HS_XOR, n->in[0], true);
}

static hs_value *is_nan(hs_onnx_node *n)
{
    return hs_emit_with_number(n->b, HS_XOR, hs_emit_binary(n->b, HS_EQUAL, n->in[0], n->in[0]), true);
}

static hs_value *is_inf(hs_onnx_node *n)
{
    hs_value *above =
        hs_emit_with_number(n->b, HS_EQUAL, n->in[0], hs_onnx_int(n, "detect_positive", 1) ? INFINITY : NAN);
    hs_value *below =
        hs_emit_with_number(n->b, HS_EQUAL, n->in[0], hs_onnx_int(n, "detect_negative", 1) ? -INFINITY : NAN);

    return hs_emit_binary(n->b, HS_OR, above, below);
}

static hs_value *clip(hs_onnx_node *n)
{
    static const char *const bounds[] = {"min", "max"};
    hs_value *x = n->in[0];

    for (int i = 0; i < 2; i++) {
        hs_value *bound = hs_onnx_attr(n, bounds[i]).data
                              ? hs_emit_scalar(n->b, x->dtype, hs_onnx_float(n, bounds[i], 0))
                              : n->in[1 + i];

        /* Some exporters give a bound as a vector of one, which must not add an axis to a scalar. */
        if (bound)
            x = hs_emit_binary(n->b, i == 0 ? HS_MAXIMUM : HS_MINIMUM, x,
                               hs_emit_reshape(n->b, bound, &(hs_shape){0}));
    }
    return x;
}

static hs_value *prelu(hs_onnx_node *n)
{
    hs_value *x = n->in[0], *is_negative = hs_emit_with_number(n->b, HS_LESS, x, 0);

    return hs_emit(n->b, &hs_op_where, NULL, is_negative, hs_emit_binary(n->b, HS_MUL, x, n->in[1]), x);
}

/* Also the ops that take any number of inputs. */
static hs_value *binary(hs_onnx_node *n)
{
    hs_value *result = n->in[0];

    for (int i = 1; i < n->input_count; i++)
        result = hs_emit_binary(n->b, n->variant, result, n->in[i]);
    return result;
}

static hs_value *mean(hs_onnx_node *n)
{
    return hs_emit_with_number(n->b, HS_DIV, binary(n), n->input_count);
}

static hs_value *mod(hs_onnx_node *n)
{
    return hs_emit_binary(n->b, hs_onnx_int(n, "fmod", 0) ? HS_REM : HS_MOD, n->in[0], n->in[1]);
}

static hs_value *power(hs_onnx_node *n)
{
    const hs_dtype base = n->in[0]->dtype, exponent = n->in[1]->dtype;
    const hs_dtype common = hs_dtype_is_float(base)
                                ? (hs_dtype_size(base) < 4 && exponent != base ? HS_F32 : base)
                            : hs_dtype_is_float(exponent) ? HS_F64
                                                          : HS_I64;
    hs_value *x = hs_emit_cast(n->b, n->in[0], common), *y = hs_emit_cast(n->b, n->in[1], common);

    return hs_emit_cast(n->b, hs_emit_binary(n->b, HS_POW, x, y), base);
}

static hs_value *where(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_where, NULL, n->in, 3);
}

static hs_value *cast(hs_onnx_node *n)
{
    hs_onnx_required_int(n, "to");
    return hs_emit_cast(n->b, n->in[0], hs_onnx_dtype_attr(n, "to", HS_F32));
}

static hs_value *cast_like(hs_onnx_node *n)
{
    return hs_emit_cast(n->b, n->in[0], n->in[1]->dtype);
}

static hs_value *emit_reduction(hs_onnx_node *n, hs_reduction kind, hs_value *x)
{
    const hs_reduce_listed_attrs attrs = {kind, hs_onnx_int(n, "noop_with_empty_axes", 0) ? HS_MAX_RANK : 0,
                                          hs_onnx_int(n, "keepdims", 1)};

    return hs_emit(n->b, &hs_op_reduce_listed, &attrs, x, hs_onnx_ints_operand(n, "axes", 1));
}

static hs_value *reduce(hs_onnx_node *n)
{
    return emit_reduction(n, n->variant, n->in[0]);
}

static hs_value *reduce_l1(hs_onnx_node *n)
{
    return emit_reduction(n, HS_REDUCE_SUM, hs_emit_unary(n->b, HS_ABS, n->in[0]));
}

static hs_value *reduce_sum_square(hs_onnx_node *n)
{
    return emit_reduction(n, HS_REDUCE_SUM, hs_emit_binary(n->b, HS_MUL, n->in[0], n->in[0]));
}

static hs_value *reduce_l2(hs_onnx_node *n)
{
    /* Squares overflow a narrow type long before their root does. */
    const hs_dtype dtype = n->in[0]->dtype;

    n->in[0] = hs_emit_cast(n->b, n->in[0], dtype == HS_F32 ? HS_F32 : HS_F64);
    return hs_emit_cast(n->b, hs_emit_unary(n->b, HS_SQRT, reduce_sum_square(n)), dtype);
}

static hs_value *arg_extreme(hs_onnx_node *n)
{
    const hs_arg_attrs attrs = {hs_onnx_int(n, "axis", 0), hs_onnx_int(n, "keepdims", 1),
                                hs_onnx_int(n, "select_last_index", 0)};

    return hs_emit(n->b, n->variant == HS_REDUCE_MAX ? &hs_op_arg_max : &hs_op_arg_min, &attrs, n->in[0]);
}

static hs_value *cumsum(hs_onnx_node *n)
{
    const hs_cumsum_attrs attrs = {hs_onnx_int(n, "exclusive", 0), hs_onnx_int(n, "reverse", 0)};

    return hs_emit_list(n->b, &hs_op_cumsum, &attrs, n->in, 2);
}

static const hs_onnx_op ops[] = {
    {"Abs", unary, 1, 1, HS_ABS},
    {"Add", binary, 2, 2, HS_ADD},
    {"And", binary, 2, 2, HS_AND},
    {"ArgMax", arg_extreme, 1, 1, HS_REDUCE_MAX},
    {"ArgMin", arg_extreme, 1, 1, HS_REDUCE_MIN},
    {"Cast", cast, 1, 1, 0},
    {"CastLike", cast_like, 2, 2, 0},
    {"Ceil", unary, 1, 1, HS_CEIL},
    {"Clip", clip, 1, 3, 0},
    {"Cos", unary, 1, 1, HS_COS},
    {"CumSum", cumsum, 2, 2, 0},
    {"Div", binary, 2, 2, HS_DIV},
    {"Elu", unary, 1, 1, HS_ELU},
    {"Equal", binary, 2, 2, HS_EQUAL},
    {"Erf", unary, 1, 1, HS_ERF},
    {"Exp", unary, 1, 1, HS_EXP},
    {"Floor", unary, 1, 1, HS_FLOOR},
    {"Gelu", gelu, 1, 1, 0},
    {"Greater", binary, 2, 2, HS_GREATER},
    {"GreaterOrEqual", binary, 2, 2, HS_GREATER_OR_EQUAL},
    {"HardSigmoid", unary, 1, 1, HS_HARD_SIGMOID},
    {"HardSwish", unary, 1, 1, HS_HARD_SWISH},
    {"IsInf", is_inf, 1, 1, 0},
    {"IsNaN", is_nan, 1, 1, 0},
    {"LeakyRelu", unary, 1, 1, HS_LEAKY_RELU},
    {"Less", binary, 2, 2, HS_LESS},
    {"LessOrEqual", binary, 2, 2, HS_LESS_OR_EQUAL},
    {"Log", unary, 1, 1, HS_LOG},
    {"Max", binary, 1, HS_VARIADIC, HS_MAXIMUM},
    {"Mean", mean, 1, HS_VARIADIC, HS_ADD},
    {"Min", binary, 1, HS_VARIADIC, HS_MINIMUM},
    {"Mod", mod, 2, 2, 0},
    {"Mul", binary, 2, 2, HS_MUL},
    {"Neg", unary, 1, 1, HS_NEG},
    {"Not", logical_not, 1, 1, 0},
    {"Or", binary, 2, 2, HS_OR},
    {"PRelu", prelu, 2, 2, 0},
    {"Pow", power, 2, 2, 0},
    {"Reciprocal", reciprocal, 1, 1, 0},
    {"ReduceL1", reduce_l1, 1, 2, 0},
    {"ReduceL2", reduce_l2, 1, 2, 0},
    {"ReduceMax", reduce, 1, 2, HS_REDUCE_MAX},
    {"ReduceMean", reduce, 1, 2, HS_REDUCE_MEAN},
    {"ReduceMin", reduce, 1, 2, HS_REDUCE_MIN},
    {"ReduceProd", reduce, 1, 2, HS_REDUCE_PROD},
    {"ReduceSum", reduce, 1, 2, HS_REDUCE_SUM},
    {"ReduceSumSquare", reduce_sum_square, 1, 2, 0},
    {"Relu", unary, 1, 1, HS_RELU},
    {"Round", unary, 1, 1, HS_ROUND},
    {"Sigmoid", unary, 1, 1, HS_SIGMOID},
    {"Sign", unary, 1, 1, HS_SIGN},
    {"Sin", unary, 1, 1, HS_SIN},
    {"Softplus", unary, 1, 1, HS_SOFTPLUS},
    {"Sqrt", unary, 1, 1, HS_SQRT},
    {"Sub", binary, 2, 2, HS_SUB},
    {"Sum", binary, 1, HS_VARIADIC, HS_ADD},
    {"Tanh", unary, 1, 1, HS_TANH},
    {"Where", where, 3, 3, 0},
    {"Xor", binary, 2, 2, HS_XOR},
    {0},
};

const hs_onnx_family hs_onnx_math_ops = {"Elementwise ops and reductions", "", ops};
