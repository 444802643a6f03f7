/* program.h - one region, as dispatches over one arena.
 *
 *     the arena:  | inputs | fault records | outputs | intermediates, by live range |
 *
 * So one copy takes a run's inputs to the device and clears the records, and one brings the results back. */
#ifndef HS_VULKAN_PROGRAM_H
#define HS_VULKAN_PROGRAM_H

#include "delegates/vulkan/pipelines.h"
#include "delegates/vulkan/weights.h"

enum {
    HS_VK_NO_TENSOR = -1
};

typedef struct hs_vk_tensor {
    hs_vk_weight *weight; /* or NULL for one in the arena */
    hs_extent extent;     /* its live range counts dispatches */
    bool is_placed;
} hs_vk_tensor;

typedef struct hs_vk_dispatch {
    hs_vk_pipeline *pipeline;
    int tensors[HS_VK_BINDINGS];
    VkFormat texels[HS_VK_TEXEL_INPUTS]; /* or undefined */
    uint32_t columns, rows;              /* of workgroups */
    bool waits;                          /* for the dispatches before it */
    char op[24];
} hs_vk_dispatch;

struct hs_delegate_program {
    hs_delegate_model *model;
    hs_vk_tensor *tensors;
    hs_vk_dispatch *dispatches;
    int *ports; /* the tensors of the region's inputs, then of its outputs */
    int tensor_count, dispatch_count, input_count, output_count;
    size_t faults_start, faults_end, outputs_end, arena_bytes;
    struct hs_vk_recordings *recordings; /* the one part that changes */
};

hs_status hs_vk_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                        hs_memory_needs *out_needs, hs_error *err);
void hs_vk_program_free(hs_delegate_program *program);

#endif
