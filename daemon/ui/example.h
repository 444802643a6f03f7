/* example.h - input shapes that a model can run on, for one that has no variant to show any.
 *
 * Threads: any that may wait for compiles. */
#ifndef HS_DAEMON_EXAMPLE_H
#define HS_DAEMON_EXAMPLE_H

#include "daemon/model/compiler.h"

/* A shape for each input, for the caller to free. They are the first of a few guesses that the shape rules
 * accept, or else the first guess. NULL if there is no memory. */
hs_shape *hs_example_shapes(const hs_compiler *compiler);

#endif
