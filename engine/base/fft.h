/* fft.h - the fast Fourier transform of any length, in doubles.
 *
 * A length whose prime factors are small is done in one pass for each. Any other is written as a convolution
 * (Bluestein's method), which is done with transforms of a power of two.
 *
 * Threads: the tables do not change once they are filled; each thread brings its own work space. */
#ifndef HS_BASE_FFT_H
#define HS_BASE_FFT_H

#include "engine/base/parallel.h"

typedef struct hs_complex {
    double re, im;
} hs_complex;

enum {
    HS_LONGEST_FFT = 1 << 28
};

typedef struct hs_fft {
    size_t length, padded;        /* what is asked for, and what the passes run on */
    size_t table_size, work_size; /* in complex numbers */
    hs_complex *tables;           /* set by the caller */
    const hs_team *team;          /* set by the caller; if it is cancelled, the results mean nothing */
} hs_fft;

/* Plans a transform of a length from 1 to HS_LONGEST_FFT. */
hs_fft hs_fft_plan(size_t length);
void hs_fft_fill_tables(const hs_fft *fft, hs_complex *work);
/* Transforms the signal at the start of `work` forwards. The result is somewhere in `work`. */
const hs_complex *hs_fft_run(const hs_fft *fft, hs_complex *work);

#endif
