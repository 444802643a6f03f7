/* transpose.c - transposes a block of elements of any size. */
#include "engine/kernels/vector/simd.h"

/* Sixteen bytes, which every instruction set can interleave in one step. */
typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint16_t pairs __attribute__((vector_size(16)));
typedef uint32_t quads __attribute__((vector_size(16)));
typedef uint64_t octets __attribute__((vector_size(16)));

#define TWO(at, count) (at), (at) + (count)
#define FOUR(at, count) TWO(at, count), TWO((at) + 1, count)
#define EIGHT(at, count) FOUR(at, count), FOUR((at) + 2, count)
#define SIXTEEN(at, count) EIGHT(at, count), EIGHT((at) + 4, count)
#define ZIP(type, list, count)                                                                               \
    (bytes)(is_high ? __builtin_shufflevector((type)a, (type)b, list((count) / 2, count))                    \
                    : __builtin_shufflevector((type)a, (type)b, list(0, count)))

/* Interleaves the low or the high halves. */
HS_INLINE bytes zip(bytes a, bytes b, const size_t size, const bool is_high)
{
    return size == 1   ? ZIP(bytes, SIXTEEN, 16)
           : size == 2 ? ZIP(pairs, EIGHT, 8)
           : size == 4 ? ZIP(quads, FOUR, 4)
                       : ZIP(octets, TWO, 2);
}

/* A square with 16 bytes in each row. The steps are in bytes. */
HS_INLINE void transpose_square(const char *x, ptrdiff_t x_step, char *y, size_t y_step, const size_t size)
{
    const int side = (int)(16 / size);
    bytes rows[16], zipped[16];

#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(&rows[i], x + i * x_step, 16);
    HS_UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            zipped[i] = zip(rows[i / 2], rows[(i + side) / 2], size, i % 2);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(y + (size_t)i * y_step, &rows[i], 16);
}

/* Between a few planes and their pixels, as colour images and boxes need. The compiler finds the shuffles. */
#define PLANES(type, count)                                                                                  \
    if (rows == (count) && y_stride == (count)) {                                                            \
        _Pragma("omp simd") for (size_t i = 0; i < columns; i++)                                             \
            HS_UNROLL for (int k = 0; k < (count); k++)((type *)to)[i * (count) + (size_t)k] =               \
                ((const type *)from)[k * x_stride + (ptrdiff_t)i];                                           \
        return;                                                                                              \
    }                                                                                                        \
    if (columns == (count) && x_stride == (count)) {                                                         \
        _Pragma("omp simd") for (size_t i = 0; i < rows; i++)                                                \
            HS_UNROLL for (size_t k = 0; k < (count); k++)((type *)to)[k * y_stride + i] =                   \
                ((const type *)from)[i * (count) + k];                                                       \
        return;                                                                                              \
    }

/* The last squares overlap their neighbours. */
HS_INLINE void transpose(size_t rows, size_t columns, const char *x, ptrdiff_t x_stride, char *y,
                         size_t y_stride, const size_t size)
{
    const size_t side = 16 / size, y_step = y_stride * size;
    const ptrdiff_t x_step = x_stride * (ptrdiff_t)size;

    if (rows >= side && columns >= side) {
        for (size_t across = 0; across < columns; across += side) {
            for (size_t down = 0, column = HS_MIN(across, columns - side); down < rows; down += side) {
                const size_t row = HS_MIN(down, rows - side);

                transpose_square(x + (ptrdiff_t)row * x_step + column * size, x_step,
                                 y + column * y_step + row * size, y_step, size);
            }
        }
    } else if (rows > columns) {
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                memcpy(y + column * y_step + row * size, x + (ptrdiff_t)row * x_step + column * size, size);
    } else {
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                memcpy(y + column * y_step + row * size, x + (ptrdiff_t)row * x_step + column * size, size);
    }
}

#define TRANSPOSE(bits, ...)                                                                                 \
    static void transpose_##bits(size_t rows, size_t columns, const void *from, ptrdiff_t x_stride,          \
                                 void *to, size_t y_stride)                                                  \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
        transpose(rows, columns, from, x_stride, to, y_stride, (bits) / 8);                                  \
    }

typedef uint32_t word __attribute__((may_alias));

TRANSPOSE(8, PLANES(uint8_t, 3) PLANES(uint8_t, 4))
TRANSPOSE(16, )
TRANSPOSE(32, PLANES(word, 2) PLANES(word, 3))
TRANSPOSE(64, )

const hs_transpose_loops HS_LOOPS(transpose) = {
    {[1] = transpose_8, [2] = transpose_16, [4] = transpose_32, [8] = transpose_64}};
