#include "delegates/vulkan/lower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/words.h"

/* Mesa's lavapipe silently leaves all loops after so many trips, and on a GPU they would hold up the queue.
 */
enum {
    MOST_TRIPS = 65535
};

/* Nodes */

static const hs_vk_op *find_op(const char *name)
{
    static const hs_vk_op *const tables[] = {hs_vk_window_ops, hs_vk_map_ops, hs_vk_move_ops, hs_vk_axis_ops};

    for (size_t i = 0; i < HS_COUNT_OF(tables); i++)
        for (const hs_vk_op *op = tables[i]; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

static int64_t count_of(const hs_vk_lowering *l, const hs_value *value)
{
    return hs_vk_count(l->host->shape(value));
}

static hs_status check_operand(hs_vk_lowering *l, const hs_value *value)
{
    if (!hs_vk_has_words(l->host->dtype(value)))
        return hs_vk_decline(l, "it holds only FP32, BOOL, signed integers, UINT8 and UINT16");
    if ((uint64_t)count_of(l, value) > l->device->largest_tensor / HS_VK_WORD)
        return hs_vk_decline(l, "a tensor of %" PRId64 " elements passes the device's limit of %zu bytes",
                             count_of(l, value), l->device->largest_tensor);
    return HS_OK;
}

hs_status hs_vk_lower(hs_vk_lowering *l, const hs_node *node)
{
    const hs_host *host = l->host;
    const hs_vk_op *op = find_op(host->op(node));

    if (!op)
        return hs_vk_decline(l, "it has no %s", host->op(node));
    l->node = node;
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

static hs_status add_tensor(hs_vk_lowering *l, size_t bytes, int *out)
{
    hs_delegate_program *program = l->program;
    hs_vk_tensor *tensors =
        with_room(program->tensors, program->tensor_count, &l->tensor_capacity, sizeof *tensors);

    if (!tensors)
        return hs_vk_out_of_memory(l->device, l->err);
    program->tensors = tensors;
    *out = program->tensor_count++;
    tensors[*out] = (hs_vk_tensor){
        .extent = {.bytes = bytes, .first = program->dispatch_count, .last = program->dispatch_count}};
    return HS_OK;
}

hs_status hs_vk_tensor_of(hs_vk_lowering *l, const hs_value *value, int *out)
{
    int *known = &l->tensor_of[l->host->id(value)];

    if (*known == HS_VK_NO_TENSOR)
        HS_TRY(add_tensor(l, (size_t)count_of(l, value) * HS_VK_WORD, known));
    *out = *known;
    return HS_OK;
}

static hs_vk_walk plain_order(const hs_vk_lowering *l, const hs_value *value)
{
    const hs_vk_strides dense = hs_vk_dense(l->host->shape(value));

    return hs_vk_walk_of(l->host->shape(value), &dense, 1);
}

static hs_status add_constant(hs_vk_lowering *l, const hs_value *constant, const hs_vk_walk *order, int *out)
{
    HS_TRY(add_tensor(l, 0, out));

    hs_vk_tensor *tensor = &l->program->tensors[*out];

    tensor->is_placed = true;
    return hs_vk_weight_acquire(l->program->model, constant, order, &tensor->weight, l->err);
}

/* Dispatches */

static hs_status lay_out_workgroups(hs_vk_lowering *l, int64_t threads, int32_t width, hs_vk_dispatch *out)
{
    const uint32_t *most = l->device->properties.limits.maxComputeWorkGroupCount;
    const size_t groups = hs_vk_divide_up((size_t)threads, (size_t)width),
                 rows = hs_vk_divide_up(groups, most[0]);

    if (rows > most[1])
        return hs_vk_decline(l, "%zu workgroups pass the device's limit", groups);
    out->rows = (uint32_t)rows;
    out->columns = (uint32_t)hs_vk_divide_up(groups, rows);
    return HS_OK;
}

static int32_t width_of(const hs_vk_job *job)
{
    const int32_t asked = *(const int32_t *)job->constants;

    return asked ? asked : HS_VK_WIDTH;
}

/* `draft` has its inputs and its output. */
static hs_status add_dispatch(hs_vk_lowering *l, const hs_vk_job *job, hs_vk_dispatch *draft)
{
    hs_delegate_program *program = l->program;
    hs_vk_dispatch *dispatches =
        with_room(program->dispatches, program->dispatch_count, &l->dispatch_capacity, sizeof *dispatches);
    int32_t constants[HS_VK_MOST_CONSTANTS];

    if (!dispatches)
        return hs_vk_out_of_memory(l->device, l->err);
    program->dispatches = dispatches;
    memcpy(constants, job->constants, job->shader->constant_bytes);
    constants[0] = width_of(job);
    HS_TRY(lay_out_workgroups(l, job->threads, constants[0], draft));
    if (job->shader->finds_faults)
        HS_TRY(add_tensor(l, sizeof(hs_vk_fault), &draft->tensors[HS_VK_FAULT]));
    for (int i = 0; i < HS_VK_BINDINGS; i++)
        if (draft->tensors[i] != HS_VK_NO_TENSOR)
            program->tensors[draft->tensors[i]].extent.last = program->dispatch_count;
    memcpy(draft->texels, job->texels, sizeof draft->texels);
    snprintf(draft->op, sizeof draft->op, "%s", l->host->op(l->node));
    HS_TRY(hs_vk_pipeline_acquire(l->device, job->shader, constants, &draft->pipeline, l->err));
    dispatches[program->dispatch_count++] = *draft;
    return HS_OK;
}

static hs_vk_dispatch blank_dispatch(void)
{
    hs_vk_dispatch dispatch = {0};

    for (int i = 0; i < HS_VK_BINDINGS; i++)
        dispatch.tensors[i] = HS_VK_NO_TENSOR;
    return dispatch;
}

/* Replaces a tensor with a new one that has its elements in this order. */
static hs_status rearrange(hs_vk_lowering *l, const hs_vk_walk *order, int64_t count, int *tensor)
{
    hs_vk_copy copy = {.count = (int32_t)count, .dims = order->dims, .from_strides = order->strides[0]};
    hs_vk_dispatch draft = blank_dispatch();

    for (int axis = HS_MAX_RANK - 1, stride = 1; axis >= 0; stride *= order->dims.at[axis--])
        copy.to_strides.at[axis] = stride;
    draft.tensors[0] = *tensor;
    HS_TRY(add_tensor(l, (size_t)count * HS_VK_WORD, tensor));
    draft.tensors[HS_VK_OUTPUT] = *tensor;
    return add_dispatch(l, &(hs_vk_job){.shader = &hs_vk_copy_shader, .constants = &copy, .threads = count},
                        &draft);
}

/* A constant is put in order as it is uploaded, and anything else by a dispatch of its own. */
static hs_status bind_input(hs_vk_lowering *l, const hs_value *value, const hs_vk_walk *order, int *out)
{
    const hs_vk_walk plain = plain_order(l, value);

    if (l->host->is_constant(value))
        return add_constant(l, value, order ? order : &plain, out);
    HS_TRY(hs_vk_tensor_of(l, value, out));
    return order && memcmp(order, &plain, sizeof plain) != 0 ? rearrange(l, order, count_of(l, value), out)
                                                             : HS_OK;
}

hs_status hs_vk_emit(hs_vk_lowering *l, const hs_vk_job *job)
{
    hs_vk_dispatch draft = blank_dispatch();

    if (job->trips >= MOST_TRIPS)
        return hs_vk_decline(l, "one thread would loop %" PRId64 " times, and the limit is %d", job->trips,
                             MOST_TRIPS);
    if (!l->program)
        return lay_out_workgroups(l, job->threads, width_of(job), &draft);
    for (int i = 0; i < HS_VK_INPUTS; i++)
        if (job->inputs[i])
            HS_TRY(bind_input(l, job->inputs[i], i == 1 ? job->order : NULL, &draft.tensors[i]));
    HS_TRY(hs_vk_tensor_of(l, l->host->output(l->node, 0), &draft.tensors[HS_VK_OUTPUT]));
    return add_dispatch(l, job, &draft);
}

hs_status hs_vk_emit_view(hs_vk_lowering *l)
{
    const hs_value *x = hs_vk_input(l, 0);

    if (!l->program)
        return HS_OK;

    int *result = &l->tensor_of[l->host->id(l->host->output(l->node, 0))];
    const hs_vk_walk plain = plain_order(l, x);

    HS_TRY(bind_input(l, x, NULL, result));
    /* The result may be an output of the region, which must be in the arena. */
    return l->host->is_constant(x) ? rearrange(l, &plain, count_of(l, x), result) : HS_OK;
}
