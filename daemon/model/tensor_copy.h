/* tensor_copy.h - copies between tensors of one type whose shapes differ. Any thread may call these. */
#ifndef HS_DAEMON_TENSOR_COPY_H
#define HS_DAEMON_TENSOR_COPY_H

#include "hotshape/base.h"

/* A corner of a tensor: the leading one, or one that is some way along an axis. */
typedef struct hs_slice_start {
    const hs_tensor *tensor;
    int axis;
    int64_t offset;
} hs_slice_start;

/* Whether a box of this shape fits in the tensor from there. */
bool hs_slice_fits(hs_slice_start start, const hs_shape *slice);
/* The box must fit at both corners, and may not overlap itself. */
void hs_slice_copy(hs_slice_start to, hs_slice_start from, const hs_shape *slice);

/* Fills `to` with `pattern`, which is repeated or cut on each axis. Their last axes are aligned. The pattern
 * has no more axes than `to`, and is not empty unless `to` is. */
void hs_tile(const hs_tensor *to, const hs_tensor *pattern);

#endif
