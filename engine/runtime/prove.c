/* prove.c - shows that padding or other rows leave a model's answers as they are. */
#include <string.h>

#include "engine/analysis/proof.h"
#include "engine/ir/compilation.h"
#include "engine/runtime/model.h"

struct question {
    const hs_shape *shapes[HS_SIDES];
    hs_embedding embedding;
    int64_t rows;
    hs_premise *premises;
    const atomic_bool *cancel;
};

static hs_status answer(hs_model *model, struct question *question, hs_graph **graphs, hs_error *err)
{
    hs_embedding *embedding = &question->embedding;

    for (int side = 0; side < HS_SIDES; side++) {
        HS_TRY(hs_model_specialise(model, question->shapes[side], &graphs[side], err));
        for (int i = 0; i < graphs[side]->node_count; i++)
            if (!hs_node_is_static(graphs[side]->nodes[i]))
                return hs_fail(err, HS_UNSUPPORTED,
                               "a shape depends on a tensor that is too large to compute ahead");
        embedding->graphs[side] = graphs[side];
    }
    /* The last row is the likeliest to be at fault. */
    for (embedding->row = question->rows - 1; embedding->row >= 0; embedding->row--)
        HS_TRY(hs_prove(embedding, question->premises, err));
    return HS_OK;
}

static hs_status ask(hs_model *model, struct question *question, hs_error *err)
{
    hs_graph *graphs[HS_SIDES] = {0};
    hs_compilation compilation;

    if (model->late)
        return hs_fail(err, HS_UNSUPPORTED,
                       "the shape of an output depends on data, so an answer could not be cut out of it");
    hs_compilation_begin(&compilation, &model->weight_cache->store, question->cancel);

    const hs_status status = answer(model, question, graphs, err);

    hs_graph_free(graphs[HS_SMALL]);
    hs_graph_free(graphs[HS_LARGE]);
    return hs_compilation_end(&compilation, status, err);
}

hs_status hs_model_prove_padding(hs_model *model, const hs_shape *shapes, const hs_shape *padded,
                                 const hs_tensor *fillers, const char *const *port_names,
                                 const atomic_bool *cancel, hs_premise *out_premises, hs_error *err)
{
    memset(out_premises, 0, (size_t)model->signature.input_count * sizeof *out_premises);
    return ask(model,
               &(struct question){.shapes = {shapes, padded},
                                  .embedding = {.port_names = port_names, .fillers = fillers},
                                  .rows = 1,
                                  .premises = out_premises,
                                  .cancel = cancel},
               err);
}

hs_status hs_model_prove_rows(hs_model *model, const hs_shape *one_row, const hs_shape *shapes,
                              const int *input_axes, const int *output_axes, const char *const *port_names,
                              const atomic_bool *cancel, hs_error *err)
{
    struct question question = {
        .shapes = {one_row, shapes},
        .embedding = {.port_names = port_names, .input_axes = input_axes, .output_axes = output_axes},
        .cancel = cancel};

    for (int i = 0; i < model->signature.input_count; i++)
        if (input_axes[i] >= 0)
            question.rows = shapes[i].dims[input_axes[i]];
    return ask(model, &question, err);
}
