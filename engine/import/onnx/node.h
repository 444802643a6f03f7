/* node.h - one ONNX node, as the function that translates its op sees it. Nothing after these functions knows
 * of differences between opsets. */
#ifndef HS_IMPORT_ONNX_NODE_H
#define HS_IMPORT_ONNX_NODE_H

#include "engine/import/onnx/skeleton.h"
#include "engine/ir/builder.h"
#include "hotshape/protobuf.h"

enum {
    HS_ONNX_OLDEST_OPSET = 7,
    HS_ONNX_NEWEST_OPSET = 29
};

typedef struct hs_onnx_classes {
    const char *const *names;
    size_t count;
    bool are_integers;
} hs_onnx_classes;

/* What a tensor stands for, beyond its numbers. */
typedef struct hs_onnx_meaning {
    bool is_text, is_map;           /* as in hs_port */
    const hs_onnx_classes *classes; /* those of its columns, or NULL */
} hs_onnx_meaning;

typedef struct hs_onnx_node {
    hs_builder *b;
    const hs_onnx_file *onnx;
    int opset;
    int code; /* from the op's row; it tells apart ops that share a function */
    hs_pb proto;
    int input_count, output_count;
    hs_value **in;  /* NULL where absent; it has at least HS_ONNX_INPUT_SLOTS entries */
    hs_value **out; /* those that a translation leaves NULL are an error only if they are used */
    /* For a sequence, `in` or `out` holds its elements and these its table: see ops/sequence.h. */
    hs_value **in_tables, **out_tables;
    hs_onnx_meaning *in_meanings, *out_meanings;
    struct hs_onnx_scope *scope;
} hs_onnx_node;

enum {
    HS_ONNX_INPUT_SLOTS = 16
};

typedef struct hs_onnx_op {
    const char *name;
    /* Returns the first output, and puts any others in `out`. Errors go to the builder. */
    hs_value *(*translate)(hs_onnx_node *n);
    int required_inputs, most_inputs;
    int code;
    const char *limits; /* for the manual: what is refused, or differs from ONNX Runtime; may be NULL */
    bool takes_sequences;
} hs_onnx_op;

typedef struct hs_onnx_family {
    const char *title, *domain; /* the default domain is "" */
    const hs_onnx_op *ops;      /* a NULL name ends them */
} hs_onnx_family;

/* NULL ends the list. */
extern const hs_onnx_family *const hs_onnx_families[];

/* NULL if it is not supported. */
const hs_onnx_op *hs_onnx_find_op(hs_pb node_proto);
bool hs_onnx_is_default_domain(hs_pb domain);

/* Attributes. The AttributeProto is absent if there is none by that name. */
hs_pb hs_onnx_attr(const hs_onnx_node *n, const char *name);
int64_t hs_onnx_int(const hs_onnx_node *n, const char *name, int64_t otherwise);
int64_t hs_onnx_required_int(hs_onnx_node *n, const char *name);
/* Refuses any value but 0 and 1, for a flag whose other values runtimes disagree on. */
bool hs_onnx_flag(hs_onnx_node *n, const char *name, bool otherwise);
float hs_onnx_float(const hs_onnx_node *n, const char *name, float otherwise);
hs_ints hs_onnx_ints(hs_onnx_node *n, const char *name);
/* An element type, such as Cast's "to". */
hs_dtype hs_onnx_dtype_attr(hs_onnx_node *n, const char *name, hs_dtype otherwise);
/* The index of a string among `choices`, which NULL ends. The first is the default. */
int hs_onnx_choice(hs_onnx_node *n, const char *name, const char *const *choices);
/* For a list that older opsets have as an attribute and newer ones as an input. NULL if it is neither. */
hs_value *hs_onnx_ints_operand(hs_onnx_node *n, const char *name, int input);

/* Does nothing if the node has no such output. */
static inline void hs_onnx_set_output(hs_onnx_node *n, int index, hs_value *value)
{
    if (index < n->output_count)
        n->out[index] = value;
}

/* Refuses any attribute that is not among `names`, which NULL ends. Ops of other domains gain attributes
 * without a new version, and a translation must not overlook one. */
void hs_onnx_only_attrs(hs_onnx_node *n, const char *const *names);
/* Refuses this attribute by name, unless it is absent or 0. */
void hs_onnx_refuse_attr(hs_onnx_node *n, const char *name);
/* Refuses the inputs from `first` on, if they are present. `names` has a name for each, and NULL ends it. */
void hs_onnx_refuse_inputs(hs_onnx_node *n, int first, const char *const *names);
#define HS_ONNX_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Translates the node as if it were this op of the default domain. */
hs_value *hs_onnx_translate_as(hs_onnx_node *n, const char *name);

#endif
