/* limit.h - finds the longest input that a model takes, which no ONNX file declares, to explain a failure. */
#ifndef HS_RUNTIME_LIMIT_H
#define HS_RUNTIME_LIMIT_H

#include "engine/runtime/model.h"

/* For shapes that fit the signature, but failed to compile. If that is because a dim is too long, as when a
 * table of positions runs out, it says so before the message. The caller holds the store's lock. */
void hs_explain_length(hs_model *model, const hs_shape *shapes, hs_error *err);

#endif
