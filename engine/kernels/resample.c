/* resample.c - finds the taps that Pillow or OpenCV would use, and drives the loops.
 *
 * Pillow resizes the upright image, one axis at a time, and rounds to bytes in between. Here the same two
 * passes run on the image as it is stored, so a large photo is never turned. */
#include <math.h>

#include "engine/base/block.h"
#include "engine/base/zone.h"
#include "engine/kernels/isa.h"
#include "engine/kernels/resample_isa.h"

typedef struct resizer {
    const hs_resizing *how;
    hs_upright view;
    hs_team team;
    hs_zone zone;
    hs_error *err;
} resizer;

/* Pillow's taps */

static const double supports[] = {[HS_FILTER_LANCZOS] = 3,
                                  [HS_FILTER_BILINEAR] = 1,
                                  [HS_FILTER_BICUBIC] = 2,
                                  [HS_FILTER_BOX] = 0.5,
                                  [HS_FILTER_HAMMING] = 1};

static double sinc(double x)
{
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static double weigh(hs_filter filter, double x)
{
    const double distance = fabs(x);

    if (filter == HS_FILTER_BOX)
        return x > -0.5 && x <= 0.5;
    if (distance >= supports[filter])
        return 0;
    if (filter == HS_FILTER_BILINEAR)
        return 1 - distance;
    if (filter == HS_FILTER_LANCZOS)
        return sinc(x) * sinc(x / 3);
    if (filter == HS_FILTER_HAMMING)
        return x == 0 ? 1 : sinc(distance) * (0.54F + 0.46F * cos(distance * M_PI));
    return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                        : (((distance - 5) * distance + 8) * distance - 4) * -0.5;
}

/* One axis of the upright image. */
typedef struct axis {
    hs_filter filter;
    size_t in;
    double scale, stretch; /* the filter is stretched only to shrink */
    bool is_mirrored;
    double *values; /* room for one pixel's weights */
} axis;

static hs_taps find_taps(const axis *a, double centre, int32_t *weights)
{
    const double radius = supports[a->filter] * a->stretch, shrink = 1 / a->stretch;
    const size_t first = (size_t)fmax(a->filter == HS_FILTER_NEAREST ? centre : centre - radius + 0.5, 0);
    const size_t end = a->filter == HS_FILTER_NEAREST ? first + 1 : (size_t)(centre + radius + 0.5);
    hs_taps taps = {.first = HS_MIN(first, a->in - 1), .weights = weights};
    double total = 0;

    taps.count = HS_MIN(end, a->in) - taps.first;
    for (size_t i = 0; i < taps.count; i++)
        total += a->values[i] = a->filter == HS_FILTER_NEAREST
                                    ? 1
                                    : weigh(a->filter, ((double)(taps.first + i) - centre + 0.5) * shrink);
    for (size_t i = 0; i < taps.count && total != 0; i++) {
        const double weight = a->values[i] / total * (1 << HS_PILLOW_WEIGHT_BITS);
        int32_t *copies = weights + (a->is_mirrored ? taps.count - 1 - i : i) * HS_PIXEL_BYTES;

        for (int channel = 0; channel < HS_PIXEL_BYTES; channel++)
            copies[channel] = (int32_t)(weight + (weight < 0 ? -0.5 : 0.5));
    }
    if (a->is_mirrored)
        taps.first = a->in - taps.first - taps.count;
    return taps;
}

/* In the order in which the window's pixels are stored. NULL if there is no memory. */
static hs_taps *list_taps(resizer *r, int which)
{
    const size_t start = r->how->start[which], count = r->how->count[which];
    axis a = {.in = r->view.size[which], .is_mirrored = r->view.steps[which] < 0};

    a.filter = a.in == r->how->size[which] ? HS_FILTER_NEAREST : r->how->filter;
    a.scale = (double)a.in / (double)r->how->size[which];
    a.stretch = fmax(a.scale, 1);

    const size_t span = hs_round_up(2 * (size_t)ceil(supports[a.filter] * a.stretch) + 1, HS_TAP_MULTIPLE);
    hs_taps *taps = hs_zone_new(&r->zone, hs_taps, count);
    int32_t *weights = hs_zone_new(&r->zone, int32_t, count * span * HS_PIXEL_BYTES);
    double running =
        a.scale / 2; /* for the nearest pixel Pillow adds the steps up, and so rounds differently */

    if (!(a.values = hs_zone_new(&r->zone, double, span)) || !taps || !weights)
        return NULL;
    for (size_t i = 0; i < start && a.filter == HS_FILTER_NEAREST; i++)
        running += a.scale;
    for (size_t i = 0; i < count; i++) {
        const double centre = a.filter == HS_FILTER_NEAREST ? running : ((double)(start + i) + 0.5) * a.scale;

        taps[a.is_mirrored ? count - 1 - i : i] = find_taps(&a, centre, weights + i * span * HS_PIXEL_BYTES);
        running += a.scale;
    }
    return taps;
}

/* Pillow's passes. Each makes all of `to`, from the row or column `skipped` of `from` onwards. */

static uint8_t *pixel_at(const hs_image *image, size_t x, size_t y)
{
    return image->pixels + (y * image->width + x) * HS_PIXEL_BYTES;
}

static void pass_across(const resizer *r, const hs_taps *taps, const hs_image *from, size_t skipped,
                        const hs_image *to)
{
    for (size_t y = 0; y < to->height && !hs_team_cancelled(&r->team); y += HS_ROWS_ACROSS) {
        const uint8_t *rows[HS_ROWS_ACROSS];
        uint8_t *made[HS_ROWS_ACROSS];

        for (size_t i = 0; i < HS_ROWS_ACROSS; i++) {
            rows[i] = pixel_at(from, 0, skipped + HS_MIN(y + i, to->height - 1));
            made[i] = pixel_at(to, 0, HS_MIN(y + i, to->height - 1));
        }
        hs_isa_current()->resample->across(taps, to->width, rows, made);
    }
}

static void pass_down(const resizer *r, const hs_taps *taps, const hs_image *from, size_t skipped,
                      const hs_image *to)
{
    for (size_t y = 0; y < to->height && !hs_team_cancelled(&r->team); y++)
        hs_isa_current()->resample->down(&taps[y], to->width * HS_PIXEL_BYTES,
                                         pixel_at(from, skipped, taps[y].first), from->width * HS_PIXEL_BYTES,
                                         pixel_at(to, 0, y));
}

/* Gives the number of pixels that the taps read, and counts them from the first. */
static size_t rebase(hs_taps *taps, size_t count, size_t *out_first)
{
    size_t end = 0;

    *out_first = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        *out_first = HS_MIN(*out_first, taps[i].first);
        end = HS_MAX(end, taps[i].first + taps[i].count);
    }
    for (size_t i = 0; i < count; i++)
        taps[i].first -= *out_first;
    return end - *out_first;
}

static hs_status resize_as_pillow(resizer *r, const hs_image *image, hs_image *out)
{
    const size_t *in = r->view.size;
    const ptrdiff_t lost[] = {(ptrdiff_t)in[HS_X] - (ptrdiff_t)r->how->size[HS_X],
                              (ptrdiff_t)in[HS_Y] - (ptrdiff_t)r->how->size[HS_Y]};
    /* Pillow 13 starts downwards if the image loses over twice as many rows as columns. */
    const int first = lost[HS_Y] > 0 && lost[HS_Y] > 2 * lost[HS_X] ? HS_Y : HS_X;
    const int stored_x = image->orientation >= 5 ? HS_Y : HS_X;
    const bool starts_across = first == stored_x;
    hs_taps *earlier = list_taps(r, first), *later = list_taps(r, !first);
    size_t skipped;

    *out = (hs_image){.width = r->how->count[stored_x],
                      .height = r->how->count[!stored_x],
                      .orientation = image->orientation};
    if (!earlier || !later)
        return hs_out_of_memory(r->err);
    HS_TRY(hs_image_allocate(out, r->err));

    hs_image between = {.width = out->width, .height = out->height};

    *(starts_across ? &between.height : &between.width) = rebase(later, r->how->count[!first], &skipped);
    HS_TRY(hs_image_allocate(&between, r->err));
    (starts_across ? pass_across : pass_down)(r, earlier, image, skipped, &between);
    (starts_across ? pass_down : pass_across)(r, later, &between, 0, out);
    hs_image_free(&between);
    return HS_OK;
}

/* OpenCV */

static hs_tap_pair find_pair(const resizer *r, int which, size_t index)
{
    const float last = (float)r->view.size[which] - 1, one = 1 << HS_OPENCV_WEIGHT_BITS;
    const double scale = 1 / ((double)r->how->size[which] / (double)r->view.size[which]);
    const float place = (float)(((double)(r->how->start[which] + index) + 0.5) * scale - 0.5),
                before = floorf(place);
    /* Past the top or the bottom it keeps both weights, for the same row. */
    const float share = which == HS_X && (before < 0 || before >= last) ? 0 : place - before;

    return (hs_tap_pair){.at = {(ptrdiff_t)fminf(fmaxf(before, 0), last) * r->view.steps[which],
                                (ptrdiff_t)fminf(before + 1, last) * r->view.steps[which]},
                         .weights = {(int32_t)lrintf((1 - share) * one), (int32_t)lrintf(share * one)}};
}

static hs_status resize_as_opencv(resizer *r, const hs_image *image, hs_image *out)
{
    const struct hs_resample_loops *loops = hs_isa_current()->resample;
    const size_t width = r->how->count[HS_X], row_length = width * HS_PIXEL_BYTES + HS_MOST_LANES;
    hs_tap_pair *columns = hs_zone_new(&r->zone, hs_tap_pair, width);
    int32_t *rows = hs_zone_new(&r->zone, int32_t, 2 * row_length);

    *out = (hs_image){.width = width, .height = r->how->count[HS_Y], .orientation = 1};
    if (!columns || !rows)
        return hs_out_of_memory(r->err);
    HS_TRY(hs_image_allocate(out, r->err));
    for (size_t x = 0; x < width; x++)
        columns[x] = find_pair(r, HS_X, x);
    for (size_t y = 0; y < out->height && !hs_team_cancelled(&r->team); y++) {
        const hs_tap_pair pair = find_pair(r, HS_Y, y);

        for (size_t i = 0; i < 2; i++)
            loops->pairs_across(columns, width, image->pixels + r->view.origin + pair.at[i],
                                rows + i * row_length);
        loops->pair_down(&pair, width * HS_PIXEL_BYTES, (const int32_t *[]){rows, rows + row_length},
                         pixel_at(out, 0, y));
    }
    return HS_OK;
}

hs_status hs_image_resize(const hs_image *image, const hs_resizing *how, const atomic_bool *cancel,
                          hs_image *out, hs_error *err)
{
    resizer r = {.how = how, .view = hs_image_upright(image), .team.cancel = cancel, .err = err};
    const hs_status status =
        (how->filter == HS_FILTER_OPENCV ? resize_as_opencv : resize_as_pillow)(&r, image, out);

    hs_zone_free(&r.zone);
    return status == HS_OK && hs_team_cancelled(&r.team)
               ? hs_fail(err, HS_CANCELLED, "the request was cancelled")
               : status;
}
