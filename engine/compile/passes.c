#include "engine/compile/passes.h"

#include <stdlib.h>

#include "engine/compile/grid.h"
#include "engine/ops/strided.h"

/* The result is a new graph. After the first, a pass with no rule is left out. */
static hs_status run_passes(const hs_graph *from, const hs_pass *passes, size_t count, size_t *budget,
                            hs_graph **out, hs_error *err)
{
    hs_graph *graph = NULL;

    for (const hs_pass *pass = passes; pass < passes + count; pass++) {
        hs_graph *next = NULL;

        if (graph && !pass->rule && !pass->output_rule)
            continue;

        const hs_status status = hs_rewrite(graph ? graph : from, pass, budget, &next, err);

        hs_graph_free(graph);
        HS_TRY(status);
        graph = next;
        if (getenv("HOTSHAPE_TRACE")) {
            fprintf(stderr, "# after the %s pass\n", pass->name);
            hs_graph_print(graph, stderr);
        }
    }
    *out = graph;
    return HS_OK;
}

/* Deferred constants count as if they were held. */
static size_t constant_bytes(const hs_graph *graph)
{
    size_t bytes = 0;

    for (int i = 0; i < graph->value_count; i++)
        if (graph->values[i]->constant && hs_constant_recipe_depth(graph->values[i]->constant) > 0)
            bytes += hs_value_bytes(graph->values[i]);
    return bytes + graph->store->bytes;
}

hs_status hs_optimize_model(hs_graph **graph, const hs_model_options *options, hs_error *err)
{
    const bool is_delegated = options->device_count > 0 && !options->only_where_faster;
    const hs_pass passes[] = {
        {"widen", .output_rule = hs_widen_rule},
        {"integer",
         .rule = !is_delegated && hs_has_quantized_tensors(*graph) ? hs_integer_product_rule : NULL},
        {"caches", .rule = options->state_pair_count > 0 ? hs_cache_form_rule : NULL},
        {"absorb", .rule = hs_fold_batch_norm_rule},
        {"flush", .output_rule = hs_flush_subnormals_rule},
        {"precision", .rule = options->quantizes_products ? hs_precision_rule : NULL},
    };
    /* Room to widen every weight, and to scale it twice. */
    size_t budget = (32 << 20) + 6 * constant_bytes(*graph);
    hs_graph *optimized;

    HS_TRY(run_passes(*graph, passes, HS_COUNT_OF(passes), &budget, &optimized, err));
    hs_graph_free(*graph);
    *graph = optimized;
    return hs_mark_direct_convolutions(optimized, err);
}

/* A shape can still be unknown if the constants behind it were too large to fold. */
static hs_status check_static(const hs_graph *graph, hs_error *err)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (!hs_node_is_static(graph->nodes[i])) {
            hs_error_set(err, HS_TOO_LARGE,
                         "its shape depends on a tensor that is too large to compute ahead");
            return hs_node_blame(graph->nodes[i], err);
        }
    }
    return HS_OK;
}

/* An output that is an input, a constant, or the same memory as an earlier output gets a copy. This comes
 * after all passes, which would merge the copies again. */
static hs_status give_outputs_own_memory(hs_graph *graph, hs_error *err)
{
    bool *claimed = calloc((size_t)graph->value_count + 1, sizeof *claimed);
    hs_status status = claimed ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; i < graph->output_count && status == HS_OK; i++) {
        const hs_value *source = graph->outputs[i];

        while (source->producer && source->producer->op->traits & HS_OP_VIEW)
            source = source->producer->inputs[0];
        if (source->producer && !claimed[source->id]) {
            claimed[source->id] = true;
            continue;
        }

        const hs_tensor like = hs_value_tensor(graph->outputs[i]);
        const hs_node draft = {
            .op = &hs_op_copy, .name = "", .input_count = 1, .output_count = 1, .inputs = &graph->outputs[i]};
        const hs_node *copy = hs_graph_add_node(graph, &draft, &like);

        if (copy)
            graph->outputs[i] = copy->outputs[0];
        else
            status = hs_out_of_memory(err);
    }
    free(claimed);
    hs_graph_sweep(graph);
    return status == HS_OK ? hs_graph_verify(graph, err) : status;
}

/* Frees `from`. */
static hs_status optimize(hs_graph *from, bool composes, bool is_delegated, size_t *budget, hs_graph **out,
                          hs_error *err)
{
    const bool keeps_bytes = !is_delegated && hs_has_quantized_tensors(from);
    const hs_pass passes[] = {
        {"simplify", .rule = hs_simplify_rule},
        {"unround", .rule = keeps_bytes ? hs_unround_rule : NULL},
        {"move bytes", .rule = keeps_bytes ? hs_move_bytes_rule : NULL},
        {"integer", .rule = keeps_bytes ? hs_integer_product_rule : NULL},
        {"sign bytes", .rule = keeps_bytes ? hs_sign_bytes_rule : NULL},
        {"raise", .rule = hs_raise_rule},
        {"compose", .rule = composes ? hs_compose_rule : NULL},
        {"layout", .rule = hs_layout_rule},
        {"view", .rule = hs_view_rule},
        /* Again, for a norm over channels that have only now become the last axis. */
        {"raise", .rule = hs_raise_rule},
        {"pool", .rule = is_delegated ? hs_pool_as_floats_rule : NULL},
        {"rescale", .rule = hs_rescale_rule},
        {"fuse", .rule = hs_fuse_epilogue_rule},
        {"requantise", .rule = keeps_bytes ? hs_requantize_rule : NULL},
    };
    hs_graph *graph = NULL;
    hs_status status = check_static(from, err);

    if (status == HS_OK)
        status = run_passes(from, passes, HS_COUNT_OF(passes), budget, &graph, err);
    hs_graph_free(from);
    if (status == HS_OK)
        status = give_outputs_own_memory(graph, err);
    if (status == HS_OK)
        *out = graph;
    else
        hs_graph_free(graph);
    return status;
}

hs_status hs_specialize(const hs_graph *model, const hs_input_shapes *input_shapes, const hs_op *const *kept,
                        bool is_delegated, size_t *fold_budget, hs_graph **out, hs_error *err)
{
    hs_graph *specialised;

    HS_TRY(run_passes(model, &(hs_pass){"specialise", .input_shapes = input_shapes, .kept = kept}, 1,
                      fold_budget, &specialised, err));
    return optimize(specialised, kept && *kept, is_delegated, fold_budget, out, err);
}

hs_status hs_decompose(hs_graph **graph, const bool *marks, size_t *fold_budget, hs_error *err)
{
    hs_graph *decomposed, *optimized;

    HS_TRY(
        run_passes(*graph, &(hs_pass){"decompose", .decomposed = marks}, 1, fold_budget, &decomposed, err));
    HS_TRY(optimize(decomposed, false, true, fold_budget, &optimized, err));
    hs_graph_free(*graph);
    *graph = optimized;
    return HS_OK;
}
