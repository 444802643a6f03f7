/* gguf.c - GGUF's block formats, but for those that need a table of lattice points. */
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/packed.h"

static float half_at(const uint8_t *bytes)
{
    return hs_f16_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

/* Fields of `bits` bits, in stripes of `width` bytes: a stripe gives the lowest field of each of its bytes,
 * then the next of each, and so on. */
static int field(const uint8_t *bytes, int bits, int width, int index)
{
    const int per_stripe = width * 8 / bits;

    return bytes[index / per_stripe * width + index % width] >> index % per_stripe / width * bits &
           ((1 << bits) - 1);
}

static int five_bits(const uint8_t *bytes, int index)
{
    return field(bytes + 4, 4, 16, index) | field(bytes, 1, 1, index) << 4;
}

static float nonlinear_level(int code)
{
    static const int8_t levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

    return levels[code];
}

/* E2M1, doubled. */
static float twice_float4(int code)
{
    const int magnitude = code & 6 ? (2 + (code & 1)) << ((code >> 1 & 3) - 1) : code & 1;

    return (float)(code & 8 ? -magnitude : magnitude);
}

/* Unsigned E4M3, with its NaN as 0. */
static float float8(int bits)
{
    const int exponent = bits >> 3 & 15;

    return bits == 127 ? 0 : ldexpf((float)((bits & 7) + (exponent ? 8 : 0)), HS_MAX(exponent, 1) - 10);
}

/* Q4_K and Q5_K keep eight scales and eight offsets, of six bits each, in twelve bytes. */
static float k_value(const uint8_t *block, int index, int code)
{
    const uint8_t *at = block + 4 + index / 32 % 4;
    const int scale = index < 128 ? at[0] & 63 : (at[8] & 15) | at[0] >> 6 << 4;
    const int offset = index < 128 ? at[4] & 63 : at[8] >> 4 | at[4] >> 6 << 4;

    return half_at(block) * (float)scale * (float)code - half_at(block + 2) * (float)offset;
}

/* A byte is a fraction whose digits in base 3 are the codes, in stripes of 32, 16 and 4 bytes. */
static int ternary(const uint8_t *block, int index)
{
    static const int powers[] = {1, 3, 9, 27, 81};
    const int start = index < 160   ? 0
                      : index < 240 ? 32
                                    : 48,
              width = index < 160   ? 32
                      : index < 240 ? 16
                                    : 4;
    const int within = index - 5 * start;

    return (block[start + within % width] * powers[within / width] & 255) * 3 >> 8;
}

static float float_at(const uint8_t *bytes)
{
    float value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Each format's name, the elements and bytes of a block `b`, and the value of its element `i`. */
#define EACH_FORMAT(X)                                                                                       \
    X(q1_0, 128, 18, half_at(b) * (float)(2 * field(b + 2, 1, 1, i) - 1))                                    \
    X(q2_0, 64, 18, half_at(b) * (float)(field(b + 2, 2, 1, i) - 1))                                         \
    X(q4_0, 32, 18, half_at(b) * (float)(field(b + 2, 4, 16, i) - 8))                                        \
    X(q4_1, 32, 20, half_at(b) * (float)field(b + 4, 4, 16, i) + half_at(b + 2))                             \
    X(q5_0, 32, 22, half_at(b) * (float)(five_bits(b + 2, i) - 16))                                          \
    X(q5_1, 32, 24, half_at(b) * (float)five_bits(b + 4, i) + half_at(b + 2))                                \
    X(q8_0, 32, 34, half_at(b) * (float)(int8_t)b[2 + i])                                                    \
    X(q8_1, 32, 36, half_at(b) * (float)(int8_t)b[4 + i])                                                    \
    X(q2_k, 256, 84,                                                                                         \
      half_at(b + 80) * (float)(b[i / 16] & 15) * (float)field(b + 16, 2, 32, i) -                           \
          half_at(b + 82) * (float)(b[i / 16] >> 4))                                                         \
    X(q3_k, 256, 110,                                                                                        \
      half_at(b + 108) * (float)(field(b + 96, 4, 8, i / 16) + 16 * field(b + 104, 2, 4, i / 16) - 32) *     \
          (float)(field(b + 32, 2, 32, i) + 4 * field(b, 1, 32, i) - 4))                                     \
    X(q4_k, 256, 144, k_value(b, i, field(b + 16, 4, 32, i)))                                                \
    X(q5_k, 256, 176, k_value(b, i, field(b + 48, 4, 32, i) + 16 * field(b + 16, 1, 32, i)))                 \
    X(q6_k, 256, 210,                                                                                        \
      half_at(b + 208) * (float)(int8_t)b[192 + i / 16] *                                                    \
          (float)(field(b, 4, 64, i) + 16 * field(b + 128, 2, 32, i) - 32))                                  \
    X(q8_k, 256, 292, float_at(b) * (float)(int8_t)b[4 + i])                                                 \
    X(iq4_nl, 32, 18, half_at(b) * nonlinear_level(field(b + 2, 4, 16, i)))                                  \
    X(iq4_xs, 256, 136,                                                                                      \
      half_at(b) * (float)(field(b + 4, 4, 1, i / 32) + 16 * field(b + 2, 2, 1, i / 32) - 32) *              \
          nonlinear_level(field(b + 8, 4, 16, i)))                                                           \
    X(tq1_0, 256, 54, half_at(b + 52) * (float)(ternary(b, i) - 1))                                          \
    X(tq2_0, 256, 66, half_at(b + 64) * (float)(field(b, 2, 32, i) - 1))                                     \
    X(mxfp4, 32, 17, ldexpf(twice_float4(field(b + 1, 4, 16, i)), b[0] - 128))                               \
    X(nvfp4, 64, 36, float8(b[i / 16]) / 2 * twice_float4(field(b + 4, 4, 8, i)))

#define DECODER(name, elements, bytes, value)                                                                \
    static void decode_##name(const uint8_t *restrict b, float *restrict y)                                  \
    {                                                                                                        \
        for (int i = 0; i < (elements); i++)                                                                 \
            y[i] = (value);                                                                                  \
    }
#define ROW(name, elements, bytes, value) {#name, elements, bytes, decode_##name},

EACH_FORMAT(DECODER)

const hs_gguf_format hs_gguf_formats[] = {EACH_FORMAT(ROW){0}};

static const hs_gguf_format *format_of(const hs_call *call)
{
    return &hs_gguf_formats[((const hs_gguf_attrs *)call->attrs)->format];
}

static hs_status decode_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = HS_F32;
    return HS_OK;
}

static hs_status decode_infer(const hs_call *call, hs_error *err)
{
    const hs_gguf_format *format = format_of(call);
    hs_shape *shape = &call->out[0].shape;
    hs_ints dims;
    size_t bytes;

    HS_TRY(hs_read_ints(&call->in[1], "the shape", &dims, err));
    shape->rank = dims.count;
    memcpy(shape->dims, dims.at, sizeof shape->dims);
    HS_TRY(hs_shape_bytes(shape, HS_F32, &bytes, err));
    if (shape->rank == 0 || (size_t)shape->dims[shape->rank - 1] % format->elements != 0)
        return hs_fail(err, HS_INVALID, "the rows of shape %s are not whole blocks of %zu",
                       hs_shape_text(shape).text, format->elements);
    bytes = hs_shape_count(shape) / format->elements * format->bytes;
    if (!hs_shape_equal(&call->in[0].shape, &(hs_shape){1, {(int64_t)bytes}}))
        return hs_fail(err, HS_INVALID, "the data has shape %s, but %s in %s needs [%zu]",
                       hs_shape_text(&call->in[0].shape).text, hs_shape_text(shape).text, format->name,
                       bytes);
    return HS_OK;
}

static void decode_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_gguf_format *format = format_of(call);

    (void)thread;
    for (size_t i = begin; i < end; i++)
        format->decode((const uint8_t *)call->in[0].data + i * format->bytes,
                       (float *)call->out[0].data + i * format->elements);
}

static hs_status decode_run(const hs_call *call, hs_error *err)
{
    const size_t elements = format_of(call)->elements;

    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape) / elements, (double)elements, decode_range);
}

const hs_op hs_op_decode_gguf = {
    .name = "DecodeGguf",
    .traits = HS_OP_DECODES,
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_BIT(HS_U8),
    .result_dtypes = decode_dtypes,
    HS_ATTRS(hs_gguf_attrs, HS_ATTR(INT, hs_gguf_attrs, format)),
    .infer = decode_infer,
    .run = decode_run,
};
