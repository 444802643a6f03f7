/* weights.h - a model's constants on the device. Each is uploaded once, and shared by all the programs that
 * need it. They are cut from a few large buffers.
 *
 * Threads: only the thread that is compiling acquires a weight; any thread may release one. */
#ifndef HS_VULKAN_WEIGHTS_H
#define HS_VULKAN_WEIGHTS_H

#include "delegates/vulkan/buffer.h"
#include "delegates/vulkan/encoding.h"

enum {
    HS_VK_MOST_STACKED = 3
};

typedef struct hs_vk_weight hs_vk_weight;

typedef struct hs_vk_weights {
    hs_delegate_device *device;
    pthread_mutex_t lock; /* for the chunks, and their weights' lists and users */
    struct hs_vk_chunk *chunks;
    size_t held_bytes;
    hs_vk_buffer staging; /* only during a compile */
} hs_vk_weights;

/* Constants of one shape, whose matrices are to lie one after another. */
typedef struct hs_vk_stack {
    const hs_value *constants[HS_VK_MOST_STACKED];
    int count;
    hs_vk_layout layout;
    bool must_be_small;
} hs_vk_stack;

/* *out is NULL if the constants' encodings differ, or if they must be small and are not. */
hs_status hs_vk_weight_acquire(hs_vk_weights *all, const hs_vk_stack *stack, hs_vk_weight **out,
                               hs_error *err);
/* Frees what uploads need. Call it at the end of a compile. */
void hs_vk_uploads_end(hs_vk_weights *all);
void hs_vk_weight_release(hs_vk_weights *all, hs_vk_weight *weight);
VkDescriptorBufferInfo hs_vk_weight_range(const hs_vk_weight *weight);
const hs_vk_encoding *hs_vk_weight_encoding(const hs_vk_weight *weight);

#endif
