/* pooling.h - makes one vector from the vectors of a text's tokens, as sentence-transformers' Pooling does.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_TEXT_POOLING_H
#define HS_DAEMON_TEXT_POOLING_H

#include "api/json/json.h"

/* In the order in which the older layout's flags are joined. */
typedef enum hs_pooling_mode {
    HS_POOL_CLS,
    HS_POOL_MAX,
    HS_POOL_MEAN,
    HS_POOL_MEAN_SQRT_LENGTH,
    HS_POOL_WEIGHTED_MEAN,
    HS_POOL_LAST,
    HS_POOL_MODE_COUNT,
} hs_pooling_mode;

typedef struct hs_text_pooling {
    hs_pooling_mode modes[HS_POOL_MODE_COUNT]; /* their vectors are concatenated */
    size_t count;                              /* 0 if nothing says how to pool */
    bool excludes_prompt;
    char name[HS_POOL_MODE_COUNT * sizeof "mean_sqrt_len_tokens"]; /* such as "mean", or "cls+max" */
} hs_text_pooling;

/* Reads a Pooling stage's config.json, in either layout. */
hs_status hs_text_pooling_read(const json_t *config, hs_text_pooling *out, hs_error *err);
/* Replaces the modes with the one that the "pooling" setting names. */
hs_status hs_text_pooling_choose(hs_text_pooling *pooling, const char *name, hs_error *err);

/* Pools `count` rows of `width`, of which the first `prompt_tokens` are the prompt's. `out` gets `width`
 * floats for each mode. */
void hs_text_pool(const hs_text_pooling *pooling, const float *rows, size_t count, size_t width,
                  size_t prompt_tokens, float *out);

#endif
