#include "delegates/vulkan/words.h"

#include <string.h>

bool hs_vk_has_words(hs_dtype dtype)
{
    return dtype == HS_F32 || dtype == HS_BOOL || dtype == HS_U8 || dtype == HS_U16 ||
           (dtype >= HS_I8 && dtype <= HS_I64);
}

static int64_t load(hs_dtype dtype, const void *elements, size_t at)
{
    switch (dtype) {
    case HS_BOOL:
    case HS_U8:
        return ((const uint8_t *)elements)[at];
    case HS_U16:
        return ((const uint16_t *)elements)[at];
    case HS_I8:
        return ((const int8_t *)elements)[at];
    case HS_I16:
        return ((const int16_t *)elements)[at];
    default:
        return ((const int64_t *)elements)[at];
    }
}

static bool is_word(hs_dtype dtype)
{
    return dtype == HS_F32 || dtype == HS_I32;
}

bool hs_vk_to_words(hs_dtype dtype, const void *elements, size_t first, size_t step, size_t count,
                    int32_t *words)
{
    if (is_word(dtype) && step == 1 && count > 0) {
        memcpy(words, (const int32_t *)elements + first, count * sizeof *words);
        return true;
    }
    for (size_t i = 0; is_word(dtype) && i < count; i++)
        memcpy(&words[i], (const int32_t *)elements + first + i * step, sizeof *words);
    for (size_t i = 0; !is_word(dtype) && i < count; i++) {
        const int64_t value = load(dtype, elements, first + i * step);

        if (value < INT32_MIN || value > INT32_MAX)
            return false;
        words[i] = (int32_t)value;
    }
    return true;
}

void hs_vk_from_words(hs_dtype dtype, const int32_t *words, size_t count, void *elements)
{
    if (is_word(dtype)) {
        memcpy(elements, words, count * sizeof *words);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (dtype == HS_I64)
            ((int64_t *)elements)[i] = words[i];
        else if (dtype == HS_U16 || dtype == HS_I16)
            ((uint16_t *)elements)[i] = (uint16_t)words[i];
        else
            ((uint8_t *)elements)[i] = (uint8_t)words[i];
    }
}
