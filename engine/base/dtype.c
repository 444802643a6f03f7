#include <math.h>
#include <string.h>

#include "hotshape/base.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[HS_DTYPE_COUNT] = {
    [HS_NO_DTYPE] = {"NONE", 0}, [HS_BOOL] = {"BOOL", 1},  [HS_U8] = {"UINT8", 1}, [HS_U16] = {"UINT16", 2},
    [HS_U32] = {"UINT32", 4},    [HS_U64] = {"UINT64", 8}, [HS_I8] = {"INT8", 1},  [HS_I16] = {"INT16", 2},
    [HS_I32] = {"INT32", 4},     [HS_I64] = {"INT64", 8},  [HS_F16] = {"FP16", 2}, [HS_BF16] = {"BF16", 2},
    [HS_F32] = {"FP32", 4},      [HS_F64] = {"FP64", 8},
};

size_t hs_dtype_size(hs_dtype dtype)
{
    return dtypes[dtype].size;
}

const char *hs_dtype_name(hs_dtype dtype)
{
    return dtypes[dtype].name;
}

bool hs_dtype_is_float(hs_dtype dtype)
{
    return dtype >= HS_F16 && dtype <= HS_F64;
}

bool hs_dtype_is_signed(hs_dtype dtype)
{
    return dtype >= HS_I8 && dtype <= HS_I64;
}

uint64_t hs_dtype_most(hs_dtype dtype)
{
    return dtype == HS_BOOL ? 1 : UINT64_MAX >> (64 - 8 * hs_dtype_size(dtype) + hs_dtype_is_signed(dtype));
}

static float float_from_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

float hs_f16_to_float(uint16_t bits)
{
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = bits & 0x7fff;

    if (rest >= 0x7c00)
        return float_from_bits(sign | 0x7f800000 | rest << 13);
    /* The product moves the exponent's bias from 15 to 127, and normalises a subnormal. */
    return float_from_bits(sign | rest << 13) * 0x1p112f;
}

float hs_bf16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

/* Rounds to a 16-bit float that has `fraction_bits` after the point. */
static uint16_t narrow(double value, int fraction_bits)
{
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const int infinity = 0x7fff >> fraction_bits << fraction_bits;
    const int sign = signbit(value) ? 0x8000 : 0;

    if (isnan(value))
        return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1));
    if (value == 0 || isinf(value))
        return (uint16_t)(sign | (value == 0 ? 0 : infinity));

    int exponent = HS_MAX(ilogb(value), 1 - bias);
    /* The hidden bit, and a carry out of the fraction, each add one to the exponent field. */
    int bits =
        ((exponent + bias - 1) << fraction_bits) + (int)rint(ldexp(fabs(value), fraction_bits - exponent));

    return (uint16_t)(sign | HS_MIN(bits, infinity));
}

uint16_t hs_f16_from_double(double value)
{
    return narrow(value, 10);
}

uint16_t hs_bf16_from_double(double value)
{
    return narrow(value, 7);
}

static int64_t saturate(hs_dtype dtype, double value)
{
    const bool is_signed = hs_dtype_is_signed(dtype);
    const uint64_t most = hs_dtype_most(dtype);

    if (isnan(value))
        return 0;
    if (value >= (double)most)
        return (int64_t)most;
    if (!is_signed)
        return value <= 0 ? 0 : (int64_t)(uint64_t)value;
    return value <= -(double)most - 1 ? -(int64_t)most - 1 : (int64_t)value;
}

static int64_t load_integer(hs_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case HS_BOOL:
    case HS_U8:
        return ((const uint8_t *)data)[index];
    case HS_U16:
        return ((const uint16_t *)data)[index];
    case HS_U32:
        return ((const uint32_t *)data)[index];
    case HS_I8:
        return ((const int8_t *)data)[index];
    case HS_I16:
        return ((const int16_t *)data)[index];
    case HS_I32:
        return ((const int32_t *)data)[index];
    default:
        return ((const int64_t *)data)[index];
    }
}

double hs_load_real(hs_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case HS_F32:
        return ((const float *)data)[index];
    case HS_F64:
        return ((const double *)data)[index];
    case HS_F16:
        return hs_f16_to_float(((const uint16_t *)data)[index]);
    case HS_BF16:
        return hs_bf16_to_float(((const uint16_t *)data)[index]);
    case HS_U64:
        return (double)((const uint64_t *)data)[index];
    default:
        return (double)load_integer(dtype, data, index);
    }
}

int64_t hs_load_int(hs_dtype dtype, const void *data, size_t index)
{
    return hs_dtype_is_float(dtype) ? saturate(HS_I64, hs_load_real(dtype, data, index))
                                    : load_integer(dtype, data, index);
}

static void store_integer(hs_dtype dtype, void *data, size_t index, int64_t value)
{
    switch (hs_dtype_size(dtype)) {
    case 1:
        ((uint8_t *)data)[index] = dtype == HS_BOOL ? value != 0 : (uint8_t)value;
        break;
    case 2:
        ((uint16_t *)data)[index] = (uint16_t)value;
        break;
    case 4:
        ((uint32_t *)data)[index] = (uint32_t)value;
        break;
    default:
        ((int64_t *)data)[index] = value;
    }
}

void hs_store_real(hs_dtype dtype, void *data, size_t index, double value)
{
    switch (dtype) {
    case HS_F32:
        ((float *)data)[index] = (float)value;
        break;
    case HS_F64:
        ((double *)data)[index] = value;
        break;
    case HS_F16:
        ((uint16_t *)data)[index] = hs_f16_from_double(value);
        break;
    case HS_BF16:
        ((uint16_t *)data)[index] = hs_bf16_from_double(value);
        break;
    default:
        store_integer(dtype, data, index, dtype == HS_BOOL ? value != 0 : saturate(dtype, value));
    }
}

void hs_store_int(hs_dtype dtype, void *data, size_t index, int64_t value)
{
    if (dtype == HS_F32) /* by way of double it would round twice */
        ((float *)data)[index] = (float)value;
    else if (hs_dtype_is_float(dtype))
        hs_store_real(dtype, data, index, (double)value);
    else
        store_integer(dtype, data, index, value);
}
