#include "delegates/vulkan/tuning.h"

#include <stdio.h>
#include <stdlib.h>

#include "delegates/vulkan/cache_file.h"
#include "delegates/vulkan/stopwatch.h"

enum {
    SOFTWARE_TILES = 3, /* each more is one more shader to compile, and no faster */
    MOST_UNITS = 512,
    SIDE = 8 /* of a crowd, whose workgroups share operands as those of a real product do */
};

static const double longest_ns = 2e9;

/* Guessing */

/* Low guesses, since they also decide how much one submission holds. */
static void guess(const hs_delegate_device *device, hs_vk_timings *out)
{
    const bool is_discrete = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    const float ns_per_term = is_discrete ? 0.02f : 0.3f, wait_ns = 500;

    *out = (hs_vk_timings){.units = is_discrete ? 32 : 4};
    for (int i = 0; i < HS_VK_TILE_COUNT; i++) {
        const hs_vk_tile *tile = &hs_vk_tiles[i];
        const float reads_per_term = 1 / (float)tile->rows + 1 / (float)(4 * tile->quads);

        out->tiles[i].is_usable =
            hs_vk_tile_fits(device, tile) && (!hs_vk_is_software(device) || i < SOFTWARE_TILES);
        out->tiles[i].crowded_ns =
            ns_per_term * (float)(tile->height * tile->width * tile->stride) * (1 + 2 * reads_per_term);
        out->tiles[i].alone_ns = out->tiles[i].crowded_ns + wait_ns;
    }
}

/* Measuring */

/* Vulkan does not tell how many units a device has. But once there are more workgroups, two must share one.
 */
static hs_status count_units(hs_vk_stopwatch *watch, int tile, int32_t *out)
{
    int32_t fitting = 1, too_many = 0;
    double alone_ns, ns;

    HS_TRY(hs_vk_time_strides(watch, tile, 1, 0, &alone_ns));
    while (too_many ? too_many - fitting > 1 : fitting < MOST_UNITS) {
        const int32_t tried = too_many ? (fitting + too_many) / 2 : 2 * fitting;

        HS_TRY(hs_vk_time_strides(watch, tile, tried, 0, &ns));
        *(ns < 1.25 * alone_ns ? &fitting : &too_many) = tried;
    }
    *out = fitting;
    return HS_OK;
}

static hs_status time_tile(hs_vk_stopwatch *watch, int index, hs_vk_timings *timings)
{
    const hs_vk_tile *tile = &hs_vk_tiles[index];
    const int32_t neighbours = tile->rows * tile->quads >= 8 ? 8 : 16;
    double alone_ns, crowd_ns;

    HS_TRY(hs_vk_time_strides(watch, index, 1, 1, &alone_ns));
    HS_TRY(hs_vk_time_strides(watch, index, timings->units * neighbours / SIDE, SIDE, &crowd_ns));
    timings->tiles[index].alone_ns = (float)alone_ns;
    timings->tiles[index].crowded_ns = (float)(crowd_ns / neighbours);
    return HS_OK;
}

/* A device that is too slow to time all the tiles does without the last, which are the largest. */
static hs_status measure_with(hs_vk_stopwatch *watch, hs_vk_timings *timings)
{
    int largest = HS_VK_TILE_COUNT - 1;

    while (!timings->tiles[largest].is_usable)
        largest--;
    HS_TRY(count_units(watch, largest, &timings->units));
    for (int i = 0; i < HS_VK_TILE_COUNT; i++) {
        timings->tiles[i].is_usable &= i <= HS_VK_BASIC_TILE || watch->spent_ns < longest_ns;
        if (timings->tiles[i].is_usable)
            HS_TRY(time_tile(watch, i, timings));
    }
    return HS_OK;
}

static hs_status measure(hs_delegate_device *device, hs_vk_timings *timings, hs_error *err)
{
    hs_vk_stopwatch watch;
    hs_status status = hs_vk_stopwatch_open(device, &watch, err);

    if (status == HS_OK)
        status = measure_with(&watch, timings);
    hs_vk_stopwatch_close(&watch);
    if (status == HS_OK)
        hs_vk_log(device, false,
                  "timed its tiles in %.2f s: %d units, and up to %.0f billion multiply-adds a second",
                  watch.spent_ns / 1e9, timings->units, hs_vk_multiply_adds_per_ns(timings));
    return status;
}

/* Keeping */

typedef struct kept_timings {
    uint64_t stamp;
    hs_vk_timings timings;
} kept_timings;

/* Timings hold only for the shaders and tiles that were timed. */
static uint64_t stamp_of(const hs_delegate_device *device)
{
    const hs_vk_shader *shader =
        device->prefers_texels ? &hs_vk_product_texels_shader : &hs_vk_product_shared_shader;

    return hs_vk_checksum(shader->code, shader->code_bytes) ^ hs_vk_checksum(hs_vk_tiles, sizeof hs_vk_tiles);
}

static bool are_possible(const hs_vk_timings *timings, const hs_vk_timings *guessed)
{
    bool are_so =
        timings->units >= 1 && timings->units <= MOST_UNITS && timings->tiles[HS_VK_BASIC_TILE].is_usable;

    for (int i = 0; i < HS_VK_TILE_COUNT; i++)
        are_so &= (guessed->tiles[i].is_usable || !timings->tiles[i].is_usable) &&
                  timings->tiles[i].alone_ns > 0 && timings->tiles[i].crowded_ns > 0 &&
                  timings->tiles[i].alone_ns + timings->tiles[i].crowded_ns < 1e9f;
    return are_so;
}

static bool recall(hs_delegate_device *device, const char *path)
{
    size_t bytes = 0;
    kept_timings *kept = hs_vk_cache_file_read(device, path, 4096, &bytes);
    const bool is_good = bytes == sizeof *kept && kept->stamp == stamp_of(device) &&
                         are_possible(&kept->timings, device->timings);

    if (is_good)
        *device->timings = kept->timings;
    free(kept);
    return is_good;
}

static hs_status recall_or_measure(hs_delegate_device *device, const char *path, hs_error *err)
{
    kept_timings fresh = {stamp_of(device), *device->timings};

    if (recall(device, path))
        return HS_OK;

    const hs_status status = measure(device, &fresh.timings, err);

    if (status == HS_OK) {
        *device->timings = fresh.timings;
        hs_vk_cache_file_write(device, path, &fresh, sizeof fresh);
    } else if (status != HS_UNAVAILABLE) {
        hs_vk_log(device, true, "its tiles are chosen untimed, since %s", err->message);
    }
    return status == HS_UNAVAILABLE ? status : HS_OK;
}

static hs_status keep_one_tile(hs_delegate_device *device, const char *wanted, hs_error *err)
{
    char name[32], listing[256] = "";
    bool is_found = false;

    for (int i = 0; i < HS_VK_TILE_COUNT; i++) {
        const bool fits = hs_vk_tile_fits(device, &hs_vk_tiles[i]);

        snprintf(name, sizeof name, "%dx%d", hs_vk_tiles[i].height, hs_vk_tiles[i].width);
        device->timings->tiles[i].is_usable = fits && strcmp(name, wanted) == 0;
        is_found |= device->timings->tiles[i].is_usable;
        if (fits)
            snprintf(listing + strlen(listing), sizeof listing - strlen(listing), " \"%s\"", name);
    }
    if (!is_found)
        return hs_vk_fail(device, err, HS_INVALID,
                          "\"tiles\" is \"%s\"; it must be \"timed\", \"untimed\" or one of%s", wanted,
                          listing);
    return HS_OK;
}

hs_status hs_vk_tuning_open(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    const char *given = device->host->option(setup, "tiles");
    char *path;

    device->timings = malloc(sizeof *device->timings);
    if (!device->timings)
        return hs_vk_out_of_memory(device, err);
    guess(device, device->timings);
    if (given ? strcmp(given, "untimed") == 0 : hs_vk_is_software(device))
        return HS_OK;
    if (given && strcmp(given, "timed") != 0)
        return keep_one_tile(device, given, err);
    HS_TRY(hs_vk_cache_file_name(device, setup->cache_folder, "tiles", &path, err));

    const hs_status status = recall_or_measure(device, path, err);

    free(path);
    return status;
}

void hs_vk_tuning_close(hs_delegate_device *device)
{
    free(device->timings);
}
