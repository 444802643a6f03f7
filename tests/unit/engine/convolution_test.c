/* convolution_test.c - FP32 convolutions that are large enough for bands, or for the kernels that save
 * multiplications. */
#include <math.h>

#include "tests/unit/engine/kernel_check.h"

typedef struct layer {
    hs_shape image; /* channels last */
    int64_t filters, size, stride, dilation, pad;
} layer;

/* The pads after each axis differ from those before in some rounds. The sums are of one size at any depth. */
static void check_layer(const hs_kernel *kernel, const layer *given, int round)
{
    const int count = given->image.rank - 2;
    hs_window_attrs attrs = {.activation = random_activation(), .groups = 1};
    hs_shape filters = {count + 2, {given->filters, given->image.dims[count + 1]}};

    attrs.size.count = attrs.strides.count = attrs.dilations.count = count;
    attrs.pads_before.count = attrs.pads_after.count = count;
    for (int i = 0; i < count; i++) {
        filters.dims[2 + i] = attrs.size.at[i] = given->size;
        attrs.strides.at[i] = given->stride;
        attrs.dilations.at[i] = given->dilation;
        attrs.pads_before.at[i] = given->pad;
        attrs.pads_after.at[i] = given->pad + round % 2;
    }

    const hs_tensor image = noise(HS_F32, given->image);
    hs_tensor in[HS_EPILOGUE_INPUTS] = {image, noise(HS_F32, filters)};
    const size_t weights = hs_shape_count(&filters);
    float *x = image.data;

    for (size_t i = 0; i < weights; i++)
        ((float *)in[HS_WEIGHTS_INPUT].data)[i] *= sqrtf(200 * (float)given->filters / (float)weights);
    if (round % 3 == 2)
        x[hs_random_below(hs_shape_count(&given->image))] = round % 2 ? NAN : INFINITY;
    if (round % 4 > 0)
        in[HS_BIAS_INPUT] = noise(HS_F32, SHAPE(given->filters));
    if (round % 4 > 1)
        in[HS_RESIDUAL_INPUT] = noise(HS_F32, result_of(&hs_op_conv, &attrs, in, 2).shape);
    check(kernel, &hs_op_conv, &attrs, in, HS_EPILOGUE_INPUTS, HS_BIT(HS_WEIGHTS_INPUT), 2e-5);
}

static void check_layers(const hs_kernel *kernel, const layer *layers, size_t count)
{
    for (size_t round = 0; round < 2 * count + 1; round++)
        check_layer(kernel, &layers[round / 2 % count], (int)round);
}

START_TEST(winograd_along_one_axis)
{
    const layer layers[] = {
        {SHAPE(1, 401, 24), 33, 7, 1, 1, 3},    {SHAPE(2, 330, 32), 48, 3, 1, 5, 5},
        {SHAPE(1, 350, 17), 40, 11, 1, 3, 15},  {SHAPE(1, 900, 16), 64, 8, 2, 1, 0},
        {SHAPE(1, 26, 23, 9), 35, 5, 1, 1, 2},  {SHAPE(1, 50, 47, 3), 64, 7, 2, 1, 3},
        {SHAPE(1, 25, 24, 16), 32, 3, 1, 1, 1}, {SHAPE(1, 15, 5, 6, 16), 48, 3, 1, 1, 1},
    };

    check_layers(&hs_kernel_winograd_axis, layers, HS_COUNT_OF(layers));
}

START_TEST(dilated_winograd)
{
    const layer layers[] = {
        {SHAPE(1, 16, 15, 33), 35, 3, 1, 2, 2},
        {SHAPE(1, 12, 21, 32), 48, 3, 1, 3, 3},
        {SHAPE(2, 16, 14, 40), 32, 3, 1, 4, 4},
    };

    check_layers(NULL, layers, HS_COUNT_OF(layers));
}

START_TEST(windows_that_are_mostly_pads)
{
    const layer layers[] = {
        {SHAPE(1, 10, 11, 70), 33, 3, 1, 12, 12}, {SHAPE(2, 9, 7, 48), 70, 3, 1, 6, 6},
        {SHAPE(1, 2, 2, 530), 20, 3, 1, 1, 1},    {SHAPE(3, 3, 3, 64), 17, 5, 2, 1, 2},
        {SHAPE(1, 30, 100), 5, 3, 1, 40, 40},     {SHAPE(1, 2, 3, 2, 65), 16, 3, 1, 1, 1},
    };

    check_layers(&hs_kernel_tapwise, layers, HS_COUNT_OF(layers));
}

START_TEST(images_of_several_bands)
{
    const layer layers[] = {
        {SHAPE(1, 150, 131, 5), 6, 3, 2, 1, 1},
        {SHAPE(2, 61, 90, 12), 3, 2, 1, 2, 1},
        {SHAPE(1, 9000, 7), 5, 4, 3, 1, 2},
    };

    check_layers(&hs_kernel_conv, layers, HS_COUNT_OF(layers));
}

Suite *hs_convolution_suite(void)
{
    return HS_SUITE("convolutions", winograd_along_one_axis, dilated_winograd, windows_that_are_mostly_pads,
                    images_of_several_bands);
}
