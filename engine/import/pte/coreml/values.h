/* values.h - the types of an ML Program, and the constants that it writes out or keeps in a file of weights.
 */
#ifndef HS_IMPORT_PTE_COREML_VALUES_H
#define HS_IMPORT_PTE_COREML_VALUES_H

#include "engine/import/pte/coreml/model.h"

typedef struct hs_mil_type {
    hs_dtype dtype; /* HS_NO_DTYPE for a string, a list or a dictionary */
    int bits;       /* of an integer that is narrower than `dtype`; otherwise 0 */
    hs_shape shape; /* its rank is known */
    bool is_state;
} hs_mil_type;

/* The type of a variable or of a value. On failure it fails the builder. */
hs_mil_type hs_mil_type_of(hs_builder *b, hs_pb typed);

/* What a type is computed in: FP32 for every float, and INT64 for every integer wider than a byte. The
 * converter narrows those only to suit a device, and an index that does not fit must not wrap round to one
 * that does. */
hs_dtype hs_mil_computed_dtype(hs_dtype stored);

/* Emits a value in the type that the file has it in. A narrow integer takes a byte. */
hs_value *hs_mil_emit_value(hs_builder *b, hs_coreml_model *model, hs_pb value);
/* Takes bytes that are one stream of numbers, lowest bit first. Gives UINT8. */
hs_value *hs_mil_emit_unpacked(hs_builder *b, hs_value *bytes, int bits, const hs_shape *shape);

/* The part of a value that is written out as a tensor. */
hs_pb hs_mil_immediate(hs_pb value);
/* Absent unless the value is a string. */
hs_pb hs_mil_string(hs_pb value);

#endif
