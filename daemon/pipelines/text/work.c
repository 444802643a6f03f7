#include "daemon/pipelines/text/work.h"

#include <stdlib.h>

#include "daemon/pipelines/scores.h"
#include "daemon/pipelines/text/entities.h"

static hs_status store_embedding(const hs_token_sequence *sequence, const float *rows, float *out,
                                 hs_error *err)
{
    const hs_text_work *work = sequence->work;
    const hs_text_model *model = work->model;
    const hs_text_recipe *recipe = &model->recipe;
    const hs_text_backend *backend = model->backend;
    const hs_text_norm norm = work->request->norm;
    const bool normalizes = norm == HS_NORM_ALWAYS || (norm == HS_NORM_AS_MODEL && recipe->stages.normalizes);
    float *room = malloc(2 * model->widest * sizeof *room);

    if (!room)
        return hs_out_of_memory(err);
    if (backend->has_token_rows)
        hs_text_pool(&recipe->pooling, rows, sequence->length, backend->width, work->prompt_tokens, room);
    else
        memcpy(room, rows, backend->width * sizeof *room);

    float *vector = hs_text_stages_apply(
        &recipe->stages, room, backend->width * (backend->has_token_rows ? recipe->pooling.count : 1),
        room + model->widest);

    /* The library's own truncate_dim cuts after the Normalize stage, and leaves the vector shorter than 1. */
    if (normalizes)
        hs_normalize_vector(
            vector, norm == HS_NORM_ALWAYS || work->request->dimensions ? work->width : model->staged_width);
    memcpy(out, vector, work->width * sizeof *out);
    free(room);
    return HS_OK;
}

static hs_status take_output(const hs_token_sequence *sequence, const float *rows, hs_error *err)
{
    const hs_text_work *work = sequence->work;
    const hs_text_request *request = work->request;
    const hs_text_recipe *recipe = &work->model->recipe;
    const size_t width = work->width;
    float *out = work->values +
                 (request->action == HS_TEXT_TAG ? work->starts[sequence->index] : sequence->index) * width;

    if (request->action == HS_TEXT_EMBED)
        return store_embedding(sequence, rows, out, err);
    if (request->action == HS_TEXT_TAG)
        for (size_t token = 0; token < sequence->length; token++)
            hs_store_scores(HS_SCORE_SOFTMAX, rows + token * width, width, out + token * width);
    else if (request->score_function != HS_SCORE_AS_MODEL)
        hs_store_scores(request->score_function, rows, width, out);
    else
        hs_store_scores(request->action == HS_TEXT_RANK ? recipe->rank_function : recipe->classify_function,
                        rows, width, out);
    return HS_OK;
}

hs_status hs_text_run(const hs_token_sequence *const *sequences, size_t count, const hs_runner *runner,
                      hs_pack_record *record, hs_error *err)
{
    hs_text_backend *backend = sequences[0]->work->model->backend;
    hs_runner joint = *runner;

    joint.is_shared = count > 1;
    if (backend->run(backend, sequences, count, &joint, take_output, record, err) == HS_OK)
        return HS_OK;
    return count == 1 ? hs_text_blame(sequences[0]->work->request, sequences[0]->index, err) : err->status;
}

/* It turns `starts` from places among the tokens into places among the entities. */
static hs_status find_entities(hs_text_work *work, hs_error *err)
{
    hs_text_request *request = work->request;

    for (size_t i = 0; i < request->count; i++) {
        const hs_tagged_text tagged = {.text = request->inputs[i].text,
                                       .tokens = work->tokens[i],
                                       .count = work->starts[i + 1] - work->starts[i],
                                       .scores = work->values + work->starts[i] * work->width};

        work->starts[i] = work->items.length / sizeof(hs_text_entity);
        HS_TRY(hs_find_entities(work->model, request, &tagged, &work->items, err));
    }
    work->starts[request->count] = work->items.length / sizeof(hs_text_entity);
    return HS_OK;
}

hs_status hs_text_finish(hs_text_work *work, hs_text_result *out, hs_error *err)
{
    *out = (hs_text_result){.token_count = work->token_count, .starts = work->starts};
    if (work->request->action == HS_TEXT_TAG) {
        HS_TRY(find_entities(work, err));
        out->entities = (const hs_text_entity *)(void *)work->items.data;
    } else if (work->request->action == HS_TEXT_TOKENIZE) {
        out->tokens = (const hs_text_token *)(void *)work->items.data;
    } else {
        out->values = work->values;
        out->width = work->width;
    }
    return HS_OK;
}

void hs_text_work_free(hs_text_work *work)
{
    hs_buffer_free(&work->items);
}
