/* elementwise.h - ops that map each element, with NumPy's broadcasting. Integers wrap. */
#ifndef HS_OPS_ELEMENTWISE_H
#define HS_OPS_ELEMENTWISE_H

#include "engine/ir/builder.h"

typedef enum hs_unary {
    HS_NO_ACTIVATION,
    HS_ABS,
    HS_NEG,
    HS_SIGN,
    HS_FLOOR,
    HS_CEIL,
    HS_ROUND,
    HS_SQRT,
    HS_EXP,
    HS_EXPM1,
    HS_LOG,
    HS_LOG1P,
    HS_LOG2,
    HS_LOG10,
    HS_SIN,
    HS_COS,
    HS_TAN,
    HS_ASIN,
    HS_ACOS,
    HS_ATAN,
    HS_SINH,
    HS_COSH,
    HS_ASINH,
    HS_ACOSH,
    HS_ATANH,
    HS_ERF,
    HS_SOFTPLUS,
    HS_TANH, /* the usual activations come last */
    HS_SIGMOID,
    HS_RELU,
    HS_CLIP,         /* to [alpha, beta] */
    HS_LEAKY_RELU,   /* slope alpha */
    HS_ELU,          /* scale alpha */
    HS_HARD_SIGMOID, /* alpha * x + beta, within [0, 1] */
    HS_HARD_SWISH,
    HS_SILU,
    HS_MISH,
    HS_GELU,
    HS_GELU_TANH,
    HS_UNARY_COUNT,
} hs_unary;

typedef struct hs_unary_attrs {
    float alpha, beta;
} hs_unary_attrs;

typedef enum hs_binary {
    HS_ADD,
    HS_SUB,
    HS_MUL,
    HS_DIV, /* integers round towards zero */
    HS_POW,
    HS_MOD, /* with the divisor's sign */
    HS_REM, /* with the dividend's sign */
    HS_MAXIMUM,
    HS_MINIMUM,
    HS_ATAN2,
    HS_AND, /* these three work bit by bit */
    HS_OR,
    HS_XOR,
    HS_SHIFT_LEFT, /* a distance that is negative, or the width or more, shifts every bit out */
    HS_SHIFT_RIGHT,
    HS_EQUAL, /* the comparisons come last */
    HS_LESS,
    HS_LESS_OR_EQUAL,
    HS_GREATER,
    HS_GREATER_OR_EQUAL,
    HS_BINARY_COUNT,
} hs_binary;

typedef struct hs_cast_attrs {
    hs_dtype to;
    bool may_be_skipped; /* the model did not ask for this rounding */
} hs_cast_attrs;

extern const hs_op hs_unary_ops[HS_UNARY_COUNT], hs_binary_ops[HS_BINARY_COUNT];
extern const hs_op hs_op_where; /* condition, if true, if false */
extern const hs_op hs_op_cast;
extern const hs_op hs_op_bit_cast; /* the same bytes as another type, from hs_cast_attrs; never BOOL */

double hs_unary_apply(hs_unary kind, const hs_unary_attrs *attrs, double x);
/* One element of a binary op. An integer divisor must not be zero. */
void hs_binary_store(hs_binary kind, const hs_tensor *x, size_t x_at, const hs_tensor *y, size_t y_at,
                     const hs_tensor *out, size_t at);

static inline bool hs_is_unary(const hs_op *op)
{
    return op->code < HS_UNARY_COUNT && op == &hs_unary_ops[op->code];
}

static inline bool hs_is_binary(const hs_op *op)
{
    return op->code < HS_BINARY_COUNT && op == &hs_binary_ops[op->code];
}

/* Whether a zero in the second input is an error. */
static inline bool hs_divides_integers(const hs_call *call)
{
    const int kind = call->op->code;

    return hs_is_binary(call->op) && (kind == HS_DIV || kind == HS_MOD || kind == HS_REM) &&
           !hs_dtype_is_float(call->in[1].dtype);
}

static inline hs_value *hs_emit_unary(hs_builder *b, hs_unary kind, hs_value *x)
{
    return hs_emit(b, &hs_unary_ops[kind], &(hs_unary_attrs){0}, x);
}

static inline hs_value *hs_emit_binary(hs_builder *b, hs_binary kind, hs_value *x, hs_value *y)
{
    return hs_emit(b, &hs_binary_ops[kind], NULL, x, y);
}

/* With a number of x's type on the right. */
static inline hs_value *hs_emit_with_number(hs_builder *b, hs_binary kind, hs_value *x, double y)
{
    return hs_emit_binary(b, kind, x, hs_emit_scalar(b, x->dtype, y));
}

static inline hs_value *hs_emit_cast(hs_builder *b, hs_value *x, hs_dtype to)
{
    return x->dtype == to ? x : hs_emit(b, &hs_op_cast, &(hs_cast_attrs){.to = to}, x);
}

/* FP16 and BF16 as FP32, for a formula whose constants they would round away. */
static inline hs_value *hs_emit_widened(hs_builder *b, hs_value *x)
{
    return x->dtype == HS_F16 || x->dtype == HS_BF16 ? hs_emit_cast(b, x, HS_F32) : x;
}

static inline hs_value *hs_emit_where(hs_builder *b, hs_value *condition, hs_value *yes, hs_value *no)
{
    return hs_emit(b, &hs_op_where, NULL, condition, yes, no);
}

/* x where the condition holds, and zero elsewhere. */
static inline hs_value *hs_emit_masked(hs_builder *b, hs_value *condition, hs_value *x)
{
    return hs_emit_where(b, condition, x, hs_emit_scalar(b, x->dtype, 0));
}

static inline hs_value *hs_emit_not(hs_builder *b, hs_value *condition)
{
    return hs_emit_binary(b, HS_XOR, condition, hs_emit_scalar(b, HS_BOOL, true));
}

#endif
