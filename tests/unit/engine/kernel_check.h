/* kernel_check.h - holds a fast kernel to its op's reference, at each instruction set that this CPU has.
 * Every buffer ends at a page that cannot be touched. */
#ifndef HS_TESTS_ENGINE_KERNEL_CHECK_H
#define HS_TESTS_ENGINE_KERNEL_CHECK_H

#include "engine/kernels/kernel.h"
#include "engine/ops/window.h"
#include "tests/unit/engine/support.h"

#define AWKWARD PICK(1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 33, 47, 64, 65, 100)

/* Filled with NaNs, so that what is read before it is written shows. */
void *guarded(size_t bytes);
hs_tensor noise(hs_dtype dtype, hs_shape shape);
void release_guarded(void);

hs_shape random_shape(int rank);
hs_activation random_activation(void);
/* Gives the input's shape. */
hs_shape random_window(hs_window_attrs *attrs, int64_t channels);

/* Its type and shape. */
hs_tensor result_of(const hs_op *op, const void *attrs, const hs_tensor *in, int count);
/* Releases the inputs. If `kernel` is NULL, any fast kernel may take the call. */
void check(const hs_kernel *kernel, const hs_op *op, const void *attrs, const hs_tensor *in, int count,
           unsigned constants, double tolerance);

#endif
