#include "engine/ir/builder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"
#include "engine/ir/fold.h"

struct hs_known_value {
    uint64_t hash;
    hs_value *value; /* a constant, or a node's first output */
};

void hs_builder_start(hs_builder *b, hs_store *store, int input_count, int output_count, size_t fold_budget,
                      hs_error *err)
{
    *b = (hs_builder){.graph = hs_graph_create(store, input_count, output_count),
                      .err = err,
                      .name = "",
                      .fold_budget = fold_budget,
                      .placeholder = {.dtype = HS_F32}};
    if (!b->graph)
        hs_builder_out_of_memory(b);
}

hs_value *hs_builder_input(hs_builder *b, int index, hs_dtype dtype, const hs_shape *shape)
{
    hs_value *value = b->failed ? NULL : hs_graph_add_value(b->graph, dtype, shape);

    if (!value)
        return hs_builder_out_of_memory(b);
    return b->graph->inputs[index] = value;
}

void hs_builder_output(hs_builder *b, int index, hs_value *value)
{
    if (!b->failed)
        b->graph->outputs[index] = value;
}

hs_status hs_builder_finish(hs_builder *b, hs_graph **out)
{
    free(b->known);
    if (b->failed) {
        hs_graph_free(b->graph);
        return b->err->status;
    }
    hs_graph_sweep(b->graph);
    *out = b->graph;
    return HS_OK;
}

hs_value *hs_builder_fail(hs_builder *b, hs_status status, const char *format, ...)
{
    if (!b->failed) {
        va_list args;

        va_start(args, format);
        hs_error_vset(b->err, status, format, args);
        va_end(args);
        b->failed = true;
    }
    return &b->placeholder;
}

hs_value *hs_builder_out_of_memory(hs_builder *b)
{
    return hs_builder_fail(b, HS_NO_MEMORY, "out of memory");
}

bool hs_builder_check(hs_builder *b, hs_status status)
{
    b->failed |= status != HS_OK;
    return !b->failed;
}

/* Duplicates */

typedef bool same_fn(const hs_value *known, const void *wanted);

static hs_value *recall(const hs_builder *b, uint64_t hash, same_fn *same, const void *wanted)
{
    for (size_t at = hash; b->known; at++) {
        const struct hs_known_value *slot = &b->known[at & (b->known_capacity - 1)];

        if (!slot->value || (slot->hash == hash && same(slot->value, wanted)))
            return slot->value;
    }
    return NULL;
}

static void put(struct hs_known_value *table, size_t capacity, struct hs_known_value entry)
{
    size_t at = entry.hash;

    while (table[at & (capacity - 1)].value)
        at++;
    table[at & (capacity - 1)] = entry;
}

static void remember(hs_builder *b, uint64_t hash, hs_value *value)
{
    if (b->known_count * 2 >= b->known_capacity) {
        const size_t capacity = HS_MAX(b->known_capacity * 4, 256);
        struct hs_known_value *table = calloc(capacity, sizeof *table);

        if (!table) {
            hs_builder_out_of_memory(b);
            return;
        }
        for (size_t i = 0; i < b->known_capacity; i++)
            if (b->known[i].value)
                put(table, capacity, b->known[i]);
        free(b->known);
        b->known = table;
        b->known_capacity = capacity;
    }
    put(b->known, b->known_capacity, (struct hs_known_value){hash, value});
    b->known_count++;
}

static uint64_t hash_node(const hs_node *node)
{
    uint64_t hash = hs_hash_word(0, (uintptr_t)node->op);

    for (int i = 0; i < node->input_count; i++)
        hash = hs_hash_word(hash, (uintptr_t)node->inputs[i]);
    for (const hs_attr *attr = node->op->attrs; attr && attr->name; attr++) {
        size_t size;
        const void *bytes = hs_attr_bytes(attr, node->attrs, &size);

        hash = hs_hash_bytes(hash, bytes, size);
    }
    return hash;
}

static bool same_node(const hs_value *known, const void *wanted)
{
    const hs_node *a = known->producer, *b = wanted;

    if (!a || a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof *a->inputs) != 0)
        return false;
    for (const hs_attr *attr = a->op->attrs; attr && attr->name; attr++) {
        size_t a_size, b_size;
        const void *a_bytes = hs_attr_bytes(attr, a->attrs, &a_size);
        const void *b_bytes = hs_attr_bytes(attr, b->attrs, &b_size);

        if (a_size != b_size || memcmp(a_bytes, b_bytes, a_size) != 0)
            return false;
    }
    return true;
}

/* Shapes, axes and scalars are compared by content, weights by identity. */
static const void *comparable_data(const hs_value *value)
{
    return hs_shape_count(&value->shape) <= 2 * HS_MAX_RANK ? hs_constant_peek(value->constant) : NULL;
}

static bool same_constant(const hs_value *known, const void *wanted)
{
    const hs_value *other = wanted;
    const void *data = comparable_data(other);

    if (!known->constant || known->dtype != other->dtype || !hs_shape_equal(&known->shape, &other->shape))
        return false;
    return data ? memcmp(comparable_data(known), data, hs_value_bytes(known)) == 0
                : known->constant == other->constant;
}

/* Constants */

hs_value *hs_emit_constant(hs_builder *b, hs_dtype dtype, const hs_shape *shape, hs_constant *constant)
{
    if (b->failed)
        return &b->placeholder;

    const hs_value wanted = {.dtype = dtype, .shape = *shape, .constant = constant};
    const void *data = comparable_data(&wanted);
    const uint64_t hash =
        data ? hs_hash_bytes(dtype, data, hs_value_bytes(&wanted)) : hs_hash_word(0, (uintptr_t)constant);
    hs_value *value = recall(b, hash, same_constant, &wanted);

    if (value)
        return value;
    value = hs_graph_add_value(b->graph, dtype, shape);
    if (!value)
        return hs_builder_out_of_memory(b);
    value->constant = hs_constant_retain(constant);
    remember(b, hash, value);
    return value;
}

hs_value *hs_emit_tensor(hs_builder *b, const hs_tensor *tensor)
{
    void *data;
    hs_constant *constant =
        b->failed ? NULL : hs_constant_create(b->graph->store, hs_tensor_bytes(tensor), &data);

    if (!constant)
        return hs_builder_out_of_memory(b);
    if (tensor->data)
        memcpy(data, tensor->data, hs_tensor_bytes(tensor));

    hs_value *value = hs_emit_constant(b, tensor->dtype, &tensor->shape, constant);

    hs_constant_release(constant);
    return value;
}

hs_value *hs_emit_scalar(hs_builder *b, hs_dtype dtype, double value)
{
    char storage[sizeof(double)] __attribute__((aligned));

    hs_store_real(dtype, storage, 0, value);
    return hs_emit_tensor(b, &(hs_tensor){.dtype = dtype, .data = storage});
}

hs_value *hs_emit_ints(hs_builder *b, const int64_t *values, int count)
{
    return hs_emit_tensor(b, &(hs_tensor){HS_I64, {1, {count}}, (void *)values});
}

/* Nodes */

static hs_status check_shaping_inputs(const hs_call *call, hs_error *err)
{
    for (int i = 0; i < call->input_count; i++)
        if (hs_is_shaping(call->op, i) && hs_has_input(call, i) && !call->in[i].data)
            return hs_fail(err, HS_UNSUPPORTED, "input %d, of shape %s, is too long to describe a shape", i,
                           hs_shape_text(&call->in[i].shape).text);
    return HS_OK;
}

static hs_status infer_results(const hs_call *call, bool is_static, hs_error *err)
{
    for (int i = 0; i < call->output_count; i++)
        call->out[i] = (hs_tensor){.shape.rank = HS_UNKNOWN};
    HS_TRY(hs_check_types(call, err));
    if (!is_static)
        return HS_OK;
    HS_TRY(check_shaping_inputs(call, err));
    if (!call->op->infer)
        return HS_OK;
    HS_TRY(call->op->infer(call, err));
    for (int i = 0; i < call->output_count; i++) {
        size_t bytes;

        HS_TRY(hs_shape_bytes(&call->out[i].shape, call->out[i].dtype, &bytes, err));
    }
    return HS_OK;
}

static void add_node(hs_builder *b, const hs_node *draft, hs_tensor *tensors, hs_value **outputs)
{
    const uint64_t hash = hash_node(draft);
    const hs_value *known = draft->op->traits & HS_OP_RANDOM ? NULL : recall(b, hash, same_node, draft);
    const hs_node *node = known ? known->producer : NULL;

    if (!node) {
        const hs_call call = hs_node_call(draft, tensors);
        const bool is_static = hs_node_is_static(draft);

        if (!hs_builder_check(b, infer_results(&call, is_static, b->err)))
            return;
        if (is_static && draft->op->expand) {
            for (int i = 0; i < draft->output_count && !b->failed; i++)
                outputs[i] = draft->op->expand(b, draft, i);
            return;
        }
        if (is_static && hs_fold(b, draft, &call, outputs))
            return;
        node = hs_graph_add_node(b->graph, draft, call.out);
        if (!node) {
            hs_builder_out_of_memory(b);
            return;
        }
        remember(b, hash, node->outputs[0]);
    }
    memcpy(outputs, node->outputs, (size_t)node->output_count * sizeof *outputs);
}

void hs_emit_node(hs_builder *b, const hs_node *draft, hs_value **outputs)
{
    hs_node node = *draft;

    node.name = b->name;
    node.outputs = NULL;
    while (node.input_count > 0 && !node.inputs[node.input_count - 1])
        node.input_count--;

    hs_tensor *tensors =
        reallocarray(NULL, (size_t)node.input_count + (size_t)node.output_count, sizeof *tensors);

    if (!tensors)
        hs_builder_out_of_memory(b);
    else if (!b->failed)
        add_node(b, &node, tensors, outputs);
    free(tensors);
    for (int i = 0; i < node.output_count && b->failed; i++)
        outputs[i] = &b->placeholder;
}

hs_value *hs_emit_list(hs_builder *b, const hs_op *op, const void *attrs, hs_value *const *inputs, int count)
{
    hs_value *output = &b->placeholder;

    hs_emit_node(
        b, &(hs_node){.op = op, .attrs = attrs, .inputs = inputs, .input_count = count, .output_count = 1},
        &output);
    return output;
}
