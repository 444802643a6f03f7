/* math_ops.c - ATen's elementwise ops. The file declares each result's type, which settles most promotion. */
#include <math.h>

#include "engine/import/pte/aten.h"

/* The engine does no arithmetic on BOOL, and does not order it. */
static hs_dtype as_number(hs_dtype dtype)
{
    return dtype == HS_BOOL ? HS_U8 : dtype;
}

/* A Scalar, or any operand of another type, is not rounded to a narrow float before it is used. */
static hs_dtype working_dtype(hs_pte_call *c)
{
    const hs_dtype result = c->declared->dtype;
    const bool is_mixed = hs_aten_operand(c, 0)->dtype != result || hs_aten_operand(c, 1)->dtype != result;

    return is_mixed && (result == HS_F16 || result == HS_BF16) ? HS_F32 : as_number(result);
}

static hs_value *finish(hs_pte_call *c, hs_value *y)
{
    const hs_cast_attrs narrowing = {.to = c->declared->dtype, .may_be_skipped = true};

    return y->dtype == HS_F32 && narrowing.to != HS_F32 && hs_dtype_is_float(narrowing.to)
               ? hs_emit(c->b, &hs_op_cast, &narrowing, y)
               : y;
}

/* Of one operand */

static hs_value *unary(hs_pte_call *c)
{
    return hs_emit_unary(c->b, c->code, hs_aten_as(c, 0, as_number(c->declared->dtype)));
}

static hs_value *rounding(hs_pte_call *c)
{
    return hs_dtype_is_float(c->declared->dtype) ? unary(c) : hs_aten_as_result(c, 0);
}

static hs_value *truncated(hs_builder *b, hs_value *x)
{
    if (!hs_dtype_is_float(x->dtype))
        return x;
    return hs_emit_where(b, hs_emit_with_number(b, HS_LESS, x, 0), hs_emit_unary(b, HS_CEIL, x),
                         hs_emit_unary(b, HS_FLOOR, x));
}

static hs_value *truncate_elements(hs_pte_call *c)
{
    return truncated(c->b, hs_aten_as_result(c, 0));
}

static hs_value *sign(hs_pte_call *c)
{
    hs_value *y = unary(c);

    /* That of NaN is 0. */
    return hs_dtype_is_float(y->dtype) ? hs_emit_masked(c->b, hs_emit_binary(c->b, HS_EQUAL, y, y), y) : y;
}

static hs_value *reciprocal(hs_pte_call *c)
{
    hs_value *x = c->code == HS_NO_ACTIVATION ? hs_aten_as_result(c, 0) : unary(c);

    return hs_emit_binary(c->b, HS_DIV, hs_emit_scalar(c->b, x->dtype, 1), x);
}

static hs_value *is_nan(hs_pte_call *c)
{
    hs_value *x = hs_aten_operand(c, 0);

    return hs_emit_not(c->b, hs_emit_binary(c->b, HS_EQUAL, x, x));
}

static hs_value *is_inf(hs_pte_call *c)
{
    hs_value *x = hs_aten_operand(c, 0);

    x = hs_dtype_is_float(x->dtype) ? x : hs_emit_cast(c->b, x, HS_F32);
    return hs_emit_with_number(c->b, HS_EQUAL, hs_emit_unary(c->b, HS_ABS, x), INFINITY);
}

static hs_value *logical_not(hs_pte_call *c)
{
    return hs_emit_not(c->b, hs_aten_as(c, 0, HS_BOOL));
}

static hs_value *bitwise_not(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0);

    return hs_emit_binary(c->b, HS_XOR, x, hs_emit_cast(c->b, hs_emit_scalar(c->b, HS_I64, -1), x->dtype));
}

/* Activations */

static hs_value *clamp(hs_pte_call *c)
{
    return hs_aten_clamp(c, hs_aten_as(c, 0, as_number(c->declared->dtype)), 1);
}

static hs_value *gelu(hs_pte_call *c)
{
    const bool by_tanh = hs_pte_choice(c, 1, (const char *[]){"none", "tanh", NULL}) == 1;

    return hs_emit_unary(c->b, by_tanh ? HS_GELU_TANH : HS_GELU, hs_aten_as_result(c, 0));
}

/* The engine's own activations hold their parameter as a float. */
static bool takes_alpha(hs_pte_call *c, hs_unary_attrs *out)
{
    if (c->declared->dtype == HS_F64 || !hs_pte_is_literal(c, 1))
        return false;
    *out = (hs_unary_attrs){.alpha = (float)hs_pte_real(c, 1)};
    return true;
}

static hs_value *leaky_relu(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0);
    hs_unary_attrs attrs;

    if (takes_alpha(c, &attrs))
        return hs_emit(c->b, &hs_unary_ops[HS_LEAKY_RELU], &attrs, x);
    return hs_emit_where(c->b, hs_emit_with_number(c->b, HS_LESS, x, 0), hs_aten_scaled(c, x, 1), x);
}

static hs_value *elu(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_aten_as(c, 0, working_dtype(c));
    hs_unary_attrs attrs;

    if (takes_alpha(c, &attrs) && hs_aten_is(c, 3, 1))
        x = hs_emit(b, &hs_unary_ops[HS_ELU], &attrs, x);
    else
        x = hs_emit_where(b, hs_emit_with_number(b, HS_LESS, x, 0),
                          hs_aten_scaled(c, hs_emit_unary(b, HS_EXPM1, hs_aten_scaled(c, x, 3)), 1), x);
    return finish(c, hs_aten_scaled(c, x, 2));
}

static hs_value *logit(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const double margin = hs_pte_real_or(c, 1, -1);
    hs_value *x = hs_emit_widened(b, hs_aten_as_result(c, 0));

    if (margin >= 0)
        x = hs_emit_where(b, hs_emit_with_number(b, HS_LESS, x, margin), hs_emit_scalar(b, x->dtype, margin),
                          hs_emit_with_number(b, HS_MINIMUM, x, 1 - margin));

    hs_value *rest = hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, x->dtype, 1), x);

    return finish(c, hs_emit_unary(b, HS_LOG, hs_emit_binary(b, HS_DIV, x, rest)));
}

static hs_value *glu(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, 1, x.rank);
    hs_value *half = hs_emit_with_number(b, HS_DIV, hs_emit_length(b, x.value, axis), 2), *parts[2];

    hs_emit_parts(b, x.value, axis, hs_emit_concat(b, 0, half, half), 2, parts);
    return hs_emit_binary(b, HS_MUL, parts[0], hs_emit_unary(b, HS_SIGMOID, parts[1]));
}

/* Of two operands, either of which may be a Scalar */

static hs_value *arithmetic(hs_pte_call *c)
{
    const hs_dtype dtype = working_dtype(c);
    hs_value *x = hs_aten_as(c, 0, dtype), *y = hs_aten_as(c, 1, dtype);
    const bool has_alpha = c->code == HS_ADD || c->code == HS_SUB;

    return finish(c, hs_emit_binary(c->b, c->code, x, has_alpha ? hs_aten_scaled(c, y, 2) : y));
}

static hs_value *subtract_from(hs_pte_call *c)
{
    const hs_dtype dtype = working_dtype(c);
    hs_value *x = hs_aten_scaled(c, hs_aten_as(c, 0, dtype), 2);

    return finish(c, hs_emit_binary(c->b, HS_SUB, hs_aten_as(c, 1, dtype), x));
}

/* As Python's //. Flooring the rounded quotient would give 1 // 0.1 as 10, and not 9. */
static hs_value *floored_quotient(hs_builder *b, hs_value *x, hs_value *y)
{
    hs_value *quotient = hs_emit_binary(b, HS_DIV, x, y), *rest = hs_emit_binary(b, HS_REM, x, y);
    hs_value *is_exact = hs_emit_binary(b, HS_EQUAL, rest, hs_emit_binary(b, HS_MOD, x, y));
    hs_value *excess = hs_emit_cast(b, hs_emit_not(b, is_exact), x->dtype);

    if (!hs_dtype_is_float(x->dtype))
        return hs_emit_binary(b, HS_SUB, quotient, excess);

    hs_value *whole =
        hs_emit_unary(b, HS_ROUND, hs_emit_binary(b, HS_DIV, hs_emit_binary(b, HS_SUB, x, rest), y));

    return hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, y, 0), quotient,
                         hs_emit_binary(b, HS_SUB, whole, excess));
}

enum {
    AS_TOLD = -2,
    UNROUNDED,
    TRUNCATED,
    FLOORED
};

static hs_value *divide(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const int mode =
        c->code == AS_TOLD ? hs_pte_choice(c, 2, (const char *[]){"trunc", "floor", NULL}) : c->code;
    const hs_dtype dtype = working_dtype(c);
    hs_value *x = hs_aten_as(c, 0, dtype), *y = hs_aten_as(c, 1, dtype);

    if (mode == FLOORED)
        return finish(c, floored_quotient(b, x, y));
    x = hs_emit_binary(b, HS_DIV, x, y);
    return finish(c, mode == TRUNCATED ? truncated(b, x) : x);
}

static hs_value *bitwise(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0);

    return hs_emit_binary(c->b, c->code, x, hs_aten_as_result(c, 1));
}

static hs_value *logical(hs_pte_call *c)
{
    hs_value *x = hs_aten_as(c, 0, HS_BOOL);

    return hs_emit_binary(c->b, c->code, x, hs_aten_as(c, 1, HS_BOOL));
}

enum {
    NOT_EQUAL = HS_BINARY_COUNT
};

static hs_value *compare(hs_pte_call *c)
{
    const hs_binary kind = c->code == NOT_EQUAL ? HS_EQUAL : c->code;
    const hs_dtype common = hs_aten_common_dtype(c, 0, 1);
    const hs_dtype dtype = kind == HS_EQUAL ? common : as_number(common);
    hs_value *x = hs_aten_as(c, 0, dtype), *y = hs_emit_binary(c->b, kind, x, hs_aten_as(c, 1, dtype));

    return c->code == NOT_EQUAL ? hs_emit_not(c->b, y) : y;
}

static hs_value *where(hs_pte_call *c)
{
    hs_value *condition = hs_aten_as(c, 0, HS_BOOL), *yes = hs_aten_as_result(c, 1);

    return hs_emit_where(c->b, condition, yes, hs_aten_as_result(c, 2));
}

static hs_value *masked_fill(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0), *mask = hs_aten_as(c, 1, HS_BOOL);

    return hs_emit_where(c->b, mask, hs_aten_as_result(c, 2), x);
}

static const hs_pte_op ops[] = {
    {"aten::abs.out", unary, HS_ABS},
    {"aten::acos.out", unary, HS_ACOS},
    {"aten::acosh.out", unary, HS_ACOSH},
    {"aten::add.Scalar_out", arithmetic, HS_ADD},
    {"aten::add.out", arithmetic, HS_ADD},
    {"aten::asin.out", unary, HS_ASIN},
    {"aten::asinh.out", unary, HS_ASINH},
    {"aten::atan.out", unary, HS_ATAN},
    {"aten::atan2.out", arithmetic, HS_ATAN2},
    {"aten::atanh.out", unary, HS_ATANH},
    {"aten::bitwise_and.Scalar_out", bitwise, HS_AND},
    {"aten::bitwise_and.Tensor_out", bitwise, HS_AND},
    {"aten::bitwise_left_shift.Tensor_Scalar_out", bitwise, HS_SHIFT_LEFT},
    {"aten::bitwise_left_shift.Tensor_out", bitwise, HS_SHIFT_LEFT},
    {"aten::bitwise_not.out", bitwise_not, 0},
    {"aten::bitwise_or.Scalar_out", bitwise, HS_OR},
    {"aten::bitwise_or.Tensor_out", bitwise, HS_OR},
    {"aten::bitwise_right_shift.Tensor_Scalar_out", bitwise, HS_SHIFT_RIGHT},
    {"aten::bitwise_right_shift.Tensor_out", bitwise, HS_SHIFT_RIGHT},
    {"aten::bitwise_xor.Scalar_out", bitwise, HS_XOR},
    {"aten::bitwise_xor.Tensor_out", bitwise, HS_XOR},
    {"aten::ceil.out", rounding, HS_CEIL},
    {"aten::clamp.Tensor_out", clamp, 0},
    {"aten::clamp.out", clamp, 0},
    {"aten::cos.out", unary, HS_COS},
    {"aten::cosh.out", unary, HS_COSH},
    {"aten::div.Scalar_mode_out", divide, AS_TOLD},
    {"aten::div.Scalar_out", divide, UNROUNDED},
    {"aten::div.out", divide, UNROUNDED},
    {"aten::div.out_mode", divide, AS_TOLD},
    {"aten::elu.out", elu, 0},
    {"aten::eq.Scalar_out", compare, HS_EQUAL},
    {"aten::eq.Tensor_out", compare, HS_EQUAL},
    {"aten::erf.out", unary, HS_ERF},
    {"aten::exp.out", unary, HS_EXP},
    {"aten::expm1.out", unary, HS_EXPM1},
    {"aten::floor.out", rounding, HS_FLOOR},
    {"aten::floor_divide.out", divide, FLOORED},
    {"aten::fmod.Scalar_out", arithmetic, HS_REM},
    {"aten::fmod.Tensor_out", arithmetic, HS_REM},
    {"aten::ge.Scalar_out", compare, HS_GREATER_OR_EQUAL},
    {"aten::ge.Tensor_out", compare, HS_GREATER_OR_EQUAL},
    {"aten::gelu.out", gelu, 0},
    {"aten::glu.out", glu, 0},
    {"aten::gt.Scalar_out", compare, HS_GREATER},
    {"aten::gt.Tensor_out", compare, HS_GREATER},
    {"aten::hardtanh.out", clamp, 0},
    {"aten::isinf.out", is_inf, 0},
    {"aten::isnan.out", is_nan, 0},
    {"aten::le.Scalar_out", compare, HS_LESS_OR_EQUAL},
    {"aten::le.Tensor_out", compare, HS_LESS_OR_EQUAL},
    {"aten::leaky_relu.out", leaky_relu, 0},
    {"aten::log.out", unary, HS_LOG},
    {"aten::log10.out", unary, HS_LOG10},
    {"aten::log1p.out", unary, HS_LOG1P},
    {"aten::log2.out", unary, HS_LOG2},
    {"aten::logical_and.out", logical, HS_AND},
    {"aten::logical_not.out", logical_not, 0},
    {"aten::logical_or.out", logical, HS_OR},
    {"aten::logical_xor.out", logical, HS_XOR},
    {"aten::logit.out", logit, 0},
    {"aten::lt.Scalar_out", compare, HS_LESS},
    {"aten::lt.Tensor_out", compare, HS_LESS},
    {"aten::masked_fill.Scalar_out", masked_fill, 0},
    {"aten::maximum.out", arithmetic, HS_MAXIMUM},
    {"aten::minimum.out", arithmetic, HS_MINIMUM},
    {"aten::mul.Scalar_out", arithmetic, HS_MUL},
    {"aten::mul.out", arithmetic, HS_MUL},
    {"aten::ne.Scalar_out", compare, NOT_EQUAL},
    {"aten::ne.Tensor_out", compare, NOT_EQUAL},
    {"aten::neg.out", unary, HS_NEG},
    {"aten::pow.Scalar_out", arithmetic, HS_POW},
    {"aten::pow.Tensor_Scalar_out", arithmetic, HS_POW},
    {"aten::pow.Tensor_Tensor_out", arithmetic, HS_POW},
    {"aten::reciprocal.out", reciprocal, HS_NO_ACTIVATION},
    {"aten::relu.out", unary, HS_RELU},
    {"aten::remainder.Scalar_out", arithmetic, HS_MOD},
    {"aten::remainder.Tensor_out", arithmetic, HS_MOD},
    {"aten::round.out", rounding, HS_ROUND},
    {"aten::rsqrt.out", reciprocal, HS_SQRT},
    {"aten::rsub.Scalar_out", subtract_from, 0},
    {"aten::sigmoid.out", unary, HS_SIGMOID},
    {"aten::sign.out", sign, HS_SIGN},
    {"aten::sin.out", unary, HS_SIN},
    {"aten::sinh.out", unary, HS_SINH},
    {"aten::sqrt.out", unary, HS_SQRT},
    {"aten::sub.Scalar_out", arithmetic, HS_SUB},
    {"aten::sub.out", arithmetic, HS_SUB},
    {"aten::tan.out", unary, HS_TAN},
    {"aten::tanh.out", unary, HS_TANH},
    {"aten::trunc.out", truncate_elements, 0},
    {"aten::where.self_out", where, 0},
    {0},
};

const hs_pte_family hs_pte_math_ops = {.title = "Elementwise ops", .ops = ops};
