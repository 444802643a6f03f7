/* strided_access.h - lets a fusion group read an input by strides, in place of the transposes, slices and
 * reshapes that lead to it. */
#ifndef HS_COMPILE_STRIDED_ACCESS_H
#define HS_COMPILE_STRIDED_ACCESS_H

#include "engine/compile/kernel_fusion.h"

/* Where the elements of a tensor of some shape lie in `value`. */
typedef struct hs_strided_access {
    hs_value *value;
    hs_shape shape;
    hs_strides strides;
} hs_strided_access;

/* Reads `value` as it broadcasts to `shape`. */
hs_strided_access hs_strided_access_of(hs_value *value, const hs_shape *shape);
/* If the accessed value only rearranges another value in a way that strides can express, reads that other
 * value instead and adds the rearranging node to the group. With `keeps_rows`, it does so only if neighbours
 * on the last axis stay neighbours. */
bool hs_strided_access_step_back(hs_fusion_group *group, hs_strided_access *access, bool keeps_rows);

#endif
