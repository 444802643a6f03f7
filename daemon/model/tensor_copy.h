/* tensor_copy.h - copies between tensors of one type whose shapes differ. Any thread may call these. */
#ifndef HS_DAEMON_TENSOR_COPY_H
#define HS_DAEMON_TENSOR_COPY_H

#include "hotshape/base.h"

/* Where a slice of a tensor starts: at `offset` along `axis`, and at 0 on every other axis. */
typedef struct hs_slice_start {
    const hs_tensor *tensor;
    int axis;
    int64_t offset;
} hs_slice_start;

/* Whether a slice of this shape fits in the tensor from `start`. */
bool hs_slice_fits(hs_slice_start start, const hs_shape *slice);
/* Copies a slice. It must fit in both tensors, and its source and destination must not overlap. */
void hs_slice_copy(hs_slice_start to, hs_slice_start from, const hs_shape *slice);

/* Fills `to` with `pattern`, which is repeated or cut on each axis. Their last axes are aligned. The pattern
 * has no more axes than `to`, and is not empty unless `to` is. */
void hs_tile(const hs_tensor *to, const hs_tensor *pattern);

#endif
