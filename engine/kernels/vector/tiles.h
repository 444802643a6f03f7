/* tiles.h - the sizes of the tiles that products sum in registers. */
#ifndef HS_KERNELS_VECTOR_TILES_H
#define HS_KERNELS_VECTOR_TILES_H

#include "engine/kernels/vector/simd.h"

/* On Arm, GCC would load all of a tile's elements of A ahead, and spill sums to make room for them. */
#if defined(HS_NEON) && !defined(__clang__)
#pragma GCC optimize("no-schedule-insns")
#endif

/* The sums, one row of the panel and one element of A must all fit in registers. */
#define PANEL_VECTORS (HS_REGISTERS / 8)

/* X(rows, vectors), with the rows running fastest. */
#define EACH_HEIGHT(X, vectors)                                                                              \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if PANEL_VECTORS == 4
#define EACH_SIZE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_SIZE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif
#define TILE_NAME(rows, vectors) tile_##rows##x##vectors,

/* A tile's place in that order. */
HS_INLINE size_t size_index(size_t rows, size_t columns)
{
    return (columns - 1) / HS_LANES * HS_TILE_ROWS + rows - 1;
}

#endif
