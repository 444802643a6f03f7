/* math_ops.c - an ML Program's elementwise ops, activations and reductions. */
#include <float.h>
#include <math.h>

#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/reduce.h"

/* Two operands */

static hs_value *binary(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit_binary(o->b, o->code, x, hs_mil_tensor(o, "y"));
}

static hs_value *not_equal(hs_mil_operation *o)
{
    return hs_emit_not(o->b, binary(o));
}

static hs_value *floor_div(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *x = hs_mil_tensor(o, "x"), *y = hs_mil_tensor(o, "y");

    if (hs_dtype_is_float(x->dtype))
        return hs_emit_unary(b, HS_FLOOR, hs_emit_binary(b, HS_DIV, x, y));
    return hs_emit_binary(b, HS_DIV, hs_emit_binary(b, HS_SUB, x, hs_emit_binary(b, HS_MOD, x, y)), y);
}

static hs_value *choose(hs_mil_operation *o)
{
    hs_value *condition = hs_mil_as(o, "cond", HS_BOOL), *yes = hs_mil_tensor(o, "a");

    return hs_emit_where(o->b, condition, yes, hs_mil_tensor(o, "b"));
}

/* One operand */

static hs_value *unary(hs_mil_operation *o)
{
    return hs_emit_unary(o->b, o->code, hs_mil_tensor(o, "x"));
}

/* The result's type says what "dtype" does. */
static hs_value *cast(hs_mil_operation *o)
{
    hs_mil_has(o, "dtype");
    return hs_mil_stored(o, "x");
}

static hs_value *logical_not(hs_mil_operation *o)
{
    return hs_emit_not(o->b, hs_mil_tensor(o, "x"));
}

static hs_value *square(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit_binary(o->b, HS_MUL, x, x);
}

static hs_value *power_of_two(hs_mil_operation *o)
{
    hs_value *x = hs_mil_as(o, "x", HS_F32);

    return hs_emit_binary(o->b, HS_POW, hs_emit_scalar(o->b, HS_F32, 2), x);
}

/* A norm has added an epsilon of its own just before. With the two as one, the raise pass knows the norm. */
static hs_value *plus_epsilon(hs_mil_operation *o, double usual)
{
    hs_value *x = hs_mil_as(o, "x", HS_F32);
    const double epsilon = hs_mil_real(o, "epsilon", usual);
    const hs_node *sum = hs_made_by(x, &hs_binary_ops[HS_ADD]);
    const hs_tensor addend = hs_value_tensor(sum ? sum->inputs[1] : NULL);

    if (sum && addend.data && addend.shape.rank == 0)
        return hs_emit_with_number(o->b, HS_ADD, sum->inputs[0],
                                   hs_load_real(HS_F32, addend.data, 0) + epsilon);
    return epsilon == 0 ? x : hs_emit_with_number(o->b, HS_ADD, x, epsilon);
}

static hs_value *reciprocal(hs_builder *b, hs_value *x)
{
    return hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, HS_F32, 1), x);
}

static hs_value *inverse(hs_mil_operation *o)
{
    return reciprocal(o->b, plus_epsilon(o, 1e-4));
}

static hs_value *inverse_root(hs_mil_operation *o)
{
    return reciprocal(o->b, hs_emit_unary(o->b, HS_SQRT, plus_epsilon(o, 1e-12)));
}

static hs_value *logarithm(hs_mil_operation *o)
{
    return hs_emit_unary(o->b, HS_LOG, plus_epsilon(o, 1e-45));
}

/* Activations */

static hs_value *with_alpha(hs_mil_operation *o)
{
    const hs_unary_attrs attrs = {.alpha = (float)hs_mil_real(o, "alpha", 0)};

    return hs_emit(o->b, &hs_unary_ops[o->code], &attrs, hs_mil_tensor(o, "x"));
}

static hs_value *with_alpha_and_beta(hs_mil_operation *o)
{
    const hs_unary_attrs attrs = {.alpha = (float)hs_mil_real(o, "alpha", 0),
                                  .beta = (float)hs_mil_real(o, "beta", 0)};

    return hs_emit(o->b, &hs_unary_ops[o->code], &attrs, hs_mil_as(o, "x", HS_F32));
}

static hs_value *relu6(hs_mil_operation *o)
{
    return hs_emit(o->b, &hs_unary_ops[HS_CLIP], &(hs_unary_attrs){.beta = 6}, hs_mil_tensor(o, "x"));
}

static hs_value *clamped_relu(hs_mil_operation *o)
{
    hs_value *y = with_alpha(o);

    return hs_emit_with_number(o->b, HS_MINIMUM, y, hs_mil_real(o, "beta", 0));
}

static hs_value *threshold(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit_with_number(o->b, HS_MAXIMUM, x, hs_mil_real(o, "alpha", 0));
}

static hs_value *thresholded_relu(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *is_below = hs_emit_with_number(o->b, HS_LESS, x, hs_mil_real(o, "alpha", 0));

    return hs_emit_where(o->b, is_below, hs_emit_scalar(o->b, x->dtype, 0), x);
}

static hs_value *gelu(hs_mil_operation *o)
{
    static const char *const modes[] = {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION", NULL};
    const int mode = hs_mil_choice(o, "mode", modes);
    hs_builder *b = o->b;
    hs_value *x = hs_mil_tensor(o, "x");

    if (mode < 2)
        return hs_emit_unary(b, mode == 0 ? HS_GELU : HS_GELU_TANH, x);
    return hs_emit_binary(b, HS_MUL, x,
                          hs_emit_unary(b, HS_SIGMOID, hs_emit_with_number(b, HS_MUL, x, 1.702)));
}

static hs_value *softsign(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x"), *size = hs_emit_unary(o->b, HS_ABS, x);

    return hs_emit_binary(o->b, HS_DIV, x, hs_emit_with_number(o->b, HS_ADD, size, 1));
}

/* x times a parameter that is one number, or has one for each channel. */
static hs_value *scaled(hs_mil_operation *o, hs_value *x, const char *name)
{
    const int spatial_axes = hs_mil_rank(o, name) > 0 ? HS_MAX(hs_mil_rank(o, "x") - 2, 0) : 0;

    return hs_emit_binary(o->b, HS_MUL, x, hs_aten_add_axes(o->b, hs_mil_tensor(o, name), -1, spatial_axes));
}

static hs_value *prelu(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x"), *is_negative = hs_emit_with_number(o->b, HS_LESS, x, 0);

    return hs_emit_where(o->b, is_negative, scaled(o, x, "alpha"), x);
}

static hs_value *linear_activation(hs_mil_operation *o)
{
    hs_value *y = scaled(o, hs_mil_tensor(o, "x"), "alpha");

    return hs_emit_with_number(o->b, HS_ADD, y, hs_mil_real(o, "beta", 0));
}

/* alpha * f(beta * x) */
static hs_value *scaled_unary(hs_mil_operation *o)
{
    return scaled(o, hs_emit_unary(o->b, o->code, scaled(o, hs_mil_tensor(o, "x"), "beta")), "alpha");
}

/* Reductions */

static hs_value *reduce_keeping(hs_mil_operation *o, hs_reduction kind, hs_value *x, bool keep_dims)
{
    const hs_reduce_listed_attrs attrs = {.kind = kind, .keep_dims = keep_dims};

    return hs_emit(o->b, &hs_op_reduce_listed, &attrs, x, hs_mil_optional(o, "axes"));
}

static hs_value *reduce_as_asked(hs_mil_operation *o, hs_reduction kind, hs_value *x)
{
    return reduce_keeping(o, kind, x, hs_mil_int(o, "keep_dims", false));
}

static hs_value *reduce(hs_mil_operation *o)
{
    return reduce_as_asked(o, o->code, hs_mil_tensor(o, "x"));
}

static hs_value *sum_of_sizes(hs_mil_operation *o)
{
    return reduce_as_asked(o, HS_REDUCE_SUM, hs_emit_unary(o->b, HS_ABS, hs_mil_tensor(o, "x")));
}

static hs_value *sum_of_squares(hs_mil_operation *o)
{
    return reduce_as_asked(o, HS_REDUCE_SUM, square(o));
}

static hs_value *length(hs_mil_operation *o)
{
    return hs_emit_unary(o->b, HS_SQRT, hs_emit_cast(o->b, sum_of_squares(o), HS_F32));
}

static hs_value *log_of_sum(hs_mil_operation *o)
{
    return hs_emit_unary(o->b, HS_LOG, reduce_as_asked(o, HS_REDUCE_SUM, hs_mil_as(o, "x", HS_F32)));
}

static hs_value *log_sum_exp(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *x = hs_mil_as(o, "x", HS_F32);
    /* An infinite shift would give NaN. */
    hs_value *shift = hs_emit(b, &hs_unary_ops[HS_CLIP], &((hs_unary_attrs){-FLT_MAX, FLT_MAX}),
                              reduce_keeping(o, HS_REDUCE_MAX, x, true));
    hs_value *sum =
        reduce_as_asked(o, HS_REDUCE_SUM, hs_emit_unary(b, HS_EXP, hs_emit_binary(b, HS_SUB, x, shift)));

    return hs_emit_binary(b, HS_ADD, hs_emit_unary(b, HS_LOG, sum), reduce_as_asked(o, HS_REDUCE_MAX, shift));
}

/* The row's code says whether it finds the greatest. */
static hs_value *arg_reduce(hs_mil_operation *o)
{
    const hs_arg_attrs attrs = {
        .axis = hs_mil_int(o, "axis", -1), .keep_dims = hs_mil_int(o, "keep_dims", false), .nan_wins = true};

    hs_mil_has(o, "output_dtype");
    return hs_emit(o->b, o->code ? &hs_op_arg_max : &hs_op_arg_min, &attrs, hs_mil_tensor(o, "x"));
}

static hs_value *cumsum(hs_mil_operation *o)
{
    const hs_cumsum_attrs attrs = {.exclusive = hs_mil_int(o, "exclusive", false),
                                   .reverse = hs_mil_int(o, "reverse", false)};
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit(o->b, &hs_op_cumsum, &attrs, x, hs_aten_int(o->b, hs_mil_int(o, "axis", 0)));
}

static const char adds_epsilon[] = "Adds the op's `epsilon` first, as Core ML does and PyTorch does not";

static const hs_mil_op ops[] = {
    {"abs", unary, HS_ABS},
    {"acos", unary, HS_ACOS},
    {"add", binary, HS_ADD},
    {"asin", unary, HS_ASIN},
    {"atan", unary, HS_ATAN},
    {"atanh", unary, HS_ATANH},
    {"cast", cast, 0, "Nothing is rounded to FP16, and no integer is narrowed to 16 or 32 bits"},
    {"ceil", unary, HS_CEIL},
    {"clamped_relu", clamped_relu, HS_LEAKY_RELU},
    {"clip", with_alpha_and_beta, HS_CLIP},
    {"cos", unary, HS_COS},
    {"cosh", unary, HS_COSH},
    {"cumsum", cumsum, 0},
    {"elu", with_alpha, HS_ELU},
    {"equal", binary, HS_EQUAL},
    {"erf", unary, HS_ERF},
    {"exp", unary, HS_EXP},
    {"exp2", power_of_two, 0},
    {"floor", unary, HS_FLOOR},
    {"floor_div", floor_div, 0},
    {"gelu", gelu, 0},
    {"greater", binary, HS_GREATER},
    {"greater_equal", binary, HS_GREATER_OR_EQUAL},
    {"inverse", inverse, 0, adds_epsilon},
    {"leaky_relu", with_alpha, HS_LEAKY_RELU},
    {"less", binary, HS_LESS},
    {"less_equal", binary, HS_LESS_OR_EQUAL},
    {"linear_activation", linear_activation, 0},
    {"log", logarithm, 0, adds_epsilon},
    {"logical_and", binary, HS_AND},
    {"logical_not", logical_not, 0},
    {"logical_or", binary, HS_OR},
    {"logical_xor", binary, HS_XOR},
    {"maximum", binary, HS_MAXIMUM},
    {"minimum", binary, HS_MINIMUM},
    {"mod", binary, HS_MOD},
    {"mul", binary, HS_MUL},
    {"not_equal", not_equal, HS_EQUAL},
    {"pow", binary, HS_POW},
    {"prelu", prelu, 0},
    {"real_div", binary, HS_DIV},
    {"reduce_argmax", arg_reduce, true},
    {"reduce_argmin", arg_reduce, false},
    {"reduce_l1_norm", sum_of_sizes, 0},
    {"reduce_l2_norm", length, 0},
    {"reduce_log_sum", log_of_sum, 0},
    {"reduce_log_sum_exp", log_sum_exp, 0},
    {"reduce_max", reduce, HS_REDUCE_MAX},
    {"reduce_mean", reduce, HS_REDUCE_MEAN},
    {"reduce_min", reduce, HS_REDUCE_MIN},
    {"reduce_prod", reduce, HS_REDUCE_PROD},
    {"reduce_sum", reduce, HS_REDUCE_SUM},
    {"reduce_sum_square", sum_of_squares, 0},
    {"relu", unary, HS_RELU},
    {"relu6", relu6, 0},
    {"round", unary, HS_ROUND},
    {"rsqrt", inverse_root, 0, adds_epsilon},
    {"scaled_tanh", scaled_unary, HS_TANH},
    {"select", choose, 0},
    {"sigmoid", unary, HS_SIGMOID},
    {"sigmoid_hard", with_alpha_and_beta, HS_HARD_SIGMOID},
    {"sign", unary, HS_SIGN},
    {"silu", unary, HS_SILU},
    {"sin", unary, HS_SIN},
    {"sinh", unary, HS_SINH},
    {"softplus", unary, HS_SOFTPLUS},
    {"softplus_parametric", scaled_unary, HS_SOFTPLUS},
    {"softsign", softsign, 0},
    {"sqrt", unary, HS_SQRT},
    {"square", square, 0},
    {"sub", binary, HS_SUB},
    {"tan", unary, HS_TAN},
    {"tanh", unary, HS_TANH},
    {"threshold", threshold, 0},
    {"thresholded_relu", thresholded_relu, 0},
    {0},
};

const hs_mil_family hs_mil_math_ops = {.title = "Mathematics", .ops = ops};
