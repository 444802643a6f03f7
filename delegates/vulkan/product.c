#include "delegates/vulkan/product.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "delegates/vulkan/copies.h"

/* No activation, Relu and Clip are all a clip, so they share their pipelines. */
hs_status hs_vk_read_epilogue(hs_vk_lowering *l, const hs_node *node, hs_vk_epilogue *out)
{
    const char *name = l->host->text_attr(node, "activation");

    *out = (hs_vk_epilogue){.activation = HS_VK_CLIP,
                            .flags = (l->host->input(node, HS_VK_BIAS_INPUT) ? HS_VK_HAS_BIAS : 0) |
                                     (l->host->input(node, HS_VK_RESIDUAL_INPUT) ? HS_VK_HAS_RESIDUAL : 0),
                            .alpha = -INFINITY,
                            .beta = INFINITY};
    if (!name || strcmp(name, "None") == 0)
        return HS_OK;
    if (strcmp(name, "Relu") == 0) {
        out->alpha = 0;
        return HS_OK;
    }
    out->activation = hs_vk_activation_code(name);
    out->alpha = l->host->float_attr(node, "alpha");
    out->beta = l->host->float_attr(node, "beta");
    return out->activation ? HS_OK : hs_vk_decline(l, "it has no %s in an epilogue", name);
}

hs_status hs_vk_bind_epilogue(hs_vk_lowering *l, hs_vk_job *job)
{
    for (int i = HS_VK_BIAS_INPUT; i <= HS_VK_RESIDUAL_INPUT; i++)
        HS_TRY(hs_vk_dense_input(l, i, &job->inputs[i]));
    return hs_vk_add_output(l, &job->output);
}

static bool reads_texels(const hs_vk_lowering *l, const hs_vk_products *products)
{
    bool does = l->program && l->device->prefers_texels && products->encoding.format == HS_VK_FP32;

    for (int i = 0; does && i < HS_VK_TEXEL_INPUTS; i++)
        does = l->program->tensors[products->job.inputs[i].tensor].extent.bytes / sizeof(float[4]) <=
               l->device->properties.limits.maxTexelBufferElements;
    return does;
}

static hs_vk_job specialize(const hs_vk_lowering *l, const hs_vk_products *products, int index)
{
    static const hs_vk_shader *const shaders[2][2] = {
        {&hs_vk_product_shared_shader, &hs_vk_product_texels_shader},
        {&hs_vk_window_product_shared_shader, &hs_vk_window_product_texels_shader}};
    const hs_vk_tile *tile = &hs_vk_tiles[index];
    hs_vk_job job = products->job;

    job.uses_texels = index != HS_VK_VECTOR_TILE && reads_texels(l, products);
    job.shader = index == HS_VK_VECTOR_TILE ? &hs_vk_product_vector_shader
                                            : shaders[products->is_windowed][job.uses_texels];
    job.constants = hs_vk_with_tile((hs_vk_constants){.activation = products->epilogue.activation,
                                                      .lanes = job.sizes.product.filters % 4 == 0 ? 4 : 1,
                                                      .format = products->encoding.format},
                                    tile);
    return job;
}

hs_status hs_vk_emit_tiled(hs_vk_lowering *l, const hs_vk_products *products, hs_vk_tiling tiling)
{
    const hs_vk_tile *tile = &hs_vk_tiles[tiling.tile];
    hs_vk_job job = specialize(l, products, tiling.tile);
    hs_vk_product *sizes = &job.sizes.product;
    const int64_t tiles = hs_vk_count_tiles(tile, sizes, products->batch), trips_at_the_end = 256;
    char detail[128];

    sizes->splits = tiling.splits;
    sizes->w_pitch = products->encoding.pitch;
    sizes->w_step = products->encoding.matrix_words;
    sizes->group = products->encoding.group;
    sizes->flags = products->encoding.flags | products->epilogue.flags;
    sizes->alpha = products->epilogue.alpha;
    sizes->beta = products->epilogue.beta;
    job.workgroups = tiles * tiling.splits;
    job.trips = sizes->terms + trips_at_the_end;
    job.work =
        (double)tiles * tile->height * tile->width * (sizes->terms + HS_VK_EDGE_STRIDES * tile->stride);
    if (tiling.splits > 1) {
        job.counters = tiles;
        job.scratch_words = job.workgroups * tile->threads * tile->rows * tile->quads * 4;
    }
    snprintf(detail, sizeof detail, "%" PRId64 "x%dx%d of %d terms, %dx%d tiles split in %d", products->batch,
             sizes->pixels, sizes->filters, sizes->terms, tile->height, tile->width, tiling.splits);
    job.detail = detail;
    return hs_vk_emit(l, &job);
}

hs_status hs_vk_emit_products(hs_vk_lowering *l, const hs_vk_products *products)
{
    for (int tile = 0; l->program && tile < HS_VK_TILE_COUNT; tile++) {
        const hs_vk_job other = specialize(l, products, tile);

        if (hs_vk_may_choose(l->device, tile, products->is_windowed))
            HS_TRY(hs_vk_prepare(l, other.shader, &other.constants));
    }
    return hs_vk_emit_tiled(
        l, products,
        hs_vk_choose_tiling(l->device, &products->job.sizes.product, products->batch, products->is_windowed));
}
