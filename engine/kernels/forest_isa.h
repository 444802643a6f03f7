/* forest_isa.h - the loop that takes many rows through a small tree by making every test on them all. */
#ifndef HS_KERNELS_FOREST_ISA_H
#define HS_KERNELS_FOREST_ISA_H

#include "engine/ops/forest.h"

enum {
    HS_SWEPT_GROUPS = 8,
    HS_SWEPT_ROWS = HS_SWEPT_GROUPS * HS_FOREST_LANES
};

typedef struct hs_forest_loops {
    /* Gives the number of each row's leaf. The groups' keys are `stride` apart, and any key is safe. */
    void (*sweep)(const hs_split *splits, size_t count, const uint32_t *keys, size_t stride,
                  uint32_t leaves[HS_SWEPT_ROWS]);
} hs_forest_loops;

#endif
