/* words.h - converts between the host's elements and the device's, which are all 32 bits wide. */
#ifndef HS_VULKAN_WORDS_H
#define HS_VULKAN_WORDS_H

#include "hotshape/types.h"

bool hs_vk_has_words(hs_dtype dtype);
/* Converts `count` elements, starting at `first` and `step` apart. Returns false if one does not fit a
 * word. */
bool hs_vk_to_words(hs_dtype dtype, const void *elements, size_t first, size_t step, size_t count,
                    int32_t *words);
void hs_vk_from_words(hs_dtype dtype, const int32_t *words, size_t count, void *elements);

#endif
