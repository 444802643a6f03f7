/* peak.h - measures the most that one core can do. */
#ifndef HS_KERNELS_PEAK_H
#define HS_KERNELS_PEAK_H

#include "hotshape/base.h"

enum {
    HS_PEAK_SIZES = 15
};

/* What has been measured so far. It starts zeroed. */
typedef struct hs_peak {
    double multiply_adds_per_ns;
    double bytes_per_ns[HS_PEAK_SIZES]; /* each for twice as much memory as the one before */
} hs_peak;

double hs_peak_multiply_adds_per_ns(hs_peak *peak, bool of_bytes);
/* Reading the same `bytes` again and again, from whichever cache holds them. */
double hs_peak_bytes_per_ns(hs_peak *peak, double bytes);

typedef struct hs_peak_loops {
    /* Each gives a number that depends on all its work. */
    float (*multiply)(size_t multiply_adds, float factor);
    uint32_t (*read)(size_t bytes, const void *data); /* whole kibibytes */
} hs_peak_loops;

#endif
