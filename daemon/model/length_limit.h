/* length_limit.h - finds the longest input that a model accepts, to explain a failure. ONNX files do not
 * declare that limit.
 *
 * Threads: any thread that may wait for compiles. */
#ifndef HS_DAEMON_LENGTH_LIMIT_H
#define HS_DAEMON_LENGTH_LIMIT_H

#include "daemon/model/compiler.h"

/* Explains shapes that fit the signature but failed to compile. If a dim is too long, as when a table of
 * positions runs out, this says so before the message. */
void hs_explain_length(hs_compiler *compiler, const hs_shape *shapes, const atomic_bool *cancel,
                       hs_error *err);
/* Prefixes the message with a statement that the input is longer than `limit` on this axis. */
void hs_blame_length(const char *input, const hs_shape *shape, int axis, int64_t limit, hs_error *err);

#endif
