/* model.c - reads an ONNX model: binds its names, and translates its nodes in an order that works. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/hash.h"
#include "engine/import/import.h"
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/tensor.h"

typedef struct file_node {
    hs_pb proto;
    const hs_onnx_op *op;
    enum {
        NEW,
        WAITING,
        DONE
    } state;
    hs_pb unvisited;          /* while waiting: the inputs still to be looked at */
    struct file_node *waiter; /* and the node that waits for this one */
} file_node;

/* What a name stands for. An initializer gets its value when it is first used. */
typedef struct binding {
    hs_pb name, initializer;
    file_node *producer;
    hs_value *value;
} binding;

typedef struct importer {
    hs_builder b;
    hs_onnx_file onnx;
    hs_pool *names, temporary;
    hs_pb graph;
    int opset;
    file_node *nodes;
    size_t node_count;
    binding **bindings; /* a hash table */
    size_t capacity;
    hs_error *err;
} importer;

/* Names */

static binding **slot_for(const importer *m, hs_pb name)
{
    size_t at = hs_hash_bytes(0, name.data, name.size) % m->capacity;

    while (m->bindings[at] && !hs_pb_equal(m->bindings[at]->name, name))
        at = (at + 1) % m->capacity;
    return &m->bindings[at];
}

static hs_status bind(importer *m, binding meaning)
{
    binding **slot = slot_for(m, meaning.name);

    if (*slot)
        return hs_fail(m->err, HS_INVALID, "the name \"%.*s\" is defined twice", HS_PB_TEXT(meaning.name));
    *slot = hs_pool_copy(&m->temporary, &meaning, sizeof meaning);
    return *slot ? HS_OK : hs_out_of_memory(m->err);
}

static hs_value *value_named(importer *m, hs_pb name)
{
    binding *meaning = *slot_for(m, name);

    if (!meaning)
        return hs_builder_fail(&m->b, HS_INVALID, "nothing defines \"%.*s\"", HS_PB_TEXT(name));
    if (!meaning->value && meaning->producer)
        return hs_builder_fail(&m->b, HS_UNSUPPORTED,
                               "\"%.*s\" is an optional output of %s, which is not supported",
                               HS_PB_TEXT(name), meaning->producer->op->name);
    if (!meaning->value && !m->b.failed) {
        meaning->value = hs_onnx_tensor(&m->b, meaning->initializer, &m->onnx);
        if (m->b.failed)
            hs_error_prefix(m->err, "initializer \"%.*s\"", HS_PB_TEXT(name));
    }
    return meaning->value;
}

static hs_status bind_initializers_and_nodes(importer *m)
{
    size_t name_count =
        hs_pb_count(m->graph, ONNX_GRAPH_INITIALIZER) + hs_pb_count(m->graph, ONNX_GRAPH_INPUT);
    hs_pb rest = m->graph;

    for (size_t i = 0; i < m->node_count; i++)
        name_count += hs_pb_count(m->nodes[i].proto, ONNX_NODE_OUTPUT);
    m->capacity = 2 * name_count + 1;
    m->bindings = hs_pool_new(&m->temporary, binding *, m->capacity);
    if (!m->bindings)
        return hs_out_of_memory(m->err);
    for (hs_pb tensor; hs_pb_next_bytes(&rest, ONNX_GRAPH_INITIALIZER, &tensor);)
        HS_TRY(bind(m, (binding){hs_pb_bytes(tensor, ONNX_TENSOR_NAME), .initializer = tensor}));
    for (size_t i = 0; i < m->node_count; i++) {
        rest = m->nodes[i].proto;
        for (hs_pb name; hs_pb_next_bytes(&rest, ONNX_NODE_OUTPUT, &name);)
            if (name.size > 0)
                HS_TRY(bind(m, (binding){name, .producer = &m->nodes[i]}));
    }
    return HS_OK;
}

/* Nodes */

static hs_pb node_label(hs_pb proto)
{
    hs_pb name = hs_pb_bytes(proto, ONNX_NODE_NAME);

    if (name.size == 0)
        hs_pb_next_bytes(&proto, ONNX_NODE_OUTPUT, &name);
    return name;
}

static bool same_op(hs_pb a, hs_pb b)
{
    return hs_pb_equal(hs_pb_bytes(a, ONNX_NODE_OP_TYPE), hs_pb_bytes(b, ONNX_NODE_OP_TYPE)) &&
           hs_pb_equal(hs_pb_bytes(a, ONNX_NODE_DOMAIN), hs_pb_bytes(b, ONNX_NODE_DOMAIN));
}

/* Lists each op once, with the first node that uses it while there is room. */
static hs_status refuse_unsupported_ops(const importer *m)
{
    enum {
        MOST_LISTED = 256,
        MOST_WITH_A_NODE = 8
    };
    hs_pb listed[MOST_LISTED];
    int count = 0;

    for (size_t i = 0; i < m->node_count && count < MOST_LISTED; i++) {
        int seen = 0;

        while (!m->nodes[i].op && seen < count && !same_op(listed[seen], m->nodes[i].proto))
            seen++;
        if (!m->nodes[i].op && seen == count)
            listed[count++] = m->nodes[i].proto;
    }
    if (count == 0)
        return HS_OK;
    hs_error_set(m->err, HS_UNSUPPORTED, "unsupported op%s:", count > 1 ? "s" : "");
    for (int i = 0; i < count; i++) {
        const hs_pb domain = hs_pb_bytes(listed[i], ONNX_NODE_DOMAIN),
                    type = hs_pb_bytes(listed[i], ONNX_NODE_OP_TYPE);
        const hs_pb label = node_label(listed[i]);

        hs_error_append(m->err, "%s %.*s%s%.*s", i > 0 ? "," : "", HS_PB_TEXT(domain), domain.size ? "." : "",
                        HS_PB_TEXT(type));
        if (count <= MOST_WITH_A_NODE)
            hs_error_append(m->err, " (node \"%.*s\")", HS_PB_TEXT(label));
    }
    return HS_UNSUPPORTED;
}

/* Trailing names that are empty do not count. */
static size_t count_names(hs_pb proto, uint64_t field)
{
    size_t count = 0, seen = 0;

    for (hs_pb name; hs_pb_next_bytes(&proto, field, &name); count = name.size ? seen : count)
        seen++;
    return count;
}

static hs_status gather_inputs(importer *m, const file_node *node, hs_onnx_node *n)
{
    const size_t inputs = count_names(node->proto, ONNX_NODE_INPUT),
                 outputs = hs_pb_count(node->proto, ONNX_NODE_OUTPUT);
    const hs_onnx_op *op = node->op;
    hs_pb rest = node->proto, name;

    if (inputs > (size_t)op->most_inputs)
        return hs_fail(m->err, HS_INVALID, "it has %zu inputs, but takes at most %d", inputs,
                       op->most_inputs);
    if (outputs == 0 || outputs > HS_VARIADIC)
        return hs_fail(m->err, HS_INVALID, "it has %zu outputs", outputs);
    n->input_count = (int)inputs;
    n->output_count = (int)outputs;
    n->in = hs_pool_new(&m->temporary, hs_value *, HS_MAX(inputs, HS_ONNX_INPUT_SLOTS));
    n->out = hs_pool_new(&m->temporary, hs_value *, outputs);
    if (!n->in || !n->out)
        return hs_out_of_memory(m->err);
    for (size_t i = 0; i < inputs && hs_pb_next_bytes(&rest, ONNX_NODE_INPUT, &name); i++)
        n->in[i] = name.size > 0 ? value_named(m, name) : NULL;
    for (int i = 0; i < (op->most_inputs == HS_VARIADIC ? HS_MAX(n->input_count, 1) : op->required_inputs);
         i++)
        if (!n->in[i])
            hs_builder_fail(&m->b, HS_INVALID, "input %d is missing", i);
    return HS_OK;
}

static hs_status translate(importer *m, const file_node *node)
{
    const hs_pb label = node_label(node->proto);
    hs_onnx_node n = {&m->b, &m->onnx, m->opset, node->op->variant, .proto = node->proto};
    hs_pb rest = node->proto, name;

    m->b.name = hs_pool_copy(m->names, label.data, label.size);
    if (!m->b.name)
        return hs_out_of_memory(m->err);

    const hs_status status = gather_inputs(m, node, &n);

    if (status == HS_OK && !m->b.failed)
        n.out[0] = node->op->translate(&n);
    if (status != HS_OK || m->b.failed)
        return hs_error_prefix(m->err, "node \"%.*s\" (%s)", HS_PB_TEXT(label), node->op->name);
    for (int i = 0; hs_pb_next_bytes(&rest, ONNX_NODE_OUTPUT, &name); i++)
        if (name.size > 0)
            (*slot_for(m, name))->value = n.out[i];
    return HS_OK;
}

/* Nodes should come after those that they read, but some converters leave them out of order. */
static hs_status translate_with_producers(importer *m, file_node *node)
{
    while (node && node->state != DONE) {
        hs_pb name;

        if (node->state == NEW)
            node->unvisited = node->proto;
        node->state = WAITING;
        if (!hs_pb_next_bytes(&node->unvisited, ONNX_NODE_INPUT, &name)) {
            HS_TRY(translate(m, node));
            node->state = DONE;
            node = node->waiter;
            continue;
        }

        const binding *input = *slot_for(m, name);
        file_node *producer = input ? input->producer : NULL;

        if (producer && producer->state == WAITING)
            return hs_fail(m->err, HS_INVALID, "the graph has a cycle through \"%.*s\"", HS_PB_TEXT(name));
        if (producer && producer->state == NEW) {
            producer->waiter = node;
            node = producer;
        }
    }
    return HS_OK;
}

/* Inputs and outputs */

/* Older files list their initializers among the inputs too. */
static bool next_real_input(const importer *m, hs_pb *rest, hs_pb *out)
{
    while (hs_pb_next_bytes(rest, ONNX_GRAPH_INPUT, out)) {
        const binding *meaning = *slot_for(m, hs_pb_bytes(*out, ONNX_VALUE_NAME));

        if (!meaning || !meaning->initializer.data)
            return true;
    }
    return false;
}

static hs_status add_input(importer *m, hs_pb declaration, int index, hs_port *port)
{
    HS_TRY(hs_onnx_port(declaration, m->names, port, m->err));
    if (!port->dtype)
        return hs_fail(m->err, HS_INVALID, "it has no type");

    hs_shape shape = {.rank = port->shape.rank};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = HS_UNKNOWN;
    return bind(m, (binding){hs_pb_bytes(declaration, ONNX_VALUE_NAME),
                             .value = hs_builder_input(&m->b, index, port->dtype, &shape)});
}

static hs_status add_output(importer *m, hs_pb declaration, int index, hs_port *port)
{
    HS_TRY(hs_onnx_port(declaration, m->names, port, m->err));

    hs_value *value = value_named(m, hs_pb_bytes(declaration, ONNX_VALUE_NAME));

    if (m->b.failed)
        return m->err->status;
    /* The graph knows better than an annotation. */
    port->dtype = value->dtype;
    if (hs_shape_is_known(&value->shape))
        port->shape = value->shape;
    hs_builder_output(&m->b, index, value);
    return HS_OK;
}

static hs_status blame_port(const importer *m, const char *kind, hs_pb declaration)
{
    const hs_pb name = hs_pb_bytes(declaration, ONNX_VALUE_NAME);

    return hs_error_prefix(m->err, "%s \"%.*s\"", kind, HS_PB_TEXT(name));
}

static hs_status fill_graph(importer *m, hs_imported *out)
{
    hs_pb rest = m->graph, declaration;

    for (int i = 0; next_real_input(m, &rest, &declaration); i++)
        if (add_input(m, declaration, i, &out->inputs[i]) != HS_OK)
            return blame_port(m, "input", declaration);
    for (size_t i = 0; i < m->node_count; i++)
        HS_TRY(translate_with_producers(m, &m->nodes[i]));
    rest = m->graph;
    for (int i = 0; hs_pb_next_bytes(&rest, ONNX_GRAPH_OUTPUT, &declaration); i++)
        if (add_output(m, declaration, i, &out->outputs[i]) != HS_OK)
            return blame_port(m, "output", declaration);
    return HS_OK;
}

static hs_status build_graph(importer *m, hs_store *store, hs_imported *out)
{
    const size_t fold_budget = 64 << 20, output_count = hs_pb_count(m->graph, ONNX_GRAPH_OUTPUT);
    size_t input_count = 0;

    for (hs_pb rest = m->graph, declaration; next_real_input(m, &rest, &declaration);)
        input_count++;
    if (output_count == 0 || output_count > HS_VARIADIC || input_count > HS_VARIADIC)
        return hs_fail(m->err, HS_INVALID, "the graph has %zu inputs and %zu outputs", input_count,
                       output_count);
    out->platform = "onnx_onnxv1";
    out->inputs = hs_pool_new(m->names, hs_port, input_count);
    out->outputs = hs_pool_new(m->names, hs_port, output_count);
    if (!out->inputs || !out->outputs)
        return hs_out_of_memory(m->err);
    hs_builder_start(&m->b, store, (int)input_count, (int)output_count, fold_budget, m->err);
    if (!m->b.failed)
        hs_builder_check(&m->b, fill_graph(m, out));
    return hs_builder_finish(&m->b, &out->graph);
}

/* The model */

static hs_status read_opset(importer *m, hs_pb model)
{
    uint64_t version = 0;

    for (hs_pb opset; hs_pb_next_bytes(&model, ONNX_MODEL_OPSET, &opset);)
        if (hs_onnx_is_default_domain(hs_pb_bytes(opset, ONNX_OPSET_DOMAIN)))
            version = hs_pb_number(opset, ONNX_OPSET_VERSION, 0);
    if (version < HS_ONNX_OLDEST_OPSET || version > HS_ONNX_NEWEST_OPSET)
        return hs_fail(m->err, HS_UNSUPPORTED,
                       "the model has opset %" PRIu64 ", and those from %d to %d are supported: "
                       "export it again, or use onnx.version_converter",
                       version, HS_ONNX_OLDEST_OPSET, HS_ONNX_NEWEST_OPSET);
    m->opset = (int)version;
    return HS_OK;
}

static hs_status read_model(importer *m, hs_pb model, hs_store *store, hs_imported *out)
{
    hs_pb rest = m->graph = hs_pb_bytes(model, ONNX_MODEL_GRAPH);

    m->node_count = hs_pb_count(m->graph, ONNX_GRAPH_NODE);
    if (!m->graph.data || model.document->damage)
        return hs_fail(m->err, HS_INVALID, "it is not an ONNX model: it holds no graph");
    m->nodes = hs_pool_new(&m->temporary, file_node, m->node_count);
    if (!m->nodes)
        return hs_out_of_memory(m->err);
    for (size_t i = 0; i < m->node_count && hs_pb_next_bytes(&rest, ONNX_GRAPH_NODE, &m->nodes[i].proto); i++)
        m->nodes[i].op = hs_onnx_find_op(m->nodes[i].proto);
    HS_TRY(refuse_unsupported_ops(m));
    HS_TRY(read_opset(m, model));
    if (hs_pb_count(m->graph, ONNX_GRAPH_SPARSE_INITIALIZER) > 0)
        return hs_fail(m->err, HS_UNSUPPORTED, "sparse initializers are not supported");
    HS_TRY(bind_initializers_and_nodes(m));
    return build_graph(m, store, out);
}

hs_status hs_import_onnx(const char *path, const hs_file *file, hs_pool *names, hs_store *store,
                         hs_imported *out, hs_error *err)
{
    hs_pb_document document = {0};
    importer m = {.onnx = {path, file, NULL}, .names = names, .err = err};
    hs_status status = hs_onnx_read_skeleton(&m.onnx, err);

    if (status == HS_OK)
        status = read_model(&m, (hs_pb){m.onnx.bytes, file->size, &document}, store, out);

    const size_t damage_at = document.damage ? (size_t)(document.damage - m.onnx.bytes) : SIZE_MAX;

    hs_pool_free(&m.temporary);
    free(m.onnx.bytes);
    if (damage_at == SIZE_MAX)
        return status;
    /* Whatever else went wrong followed from this. */
    hs_graph_free(out->graph);
    out->graph = NULL;
    return hs_fail(
        err, HS_INVALID,
        "it is not an ONNX model, or is damaged or cut short: the field at byte %zu of %zu is unreadable",
        damage_at, file->size);
}
