#include "engine/ops/regions.h"

#include <inttypes.h>
#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/window.h"

enum {
    BOXES_INPUT = 1,
    IMAGES_INPUT
};

/* Geometry. Counts of samples and bounds of bins are worked out in floats, as ONNX Runtime rounds them. */

static hs_bin_side sample_side(const hs_region_attrs *attrs, float low, float high, int64_t bin, int64_t bins,
                               int64_t size)
{
    const float shift = attrs->half_pixel ? 0.5f : 0, start = low - shift, extent = high - shift - start;
    const float length = (attrs->half_pixel ? extent : fmaxf(extent, 1)) / (float)bins;
    const double count = attrs->samples > 0 ? (double)attrs->samples : ceilf(length);
    hs_bin_side side = {.size = size};

    if (!isfinite(start) || !isfinite(length) || count < 1)
        return side;
    side.count = count;
    side.step = length / count;
    side.start = start + (double)bin * length + side.step / 2;
    side.end = size > 0 ? hs_bounded_index(count) : 0;
    if (attrs->samples == 0) { /* a huge box has any number of them, but few near the image */
        side.first = HS_MAX(hs_bounded_index(floor((-1 - side.start) / side.step)), 0);
        side.end = HS_MIN(side.end, hs_bounded_index(ceil(((double)size - side.start) / side.step)) + 1);
    }
    return side;
}

static int64_t within(float bound, int64_t size)
{
    return HS_MIN(HS_MAX(hs_bounded_index(bound), 0), size);
}

/* Here the samples are the pixels themselves. */
static hs_bin_side pixel_side(float low, float high, int64_t bin, int64_t bins, int64_t size)
{
    const float start = roundf(low), length = fmaxf(roundf(high) - start + 1, 1) / (float)bins;

    return (hs_bin_side){.first = within(start + floorf((float)bin * length), size),
                         .end = within(start + ceilf((float)(bin + 1) * length), size),
                         .size = size};
}

/* `axis` is 0 for rows and 1 for columns. */
static hs_bin_side find_side(const hs_call *call, size_t box, int axis, int64_t bin)
{
    const hs_region_attrs *attrs = call->attrs;
    const hs_tensor *boxes = &call->in[BOXES_INPUT];
    const size_t at = 4 * box + 1 - (size_t)axis;
    const float low = (float)hs_load_real(boxes->dtype, boxes->data, at) * attrs->scale;
    const float high = (float)hs_load_real(boxes->dtype, boxes->data, at + 2) * attrs->scale;
    const int64_t bins = call->out[0].shape.dims[1 + axis], size = call->in[0].shape.dims[1 + axis];

    return attrs->pooling == HS_MAX_OF_PIXELS ? pixel_side(low, high, bin, bins, size)
                                              : sample_side(attrs, low, high, bin, bins, size);
}

hs_bin hs_region_bin(const hs_call *call, size_t index)
{
    const hs_region_attrs *attrs = call->attrs;
    const hs_tensor *images = &call->in[IMAGES_INPUT];
    const int64_t row = (int64_t)index / attrs->width;
    const size_t box = (size_t)(row / attrs->height);

    return (hs_bin){.image = hs_load_int(images->dtype, images->data, box),
                    .rows = find_side(call, box, 0, row % attrs->height),
                    .columns = find_side(call, box, 1, (int64_t)index % attrs->width)};
}

static bool find_neighbours(const hs_bin_side *side, int64_t sample, int64_t pixels[2], double weights[2])
{
    const double at = side->start + (double)sample * side->step;

    if (at < -1 || at > (double)side->size)
        return false;

    const double inside = HS_MIN(HS_MAX(at, 0), (double)(side->size - 1));

    pixels[0] = (int64_t)inside;
    pixels[1] = HS_MIN(pixels[0] + 1, side->size - 1);
    weights[1] = inside - (double)pixels[0];
    weights[0] = 1 - weights[1];
    return true;
}

bool hs_bin_sample(const hs_bin *bin, int64_t row, int64_t column, int64_t pixels[HS_CORNERS],
                   double weights[HS_CORNERS])
{
    int64_t rows[2], columns[2];
    double down[2], across[2];

    if (!find_neighbours(&bin->rows, row, rows, down) ||
        !find_neighbours(&bin->columns, column, columns, across))
        return false;
    for (int i = 0; i < HS_CORNERS; i++) {
        pixels[i] = (bin->image * bin->rows.size + rows[i / 2]) * bin->columns.size + columns[i % 2];
        weights[i] = down[i / 2] * across[i % 2];
    }
    return true;
}

/* The reference kernel */

hs_status hs_region_check_images(const hs_call *call, hs_error *err)
{
    const hs_tensor *images = &call->in[IMAGES_INPUT];
    const int64_t batch = call->in[0].shape.dims[0];

    for (size_t box = 0; box < (size_t)images->shape.dims[0]; box++) {
        const int64_t image = hs_load_int(images->dtype, images->data, box);

        if (image < 0 || image >= batch)
            return hs_fail(err, HS_INVALID,
                           "box %zu is for image %" PRId64 ", which is out of range for a batch of %" PRId64,
                           box, image, batch);
    }
    return HS_OK;
}

static double load_pixel(const hs_tensor *x, int64_t pixel, size_t channel)
{
    return hs_load_real(x->dtype, x->data, (size_t)(pixel * x->shape.dims[3]) + channel);
}

static double pool_pixels(const hs_tensor *x, const hs_bin *bin, size_t channel)
{
    double most = bin->rows.first < bin->rows.end && bin->columns.first < bin->columns.end ? -INFINITY : 0;

    for (int64_t row = bin->rows.first; row < bin->rows.end; row++)
        for (int64_t column = bin->columns.first; column < bin->columns.end; column++)
            most = fmax(most, load_pixel(x, (bin->image * bin->rows.size + row) * bin->columns.size + column,
                                         channel));
    return most;
}

static double pool_samples(const hs_call *call, const hs_bin *bin, size_t channel)
{
    const double count = HS_MAX(bin->rows.count * bin->columns.count, 1);
    double sum = 0, most = -INFINITY, on_image = 0, weights[HS_CORNERS];
    int64_t pixels[HS_CORNERS];

    for (int64_t row = bin->rows.first; row < bin->rows.end && !hs_team_cancelled(&call->team); row++) {
        for (int64_t column = bin->columns.first; column < bin->columns.end; column++) {
            if (!hs_bin_sample(bin, row, column, pixels, weights))
                continue;
            on_image++;
            for (int i = 0; i < HS_CORNERS; i++) {
                const double term = weights[i] * load_pixel(&call->in[0], pixels[i], channel);

                sum += term;
                most = fmax(most, term);
            }
        }
    }
    if (((const hs_region_attrs *)call->attrs)->pooling == HS_MEAN_OF_SAMPLES)
        return sum / count;
    return on_image < count ? fmax(most, 0) : most;
}

static void region_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const bool whole_pixels = ((const hs_region_attrs *)call->attrs)->pooling == HS_MAX_OF_PIXELS;
    const size_t channels = (size_t)x->shape.dims[3];

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const hs_bin bin = hs_region_bin(call, i);

        for (size_t channel = 0; channel < channels && !hs_team_cancelled(&call->team); channel++)
            hs_store_real(x->dtype, call->out[0].data, i * channels + channel,
                          whole_pixels ? pool_pixels(x, &bin, channel) : pool_samples(call, &bin, channel));
    }
}

/* At worst. */
static double region_terms(const hs_call *call)
{
    const double samples = (double)((const hs_region_attrs *)call->attrs)->samples;

    return HS_CORNERS * (samples > 0 ? samples * samples : (double)hs_span(&call->in[0].shape, 1, 3));
}

static hs_status region_run(const hs_call *call, hs_error *err)
{
    const hs_shape *y = &call->out[0].shape;
    const double usual_terms = 16;

    HS_TRY(hs_region_check_images(call, err));
    return hs_run_items(call, hs_span(y, 0, 3), usual_terms * (double)y->dims[3], region_range);
}

static hs_status check_image(const hs_shape *x, hs_error *err)
{
    if (x->rank != 4)
        return hs_fail(err, HS_INVALID,
                       "the input has shape %s; it must have a batch, channels and 2 spatial axes",
                       hs_shape_text(x).text);
    return HS_OK;
}

static hs_status region_infer(const hs_call *call, hs_error *err)
{
    const int most_samples = 1024;
    const hs_region_attrs *attrs = call->attrs;
    const hs_shape *x = &call->in[0].shape, *boxes = &call->in[BOXES_INPUT].shape,
                   *images = &call->in[IMAGES_INPUT].shape;

    HS_TRY(check_image(x, err));
    if (images->rank != 1 || !hs_shape_equal(boxes, &(hs_shape){2, {images->dims[0], 4}}))
        return hs_fail(err, HS_INVALID,
                       "the boxes have shape %s and their images' indices %s; they must be [n,4] and [n]",
                       hs_shape_text(boxes).text, hs_shape_text(images).text);
    if (attrs->height < 1 || attrs->width < 1)
        return hs_fail(err, HS_INVALID, "the output's height and width must be at least 1");
    if (attrs->samples < 0 || attrs->samples > most_samples)
        return hs_fail(err, HS_INVALID, "the sampling ratio is %" PRId64 "; it must be from 0 to %d",
                       attrs->samples, most_samples);
    call->out[0].shape = (hs_shape){4, {boxes->dims[0], attrs->height, attrs->width, x->dims[3]}};
    return HS_OK;
}

static hs_value *channels_first_expand(hs_builder *b, const hs_node *node, int output)
{
    (void)output;
    if (!hs_builder_check(b, check_image(&node->inputs[0]->shape, b->err)))
        return NULL;
    return hs_emit_channels_first(b, hs_emit(b, &hs_op_region_pool, node->attrs,
                                             hs_emit_channels_last(b, node->inputs[0]),
                                             node->inputs[BOXES_INPUT], node->inputs[IMAGES_INPUT]));
}

#define REGION_POOL                                                                                          \
    .name = "RegionPool", .inputs = {.min = 3, .max = 3, .indexes = HS_BIT(IMAGES_INPUT)},                   \
    .dtypes = HS_FLOATS,                                                                                     \
    HS_ATTRS(hs_region_attrs, HS_ATTR(INT, hs_region_attrs, pooling), HS_ATTR(INT, hs_region_attrs, height), \
             HS_ATTR(INT, hs_region_attrs, width), HS_ATTR(INT, hs_region_attrs, samples),                   \
             HS_ATTR(FLOAT, hs_region_attrs, scale), HS_ATTR(FLAG, hs_region_attrs, half_pixel))

const hs_op hs_op_region_pool = {REGION_POOL, .infer = region_infer, .run = region_run,
                                 .terms_per_element = region_terms};
const hs_op hs_op_region_pool_channels_first = {REGION_POOL, .expand = channels_first_expand};
