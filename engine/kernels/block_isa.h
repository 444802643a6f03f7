/* block_isa.h - the inner loops of a product with block-quantised weights (block_panels.h). The rules at the
 * top of isa.h apply to them too.
 *
 * The rows of A are first copied, as integers with a scale for each of the weights' groups, or as floats. A
 * tile of rows then holds, for each group, an hs_row_group for each row, and then [chunks][rows][terms]. */
#ifndef HS_KERNELS_BLOCK_ISA_H
#define HS_KERNELS_BLOCK_ISA_H

#include "engine/kernels/block_panels.h"

typedef enum hs_row_form {
    HS_BYTE_ROWS,
    HS_SHORT_ROWS, /* whose scales are powers of two */
    HS_FLOAT_ROWS,
    HS_ROW_FORMS
} hs_row_form;

typedef struct hs_row_group {
    float scale;
    int32_t start; /* what the sum starts from: minus the row's terms times half the codes' range */
} hs_row_group;

static inline size_t hs_row_group_bytes(hs_row_form form, size_t group)
{
    return sizeof(hs_row_group) + (group << form);
}

/* A tile of rows times one panel. */
typedef struct hs_block_tile {
    const hs_block_panels *layout;
    hs_block_parts parts;
    const char *a, *panel;
    size_t columns;
    const float *row_offsets; /* NULL, or how much of the columns' sums each row adds */
    unsigned stored_rows;     /* a mask */
    float *y;
    size_t y_stride;
    hs_finish finish;
    /* Fetched towards the cache meanwhile: `prefetch_step` bytes for each chunk. */
    uintptr_t prefetch;
    size_t prefetch_step;
} hs_block_tile;

enum {
    HS_BLOCK_HEIGHTS = 3
};

typedef void hs_block_tile_fn(const hs_block_tile *tile);
/* One row of A. It is zeros if it has neither floats nor bytes. */
typedef struct hs_block_row {
    const float *floats;
    const uint8_t *bytes; /* which are copied as they are, less 128 if they are unsigned */
    bool is_signed;
    float scale; /* of the bytes */
} hs_block_row;

/* Puts `a` in a tile that has `height` rows. Returns false if it cannot, because a number is not finite. */
typedef bool hs_block_row_fn(const hs_block_panels *layout, const hs_block_row *a, size_t row, size_t height,
                             char *tile);

typedef struct hs_block_loops {
    size_t width;                     /* of a panel */
    size_t heights[HS_BLOCK_HEIGHTS]; /* of tiles, from 1 up */
    size_t longest_byte_group;
    size_t most_short_rows; /* with more, floats are faster */
    hs_block_row_fn *copy_row[HS_ROW_FORMS];
    hs_block_tile_fn *tile[HS_ROW_FORMS][2][HS_BLOCK_HEIGHTS]; /* [][whether codes have 8 bits][]; or NULL */
} hs_block_loops;

#endif
