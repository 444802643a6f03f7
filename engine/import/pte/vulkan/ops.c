#include "engine/import/pte/vulkan/ops.h"

#include <string.h>

#include "engine/import/pte/aten.h"

/* ATen's ops that have no portable kernel */

static hs_value *hard_swish(hs_pte_call *c)
{
    return hs_emit_unary(c->b, HS_HARD_SWISH, hs_aten_as_result(c, 0));
}

static hs_value *uniform_like(hs_pte_call *c)
{
    return hs_emit_filled(c->b, c->declared->dtype, c->code,
                          hs_emit_shape(c->b, hs_pte_tensor_arg(c, 0).value));
}

const hs_pte_family hs_vk_plain_ops = {
    .title = "ATen",
    .ops =
        (const hs_pte_op[]){
            {"aten.hardswish.default", hard_swish},
            {"aten.ones_like.default", uniform_like, 1},
            {"aten.zeros_like.default", uniform_like, 0},
            {0},
        },
};

/* Finding an op */

static const hs_pte_family *const families[] = {&hs_vk_plain_ops, &hs_vk_fused_ops, &hs_vk_quantized_ops};

static const struct {
    const char *name, *portable;
} aliases[] = {
    {"add", "executorch_prim::add.Scalar"},
    {"aten._local_scalar_dense.default", "aten::_local_scalar_dense"},
    {"aten._log_softmax.default", "aten::_log_softmax.out"},
    {"aten._native_batch_norm_legit_no_training.default", "aten::_native_batch_norm_legit_no_training.out"},
    {"aten._softmax.default", "aten::_softmax.out"},
    {"aten._to_copy.default", "aten::_to_copy.out"},
    {"aten.abs.default", "aten::abs.out"},
    {"aten.add.Tensor", "aten::add.out"},
    {"aten.addmm.default", "aten::addmm.out"},
    {"aten.alias_copy.default", "aten::alias_copy.out"},
    {"aten.amax.default", "aten::amax.out"},
    {"aten.amin.default", "aten::amin.out"},
    {"aten.any.dim", "aten::any.out"},
    {"aten.arange.start_step", "aten::arange.start_out"},
    {"aten.argmax.default", "aten::argmax.out"},
    {"aten.argmin.default", "aten::argmin.out"},
    {"aten.avg_pool2d.default", "aten::avg_pool2d.out"},
    {"aten.bitwise_and.Tensor", "aten::bitwise_and.Tensor_out"},
    {"aten.bitwise_not.default", "aten::bitwise_not.out"},
    {"aten.bitwise_or.Tensor", "aten::bitwise_or.Tensor_out"},
    {"aten.bmm.default", "aten::bmm.out"},
    {"aten.cat.default", "aten::cat.out"},
    {"aten.clamp.default", "aten::clamp.out"},
    {"aten.clone.default", "aten::clone.out"},
    {"aten.constant_pad_nd.default", "aten::constant_pad_nd.out"},
    {"aten.convolution.default", "aten::convolution.out"},
    {"aten.copy.default", "aten::copy.out"},
    {"aten.cos.default", "aten::cos.out"},
    {"aten.div.Tensor", "aten::div.out"},
    {"aten.div.Tensor_mode", "aten::div.out_mode"},
    {"aten.embedding.default", "aten::embedding.out"},
    {"aten.eq.Scalar", "aten::eq.Scalar_out"},
    {"aten.eq.Tensor", "aten::eq.Tensor_out"},
    {"aten.exp.default", "aten::exp.out"},
    {"aten.expand_copy.default", "aten::expand_copy.out"},
    {"aten.flip.default", "aten::flip.out"},
    {"aten.full.default", "aten::full.out"},
    {"aten.full_like.default", "aten::full_like.out"},
    {"aten.gather.default", "aten::gather.out"},
    {"aten.ge.Scalar", "aten::ge.Scalar_out"},
    {"aten.ge.Tensor", "aten::ge.Tensor_out"},
    {"aten.gelu.default", "aten::gelu.out"},
    {"aten.grid_sampler_2d.default", "aten::grid_sampler_2d.out"},
    {"aten.gt.Scalar", "aten::gt.Scalar_out"},
    {"aten.gt.Tensor", "aten::gt.Tensor_out"},
    {"aten.hardtanh.default", "aten::hardtanh.out"},
    {"aten.index.Tensor", "aten::index.Tensor_out"},
    {"aten.index_select.default", "aten::index_select.out"},
    {"aten.le.Scalar", "aten::le.Scalar_out"},
    {"aten.le.Tensor", "aten::le.Tensor_out"},
    {"aten.leaky_relu.default", "aten::leaky_relu.out"},
    {"aten.linear.default", "aten::linear.out"},
    {"aten.log10.default", "aten::log10.out"},
    {"aten.logical_and.default", "aten::logical_and.out"},
    {"aten.logical_not.default", "aten::logical_not.out"},
    {"aten.logical_or.default", "aten::logical_or.out"},
    {"aten.lt.Scalar", "aten::lt.Scalar_out"},
    {"aten.lt.Tensor", "aten::lt.Tensor_out"},
    {"aten.max_pool2d.default", "aten::max_pool2d_with_indices.out"},
    {"aten.max_pool2d_with_indices.default", "aten::max_pool2d_with_indices.out"},
    {"aten.mean.dim", "aten::mean.out"},
    {"aten.minimum.default", "aten::minimum.out"},
    {"aten.mm.default", "aten::mm.out"},
    {"aten.mul.Scalar", "aten::mul.Scalar_out"},
    {"aten.mul.Tensor", "aten::mul.out"},
    {"aten.native_group_norm.default", "aten::native_group_norm.out"},
    {"aten.native_layer_norm.default", "aten::native_layer_norm.out"},
    {"aten.ne.Scalar", "aten::ne.Scalar_out"},
    {"aten.neg.default", "aten::neg.out"},
    {"aten.ones.default", "aten::ones.out"},
    {"aten.permute.default", "aten::permute_copy.out"},
    {"aten.permute_copy.default", "aten::permute_copy.out"},
    {"aten.pixel_shuffle.default", "aten::pixel_shuffle.out"},
    {"aten.pow.Tensor_Scalar", "aten::pow.Tensor_Scalar_out"},
    {"aten.pow.Tensor_Tensor", "aten::pow.Tensor_Tensor_out"},
    {"aten.relu.default", "aten::relu.out"},
    {"aten.repeat.default", "aten::repeat.out"},
    {"aten.round.default", "aten::round.out"},
    {"aten.rsqrt.default", "aten::rsqrt.out"},
    {"aten.scalar_tensor.default", "aten::scalar_tensor.out"},
    {"aten.select_copy.int", "aten::select_copy.int_out"},
    {"aten.sigmoid.default", "aten::sigmoid.out"},
    {"aten.sin.default", "aten::sin.out"},
    {"aten.slice_copy.Tensor", "aten::slice_copy.Tensor_out"},
    {"aten.split_with_sizes_copy.default", "aten::split_with_sizes_copy.out"},
    {"aten.sqrt.default", "aten::sqrt.out"},
    {"aten.squeeze_copy.dim", "aten::squeeze_copy.dim_out"},
    {"aten.squeeze_copy.dims", "aten::squeeze_copy.dims_out"},
    {"aten.sub.Tensor", "aten::sub.out"},
    {"aten.sum.dim_IntList", "aten::sum.IntList_out"},
    {"aten.sym_size.int", "aten::sym_size.int"},
    {"aten.t_copy.default", "aten::t_copy.out"},
    {"aten.tanh.default", "aten::tanh.out"},
    {"aten.unfold_copy.default", "aten::unfold_copy.out"},
    {"aten.unsqueeze_copy.default", "aten::unsqueeze_copy.out"},
    {"aten.upsample_bilinear2d.vec", "aten::upsample_bilinear2d.vec_out"},
    {"aten.upsample_nearest2d.vec", "aten::upsample_nearest2d.vec_out"},
    {"aten.view_copy.default", "aten::view_copy.out"},
    {"aten.where.self", "aten::where.self_out"},
    {"aten.zeros.default", "aten::zeros.out"},
    {"dim_order_ops._clone_dim_order.default", "dim_order_ops::_clone_dim_order.out"},
    {"dim_order_ops._to_dim_order_copy.default", "dim_order_ops::_to_dim_order_copy.out"},
    {"eq", "executorch_prim::eq.Scalar"},
    {"et_vk.prepack.default", "aten::clone.out"},
    {"floordiv", "executorch_prim::floordiv.Scalar"},
    {"ge", "executorch_prim::ge.Scalar"},
    {"gt", "executorch_prim::gt.Scalar"},
    {"le", "executorch_prim::le.Scalar"},
    {"llama.custom_sdpa.default", "llama::custom_sdpa.out"},
    {"llama.sdpa_with_kv_cache.default", "llama::sdpa_with_kv_cache.out"},
    {"llama.update_cache.default", "llama::update_cache.out"},
    {"lt", "executorch_prim::lt.Scalar"},
    {"mul", "executorch_prim::mul.Scalar"},
    {"quantized_decomposed.choose_qparams.tensor", "quantized_decomposed::choose_qparams.Tensor_out"},
    {"quantized_decomposed.choose_qparams_per_token_asymmetric.default",
     "quantized_decomposed::choose_qparams_per_token_asymmetric.out"},
    {"quantized_decomposed.dequantize_per_channel.default",
     "quantized_decomposed::dequantize_per_channel.out"},
    {"quantized_decomposed.dequantize_per_tensor.default", "quantized_decomposed::dequantize_per_tensor.out"},
    {"quantized_decomposed.dequantize_per_tensor.tensor",
     "quantized_decomposed::dequantize_per_tensor.Tensor_out"},
    {"quantized_decomposed.dequantize_per_token.default", "quantized_decomposed::dequantize_per_token.out"},
    {"quantized_decomposed.embedding_4bit.dtype", "quantized_decomposed::embedding_4bit.dtype_out"},
    {"quantized_decomposed.quantize_per_channel.default", "quantized_decomposed::quantize_per_channel.out"},
    {"quantized_decomposed.quantize_per_tensor.default", "quantized_decomposed::quantize_per_tensor.out"},
    {"quantized_decomposed.quantize_per_tensor.tensor",
     "quantized_decomposed::quantize_per_tensor.Tensor_out"},
    {"quantized_decomposed.quantize_per_token.default", "quantized_decomposed::quantize_per_token.out"},
    {"sub", "executorch_prim::sub.Scalar"},
};

/* An op that is not of the Edge dialect is written without its namespace. */
static bool is_called(hs_fb_text written, const char *name)
{
    const char *dot = strchr(name, '.');

    return hs_fb_text_is(written, name) || (dot && hs_fb_text_is(written, dot + 1));
}

const hs_pte_op *hs_vk_find_op(hs_fb_text name)
{
    for (size_t i = 0; i < HS_COUNT_OF(aliases); i++)
        if (is_called(name, aliases[i].name))
            return hs_pte_op_named(aliases[i].portable);
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_pte_op *op = families[i]->ops; op->name; op++)
            if (is_called(name, op->name))
                return op;
    return NULL;
}

void hs_vk_list_ops(hs_pte_op_visitor *visit, void *context)
{
    for (size_t i = 0; i < HS_COUNT_OF(aliases); i++)
        visit(context, aliases[i].name, "As the portable op", hs_pte_op_named(aliases[i].portable)->limits);
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_pte_op *op = families[i]->ops; op->name; op++)
            visit(context, op->name, families[i]->title, op->limits);
}
