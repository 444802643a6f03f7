#include "delegates/vulkan/tiles.h"

#include <math.h>

enum {
    MOST_SPLITS = 32,
    MOST_VECTOR_ROWS = 8,
    /* Whatever the timings say, a product of any size gets enough workgroups for a large GPU. */
    ENOUGH_WORKGROUPS = 64,
    FEW_RESULTS = 4096
};

const hs_vk_tile hs_vk_tiles[HS_VK_TILE_COUNT] = {
    [HS_VK_VECTOR_TILE] = {4, 64, 128, 1, 1, 64},
    [HS_VK_BASIC_TILE] = {16, 64, 128, 2, 1, 32},
    {64, 64, 128, 8, 1, 16},
    {32, 64, 128, 4, 1, 32},
    {128, 32, 128, 8, 1, 16},
    {128, 64, 128, 8, 2, 16},
    {128, 128, 256, 8, 2, 16},
};

hs_vk_constants hs_vk_with_tile(hs_vk_constants constants, const hs_vk_tile *tile)
{
    constants.width = tile->threads;
    constants.across = tile->width / (4 * tile->quads);
    constants.rows = tile->rows;
    constants.quads = tile->quads;
    constants.stride = tile->stride;
    return constants;
}

bool hs_vk_tile_fits(const hs_delegate_device *device, const hs_vk_tile *tile)
{
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    const int32_t shared_words = tile->height * (tile->stride + 4) + tile->stride * tile->width + 4;

    return tile == &hs_vk_tiles[HS_VK_VECTOR_TILE] ||
           ((uint32_t)tile->threads <=
                MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]) &&
            (uint32_t)shared_words * HS_VK_WORD <= limits->maxComputeSharedMemorySize);
}

int64_t hs_vk_count_tiles(const hs_vk_tile *tile, const hs_vk_product *product, int64_t batch)
{
    return batch * hs_vk_divide_up(product->pixels, tile->height) *
           hs_vk_divide_up(product->filters, tile->width);
}

bool hs_vk_may_choose(const hs_delegate_device *device, int tile, bool is_windowed)
{
    return device->timings->tiles[tile].is_usable && !(tile == HS_VK_VECTOR_TILE && is_windowed);
}

static double estimate_ns(const hs_vk_timings *timings, hs_vk_tiling tiling, int64_t tiles, int64_t strides)
{
    const hs_vk_tile *tile = &hs_vk_tiles[tiling.tile];
    const double alone = timings->tiles[tiling.tile].alone_ns,
                 crowded = timings->tiles[tiling.tile].crowded_ns;
    const double neighbours = (double)hs_vk_divide_up(tiles * tiling.splits, timings->units);
    const double stride_ns = fmax(alone + (neighbours - 1) * crowded / 2, neighbours * crowded);
    /* The smallest tile does little but wait for memory, and a unit moves about 4,096 sums in that time. */
    const double wait_ns = timings->tiles[HS_VK_BASIC_TILE].alone_ns;
    const double joining_ns =
        wait_ns * (3 + (tiling.splits + neighbours) * tile->height * tile->width / 4096);

    return (double)(strides + HS_VK_EDGE_STRIDES) * stride_ns + (tiling.splits > 1 ? joining_ns : 0);
}

hs_vk_tiling hs_vk_choose_tiling(const hs_delegate_device *device, const hs_vk_product *product,
                                 int64_t batch, bool is_windowed)
{
    const bool is_small = batch * product->pixels * product->filters < FEW_RESULTS;
    const int64_t most_split_workgroups = 8 * MAX(device->timings->units, ENOUGH_WORKGROUPS);
    hs_vk_tiling best = {HS_VK_BASIC_TILE, 1};
    double best_ns = INFINITY;

    for (int tile = 0; tile < HS_VK_TILE_COUNT; tile++) {
        const int64_t tiles = hs_vk_count_tiles(&hs_vk_tiles[tile], product, batch);
        const int64_t strides = hs_vk_divide_up(product->terms, hs_vk_tiles[tile].stride);

        if (!hs_vk_may_choose(device, tile, is_windowed) ||
            (tile == HS_VK_VECTOR_TILE && product->pixels > MOST_VECTOR_ROWS))
            continue;
        for (int32_t splits = 1;
             splits <= MOST_SPLITS && (splits == 1 || tiles * splits <= most_split_workgroups); splits++) {
            const int64_t share = hs_vk_divide_up(strides, splits);
            const bool is_enough = is_small || tiles * splits >= ENOUGH_WORKGROUPS;
            const double ns = estimate_ns(device->timings, (hs_vk_tiling){tile, splits}, tiles, share) *
                              (is_enough ? 1 : 1e3);

            if ((splits - 1) * share < strides && ns < best_ns) {
                best = (hs_vk_tiling){tile, splits};
                best_ns = ns;
            }
        }
    }
    return best;
}

double hs_vk_multiply_adds_per_ns(const hs_vk_timings *timings)
{
    double best = 0;

    for (int i = 0; i < HS_VK_TILE_COUNT; i++) {
        const hs_vk_tile *tile = &hs_vk_tiles[i];

        if (timings->tiles[i].is_usable)
            best =
                fmax(best, (double)tile->height * tile->width * tile->stride / timings->tiles[i].crowded_ns);
    }
    return best * timings->units;
}
