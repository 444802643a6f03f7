/* statistics.h - Triton's statistics extension. Any thread may call these. */
#ifndef HS_API_STATISTICS_H
#define HS_API_STATISTICS_H

#include "api/model_metadata.h"

enum {
    HS_MAX_BATCH_SIZES = 64, /* the most batch sizes that are counted separately */
};

typedef struct hs_duration {
    uint64_t count, ns;
} hs_duration;

/* `input` is the time spent decoding, `infer` running, and `output` encoding. */
typedef struct hs_compute_times {
    hs_duration input, infer, output;
} hs_compute_times;

/* The statistics of one model version. They start as {0}. */
typedef struct hs_statistics {
    uint64_t last_inference_ms; /* since 1970 */
    uint64_t rows, runs;
    hs_duration success, fail, queue;
    hs_compute_times compute;
    int batch_count;
    struct hs_batch_statistics {
        size_t rows;
        hs_compute_times compute;
    } batches[HS_MAX_BATCH_SIZES];
} hs_statistics;

/* Appends one item of "model_stats". */
void hs_statistics_write(hs_buffer *out, hs_model_id id, const hs_statistics *statistics,
                         size_t weight_bytes);

#endif
