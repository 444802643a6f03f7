/* classification.h - Triton's classification extension: an output's greatest elements, as
 * "value:index:label".
 *
 * Threads: any. */
#ifndef HS_API_CLASSIFICATION_H
#define HS_API_CLASSIFICATION_H

#include "api/model_metadata.h"

/* [rows, k] if the model is batched, or the tensor has several rows; otherwise [k]. */
hs_shape hs_classes_shape(const hs_tensor *scores, size_t wanted, bool is_batched);
/* Appends as many as `shape` says: as a JSON array, or each after its length, as binary BYTES are. */
void hs_classes_write(hs_buffer *out, const hs_tensor *scores, const hs_shape *shape, const hs_labels *labels,
                      bool as_binary);

#endif
