// Attention, with the scores kept in the workgroup. It takes `stride` keys at a time, and rescales what
// it has whenever a greater score turns up.
//
// A thread has `rows` queries. Of the keys, and of the values' quads, it has every sixteenth.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_ATTENTION_SIZES
#include "common.glsl"
#include "functions.glsl"

INPUT(0, vec4, qs)
INPUT(1, vec4, ks)
INPUT(2, vec4, vs)
INPUT(3, float, bias)
OUTPUT(vec4, results)

const int Q = 0, K = 1, V = 2, BIAS = 3, Y = 4;
const int DOWN = WIDTH / across, TILE_ROWS = DOWN * rows, OWN_KEYS = stride / across;
// The pitches are odd, so that neighbouring rows lie in different banks.
const int Q_PITCH = key_quads | 1, P_PITCH = across + 1;
const int PITCH = (key_quads > value_quads ? key_quads : value_quads) | 1;

// `tile` holds some keys, and then their values.
shared vec4 tile_queries[TILE_ROWS * Q_PITCH], tile[stride * PITCH], weights[TILE_ROWS * P_PITCH];
shared float to_combine[TILE_ROWS * P_PITCH];

int starts[5], top, row, column;
vec4 fetched[8], scores[4], sums[8];
float most[4], totals[4];

#define EACH_ROW(i, body) FOUR(i, if (i < rows) { body })
#define EACH_KEY(j, body) FOUR(j, if (j < OWN_KEYS) { body })
#define EACH_QUAD(j, body) TWO(j, if (j < quads) { body })
#define EACH_FETCH(n, row_quads, body) \
    EIGHT(n, if (n * WIDTH < stride * row_quads) { \
        const int key = quotient(local() + n * WIDTH, row_quads); \
        const int quad = remainder(local() + n * WIDTH, row_quads); \
        body \
    })
#define FETCH(from, which, row_quads, base) \
    EACH_FETCH(n, row_quads, \
               fetched[n] = from[(starts[which] + min(base + key, keys - 1) * pitches[which] >> 2) + quad];)
#define PUT(row_quads, value) \
    EACH_FETCH(n, row_quads, if ((n + 1) * WIDTH <= stride * row_quads || key < stride) \
                                 tile[key * PITCH + quad] = value;)

void find_matrices(int matrix)
{
    const ivec4 at = unravel(matrix, ivec4(THREE_AT(batch_dims, 0), 1));

    [[unroll]] for (int i = Q; i <= Y; i++)
        starts[i] = inner_product(at, ivec4(THREE_AT(steps, 3 * i), 0));
}

void load_queries()
{
    [[unroll]] for (int first = 0; first < TILE_ROWS * key_quads; first += WIDTH) {
        const int i = min(first + local(), TILE_ROWS * key_quads - 1);
        const int index = quotient(i, key_quads), quad = remainder(i, key_quads);
        const int place = starts[Q] + min(top + index, queries - 1) * pitches[Q];
        const vec4 q = qs[(place >> 2) + quad] * q_scale;

        if (first + WIDTH <= TILE_ROWS * key_quads || i == first + local())
            tile_queries[index * Q_PITCH + quad] = q;
    }
}

float add_product(float sum, vec4 a, vec4 b)
{
    FOUR(k, sum = fma(a[k], b[k], sum);)
    return sum;
}

float bias_at(int query, int key)
{
    return bias[starts[BIAS] + min(query, queries - 1) * pitches[BIAS] + min(key, keys - 1) * bias_stride];
}

float finish_score(float product, float added, int key)
{
    precise const float score = product * scale + added;

    return key < keys ? score : -INFINITY;
}

// A NaN is left out of the greatest score. It reaches the result through its weight.
float greater(float a, float b)
{
    return is_nan(b) ? a : max(a, b);
}

void score(int base)
{
    mat4 biases = mat4(0);

    if (HAS(HS_VK_HAS_BIAS)) {
        EACH_ROW(i, EACH_KEY(j, biases[i][j] = bias_at(top + row + i * DOWN, base + column + j * across);))
    }
    EACH_ROW(i, scores[i] = vec4(0);)
    for (int quad = 0; quad < key_quads; quad++) {
        mat4 k;

        EACH_KEY(j, k[j] = tile[(column + j * across) * PITCH + quad];)
        EACH_ROW(i, {
            const vec4 q = tile_queries[(row + i * DOWN) * Q_PITCH + quad];

            EACH_KEY(j, scores[i][j] = add_product(scores[i][j], q, k[j]);)
        })
    }
    EACH_ROW(i, {
        float own_most = most[i];

        EACH_KEY(j, {
            scores[i][j] = finish_score(scores[i][j], biases[i][j], base + column + j * across);
            own_most = greater(own_most, scores[i][j]);
        })
        to_combine[(row + i * DOWN) * P_PITCH + column] = own_most;
    })
}

#define EACH_COLUMN(c, body) EIGHT(low, TWO(high, { const int c = low + 8 * high; body }))

void weigh(int i)
{
    const int first = (row + i * DOWN) * P_PITCH;
    const float before = most[i];
    vec4 own = vec4(0);

    EACH_COLUMN(c, most[i] = max(most[i], to_combine[first + c]);)

    // While every key is masked, the weights are 0.
    const float level = is_infinite(most[i]) && has_sign(most[i]) ? 0 : most[i];
    const float factor = exponential(before - level);

    // A power of two keeps the weights' total under 1, or the sums could overflow before they are divided.
    EACH_KEY(j, own[j] = exponential(scores[i][j] - level) * intBitsToFloat(126 - findMSB(keys) << 23);)
    weights[first + column] = own;
    totals[i] = totals[i] * factor + (own.x + own.y + (own.z + own.w));
    EACH_QUAD(j, sums[2 * i + j] *= factor;)
}

void add_values()
{
    for (int other = 0; other < across; other++) {
        EACH_QUAD(j, {
            const int quad = min(column + j * across, value_quads - 1);
            mat4 v;

            EACH_KEY(k, v[k] = tile[(other + k * across) * PITCH + quad];)
            EACH_ROW(i, {
                const vec4 w = weights[(row + i * DOWN) * P_PITCH + other];

                EACH_KEY(k, sums[2 * i + j] = fma(v[k], vec4(w[k]), sums[2 * i + j]);)
            })
        })
    }
}

void store(int i)
{
    const int query = top + row + i * DOWN;
    float total = 0;

    EACH_COLUMN(c, total += to_combine[(row + i * DOWN) * P_PITCH + c];)

    const bool is_masked = magnitude_bits(total) == 0, is_undefined = is_masked || is_nan(total);
    const float instead = HAS(HS_VK_ZERO_IF_NAN) || HAS(HS_VK_ZERO_IF_MASKED) && is_masked ? 0 : NAN;

    EACH_QUAD(j, if (query < queries && column + j * across < value_quads) {
        const int quad = (starts[Y] + query * pitches[Y] >> 2) + column + j * across;

        results[quad] = is_undefined ? vec4(instead) : sums[2 * i + j] / total;
    })
}

void main()
{
    int matrix = workgroup();

    top = peel(matrix, quotient(queries + TILE_ROWS - 1, TILE_ROWS)) * TILE_ROWS;
    column = place_in_workgroup().x;
    row = place_in_workgroup().y;
    find_matrices(matrix);
    FETCH(ks, K, key_quads, 0)
    load_queries();
    EACH_ROW(i, most[i] = -INFINITY; totals[i] = 0; sums[2 * i] = sums[2 * i + 1] = vec4(0);)
    for (int base = 0; base < keys; base += stride) {
        PUT(key_quads, fetched[n] * k_scale)
        barrier();
        FETCH(vs, V, value_quads, base)
        score(base);
        barrier();
        EACH_ROW(i, weigh(i);)
        PUT(value_quads, or_zeros(base + key < keys, fetched[n]))
        barrier();
        FETCH(ks, K, key_quads, base + stride)
        add_values();
        barrier();
    }
    EACH_ROW(i, to_combine[(row + i * DOWN) * P_PITCH + column] = totals[i];)
    barrier();
    EACH_ROW(i, store(i);)
}
