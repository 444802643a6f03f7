#include "engine/ops/packed.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ops/axes.h"

typedef struct packing {
    uint64_t radix;
    size_t group, bits; /* of one number */
} packing;

static hs_status read_packing(const hs_call *call, packing *out, hs_error *err)
{
    const hs_packing_attrs *attrs = call->attrs;
    bool is_valid = attrs->radix >= 2 && attrs->radix <= 256 && attrs->group >= 1;
    int64_t numbers = 1;

    for (int64_t i = 0; is_valid && i < attrs->group; i++)
        is_valid = !__builtin_mul_overflow(numbers, attrs->radix, &numbers);
    *out = (packing){.radix = (uint64_t)attrs->radix, .group = (size_t)attrs->group, .bits = 0};
    if (!is_valid)
        return hs_fail(err, HS_INVALID,
                       "groups of %" PRId64 " in radix %" PRId64
                       " are out of range: the radix is from 2 to 256, and a group must fit in 63 bits",
                       attrs->group, attrs->radix);
    out->bits = 64 - (size_t)__builtin_clzll((uint64_t)numbers - 1);
    return HS_OK;
}

static hs_status count_words(const hs_call *call, int64_t codes, hs_dtype word, int64_t *out, hs_error *err)
{
    packing format;
    int64_t bits;

    HS_TRY(read_packing(call, &format, err));
    if (codes < 0 || __builtin_mul_overflow(hs_divide_up((size_t)codes, format.group), format.bits, &bits))
        return hs_fail(err, HS_INVALID, "the number of codes, %" PRId64 ", is out of range", codes);
    *out = (int64_t)hs_divide_up((size_t)bits, 8 * hs_dtype_size(word));
    return HS_OK;
}

static hs_status pack_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype =
        call->op == &hs_op_pack && ((const hs_packing_attrs *)call->attrs)->to_words ? HS_U32 : HS_U8;
    return HS_OK;
}

static hs_status pack_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_along_axis(call, err));

    int64_t *length = &call->out[0].shape.dims[hs_call_axis(call)];

    return count_words(call, *length, call->out[0].dtype, length, err);
}

static hs_status unpack_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_along_axis(call, err));
    if (hs_shape_count(&call->in[1].shape) != 1)
        return hs_fail(err, HS_INVALID, "the number of codes must be a scalar");

    const int64_t codes = hs_load_int(call->in[1].dtype, call->in[1].data, 0);
    int64_t *length = &call->out[0].shape.dims[hs_call_axis(call)], words;

    HS_TRY(count_words(call, codes, call->in[0].dtype, &words, err));
    if (words > *length)
        return hs_fail(err, HS_INVALID, "%" PRId64 " codes need %" PRId64 " words, but there are %" PRId64,
                       codes, words, *length);
    *length = codes;
    return HS_OK;
}

/* One fiber of the codes, and the same fiber of the words. */
typedef struct fiber {
    uint8_t *codes, *words;
    size_t word_size, inner;
} fiber;

static uint8_t *byte_with(const fiber *row, size_t bit)
{
    const size_t byte = bit / 8;

    return row->words + (row->word_size == 1 ? byte * row->inner : byte / 4 * 4 * row->inner + byte % 4);
}

static void pack_group(const packing *format, const fiber *row, size_t first, size_t end, size_t bit)
{
    uint64_t number = 0;

    for (size_t i = end; i-- > first;)
        number = number * format->radix + row->codes[i * row->inner] % format->radix;
    for (; number > 0; number >>= 8 - bit % 8, bit += 8 - bit % 8)
        *byte_with(row, bit) |= (uint8_t)(number << bit % 8);
}

static void unpack_group(const packing *format, const fiber *row, size_t first, size_t end, size_t bit)
{
    uint64_t number = 0;

    for (size_t have = 0; have < format->bits; have += 8 - bit % 8, bit += 8 - bit % 8)
        number |= (uint64_t)(*byte_with(row, bit) >> bit % 8) << have;
    number &= (UINT64_C(1) << format->bits) - 1;
    for (size_t i = first; i < end; i++) {
        /* Weights have groups of one, which need no division. */
        row->codes[i * row->inner] = (uint8_t)(number < format->radix ? number : number % format->radix);
        number = number < format->radix ? 0 : number / format->radix;
    }
}

/* As most quantised weights are. The inner loop is of a size that the compiler turns into vectors. */
static void unpack_nibbles(const uint8_t *restrict bytes, size_t count, uint8_t *restrict codes)
{
    const size_t piece = 16;

    for (; count >= 2 * piece; count -= 2 * piece, bytes += piece, codes += 2 * piece) {
        for (size_t i = 0; i < piece; i++) {
            codes[2 * i] = bytes[i] & 15;
            codes[2 * i + 1] = bytes[i] >> 4;
        }
    }
    for (size_t i = 0; i < count; i++)
        codes[i] = bytes[i / 2] >> i % 2 * 4 & 15;
}

static void fibers_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const bool packs = call->op == &hs_op_pack;
    const hs_tensor *codes = packs ? call->in : call->out, *words = packs ? call->out : call->in;
    const hs_fibers of_codes = hs_fibers_along(&codes->shape, hs_call_axis(call));
    const hs_fibers of_words = hs_fibers_along(&words->shape, hs_call_axis(call));
    const size_t word_size = hs_dtype_size(words->dtype);
    hs_error already_checked;
    packing format;

    (void)thread;
    if (read_packing(call, &format, &already_checked) != HS_OK)
        return;
    for (size_t i = begin; i < end; i++) {
        const fiber row = {.codes = (uint8_t *)codes->data + hs_fiber_start(&of_codes, i),
                           .words = (uint8_t *)words->data + hs_fiber_start(&of_words, i) * word_size,
                           .word_size = word_size,
                           .inner = of_codes.inner};

        if (!packs && format.radix == 16 && format.group == 1 && row.inner == 1) {
            unpack_nibbles(row.words, of_codes.length, row.codes);
            continue;
        }
        for (size_t first = 0, bit = 0; first < of_codes.length && hs_goes_on(call, first / format.group);
             first += format.group, bit += format.bits) {
            if (packs)
                pack_group(&format, &row, first, HS_MIN(first + format.group, of_codes.length), bit);
            else
                unpack_group(&format, &row, first, HS_MIN(first + format.group, of_codes.length), bit);
        }
    }
}

static hs_status pack_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->out[0].shape, hs_call_axis(call));

    (void)err;
    if (call->op == &hs_op_pack)
        memset(call->out[0].data, 0, hs_tensor_bytes(&call->out[0]));
    return hs_run_items(call, fibers.outer * fibers.inner, (double)fibers.length, fibers_range);
}

#define PACKING                                                                                              \
    HS_ATTRS(hs_packing_attrs, HS_ATTR(INT, hs_packing_attrs, axis), HS_ATTR(INT, hs_packing_attrs, radix),  \
             HS_ATTR(INT, hs_packing_attrs, group), HS_ATTR(FLAG, hs_packing_attrs, to_words)),              \
        .result_dtypes = pack_dtypes, .run = pack_run

const hs_op hs_op_pack = {
    .name = "Pack",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_BIT(HS_U8),
    .infer = pack_infer,
    PACKING,
};

const hs_op hs_op_unpack = {
    .name = "Unpack",
    .traits = HS_OP_DECODES,
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_BIT(HS_U8) | HS_BIT(HS_U32),
    .infer = unpack_infer,
    PACKING,
};
