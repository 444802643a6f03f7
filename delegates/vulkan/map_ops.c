/* map_ops.c - elementwise ops, with broadcasting. */
#include <string.h>

#include "delegates/vulkan/lower.h"

/* `constants` has its function and that function's parameters. */
static hs_status emit_map(hs_vk_lowering *l, const hs_vk_shader *shader, hs_vk_map constants)
{
    hs_vk_job job = {.shader = shader, .constants = &constants, .threads = hs_vk_count(l->y)};
    hs_vk_strides strides[3];
    int count = 0;

    for (; count < 3 && (job.inputs[count] = hs_vk_input(l, count)); count++)
        strides[count] = hs_vk_broadcast(l->host->shape(job.inputs[count]), l->y->rank);

    const hs_vk_walk walk = hs_vk_walk_of(l->y, strides, count);

    constants.count = (int32_t)job.threads;
    constants.dims = walk.dims;
    constants.x_strides = walk.strides[0];
    constants.y_strides = walk.strides[1];
    constants.z_strides = walk.strides[2];
    return hs_vk_emit(l, &job);
}

static const hs_vk_shader *shader_for(hs_dtype dtype)
{
    return dtype == HS_F32 ? &hs_vk_map_reals_shader : &hs_vk_map_integers_shader;
}

/* For a function whose result always fits its type. */
static hs_status lower_map(hs_vk_lowering *l, int function)
{
    return emit_map(l, shader_for(l->dtype),
                    (hs_vk_map){.function = function,
                                .alpha = l->host->float_attr(l->node, "alpha"),
                                .beta = l->host->float_attr(l->node, "beta")});
}

static hs_status lower_arithmetic(hs_vk_lowering *l, int function)
{
    HS_TRY(hs_vk_check_arithmetic(l));
    return lower_map(l, function);
}

static hs_status lower_remainder(hs_vk_lowering *l, int function)
{
    return l->dtype == HS_F32 ? hs_vk_decline(l, "it has no exact remainder of floats")
                              : lower_arithmetic(l, function);
}

static hs_status lower_where(hs_vk_lowering *l, int function)
{
    return emit_map(l, &hs_vk_map_reals_shader, (hs_vk_map){.function = function});
}

static hs_status lower_within(hs_vk_lowering *l, int function)
{
    int32_t bound;

    for (int i = 1; i <= 2; i++)
        HS_TRY(hs_vk_read_integer(l, i, 0, &bound));
    return lower_map(l, function);
}

static hs_status lower_cast(hs_vk_lowering *l, int unused)
{
    static const struct {
        float least, most;
    } small[HS_DTYPE_COUNT] = {[HS_U8] = {0, UINT8_MAX},
                               [HS_U16] = {0, UINT16_MAX},
                               [HS_I8] = {INT8_MIN, INT8_MAX},
                               [HS_I16] = {INT16_MIN, INT16_MAX}};
    const hs_dtype from = l->dtype, to = l->host->dtype(l->host->output(l->node, 0));
    const bool to_word = to == HS_I32 || to == HS_I64;

    (void)unused;
    if (from == to || (from != HS_F32 && to_word) || (from == HS_BOOL && to != HS_F32))
        return hs_vk_emit_view(l);
    if (to == HS_BOOL)
        return emit_map(l, shader_for(from), (hs_vk_map){.function = HS_VK_TO_BOOL});
    if (to == HS_F32)
        return emit_map(l, &hs_vk_map_reals_shader, (hs_vk_map){.function = HS_VK_TO_REAL});
    if (to_word)
        return emit_map(l, &hs_vk_map_integers_shader, (hs_vk_map){.function = HS_VK_TO_INT32});
    if (from != HS_F32)
        return hs_vk_decline(l, "it does not wrap integers to 8 or 16 bits");
    return emit_map(
        l, &hs_vk_map_reals_shader,
        (hs_vk_map){.function = HS_VK_TO_SMALL, .alpha = small[to].least, .beta = small[to].most});
}

const hs_vk_op hs_vk_map_ops[] = {
    {"Abs", lower_arithmetic, HS_VK_ABS},
    {"Neg", lower_arithmetic, HS_VK_NEG},
    {"Sign", lower_map, HS_VK_SIGN},
    {"Floor", lower_map, HS_VK_FLOOR},
    {"Ceil", lower_map, HS_VK_CEIL},
    {"Round", lower_map, HS_VK_ROUND},
    {"Sqrt", lower_map, HS_VK_SQRT},
    {"Exp", lower_map, HS_VK_EXP},
    {"Expm1", lower_map, HS_VK_EXPM1},
    {"Log", lower_map, HS_VK_LOG},
    {"Log1p", lower_map, HS_VK_LOG1P},
    {"Log2", lower_map, HS_VK_LOG2},
    {"Log10", lower_map, HS_VK_LOG10},
    {"Sin", lower_map, HS_VK_SIN},
    {"Cos", lower_map, HS_VK_COS},
    {"Erf", lower_map, HS_VK_ERF},
    {"Softplus", lower_map, HS_VK_SOFTPLUS},
    {"Tanh", lower_map, HS_VK_TANH},
    {"Sigmoid", lower_map, HS_VK_SIGMOID},
    {"Relu", lower_map, HS_VK_RELU},
    {"Clip", lower_map, HS_VK_CLIP},
    {"LeakyRelu", lower_map, HS_VK_LEAKY_RELU},
    {"Elu", lower_map, HS_VK_ELU},
    {"HardSigmoid", lower_map, HS_VK_HARD_SIGMOID},
    {"HardSwish", lower_map, HS_VK_HARD_SWISH},
    {"Silu", lower_map, HS_VK_SILU},
    {"Mish", lower_map, HS_VK_MISH},
    {"Gelu", lower_map, HS_VK_GELU},
    {"GeluTanh", lower_map, HS_VK_GELU_TANH},
    {"Add", lower_arithmetic, HS_VK_ADD},
    {"Sub", lower_arithmetic, HS_VK_SUB},
    {"Mul", lower_arithmetic, HS_VK_MUL},
    {"Div", lower_arithmetic, HS_VK_DIV},
    {"Pow", lower_map, HS_VK_POW, HS_VK_ONLY_FP32},
    {"Mod", lower_remainder, HS_VK_MOD},
    {"Rem", lower_remainder, HS_VK_REM},
    {"Max", lower_map, HS_VK_MAX},
    {"Min", lower_map, HS_VK_MIN},
    {"And", lower_map, HS_VK_AND},
    {"Or", lower_map, HS_VK_OR},
    {"Xor", lower_map, HS_VK_XOR},
    {"Equal", lower_map, HS_VK_EQUAL},
    {"Less", lower_map, HS_VK_LESS},
    {"LessOrEqual", lower_map, HS_VK_LESS_OR_EQUAL},
    {"Greater", lower_map, HS_VK_GREATER},
    {"GreaterOrEqual", lower_map, HS_VK_GREATER_OR_EQUAL},
    {"Where", lower_where, HS_VK_WHERE},
    {"Within", lower_within, HS_VK_WITHIN},
    {"Cast", lower_cast},
    {0},
};

hs_status hs_vk_activation(hs_vk_lowering *l, int32_t *out)
{
    const char *name = l->host->text_attr(l->node, "activation");
    const hs_vk_op *op = hs_vk_map_ops;

    *out = HS_VK_IDENTITY;
    if (!name || strcmp(name, "None") == 0)
        return HS_OK;
    while (op->name && strcmp(op->name, name) != 0)
        op++;
    *out = op->code;
    return *out >= HS_VK_TANH ? HS_OK : hs_vk_decline(l, "it has no %s in an epilogue", name);
}
