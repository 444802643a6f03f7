/* product.h - what Conv and MatMul share: the epilogue, and the dispatch of a tiled product. */
#ifndef HS_VULKAN_PRODUCT_H
#define HS_VULKAN_PRODUCT_H

#include "delegates/vulkan/lower.h"
#include "delegates/vulkan/tiles.h"

enum {
    HS_VK_WEIGHTS_INPUT = 1,
    HS_VK_BIAS_INPUT,
    HS_VK_RESIDUAL_INPUT
};

typedef struct hs_vk_epilogue {
    int32_t activation, flags;
    float alpha, beta;
} hs_vk_epilogue;

/* The shaders' code for an activation, or 0. */
int32_t hs_vk_activation_code(const char *name);
hs_status hs_vk_read_epilogue(hs_vk_lowering *l, const hs_node *node, hs_vk_epilogue *out);
/* Binds the node's bias, its residual and a new tensor for its output. */
hs_status hs_vk_bind_epilogue(hs_vk_lowering *l, hs_vk_job *job);

/* `batch` products. The job has its bindings and its geometry. */
typedef struct hs_vk_products {
    hs_vk_job job;
    int64_t batch;
    bool is_windowed;
    hs_vk_encoding encoding; /* of the right matrices */
    hs_vk_epilogue epilogue;
} hs_vk_products;

hs_status hs_vk_emit_products(hs_vk_lowering *l, const hs_vk_products *products);
hs_status hs_vk_emit_tiled(hs_vk_lowering *l, const hs_vk_products *products, hs_vk_tiling tiling);

#endif
