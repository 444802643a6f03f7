#include "engine/runtime/model.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/compile/passes.h"
#include "engine/compile/stages.h"
#include "engine/runtime/target.h"

static hs_status set_up(hs_model *model, hs_importer *import, const void *source,
                        const hs_model_options *options, hs_error *err)
{
    hs_imported *imported = &model->imported;
    hs_graph *head, *rest;

    HS_TRY(import(source, &model->names, &model->shelf->store, imported, err));
    HS_TRY(hs_optimize_model(&imported->graph, err));
    for (hs_body *body = imported->bodies; body; body = body->next)
        HS_TRY(hs_optimize_model(&body->graph, err));
    model->signature = (hs_signature){
        .platform = imported->platform,
        .input_count = imported->graph->input_count,
        .output_count = imported->graph->output_count,
        .inputs = imported->inputs,
        .outputs = imported->outputs,
        .input_tree = imported->input_tree,
        .output_tree = imported->output_tree,
        .note = imported->note,
        .unlisted_note = imported->unlisted_note,
        .properties = imported->properties,
        .property_count = imported->property_count,
        .initializer_names = imported->initializer_names,
        .initializer_count = imported->initializer_count,
        .method = imported->method,
        .has_state = imported->has_state,
    };
    HS_TRY(hs_target_open(&model->target, model->shelf, options, model->fallback_counts, err));
    HS_TRY(hs_cut_into_stages(imported->graph, &imported->bodies, &head, &rest, err));
    if (rest) {
        hs_graph_free(imported->graph);
        imported->graph = head;
        HS_TRY(hs_late_create(rest, imported->bodies, &model->target, &model->cache, &model->late, err));
    }
    hs_table_init(&model->variants, imported->graph, &model->cache);
    return HS_OK;
}

/* Models that give the same `file` share their weights. */
static hs_status create(hs_importer *import, const void *source, const hs_file_identity *file,
                        const hs_model_options *options, hs_model **out, hs_error *err)
{
    assert(options->threads >= 1 && options->device_count <= HS_MAX_DEVICES);

    hs_model *model = malloc(sizeof *model);
    hs_shelf *shelf = model ? hs_shelf_open(file, options) : NULL;

    if (!shelf) {
        free(model);
        return hs_out_of_memory(err);
    }
    *model = (hs_model){
        .cache = {.most_variants = options->max_cached_variants, .most_bytes = options->max_cached_bytes},
        .shelf = shelf};
    hs_store_lock(&shelf->store);
    shelf->store.is_tracing = shelf->is_shared;

    const hs_status status = set_up(model, import, source, options, err);

    shelf->store.is_tracing = false;
    hs_store_unlock(&shelf->store);
    if (status != HS_OK) {
        hs_model_free(model);
        return status;
    }
    *out = model;
    return HS_OK;
}

hs_status hs_model_create(hs_importer *import, const void *source, const hs_model_options *options,
                          hs_model **out, hs_error *err)
{
    return create(import, source, NULL, options, out, err);
}

static hs_status import_file(const void *source, hs_pool *names, hs_store *store, hs_imported *out,
                             hs_error *err)
{
    return hs_import(source, names, store, out, err);
}

hs_status hs_model_load(const char *path, const hs_model_options *options, hs_model **out, hs_error *err)
{
    hs_model_file source;

    HS_TRY(hs_model_file_open(path, options, &source, err));

    const hs_status status =
        create(import_file, &source, source.is_program ? &source.file.identity : NULL, options, out, err);

    hs_file_close(&source.file);
    return status;
}

void hs_model_free(hs_model *model)
{
    if (!model)
        return;
    hs_table_free(&model->variants);
    hs_late_free(model->late);
    hs_bodies_free(model->imported.bodies);
    hs_graph_free(model->imported.graph);
    hs_shelf_close(model->shelf);
    hs_pool_free(&model->names);
    free(model);
}

const hs_signature *hs_model_signature(const hs_model *model)
{
    return &model->signature;
}

size_t hs_model_weight_bytes(const hs_model *model)
{
    return model->shelf->store.bytes / model->shelf->users;
}

uint64_t hs_model_fallback_count(const hs_model *model, hs_fallback kind)
{
    return model->fallback_counts[kind];
}
