#include "engine/ir/builder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"
#include "engine/ir/fold.h"

struct hs_known_value {
    void *known; /* a constant, or a node */
    uint32_t hash;
    bool is_node;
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

    return value && hs_graph_set_input(b->graph, index, value) ? value : hs_builder_out_of_memory(b);
}

void hs_builder_output(hs_builder *b, int index, hs_value *value)
{
    if (!b->failed && !hs_graph_set_output(b->graph, index, value))
        hs_builder_out_of_memory(b);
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

static bool same_node(const hs_node *a, const hs_node *b);
static bool same_constant(const hs_value *known, const hs_value *other);

static void *recall(const hs_builder *b, uint64_t hash, bool is_node, const void *wanted)
{
    for (size_t at = hash; b->known; at++) {
        const struct hs_known_value *slot = &b->known[at & (b->known_capacity - 1)];

        if (!slot->known || (slot->hash == (uint32_t)hash && slot->is_node == is_node &&
                             (is_node ? same_node(slot->known, wanted) : same_constant(slot->known, wanted))))
            return slot->known;
    }
    return NULL;
}

static void put(struct hs_known_value *table, size_t capacity, struct hs_known_value entry)
{
    size_t at = entry.hash;

    while (table[at & (capacity - 1)].known)
        at++;
    table[at & (capacity - 1)] = entry;
}

static void remember(hs_builder *b, uint64_t hash, bool is_node, void *known)
{
    if (b->known_count * 2 >= b->known_capacity) {
        const size_t capacity = HS_MAX(b->known_capacity * 4, 256);
        struct hs_known_value *table = calloc(capacity, sizeof *table);

        if (!table) {
            hs_builder_out_of_memory(b);
            return;
        }
        for (size_t i = 0; i < b->known_capacity; i++)
            if (b->known[i].known)
                put(table, capacity, b->known[i]);
        free(b->known);
        b->known = table;
        b->known_capacity = capacity;
    }
    put(b->known, b->known_capacity, (struct hs_known_value){known, (uint32_t)hash, is_node});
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

static bool same_node(const hs_node *a, const hs_node *b)
{
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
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

/* Most nodes are the first to read their newest input. That value holds them, which spares a large graph a
 * miss of the cache for each. */
static hs_node **home_of(const hs_node *node)
{
    hs_value *newest = NULL;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (!newest || node->inputs[i]->id > newest->id))
            newest = node->inputs[i];
    return newest ? &newest->first_reader : NULL;
}

static hs_node *recall_node(const hs_builder *b, const hs_node *wanted)
{
    hs_node *const *home = home_of(wanted);

    return home && (!*home || same_node(*home, wanted)) ? *home : recall(b, hash_node(wanted), true, wanted);
}

static void remember_node(hs_builder *b, hs_node *node)
{
    hs_node **home = home_of(node);

    if (home && !*home)
        *home = node;
    else
        remember(b, hash_node(node), true, node);
}

/* Shapes, axes and scalars are compared by content, weights by identity. */
static const void *comparable_data(const hs_value *value)
{
    return hs_shape_count(&value->shape) <= 2 * HS_MAX_RANK ? hs_constant_peek(value->constant) : NULL;
}

static bool same_constant(const hs_value *known, const hs_value *other)
{
    const void *data = comparable_data(other);

    if (known->dtype != other->dtype || !hs_shape_equal(&known->shape, &other->shape))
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
    hs_value *value = recall(b, hash, false, &wanted);

    if (value)
        return value;
    value = hs_graph_add_value(b->graph, dtype, shape);
    if (!value)
        return hs_builder_out_of_memory(b);
    value->constant = hs_constant_retain(constant);
    remember(b, hash, false, value);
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

/* Shape rules read their values, however long. */
static hs_status pin_shaping_inputs(const hs_node *node, hs_error *err)
{
    const void *data;

    for (int i = 0; i < node->input_count; i++)
        if (hs_is_shaping(node->op, i) && node->inputs[i])
            HS_TRY(hs_constant_pin(node->inputs[i]->constant, &data, err));
    return HS_OK;
}

static hs_status infer_results(const hs_call *call, bool is_static, hs_error *err)
{
    for (int i = 0; i < call->output_count; i++)
        call->out[i] = (hs_tensor){.shape.rank = HS_UNKNOWN};
    HS_TRY(hs_check_types(call, err));
    if (!is_static || !call->op->infer)
        return HS_OK;
    HS_TRY(call->op->infer(call, err));
    for (int i = 0; i < call->output_count; i++) {
        size_t bytes;

        HS_TRY(hs_shape_bytes(&call->out[i].shape, call->out[i].dtype, &bytes, err));
    }
    return HS_OK;
}

/* So that folding it again gives the same constants, and the nodes that read them merge. */
static void remember_folded(hs_builder *b, const hs_node *draft, hs_value **outputs)
{
    hs_pool *pool = &b->graph->pool;
    hs_node *node = hs_pool_copy(pool, draft, sizeof *draft);

    if (node) {
        node->attrs = hs_pool_copy(pool, draft->attrs, draft->op->attrs_size);
        node->inputs = hs_pool_copy(pool, draft->inputs, (size_t)draft->input_count * sizeof *outputs);
        node->outputs = hs_pool_copy(pool, outputs, (size_t)draft->output_count * sizeof *outputs);
    }
    if (node && node->attrs && node->inputs && node->outputs)
        remember_node(b, node);
    else
        hs_builder_out_of_memory(b);
}

/* Whether the node has been replaced by others, or by constants. */
static bool resolve(hs_builder *b, const hs_node *draft, const hs_call *call, hs_value **outputs)
{
    const hs_op *op = draft->op;

    /* A composite that would fold is no work for a delegate. */
    if (hs_graph_keeps(b->graph, op) && !hs_reads_only_constants(draft) && hs_tensor_bytes(call->out) > 0)
        return false;
    if (op->expand_all)
        op->expand_all(b, draft, outputs);
    for (int i = 0; op->expand && i < draft->output_count && !b->failed; i++)
        outputs[i] = op->expand(b, draft, i);
    if (op->expand || op->expand_all)
        return true;
    if (!op->run || !hs_fold(b, draft, call, outputs))
        return false;
    if (!b->failed && !comparable_data(outputs[0]))
        remember_folded(b, draft, outputs);
    return true;
}

static void add_node(hs_builder *b, const hs_node *draft, hs_tensor *tensors, hs_value **outputs)
{
    hs_node *node = draft->op->traits & HS_OP_RANDOM ? NULL : recall_node(b, draft);

    if (!node) {
        const bool is_static = hs_node_is_static(draft);

        if (is_static && !hs_builder_check(b, pin_shaping_inputs(draft, b->err)))
            return;

        const hs_call call = hs_node_call(draft, tensors);

        if (!hs_builder_check(b, infer_results(&call, is_static, b->err)) ||
            (is_static && resolve(b, draft, &call, outputs)))
            return;
        node = hs_graph_add_node(b->graph, draft, call.out);
        if (!node) {
            hs_builder_out_of_memory(b);
            return;
        }
        remember_node(b, node);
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
    else if (!b->failed && hs_builder_check(b, hs_store_check_time(b->graph->store, b->err)))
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
