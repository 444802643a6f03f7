/* variant.h - a graph compiled for one set of input shapes: a flat list of steps over one arena.
 *
 * Ownership: a variant owns its graph and its delegates' programs. It is freed with its last reference.
 * Threads:   once compiled, only its atomic fields change. */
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
    } kind;    /* fixed: the step's tensor points to it */
    size_t at; /* an offset, or an input's or output's index */
} hs_place;

/* One node on a kernel, or one region on a delegate. */
typedef struct hs_step {
    const hs_node *node; /* the first */
    hs_call call;        /* with the data of fixed operands only */
    const hs_kernel *kernel;
    const hs_backend *backend;
    hs_delegate_program *program;
    hs_graph *narrowed;        /* what the program was made from, if not from the variant's own nodes */
    const hs_value **operands; /* the inputs, then the outputs */
    hs_place *places;          /* likewise */
    hs_memory_needs needs;
    size_t scratch_at;
} hs_step;

struct hs_variant {
    hs_variant_info info;
    hs_graph *graph;
    hs_zone zone;
    hs_step *steps;
    const hs_tensor *outputs;   /* of `graph` */
    const struct hs_late *late; /* what follows the steps, or NULL; `info` describes the whole */
    unsigned backends_used;     /* a mask */
    /* If there are any: what it was compiled from and for, and its twin once one has been needed. */
    const hs_graph *source;
    const hs_target *target;
    hs_variant *_Atomic cpu_fallback;
    int step_count, threads;
    int most_operands; /* of any step */
    size_t own_bytes;  /* about what freeing it would give back */
    atomic_size_t references;
    _Atomic uint64_t best_ns;
};

/* The variant has one reference. `model` and `target` outlive it, and one thread at a time compiles for a
 * model. Values that are given are kept as the data of its `info.inputs`. */
hs_status hs_variant_compile(const hs_graph *model, const hs_input_shapes *input_shapes, const char *name,
                             const hs_target *target, hs_variant **out, hs_error *err);

bool hs_backend_keeps(const hs_backend *backend, const hs_op *op);

/* Why a composite was decomposed. Its parts have this very `name`, and no other node has. */
typedef struct hs_refusal {
    const struct hs_refusal *next;
    const char *name, *reason;
} hs_refusal;

/* What follows the graph's own passes. It may reorder the nodes. If no delegate takes a composite,
 * *out_leftovers marks such nodes, and they must be decomposed and all placed again; otherwise it is NULL. */
hs_status hs_place_nodes(hs_variant *variant, const hs_target *target, const hs_refusal *refusals,
                         bool **out_leftovers, hs_error *err);
hs_status hs_place_tensors(hs_variant *variant, hs_error *err);

#endif
