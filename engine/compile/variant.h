/* variant.h - a graph compiled for one set of input shapes: a flat list of steps over one arena.
 *
 * Ownership: a variant holds its constants and owns its delegates' programs. It is freed with its last
 * reference. Threads:   once compiled, only its atomic fields and those of the cache change. */
#ifndef HS_COMPILE_VARIANT_H
#define HS_COMPILE_VARIANT_H

#include "engine/compile/backend.h"
#include "engine/compile/rewrite.h"
#include "engine/kernels/kernel.h"
#include "hotshape/engine.h"

/* Where an operand's data is during a run. */
typedef struct hs_place {
    enum {
        HS_FIXED,
        HS_IN_ARENA,
        HS_IN_INPUT,
        HS_IN_OUTPUT
    } kind;
    int port; /* an input's or output's index */
    union {
        size_t at;  /* an offset */
        void *data; /* of a fixed one */
    };
} hs_place;

/* What steps that differ only in their operands' places share. */
typedef struct hs_step_plan {
    hs_call call; /* `in` describes the inputs and then the outputs, and has no data */
    const hs_kernel *kernel;
    const hs_backend *backend;
    size_t scratch_bytes;
} hs_step_plan;

/* One node or fused group on a kernel, or one region on a delegate. */
typedef struct hs_step {
    const hs_step_plan *plan;
    const char *name;       /* of its node */
    const hs_place *places; /* of each operand */
    size_t scratch_at;
    hs_delegate_program *program;
    float multiply_adds; /* of all its nodes */
    bool is_integer;
} hs_step;

/* A step while its variant is being compiled. */
typedef struct hs_draft_step {
    const hs_node *node; /* the first */
    hs_call call;        /* with the data of fixed operands only */
    const hs_kernel *kernel;
    const hs_backend *backend;
    hs_delegate_program *program;
    hs_graph *narrowed;        /* what the program was made from, if not from the variant's own nodes */
    const hs_value **operands; /* the inputs, then the outputs */
    hs_place *places;          /* of each operand */
    hs_memory_needs needs;
    unsigned pitched_inputs; /* as in its kernel's plan */
    bool pitched_output;
    size_t scratch_at;
} hs_draft_step;

/* What a variant needs only until it is sealed. */
typedef struct hs_draft {
    hs_zone zone;
    hs_draft_step *steps;
    int step_count;
} hs_draft;

struct hs_variant {
    hs_variant_info info;
    hs_draft *draft; /* NULL once it is compiled */
    hs_graph *graph; /* likewise, unless the target keeps graphs */
    hs_zone zone;
    hs_step *steps;
    hs_node_info *nodes; /* those of `info` */
    hs_constant **constants;
    size_t constant_count;
    int input_count, output_count;
    const hs_tensor *outputs;   /* of the graph that was compiled */
    const struct hs_late *late; /* the late steps that follow `steps`, or NULL; `info` describes both */
    const struct hs_state_plan *state_plan; /* NULL unless its model keeps state */
    hs_graph *prelude, *own_source;         /* see hs_variant_adopt */
    unsigned backends_used;                 /* a mask */
    /* Set only if a delegate is used: what the variant was compiled from and for, and its CPU fallback
     * variant once one has been needed. */
    const hs_graph *source;
    const hs_target *target;
    hs_variant *_Atomic cpu_fallback;
    bool is_compiling_fallback; /* a turn */
    int step_count, threads;
    int most_operands;    /* of any step */
    size_t own_bytes;     /* about what freeing it would give back */
    size_t record_bytes;  /* the part of that which is not in the weight store */
    size_t program_bytes; /* and the part of that which delegates hold */
    /* For the variant cache. */
    struct {
        struct hs_variant_cache *in;
        hs_variant *before, *after;
        atomic_bool was_used;
    } cached;
    atomic_size_t references;
    _Atomic uint64_t best_ns;
};

/* Compiles a variant, which starts with one reference. `model` and `target` must outlive it, and the caller
 * has begun a compilation. The shape tensors are copied into the data of its
 * `info.inputs`. */
hs_status hs_variant_compile(const hs_graph *model, const hs_input_shapes *input_shapes, const char *name,
                             const hs_target *target, hs_variant **out, hs_error *err);

/* Gives a variant its prelude (state/capacity.h), and the graph that was made for it alone. */
void hs_variant_adopt(hs_variant *variant, hs_graph *prelude, hs_graph *source);

/* HS_TOO_LARGE if a run may not use so much memory. */
hs_status hs_check_run_bytes(size_t bytes, const hs_target *target, hs_error *err);

bool hs_backend_keeps(const hs_backend *backend, const hs_op *op);

/* Why a composite was decomposed. The nodes that replace it have this same `name` pointer, and no other node
 * does. */
typedef struct hs_refusal {
    const struct hs_refusal *next;
    const char *name, *reason;
} hs_refusal;

/* Places each node of the optimised graph on a back end, and may reorder the nodes. If there are composites
 * that no delegate takes, *out_leftovers marks them: the caller must decompose those and place the whole
 * graph again. Otherwise it is NULL. */
hs_status hs_place_nodes(hs_variant *variant, const hs_target *target, const hs_refusal *refusals,
                         bool **out_leftovers, hs_error *err);
hs_status hs_place_tensors(hs_variant *variant, hs_error *err);

#endif
