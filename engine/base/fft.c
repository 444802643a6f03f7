#include "engine/base/fft.h"

#include <math.h>
#include <string.h>

enum {
    LARGEST_RADIX = 13
};

static hs_complex add(hs_complex a, hs_complex b)
{
    return (hs_complex){.re = a.re + b.re, .im = a.im + b.im};
}

static hs_complex subtract(hs_complex a, hs_complex b)
{
    return (hs_complex){.re = a.re - b.re, .im = a.im - b.im};
}

static hs_complex multiply(hs_complex a, hs_complex b)
{
    return (hs_complex){.re = a.re * b.re - a.im * b.im, .im = a.re * b.im + a.im * b.re};
}

static hs_complex conjugate(hs_complex a)
{
    return (hs_complex){.re = a.re, .im = -a.im};
}

/* e^(-2 pi i part / whole) */
static hs_complex turn(size_t part, size_t whole)
{
    const double angle = -2 * M_PI * (double)part / (double)whole;

    return (hs_complex){.re = cos(angle), .im = sin(angle)};
}

/* The radix of the next pass over `length`, or 0 if none divides it. */
static size_t radix_for(size_t length)
{
    for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

hs_fft hs_fft_plan(size_t length)
{
    size_t rest = length, padded = 1;

    while (radix_for(rest))
        rest /= radix_for(rest);
    if (rest == 1)
        return (hs_fft){.length = length, .padded = length, .table_size = length, .work_size = 2 * length};
    while (padded < 2 * length)
        padded *= 2;
    return (hs_fft){
        .length = length, .padded = padded, .table_size = 2 * padded + length, .work_size = 2 * padded};
}

/* Passes. Stockham's order goes back and forth between two buffers, and needs no reordering at the end. */

/* One small transform, from elements `apart` in x to elements `stride` apart in y, each turned by a further
 * `twist` steps of the table. */
static void butterfly(const hs_fft *fft, size_t radix, const hs_complex *x, size_t apart, hs_complex *y,
                      size_t stride, size_t twist)
{
    const hs_complex *turns = fft->tables;

    if (radix == 2) {
        y[0] = add(x[0], x[apart]);
        y[stride] = multiply(subtract(x[0], x[apart]), turns[twist]);
        return;
    }
    for (size_t k = 0; k < radix; k++) {
        hs_complex sum = x[0];

        for (size_t j = 1, phase = 0; j < radix; j++) {
            phase += phase + k < radix ? k : k - radix;
            sum = add(sum, multiply(x[j * apart], turns[phase * apart]));
        }
        y[k * stride] = multiply(sum, turns[k * twist]);
    }
}

/* Transforms `x`, with `y` to spare. Returns the one that holds the result. */
static hs_complex *run_passes(const hs_fft *fft, hs_complex *x, hs_complex *y)
{
    for (size_t stride = 1, radix; (radix = radix_for(fft->padded / stride)); stride *= radix) {
        const size_t apart = fft->padded / radix;
        hs_complex *const from = x;

        for (size_t group = 0; group < apart; group += stride)
            for (size_t i = 0; i < stride && !hs_team_cancelled(fft->team); i++)
                butterfly(fft, radix, x + group + i, apart, y + group * radix + i, stride, group);
        x = y;
        y = from;
    }
    return x;
}

/* The tables are the turns; then, for a convolution, the spectrum of its filter and the chirp. */

static void fill_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_fft *fft = context;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        fft->tables[i] = turn(i, fft->padded);
        if (fft->padded > fft->length && i < fft->length)
            fft->tables[2 * fft->padded + i] = turn(i * i % (2 * fft->length), 2 * fft->length);
    }
}

void hs_fft_fill_tables(const hs_fft *fft, hs_complex *work)
{
    hs_parallel_for(fft->team, fft->padded, 30, fill_range, fft);
    if (fft->padded == fft->length)
        return;

    const hs_complex *chirp = fft->tables + 2 * fft->padded;
    const hs_complex share = {.re = 1 / (double)fft->padded, .im = 0}; /* for the inverse transform */

    memset(work, 0, fft->padded * sizeof *work);
    for (size_t i = 0; i < fft->length; i++)
        work[i] = work[(fft->padded - i) % fft->padded] = multiply(conjugate(chirp[i]), share);
    memcpy(fft->tables + fft->padded, run_passes(fft, work, work + fft->padded), fft->padded * sizeof *work);
}

const hs_complex *hs_fft_run(const hs_fft *fft, hs_complex *work)
{
    if (fft->padded == fft->length)
        return run_passes(fft, work, work + fft->padded);

    const hs_complex *filter = fft->tables + fft->padded, *chirp = filter + fft->padded, *result;

    for (size_t i = 0; i < fft->padded; i++)
        work[i] = i < fft->length ? multiply(work[i], chirp[i]) : (hs_complex){0};
    result = run_passes(fft, work, work + fft->padded);
    /* An inverse transform is a forward one between two conjugations. */
    for (size_t i = 0; i < fft->padded; i++)
        work[i] = conjugate(multiply(result[i], filter[i]));
    result = run_passes(fft, work, work + fft->padded);
    for (size_t i = 0; i < fft->length; i++)
        work[i] = multiply(conjugate(result[i]), chirp[i]);
    return work;
}
