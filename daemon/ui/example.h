/* example.h - guesses input shapes that a model can run on, for a model that has no variant to take them
 * from.
 *
 * Threads: any thread that may wait for compiles. */
#ifndef HS_DAEMON_EXAMPLE_H
#define HS_DAEMON_EXAMPLE_H

#include "daemon/model/compiler.h"

/* Returns a shape for each input, in an array that the caller frees, or NULL if there is no memory. The
 * shapes are the first of a few guesses that the shape rules accept, or else the first guess. */
hs_shape *hs_example_shapes(const hs_compiler *compiler);

#endif
