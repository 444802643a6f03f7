/* winograd_axis_isa.h - the inner loops of Winograd's F(4, r) along one axis. A tile is four lines of the
 * output, and a chunk is up to r taps of the filter. The last of the r + 3 points is at infinity. The rules
 * at the top of isa.h apply to these loops too. */
#ifndef HS_KERNELS_WINOGRAD_AXIS_ISA_H
#define HS_KERNELS_WINOGRAD_AXIS_ISA_H

#include "engine/kernels/winograd_isa.h"

enum {
    HS_LEAST_CHUNK_TAPS = 2,
    HS_MOST_CHUNK_TAPS = 5,
};

/* For each of `count` tiles or panels, turns a few runs of floats into one for each point. */
typedef struct hs_axis_transform {
    const float *x;
    const size_t *x_at; /* of each one's first run */
    size_t x_step;      /* to its next run */
    size_t taps;        /* of a filter's chunk; the rest are zeros */
    size_t count, length;
    float *out;
    size_t out_step, point_stride;
} hs_axis_transform;

/* Where one row of the products goes: to a pixel in each of the tile's lines that exist. */
typedef struct hs_tile_pixels {
    size_t y_at, lines;
} hs_tile_pixels;

typedef struct hs_axis_output {
    const float *products; /* [points, `point_stride` apart][rows][channels] */
    size_t point_stride, rows, channels;
    const hs_tile_pixels *pixels; /* for each row */
    float *y;
    size_t y_step; /* to a tile's next line */
    hs_finish finish;
} hs_axis_output;

typedef struct hs_winograd_axis_loops {
    void (*transform_filters)(const hs_axis_transform *filters);
    void (*transform_input)(const hs_axis_transform *lines);
    /* Gives whether all the sums were finite. */
    bool (*transform_output)(const hs_axis_output *output);
} hs_winograd_axis_loops;

#endif
