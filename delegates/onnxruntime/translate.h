/* translate.h - translates the engine's nodes to ONNX. To find out whether a node is supported, it translates
 * the node in a dry run that keeps nothing. */
#ifndef HS_ONNXRUNTIME_TRANSLATE_H
#define HS_ONNXRUNTIME_TRANSLATE_H

#include "delegates/onnxruntime/writer.h"

typedef struct hs_ort_translator {
    hs_ort_writer *w;
    const hs_host *host;
    int *tensor_of;      /* by a value's id; NULL in a dry run */
    int bad_index;       /* a scalar that is above 0 if an index is out of range; or 0 if none can be */
    const hs_node *node; /* the node that is being translated */
} hs_ort_translator;

hs_status hs_ort_check_node(const hs_host *host, const hs_node *node, hs_error *why_not);
/* Writes the region's nodes. `ports` receives the tensors of the region's inputs, then those of its outputs,
 * and last `bad_index`. */
void hs_ort_write_region(hs_ort_writer *w, const hs_region *region, int *ports);

/* For the ops */

/* Returns a new tensor that holds the node's output. */
typedef int hs_ort_spelling(hs_ort_translator *t, const char *op);

typedef struct hs_ort_op {
    const char *names; /* op names, with a space before and after each */
    unsigned dtypes;   /* a mask of the types allowed for the first input and the output */
    hs_ort_spelling *spell;
} hs_ort_op;

enum {
    HS_ORT_FLOAT = 1 << HS_F32,
    HS_ORT_BOOL = 1 << HS_BOOL,
    HS_ORT_NUMBERS = HS_ORT_FLOAT | 1 << HS_I32 | 1 << HS_I64,
    HS_ORT_ANY = HS_ORT_NUMBERS | HS_ORT_BOOL | 1 << HS_U8 | 1 << HS_I8,
};

/* A row of zeros ends each table. */
extern const hs_ort_op hs_ort_math_ops[], hs_ort_move_ops[], hs_ort_window_ops[];

/* The node's input, or 0 if it is absent. */
int hs_ort_operand(hs_ort_translator *t, int index);
const hs_shape *hs_ort_operand_shape(const hs_ort_translator *t, int index);
const hs_shape *hs_ort_result_shape(const hs_ort_translator *t);
/* The attribute "axis", counted from the front. */
int hs_ort_axis(const hs_ort_translator *t);
/* The number of elements in axes [first, end). */
int64_t hs_ort_span(const hs_shape *shape, int first, int end);

int hs_ort_reshape(hs_ort_writer *w, int x, const hs_shape *shape);
int hs_ort_transpose(hs_ort_writer *w, int x, const int64_t *perm, int rank);
int hs_ort_cast(hs_ort_writer *w, int x, hs_dtype to);
/* Adds the node's residual, and applies its activation. The caller has added the bias. */
int hs_ort_finish(hs_ort_translator *t, int x);

#endif
