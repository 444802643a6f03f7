#include "engine/runtime/model.h"

#include <assert.h>

#include "engine/base/budget.h"
#include "engine/compile/passes.h"
#include "engine/compile/stages.h"
#include "engine/ir/compilation.h"
#include "engine/runtime/table_shapes.h"
#include "engine/runtime/target.h"

static hs_status open_target(hs_model *model, const hs_model_options *options, hs_error *err)
{
    hs_store *store = &model->weight_cache->store;

    HS_TRY(hs_take_turn(store, &store->is_in_delegate, err));

    const hs_status status =
        hs_target_open(&model->target, model->weight_cache, options, model->fallback_counts, err);

    hs_end_turn(store, &store->is_in_delegate);
    return status;
}

static size_t count_graph_bytes(const hs_model *model)
{
    size_t bytes = sizeof *model + model->names.bytes + hs_strings_bytes(&model->imported.strings) +
                   hs_graph_bytes(model->imported.graph);

    for (const hs_subgraph *each = model->imported.subgraphs; each; each = each->next)
        bytes += each->graph ? hs_graph_bytes(each->graph) : 0;
    return bytes + (model->late ? hs_late_bytes(model->late) : 0);
}

static hs_status set_up(hs_model *model, hs_importer *import, const void *source,
                        const hs_model_options *options, hs_error *err)
{
    hs_imported *imported = &model->imported;
    hs_graph *head, *rest;

    HS_TRY(import(source, &model->names, &model->weight_cache->store, imported, err));
    HS_TRY(hs_bind_state(imported, options, &model->names, &model->state, err));
    HS_TRY(hs_optimize_model(&imported->graph, options, err));
    if (model->state)
        hs_find_caches(model->state, imported->graph);
    for (hs_subgraph *subgraph = imported->subgraphs; subgraph; subgraph = subgraph->next)
        HS_TRY(hs_optimize_model(&subgraph->graph, options, err));
    model->signature = (hs_signature){
        .platform = imported->platform,
        .input_count = model->state ? model->state->first_input : imported->graph->input_count,
        .output_count = model->state ? model->state->first_output : imported->graph->output_count,
        .inputs = imported->inputs,
        .outputs = imported->outputs,
        .input_tree = imported->input_tree,
        .output_tree = imported->output_tree,
        .note = imported->note,
        .unlisted_note = imported->unlisted_note,
        .listed_shapes = imported->listed_shapes,
        .listed_count = imported->listed_count,
        .properties = imported->properties,
        .property_count = imported->property_count,
        .initializer_names = imported->initializer_names,
        .initializer_count = imported->initializer_count,
        .method = imported->method,
        .has_state = imported->has_state,
        .keeps_state = model->state != NULL,
        .mask_input = model->state ? model->state->mask : -1,
        .strings = &imported->strings,
        .is_tabular = imported->is_tabular,
        .precision = options->quantizes_products ? "int8" : NULL,
    };
    HS_TRY(open_target(model, options, err));
    HS_TRY(hs_cut_into_stages(imported->graph, &imported->subgraphs, &head, &rest, err));
    if (rest) {
        hs_graph_free(imported->graph);
        imported->graph = head;
        HS_TRY(hs_late_create(rest, imported->subgraphs, &model->target, &model->cache_budget, &model->late,
                              err));
    }
    hs_variant_cache_init(&model->variants, imported->graph, &model->cache_budget);
    model->graph_bytes = count_graph_bytes(model);
    /* An importer may have taken a cancelled step for one that cannot be done. */
    return hs_compilation_check(err);
}

/* Models that give the same `file` share their weights. */
static hs_status create(hs_importer *import, const void *source, const hs_file_identity *file,
                        const hs_model_options *options, hs_model **out, hs_error *err)
{
    assert(options->threads >= 1 && options->device_count <= HS_MAX_DEVICES);

    hs_model *model = hs_counted_array(1, sizeof *model);
    hs_weight_cache *weight_cache = model ? hs_weight_cache_open(file, options) : NULL;

    if (!weight_cache) {
        hs_counted_free(model);
        return hs_out_of_memory(err);
    }
    *model = (hs_model){.cache_budget = {.most_variants = options->max_cached_variants,
                                         .most_bytes = options->max_cached_bytes},
                        .weight_cache = weight_cache};

    hs_compilation compilation;

    hs_compilation_begin(&compilation, &weight_cache->store, options->cancel);
    compilation.is_tracing = weight_cache->is_shared;

    hs_status status = hs_compilation_end(&compilation, set_up(model, import, source, options, err), err);

    if (status == HS_OK && model->signature.is_tabular)
        status = hs_infer_table_shapes(model, options->cancel, err);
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

static hs_status import_file(const void *source, hs_zone *names, hs_store *store, hs_imported *out,
                             hs_error *err)
{
    return hs_import(source, names, store, out, err);
}

hs_status hs_model_load(const char *path, const hs_model_options *options, hs_model **out, hs_error *err)
{
    hs_model_file source;

    HS_TRY(hs_model_file_open(path, options, &source, err));

    const hs_status status = create(
        import_file, &source, source.kind != HS_MODEL_ONNX ? &source.file.identity : NULL, options, out, err);

    hs_file_close(&source.file);
    return status;
}

void hs_model_free(hs_model *model)
{
    if (!model)
        return;
    hs_variant_cache_free(&model->variants);
    hs_late_free(model->late);
    hs_state_layout_free(model->state);
    hs_subgraphs_free(model->imported.subgraphs);
    hs_graph_free(model->imported.graph);
    hs_weight_cache_close(model->weight_cache);
    hs_strings_free(&model->imported.strings);
    hs_zone_free(&model->names);
    hs_counted_free(model);
}

const hs_signature *hs_model_signature(const hs_model *model)
{
    return &model->signature;
}

size_t hs_model_weight_bytes(const hs_model *model)
{
    return model->weight_cache->store.bytes / model->weight_cache->users;
}

size_t hs_model_graph_bytes(const hs_model *model)
{
    return model->graph_bytes + model->cache_budget.record_bytes;
}

uint64_t hs_model_fallback_count(const hs_model *model, hs_fallback kind)
{
    return model->fallback_counts[kind];
}

const hs_device *hs_model_lost_device(const hs_model *model)
{
    for (int i = 0; i < model->target.backend_count; i++)
        if (*model->target.backends[i].is_lost)
            return model->target.backends[i].owner;
    return NULL;
}

bool hs_model_forbids_fallback(const hs_model *model)
{
    return model->target.forbids_fallback;
}
