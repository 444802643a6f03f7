/* program.h - a region as an ONNX Runtime session. Sessions are thread-safe, so all workers share one. */
#ifndef HS_ONNXRUNTIME_PROGRAM_H
#define HS_ONNXRUNTIME_PROGRAM_H

#include "delegates/onnxruntime/library.h"

struct hs_delegate_model {
    const hs_delegate_device *device;
};

/* Makes the device's probe, and runs it. Many providers look for their hardware only when they compile. */
hs_status hs_ort_try_provider(hs_delegate_device *device, hs_error *err);

hs_status hs_ort_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err);
void hs_ort_program_free(hs_delegate_program *program);
hs_status hs_ort_run(const hs_delegate_program *program, hs_delegate_context *context,
                     const hs_buffers *buffers, hs_error *err);

#endif
