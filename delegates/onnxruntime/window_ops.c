/* window_ops.c - convolution and pooling. ONNX has them channels-first, so each gets a transpose on either
 * side, and ONNX Runtime cancels those between neighbours. */
#include <stdlib.h>
#include <string.h>

#include "delegates/onnxruntime/translate.h"

typedef struct window {
    int count; /* of spatial axes */
    int64_t size[HS_MAX_RANK], strides[HS_MAX_RANK], dilations[HS_MAX_RANK];
    int64_t pads[2 * HS_MAX_RANK]; /* `count` before, then as many after */
} window;

#define STEPS(win)                                                                                           \
    HS_ORT_INTS("kernel_shape", (win).size, (win).count), HS_ORT_INTS("strides", (win).strides, (win).count)
#define DILATIONS(win) HS_ORT_INTS("dilations", (win).dilations, (win).count)
#define PADS(win) HS_ORT_INTS("pads", (win).pads, 2 * (win).count)

static window window_of(const hs_ort_translator *t)
{
    window win = {0};

    win.count = t->host->ints_attr(t->node, "size", win.size);
    t->host->ints_attr(t->node, "strides", win.strides);
    t->host->ints_attr(t->node, "dilations", win.dilations);
    t->host->ints_attr(t->node, "pads_before", win.pads);
    t->host->ints_attr(t->node, "pads_after", win.pads + win.count);
    return win;
}

/* From the first tap of the first window to just past the last tap of the last. */
static int64_t reach(const window *win, int axis, int64_t windows)
{
    return (windows - 1) * win->strides[axis] + (win->size[axis] - 1) * win->dilations[axis] + 1;
}

static int channels_first(hs_ort_writer *w, int x, const window *win)
{
    return hs_ort_transpose(w, x, (const int64_t[]){0, win->count + 1, 1, 2, 3}, win->count + 2);
}

static int channels_last(hs_ort_writer *w, int x, const window *win)
{
    int64_t perm[] = {0, 2, 3, 4, 1};

    perm[win->count + 1] = 1;
    return hs_ort_transpose(w, x, perm, win->count + 2);
}

/* Pads the spatial axes of a channels-first image with zeros, or crops them where a pad is negative. */
static int pad_image(hs_ort_writer *w, int x, const int64_t *spatial_pads, int count)
{
    int64_t pads[2 * HS_MAX_RANK] = {0};

    for (int i = 0; i < count; i++) {
        pads[2 + i] = spatial_pads[i];
        pads[count + 4 + i] = spatial_pads[count + i];
    }
    return hs_ort_emit(w, "Pad", x, hs_ort_vector(w, pads, 2 * count + 4));
}

static int spell_conv(hs_ort_translator *t, const char *op)
{
    const window win = window_of(t);
    const int y = hs_ort_emit_with(
        t->w, op,
        HS_ORT_ATTRS(STEPS(win), DILATIONS(win), PADS(win), {"group", t->host->int_attr(t->node, "groups")}),
        channels_first(t->w, hs_ort_operand(t, 0), &win), hs_ort_operand(t, 1), hs_ort_operand(t, 2));

    return hs_ort_finish(t, channels_last(t->w, y, &win));
}

/* Providers disagree about ceil_mode, so what a last window hangs over becomes pads that do not count. */
static int spell_pool(hs_ort_translator *t, const char *op)
{
    const hs_shape *from = hs_ort_operand_shape(t, 0), *to = hs_ort_result_shape(t);
    const bool averages = strcmp(op, "AveragePool") == 0;
    window win = window_of(t);
    int x = channels_first(t->w, hs_ort_operand(t, 0), &win);
    int64_t counted[2 * HS_MAX_RANK] = {0};

    if (averages && t->host->int_attr(t->node, "count_pads")) {
        memcpy(counted, win.pads, sizeof counted);
        x = pad_image(t->w, x, counted, win.count);
    }
    for (int i = 0; i < win.count; i++) {
        const int64_t after =
            reach(&win, i, to->dims[1 + i]) - win.pads[i] - from->dims[1 + i] - counted[win.count + i];

        win.pads[i] -= counted[i];
        win.pads[win.count + i] = after > 0 ? after : 0;
        if (win.pads[i] >= win.size[i] || after >= win.size[i])
            return hs_ort_fail(t->w, HS_UNSUPPORTED, "it takes no pad as long as the window");
        if (averages && win.dilations[i] > 1)
            return hs_ort_fail(t->w, HS_UNSUPPORTED, "it takes no dilated average");
    }
    x = averages ? hs_ort_emit_with(t->w, op, HS_ORT_ATTRS(STEPS(win), PADS(win)), x)
                 : hs_ort_emit_with(t->w, op, HS_ORT_ATTRS(STEPS(win), DILATIONS(win), PADS(win)), x);
    return channels_last(t->w, x, &win);
}

/* [taps, 1, size...], with a 1 where each tap falls. */
static int tap_places(hs_ort_writer *w, const window *win, int64_t taps)
{
    hs_shape shape = {win->count + 2, {taps, 1}};
    float *places = calloc((size_t)(taps * taps), sizeof *places);

    if (!places)
        return hs_ort_fail(w, HS_NO_MEMORY, "out of memory");
    memcpy(shape.dims + 2, win->size, (size_t)win->count * sizeof *win->size);
    for (int64_t tap = 0; tap < taps; tap++)
        places[tap * taps + tap] = 1;

    const int tensor = hs_ort_constant(w, HS_F32, &shape, places, (size_t)(taps * taps) * sizeof *places);

    free(places);
    return tensor;
}

/* Few providers have Col2Im. So each channel is an image of its own, whose channels are the taps, and a
 * transposed convolution puts them in their places. */
static int spell_overlap_add(hs_ort_translator *t, const char *op)
{
    const int64_t most_taps = 256;
    hs_ort_writer *w = t->w;
    const hs_shape *from = hs_ort_operand_shape(t, 0), *to = hs_ort_result_shape(t);
    window win = window_of(t);
    const int last = win.count + 1, bias = hs_ort_operand(t, 2);
    const int64_t batch = to->dims[0], channels = to->dims[last], taps = from->dims[last] / channels,
                  groups = t->host->int_attr(t->node, "groups");
    hs_shape images = {from->rank, {batch * channels, taps}}, result = {from->rank, {batch, channels}};

    (void)op;
    if (taps > most_taps)
        return hs_ort_fail(w, HS_UNSUPPORTED, "it takes no window of over 256 taps");
    for (int i = 0; i < win.count; i++) {
        images.dims[2 + i] = from->dims[1 + i];
        result.dims[2 + i] = to->dims[1 + i];
        win.pads[win.count + i] = to->dims[1 + i] + win.pads[i] - reach(&win, i, from->dims[1 + i]);
        win.pads[i] = -win.pads[i];
    }

    int x =
        hs_ort_reshape(w, hs_ort_operand(t, 0),
                       &(hs_shape){5, {batch, hs_ort_span(from, 1, last), groups, taps, channels / groups}});

    x = hs_ort_reshape(w, hs_ort_transpose(w, x, (const int64_t[]){0, 2, 4, 3, 1}, 5), &images);
    x = hs_ort_emit_with(w, "ConvTranspose", HS_ORT_ATTRS(STEPS(win), DILATIONS(win)), x,
                         tap_places(w, &win, taps));
    x = channels_last(w, hs_ort_reshape(w, pad_image(w, x, win.pads, win.count), &result), &win);
    return hs_ort_finish(t, bias ? hs_ort_emit(w, "Add", x, bias) : x);
}

const hs_ort_op hs_ort_window_ops[] = {
    {" Conv ", HS_ORT_FLOAT, spell_conv},
    {" MaxPool AveragePool ", HS_ORT_FLOAT, spell_pool},
    {" OverlapAdd ", HS_ORT_FLOAT, spell_overlap_add},
    {0},
};
