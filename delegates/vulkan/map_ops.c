/* map_ops.c - elementwise ops, with broadcasting. */
#include <string.h>

#include "delegates/vulkan/attention_ops.h"
#include "delegates/vulkan/chains.h"
#include "delegates/vulkan/product.h"

static const hs_vk_shader *shader_for(hs_dtype dtype)
{
    return dtype == HS_F32 ? &hs_vk_map_reals_shader : &hs_vk_map_integers_shader;
}

/* For a function whose result always fits its type. */
static hs_status lower_map(hs_vk_lowering *l, int function)
{
    return hs_vk_emit_map(l, (hs_vk_link){.shader = shader_for(l->dtype),
                                          .function = function,
                                          .alpha = l->host->float_attr(l->node, "alpha"),
                                          .beta = l->host->float_attr(l->node, "beta")});
}

static hs_status lower_arithmetic(hs_vk_lowering *l, int function)
{
    HS_TRY(hs_vk_check_arithmetic(l));
    return lower_map(l, function);
}

static hs_status lower_product(hs_vk_lowering *l, int function)
{
    bool is_done = false;

    if (l->dtype == HS_F32)
        HS_TRY(hs_vk_defer_scaling(l, &is_done));
    return is_done ? HS_OK : lower_arithmetic(l, function);
}

static hs_status lower_remainder(hs_vk_lowering *l, int function)
{
    return l->dtype == HS_F32 ? hs_vk_decline(l, "it has no exact remainder of floats")
                              : lower_arithmetic(l, function);
}

static hs_status lower_where(hs_vk_lowering *l, int function)
{
    return hs_vk_emit_map(l, (hs_vk_link){.shader = &hs_vk_map_reals_shader, .function = function});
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
        return hs_vk_emit_map(l, (hs_vk_link){.shader = shader_for(from), .function = HS_VK_TO_BOOL});
    if (to == HS_F32)
        return hs_vk_emit_map(l, (hs_vk_link){.shader = &hs_vk_map_reals_shader, .function = HS_VK_TO_REAL});
    if (to_word)
        return hs_vk_emit_map(l,
                              (hs_vk_link){.shader = &hs_vk_map_integers_shader, .function = HS_VK_TO_INT32});
    if (from != HS_F32)
        return hs_vk_decline(l, "it does not wrap integers to 8 or 16 bits");
    return hs_vk_emit_map(l, (hs_vk_link){.shader = &hs_vk_map_reals_shader,
                                          .function = HS_VK_TO_SMALL,
                                          .alpha = small[to].least,
                                          .beta = small[to].most});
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
    {"Mul", lower_product, HS_VK_MUL},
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

int32_t hs_vk_activation_code(const char *name)
{
    const hs_vk_op *op = hs_vk_map_ops;

    while (op->name && strcmp(op->name, name) != 0)
        op++;
    return op->code >= HS_VK_TANH && op->code <= HS_VK_GELU_TANH ? op->code : 0;
}
