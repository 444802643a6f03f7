/* call.h - one call in a program or in a Vulkan blob, as the function that translates it sees it.
 *
 * Arguments are numbered as in the op's schema. Every tensor is in logical order here, whatever its order in
 * ExecuTorch's memory. An accessor that meets a missing argument, or one of another kind, fails the builder
 * and gives something harmless: zero, an empty list, or the placeholder with rank 0. */
#ifndef HS_IMPORT_PTE_CALL_H
#define HS_IMPORT_PTE_CALL_H

#include "engine/import/pte/extent.h"

/* As the file tags its values. */
typedef enum hs_pte_kind {
    HS_PTE_NONE = 1,
    HS_PTE_INT,
    HS_PTE_BOOL,
    HS_PTE_DOUBLE,
    HS_PTE_TENSOR,
    HS_PTE_STRING,
    HS_PTE_INT_LIST,
    HS_PTE_DOUBLE_LIST,
    HS_PTE_BOOL_LIST,
    HS_PTE_TENSOR_LIST,
    HS_PTE_OPTIONAL_TENSOR_LIST,
} hs_pte_kind;

/* A tensor, with what the file declares of it. */
typedef struct hs_pte_tensor {
    hs_value *value; /* of type `dtype`; NULL for None, and where only the declaration was asked for */
    hs_dtype dtype;
    int rank;
    hs_shape sizes; /* only upper bounds unless `is_static` */
    bool is_static;
    hs_ints dim_order; /* the axes from outermost to innermost in ExecuTorch's memory: a permutation */
} hs_pte_tensor;

typedef struct hs_pte_tensors {
    int count;
    hs_pte_tensor *at;
    hs_value **values; /* of each, as hs_emit_list takes them */
} hs_pte_tensors;

/* What the file says of an argument, or of an item of one. */
typedef struct hs_pte_operand {
    hs_pte_kind kind;
    hs_pte_tensor tensor; /* its declaration */
    hs_fb_text text;
    /* Of a list. Floats and bools are there themselves. Other items are the indices of values, unless
     * `has_literals` is set. */
    hs_fb_vector items;
    bool has_literals;
} hs_pte_operand;

typedef struct hs_pte_call hs_pte_call;

/* The values that a call's arguments index: a method's, or a blob's. Errors go to the call's builder. */
typedef struct hs_pte_scope {
    /* After a failure the kind is 0. */
    hs_pte_operand (*describe)(hs_pte_call *c, int64_t index);
    /* A tensor or a number. */
    hs_value *(*load)(hs_pte_call *c, int64_t index);
    /* Says that the call reads the size of this axis of its first argument, which therefore varies. */
    void (*note_size)(hs_pte_call *c, int axis);
} hs_pte_scope;

struct hs_pte_call {
    hs_builder *b;
    hs_zone *zone; /* freed after the call; it holds the lists that accessors give */
    int code;      /* from the op's row; it tells apart ops that share a function */
    int arg_count; /* for a kernel, this includes its `out` arguments and one entry for what it returns */

    /* The number of tensors that a kernel returns, counting each item of a list. A delegate has none: it uses
     * hs_pte_write. */
    int output_count;
    const hs_pte_tensor *declared; /* at least one entry; a prim op's number is declared with rank 0 */
    /* Each output is later cast to its declared type. An output that is left NULL is an error only if it is
     * read. */
    hs_value **out;

    struct hs_pte_lifter *lifter;
    const hs_pte_scope *scope;
    void *scope_context;
    hs_fb_vector args;
    hs_fb delegate;     /* of a delegate call: its entry, which has the compile specs */
    hs_value **written; /* by argument */
};

/* Arguments */

hs_pte_kind hs_pte_arg_kind(hs_pte_call *c, int arg);
static inline bool hs_pte_is_none(hs_pte_call *c, int arg)
{
    return hs_pte_arg_kind(c, arg) == HS_PTE_NONE;
}

hs_pte_tensor hs_pte_tensor_arg(hs_pte_call *c, int arg);
hs_pte_tensor hs_pte_optional_tensor(hs_pte_call *c, int arg);
/* What the file declares of a tensor argument. The tensor is not read, so this works for an output too. */
hs_pte_tensor hs_pte_declaration(hs_pte_call *c, int arg);
/* A `Tensor[]` argument. None is refused among its items. */
hs_pte_tensors hs_pte_tensor_list(hs_pte_call *c, int arg);
/* A `Tensor?[]` argument, whose items may be None. */
hs_pte_tensors hs_pte_optional_tensor_list(hs_pte_call *c, int arg);

/* Whether a number, or each item of a list of ints, is known at import. The rest are computed from sizes or
 * data, and only hs_pte_scalar and hs_pte_int_vector accept them. */
bool hs_pte_is_literal(hs_pte_call *c, int arg);
int64_t hs_pte_int(hs_pte_call *c, int arg); /* an int or a bool */
double hs_pte_real(hs_pte_call *c, int arg); /* any number */
bool hs_pte_bool(hs_pte_call *c, int arg);   /* an int or a bool */
int64_t hs_pte_int_or(hs_pte_call *c, int arg, int64_t if_none);
double hs_pte_real_or(hs_pte_call *c, int arg, double if_none);
/* The index of a string among `choices`, which NULL ends; -1 for None. 0 after a failure. */
int hs_pte_choice(hs_pte_call *c, int arg, const char *const *choices);
/* A Scalar or a SymInt, with rank 0 and type INT64, FP64 or BOOL. */
hs_value *hs_pte_scalar(hs_pte_call *c, int arg);

/* The length of any list; 0 for None. */
int hs_pte_list_length(hs_pte_call *c, int arg);
/* At most HS_MAX_RANK literal ints. None gives none. */
hs_ints hs_pte_ints(hs_pte_call *c, int arg);
/* A list of ints of any length, as an INT64 vector: a constant if they are all literal. */
hs_value *hs_pte_int_vector(hs_pte_call *c, int arg);
/* One item of a list of ints, as hs_pte_scalar would give it. */
hs_value *hs_pte_int_item(hs_pte_call *c, int arg, int index);
/* One item of a list of doubles or of bools. */
double hs_pte_real_item(hs_pte_call *c, int arg, int index);

/* Named data, from the program or a .ptd file beside it. False if it has failed the builder. */
bool hs_pte_named_data(hs_pte_call *c, hs_fb_text key, hs_pte_extent *out);

/* Results */

/* Does nothing if the call has no such output. */
static inline void hs_pte_set_output(hs_pte_call *c, int index, hs_value *value)
{
    if (index < c->output_count)
        c->out[index] = value;
}

/* Gives an argument a new value once the call is over, and a tensor its declared type: for a delegate's
 * output, or an input that a kernel changes besides what it returns. */
void hs_pte_write(hs_pte_call *c, int arg, hs_value *value);

/* Tables */

typedef struct hs_pte_op {
    const char *name; /* "aten::add.out", or "aten::copy_" where the overload is empty */
    /* Returns the first output, and puts any others in `out`. Errors go to the builder. */
    hs_value *(*translate)(hs_pte_call *c);
    int code;
    const char *limits; /* for the manual: what is refused, or differs from PyTorch; may be NULL */
} hs_pte_op;

typedef struct hs_pte_family {
    const char *title;
    const hs_pte_op *ops; /* a NULL name ends them */
} hs_pte_family;

struct hs_pte_survey;

/* `limits` may be NULL. */
typedef void hs_pte_op_visitor(void *context, const char *name, const char *family, const char *limits);

/* A back end whose blobs can be read. */
typedef struct hs_pte_backend {
    const char *id;    /* "XnnpackBackend" */
    const char *title; /* "XNNPACK", for messages and the manual */
    void (*translate)(hs_pte_call *c, const hs_pte_extent *blob);
    /* Optional. Calls hs_pte_survey_note for each op of the blob that is not supported. It passes over
     * damage, which `translate` reports. */
    void (*survey)(struct hs_pte_survey *s, const hs_pte_extent *blob);
    /* Optional. Visits each op that is supported, for the manual. The texts must last. */
    void (*list_ops)(hs_pte_op_visitor *visit, void *context);
} hs_pte_backend;

/* NULL ends each list. */
extern const hs_pte_family *const hs_pte_families[];
extern const hs_pte_backend *const hs_pte_backends[];

/* NULL if it is not supported. */
const hs_pte_op *hs_pte_find_op(hs_fb_text name, hs_fb_text overload);
const hs_pte_op *hs_pte_op_named(const char *name);
const hs_pte_backend *hs_pte_find_backend(hs_fb_text id);

/* Making a call */

/* The values that a kernel's last argument names. */
hs_fb_vector hs_pte_find_results(hs_pte_call *c);
/* Fills in the call's outputs and `written`. False if it has failed the builder. */
bool hs_pte_declare_results(hs_pte_call *c, hs_fb_vector results);
/* Translates a call whose results are declared, and leaves them in `out`. */
void hs_pte_translate(hs_pte_call *c, const hs_pte_op *op);

#endif
