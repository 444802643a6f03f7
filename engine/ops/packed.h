/* packed.h - numbers of fewer than eight bits, packed into bytes or words. */
#ifndef HS_OPS_PACKED_H
#define HS_OPS_PACKED_H

#include "engine/ir/builder.h"

/* Along the axis, each `group` codes are the digits of one number in base `radix`. The numbers follow one
 * another with as few bits as can hold them. Digits and bits both start from the least significant. */
typedef struct hs_packing_attrs {
    int64_t axis, radix, group;
    bool to_words; /* Pack: gives UINT32, not UINT8 */
} hs_packing_attrs;

extern const hs_op hs_op_pack;   /* UINT8 codes */
extern const hs_op hs_op_unpack; /* UINT8 or UINT32, and the number of codes to take from each fiber */

typedef struct hs_gguf_attrs {
    int64_t format; /* an index of hs_gguf_formats */
} hs_gguf_attrs;

/* A vector of bytes that holds whole blocks in one of GGUF's formats, and a shape. Gives FP32. */
extern const hs_op hs_op_decode_gguf;

typedef struct hs_gguf_format {
    const char *name;
    size_t elements, bytes; /* of a block */
    void (*decode)(const uint8_t *block, float *y);
} hs_gguf_format;

/* A NULL name ends the list. */
extern const hs_gguf_format hs_gguf_formats[];

#endif
