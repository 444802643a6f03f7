/* math_ops.c - elementwise ops, reductions, norms and MatMul. */
#include <math.h>
#include <string.h>

#include "delegates/onnxruntime/translate.h"

static bool is(const char *op, const char *name)
{
    return strcmp(op, name) == 0;
}

static int with_number(hs_ort_writer *w, const char *op, int x, float number)
{
    return hs_ort_emit(w, op, x, hs_ort_number(w, number));
}

/* x * (1 + curve) / 2 */
static int gate(hs_ort_writer *w, int x, int curve)
{
    return with_number(w, "Mul", hs_ort_emit(w, "Mul", x, with_number(w, "Add", curve, 1)), 0.5f);
}

static int gelu_by_tanh(hs_ort_writer *w, int x)
{
    const int cubic = with_number(w, "Mul", with_number(w, "Pow", x, 3), 0.044715f);

    return gate(
        w, x,
        hs_ort_emit(w, "Tanh", with_number(w, "Mul", hs_ort_emit(w, "Add", x, cubic), (float)sqrt(M_2_PI))));
}

/* A function of one element, as a node or as an activation. */
static int apply(hs_ort_translator *t, const char *op, int x)
{
    hs_ort_writer *w = t->w;
    const float alpha = t->host->float_attr(t->node, "alpha"), beta = t->host->float_attr(t->node, "beta");

    if (is(op, "Clip"))
        return hs_ort_emit(w, op, x, hs_ort_number(w, alpha), hs_ort_number(w, beta));
    if (is(op, "LeakyRelu") || is(op, "Elu"))
        return hs_ort_emit_with(w, op, HS_ORT_ATTRS(HS_ORT_REAL("alpha", alpha)), x);
    if (is(op, "HardSigmoid"))
        return hs_ort_emit_with(w, op, HS_ORT_ATTRS(HS_ORT_REAL("alpha", alpha), HS_ORT_REAL("beta", beta)),
                                x);
    if (is(op, "Silu"))
        return hs_ort_emit(w, "Mul", x, hs_ort_emit(w, "Sigmoid", x));
    if (is(op, "Mish"))
        return hs_ort_emit(w, "Mul", x, hs_ort_emit(w, "Tanh", hs_ort_emit(w, "Softplus", x)));
    if (is(op, "Gelu"))
        return gate(w, x, hs_ort_emit(w, "Erf", with_number(w, "Div", x, (float)M_SQRT2)));
    if (is(op, "GeluTanh"))
        return gelu_by_tanh(w, x);
    if (is(op, "Log2") || is(op, "Log10"))
        return with_number(w, "Mul", hs_ort_emit(w, "Log", x), (float)(is(op, "Log2") ? M_LOG2E : M_LOG10E));
    if (is(op, "Expm1") || is(op, "Log1p"))
        return hs_ort_fail(w, HS_UNSUPPORTED, "ONNX has no Expm1 or Log1p");
    return hs_ort_emit(w, op, x);
}

int hs_ort_finish(hs_ort_translator *t, int x)
{
    const char *activation = t->host->text_attr(t->node, "activation");
    const int residual = hs_ort_operand(t, 3);

    x = residual ? hs_ort_emit(t->w, "Add", x, residual) : x;
    return is(activation, "None") ? x : apply(t, activation, x);
}

static int spell_unary(hs_ort_translator *t, const char *op)
{
    return apply(t, op, hs_ort_operand(t, 0));
}

static int spell_as_it_is(hs_ort_translator *t, const char *op)
{
    return hs_ort_emit(t->w, op, hs_ort_operand(t, 0), hs_ort_operand(t, 1), hs_ort_operand(t, 2));
}

static int spell_where(hs_ort_translator *t, const char *op)
{
    if (t->host->dtype(t->host->output(t->node, 0)) == HS_BOOL)
        return hs_ort_fail(t->w, HS_UNSUPPORTED, "it does not take Where of this type");
    return spell_as_it_is(t, op);
}

static int spell_cast(hs_ort_translator *t, const char *op)
{
    (void)op;
    return hs_ort_cast(t->w, hs_ort_operand(t, 0), t->host->dtype(t->host->output(t->node, 0)));
}

/* The axes are kept. */
static int reduce(hs_ort_writer *w, const char *op, int x, const int64_t *axes, int count)
{
    if (count == 0)
        return hs_ort_emit(w, "Identity", x);
    if (is(op, "ReduceSum"))
        return hs_ort_emit(w, op, x, hs_ort_vector(w, axes, count));
    return hs_ort_emit_with(w, op, HS_ORT_ATTRS(HS_ORT_INTS("axes", axes, count)), x);
}

static int spell_reduction(hs_ort_translator *t, const char *op)
{
    int64_t axes[HS_MAX_RANK];
    const int count = t->host->ints_attr(t->node, "axes", axes);

    return reduce(t->w, op, hs_ort_operand(t, 0), axes, count);
}

static int spell_arg(hs_ort_translator *t, const char *op)
{
    const hs_host *host = t->host;

    if (host->int_attr(t->node, "nan_wins") && host->dtype(host->input(t->node, 0)) == HS_F32)
        return hs_ort_fail(t->w, HS_UNSUPPORTED, "ONNX does not say where a NaN ranks");
    return hs_ort_emit_with(t->w, op,
                            HS_ORT_ATTRS({"axis", hs_ort_axis(t)},
                                         {"keepdims", host->int_attr(t->node, "keep_dims")},
                                         {"select_last_index", host->int_attr(t->node, "last_of_ties")}),
                            hs_ort_operand(t, 0));
}

static int spell_cumsum(hs_ort_translator *t, const char *op)
{
    return hs_ort_emit_with(t->w, op,
                            HS_ORT_ATTRS({"exclusive", t->host->int_attr(t->node, "exclusive")},
                                         {"reverse", t->host->int_attr(t->node, "reverse")}),
                            hs_ort_operand(t, 0), hs_ort_reshape(t->w, hs_ort_operand(t, 1), &(hs_shape){0}));
}

static int spell_softmax(hs_ort_translator *t, const char *op)
{
    return hs_ort_emit_with(t->w, op, HS_ORT_ATTRS({"axis", hs_ort_axis(t)}), hs_ort_operand(t, 0));
}

static int spell_safe_softmax(hs_ort_translator *t, const char *op)
{
    const bool only_if_masked = t->host->int_attr(t->node, "guard") == 1;
    hs_ort_writer *w = t->w;
    const int shares = spell_softmax(t, "Softmax");
    int is_zeroed;

    (void)op;
    if (only_if_masked) {
        const int most = reduce(w, "ReduceMax", hs_ort_operand(t, 0), &(int64_t){hs_ort_axis(t)}, 1);

        is_zeroed = with_number(w, "Equal", most, -INFINITY);
    } else {
        is_zeroed = hs_ort_emit(w, "IsNaN", shares);
    }
    return hs_ort_emit(w, "Where", is_zeroed, hs_ort_number(w, 0), shares);
}

static int spell_norm(hs_ort_translator *t, const char *op)
{
    hs_ort_writer *w = t->w;
    const hs_shape *whole = hs_ort_operand_shape(t, 0);
    const float epsilon = t->host->float_attr(t->node, "epsilon");
    const int axis = hs_ort_axis(t);
    int x = hs_ort_operand(t, 0), scale = hs_ort_operand(t, 1), bias = hs_ort_operand(t, 2);
    hs_shape row = {whole->rank - axis};
    int64_t axes[HS_MAX_RANK];

    for (int i = 0; i < row.rank; i++) {
        axes[i] = axis + i;
        row.dims[i] = whole->dims[axis + i];
    }
    scale = scale ? hs_ort_reshape(w, scale, &row)
                  : hs_ort_emit(w, "Expand", hs_ort_number(w, 1), hs_ort_vector(w, row.dims, row.rank));
    bias = bias ? hs_ort_reshape(w, bias, &row) : 0;
    if (is(op, "LayerNormalization"))
        return hs_ort_emit_with(w, op, HS_ORT_ATTRS({"axis", axis}, HS_ORT_REAL("epsilon", epsilon)), x,
                                scale, bias);

    const int mean_square = reduce(w, "ReduceMean", hs_ort_emit(w, "Mul", x, x), axes, row.rank);

    x = hs_ort_emit(w, "Div", x, hs_ort_emit(w, "Sqrt", with_number(w, "Add", mean_square, epsilon)));
    x = hs_ort_emit(w, "Mul", x, scale);
    return bias ? hs_ort_emit(w, "Add", x, bias) : x;
}

static int spell_matmul(hs_ort_translator *t, const char *op)
{
    const int rank = hs_ort_operand_shape(t, 1)->rank, bias = hs_ort_operand(t, 2);
    int b = hs_ort_operand(t, 1);

    if (rank > 1 && t->host->int_attr(t->node, "transpose_b")) {
        int64_t perm[HS_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

        perm[rank - 2] = rank - 1;
        perm[rank - 1] = rank - 2;
        b = hs_ort_transpose(t->w, b, perm, rank);
    }

    const int product = hs_ort_emit(t->w, op, hs_ort_operand(t, 0), b);

    return hs_ort_finish(t, bias ? hs_ort_emit(t->w, "Add", product, bias) : product);
}

/* Integers are not divided: a zero would have to be an error, and some providers trap on it. */
const hs_ort_op hs_ort_math_ops[] = {
    {" Abs Neg Sign ", HS_ORT_NUMBERS, spell_unary},
    {" Floor Ceil Round Sqrt Exp Log Log2 Log10 Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf "
     "Softplus Tanh Sigmoid Relu Clip LeakyRelu Elu HardSigmoid HardSwish Silu Mish Gelu GeluTanh ",
     HS_ORT_FLOAT, spell_unary},
    {" Add Sub Mul Max Min ", HS_ORT_NUMBERS, spell_as_it_is},
    {" Div Pow ", HS_ORT_FLOAT, spell_as_it_is},
    {" And Or Xor ", HS_ORT_BOOL, spell_as_it_is},
    {" Equal Less LessOrEqual Greater GreaterOrEqual ", HS_ORT_NUMBERS | HS_ORT_BOOL, spell_as_it_is},
    {" Where ", HS_ORT_NUMBERS | HS_ORT_BOOL, spell_where},
    {" Cast ", HS_ORT_ANY | 1 << HS_F16, spell_cast},
    {" ReduceSum ", HS_ORT_NUMBERS, spell_reduction},
    {" ReduceMean ReduceMax ReduceMin ReduceProd ", HS_ORT_FLOAT, spell_reduction},
    {" ArgMax ArgMin ", HS_ORT_NUMBERS, spell_arg},
    {" CumSum ", HS_ORT_NUMBERS, spell_cumsum},
    {" Softmax LogSoftmax ", HS_ORT_FLOAT, spell_softmax},
    {" SafeSoftmax ", HS_ORT_FLOAT, spell_safe_softmax},
    {" LayerNormalization RMSNormalization ", HS_ORT_FLOAT, spell_norm},
    {" MatMul ", HS_ORT_FLOAT, spell_matmul},
    {0},
};
