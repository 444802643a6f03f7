#include "hotshape/image.h"

#include <stdlib.h>

#include "engine/base/block.h"

/* From here on, huge pages save more than a fresh mapping costs. */
static const size_t large_bytes = 8 << 20;

hs_upright hs_image_upright(const hs_image *image)
{
    const int turn = image->orientation;
    const bool is_transposed = turn >= 5;
    const bool is_mirrored[] = {turn % 4 == 2 || turn % 4 == 3, turn % 4 == 3 || turn % 4 == 0};
    hs_upright view = {0};

    for (int axis = HS_X; axis <= HS_Y; axis++) {
        const bool is_across = (axis == HS_X) != is_transposed;

        view.size[axis] = is_across ? image->width : image->height;
        view.steps[axis] = HS_PIXEL_BYTES * (ptrdiff_t)(is_across ? 1 : image->width);
        if (is_mirrored[axis]) {
            view.origin += ((ptrdiff_t)view.size[axis] - 1) * view.steps[axis];
            view.steps[axis] = -view.steps[axis];
        }
    }
    return view;
}

/* A vector may be read from the last pixel. */
static size_t bytes_of(const hs_image *image)
{
    return image->width * image->height * HS_PIXEL_BYTES + HS_CACHE_LINE;
}

hs_status hs_image_allocate(hs_image *image, hs_error *err)
{
    const size_t bytes = bytes_of(image);

    if (bytes >= large_bytes)
        image->pixels = hs_block_alloc(bytes);
    else if (hs_memory_take(bytes) && !(image->pixels = malloc(bytes)))
        hs_memory_give(bytes);
    return image->pixels ? HS_OK : hs_out_of_memory(err);
}

void hs_image_free(hs_image *image)
{
    if (image->pixels && bytes_of(image) >= large_bytes) {
        hs_block_free(image->pixels, bytes_of(image));
    } else if (image->pixels) {
        free(image->pixels);
        hs_memory_give(bytes_of(image));
    }
    image->pixels = NULL;
}
