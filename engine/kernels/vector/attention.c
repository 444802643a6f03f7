/* attention.c - one head of attention, a block of queries at a time.
 *
 * The scores are held transposed: a row for each key, and a lane for each query. The softmax then needs no
 * sum across lanes, and neither the keys nor the values have to be transposed. */
#include "engine/base/block.h"
#include "engine/kernels/attention_isa.h"
#include "engine/kernels/vector/approximate.h"

/* Either kind of tile keeps its sums in three quarters of the registers. */
enum {
    BLOCK_VECTORS = 3,
    BLOCK = BLOCK_VECTORS * HS_LANES, /* queries */
    TILE_KEYS = HS_REGISTERS / 4,
    VALUE_VECTORS = 2,
    VALUE_WIDTH = VALUE_VECTORS * HS_LANES,
    TILE_QUERIES = HS_REGISTERS / 8 * 3,
    FEW_QUERIES = TILE_QUERIES / 3,
    LINE = HS_CACHE_LINE / sizeof(float),
};

#define UNROLL_QUERIES _Pragma("GCC unroll 12")

/* The parts of the scratch memory. Rows and columns past the real ones are zero. */
typedef enum part {
    KEYS,    /* [keys, in whole tiles][width] */
    VALUES,  /* the same */
    QUERIES, /* [size][BLOCK], scaled */
    SCORES,  /* [keys, in whole tiles][BLOCK] */
    BIASES,  /* by query - key + keys in whole tiles */
    PARTS
} part;

typedef struct work {
    hs_attention_head head;
    size_t width, tiled_keys;
    float *parts[PARTS];
} work;

static size_t part_floats(part kind, size_t keys, size_t size)
{
    const size_t rows = hs_round_up(keys, TILE_KEYS), matrix = rows * hs_round_up(size, VALUE_WIDTH);
    const size_t floats[PARTS] = {[KEYS] = matrix,
                                  [VALUES] = matrix,
                                  [QUERIES] = size * BLOCK,
                                  [SCORES] = rows * BLOCK,
                                  [BIASES] = 2 * rows + BLOCK};

    return hs_round_up(floats[kind], LINE);
}

static size_t scratch_floats(size_t keys, size_t size)
{
    size_t total = 0;

    for (part kind = 0; kind < PARTS; kind++)
        total += part_floats(kind, keys, size);
    return total;
}

/* In their own tensors, one head's rows are so far apart that they share a few sets of the cache. */
static void gather_rows(const work *w, const float *from, float *to)
{
    const size_t size = w->head.size, width = w->width, stride = w->head.stride, keys = w->head.keys;

    for (size_t key = 0; key < keys; key++, from += stride, to += width)
        for (size_t at = 0; at < width; at += HS_LANES)
            hs_store_all(to + at,
                         at < size ? hs_load_first(from + at, HS_MIN(size - at, HS_LANES)) : hs_splat(0));
    memset(to, 0, (w->tiled_keys - keys) * width * sizeof *to);
}

/* Scores are in units of log2, which saves a product in each exponential. */
static void gather_biases(const work *w)
{
    float *level = w->parts[BIASES] + w->tiled_keys;

    memset(w->parts[BIASES], 0, part_floats(BIASES, w->head.keys, w->head.size) * sizeof(float));
    for (ptrdiff_t ahead = 1 - (ptrdiff_t)w->head.queries; ahead < (ptrdiff_t)w->head.keys; ahead++)
        level[-ahead] = w->head.bias[ahead] * (float)M_LOG2E;
}

HS_INLINE void gather_queries(const work *w, const hs_axis_loops *axis, size_t first, size_t count,
                              const int vectors)
{
    const float scale = w->head.scale * (float)M_LOG2E;
    float *to = w->parts[QUERIES];

    axis->transpose(count, w->head.size, w->head.q + first * w->head.stride, (ptrdiff_t)w->head.stride, to,
                    BLOCK);
    for (size_t i = w->head.size; i > 0; i--, to += BLOCK) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            hs_store_all(to + v * HS_LANES, hs_select(hs_first_lanes(count - (size_t)v * HS_LANES),
                                                      hs_load_all(to + v * HS_LANES) * scale, hs_splat(0)));
    }
}

/* The scores of one tile of keys. It raises `most` to each query's greatest. */
HS_INLINE void score_tile(const work *w, size_t first, size_t key, hs_vf *most, const int vectors)
{
    const size_t width = w->width, real = w->head.keys - key;
    const float *k = w->parts[KEYS] + key * width, *q = w->parts[QUERIES];
    const float *bias = w->head.bias ? w->parts[BIASES] + w->tiled_keys + first - key : NULL;
    float *scores = w->parts[SCORES] + key * BLOCK;
    hs_vf sums[TILE_KEYS][BLOCK_VECTORS] = {0};

    for (size_t i = w->head.size; i > 0; i--, k++, q += BLOCK) {
        hs_vf queries[BLOCK_VECTORS];

        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            queries[v] = hs_load_all(q + v * HS_LANES);
        HS_UNROLL
        for (int row = 0; row < TILE_KEYS; row++) {
            const hs_vf element = hs_splat(k[(size_t)row * width]);

            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = hs_fma(element, queries[v], sums[row][v]);
        }
    }
    HS_UNROLL
    for (int row = 0; row < TILE_KEYS; row++) {
        if ((size_t)row == real)
            return;
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const hs_vf score = bias ? sums[row][v] + hs_load_all(bias - row + v * HS_LANES) : sums[row][v];

            most[v] = hs_max(score, most[v]);
            hs_store_all(scores + row * BLOCK + v * HS_LANES, score);
        }
    }
}

/* Leaves the block's weights in the scores, and gives what each query's weighted sum must be multiplied by. A
 * NaN is left out of the maximum, and spreads through the sum. */
HS_INLINE void weigh(const work *w, const hs_axis_loops *axis, size_t first, size_t count, float *factors,
                     const int vectors)
{
    float *scores = w->parts[SCORES];
    hs_vf most[BLOCK_VECTORS], totals[BLOCK_VECTORS] = {0};

    gather_queries(w, axis, first, count, vectors);
    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        most[v] = hs_splat(-INFINITY);
    for (size_t key = 0; key < w->head.keys; key += TILE_KEYS)
        score_tile(w, first, key, most, vectors);
    for (size_t key = w->head.keys; key > 0; key--, scores += BLOCK) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const hs_vf weight =
                hs_exp2(hs_max(hs_splat(-127), hs_load_all(scores + v * HS_LANES) - most[v]));

            totals[v] += weight;
            hs_store_all(scores + v * HS_LANES, weight);
        }
    }
    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        hs_store_all(factors + v * HS_LANES, 1 / totals[v]);
}

/* The weighted sums of `rows` queries from `query` in the block, of which the first `real` are stored. */
HS_INLINE void sum_values(const work *w, size_t query, size_t real, const float *factors, float *y,
                          const int rows)
{
    const size_t width = w->width, size = w->head.size, stride = w->head.stride;

    for (size_t column = 0; column < size; column += VALUE_WIDTH) {
        const float *weights = w->parts[SCORES] + query, *v = w->parts[VALUES] + column;
        hs_vf sums[TILE_QUERIES][VALUE_VECTORS] = {0};

        for (size_t key = w->head.keys; key > 0; key--, weights += BLOCK, v += width) {
            const hs_vf low = hs_load_all(v), high = hs_load_all(v + HS_LANES);

            UNROLL_QUERIES
            for (int row = 0; row < rows; row++) {
                hs_vf weight = hs_splat(weights[row]);

                HS_KEEP_IN_REGISTER(weight);
                sums[row][0] = hs_fma(weight, low, sums[row][0]);
                sums[row][1] = hs_fma(weight, high, sums[row][1]);
            }
        }
        UNROLL_QUERIES
        for (int row = 0; row < rows; row++) {
            HS_UNROLL
            for (int i = 0; i < VALUE_VECTORS; i++) {
                const size_t at = column + (size_t)i * HS_LANES;

                if ((size_t)row < real && at < size)
                    hs_store_first(y + (query + (size_t)row) * stride + at, HS_MIN(size - at, HS_LANES),
                                   sums[row][i] * factors[query + (size_t)row]);
            }
        }
    }
}

static void attend_block(const work *w, const hs_axis_loops *axis, size_t first, size_t count)
{
    float factors[BLOCK], *y = w->head.y + first * w->head.stride;
    size_t query = 0;

    if (count > 2 * HS_LANES)
        weigh(w, axis, first, count, factors, 3);
    else if (count > HS_LANES)
        weigh(w, axis, first, count, factors, 2);
    else
        weigh(w, axis, first, count, factors, 1);
    for (; query + TILE_QUERIES <= count; query += TILE_QUERIES)
        sum_values(w, query, TILE_QUERIES, factors, y, TILE_QUERIES);
    for (; query < count; query += FEW_QUERIES)
        sum_values(w, query, count - query, factors, y, FEW_QUERIES);
}

static void attend(const hs_attention_head *head, const hs_axis_loops *axis)
{
    work w = {.head = *head,
              .width = hs_round_up(head->size, VALUE_WIDTH),
              .tiled_keys = hs_round_up(head->keys, TILE_KEYS),
              .parts = {head->scratch}};

    for (part kind = 1; kind < PARTS; kind++)
        w.parts[kind] = w.parts[kind - 1] + part_floats(kind - 1, head->keys, head->size);
    gather_rows(&w, head->k, w.parts[KEYS]);
    gather_rows(&w, head->v, w.parts[VALUES]);
    if (head->bias)
        gather_biases(&w);
    for (size_t first = 0; first < head->queries; first += BLOCK)
        attend_block(&w, axis, first, HS_MIN(head->queries - first, BLOCK));
}

/* For the tiled kernel */

enum {
    RUNS = 4 /* that are summed side by side */
};

HS_INLINE void dot_columns(const float *a, const hs_plain_matrix *b, size_t first, float *y,
                           const int columns)
{
    const float *from = b->data + first * b->column_stride;
    hs_vf sums[RUNS] = {0};

    HS_EACH_VECTOR(
        b->depth, const hs_vf left = hs_load_first(a + at, n); HS_UNROLL for (int i = 0; i < columns; i++) {
            const hs_vf right = hs_load_first(from + (size_t)i * b->column_stride + at, n) * b->scale;

            sums[i] = hs_fma(left, right, sums[i]);
        });
    HS_UNROLL
    for (int i = 0; i < columns; i++)
        y[first + (size_t)i] = hs_sum_lanes(sums[i]);
}

/* Each vector has `count` lanes. */
HS_INLINE void sum_rows(const float *a, const hs_plain_matrix *b, size_t first, size_t count, float *y,
                        const int vectors)
{
    const float *from = b->data + first;
    hs_vf sums[RUNS] = {0};

    for (size_t row = 0; row < b->depth; row++, from += b->depth_stride) {
        HS_UNROLL
        for (int i = 0; i < vectors; i++)
            sums[i] = hs_fma(hs_splat(a[row]), hs_load_first(from + i * HS_LANES, count) * b->scale, sums[i]);
    }
    HS_UNROLL
    for (int i = 0; i < vectors; i++)
        hs_store_first(y + first + i * HS_LANES, count, sums[i]);
}

static void multiply_row(const float *a, const hs_plain_matrix *given, float *y)
{
    const hs_plain_matrix b = *given; /* a copy, because a vector store may alias anything */
    size_t done = 0;

    if (b.column_stride == 1) {
        for (; done + RUNS * HS_LANES <= b.columns; done += RUNS * HS_LANES)
            sum_rows(a, &b, done, HS_LANES, y, RUNS);
        HS_EACH_VECTOR(b.columns - done, sum_rows(a, &b, done + at, n, y, 1));
        return;
    }
    for (; done + RUNS <= b.columns; done += RUNS)
        dot_columns(a, &b, done, y, RUNS);
    for (; done < b.columns; done++)
        dot_columns(a, &b, done, y, 1);
}

static void add_bias(const hs_scores *scores)
{
    const hs_vf scale = hs_splat(scores->scale);
    const size_t length = scores->length;

    for (size_t row = 0; row < scores->rows; row++) {
        const float *bias = scores->bias + row * scores->bias_stride;
        float *x = scores->x + row * scores->stride;

        HS_EACH_VECTOR(
            length,
            hs_store_first(x + at, n, hs_fma(hs_load_first(x + at, n), scale, hs_load_first(bias + at, n))));
    }
}

const hs_attention_loops HS_LOOPS(attention) = {
    .scratch_floats = scratch_floats, .attend = attend, .multiply_row = multiply_row, .add_bias = add_bias};
