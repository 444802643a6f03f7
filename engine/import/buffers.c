#include "engine/import/buffers.h"

#include "engine/ops/reshape.h"

typedef struct hs_mutable_buffer {
    struct hs_mutable_buffer *next;
    hs_value *input, *initial, *latest;
    hs_value *const *holder;
    bool is_in_blob;
} buffer;

hs_value *hs_buffers_add(hs_mutable_buffers *buffers, hs_builder *b, hs_buffer_start start)
{
    buffer *added = b->failed ? NULL : hs_zone_new(buffers->zone, buffer, 1);

    if (!added)
        return hs_builder_out_of_memory(b);
    *added = (buffer){.input = hs_builder_input(b, b->graph->input_count, start.dtype, start.shape),
                      .initial = start.initial ? start.initial : hs_emit_scalar(b, start.dtype, 0),
                      .holder = start.holder,
                      .is_in_blob = start.is_in_blob};
    *(buffers->last ? &buffers->last->next : &buffers->first) = added;
    buffers->last = added;
    return added->input;
}

void hs_buffers_leave_blob(hs_mutable_buffers *buffers)
{
    for (buffer *each = buffers->first; each; each = each->next) {
        if (!each->is_in_blob)
            continue;
        each->latest = *each->holder;
        each->holder = &each->latest;
        each->is_in_blob = false;
    }
}

void hs_buffers_finish(hs_mutable_buffers *buffers, hs_builder *b, hs_imported *out)
{
    for (const buffer *each = buffers->first; each && !b->failed; each = each->next) {
        hs_value *latest = *each->holder;

        if (!latest || latest->dtype != each->input->dtype || !each->initial->constant) {
            hs_builder_fail(b, HS_UNSUPPORTED, "what a mutable buffer holds after a call cannot be told");
            return;
        }
        if (!hs_shape_equal(&latest->shape, &each->input->shape))
            latest = hs_emit_reshape(b, latest, &each->input->shape);
        hs_builder_output(b, b->graph->output_count, latest);
        hs_builder_output(b, b->graph->output_count, each->initial);
        out->buffer_count++;
    }
}
