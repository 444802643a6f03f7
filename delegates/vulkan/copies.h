/* copies.h - gives a view the form that a shader needs, by a copy if it must. */
#ifndef HS_VULKAN_COPIES_H
#define HS_VULKAN_COPIES_H

#include "delegates/vulkan/lower.h"

/* Both have the same shape. */
hs_status hs_vk_emit_copy(hs_vk_lowering *l, const hs_vk_view *from, const hs_vk_view *to);
/* Always copies, into a tensor of the view's own. */
hs_status hs_vk_detach(hs_vk_lowering *l, hs_vk_view *view);

/* These three also leave a view whose start can be bound. */

hs_status hs_vk_make_dense(hs_vk_lowering *l, hs_vk_view *view);
/* Always copies, and adds zeros along the last two axes. */
hs_status hs_vk_pad_matrices(hs_vk_lowering *l, hs_vk_view *view, int64_t rows, int64_t columns);
/* Makes each row whole, aligned quads. The view has at least two axes, and the last may gain zeros. */
hs_status hs_vk_make_quads(hs_vk_lowering *l, hs_vk_view *view);

hs_status hs_vk_reshape(hs_vk_lowering *l, hs_vk_view *view, const hs_shape *shape);
/* Binds one of the node's inputs, if it has it, as a dense tensor. */
hs_status hs_vk_dense_input(hs_vk_lowering *l, int input, hs_vk_binding *out);

#endif
