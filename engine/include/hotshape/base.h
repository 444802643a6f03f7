/* base.h - errors, element types, shapes and small helpers. Any thread may call any of these. */
#ifndef HOTSHAPE_BASE_H
#define HOTSHAPE_BASE_H

#include <stdarg.h>

#include "hotshape/types.h"

#define HS_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HS_CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define HS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HS_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Returns from the calling function unless `call` gives HS_OK. */
#define HS_TRY(call)                                                                                         \
    do {                                                                                                     \
        hs_status tried_ = (call);                                                                           \
        if (tried_ != HS_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

/* Fills `err` and gives `code`. A macro, so that static analysis sees that the result is not HS_OK. */
#define hs_fail(err, code, ...) (hs_error_set(err, code, __VA_ARGS__), (hs_status)(code))
#define hs_out_of_memory(err) hs_fail(err, HS_NO_MEMORY, "out of memory")

/* A message that does not fit is cut and ends in "...". */
void hs_error_set(hs_error *err, hs_status status, const char *format, ...) HS_PRINTF(3, 4);
void hs_error_vset(hs_error *err, hs_status status, const char *format, va_list args) HS_PRINTF(3, 0);
/* Puts "context: " before the message. Returns the error's status. */
hs_status hs_error_prefix(hs_error *err, const char *format, ...) HS_PRINTF(2, 3);
/* Adds text to the end of the message. Returns the error's status. */
hs_status hs_error_append(hs_error *err, const char *format, ...) HS_PRINTF(2, 3);

size_t hs_dtype_size(hs_dtype dtype);
/* As the Open Inference Protocol spells it: "FP32", "INT64", "BOOL". */
const char *hs_dtype_name(hs_dtype dtype);
bool hs_dtype_is_float(hs_dtype dtype);
bool hs_dtype_is_signed(hs_dtype dtype); /* a signed integer */
/* The greatest value of an integer type, or of BOOL. */
uint64_t hs_dtype_most(hs_dtype dtype);

/* Widens an FP16 number exactly. */
float hs_f16_to_float(uint16_t bits);
/* Widens a BF16 number exactly. */
float hs_bf16_to_float(uint16_t bits);
/* Narrows to FP16. It rounds once, to nearest even. */
uint16_t hs_f16_from_double(double value);
/* Narrows to BF16. It rounds once, to nearest even. */
uint16_t hs_bf16_from_double(double value);

/* Reads one element of any type as a double. */
double hs_load_real(hs_dtype dtype, const void *data, size_t index);
/* Reads one element of any type as an integer. A UINT64 keeps its bits. */
int64_t hs_load_int(hs_dtype dtype, const void *data, size_t index);
/* Writes one element of any type. It converts as C does, except that it saturates at an integer type's limits
 * and turns NaN into 0 there. */
void hs_store_real(hs_dtype dtype, void *data, size_t index, double value);
/* Writes one element of any type, converting as C does. A UINT64 keeps its bits. */
void hs_store_int(hs_dtype dtype, void *data, size_t index, int64_t value);

/* Refuses a negative dim, and a size that would overflow even if the empty axes were left out. */
hs_status hs_shape_bytes(const hs_shape *shape, hs_dtype dtype, size_t *out, hs_error *err);
/* The number of elements, for a shape that has passed hs_shape_bytes. */
size_t hs_shape_count(const hs_shape *shape);
/* The size of the data, for a tensor whose shape has passed hs_shape_bytes. */
size_t hs_tensor_bytes(const hs_tensor *tensor);
/* Neither the rank nor any dim is HS_UNKNOWN. */
bool hs_shape_is_known(const hs_shape *shape);
bool hs_shape_equal(const hs_shape *a, const hs_shape *b);

/* "[3,5,10]", for messages: hs_fail(err, HS_INVALID, "%s", hs_shape_text(&shape).text). */
typedef struct hs_shape_string {
    char text[HS_MAX_RANK * 21 + 3];
} hs_shape_string;
hs_shape_string hs_shape_text(const hs_shape *shape);

/* The process's one memory budget. Weights, graphs, variants, arenas and late tensors are taken from it, and
 * the caller adds what it holds itself. There is no limit until one is set. */
void hs_memory_set_limit(size_t bytes);
size_t hs_memory_limit(void);
/* From now on, this thread may not take the last `bytes` of the budget, which stay free for other threads. */
void hs_memory_leave_headroom(size_t bytes);
/* Counts `bytes` against the budget, and allocates nothing. If that would pass the limit, it evicts cached
 * variants of any model, and then calls the reclaimer. If there is still no room, it counts nothing and
 * returns false. */
bool hs_memory_take(size_t bytes);
/* The same, but it never calls the reclaimer, and so never waits. It is for what can be done without. */
bool hs_memory_take_spare(size_t bytes);
/* Tries to give `lacking` bytes back to the budget, and returns true if the take should be tried again. It
 * runs on whichever thread is taking, with no lock of the engine's held. It may free other models and wait,
 * though other compiles of a model that this thread is compiling may then wait too. It must not compile. */
typedef bool hs_reclaimer(void *context, size_t lacking);
/* NULL removes it. It is not called for more than the limit, nor for a take of its own. */
void hs_memory_set_reclaimer(hs_reclaimer *reclaim, void *context);
/* Returns `bytes` to the budget, and frees nothing. */
void hs_memory_give(size_t bytes);
size_t hs_memory_used(void);

/* A monotonic clock. */
uint64_t hs_now_ns(void);

#endif
