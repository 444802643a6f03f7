/* block.h - lifts a block of a TOSA graph: the main one, a branch, or a loop's condition or body. */
#ifndef HS_IMPORT_PTE_TOSA_BLOCK_H
#define HS_IMPORT_PTE_TOSA_BLOCK_H

#include "engine/import/pte/tosa/node.h"

/* Slots that the blob's survey reads too. */
enum {
    HS_TOSA_REGION_BLOCKS = 1,
    HS_TOSA_BLOCK_OPERATORS = 1,
    HS_TOSA_OPERATOR_NUMBER = 0,
};

typedef struct hs_tosa_blob {
    hs_pte_call *call; /* the delegate's */
    hs_pte_extent whole;
    hs_fb_vector regions;
    /* Tables can share their parts and blocks can call each other, so a small file could ask for any amount.
     */
    size_t work_left;
} hs_tosa_blob;

typedef struct hs_tosa_block {
    hs_tosa_blob *blob;
    hs_builder *b;
    int depth; /* 0 for the main block */
    hs_fb table;
    hs_fb_vector inputs, outputs; /* their names */
    hs_zone zone;
    struct hs_tosa_entry *entries; /* the tensors and shapes, in the order of their names */
    size_t entry_count;
} hs_tosa_block;

/* False if it would be more than is left, which fails the builder. */
bool hs_tosa_spend(hs_tosa_blob *blob, hs_builder *b, size_t work);

/* Opens a region's first block. Errors go to `b`. Whatever happens, the caller frees the block's zone. */
void hs_tosa_open(hs_tosa_block *block, hs_tosa_blob *blob, hs_builder *b, hs_fb region, int depth);
/* One of the block's inputs or outputs. After a failure it is a scalar. */
hs_tosa_tensor hs_tosa_declaration(hs_tosa_block *block, hs_fb_text name);
void hs_tosa_store(hs_tosa_block *block, hs_fb_text name, hs_value *value);
hs_value *hs_tosa_load(hs_tosa_block *block, hs_fb_text name);
/* Lifts the operators, once the inputs are stored. */
void hs_tosa_lift(hs_tosa_block *block);

#endif
