/* views.h - a value as strides through one of a program's tensors. Transposing, slicing and expanding only
 * change the view, and a copy is made when a shader cannot read it. */
#ifndef HS_VULKAN_VIEWS_H
#define HS_VULKAN_VIEWS_H

#include "delegates/vulkan/walk.h"

typedef struct hs_vk_view {
    int tensor;
    int64_t offset;
    hs_shape shape;
    hs_vk_strides strides; /* 0 along an axis of size 1 */
    float factor;          /* unless it is 0, the Attention that reads the view must scale by it */
} hs_vk_view;

hs_vk_view hs_vk_dense_view(int tensor, const hs_shape *shape);
bool hs_vk_is_dense(const hs_vk_view *view);
hs_vk_view hs_vk_broadcast(const hs_vk_view *view, const hs_shape *shape);
/* The strides along all but the last two axes, once those are broadcast to `batch`. */
hs_vk_strides hs_vk_matrix_steps(const hs_vk_view *view, const hs_shape *batch);
/* The stride along the last axis but one. */
int32_t hs_vk_pitch(const hs_vk_view *view);
/* Returns false, and changes nothing, if no strides give the elements in that shape. */
bool hs_vk_try_reshape(hs_vk_view *view, const hs_shape *shape);
/* What a Transpose, Slice or Expand makes of the view. `offset` and `strides` are for a dense input. */
hs_vk_view hs_vk_pick(const hs_vk_view *view, const hs_shape *shape, int64_t offset, const int64_t *strides);

#endif
