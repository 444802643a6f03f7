#include "engine/import/onnx/model.h"

#include <stdlib.h>

#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"

static hs_status refuse_container(hs_error *err)
{
    return hs_fail(err, HS_UNSUPPORTED, "it is a sequence or a map, and only tensors are supported");
}

static hs_status add_input(hs_onnx_scope *scope, hs_pb declaration, int index, hs_port *port)
{
    hs_builder *b = scope->b;

    HS_TRY(hs_onnx_port(declaration, scope->model->names, port, b->err));
    if (port->is_map)
        return refuse_container(b->err);
    if (!port->dtype)
        return hs_fail(b->err, HS_INVALID, "it has no type");

    hs_shape shape = {.rank = port->shape.rank};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = HS_UNKNOWN;
    hs_onnx_bind(scope, hs_pb_bytes(declaration, ONNX_VALUE_NAME),
                 (hs_onnx_value){.tensor = hs_builder_input(b, index, port->dtype, &shape),
                                 .meaning.is_text = port->is_text});
    return b->failed ? b->err->status : HS_OK;
}

static void name_classes(hs_port *port, const hs_onnx_classes *classes)
{
    port->labels = classes->names;
    port->label_count = classes->count;
    port->has_integer_labels = classes->are_integers;
    if (port->is_map)
        port->shape = (hs_shape){2, {HS_UNKNOWN, (int64_t)classes->count}};
}

static hs_status add_output(hs_onnx_scope *scope, hs_pb declaration, int index, hs_port *port)
{
    hs_builder *b = scope->b;

    HS_TRY(hs_onnx_port(declaration, scope->model->names, port, b->err));

    const hs_onnx_value value = hs_onnx_value_named(scope, hs_pb_bytes(declaration, ONNX_VALUE_NAME));

    if (b->failed)
        return b->err->status;
    if (port->is_map && !value.meaning.is_map)
        return refuse_container(b->err);
    if (!value.tensor || value.table)
        return hs_fail(b->err, HS_UNSUPPORTED,
                       "it is a sequence or an empty optional, and only tensors are supported");
    /* The graph knows better than an annotation. */
    port->dtype = value.tensor->dtype;
    port->is_text = value.meaning.is_text;
    port->is_map = value.meaning.is_map;
    if (value.meaning.classes)
        name_classes(port, value.meaning.classes);
    if (hs_shape_is_known(&value.tensor->shape))
        port->shape = value.tensor->shape;
    hs_builder_output(b, index, value.tensor);
    return HS_OK;
}

static hs_status blame_port(const char *kind, hs_pb declaration, hs_error *err)
{
    const hs_pb name = hs_pb_bytes(declaration, ONNX_VALUE_NAME);

    return hs_error_prefix(err, "%s \"%.*s\"", kind, HS_PB_TEXT(name));
}

/* The graph's inputs that got no port. Those that did are in the same order. */
static hs_status list_constant_inputs(hs_pb graph, int port_count, hs_zone *names, hs_imported *out,
                                      hs_error *err)
{
    const size_t count = HS_MIN(hs_pb_count(graph, ONNX_GRAPH_INPUT) - (size_t)port_count, HS_VARIADIC);
    int port = 0;

    out->initializer_names = hs_zone_new(names, const char *, count);
    if (!out->initializer_names)
        return hs_out_of_memory(err);
    for (hs_pb declaration; (size_t)out->initializer_count < count &&
                            hs_pb_next_bytes(&graph, ONNX_GRAPH_INPUT, &declaration);) {
        const hs_pb name = hs_pb_bytes(declaration, ONNX_VALUE_NAME);

        if (port < port_count && hs_pb_is(name, out->inputs[port].name))
            port++;
        else if (!(out->initializer_names[out->initializer_count++] =
                       hs_zone_copy(names, name.data, name.size)))
            return hs_out_of_memory(err);
    }
    return HS_OK;
}

static hs_status fill_graph(hs_onnx_scope *scope, hs_pb graph, hs_imported *out, hs_error *err)
{
    hs_pb rest = graph, declaration;

    hs_onnx_open_graph(scope, graph);
    for (int i = 0; hs_onnx_next_input(scope, &rest, &declaration); i++) {
        if (i == HS_VARIADIC)
            return hs_fail(err, HS_INVALID, "the graph has more than %d inputs", HS_VARIADIC);
        if (add_input(scope, declaration, i, &out->inputs[i]) != HS_OK)
            return blame_port("input", declaration, err);
    }
    if (!scope->b->failed)
        HS_TRY(list_constant_inputs(graph, scope->b->graph->input_count, scope->model->names, out, err));
    hs_onnx_translate_nodes(scope);
    for (int i = 0; !scope->b->failed && hs_pb_next_bytes(&graph, ONNX_GRAPH_OUTPUT, &declaration); i++)
        if (add_output(scope, declaration, i, &out->outputs[i]) != HS_OK)
            return blame_port("output", declaration, err);
    return HS_OK;
}

static hs_status build_graph(hs_onnx_model *model, hs_pb graph, int opset, hs_store *store, hs_imported *out,
                             hs_error *err)
{
    const size_t fold_budget = 64 << 20, output_count = hs_pb_count(graph, ONNX_GRAPH_OUTPUT);
    hs_builder b;
    hs_onnx_scope scope = {.model = model, .b = &b, .opset = opset};

    if (output_count == 0 || output_count > HS_VARIADIC)
        return hs_fail(err, HS_INVALID, "the graph has %zu outputs", output_count);
    out->platform = "onnx_onnxv1";
    out->inputs =
        hs_zone_new(model->names, hs_port, HS_MIN(hs_pb_count(graph, ONNX_GRAPH_INPUT), HS_VARIADIC));
    out->outputs = hs_zone_new(model->names, hs_port, output_count);
    if (!out->inputs || !out->outputs)
        return hs_out_of_memory(err);
    hs_builder_start(&b, store, 0, 0, fold_budget, err);
    model->root = &b;
    model->inputs = out->inputs;
    hs_builder_check(&b, fill_graph(&scope, graph, out, err));
    model->root = NULL;
    out->is_tabular = model->is_tabular;
    hs_onnx_close_scope(&scope);
    return hs_builder_finish(&b, &out->graph);
}

static hs_status read_metadata(hs_pb proto, hs_zone *names, hs_imported *out, hs_error *err)
{
    for (hs_pb entry; hs_pb_next_bytes(&proto, ONNX_MODEL_METADATA, &entry);) {
        const hs_pb key = hs_pb_bytes(entry, ONNX_ENTRY_KEY), value = hs_pb_bytes(entry, ONNX_ENTRY_VALUE);

        if (key.data)
            HS_TRY(hs_add_property(out, names, key.data, key.size, value.data ? value.data : key.data,
                                   value.size, err));
    }
    return HS_OK;
}

/* Older converters of trees declare opset 1 for the sake of an Identity, which has never changed. */
static bool needs_default_opset(hs_pb graph)
{
    bool is_tabular = false;

    for (hs_pb node; hs_pb_next_bytes(&graph, ONNX_GRAPH_NODE, &node);) {
        if (hs_pb_is(hs_pb_bytes(node, ONNX_NODE_DOMAIN), HS_ONNX_ML))
            is_tabular = true;
        else if (!hs_pb_is(hs_pb_bytes(node, ONNX_NODE_OP_TYPE), "Identity"))
            return true;
    }
    return !is_tabular;
}

static hs_status read_model(hs_onnx_model *model, hs_pb proto, hs_zone *temporary, hs_store *store,
                            hs_imported *out, hs_error *err)
{
    const hs_pb graph = hs_pb_bytes(proto, ONNX_MODEL_GRAPH);
    /* A model may have ops of other domains only. */
    int opset = hs_pb_count(proto, ONNX_MODEL_OPSET) > 0 ? HS_ONNX_NEWEST_OPSET : 0;

    if (!graph.data || proto.document->damage)
        return hs_fail(err, HS_INVALID, "it is not an ONNX model: it holds no graph");
    HS_TRY(hs_onnx_read_functions(proto, temporary, &model->functions, err));
    HS_TRY(hs_onnx_refuse_unsupported(graph, &model->functions, err));
    if (needs_default_opset(graph))
        HS_TRY(hs_onnx_read_opset(proto, ONNX_MODEL_OPSET, &opset, err));
    HS_TRY(read_metadata(proto, model->names, out, err));
    /* Some of its models, such as a neural regressor, have only ordinary ops. */
    model->is_tabular = hs_pb_is(hs_pb_bytes(proto, ONNX_MODEL_PRODUCER), "skl2onnx");
    return build_graph(model, graph, opset, store, out, err);
}

hs_status hs_import_onnx(const hs_file *file, hs_zone *names, hs_store *store, hs_imported *out,
                         hs_error *err)
{
    hs_pb_document document = {0};
    hs_onnx_model model = {.onnx = {.file = file, .bytes = NULL},
                           .names = names,
                           .strings = &out->strings,
                           .subgraphs = &out->subgraphs};
    hs_zone temporary = {0};
    hs_status status = hs_onnx_read_skeleton(&model.onnx, err);

    if (status == HS_OK)
        status =
            read_model(&model, (hs_pb){.data = model.onnx.bytes, .size = file->size, .document = &document},
                       &temporary, store, out, err);

    const size_t damage_at = document.damage ? (size_t)(document.damage - model.onnx.bytes) : SIZE_MAX;

    hs_zone_free(&temporary);
    hs_onnx_free_skeleton(&model.onnx);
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
