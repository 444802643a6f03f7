/* walk.h - shapes and strides, in the form that shaders take them. */
#ifndef HS_VULKAN_WALK_H
#define HS_VULKAN_WALK_H

#include <string.h>

#include "hotshape/types.h"

/* Counted in elements, for each axis of some shape. */
typedef struct hs_vk_strides {
    int64_t at[HS_MAX_RANK];
} hs_vk_strides;

enum {
    HS_VK_MOST_WALKED = 5
};

/* A walk through several tensors at once, on as few axes as will do. The innermost axis comes first, and
 * those past the rank have size 1. */
typedef struct hs_vk_walk {
    int rank;
    int32_t dims[HS_MAX_RANK], strides[HS_VK_MOST_WALKED][HS_MAX_RANK];
} hs_vk_walk;

/* Plans a walk. The shape must not be empty, and the tensors must fit the device. */
hs_vk_walk hs_vk_walk_of(const hs_shape *shape, const hs_vk_strides *strides, int count);
/* Whether each four steps of the walk through this tensor are an aligned quad. */
bool hs_vk_walks_quads(const hs_vk_walk *walk, int tensor, int64_t offset);

/* Fills one of a shader's lists from a longer one. */
#define HS_VK_FILL_LIST(list, from) memcpy(list, from, sizeof(list))

/* The product of the dims from `first` to before `end`. */
int64_t hs_vk_span(const hs_shape *shape, int first, int end);
int64_t hs_vk_count(const hs_shape *shape);
/* An axis of size 1 has a stride of 0. */
hs_vk_strides hs_vk_dense(const hs_shape *shape);

#endif
