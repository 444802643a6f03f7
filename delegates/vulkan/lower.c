#include "delegates/vulkan/lower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/chains.h"
#include "delegates/vulkan/copies.h"
#include "delegates/vulkan/words.h"

/* Nodes */

static const hs_vk_op *find_op(const char *name)
{
    static const hs_vk_op *const tables[] = {hs_vk_matmul_ops, hs_vk_window_ops, hs_vk_attention_ops,
                                             hs_vk_map_ops,    hs_vk_move_ops,   hs_vk_axis_ops};

    for (size_t i = 0; i < HS_COUNT_OF(tables); i++)
        for (const hs_vk_op *op = tables[i]; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

static hs_status check_size(hs_vk_lowering *l, int64_t count)
{
    if ((uint64_t)count > l->device->largest_tensor / HS_VK_WORD)
        return hs_vk_decline(l, "a tensor of %" PRId64 " elements passes the device's limit of %zu bytes",
                             count, l->device->largest_tensor);
    return HS_OK;
}

static hs_status check_operand(hs_vk_lowering *l, const hs_value *value)
{
    if (!hs_vk_has_words(l->host->dtype(value)))
        return hs_vk_decline(l, "it holds only FP32, BOOL, signed integers, UINT8 and UINT16");
    return check_size(l, hs_vk_count(l->host->shape(value)));
}

hs_status hs_vk_lower(hs_vk_lowering *l, const hs_node *node)
{
    const hs_host *host = l->host;
    const hs_vk_op *op = find_op(host->op(node));

    if (!op)
        return hs_vk_decline(l, "it has no %s", host->op(node));
    /* It has been computed with a sibling. */
    if (l->slots && l->slots[host->id(host->output(node, 0))].view.tensor)
        return HS_OK;
    l->node = node;
    l->op = op->name;
    l->x = host->shape(host->input(node, 0));
    l->y = host->shape(host->output(node, 0));
    l->dtype = host->dtype(host->input(node, 0));
    if (op->types == HS_VK_ONLY_FP32 && l->dtype != HS_F32)
        return hs_vk_decline(l, "it has %s only for FP32", op->name);
    HS_TRY(check_operand(l, host->output(node, 0)));
    /* An input that follows an absent one is no larger than the output, and has the first one's type. */
    for (int i = 0; host->input(node, i); i++)
        HS_TRY(check_operand(l, host->input(node, i)));
    if (hs_vk_count(l->y) == 0 || (hs_vk_count(l->x) == 0 && strcmp(op->name, "Concat") != 0))
        return hs_vk_decline(l, "a tensor is empty");
    return op->lower(l, op->code);
}

hs_status hs_vk_read_integer(hs_vk_lowering *l, int input, size_t at, int32_t *out)
{
    const hs_value *value = hs_vk_input(l, input);
    const void *data;

    if (!l->host->is_constant(value))
        return hs_vk_decline(l, "input %d is not a constant", input);
    HS_TRY(l->host->read_data(value, &data, l->err));
    if (!hs_vk_to_words(l->host->dtype(value), data, at, 1, 1, out))
        return hs_vk_decline(l, "input %d does not fit INT32", input);
    return HS_OK;
}

hs_status hs_vk_check_arithmetic(hs_vk_lowering *l)
{
    if (l->dtype != HS_F32 && l->dtype != HS_I32 && l->dtype != HS_I64)
        return hs_vk_decline(l, "it does no arithmetic on integers of 8 or 16 bits");
    return HS_OK;
}

/* Tensors */

/* An array with room for one more, or NULL. */
static void *with_room(void *array, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return array;
    array = count < INT32_MAX / 4 ? reallocarray(array, 2 * (size_t)count + 8, size) : NULL;
    if (array)
        *capacity = 2 * count + 8;
    return array;
}

static hs_status add_words(hs_vk_lowering *l, int64_t count, int *out)
{
    hs_delegate_program *program = l->program;

    *out = HS_VK_NO_TENSOR;
    if (!program)
        return HS_OK;

    hs_vk_tensor *tensors =
        with_room(program->tensors, program->tensor_count, &l->tensor_capacity, sizeof *tensors);

    if (!tensors)
        return hs_vk_out_of_memory(l->device, l->err);
    program->tensors = tensors;
    *out = program->tensor_count++;
    tensors[*out] = (hs_vk_tensor){.extent = {.bytes = (size_t)hs_vk_round_up(count, 4) * HS_VK_WORD,
                                              .first = program->dispatch_count,
                                              .last = program->dispatch_count}};
    return HS_OK;
}

hs_status hs_vk_add_tensor(hs_vk_lowering *l, const hs_shape *shape, hs_vk_view *out)
{
    *out = hs_vk_dense_view(HS_VK_NO_TENSOR, shape);
    HS_TRY(check_size(l, hs_vk_count(shape)));
    return add_words(l, hs_vk_count(shape), &out->tensor);
}

hs_status hs_vk_add_output(hs_vk_lowering *l, hs_vk_binding *out)
{
    hs_vk_view view;

    HS_TRY(hs_vk_add_tensor(l, l->y, &view));
    hs_vk_define(l, hs_vk_output(l), &view);
    *out = hs_vk_bind(&view);
    return HS_OK;
}

hs_status hs_vk_add_weights(hs_vk_lowering *l, const hs_vk_stack *stack, hs_vk_binding *out,
                            hs_vk_encoding *out_encoding)
{
    *out_encoding = (hs_vk_encoding){.matrix_words = 4};
    *out = (hs_vk_binding){0};
    if (!l->program)
        return HS_OK;
    HS_TRY(add_words(l, 0, &out->tensor));

    hs_vk_tensor *tensor = &l->program->tensors[out->tensor];

    tensor->is_placed = true;
    HS_TRY(hs_vk_weight_acquire(&l->program->model->weights, stack, &tensor->weight, l->err));
    if (!tensor->weight) {
        out->tensor = HS_VK_NO_TENSOR;
        return HS_OK;
    }
    tensor->extent.bytes = hs_vk_weight_range(tensor->weight).range;
    *out_encoding = *hs_vk_weight_encoding(tensor->weight);
    return HS_OK;
}

/* Values */

void hs_vk_define(hs_vk_lowering *l, const hs_value *value, const hs_vk_view *view)
{
    if (l->slots)
        l->slots[l->host->id(value)].view = *view;
}

hs_status hs_vk_view_of(hs_vk_lowering *l, const hs_value *value, hs_vk_view *out)
{
    const hs_shape *shape = l->host->shape(value);

    *out = hs_vk_dense_view(HS_VK_NO_TENSOR, shape);
    if (!l->slots)
        return HS_OK;

    hs_vk_slot *slot = &l->slots[l->host->id(value)];

    if (slot->deferred.node) {
        HS_TRY(hs_vk_emit_deferred(l, value));
    } else if (!slot->view.tensor) {
        hs_vk_binding constant;

        HS_TRY(hs_vk_add_weights(l, &(hs_vk_stack){{value}, 1, hs_vk_plain_layout(hs_vk_count(shape))},
                                 &constant, &(hs_vk_encoding){0}));
        slot->view = hs_vk_dense_view(constant.tensor, shape);
    }
    *out = slot->view;
    return HS_OK;
}

const hs_node *hs_vk_only_reader(const hs_vk_lowering *l, const hs_value *value)
{
    const hs_vk_slot *slot = l->slots ? &l->slots[l->host->id(value)] : NULL;

    return slot && slot->reads == 1 ? slot->reader : NULL;
}

hs_status hs_vk_emit_view(hs_vk_lowering *l)
{
    hs_vk_view view;

    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 0), &view));
    HS_TRY(hs_vk_reshape(l, &view, l->y));
    hs_vk_define(l, hs_vk_output(l), &view);
    return HS_OK;
}

/* Dispatches */

hs_status hs_vk_prepare(hs_vk_lowering *l, const hs_vk_shader *shader, const hs_vk_constants *constants)
{
    hs_vk_pipeline *pipeline;

    return l->program ? hs_vk_model_pipeline(l->program->model, shader, *constants, &pipeline, l->err)
                      : HS_OK;
}

static double estimate_work(const hs_vk_job *job)
{
    /* A device does about so many multiply-adds while it moves a quad. */
    const double per_trip = 100;

    return job->work > 0 ? job->work
                         : per_trip * (double)(job->trips + 3) * (double)job->workgroups *
                               MAX(job->constants.width, HS_VK_WIDTH);
}

static hs_status bind_job(hs_vk_lowering *l, const hs_vk_job *job, hs_vk_binding *out)
{
    const int64_t record_words =
        job->shader->finds_faults ? (int64_t)sizeof(hs_vk_fault) / HS_VK_WORD : job->counters;

    memcpy(out, job->inputs, sizeof job->inputs);
    out[HS_VK_OUTPUT] = job->output;
    if (record_words > 0)
        HS_TRY(add_words(l, record_words, &out[HS_VK_RECORD].tensor));
    if (job->scratch_words > 0)
        HS_TRY(add_words(l, job->scratch_words, &out[HS_VK_SCRATCH].tensor));
    for (int i = 0; i < HS_VK_BINDINGS; i++)
        l->program->tensors[out[i].tensor].extent.last = l->program->dispatch_count;
    return HS_OK;
}

hs_status hs_vk_emit(hs_vk_lowering *l, const hs_vk_job *job)
{
    hs_delegate_program *program = l->program;

    if (job->trips >= l->device->most_trips)
        return hs_vk_decline(l, "one thread would loop %" PRId64 " times, and the limit is %" PRId64,
                             job->trips, l->device->most_trips);
    HS_TRY(check_size(l, job->scratch_words));
    if (!program)
        return HS_OK;

    hs_vk_dispatch *dispatches =
        with_room(program->dispatches, program->dispatch_count, &l->dispatch_capacity, sizeof *dispatches);
    hs_vk_dispatch draft = {.sizes = job->sizes,
                            .workgroups = (int32_t)job->workgroups,
                            .work = (float)estimate_work(job),
                            .uses_texels = job->uses_texels};
    hs_vk_pipeline *pipeline;

    if (!dispatches)
        return hs_vk_out_of_memory(l->device, l->err);
    program->dispatches = dispatches;
    HS_TRY(hs_vk_model_pipeline(program->model, job->shader, job->constants, &pipeline, l->err));
    HS_TRY(bind_job(l, job, draft.bindings));
    draft.pipeline = pipeline;
    snprintf(draft.op, sizeof draft.op, "%s", l->op);
    snprintf(draft.detail, sizeof draft.detail, "%s", job->detail ? job->detail : job->shader->name);
    dispatches[program->dispatch_count++] = draft;
    return HS_OK;
}
