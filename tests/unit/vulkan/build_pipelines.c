/* build_pipelines.c - builds a pipeline of each kind on the default device, and runs none. It names each on
 * standard error first, so that a driver's own report of it follows. */
#include <stdio.h>

#include "engine/runtime/device.h"

#include "delegates/vulkan/attention_ops.h"
#include "delegates/vulkan/product.h"

static hs_delegate_model *model;
static int failures;

static void build(const hs_vk_shader *shader, hs_vk_constants c)
{
    hs_vk_pipeline *pipeline;
    hs_error err;

    fprintf(stderr, "pipeline %s: function %d, activation %d, lanes %d, format %d, %d by %d by %d, keys %d\n",
            shader->name, c.function, c.activation, c.lanes, c.format, c.across, c.rows, c.quads,
            4 * c.key_quads);
    if (hs_vk_model_pipeline(model, shader, c, &pipeline, &err) != HS_OK) {
        fprintf(stderr, "%s\n", err.message);
        failures++;
    }
}

/* Each tile is built in each form, and with each of its other constants varied in turn. */
static void build_products(int index)
{
    static const hs_vk_constants forms[] = {
        {.activation = HS_VK_CLIP, .lanes = 4},
        {.activation = HS_VK_GELU, .lanes = 4, .format = HS_VK_FP16},
        {.activation = HS_VK_SILU, .lanes = 4, .format = HS_VK_NIBBLES},
        {.activation = HS_VK_CLIP, .lanes = 1, .format = HS_VK_BYTES},
    };

    for (size_t i = 0; i < HS_COUNT_OF(forms); i++) {
        const hs_vk_constants constants = hs_vk_with_tile(forms[i], &hs_vk_tiles[index]);

        if (index == HS_VK_VECTOR_TILE) {
            build(&hs_vk_product_vector_shader, constants);
            continue;
        }
        build(&hs_vk_product_shared_shader, constants);
        build(&hs_vk_window_product_shared_shader, constants);
    }
}

static void build_lanewise(int32_t lanes)
{
    static const int32_t windows[] = {HS_VK_CONVOLVE, HS_VK_OVERLAP, HS_VK_MAX, HS_VK_PADDED_MEAN};

    for (size_t i = 0; i < HS_COUNT_OF(windows); i++)
        for (int32_t side = 0; side < lanes; side += 3)
            build(&hs_vk_stencil_shader,
                  (hs_vk_constants){
                      .function = windows[i], .activation = HS_VK_MISH, .lanes = lanes, .side = side});
    build(&hs_vk_subgroup_norm_shader, (hs_vk_constants){.function = HS_VK_LAYER_NORM, .lanes = lanes});
    build(&hs_vk_subgroup_softmax_shader, (hs_vk_constants){.function = HS_VK_LOG_SOFTMAX, .lanes = lanes});
    build(&hs_vk_subgroup_total_shader, (hs_vk_constants){.function = HS_VK_MEAN, .lanes = lanes});
    build(&hs_vk_norm_shader, (hs_vk_constants){.function = HS_VK_LAYER_NORM, .lanes = lanes});
    build(&hs_vk_softmax_shader, (hs_vk_constants){.function = HS_VK_LOG_SOFTMAX, .lanes = lanes});
    build(&hs_vk_total_shader, (hs_vk_constants){.function = HS_VK_MEAN, .lanes = lanes});
}

static void build_all(void)
{
    static const hs_vk_shader *const plain[] = {&hs_vk_blend_shader,   &hs_vk_copy_shader,
                                                &hs_vk_extreme_shader, &hs_vk_gather_shader,
                                                &hs_vk_pad_shader,     &hs_vk_scan_shader};
    const int32_t two_more = HS_VK_ADD << HS_VK_LINK_BITS | HS_VK_MUL << 2 * HS_VK_LINK_BITS;
    const int32_t maps[] = {HS_VK_POW | two_more, HS_VK_DIV | two_more, HS_VK_SIN | two_more, HS_VK_GELU,
                            HS_VK_WHERE};
    hs_vk_constants constants;

    for (int tile = 0; tile < HS_VK_TILE_COUNT; tile++)
        build_products(tile);
    for (int64_t size = 32; size <= 128; size *= 2)
        for (int32_t rows = 1; rows <= 4 && hs_vk_fit_attention(model->device, size, size, rows, &constants);
             rows *= 2)
            build(&hs_vk_attention_shader, constants);
    build_lanewise(1);
    build_lanewise(4);
    for (size_t i = 0; i < HS_COUNT_OF(plain); i++)
        build(plain[i], (hs_vk_constants){0});
    for (size_t i = 0; i < HS_COUNT_OF(maps); i++)
        build(&hs_vk_map_reals_shader, (hs_vk_constants){.function = maps[i]});
    build(&hs_vk_map_integers_shader, (hs_vk_constants){.function = HS_VK_MOD});
    build(&hs_vk_map_integers_shader, (hs_vk_constants){.function = HS_VK_WITHIN});
    build(&hs_vk_table_shader, (hs_vk_constants){.format = HS_VK_NIBBLES});
    build(&hs_vk_product_texels_shader,
          hs_vk_with_tile((hs_vk_constants){.lanes = 4}, &hs_vk_tiles[HS_VK_BASIC_TILE]));
    build(&hs_vk_window_product_texels_shader,
          hs_vk_with_tile((hs_vk_constants){.lanes = 4}, &hs_vk_tiles[HS_VK_BASIC_TILE]));
}

int main(void)
{
    const hs_device_setup setup = {.options = &(hs_device_option){"tiles", "untimed"}, .option_count = 1};
    hs_device_health health = {0};
    hs_device *device;
    hs_error err;

    if (hs_device_start(&hs_delegate_module, "vulkan", &setup, &health, &device, &err) != HS_OK ||
        hs_vk_model_open(device->state, &model, &err) != HS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    fprintf(stderr, "device %s\n", model->device->properties.deviceName);
    build_all();
    hs_vk_model_close(model);
    hs_device_release(device);
    return failures > 0;
}
