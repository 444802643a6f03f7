/* operation.h - one operation of an ML Program, as the function that translates it sees it.
 *
 * Parameters are found by name. An accessor that meets a missing one, or one of another kind, fails the
 * builder and gives something harmless. A parameter that the translation never asks for is refused, since it
 * might change the answer. */
#ifndef HS_IMPORT_PTE_COREML_OPERATION_H
#define HS_IMPORT_PTE_COREML_OPERATION_H

#include "engine/import/pte/aten.h"
#include "engine/import/pte/coreml/scope.h"

typedef struct hs_mil_operation {
    hs_mil_scope *scope;
    hs_builder *b;
    hs_pb message;
    int code; /* from the op's row */
    /* Each value is later cast to its declared type. Only write_state has no output. */
    hs_mil_variable *outputs;
    int output_count;
    uint64_t asked; /* a mask of the parameters, by their places */
} hs_mil_operation;

/* In the type that it is computed in. */
static inline hs_value *hs_mil_widened(hs_builder *b, hs_value *x)
{
    return hs_emit_cast(b, x, hs_mil_computed_dtype(x->dtype));
}

bool hs_mil_has(hs_mil_operation *o, const char *name);
/* NULL after a failure. */
hs_mil_variable *hs_mil_variable_arg(hs_mil_operation *o, const char *name);
/* The shape that the program declares. Its rank is known. */
hs_shape hs_mil_shape(hs_mil_operation *o, const char *name);
static inline int hs_mil_rank(hs_mil_operation *o, const char *name)
{
    return hs_mil_shape(o, name).rank;
}

/* A tensor, which keeps the file's type if it is a constant. */
hs_value *hs_mil_stored(hs_mil_operation *o, const char *name);
hs_value *hs_mil_tensor(hs_mil_operation *o, const char *name);
/* NULL if it is absent. */
hs_value *hs_mil_optional(hs_mil_operation *o, const char *name);
static inline hs_value *hs_mil_as(hs_mil_operation *o, const char *name, hs_dtype dtype)
{
    return hs_emit_cast(o->b, hs_mil_tensor(o, name), dtype);
}

typedef struct hs_mil_tensors {
    int count;
    hs_value **values;
    hs_shape first_shape; /* as declared */
} hs_mil_tensors;

/* A parameter that has several tensors. There is at least one, unless the builder has failed. */
hs_mil_tensors hs_mil_tensor_list(hs_mil_operation *o, const char *name);

/* Constants. Each gives `otherwise`, or nothing, if the parameter is absent. */
double hs_mil_real(hs_mil_operation *o, const char *name, double otherwise);
int64_t hs_mil_int(hs_mil_operation *o, const char *name, int64_t otherwise); /* or a bool */
hs_ints hs_mil_ints(hs_mil_operation *o, const char *name);                   /* or bools */
hs_pb hs_mil_text(hs_mil_operation *o, const char *name);
/* The index of a string among `choices`, which NULL ends, in either case. 0 if it is absent. */
int hs_mil_choice(hs_mil_operation *o, const char *name, const char *const *choices);
/* An axis of a tensor of this rank, which is never negative. 0 after a failure. */
int hs_mil_axis(hs_mil_operation *o, const char *name, int64_t otherwise, int rank);

/* Does nothing if the operation has no such output. */
static inline void hs_mil_set_output(hs_mil_operation *o, int index, hs_value *value)
{
    if (index < o->output_count)
        o->outputs[index].value = value;
}

void hs_mil_refuse_unread(hs_mil_operation *o);

/* Tables */

typedef struct hs_mil_op {
    const char *name;
    /* Returns the first output, unless it has set that itself. */
    hs_value *(*translate)(hs_mil_operation *o);
    int code;
    const char *limits; /* for the manual; may be NULL */
} hs_mil_op;

typedef struct hs_mil_family {
    const char *title;
    const hs_mil_op *ops; /* a NULL name ends them */
} hs_mil_family;

/* NULL if it is not supported. */
const hs_mil_op *hs_mil_find_op(hs_pb type);
void hs_mil_list_ops(hs_pte_op_visitor *visit, void *context);

#endif
