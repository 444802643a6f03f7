#include "api/oip/statistics.h"

#include <inttypes.h>

static void write_duration(hs_buffer *out, const char *key, hs_duration duration, const char *after)
{
    hs_buffer_printf(out, "\"%s\":{\"count\":%" PRIu64 ",\"ns\":%" PRIu64 "}%s", key, duration.count,
                     duration.ns, after);
}

/* It ends the object. */
static void write_compute(hs_buffer *out, const hs_compute_times *times)
{
    write_duration(out, "compute_input", times->input, ",");
    write_duration(out, "compute_infer", times->infer, ",");
    write_duration(out, "compute_output", times->output, "}");
}

void hs_statistics_write(hs_buffer *out, hs_model_id id, const hs_statistics *statistics, size_t weight_bytes)
{
    hs_buffer_append_text(out, "{\"name\":");
    hs_json_write(out, json_string(id.name), 0);
    hs_buffer_printf(out,
                     ",\"version\":\"%s\",\"last_inference\":%" PRIu64 ",\"inference_count\":%" PRIu64
                     ",\"execution_count\":%" PRIu64 ",\"inference_stats\":{",
                     id.version, statistics->last_inference_ms, statistics->rows, statistics->runs);
    write_duration(out, "success", statistics->success, ",");
    write_duration(out, "fail", statistics->fail, ",");
    write_duration(out, "queue", statistics->queue, ",");
    /* There is no cache of answers, but perf_analyzer reads these without looking. */
    write_duration(out, "cache_hit", (hs_duration){0}, ",");
    write_duration(out, "cache_miss", (hs_duration){0}, ",");
    write_compute(out, &statistics->compute);
    hs_buffer_append_text(out, ",\"response_stats\":{},\"batch_stats\":[");
    for (int i = 0; i < statistics->batch_count; i++) {
        hs_buffer_printf(out, "%s{\"batch_size\":%zu,", i ? "," : "", statistics->batches[i].rows);
        write_compute(out, &statistics->batches[i].compute);
    }
    hs_buffer_printf(out, "],\"memory_usage\":[{\"type\":\"CPU\",\"id\":0,\"byte_size\":%zu}]}",
                     weight_bytes);
}
