/* op.h - the descriptor that defines an op. Importers, passes, the planner and tests read it.
 *
 * A core op has a shape rule and a reference kernel. A decomposition has only `expand`. It stands for a
 * file's op while shapes are unknown, and is replaced by core ops as soon as they are known. A composite has
 * `infer` and `expand`: it is a decomposition that a graph may keep whole, for a delegate that asks for
 * it. */
#ifndef HS_IR_OP_H
#define HS_IR_OP_H

#include "engine/base/parallel.h"
#include "hotshape/delegate.h"

typedef struct hs_builder hs_builder;

/* One use of an op on concrete tensors. Shape rules and kernels see nothing of the graph, so they serve just
 * as well in the middle of a run as in a compile. */
typedef struct hs_call {
    const struct hs_op *op;
    const void *attrs;
    int input_count, output_count;
    const hs_tensor *in; /* an absent optional input has HS_NO_DTYPE and no data */
    hs_tensor *out;
    hs_team team;
    void *scratch;
    /* For a random op: the run's seed, and how many random steps the run has taken before this one. */
    uint64_t seed, draw;
    /* For fast kernels only. */
    const struct hs_isa *isa;
    const void *params;
    const size_t *pitches; /* NULL if all operands are dense: see kernels/pitch.h */
    /* FP16 or BF16, if the weights or the table are an FP32 constant which that type holds exactly. */
    hs_dtype narrow_weights;
    /* For `prepare` alone: the codes that they were dequantised from, or NULL. See kernels/block_panels.h. */
    const struct hs_block_matrix *weight_codes;
} hs_call;

static inline bool hs_has_input(const hs_call *call, int index)
{
    return index < call->input_count && call->in[index].dtype != HS_NO_DTYPE;
}

static inline const void *hs_optional_data(const hs_call *call, int index)
{
    return hs_has_input(call, index) ? call->in[index].data : NULL;
}

/* For the condition of a loop that may be long within one item of a parallel loop, as over one fiber that is
 * a whole tensor. It polls once in a while. What the kernel writes after a false answer does not matter. */
static inline bool hs_goes_on(const hs_call *call, size_t round)
{
    return (round + 1) % 4096 != 0 || !hs_team_cancelled(&call->team);
}

typedef struct hs_ints {
    int count;
    int64_t at[HS_MAX_RANK];
} hs_ints;

typedef enum hs_attr_kind {
    HS_ATTR_INT,     /* int64_t */
    HS_ATTR_FLAG,    /* bool */
    HS_ATTR_FLOAT,   /* float */
    HS_ATTR_INTS,    /* hs_ints */
    HS_ATTR_CHOICE,  /* an enum */
    HS_ATTR_SUBGRAPH /* hs_subgraph * */
} hs_attr_kind;

/* One field of an op's attribute struct. */
typedef struct hs_attr {
    const char *name;
    hs_attr_kind kind;
    size_t offset;
    const char *(*choice_name)(int choice);
} hs_attr;

/* clang-format off */
#define HS_ATTR(kind, type, field) {#field, HS_ATTR_##kind, offsetof(type, field), NULL}
#define HS_ATTRS(type, ...) .attrs_size = sizeof(type), .attrs = (const hs_attr[]){__VA_ARGS__, {0}}
/* clang-format on */

#define HS_BIT(index) (1u << (index))

enum {
    HS_FLOATS = HS_BIT(HS_F16) | HS_BIT(HS_BF16) | HS_BIT(HS_F32) | HS_BIT(HS_F64),
    HS_INTEGERS = HS_BIT(HS_I64 + 1) - HS_BIT(HS_U8),
    HS_NUMBERS = HS_FLOATS | HS_INTEGERS,
    HS_ANY_DTYPE = HS_NUMBERS | HS_BIT(HS_BOOL),
    HS_INDEXES = HS_BIT(HS_I32) | HS_BIT(HS_I64),
};

enum {
    HS_OP_ELEMENTWISE = 1 << 0, /* each output element comes from the same place in the broadcast inputs */
    HS_OP_VIEW = 1 << 1,        /* the output is the first input's bytes under another shape */
    HS_OP_READS_NO_DATA = 1 << 2,
    HS_OP_EPILOGUE = 1 << 3,    /* takes a bias, a residual and an activation: see ops/epilogue.h */
    HS_OP_RANDOM = 1 << 4,      /* never folded, nor merged with an identical node */
    HS_OP_EXACT_TYPES = 1 << 5, /* FP16 and BF16 inputs may not be given to it as FP32 */
    /* If its shape tensors come from data, the op is a late step of its own. An op without this trait is
     * compiled again for each value of its shape tensors, which suits values that change only when a shape
     * does. */
    HS_OP_PREPARES_LATE = 1 << 6,
    /* Folding these may be deferred: see recipe.h. An op with `source_strides` need not say that it
     * rearranges. */
    HS_OP_DECODES = 1 << 8,    /* gives the numbers that a file's weights stand for */
    HS_OP_REARRANGES = 1 << 9, /* gives its inputs' elements in another order */
};

enum {
    HS_VARIADIC = 1 << 16
};

/* Where each element of an output comes from: offset + sum(coordinate * stride), counted in elements. */
typedef struct hs_strides {
    ptrdiff_t offset, at[HS_MAX_RANK];
} hs_strides;

typedef struct hs_op {
    const char *name;
    int code; /* its place in a family that shares code, such as hs_unary */
    unsigned traits;

    struct {
        int min, max; /* those past `min` may be absent */
        /* Bit masks of inputs. The top bit also stands for all later inputs. The inputs that are in none of
         * these three masks are the data inputs, which share one type from `dtypes`. */
        unsigned indexes, bools, untyped; /* `result_dtypes` checks the untyped ones */
        unsigned shape_tensors;           /* the inputs whose values `infer` or `expand` reads */
    } inputs;
    unsigned dtypes;
    /* Changes the outputs' types, which start as the data inputs'. May be NULL. */
    hs_status (*result_dtypes)(const hs_call *call, hs_error *err);

    size_t attrs_size;
    const hs_attr *attrs; /* a NULL name ends the list */

    /* Sets the outputs' shapes, or says what is wrong with the inputs. */
    hs_status (*infer)(const hs_call *call, hs_error *err);
    /* The reference kernel: plain, and right for every type. Never called if all outputs are empty. */
    hs_status (*run)(const hs_call *call, hs_error *err);
    /* What the reference kernel needs in `scratch`, for all the team's threads. May be NULL. */
    size_t (*scratch_bytes)(const hs_call *call);
    /* How many terms make each output element, for an op where that can far exceed what its sizes suggest. */
    double (*terms_per_element)(const hs_call *call);
    /* For an op that only picks elements of its first input. */
    void (*source_strides)(const hs_call *call, hs_strides *out);

    /* Builds one output of `node`, whose input shapes and shape tensors are all known. What it returns after
     * failing the builder is ignored. */
    hs_value *(*expand)(hs_builder *b, const hs_node *node, int output);
    /* Used in place of `expand`, for an op whose outputs cannot be built one by one. */
    void (*expand_all)(hs_builder *b, const hs_node *node, hs_value **outputs);
} hs_op;

static inline bool hs_is_shape_tensor(const hs_op *op, int input)
{
    return input < 32 && op->inputs.shape_tensors & HS_BIT(input);
}

static inline bool hs_is_composite(const hs_op *op)
{
    return op->infer && op->expand;
}

/* For an attribute that is an hs_dtype. */
const char *hs_dtype_choice_name(int dtype);
const hs_attr *hs_attr_find(const hs_op *op, const char *name);
/* The bytes of an attribute that carry its value. */
const void *hs_attr_bytes(const hs_attr *attr, const void *attrs, size_t *out_size);
bool hs_attr_equal(const hs_attr *attr, const void *a, const void *b);
/* Checks the number and types of the inputs, and sets the types of the outputs. */
hs_status hs_check_types(const hs_call *call, hs_error *err);

#endif
