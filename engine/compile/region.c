#include "engine/compile/region.h"

#include "engine/ops/matmul.h"
#include "engine/ops/window.h"

hs_status hs_region_describe(const hs_candidate *candidates, int count, int *marks, hs_zone *zone,
                             hs_region *out, hs_error *err)
{
    const hs_node **nodes = hs_zone_new(zone, const hs_node *, (size_t)count);
    size_t most = 0;
    int found = 0;

    for (int i = 0; i < count; i++)
        most += (size_t)candidates[i].node->input_count + (size_t)candidates[i].node->output_count;

    const hs_value **edge = hs_zone_new(zone, const hs_value *, most);

    if (!nodes || !edge)
        return hs_out_of_memory(err);
    /* Marks count reads. What the region makes starts at 1, so one that is still 0 is from outside. */
    for (int i = 0; i < count; i++) {
        const hs_node *node = nodes[i] = candidates[i].node;

        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k] && !node->inputs[k]->constant && marks[node->inputs[k]->id]++ == 0)
                edge[found++] = node->inputs[k];
        for (int k = 0; k < node->output_count; k++)
            marks[node->outputs[k]->id] = 1;
    }
    *out = (hs_region){
        .nodes = nodes, .inputs = edge, .outputs = edge + found, .node_count = count, .input_count = found};
    for (int i = 0; i < count; i++)
        for (int k = 0; k < nodes[i]->output_count; k++)
            if (nodes[i]->outputs[k]->uses >= marks[nodes[i]->outputs[k]->id])
                edge[found + out->output_count++] = nodes[i]->outputs[k];
    hs_clear_marks(candidates, count, marks);
    return HS_OK;
}

/* Rough figures for one core. They only have to tell microseconds from milliseconds. */
static double estimate_ns(const hs_node *node, hs_tensor *operands)
{
    const double ns_per_step = 100, ns_per_byte = 0.1, ns_per_term = 0.025;
    const hs_call call = hs_node_call(node, operands);
    const double terms = node->op->terms_per_element ? node->op->terms_per_element(&call) : 1;
    double bytes = 0;

    if (node->op->traits & HS_OP_VIEW)
        return 0;
    for (int i = 0; i < node->input_count + node->output_count; i++)
        bytes += operands[i].dtype == HS_NO_DTYPE ? 0 : (double)hs_tensor_bytes(&operands[i]);
    return ns_per_step + ns_per_byte * bytes + ns_per_term * terms * (double)hs_shape_count(&call.out->shape);
}

hs_status hs_region_check_worth(const hs_region *region, const hs_backend *backend, hs_zone *zone,
                                hs_error *why_not)
{
    if (!backend->delegate->overhead)
        return HS_OK;

    const hs_overhead overhead = backend->delegate->overhead(backend->device);
    double moving_ns = overhead.ns_per_run, working_ns = 0;
    int most = 0;

    for (int i = 0; i < region->node_count; i++)
        most = HS_MAX(most, region->nodes[i]->input_count + region->nodes[i]->output_count);

    hs_tensor *operands = hs_zone_new(zone, hs_tensor, (size_t)most);

    if (!operands)
        return hs_out_of_memory(why_not);
    for (int i = 0; i < region->input_count + region->output_count; i++)
        moving_ns += overhead.ns_per_byte * (double)hs_value_bytes(region->inputs[i]);
    for (int i = 0; i < region->node_count; i++)
        working_ns += estimate_ns(region->nodes[i], operands) / region->threads;
    if (working_ns < moving_ns)
        return hs_fail(why_not, HS_UNSUPPORTED,
                       "its region is too small: about %.1f us of work, against %.1f us of transfers",
                       working_ns / 1e3, moving_ns / 1e3);
    return HS_OK;
}

static bool is_dense_conv(const hs_node *node)
{
    return node->op == &hs_op_conv && node->inputs[HS_WEIGHTS_INPUT]->shape.dims[1] >= 16;
}

hs_status hs_check_brevity(const hs_node *node, int threads, hs_error *why_not)
{
    const double longest_ns = 100e6;
    /* Pools and narrow groups get through far fewer terms than a dense product does. */
    const double ns_per_term = node->op == &hs_op_matmul || is_dense_conv(node) ? 0.015 : 0.06;
    hs_tensor operands[HS_EPILOGUE_INPUTS + 1];

    if (!node->op->terms_per_element || node->input_count + node->output_count > (int)HS_COUNT_OF(operands))
        return HS_OK;

    const hs_call call = hs_node_call(node, operands);
    const double ns =
        ns_per_term * node->op->terms_per_element(&call) * (double)hs_shape_count(&call.out->shape) / threads;

    if (ns > longest_ns)
        return hs_fail(why_not, HS_UNSUPPORTED,
                       "it is about %.1f s of work, which only the engine can cancel", ns / 1e9);
    return HS_OK;
}
