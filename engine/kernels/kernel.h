/* kernel.h - the engine's fast kernels, and the choice among them.
 *
 * `prepare` turns a call's shapes into parameters and a scratch size, or declines; `run` then only computes.
 * A call that every fast kernel declines goes to the op's reference kernel, so the choice never fails.
 *
 * Threads: a plan never changes; any number of threads may run it, each with its own scratch. */
#ifndef HS_KERNELS_KERNEL_H
#define HS_KERNELS_KERNEL_H

#include <stdalign.h>

#include "engine/kernels/isa.h"

typedef struct hs_kernel hs_kernel;

enum {
    HS_MAX_PARAMS = 1024
};

/* A request that `run` be given the constant input `input` in this packed form. */
typedef struct hs_form {
    int input;
    const hs_packer *packer;
    const void *layout; /* in the plan's `params` */
    size_t bytes;
    /* NULL, or a place in the plan's `params` that gets the form. The input itself is then given as it would
     * be without this request. */
    const void **destination;
    const void *source; /* NULL, or what the packer is given in place of the plain data */
} hs_form;

typedef struct hs_plan {
    const hs_kernel *kernel;
    size_t scratch_bytes;
    unsigned may_overwrite; /* a mask of inputs, any one of which may share its memory with output 0 */
    /* The operands that may have a pitch (pitch.h). The mask's top bit also stands for all later inputs. */
    unsigned pitched_inputs;
    bool pitched_output;
    /* Whether FP32 weights could be packed in two bytes (panels.h). If they fit, the call is planned again
     * with that type for them. */
    bool may_halve_weights;
    int form_count;
    hs_form forms[3];
    alignas(max_align_t) char params[HS_MAX_PARAMS]; /* only the kernel's `params_size` need be kept */
} hs_plan;

struct hs_kernel {
    const char *name;
    size_t params_size;
    /* `plan` starts zeroed. `constants` is a mask of the inputs that could be given in a packed form. */
    bool (*prepare)(const hs_call *call, unsigned constants, hs_plan *plan);
    hs_status (*run)(const hs_call *call, hs_error *err);
};

#define HS_CHECK_PARAMS(type) _Static_assert(sizeof(type) <= HS_MAX_PARAMS, "a plan has no room for " #type)

extern const hs_kernel hs_kernel_arg, hs_kernel_attention, hs_kernel_blend, hs_kernel_byte_arithmetic,
    hs_kernel_byte_pool, hs_kernel_chain, hs_kernel_concat, hs_kernel_conv, hs_kernel_fixed_point,
    hs_kernel_forest, hs_kernel_integer_conv, hs_kernel_integer_depthwise, hs_kernel_integer_matmul,
    hs_kernel_integer_winograd, hs_kernel_layer_norm, hs_kernel_map, hs_kernel_matmul, hs_kernel_overlap_add,
    hs_kernel_quantize, hs_kernel_quantize_rows, hs_kernel_ragged, hs_kernel_ragged_attention,
    hs_kernel_ragged_integer, hs_kernel_recurrent, hs_kernel_recurrent_products, hs_kernel_reduce,
    hs_kernel_reference, hs_kernel_region_pool, hs_kernel_scatter, hs_kernel_separable, hs_kernel_softmax,
    hs_kernel_split_rows, hs_kernel_stencil, hs_kernel_strided, hs_kernel_suppress, hs_kernel_table_lookup,
    hs_kernel_tapwise, hs_kernel_unary, hs_kernel_wide_matmul, hs_kernel_winograd, hs_kernel_winograd_axis,
    hs_kernel_winograd_wide;

/* Chooses a kernel and plans the call. The call has an ISA and a team, and its outputs are not all empty. */
void hs_plan_call(const hs_call *call, unsigned constants, hs_plan *out);

/* Plans and runs a call once, on plain inputs. */
hs_status hs_evaluate(const hs_call *call, hs_error *err);

#endif
