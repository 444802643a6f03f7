/* values.h - a method's list of values, as the file declares them. */
#ifndef HS_IMPORT_PTE_VALUES_H
#define HS_IMPORT_PTE_VALUES_H

#include "engine/import/pte/call.h"
#include "engine/import/pte/program.h"

typedef struct hs_pte_address {
    uint64_t arena, offset;
} hs_pte_address;

typedef struct hs_pte_declared {
    hs_pte_kind kind;
    hs_fb table; /* the payload's */

    /* The rest is for a tensor. */
    hs_pte_tensor tensor;
    size_t bytes;
    bool is_bounded;
    bool is_planned; /* it has elements, and an address for them */
    hs_pte_address address;
    bool has_data;   /* in a file: it is a constant, or state with an initial value */
    hs_fb_text name; /* mostly empty */
} hs_pte_declared;

hs_status hs_pte_scalar_type(int64_t code, hs_dtype *out, hs_error *err);
/* The kind as messages name it: "a tensor", "an int". */
const char *hs_pte_kind_name(hs_pte_kind kind);
/* The kind of a value, or 0 if the value is damaged or missing. */
hs_pte_kind hs_pte_kind_at(hs_fb_vector values, int64_t index);
hs_status hs_pte_declare(hs_fb_vector values, int64_t index, hs_pte_declared *out, hs_error *err);

/* Finds where a tensor's data begins. The tensor must have `has_data` set. */
hs_status hs_pte_find_data(hs_pte_program *program, const hs_pte_declared *declared, hs_pte_extent *out,
                           hs_error *err);

/* Emits a number with the value that the file gives it. */
hs_value *hs_pte_emit_literal(hs_builder *b, const hs_pte_declared *number);
/* Emits the data of a tensor that has `has_data` set, in logical order. */
hs_value *hs_pte_emit_data(hs_builder *b, hs_pte_program *program, const hs_pte_declared *declared);

static inline bool hs_pte_is_number(hs_pte_kind kind)
{
    return kind == HS_PTE_INT || kind == HS_PTE_BOOL || kind == HS_PTE_DOUBLE;
}

#endif
