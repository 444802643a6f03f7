/* peak.c - prints how many billion floating-point operations one core does in a second, at best. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum {
    CHAINS = 12, /* enough to hide the latency of a multiply-add */
    STEPS = 200000,
    TRIES = 400
};

static volatile float source = 0.5f, sink;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double try_once(void)
{
    const vector factor = source + (vector){0};
    const double start = now();
    vector sums[CHAINS];

    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = source + (vector){0};
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 16
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = sums[chain] * factor + factor;
    }
    for (int chain = 0; chain < CHAINS; chain++)
        for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++)
            sink = sums[chain][lane];
    return 2e-9 * STEPS * CHAINS * VECTOR_BYTES / sizeof(float) / (now() - start);
}

int main(void)
{
    double best = 0;

    for (int i = 0; i < TRIES; i++) {
        const double rate = try_once();

        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best);
    return 0;
}
