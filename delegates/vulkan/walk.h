/* walk.h - shapes and strides, in the form that shaders take them. */
#ifndef HS_VULKAN_WALK_H
#define HS_VULKAN_WALK_H

#include "hotshape/types.h"

/* Counted in elements, for each axis of some shape. */
typedef struct hs_vk_strides {
    int64_t at[HS_MAX_RANK];
} hs_vk_strides;

typedef struct hs_vk_list {
    int32_t at[HS_MAX_RANK];
} hs_vk_list;

/* A walk through up to three tensors at once, on as few axes as will do. The axes past the last have
 * size 1. */
typedef struct hs_vk_walk {
    hs_vk_list dims, strides[3];
} hs_vk_walk;

/* Plans a walk. The shape must not be empty, and the tensors must fit the device. */
hs_vk_walk hs_vk_walk_of(const hs_shape *shape, const hs_vk_strides *strides, int count);

/* The product of the dims from `first` to before `end`. */
int64_t hs_vk_span(const hs_shape *shape, int first, int end);
int64_t hs_vk_count(const hs_shape *shape);
/* The strides that read a dense `shape` as if it were broadcast to `rank` axes. */
hs_vk_strides hs_vk_broadcast(const hs_shape *shape, int rank);
hs_vk_strides hs_vk_dense(const hs_shape *shape);

#endif
