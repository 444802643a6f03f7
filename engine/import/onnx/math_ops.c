/* math_ops.c - ONNX's elementwise ops. */
#include <math.h>

#include "engine/import/onnx/quantized_ops.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

static hs_value *unary(hs_onnx_node *n)
{
    return hs_emit_unary(n->b, n->code, n->in[0]);
}

static hs_value *reciprocal(hs_onnx_node *n)
{
    return hs_emit_binary(n->b, HS_DIV, hs_emit_scalar(n->b, n->in[0]->dtype, 1), n->in[0]);
}

static hs_value *logical_not(hs_onnx_node *n)
{
    return hs_emit_not(n->b, n->in[0]);
}

static hs_value *bitwise_not(hs_onnx_node *n)
{
    /* Infinity saturates to all ones. */
    return hs_emit_with_number(n->b, HS_XOR, n->in[0], hs_dtype_is_signed(n->in[0]->dtype) ? -1 : INFINITY);
}

static hs_value *bit_shift(hs_onnx_node *n)
{
    const bool right = hs_onnx_choice(n, "direction", (const char *[]){"LEFT", "RIGHT", NULL});

    if (!hs_onnx_attr(n, "direction").data)
        return hs_builder_fail(n->b, HS_INVALID, "attribute \"direction\" is missing");
    return hs_emit_binary(n->b, right ? HS_SHIFT_RIGHT : HS_SHIFT_LEFT, n->in[0], n->in[1]);
}

static hs_value *is_nan(hs_onnx_node *n)
{
    return hs_emit_not(n->b, hs_emit_binary(n->b, HS_EQUAL, n->in[0], n->in[0]));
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

/* Also the ops that take any number of inputs. */
static hs_value *binary(hs_onnx_node *n)
{
    hs_value *result = n->in[0];

    for (int i = 1; i < n->input_count; i++)
        result = hs_emit_binary(n->b, n->code, result, n->in[i]);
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

static hs_dtype power_dtype(hs_dtype base, hs_dtype exponent)
{
    if (base == exponent)
        return base;
    if (hs_dtype_is_float(base))
        return base == HS_F64 ? HS_F64 : HS_F32;
    return hs_dtype_is_float(exponent) ? HS_F64 : hs_dtype_is_signed(exponent) ? HS_I64 : HS_U64;
}

static hs_value *power(hs_onnx_node *n)
{
    const hs_dtype base = n->in[0]->dtype, common = power_dtype(base, n->in[1]->dtype);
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
    if (n->in_meanings[0].is_text)
        return n->in[0];
    return hs_emit_cast(n->b, n->in[0], hs_onnx_dtype_attr(n, "to", HS_F32));
}

static hs_value *cast_like(hs_onnx_node *n)
{
    if (hs_onnx_narrow_input(n, 1).bits)
        return hs_builder_fail(n->b, HS_UNSUPPORTED, "a cast to fewer than 8 bits is not supported");
    return hs_emit_cast(n->b, n->in[0], n->in[1]->dtype);
}

static hs_value *bit_cast(hs_onnx_node *n)
{
    hs_onnx_required_int(n, "to");

    const hs_dtype to = hs_onnx_dtype_attr(n, "to", HS_F32);
    /* A BOOL holds only 0 or 1. */
    const hs_cast_attrs attrs = {.to = to == HS_BOOL ? HS_U8 : to};

    return hs_emit_cast(n->b, hs_emit(n->b, &hs_op_bit_cast, &attrs, n->in[0]), to);
}

static const hs_onnx_op ops[] = {
    {"Abs", unary, 1, 1, HS_ABS},
    {"Acos", unary, 1, 1, HS_ACOS},
    {"Acosh", unary, 1, 1, HS_ACOSH},
    {"Add", binary, 2, 2, HS_ADD},
    {"And", binary, 2, 2, HS_AND},
    {"Asin", unary, 1, 1, HS_ASIN},
    {"Asinh", unary, 1, 1, HS_ASINH},
    {"Atan", unary, 1, 1, HS_ATAN},
    {"Atanh", unary, 1, 1, HS_ATANH},
    {"BitCast", bit_cast, 1, 1, 0},
    {"BitShift", bit_shift, 2, 2, 0},
    {"BitwiseAnd", binary, 2, 2, HS_AND},
    {"BitwiseNot", bitwise_not, 1, 1, 0},
    {"BitwiseOr", binary, 2, 2, HS_OR},
    {"BitwiseXor", binary, 2, 2, HS_XOR},
    {"Cast", cast, 1, 1, 0},
    {"CastLike", cast_like, 2, 2, 0},
    {"Ceil", unary, 1, 1, HS_CEIL},
    {"Clip", clip, 1, 3, 0},
    {"Cos", unary, 1, 1, HS_COS},
    {"Cosh", unary, 1, 1, HS_COSH},
    {"Div", binary, 2, 2, HS_DIV},
    {"Equal", binary, 2, 2, HS_EQUAL},
    {"Erf", unary, 1, 1, HS_ERF},
    {"Exp", unary, 1, 1, HS_EXP},
    {"Expm1", unary, 1, 1, HS_EXPM1},
    {"Floor", unary, 1, 1, HS_FLOOR},
    {"Greater", binary, 2, 2, HS_GREATER},
    {"GreaterOrEqual", binary, 2, 2, HS_GREATER_OR_EQUAL},
    {"IsInf", is_inf, 1, 1, 0},
    {"IsNaN", is_nan, 1, 1, 0},
    {"Less", binary, 2, 2, HS_LESS},
    {"LessOrEqual", binary, 2, 2, HS_LESS_OR_EQUAL},
    {"Log", unary, 1, 1, HS_LOG},
    {"Log1p", unary, 1, 1, HS_LOG1P},
    {"Max", binary, 1, HS_VARIADIC, HS_MAXIMUM},
    {"Mean", mean, 1, HS_VARIADIC, HS_ADD},
    {"Min", binary, 1, HS_VARIADIC, HS_MINIMUM},
    {"Mod", mod, 2, 2, 0},
    {"Mul", binary, 2, 2, HS_MUL},
    {"Neg", unary, 1, 1, HS_NEG},
    {"Not", logical_not, 1, 1, 0},
    {"Or", binary, 2, 2, HS_OR},
    {"Pow", power, 2, 2, 0},
    {"Reciprocal", reciprocal, 1, 1, 0},
    {"Round", unary, 1, 1, HS_ROUND},
    {"Sign", unary, 1, 1, HS_SIGN},
    {"Sin", unary, 1, 1, HS_SIN},
    {"Sinh", unary, 1, 1, HS_SINH},
    {"Sqrt", unary, 1, 1, HS_SQRT},
    {"Sub", binary, 2, 2, HS_SUB},
    {"Sum", binary, 1, HS_VARIADIC, HS_ADD},
    {"Tan", unary, 1, 1, HS_TAN},
    {"Tanh", unary, 1, 1, HS_TANH},
    {"Where", where, 3, 3, 0},
    {"Xor", binary, 2, 2, HS_XOR},
    {0},
};

const hs_onnx_family hs_onnx_math_ops = {.title = "Elementwise ops", .domain = "", .ops = ops};
