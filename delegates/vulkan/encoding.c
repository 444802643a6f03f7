#include "delegates/vulkan/encoding.h"

#include <string.h>

#include "delegates/vulkan/shaders.h"
#include "delegates/vulkan/words.h"

enum {
    MATRICES,
    TAPS,
    DEPTH,
    COLUMNS
};

enum {
    /* Each format has pipelines of its own, which fewer weights would not repay. */
    LEAST_SMALL_COUNT = 4096,
    RUN = 64 /* columns that are converted together, so that a transposed source stays in the cache */
};

static const int format_bits[] = {
    [HS_VK_FP32] = 32, [HS_VK_FP16] = 16, [HS_VK_BF16] = 16, [HS_VK_BYTES] = 8, [HS_VK_NIBBLES] = 4};

hs_vk_layout hs_vk_plain_layout(int64_t count)
{
    return (hs_vk_layout){.dims = {1, 1, 1, count}, .strides = {0, 0, 0, 1}, .padded_depth = 1};
}

hs_vk_layout hs_vk_matrix_layout(int64_t matrices, int64_t terms, int64_t columns, bool is_transposed)
{
    return (hs_vk_layout){
        .dims = {matrices, 1, terms, columns},
        .strides = {terms * columns, 0, is_transposed ? 1 : columns, is_transposed ? terms : 1},
        .padded_depth = terms,
        .may_be_small = true};
}

static int64_t count_terms(const hs_vk_layout *layout)
{
    return layout->dims[TAPS] * layout->padded_depth;
}

static int64_t code_words(const hs_vk_layout *layout, const hs_vk_encoding *how)
{
    return hs_vk_round_up(count_terms(layout) * how->pitch * format_bits[how->format] / 32, 4);
}

/* Choosing */

/* The FP16 that equals these bits of an FP32, or -1. */
static int32_t exact_half(uint32_t bits)
{
    const uint32_t size = bits & 0x7fffffff, sign = bits >> 16 & 0x8000;
    const int exponent = (int)(size >> 23) - 127, dropped = 13 + MAX(-14 - exponent, 0);
    const uint32_t digits = exponent < -14 ? (size & 0x7fffff) | 0x800000 : size - (112u << 23);

    if (size == 0)
        return (int32_t)sign;
    return exponent < -24 || exponent > 15 || digits % (1u << dropped) ? -1
                                                                       : (int32_t)(sign | digits >> dropped);
}

static int32_t narrowest_float(const char *plain, int64_t count)
{
    bool fits_fp16 = true, fits_bf16 = true;

    for (int64_t i = 0; i < count && (fits_fp16 || fits_bf16); i++) {
        uint32_t bits;

        memcpy(&bits, plain + i * HS_VK_WORD, sizeof bits);
        fits_bf16 &= (bits & 0xffff) == 0;
        fits_fp16 = fits_fp16 && exact_half(bits) >= 0;
    }
    return fits_bf16 ? HS_VK_BF16 : fits_fp16 ? HS_VK_FP16 : HS_VK_FP32;
}

static int32_t narrowest_integer(const uint8_t *plain, int64_t count, bool is_signed)
{
    for (int64_t i = 0; i < count; i++)
        if ((uint8_t)(plain[i] + (is_signed ? 8 : 0)) > 15)
            return HS_VK_BYTES;
    return HS_VK_NIBBLES;
}

static size_t count_groups(const hs_codes *codes)
{
    return (codes->depth + codes->group - 1) / codes->group;
}

/* Gives false if they cannot be used: a window's terms change their order, which would mix the groups. */
static bool describe_codes(const hs_codes *codes, const hs_vk_layout *layout, hs_vk_encoding *out)
{
    const size_t groups = count_groups(codes);
    bool has_groups = false, has_zeros = false;

    for (size_t i = 0; i < codes->columns * groups; i++) {
        has_groups |= i % groups > 0 &&
                      (codes->scales[i] != codes->scales[i - 1] || codes->zeros[i] != codes->zeros[i - 1]);
        has_zeros |= codes->zeros[i] != (float)(1 << (codes->bits - 1));
    }
    if (has_groups && count_terms(layout) != layout->dims[DEPTH])
        return false;
    *out = (hs_vk_encoding){.format = codes->bits == 4 ? HS_VK_NIBBLES : HS_VK_BYTES,
                            .flags = (has_zeros ? HS_VK_HAS_ZEROS : 0) |
                                     (codes->rounded_to == HS_F16 ? HS_VK_ROUNDS_TO_FP16 : 0) |
                                     (codes->rounded_to == HS_BF16 ? HS_VK_ROUNDS_TO_BF16 : 0),
                            .group = (int32_t)(has_groups ? (int64_t)codes->group : count_terms(layout))};
    return true;
}

static hs_status measure(const hs_delegate_device *device, const hs_vk_layout *layout, hs_vk_encoding *how,
                         hs_error *err)
{
    how->pitch = (int32_t)hs_vk_round_up(layout->dims[COLUMNS], how->format == HS_VK_NIBBLES ? 8 : 4);

    const int64_t numbers = how->group ? hs_vk_divide_up(count_terms(layout), how->group) * how->pitch : 0;
    const int64_t words = code_words(layout, how) + numbers * (how->flags & HS_VK_HAS_ZEROS ? 2 : 1);

    if (words * layout->dims[MATRICES] > (int64_t)(device->largest_tensor / HS_VK_WORD))
        return hs_vk_fail(device, err, HS_TOO_LARGE,
                          "a padded constant passes the device's limit of %zu bytes", device->largest_tensor);
    how->matrix_words = (int32_t)words;
    return HS_OK;
}

hs_status hs_vk_source_open(const hs_delegate_device *device, const hs_value *constant,
                            const hs_vk_layout *layout, hs_vk_source *out, hs_error *err)
{
    const hs_host *host = device->host;
    const int64_t depth = layout->dims[TAPS] * layout->dims[DEPTH];
    const int64_t count = layout->dims[MATRICES] * depth * layout->dims[COLUMNS];
    const bool may_be_small = layout->may_be_small && count >= LEAST_SMALL_COUNT;

    *out = (hs_vk_source){.dtype = host->dtype(constant)};
    if (may_be_small && layout->dims[MATRICES] == 1)
        HS_TRY(host->read_codes(constant, (size_t)depth, layout->strides[COLUMNS] != 1, &out->codes, err));
    if (!out->codes.codes || !describe_codes(&out->codes, layout, &out->encoding)) {
        HS_TRY(host->read_data(constant, &out->plain, err));
        out->encoding.format = !may_be_small ? HS_VK_FP32
                               : out->dtype == HS_F32
                                   ? narrowest_float(out->plain, count)
                                   : narrowest_integer(out->plain, count, out->dtype == HS_I8);
    }
    return measure(device, layout, &out->encoding, err);
}

void hs_vk_source_close(const hs_delegate_device *device, hs_vk_source *source)
{
    device->host->free_codes(&source->codes);
}

/* Writing */

static void store_run(int32_t format, const int32_t *run, int64_t count, int32_t *to)
{
    const int bits = format_bits[format], each = 32 / bits;

    if (format == HS_VK_FP32) {
        memcpy(to, run, (size_t)count * sizeof *run);
        return;
    }
    for (const int32_t *end = run + count; run < end;) {
        uint32_t word = 0;

        for (int i = 0; i < each; i++, run++)
            word |= (format == HS_VK_FP16   ? (uint32_t)exact_half((uint32_t)*run)
                     : format == HS_VK_BF16 ? (uint32_t)*run >> 16
                                            : (uint32_t)*run & ((1u << bits) - 1))
                    << (i * bits);
        *to++ = (int32_t)word;
    }
}

static bool encode_matrix(const hs_vk_source *source, const hs_vk_layout *layout, int64_t start, int32_t *to)
{
    const hs_vk_encoding *how = &source->encoding;
    const int64_t *dims = layout->dims, *strides = layout->strides;

    for (int64_t left = 0; left < how->pitch; left += RUN) {
        for (int64_t term = 0; term < count_terms(layout); term++) {
            const int64_t tap = term / layout->padded_depth, at = term % layout->padded_depth;
            const int64_t first = start + tap * strides[TAPS] + at * strides[DEPTH] + left * strides[COLUMNS];
            int32_t run[RUN] = {0};

            if (at < dims[DEPTH] &&
                !hs_vk_to_words(source->plain ? source->dtype : HS_U8,
                                source->plain ? source->plain : source->codes.codes, (size_t)first,
                                (size_t)strides[COLUMNS], (size_t)MIN(RUN, dims[COLUMNS] - left), run))
                return false;
            store_run(how->format, run, MIN(RUN, how->pitch - left),
                      to + (term * how->pitch + left) * format_bits[how->format] / 32);
        }
    }
    return true;
}

static int32_t *encode_numbers(const hs_vk_source *source, const hs_vk_layout *layout, const float *numbers,
                               int32_t *to)
{
    const size_t groups = count_groups(&source->codes);

    for (int64_t group = 0; group * source->encoding.group < count_terms(layout); group++)
        for (int64_t column = 0; column < source->encoding.pitch; column++)
            memcpy(to++, &numbers[(size_t)MIN(column, layout->dims[COLUMNS] - 1) * groups + (size_t)group],
                   sizeof *to);
    return to;
}

static void encode_codes(const hs_vk_source *source, hs_vk_layout layout, int32_t *to)
{
    /* Codes come a column at a time, whichever way the constant lies. */
    if (layout.strides[COLUMNS] == 1) {
        layout.strides[DEPTH] = 1;
        layout.strides[COLUMNS] = layout.dims[DEPTH];
    }
    encode_matrix(source, &layout, 0, to);
    to = encode_numbers(source, &layout, source->codes.scales, to + code_words(&layout, &source->encoding));
    if (source->encoding.flags & HS_VK_HAS_ZEROS)
        encode_numbers(source, &layout, source->codes.zeros, to);
}

hs_status hs_vk_encode(const hs_delegate_device *device, const hs_vk_source *source,
                       const hs_vk_layout *layout, int32_t *to, hs_error *err)
{
    if (!source->plain)
        encode_codes(source, *layout, to);
    for (int64_t i = 0; source->plain && i < layout->dims[MATRICES]; i++)
        if (!encode_matrix(source, layout, i * layout->strides[MATRICES],
                           to + i * source->encoding.matrix_words))
            return hs_vk_fail(device, err, HS_UNSUPPORTED, "a constant does not fit INT32");
    return HS_OK;
}
