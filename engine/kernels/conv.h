/* conv.h - what the FP32 convolution kernels share.
 *
 * An image is cut into bands along its outer axis, which is the first spatial axis that is not trivial. A
 * line is all that has one index on that axis: a row of a picture, or one frame of a signal. A band's input
 * is staged: copied with its pads into memory that stays in the cache, so that every window is alike. */
#ifndef HS_KERNELS_CONV_H
#define HS_KERNELS_CONV_H

#include "engine/kernels/gemm.h"
#include "engine/ops/window.h"

/* A Conv of activation(x * scale + shift), which is computed as x is staged. Kernel fusion makes this op from
 * a group of nodes, and it is never in a graph. */
extern const hs_op hs_op_preactivated_conv;

typedef struct hs_preactivated_conv {
    hs_window_attrs conv;
    hs_activation before;
} hs_preactivated_conv;

/* Both are optional, and have one element for each channel. The scale may have that for each image. */
enum {
    HS_CHANNEL_SCALE_INPUT = HS_EPILOGUE_INPUTS,
    HS_CHANNEL_SHIFT_INPUT,
    HS_PREACTIVATED_INPUTS
};

/* Whether the call is either op in FP32, with an activation that has a loop. */
bool hs_is_float_conv(const hs_call *call);

int hs_outer_axis(const hs_window *window);

static inline size_t hs_padded_size(const hs_window_axis *axis)
{
    return (size_t)(axis->before + axis->in + axis->after);
}

/* The floats in a staged line. */
size_t hs_line_floats(const hs_window *window);
/* How many staged lines make so many lines of the output. */
size_t hs_lines_read(const hs_window *window, size_t count);
/* The share of all windows' taps that are inside the image. */
double hs_share_inside(const hs_window *window);

typedef struct hs_band {
    size_t image, first, count; /* of its lines */
} hs_band;

/* Stages lines that are numbered from the start of the pads. Any beyond the pads are zeros too. */
void hs_stage_lines(const hs_call *call, const hs_window *window, hs_band lines, float *out);

/* Describes the GEMM whose rows are the windows of a staged batch, with pixels `x_pitch` floats apart. */
void hs_describe_conv(const hs_call *call, const hs_window *window, size_t x_pitch, hs_gemm *out);

/* Plans the GEMM for `count` lines of one image's output, on one thread. Gives the size of its scratch. The
 * layout of the weights does not depend on `count`. */
size_t hs_plan_band(const hs_call *call, const hs_window *window, unsigned constants, size_t count,
                    hs_gemm *out);
/* Computes some lines of the output on this thread, from their staged input. */
void hs_convolve_band(const hs_call *call, const hs_window *window, unsigned constants, hs_band band,
                      const float *staged, void *scratch);

#endif
