/* classification.h - Triton's classification extension, which returns an output's greatest elements as
 * "value:index:label".
 *
 * Threads: any thread. */
#ifndef HS_API_CLASSIFICATION_H
#define HS_API_CLASSIFICATION_H

#include "api/model_metadata.h"

/* Returns [rows, k] if the model is batched or the tensor has several rows, and otherwise [k]. */
hs_shape hs_classes_shape(const hs_tensor *scores, size_t wanted, bool is_batched);
/* Appends as many classes as `shape` says. They form a JSON array, or with `as_binary` each follows its
 * length, as in a binary BYTES tensor. */
void hs_classes_write(hs_buffer *out, const hs_tensor *scores, const hs_shape *shape, const hs_labels *labels,
                      bool as_binary);

#endif
