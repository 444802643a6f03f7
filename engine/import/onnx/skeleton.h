/* skeleton.h - reads an ONNX file into memory, except for the bytes of its large tensors.
 *
 * Those bytes are read later, straight into the weight store, so a load never holds a second copy of the
 * weights. */
#ifndef HS_IMPORT_ONNX_SKELETON_H
#define HS_IMPORT_ONNX_SKELETON_H

#include "engine/base/file.h"

typedef struct hs_onnx_file {
    const hs_file *file;
    uint8_t *bytes;    /* as long as the file; pages that were never read take no memory */
    size_t bytes_read; /* these count against the budget */
} hs_onnx_file;

/* Sets `bytes`, and needs hs_onnx_free_skeleton even after a failure. Damage is left for the parser to find.
 */
hs_status hs_onnx_read_skeleton(hs_onnx_file *onnx, hs_error *err);
void hs_onnx_free_skeleton(hs_onnx_file *onnx);

#endif
