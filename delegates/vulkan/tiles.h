/* tiles.h - the few ways to cut a product into workgroups, and the choice among them. */
#ifndef HS_VULKAN_TILES_H
#define HS_VULKAN_TILES_H

#include "delegates/vulkan/device.h"
#include "delegates/vulkan/shaders.h"

enum {
    HS_VK_VECTOR_TILE, /* for the matrix-vector shader, which has no window */
    HS_VK_BASIC_TILE,  /* every device can run it */
    HS_VK_TILE_COUNT = 7
};

typedef struct hs_vk_tile {
    int32_t height, width; /* of its results */
    int32_t threads, rows, quads, stride;
} hs_vk_tile;

extern const hs_vk_tile hs_vk_tiles[HS_VK_TILE_COUNT];

/* How fast a device is. The cache folder keeps it as it is. */
typedef struct hs_vk_timings {
    int32_t units; /* how many workgroups run side by side without slowing each other */
    struct {
        int32_t is_usable;
        /* For one stride of terms: a workgroup that has its unit to itself, and each one's share of a busy
         * unit.
         */
        float alone_ns, crowded_ns;
    } tiles[HS_VK_TILE_COUNT];
} hs_vk_timings;

typedef struct hs_vk_tiling {
    int tile;
    int32_t splits;
} hs_vk_tiling;

hs_vk_constants hs_vk_with_tile(hs_vk_constants constants, const hs_vk_tile *tile);
bool hs_vk_tile_fits(const hs_delegate_device *device, const hs_vk_tile *tile);
int64_t hs_vk_count_tiles(const hs_vk_tile *tile, const hs_vk_product *product, int64_t batch);
/* Whether any size of product might be given this tile. */
bool hs_vk_may_choose(const hs_delegate_device *device, int tile, bool is_windowed);
hs_vk_tiling hs_vk_choose_tiling(const hs_delegate_device *device, const hs_vk_product *product,
                                 int64_t batch, bool is_windowed);
/* The device's best rate. */
double hs_vk_multiply_adds_per_ns(const hs_vk_timings *timings);

/* The time of a workgroup's start and end, in strides. */
#define HS_VK_EDGE_STRIDES 2

#endif
