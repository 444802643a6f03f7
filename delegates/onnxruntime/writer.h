/* writer.h - writes an ONNX model, of operator set 17, into memory.
 *
 * A tensor is known by a number from 1 up. The writer keeps its first failure and ignores later calls, so
 * callers can chain calls and check `status` once at the end. */
#ifndef HS_ONNXRUNTIME_WRITER_H
#define HS_ONNXRUNTIME_WRITER_H

#include "hotshape/delegate.h"

typedef struct hs_ort_writer {
    const hs_host *host;
    hs_error *err;
    bool is_dry_run; /* nothing is kept */
    hs_status status;
    unsigned char *data; /* the caller frees it, even after a failure */
    size_t size, capacity, graph_at;
    int tensor_count;
} hs_ort_writer;

/* One attribute. It is a list if `ints` is set, a string if `text` is set, a float if `is_real` is set, and
 * otherwise an integer. */
typedef struct hs_ort_attr {
    const char *name;
    int64_t whole;
    const int64_t *ints;
    int count;
    const char *text;
    bool is_real;
    float real;
} hs_ort_attr;

/* clang-format off */
#define HS_ORT_REAL(name, value) {name, .is_real = true, .real = (value)}
#define HS_ORT_INTS(name, values, length) {name, .ints = (values), .count = (length)}
#define HS_ORT_ATTRS(...) (const hs_ort_attr[]){__VA_ARGS__, {0}}
/* clang-format on */

typedef struct hs_ort_name {
    char text[16];
} hs_ort_name;

hs_ort_name hs_ort_name_of(int tensor);
/* ONNX's number for the type. */
int hs_ort_element_type(hs_dtype dtype);

void hs_ort_begin_model(hs_ort_writer *w);
void hs_ort_end_model(hs_ort_writer *w);

int hs_ort_input(hs_ort_writer *w, hs_dtype dtype, const hs_shape *shape);
void hs_ort_output(hs_ort_writer *w, int tensor, hs_dtype dtype, const hs_shape *shape);

int hs_ort_constant(hs_ort_writer *w, hs_dtype dtype, const hs_shape *shape, const void *data, size_t bytes);
int hs_ort_vector(hs_ort_writer *w, const int64_t *values, int count);
int hs_ort_number(hs_ort_writer *w, float value);

/* Writes a node with one output. A 0 ends `inputs`, so an optional last input may be given as 0. `attrs` may
 * be NULL. */
int hs_ort_node(hs_ort_writer *w, const char *op, const hs_ort_attr *attrs, const int *inputs);
#define hs_ort_emit_with(w, op, attrs, ...) hs_ort_node(w, op, attrs, (const int[]){__VA_ARGS__, 0})
#define hs_ort_emit(w, op, ...) hs_ort_emit_with(w, op, NULL, __VA_ARGS__)

/* Sets the status, unless there has been a failure already. Returns a placeholder tensor. */
int hs_ort_fail(hs_ort_writer *w, hs_status status, const char *why);

#endif
