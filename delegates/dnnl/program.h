/* program.h - one node as a oneDNN primitive. It reads and writes the engine's arena directly. */
#ifndef HS_DNNL_PROGRAM_H
#define HS_DNNL_PROGRAM_H

#include "delegates/dnnl/weights.h"

struct hs_delegate_context {
    dnnl_stream_t stream;
};

hs_status hs_dnnl_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                          hs_memory_needs *out_needs, hs_error *err);
void hs_dnnl_program_free(hs_delegate_program *program);
hs_status hs_dnnl_run(const hs_delegate_program *program, hs_delegate_context *context,
                      const hs_buffers *buffers, hs_error *err);

#endif
