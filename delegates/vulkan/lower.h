/* lower.h - turns a node into dispatches. Given no program, the same code only checks the node, so `supports`
 * and `compile` cannot disagree. */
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

    /* The node that is being lowered. Its operands have types that the device holds and sizes that it can
     * address, and only a Concat's may be empty. */
    const hs_node *node;
    const hs_shape *x, *y; /* of its first input, and its output */
    hs_dtype dtype;        /* of its first input */
} hs_vk_lowering;

hs_status hs_vk_lower(hs_vk_lowering *l, const hs_node *node);
/* Gives the program's tensor for a value that is not constant. */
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
    int64_t trips; /* the most loop iterations that one thread makes in all */
    const hs_value *inputs[HS_VK_INPUTS];
    /* The order in which the shader wants input 1; NULL leaves it as it is. */
    const hs_vk_walk *order;
    VkFormat texels[HS_VK_TEXEL_INPUTS]; /* for a shader that reads them */
} hs_vk_job;

hs_status hs_vk_emit(hs_vk_lowering *l, const hs_vk_job *job);
/* Lowers a node whose output has exactly the same words as its first input. */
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

/* Resolves an axis of the first input. A negative axis counts from the end. */
static inline int hs_vk_axis(const hs_vk_lowering *l, int64_t axis)
{
    return (int)(axis < 0 ? axis + l->x->rank : axis);
}

/* One element of an input that is an integer constant. */
hs_status hs_vk_read_integer(hs_vk_lowering *l, int input, size_t at, int32_t *out);
/* The shaders' code for the node's "activation". */
hs_status hs_vk_activation(hs_vk_lowering *l, int32_t *out);
/* Declines arithmetic on integers narrower than a word. Those must wrap on overflow, and the shaders report
 * an overflow instead. */
hs_status hs_vk_check_arithmetic(hs_vk_lowering *l);

#endif
