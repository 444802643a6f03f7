#include "engine/import/onnx/scope.h"

#include <string.h>

#include "engine/base/hash.h"
#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/strings.h"
#include "engine/import/onnx/tensor.h"

typedef struct hs_file_node {
    hs_pb proto;
    enum {
        NEW,
        WAITING,
        DONE
    } state;
    hs_pb unvisited;             /* while waiting: the inputs still to be looked at */
    struct hs_file_node *waiter; /* and the node that waits for this one */
} file_node;

/* What a name stands for. An initializer gets its value when it is first used. */
typedef struct hs_onnx_binding {
    hs_pb name, initializer;
    file_node *producer;
    hs_onnx_value value;
    bool is_unsupported; /* an optional output that its op does not give */
} binding;

static void translate_with_producers(hs_onnx_scope *scope, file_node *node);

/* Names */

static binding **slot_for(const hs_onnx_scope *scope, hs_pb name)
{
    size_t at = hs_hash_bytes(0, name.data, name.size) % scope->capacity;

    while (scope->bindings[at] && !hs_pb_equal(scope->bindings[at]->name, name))
        at = (at + 1) % scope->capacity;
    return &scope->bindings[at];
}

static void bind(hs_onnx_scope *scope, binding meaning)
{
    if (scope->b->failed)
        return;

    binding **slot = slot_for(scope, meaning.name);

    if (*slot) {
        hs_builder_fail(scope->b, HS_INVALID, "the name \"%.*s\" is defined twice", HS_PB_TEXT(meaning.name));
        return;
    }
    *slot = hs_zone_copy(&scope->zone, &meaning, sizeof meaning);
    if (!*slot)
        hs_builder_out_of_memory(scope->b);
}

void hs_onnx_bind(hs_onnx_scope *scope, hs_pb name, hs_onnx_value value)
{
    bind(scope, (binding){.name = name, .value = value});
}

/* A builder that is not `owner` is the first member of a nested builder. */
static hs_value *carry_in(hs_builder *b, const hs_builder *owner, hs_value *value)
{
    hs_nested_builder *nested = (hs_nested_builder *)b;

    return b == owner || !value ? value
                                : hs_nested_builder_capture(nested, carry_in(nested->outer, owner, value));
}

static hs_onnx_value value_of(hs_onnx_scope *scope, binding *meaning)
{
    hs_builder *b = scope->b;
    const hs_pb name = meaning->name;

    if (meaning->producer && meaning->producer->state == WAITING)
        hs_builder_fail(b, HS_INVALID, "the graph has a cycle through \"%.*s\"", HS_PB_TEXT(name));
    else if (meaning->producer)
        translate_with_producers(scope, meaning->producer);
    if (meaning->producer && meaning->is_unsupported) {
        const hs_pb type = hs_pb_bytes(meaning->producer->proto, ONNX_NODE_OP_TYPE);

        hs_builder_fail(b, HS_UNSUPPORTED, "\"%.*s\" is an optional output of %.*s, which is not supported",
                        HS_PB_TEXT(name), HS_PB_TEXT(type));
    }
    if (meaning->initializer.data && !meaning->value.tensor && !b->failed) {
        const bool is_text = meaning->value.meaning.is_text = hs_onnx_holds_strings(meaning->initializer);

        meaning->value.tensor = is_text
                                    ? hs_onnx_string_tensor(b, meaning->initializer, scope->model->strings)
                                    : hs_onnx_tensor(b, meaning->initializer, &scope->model->onnx);
        if (b->failed)
            hs_error_prefix(b->err, "initializer \"%.*s\"", HS_PB_TEXT(name));
    }
    return b->failed ? (hs_onnx_value){.tensor = &b->placeholder} : meaning->value;
}

hs_onnx_value hs_onnx_value_named(hs_onnx_scope *scope, hs_pb name)
{
    for (hs_onnx_scope *owner = scope; owner && !scope->b->failed; owner = owner->outer) {
        binding *meaning = *slot_for(owner, name);

        if (!meaning)
            continue;

        const hs_onnx_value value = value_of(owner, meaning);

        return (hs_onnx_value){.tensor = carry_in(scope->b, owner->b, value.tensor),
                               .table = carry_in(scope->b, owner->b, value.table),
                               .meaning = value.meaning};
    }
    return (hs_onnx_value){
        .tensor = hs_builder_fail(scope->b, HS_INVALID, "nothing defines \"%.*s\"", HS_PB_TEXT(name))};
}

/* The ops that ONNX lets a narrow tensor pass through. */
static bool only_moves(hs_pb node)
{
    static const char *const movers[] = {"Flatten", "Identity",  "Pad",      "Reshape",
                                         "Squeeze", "Transpose", "Unsqueeze"};

    for (size_t i = 0; i < HS_COUNT_OF(movers); i++)
        if (hs_pb_is(hs_pb_bytes(node, ONNX_NODE_OP_TYPE), movers[i]))
            return true;
    return false;
}

static const binding *find_binding(const hs_onnx_scope **scope, hs_pb name)
{
    while (!*slot_for(*scope, name) && (*scope)->outer)
        *scope = (*scope)->outer;
    return *slot_for(*scope, name);
}

hs_pb hs_onnx_input_proto(const hs_onnx_node *n, int input)
{
    const hs_onnx_scope *owner = n->scope;
    hs_pb rest = n->proto, name = {0}, parameter;

    for (int i = 0; i <= input; i++)
        if (!hs_pb_next_bytes(&rest, ONNX_NODE_INPUT, &name))
            return (hs_pb){.document = rest.document};

    const binding *meaning = find_binding(&owner, name);

    while (meaning && meaning->producer && only_moves(meaning->producer->proto)) {
        rest = meaning->producer->proto;
        meaning = hs_pb_next_bytes(&rest, ONNX_NODE_INPUT, &name) ? find_binding(&owner, name) : NULL;
    }
    if (meaning && meaning->producer) {
        const hs_onnx_node producer = {.proto = meaning->producer->proto, .scope = n->scope};

        return hs_pb_bytes(hs_onnx_attr(&producer, "value"), ONNX_ATTRIBUTE_TENSOR);
    }
    if (meaning && meaning->initializer.data)
        return meaning->initializer;
    rest = n->scope->function ? n->scope->function->proto : (hs_pb){.document = rest.document};
    for (int i = 0; hs_pb_next_bytes(&rest, ONNX_FUNCTION_INPUT, &parameter); i++)
        if (hs_pb_equal(parameter, name))
            return hs_onnx_input_proto(n->scope->call, i);
    return (hs_pb){.document = rest.document};
}

/* Binds the nodes' outputs, with room for `other_names` more. */
static void open_scope(hs_onnx_scope *scope, hs_pb owner, uint64_t node_field, size_t other_names)
{
    const size_t count = hs_pb_count(owner, node_field);
    size_t name_count = other_names;

    scope->nodes = hs_zone_new(&scope->zone, file_node, count);
    for (hs_pb proto; scope->nodes && hs_pb_next_bytes(&owner, node_field, &proto);) {
        scope->nodes[scope->node_count++].proto = proto;
        name_count += hs_pb_count(proto, ONNX_NODE_OUTPUT);
    }
    scope->capacity = 2 * name_count + 1;
    scope->bindings = hs_zone_new(&scope->zone, binding *, scope->capacity);
    if (!scope->nodes || !scope->bindings) {
        hs_builder_out_of_memory(scope->b);
        return;
    }
    for (size_t i = 0; i < scope->node_count; i++)
        for (hs_pb rest = scope->nodes[i].proto, name; hs_pb_next_bytes(&rest, ONNX_NODE_OUTPUT, &name);)
            if (name.size > 0)
                bind(scope, (binding){.name = name, .producer = &scope->nodes[i]});
}

void hs_onnx_open_graph(hs_onnx_scope *scope, hs_pb graph)
{
    open_scope(scope, graph, ONNX_GRAPH_NODE,
               hs_pb_count(graph, ONNX_GRAPH_INITIALIZER) + hs_pb_count(graph, ONNX_GRAPH_INPUT) +
                   hs_pb_count(graph, ONNX_GRAPH_SPARSE_INITIALIZER));
    for (hs_pb rest = graph, sparse; hs_pb_next_bytes(&rest, ONNX_GRAPH_SPARSE_INITIALIZER, &sparse);)
        bind(scope,
             (binding){.name = hs_onnx_sparse_name(sparse),
                       .initializer = sparse,
                       .value = {.tensor = hs_onnx_sparse_tensor(scope->b, sparse, &scope->model->onnx)}});
    for (hs_pb tensor; hs_pb_next_bytes(&graph, ONNX_GRAPH_INITIALIZER, &tensor);)
        bind(scope, (binding){.name = hs_pb_bytes(tensor, ONNX_TENSOR_NAME), .initializer = tensor});
}

bool hs_onnx_next_input(const hs_onnx_scope *scope, hs_pb *rest, hs_pb *out)
{
    while (!scope->b->failed && hs_pb_next_bytes(rest, ONNX_GRAPH_INPUT, out)) {
        const binding *meaning = *slot_for(scope, hs_pb_bytes(*out, ONNX_VALUE_NAME));

        if (!meaning || !meaning->initializer.data)
            return true;
    }
    return false;
}

void hs_onnx_close_scope(hs_onnx_scope *scope)
{
    hs_zone_free(&scope->zone);
}

/* Subgraphs and functions */

void hs_onnx_translate_subgraph(hs_onnx_node *n, const char *attr, hs_builder *b,
                                const hs_onnx_value *arguments, int argument_count, hs_onnx_value *results,
                                int result_count)
{
    const hs_pb graph = hs_pb_bytes(hs_onnx_attr(n, attr), ONNX_ATTRIBUTE_GRAPH);
    hs_onnx_scope body = {.model = n->scope->model,
                          .b = b,
                          .opset = n->opset,
                          .outer = n->scope,
                          .function = n->scope->function,
                          .call = n->scope->call};
    const char *outer_name = n->b->name;
    hs_pb rest = graph, declaration;
    int count = 0;

    if (!graph.data)
        hs_builder_fail(b, HS_INVALID, "attribute \"%s\" is missing", attr);
    hs_onnx_open_graph(&body, graph);
    for (; hs_onnx_next_input(&body, &rest, &declaration); count++)
        if (count < argument_count)
            hs_onnx_bind(&body, hs_pb_bytes(declaration, ONNX_VALUE_NAME), arguments[count]);
    if (count != argument_count || hs_pb_count(graph, ONNX_GRAPH_OUTPUT) != (size_t)result_count)
        hs_builder_fail(b, HS_INVALID, "\"%s\" has %d inputs and %zu outputs; it must have %d and %d", attr,
                        count, hs_pb_count(graph, ONNX_GRAPH_OUTPUT), argument_count, result_count);
    hs_onnx_translate_nodes(&body);
    rest = graph;
    for (int i = 0; i < result_count && hs_pb_next_bytes(&rest, ONNX_GRAPH_OUTPUT, &declaration); i++) {
        results[i] = hs_onnx_value_named(&body, hs_pb_bytes(declaration, ONNX_VALUE_NAME));
        if (!results[i].tensor)
            hs_builder_fail(b, HS_UNSUPPORTED,
                            "output %d of \"%s\" is an empty optional, which is not supported", i, attr);
        if (results[i].meaning.is_text || results[i].meaning.is_map)
            hs_builder_fail(b, HS_UNSUPPORTED,
                            "output %d of \"%s\" holds strings or maps, which is not supported", i, attr);
    }
    for (int i = 0; i < result_count && b->failed; i++)
        results[i] = (hs_onnx_value){.tensor = &b->placeholder};
    b->name = n->b->name = outer_name;
    hs_onnx_close_scope(&body);
}

static hs_value *call_function(hs_onnx_node *n)
{
    /* Functions that each call another twice would otherwise make a small file endless. */
    const size_t most_inlined = 1 << 20;
    hs_onnx_model *model = n->scope->model;
    const hs_onnx_function *function = hs_onnx_find_function(&model->functions, n->proto);
    const size_t inputs = hs_pb_count(function->proto, ONNX_FUNCTION_INPUT),
                 outputs = hs_pb_count(function->proto, ONNX_FUNCTION_OUTPUT);
    hs_onnx_scope scope = {.model = model, .b = n->b, .opset = n->opset, .function = function, .call = n};
    hs_pb rest = function->proto, name;

    if ((size_t)n->input_count > inputs || (size_t)n->output_count > outputs)
        return hs_builder_fail(n->b, HS_INVALID,
                               "it has %d inputs and %d outputs, but the function has %zu and %zu",
                               n->input_count, n->output_count, inputs, outputs);
    if (model->inlined > most_inlined)
        return hs_builder_fail(n->b, HS_TOO_LARGE, "the model's functions expand to more than %zu nodes",
                               most_inlined);
    hs_builder_check(n->b, hs_onnx_read_opset(function->proto, ONNX_FUNCTION_OPSET, &scope.opset, n->b->err));
    open_scope(&scope, function->proto, ONNX_FUNCTION_NODE, inputs);
    for (int i = 0; hs_pb_next_bytes(&rest, ONNX_FUNCTION_INPUT, &name); i++)
        hs_onnx_bind(
            &scope, name,
            i < n->input_count
                ? (hs_onnx_value){.tensor = n->in[i], .table = n->in_tables[i], .meaning = n->in_meanings[i]}
                : (hs_onnx_value){0});
    hs_onnx_translate_nodes(&scope);
    rest = function->proto;
    for (int i = 0; i < n->output_count && hs_pb_next_bytes(&rest, ONNX_FUNCTION_OUTPUT, &name); i++) {
        const hs_onnx_value result = hs_onnx_value_named(&scope, name);

        n->out[i] = result.tensor;
        n->out_tables[i] = result.table;
        n->out_meanings[i] = result.meaning;
    }
    hs_onnx_close_scope(&scope);
    return n->out[0];
}

static const hs_onnx_op function_call = {.name = "",
                                         .translate = call_function,
                                         .required_inputs = 0,
                                         .most_inputs = HS_VARIADIC - 1,
                                         .takes_sequences = true};

/* Nodes */

static void gather_inputs(const hs_onnx_op *op, hs_onnx_node *n)
{
    const size_t inputs = hs_pb_count(n->proto, ONNX_NODE_INPUT),
                 outputs = hs_pb_count(n->proto, ONNX_NODE_OUTPUT);
    const size_t slots = HS_MAX(inputs, HS_ONNX_INPUT_SLOTS);
    hs_pb rest = n->proto, name;

    if (outputs == 0 || outputs > HS_VARIADIC || inputs > HS_VARIADIC) {
        hs_builder_fail(n->b, HS_INVALID, "it has %zu inputs and %zu outputs", inputs, outputs);
        return;
    }
    n->in = hs_zone_new(&n->scope->zone, hs_value *, 2 * (slots + outputs));
    n->in_meanings = hs_zone_new(&n->scope->zone, hs_onnx_meaning, inputs + outputs + 1);
    if (!n->in || !n->in_meanings) {
        hs_builder_out_of_memory(n->b);
        return;
    }
    n->in_tables = n->in + slots;
    n->out = n->in_tables + slots;
    n->out_tables = n->out + outputs;
    n->out_meanings = n->in_meanings + inputs + 1;
    n->output_count = (int)outputs;
    for (int i = 0; hs_pb_next_bytes(&rest, ONNX_NODE_INPUT, &name); i++) {
        const hs_onnx_value value = name.size > 0 ? hs_onnx_value_named(n->scope, name) : (hs_onnx_value){0};

        n->in[i] = value.tensor;
        n->in_tables[i] = value.table;
        n->in_meanings[i] = value.meaning;
        n->input_count = value.tensor ? i + 1 : n->input_count;
        if (value.table && !op->takes_sequences)
            hs_builder_fail(n->b, HS_INVALID, "input %d is a sequence; it must be a tensor", i);
    }
    if (n->input_count > op->most_inputs)
        hs_builder_fail(n->b, HS_INVALID, "it has %d inputs, but takes at most %d", n->input_count,
                        op->most_inputs);
    for (int i = 0; i < (op->most_inputs == HS_VARIADIC ? HS_MAX(n->input_count, 1) : op->required_inputs);
         i++)
        if (!n->in[i])
            hs_builder_fail(n->b, HS_INVALID, "input %d is missing", i);
}

static void translate(hs_onnx_scope *scope, hs_pb proto)
{
    hs_onnx_model *model = scope->model;
    hs_builder *b = scope->b;
    const hs_pb label = hs_onnx_node_label(proto), type = hs_pb_bytes(proto, ONNX_NODE_OP_TYPE);
    const hs_onnx_op *built_in = hs_onnx_find_op(proto), *op = built_in ? built_in : &function_call;
    const char *own_name = hs_zone_copy(model->names, label.data, label.size);
    hs_onnx_node n = {.b = b,
                      .onnx = &model->onnx,
                      .opset = scope->opset,
                      .code = op->code,
                      .proto = proto,
                      .scope = scope};

    model->inlined += scope->function != NULL;
    model->is_tabular |= hs_pb_is(hs_pb_bytes(proto, ONNX_NODE_DOMAIN), HS_ONNX_ML);
    if (!own_name)
        hs_builder_out_of_memory(b);
    if (++model->depth > HS_ONNX_DEEPEST || (!built_in && !hs_onnx_find_function(&model->functions, proto)))
        hs_builder_fail(b, HS_UNSUPPORTED, "graphs and functions are nested more than %d deep",
                        HS_ONNX_DEEPEST);
    gather_inputs(op, &n);
    if (built_in && !b->failed)
        hs_onnx_pass_meanings(&n, op);
    if (!b->failed) {
        b->name = own_name;
        n.out[0] = op->translate(&n);
    }
    model->depth--;
    if (b->failed) {
        /* Of a long chain only the ends are named, so that the cause still fits. */
        if (model->depth < 4 || strncmp(b->err->message, "node ", 5) != 0)
            hs_error_prefix(b->err, "node \"%.*s\" (%.*s)", HS_PB_TEXT(label), HS_PB_TEXT(type));
        return;
    }

    hs_pb name;

    for (int i = 0; hs_pb_next_bytes(&proto, ONNX_NODE_OUTPUT, &name); i++) {
        binding *output = name.size > 0 ? *slot_for(scope, name) : &(binding){0};

        output->value =
            (hs_onnx_value){.tensor = n.out[i], .table = n.out_tables[i], .meaning = n.out_meanings[i]};
        output->is_unsupported = !n.out[i] && (i > 0 || !op->takes_sequences);
    }
}

/* Nodes should come after those that they read, but some converters leave them out of order. */
static void translate_with_producers(hs_onnx_scope *scope, file_node *node)
{
    while (node && node->state != DONE && !scope->b->failed) {
        hs_pb name;

        if (node->state == NEW)
            node->unvisited = node->proto;
        node->state = WAITING;
        if (!hs_pb_next_bytes(&node->unvisited, ONNX_NODE_INPUT, &name)) {
            translate(scope, node->proto);
            node->state = DONE;
            node = node->waiter;
            continue;
        }

        const binding *input = *slot_for(scope, name);
        file_node *producer = input ? input->producer : NULL;

        if (producer && producer->state == NEW) {
            producer->waiter = node;
            node = producer;
        }
    }
}

void hs_onnx_translate_nodes(hs_onnx_scope *scope)
{
    for (size_t i = 0; i < scope->node_count; i++)
        translate_with_producers(scope, &scope->nodes[i]);
}
