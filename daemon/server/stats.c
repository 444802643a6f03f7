#include "daemon/server/stats.h"

const double hs_bucket_seconds[HS_BUCKET_COUNT] = {
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60,
};

const hs_http_status hs_outcomes[HS_OUTCOME_COUNT] = {
    HS_HTTP_OK,       HS_HTTP_BAD_REQUEST, HS_HTTP_NOT_FOUND, HS_HTTP_TOO_LARGE,
    HS_HTTP_INTERNAL, HS_HTTP_UNAVAILABLE, HS_HTTP_DEADLINE,
};

void hs_histogram_add(hs_histogram *histogram, uint64_t ns)
{
    int bucket = 0;

    while (bucket < HS_BUCKET_COUNT && (double)ns / 1e9 > hs_bucket_seconds[bucket])
        bucket++;
    if (bucket < HS_BUCKET_COUNT)
        histogram->buckets[bucket]++;
    histogram->count++;
    histogram->total_ns += ns;
}

void hs_stats_add_request(hs_stats *stats, hs_http_status status, uint64_t ns)
{
    for (int i = 0; i < HS_OUTCOME_COUNT; i++)
        stats->requests[i] += hs_outcomes[i] == status;
    hs_histogram_add(&stats->request_time, ns);
}
