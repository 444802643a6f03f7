/* backend.h - runs the tokens of several texts through a model, on a small fixed set of shapes. No text's
 * output depends on the others beyond rounding.
 *
 * packed.c lays the texts end to end, which the engine's own encoders allow. padded.c serves any other file
 * that has the ports of a transformers export.
 *
 * Ownership: a backend borrows the loaded model and the recipe that it was opened with.
 * Threads:   any thread that the runner allows, once it is open. */
#ifndef HS_DAEMON_TEXT_BACKEND_H
#define HS_DAEMON_TEXT_BACKEND_H

#include "daemon/model/loaded_model.h"
#include "daemon/model/runner.h"
#include "daemon/pipelines/text/recipe.h"

enum {
    HS_PACK_TEXTS = 64,   /* the most texts in a pack */
    HS_PACK_TOKENS = 512, /* the most tokens in a pack, unless it has only one text */
};

/* The tokens of one input. */
typedef struct hs_token_sequence {
    const int32_t *ids;
    const int32_t *types; /* NULL if all are 0 */
    size_t length;        /* at least 1 */
    struct hs_text_work *work;
    size_t index; /* of the input in its request */
} hs_token_sequence;

/* What the runs of a pack came to. It starts as {0}. */
typedef struct hs_pack_record {
    size_t runs, texts, tokens, filler_tokens;
    size_t arena_bytes; /* the largest */
    bool leaves_engine; /* some step ran on a delegate, or had a late shape */
} hs_pack_record;

typedef struct hs_text_backend hs_text_backend;

/* Takes a text's output, which is borrowed for the call. */
typedef hs_status hs_output_taker(const hs_token_sequence *sequence, const float *rows, hs_error *err);

struct hs_text_backend {
    /* If this fails, `take` may have been called for some of the texts. */
    hs_status (*run)(hs_text_backend *backend, const hs_token_sequence *const *sequences, size_t count,
                     const hs_runner *runner, hs_output_taker *take, hs_pack_record *record, hs_error *err);
    void (*close)(hs_text_backend *backend);
    hs_model *own_model; /* a second model, which shares the loaded model's weights; or NULL */
    size_t width;        /* of a row of the output */
    bool has_token_rows; /* a text's output has a row for each token, and not just one */
    bool pools_itself;   /* that one row is the finished embedding */
};

/* `file` and `options` are those that the loaded model was loaded with. */
hs_status hs_packed_backend_open(const hs_text_recipe *recipe, const char *file,
                                 const hs_model_options *options, hs_text_backend **out, hs_error *err);
/* Whether an export has an output that is a finished embedding. */
bool hs_export_pools_itself(const hs_loaded_model *loaded);
hs_status hs_padded_backend_open(const hs_text_recipe *recipe, hs_loaded_model *loaded, hs_text_backend **out,
                                 hs_error *err);

static inline void hs_pack_record_add(hs_pack_record *record, const hs_variant *variant, size_t texts,
                                      size_t tokens, size_t room)
{
    const hs_variant_info *info = hs_variant_describe(variant);

    record->runs++;
    record->texts += texts;
    record->tokens += tokens;
    record->filler_tokens += room - tokens;
    record->arena_bytes = HS_MAX(record->arena_bytes, info->arena_bytes);
    record->leaves_engine |= !info->engine_only;
}

#endif
