#include "engine/ir/fold.h"

#include <stdlib.h>

#include "engine/ir/compilation.h"
#include "engine/ir/origin.h"
#include "engine/ir/recipe.h"
#include "engine/kernels/kernel.h"

bool hs_reads_only_constants(const hs_node *node)
{
    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_READS_NO_DATA); i++)
        if (node->inputs[i] && !node->inputs[i]->constant)
            return false;
    return true;
}

hs_status hs_compute_ahead(const hs_call *call, hs_error *err)
{
    hs_call own = *call;

    own.isa = hs_isa_current();
    own.team.cancel = hs_compilation_current() ? hs_compilation_current()->cancel : NULL;
    HS_TRY(hs_evaluate(&own, err));
    /* A kernel that was cancelled has left its result unfinished. */
    return hs_team_cancelled(&own.team) ? hs_compilation_check(err) : HS_OK;
}

static hs_status compute(const hs_node *node, hs_call call, hs_error *err)
{
    hs_tensor *inputs = reallocarray(NULL, (unsigned)node->input_count, sizeof *inputs);
    hs_status status = inputs ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; i < node->input_count && status == HS_OK; i++) {
        const void *data = NULL;

        if (node->inputs[i] && !(node->op->traits & HS_OP_READS_NO_DATA))
            status = hs_constant_read(node->inputs[i]->constant, &data, err);
        inputs[i] = (hs_tensor){.dtype = call.in[i].dtype, .shape = call.in[i].shape, .data = (void *)data};
    }
    call.in = inputs;
    if (status == HS_OK)
        status = hs_compute_ahead(&call, err);
    free(inputs);
    return status;
}

/* A deferred constant leaves `result` with no data. */
static hs_constant *create_result(hs_builder *b, const hs_node *node, hs_tensor *result)
{
    if (!hs_deserves_recipe(node, result))
        return hs_constant_create(b->graph->store, hs_tensor_bytes(result), &result->data);

    hs_recipe *recipe = hs_recipe_create(node, result);

    return recipe ? hs_constant_defer(b->graph->store, hs_tensor_bytes(result), recipe, &result->data) : NULL;
}

/* A small result needs none, being known by its content. */
static hs_origin *origin_of(hs_builder *b, const hs_node *node, const hs_call *call, int output)
{
    const bool is_large = hs_tensor_bytes(&call->out[output]) > HS_SMALL_CONSTANT_BYTES;

    return is_large ? hs_origin_of_fold(b->graph->store, node, output) : NULL;
}

static void fold(hs_builder *b, const hs_node *node, const hs_call *call, bool is_empty, hs_value **outputs)
{
    hs_tensor *results = call->out;
    hs_constant **constants = calloc((unsigned)node->output_count, sizeof *constants);

    if (!constants) {
        hs_builder_out_of_memory(b);
        return;
    }
    /* Another model of this store may have folded the same. */
    if (node->output_count == 1)
        constants[0] = hs_constant_from(origin_of(b, node, call, 0));

    const bool is_new = !constants[0];

    for (int i = 0; is_new && i < node->output_count; i++) {
        constants[i] = create_result(b, node, &results[i]);
        if (!constants[i])
            hs_builder_out_of_memory(b);
    }
    if (is_new && !b->failed && !is_empty && results->data)
        hs_builder_check(b, compute(node, *call, b->err));
    for (int i = 0; i < node->output_count; i++) {
        if (is_new && !b->failed)
            hs_constant_set_origin(constants[i], origin_of(b, node, call, i));
        outputs[i] = hs_emit_constant(b, results[i].dtype, &results[i].shape, constants[i]);
        hs_constant_release(constants[i]);
    }
    free(constants);
}

static bool is_slow(const hs_call *call)
{
    const double most_terms = 0x1p30;

    return call->op->terms_per_element &&
           call->op->terms_per_element(call) * (double)hs_shape_count(&call->out[0].shape) > most_terms;
}

bool hs_fold(hs_builder *b, const hs_node *node, const hs_call *call, hs_value **outputs)
{
    const hs_tensor *results = call->out;
    size_t bytes = 0;

    if (node->op->traits & HS_OP_VIEW && node->inputs[0]->constant) {
        outputs[0] = hs_emit_constant(b, results->dtype, &results->shape, node->inputs[0]->constant);
        return true;
    }
    for (int i = 0; i < node->output_count; i++)
        if (__builtin_add_overflow(bytes, hs_tensor_bytes(&results[i]), &bytes))
            return false;
    if (bytes > 0 && (node->op->traits & HS_OP_RANDOM || !hs_reads_only_constants(node) || is_slow(call)))
        return false;
    /* Small results are always folded: shapes are computed from them. */
    if (bytes > HS_SMALL_CONSTANT_BYTES) {
        if (b->defers_folding || bytes > b->fold_budget)
            return false;
        b->fold_budget -= bytes;
    }
    fold(b, node, call, bytes == 0, outputs);
    return true;
}
