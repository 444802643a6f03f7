/* lower.h - turns a node into dispatches. Given no program, the same code only checks the node, so `supports`
 * and `compile` cannot disagree. */
#ifndef HS_VULKAN_LOWER_H
#define HS_VULKAN_LOWER_H

#include "delegates/vulkan/program.h"
#include "delegates/vulkan/views.h"

/* An elementwise node, as a shader computes it. */
typedef struct hs_vk_link {
    const hs_vk_shader *shader;
    int32_t function;
    float alpha, beta;
    const hs_node *node;
    int depth; /* of the longest chain of deferred nodes that it ends */
} hs_vk_link;

/* What is known of one of the region's values. */
typedef struct hs_vk_slot {
    hs_vk_view view; /* of no tensor, until it has been computed */
    const hs_node *reader;
    int reads;           /* being an output of the region counts twice */
    hs_vk_link deferred; /* with a node, if that waits to be computed with its reader */
} hs_vk_slot;

typedef struct hs_vk_lowering {
    hs_delegate_device *device;
    const hs_host *host;
    hs_error *err;

    hs_delegate_program *program; /* or NULL */
    hs_vk_slot *slots;            /* by value */
    int tensor_capacity, dispatch_capacity;
    const hs_node *const *later, *const *end; /* the region's nodes that have yet to be lowered */

    /* The node that is being lowered. Its operands have types that the device holds and sizes that it can
     * address, and only a Concat's may be empty. */
    const hs_node *node;
    const char *op;
    const hs_shape *x, *y; /* of its first input, and its output */
    hs_dtype dtype;        /* of its first input */
} hs_vk_lowering;

hs_status hs_vk_lower(hs_vk_lowering *l, const hs_node *node);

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

extern const hs_vk_op hs_vk_map_ops[], hs_vk_move_ops[], hs_vk_window_ops[], hs_vk_axis_ops[],
    hs_vk_matmul_ops[], hs_vk_attention_ops[];

/* Values */

hs_status hs_vk_view_of(hs_vk_lowering *l, const hs_value *value, hs_vk_view *out);
void hs_vk_define(hs_vk_lowering *l, const hs_value *value, const hs_vk_view *view);
/* The one node that needs the value, or NULL. When a node is only being checked, there never is one. */
const hs_node *hs_vk_only_reader(const hs_vk_lowering *l, const hs_value *value);
/* Gives a dense view of a new tensor. */
hs_status hs_vk_add_tensor(hs_vk_lowering *l, const hs_shape *shape, hs_vk_view *out);
/* Makes a dense tensor for the node's output. */
hs_status hs_vk_add_output(hs_vk_lowering *l, hs_vk_binding *out);
/* Puts constants on the device. *out has no tensor where hs_vk_weight_acquire gives no weight. */
hs_status hs_vk_add_weights(hs_vk_lowering *l, const hs_vk_stack *stack, hs_vk_binding *out,
                            hs_vk_encoding *out_encoding);

/* Dispatches */

typedef struct hs_vk_job {
    const hs_vk_shader *shader;
    hs_vk_constants constants; /* a `width` or `lanes` of 0 is the usual one */
    hs_vk_sizes sizes;
    int64_t workgroups;
    int64_t trips; /* the most loop iterations that one thread makes in all */
    double work;   /* in multiply-adds; 0 for a shader whose time goes in reading and writing */
    hs_vk_binding inputs[HS_VK_INPUTS], output;
    int64_t counters, scratch_words;
    bool uses_texels;
    const char *detail; /* for a profile, or NULL */
} hs_vk_job;

hs_status hs_vk_emit(hs_vk_lowering *l, const hs_vk_job *job);
/* Builds a pipeline that the same node would need at other sizes, so that no request has to wait for it. */
hs_status hs_vk_prepare(hs_vk_lowering *l, const hs_vk_shader *shader, const hs_vk_constants *constants);
/* Lowers a node whose output has exactly the same words as its first input. */
hs_status hs_vk_emit_view(hs_vk_lowering *l);

#define hs_vk_decline(l, ...) hs_vk_fail((l)->device, (l)->err, HS_UNSUPPORTED, __VA_ARGS__)

static inline hs_vk_binding hs_vk_bind(const hs_vk_view *view)
{
    return (hs_vk_binding){view->tensor, (int32_t)view->offset};
}

static inline int64_t hs_vk_workgroups_for(int64_t threads)
{
    return hs_vk_divide_up(threads, HS_VK_WIDTH);
}

static inline const hs_value *hs_vk_input(const hs_vk_lowering *l, int index)
{
    return l->host->input(l->node, index);
}

static inline const hs_value *hs_vk_output(const hs_vk_lowering *l)
{
    return l->host->output(l->node, 0);
}

static inline bool hs_vk_is_op(const hs_vk_lowering *l, const hs_node *node, const char *name)
{
    return node && strcmp(l->host->op(node), name) == 0;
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

/* The flags for the "guard" of a softmax or an Attention. */
static inline int32_t hs_vk_guard(const hs_vk_lowering *l)
{
    const int64_t guard = hs_vk_attr(l, "guard");

    return guard == 1 ? HS_VK_ZERO_IF_MASKED : guard == 2 ? HS_VK_ZERO_IF_NAN : 0;
}

/* One element of an input that is an integer constant. */
hs_status hs_vk_read_integer(hs_vk_lowering *l, int input, size_t at, int32_t *out);
/* Declines arithmetic on integers narrower than a word. Those must wrap on overflow, and the shaders report
 * an overflow instead. */
hs_status hs_vk_check_arithmetic(hs_vk_lowering *l);

#endif
