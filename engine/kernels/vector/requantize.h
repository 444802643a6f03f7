/* requantize.h - turns a row of a panel's integer sums into its result, while they are still in registers. */
#ifndef HS_KERNELS_VECTOR_REQUANTIZE_H
#define HS_KERNELS_VECTOR_REQUANTIZE_H

#include "engine/kernels/byte_panels.h"
#include "engine/kernels/vector/dot.h"

typedef hs_vu hs_panel_row[HS_PANEL_VECTORS];

typedef enum hs_result_kind {
    HS_GIVES_BYTES,
    HS_ADDS_BYTES, /* to a residual */
    HS_GIVES_FLOATS,
    HS_GIVES_SUMS,
} hs_result_kind;

/* The epilogue for one panel. */
typedef struct hs_finisher {
    hs_vf scale[HS_PANEL_VECTORS], bias[HS_PANEL_VECTORS];
    hs_narrowing bounds;
    float product_low, product_high, product_scale, residual_scale, residual_offset;
    uint32_t residual_flip;
    hs_result_kind kind;
    size_t columns;
    void *y;
    const void *residual;
} hs_finisher;

/* X(vectors), for each width of a panel. */
#if HS_PANEL_VECTORS == 4
#define HS_EACH_WIDTH(X) X(1) X(2) X(3) X(4)
#else
#define HS_EACH_WIDTH(X) X(1) X(2)
#endif

HS_INLINE size_t hs_vectors_in(size_t columns)
{
    return (columns + HS_LANES - 1) / HS_LANES;
}

HS_INLINE size_t hs_lanes_in(size_t columns, int vector, const int vectors)
{
    return vector == vectors - 1 ? columns - (size_t)vector * HS_LANES : HS_LANES;
}

/* Signed, in whole lanes. */
HS_INLINE hs_vu hs_load_b_zero(const hs_panel_part *part, int vector, size_t lanes)
{
    const hs_integer_epilogue *e = part->epilogue;

    if (!e->b_zero)
        return (hs_vu){0};
    return hs_extend_sign((e->b_zero_varies
                               ? hs_load_bytes(e->b_zero + part->column + vector * HS_LANES, lanes)
                               : hs_splat_word(*e->b_zero)) ^
                          e->b_flip);
}

HS_INLINE void hs_start_finisher(const hs_panel_part *part, hs_finisher *out)
{
    const hs_integer_epilogue *e = part->epilogue;
    const int vectors = (int)hs_vectors_in(part->columns);

    out->kind = e->dtype == HS_F32   ? HS_GIVES_FLOATS
                : e->dtype == HS_I32 ? HS_GIVES_SUMS
                : e->residual        ? HS_ADDS_BYTES
                                     : HS_GIVES_BYTES;
    out->bounds = out->kind < HS_GIVES_FLOATS
                      ? hs_narrowing_of(e->low, e->high, e->y_zero, e->y_flip)
                      : (hs_narrowing){.low = hs_splat(e->low), .high = hs_splat(e->high)};
    out->product_low = e->product_low;
    out->product_high = e->product_high;
    out->product_scale = e->product_scale;
    out->residual_scale = e->residual_scale;
    out->residual_offset = e->residual_offset;
    out->residual_flip = e->residual_flip;
    out->columns = part->columns;
    out->y = e->y;
    out->residual = e->residual;
    for (int v = 0; v < vectors; v++) {
        const size_t column = part->column + (size_t)v * HS_LANES,
                     lanes = hs_lanes_in(part->columns, v, vectors);

        out->bias[v] = e->bias ? hs_load_first(e->bias + column, lanes) : hs_splat(0);
        out->scale[v] =
            e->scale_varies ? hs_load_first(e->scale + column, lanes) : hs_splat(e->scale ? *e->scale : 1);
    }
}

HS_INLINE hs_vf hs_to_floats(hs_vu x)
{
    return __builtin_convertvector((hs_vi)x, hs_vf);
}

HS_INLINE hs_vf hs_add_residual(const hs_finisher *f, hs_vf product, size_t at, size_t lanes)
{
    const hs_vu residual = hs_load_bytes((const uint8_t *)f->residual + at, lanes) ^ f->residual_flip;
    const hs_vf bounded = hs_min(hs_max(product, hs_splat(f->product_low)), hs_splat(f->product_high));
#if defined(__AVX512F__)
    const hs_vf steps = _mm512_roundscale_ps(bounded, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif defined(__AVX2__)
    const hs_vf steps = _mm256_round_ps(bounded, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
    const hs_vf steps = bounded + 0x1.8p23f - 0x1.8p23f;
#endif

    return hs_fma(steps, hs_splat(f->product_scale),
                  hs_fma(hs_to_floats(residual), hs_splat(f->residual_scale), hs_splat(f->residual_offset)));
}

HS_INLINE void hs_finish_floats(const hs_finisher *f, hs_vf real, size_t at, size_t lanes)
{
    if (f->residual)
        real += hs_load_first((const float *)f->residual + at, lanes);
    hs_store_first((float *)f->y + at, lanes, hs_clamp(real, f->bounds.low[0], f->bounds.high[0]));
}

/* `at` is the row's first element in the result. Only floats have a `row_scale`. */
HS_INLINE void hs_finish_row(const hs_finisher *f, const hs_result_kind kind, const hs_vu *sums, size_t at,
                             float row_scale, const int vectors, size_t columns)
{
    hs_vf real[HS_PANEL_VECTORS];

    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        const size_t lanes = hs_lanes_in(columns, v, vectors), own = at + (size_t)v * HS_LANES;

        real[v] = hs_fma(hs_to_floats(sums[v]),
                         kind == HS_GIVES_FLOATS ? f->scale[v] * row_scale : f->scale[v], f->bias[v]);
        if (kind == HS_GIVES_SUMS)
            hs_store_first((float *)f->y + own, lanes, (hs_vf)sums[v]);
        else if (kind == HS_GIVES_FLOATS)
            hs_finish_floats(f, real[v], own, lanes);
        else if (kind == HS_ADDS_BYTES)
            real[v] = hs_add_residual(f, real[v], own, lanes);
    }
    if (kind < HS_GIVES_FLOATS)
        hs_store_run((uint8_t *)f->y + at, columns, hs_round_to_bytes(&f->bounds, real, vectors));
}

/* Rows of sums, `stride` elements of the result apart. */
typedef struct hs_summed_rows {
    size_t count, at, stride;
    const float *scales; /* may be NULL */
} hs_summed_rows;

/* For any kind and width, from memory. */
void HS_LOOPS(finish_rows)(const hs_finisher *finisher, const hs_vu *sums, const hs_summed_rows *rows);

HS_INLINE void hs_finish_whole_rows(const hs_finisher *given, const hs_result_kind kind, hs_panel_row *sums,
                                    const hs_summed_rows *to, const int rows, const int vectors)
{
    const hs_finisher f = *given; /* a copy, because a byte may alias anything */

    HS_UNROLL
    for (int row = 0; row < rows; row++)
        hs_finish_row(&f, kind, sums[row], to->at + (size_t)row * to->stride,
                      kind == HS_GIVES_FLOATS && to->scales ? to->scales[row] : 1, vectors,
                      (size_t)vectors * HS_LANES);
}

/* The first `to.count` of a tile's rows. A tile that `is_common` gets code of its own for when it is full. */
HS_INLINE void hs_finish_tile_of_sums(const hs_finisher *f, hs_panel_row *sums, hs_summed_rows to,
                                      const int rows, const int vectors, const bool is_common)
{
    const bool is_full = is_common && to.count == (size_t)rows && f->columns == (size_t)vectors * HS_LANES;

    if (is_full && f->kind == HS_GIVES_BYTES) {
        hs_finish_whole_rows(f, HS_GIVES_BYTES, sums, &to, rows, vectors);
    } else if (is_full && f->kind == HS_ADDS_BYTES) {
        hs_finish_whole_rows(f, HS_ADDS_BYTES, sums, &to, rows, vectors);
    } else if (is_full && f->kind == HS_GIVES_FLOATS) {
        hs_finish_whole_rows(f, HS_GIVES_FLOATS, sums, &to, rows, vectors);
    } else {
        hs_vu spilled[HS_MOST_INTEGER_ROWS * HS_PANEL_VECTORS];

        HS_UNROLL
        for (int row = 0; row < rows; row++) {
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                spilled[row * vectors + v] = sums[row][v];
        }
        HS_LOOPS(finish_rows)
        (f, spilled,
         &(hs_summed_rows){.count = to.count, .at = to.at, .stride = to.stride, .scales = to.scales});
    }
}

/* The activations that are more than a clamp follow, while the rows are in the cache. */
HS_INLINE void hs_activate_rows(const hs_panel_part *part, size_t at, size_t rows)
{
    const hs_integer_epilogue *e = part->epilogue;

    if (e->activate)
        e->activate(rows, part->columns, e->y_stride, (float *)e->y + at, (float *)e->y + at, e->attrs);
}

void HS_LOOPS(depthwise_bytes)(const hs_panel_part *part, const hs_byte_lines *x);
void HS_LOOPS(transform_byte_patch)(const hs_byte_patch *patch);
void HS_LOOPS(convolve_byte_tiles)(const hs_panel_part *part, const hs_byte_tiles *tiles);

#endif
