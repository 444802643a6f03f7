/* blob.h - an XNNPACK blob, as the function that translates one of its nodes sees it.
 *
 * Floats of every width are computed in FP32. Images are channels-last, as the engine's core ops want them.
 * Errors go to the builder, and what is returned after one is harmless. */
#ifndef HS_IMPORT_PTE_XNNPACK_BLOB_H
#define HS_IMPORT_PTE_XNNPACK_BLOB_H

#include "engine/import/pte/call.h"
#include "engine/ops/quantize.h"
#include "engine/ops/window.h"

/* As the file tags a value's quantisation. */
typedef enum hs_xnn_scheme {
    HS_XNN_PLAIN,
    HS_XNN_PER_CHANNEL,
    HS_XNN_PER_TENSOR,
    HS_XNN_PER_ROW, /* chosen in each run */
    HS_XNN_PER_GROUP,
} hs_xnn_scheme;

typedef struct hs_xnn_value {
    hs_fb tensor, quantization; /* its tables */
    hs_xnn_scheme scheme;
    hs_dtype dtype; /* in the file; 4-bit integers are INT8 once they are read */
    bool has_nibbles;
    hs_shape dims; /* only upper bounds, unless it is a constant */

    int64_t axis;  /* of the channels; where a row starts, from the end; or the one that groups run along */
    int64_t group; /* its size */
    float scale;   /* `scale` and `zero` are for HS_XNN_PER_TENSOR */
    int64_t zero;
    hs_quantized held; /* empty until the value is written or, for a constant, until it is first read */
} hs_xnn_value;

typedef struct hs_xnn_blob {
    hs_pte_call *call;
    hs_builder *b;
    hs_pte_extent flatbuffer, constants;
    hs_fb graph;
    hs_xnn_value *values, placeholder;
    size_t value_count;
} hs_xnn_blob;

typedef struct hs_xnn_node {
    hs_xnn_blob *blob;
    hs_builder *b;
    hs_fb fields;
    int code; /* from the kind's row */
    unsigned flags;
    hs_xnn_value *output;
    float low, high; /* the output is clamped to these */
} hs_xnn_node;

typedef struct hs_xnn_kind {
    const char *name;
    /* Gives the output, for hs_xnn_store. */
    hs_value *(*translate)(hs_xnn_node *n);
    int output_slot; /* the flags are in the next */
    int code;
    unsigned flags; /* those that it honours */
} hs_xnn_kind;

/* NULL if it is not known. */
const hs_xnn_kind *hs_xnn_find_kind(uint64_t tag);

/* Values */

/* Fills `values`, by id, and binds the blob's inputs to the call's arguments. */
void hs_xnn_read_values(hs_xnn_blob *blob);
/* Writes the blob's outputs to the call's arguments. */
void hs_xnn_write_outputs(hs_xnn_blob *blob);

/* Whether the node has an operand here. `slot` is the node's field that holds the value's id. */
bool hs_xnn_has(hs_xnn_node *n, int slot);
/* What the blob declares of the value whose id is in field `slot`. */
hs_xnn_value *hs_xnn_declared(hs_xnn_node *n, int slot);
/* The value whose id is in field `slot`, with `held` filled in. */
hs_xnn_value *hs_xnn_operand(hs_xnn_node *n, int slot); /* with what it holds */
/* The value whose id is in field `slot`, dequantised. */
hs_value *hs_xnn_real(hs_xnn_node *n, int slot); /* dequantised */
/* The operand of a node that only moves or compares elements. It is quantised as the output is, if the
 * output's quantisation is known ahead of the run. */
hs_value *hs_xnn_like_output(hs_xnn_node *n, int slot);

/* The integer that stands for `real` in a value that is quantised per tensor; for any other, `real`. */
double hs_xnn_represent(const hs_xnn_value *value, float real);
/* Clamps `result`, and gives it to `to`. It is either real, or quantised as `to` is. */
void hs_xnn_store(hs_xnn_node *n, hs_xnn_value *to, hs_value *result);

/* Nodes */

static inline int64_t hs_xnn_field(const hs_xnn_node *n, int slot)
{
    return (int64_t)hs_fb_uint(n->fields, slot, sizeof(uint32_t));
}

/* Two fields, for the height and the width. */
static inline hs_ints hs_xnn_pair(const hs_xnn_node *n, int height_slot, int width_slot)
{
    return (hs_ints){2, {hs_xnn_field(n, height_slot), hs_xnn_field(n, width_slot)}};
}

/* Reads the fields that convolutions and pools both start with: four pads, the size, the strides and the
 * dilations. */
hs_window_attrs hs_xnn_window(const hs_xnn_node *n);

enum {
    HS_XNN_TRANSPOSED_WEIGHTS = 0x1 /* a flag */
};

hs_value *hs_xnn_fully_connected(hs_xnn_node *n);
hs_value *hs_xnn_conv(hs_xnn_node *n); /* the row's code says whether it is depthwise */
hs_value *hs_xnn_conv_transpose(hs_xnn_node *n);

#endif
