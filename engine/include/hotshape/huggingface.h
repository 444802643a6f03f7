/* huggingface.h - what a caller needs beside hs_model_load to serve a Hugging Face folder. Each method's
 * ports are stated in engine/import/huggingface/model.h.
 *
 * Threads: any thread may call these. */
#ifndef HOTSHAPE_HUGGINGFACE_H
#define HOTSHAPE_HUGGINGFACE_H

#include "hotshape/base.h"

#define HS_HUGGINGFACE_PLATFORM "huggingface_safetensors"

/* The inputs of every packed method, by position. */
enum {
    HS_PACKED_IDS,
    HS_PACKED_TYPES,
    HS_PACKED_LENGTHS,
    HS_PACKED_INPUTS
};

/* Whether the engine builds the model that the text of a config.json describes. HS_UNSUPPORTED says why not,
 * and how to export the model to ONNX. HS_INVALID means that the text is wrong. */
hs_status hs_huggingface_check_config(const char *text, size_t size, hs_error *err);

/* Reads the tensor `name` of a safetensors file as FP32. It must have `shape`, and `out` must have room for
 * that. HS_NOT_FOUND if there is no such file or tensor. Messages do not repeat `path`. */
hs_status hs_safetensors_read_floats(const char *path, const char *name, const hs_shape *shape, float *out,
                                     hs_error *err);

#endif
