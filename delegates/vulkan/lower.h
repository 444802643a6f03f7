/* lower.h - turns a node into dispatches. Without a program it only checks, so `supports` and `compile`
 * cannot disagree. */
#ifndef HS_VULKAN_LOWER_H
#define HS_VULKAN_LOWER_H

#include "delegates/vulkan/program.h"

typedef struct hs_vk_lowering {
    hs_delegate_device *device;
    const hs_host *host;
    hs_error *err;

    hs_delegate_program *program; /* or NULL */
    int *tensor_of;               /* by value */
    int tensor_capacity, dispatch_capacity;

    /* The node in hand. Its operands have types that the device holds and sizes that it can address, and only
     * a Concat's may be empty. */
    const hs_node *node;
    const hs_shape *x, *y; /* of its first input, and its output */
    hs_dtype dtype;        /* of its first input */
} hs_vk_lowering;

hs_status hs_vk_lower(hs_vk_lowering *l, const hs_node *node);
/* For a value that is not constant. */
hs_status hs_vk_tensor_of(hs_vk_lowering *l, const hs_value *value, int *out);

/* For the ops */

typedef struct hs_vk_op {
    const char *name; /* NULL ends a table */
    hs_status (*lower)(hs_vk_lowering *l, int code);
    int code;
    enum {
        HS_VK_ANY_TYPE,
        HS_VK_ONLY_FP32
    } types;
} hs_vk_op;

extern const hs_vk_op hs_vk_map_ops[], hs_vk_move_ops[], hs_vk_window_ops[], hs_vk_axis_ops[];

/* One dispatch, which writes the node's output. */
typedef struct hs_vk_job {
    const hs_vk_shader *shader;
    const void *constants; /* with a `width` of 0 for the usual one */
    int64_t threads;
    int64_t trips; /* the most that one thread makes, through all its loops */
    const hs_value *inputs[HS_VK_INPUTS];
    const hs_vk_walk *order;             /* in which the shader wants input 1; NULL for as it is */
    VkFormat texels[HS_VK_TEXEL_INPUTS]; /* for a shader that reads them */
} hs_vk_job;

hs_status hs_vk_emit(hs_vk_lowering *l, const hs_vk_job *job);
/* For a node whose output has the very words of its first input. */
hs_status hs_vk_emit_view(hs_vk_lowering *l);

#define hs_vk_decline(l, ...) hs_vk_fail((l)->device, (l)->err, HS_UNSUPPORTED, __VA_ARGS__)

static inline const hs_value *hs_vk_input(const hs_vk_lowering *l, int index)
{
    return l->host->input(l->node, index);
}

static inline int64_t hs_vk_attr(const hs_vk_lowering *l, const char *name)
{
    return l->host->int_attr(l->node, name);
}

/* Of the first input, where a negative one counts from the end. */
static inline int hs_vk_axis(const hs_vk_lowering *l, int64_t axis)
{
    return (int)(axis < 0 ? axis + l->x->rank : axis);
}

/* One element of an input that is an integer constant. */
hs_status hs_vk_read_integer(hs_vk_lowering *l, int input, size_t at, int32_t *out);
/* The shaders' code for the node's "activation". */
hs_status hs_vk_activation(hs_vk_lowering *l, int32_t *out);
/* Smaller integers would have to wrap where these report. */
hs_status hs_vk_check_arithmetic(hs_vk_lowering *l);

#endif
