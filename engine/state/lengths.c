#include "engine/state/lengths.h"

#include <stdlib.h>

static void specialise(hs_lengths *lengths, int side, const hs_state_layout *layout, const hs_shape *shapes,
                       int64_t length)
{
    const hs_graph *graph = lengths->graph;
    hs_builder *b = &lengths->builders[side];

    for (int i = 0; i < graph->input_count; i++) {
        const int axis = hs_growing_axis(layout, i);
        hs_shape shape = shapes[i];

        if (axis >= 0)
            shape.dims[axis] += HS_SAMPLE_LENGTH + side - length;
        lengths->samples[side][graph->inputs[i]->id] =
            hs_builder_input(b, i, graph->inputs[i]->dtype, &shape);
    }
    for (int i = 0; i < graph->node_count && !b->failed; i++)
        hs_emit_mapped(b, graph->nodes[i], lengths->samples[side]);
}

static hs_status find_growth(hs_lengths *lengths, const hs_state_layout *layout, hs_error *err)
{
    for (int i = layout->first_cache; i < layout->count; i++) {
        const hs_value *next = lengths->graph->outputs[layout->first_output + i];
        const int axis = layout->ports[i].cache_axis;

        if (i == layout->first_cache)
            lengths->growth = lengths->samples[0][next->id]->shape.dims[axis] - HS_SAMPLE_LENGTH;
        if (axis >= 0 && (lengths->growth < 1 || hs_length_axis(lengths, next) != axis))
            return hs_fail(err, HS_UNSUPPORTED, "they do not all grow alike");
    }
    return HS_OK;
}

static hs_dependence dependence_of_results(const hs_lengths *lengths, const hs_node *node)
{
    hs_dependence most = node->op->traits & HS_OP_RANDOM ? HS_ON_DATA : HS_ON_NOTHING;

    for (int i = 0; i < node->input_count; i++) {
        hs_dependence own = hs_dependence_of(lengths, node->inputs[i]);

        if (own == HS_ON_DATA && node->op->traits & HS_OP_READS_NO_DATA && i == 0)
            own =
                hs_length_axis(lengths, node->inputs[i]) == HS_NO_LENGTH_AXIS ? HS_ON_NOTHING : HS_ON_LENGTH;
        most = HS_MAX(most, own);
    }
    return most;
}

hs_status hs_lengths_trace(hs_lengths *out, const hs_graph *graph, const hs_state_layout *layout,
                           const hs_shape *shapes, int64_t length, size_t fold_budget, hs_error *err)
{
    *out = (hs_lengths){.graph = graph};
    for (int side = 0; side < 2; side++) {
        hs_builder_start(&out->builders[side], graph->store, graph->input_count, 0, fold_budget, err);
        out->samples[side] = hs_zone_new(&out->zone, hs_value *, (size_t)graph->value_count);
        if (!out->samples[side])
            return hs_out_of_memory(err);
        specialise(out, side, layout, shapes, length);
        if (out->builders[side].failed)
            return err->status;
    }
    out->dependence = hs_zone_new(&out->zone, hs_dependence, (size_t)graph->value_count);
    if (!out->dependence)
        return hs_out_of_memory(err);
    HS_TRY(find_growth(out, layout, err));
    for (int i = 0; i < graph->input_count; i++)
        out->dependence[graph->inputs[i]->id] = i == layout->mask ? HS_ON_LENGTH : HS_ON_DATA;
    for (int i = 0; i < graph->node_count; i++)
        for (int k = 0; k < graph->nodes[i]->output_count; k++)
            out->dependence[graph->nodes[i]->outputs[k]->id] = dependence_of_results(out, graph->nodes[i]);
    return HS_OK;
}

void hs_lengths_free(hs_lengths *lengths)
{
    for (int side = 0; side < 2; side++)
        hs_builder_discard(&lengths->builders[side]);
    hs_zone_free(&lengths->zone);
}

int hs_length_axis(const hs_lengths *lengths, const hs_value *value)
{
    if (!value || value->constant)
        return HS_NO_LENGTH_AXIS;

    const hs_shape *shorter = &lengths->samples[0][value->id]->shape,
                   *longer = &lengths->samples[1][value->id]->shape;
    int found = HS_NO_LENGTH_AXIS;

    if (!hs_shape_is_known(shorter) || shorter->rank != longer->rank)
        return HS_ODD_LENGTH_AXES;
    for (int axis = 0; axis < shorter->rank; axis++) {
        if (shorter->dims[axis] == longer->dims[axis])
            continue;
        if (found >= 0 || shorter->dims[axis] != HS_SAMPLE_LENGTH + lengths->growth ||
            longer->dims[axis] != shorter->dims[axis] + 1)
            return HS_ODD_LENGTH_AXES;
        found = axis;
    }
    return found;
}

bool hs_line_through(const hs_lengths *lengths, const hs_value *value, hs_line *out)
{
    const hs_tensor shorter = hs_value_tensor(lengths->samples[0][value->id]),
                    longer = hs_value_tensor(lengths->samples[1][value->id]);
    const int64_t far = INT64_C(1) << 24; /* so that no length can make a line overflow */

    *out = (hs_line){.shape = shorter.shape, .is_flat = true};
    if (!shorter.data || !longer.data || hs_dtype_is_float(value->dtype) ||
        !hs_shape_equal(&shorter.shape, &longer.shape) ||
        hs_shape_count(&out->shape) > HS_COUNT_OF(out->base))
        return false;
    for (size_t i = 0; i < hs_shape_count(&out->shape); i++) {
        const int64_t first = hs_load_int(value->dtype, shorter.data, i),
                      second = hs_load_int(value->dtype, longer.data, i);

        if (first != second && (HS_MAX(first, second) > far || HS_MIN(first, second) < -far))
            return false;
        out->slope[i] = second - first;
        out->base[i] = first - out->slope[i] * HS_SAMPLE_LENGTH;
        out->is_flat &= first == second;
    }
    return true;
}
