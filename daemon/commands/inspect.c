#include <inttypes.h>

#include "api/baked.h"
#include "daemon/commands/report.h"
#include "daemon/commands/workbench.h"

static void print_bytes(const char *label, size_t bytes)
{
    if (bytes < 1 << 20)
        printf("%s %.1f KiB", label, (double)bytes / 0x1p10);
    else
        printf("%s %.1f MiB", label, (double)bytes / 0x1p20);
}

static void print_dims(const hs_port *port)
{
    if (port->shape.rank == HS_UNKNOWN)
        printf("...");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        printf("%s", axis ? ", " : "");
        if (port->shape.dims[axis] != HS_UNKNOWN)
            printf("%" PRId64, port->shape.dims[axis]);
        else if (port->is_bounded)
            printf("%s<=%" PRId64, port->dim_names[axis] ? port->dim_names[axis] : "",
                   port->bounds.dims[axis]);
        else
            printf("%s", port->dim_names[axis] ? port->dim_names[axis] : "?");
    }
}

static void print_ports(const char *heading, const hs_port *ports, int count)
{
    printf("\n%s\n", heading);
    for (int i = 0; i < count; i++) {
        printf("  %-24s %-6s [", ports[i].name, hs_dtype_name(ports[i].dtype));
        print_dims(&ports[i]);
        if (ports[i].baked)
            printf("], optional: export fixed it at %s\n", hs_baked_text(&ports[i]).text);
        else
            puts("]");
    }
}

/* As :predict would answer, with each output's name in its place. */
static json_t *tree_json(const hs_tree *tree, const hs_port *ports)
{
    if (tree->kind == HS_TREE_NONE)
        return json_null();
    if (tree->kind == HS_TREE_PORT || tree->kind == HS_TREE_TEXT)
        return hs_json_text(tree->kind == HS_TREE_PORT ? ports[tree->port].name : tree->text);

    json_t *container = tree->kind == HS_TREE_DICT ? json_object() : json_array();

    for (int i = 0; i < tree->child_count; i++) {
        const hs_tree *child = &tree->children[i];
        json_t *key = child->key ? hs_json_text(child->key) : NULL;

        if (child->key)
            hs_json_put(&container, json_string_value(key), tree_json(child, ports));
        else
            hs_json_push(&container, tree_json(child, ports));
        json_decref(key);
    }
    return container;
}

static void print_output_tree(const hs_signature *signature)
{
    json_t *tree = tree_json(signature->output_tree, signature->outputs);

    printf("\nreturned as ");
    json_dumpf(tree, stdout, JSON_ENCODE_ANY);
    putchar('\n');
    json_decref(tree);
}

static void print_variant(const hs_variant_info *info)
{
    printf("\nvariant %s\n", info->name);
    print_bytes("  arena", info->arena_bytes);
    printf(", steps %d, compiled in %.1f ms\n  ", info->step_count, (double)info->compile_ns / 1e6);
    hs_print_node_heading();
    for (const hs_node_info *node = info->nodes; node < info->nodes + info->node_count; node++) {
        printf("  ");
        hs_print_node(node);
        if (node->reason)
            printf("      declined: %s\n", node->reason);
    }
}

static void print_text(const hs_workbench *bench)
{
    const hs_source *source = &bench->invocation->sources->items[0];
    const hs_signature *signature = bench->signature;
    const hs_variant *variant;

    printf("model %s, version %s, %s", source->name, source->version, signature->platform);
    print_bytes(", weights", hs_model_weight_bytes(bench->model));
    putchar('\n');
    print_ports("inputs", signature->inputs, signature->input_count);
    print_ports("outputs", signature->outputs, signature->output_count);
    if (signature->output_tree && signature->output_tree->kind != HS_TREE_PORT)
        print_output_tree(signature);
    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        print_variant(hs_variant_describe(variant));
}

static json_t *ports_json(const hs_port *ports, int count)
{
    json_t *list = json_array();

    for (const hs_port *port = ports; port < ports + count; port++) {
        json_t *object = hs_json_tensor_header(port->name, port->dtype, &port->shape), *axes = json_array();

        for (int axis = 0; axis < port->shape.rank; axis++)
            hs_json_push(&axes, port->dim_names[axis] ? hs_json_text(port->dim_names[axis]) : json_null());
        hs_json_put(&object, "axes", axes);
        if (port->is_bounded)
            hs_json_put(&object, "bounds", hs_json_shape(&port->bounds));
        if (port->baked)
            hs_json_put(&object, "optional", json_true());
        hs_json_push(&list, object);
    }
    return list;
}

static json_t *variant_json(const hs_signature *signature, const hs_variant_info *info)
{
    json_t *outputs = json_array(), *nodes = json_array();

    for (int i = 0; i < signature->output_count; i++)
        hs_json_push(&outputs, hs_json_tensor_header(signature->outputs[i].name, info->outputs[i].dtype,
                                                     &info->outputs[i].shape));
    for (int i = 0; i < info->node_count; i++)
        hs_json_push(&nodes, hs_json_node(&info->nodes[i]));
    return json_pack("{so sI sf so so}", "name", hs_json_text(info->name), "arena_bytes",
                     (json_int_t)info->arena_bytes, "compile_ms", (double)info->compile_ns / 1e6, "outputs",
                     outputs, "nodes", nodes);
}

static json_t *model_json(const hs_workbench *bench)
{
    const hs_source *source = &bench->invocation->sources->items[0];
    const hs_signature *signature = bench->signature;
    const hs_variant *variant;
    json_t *variants = json_array();
    json_t *model =
        json_pack("{ss ss ss sI}", "name", source->name, "version", source->version, "platform",
                  signature->platform, "weight_bytes", (json_int_t)hs_model_weight_bytes(bench->model));

    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        hs_json_push(&variants, variant_json(signature, hs_variant_describe(variant)));
    hs_json_put(&model, "inputs", ports_json(signature->inputs, signature->input_count));
    hs_json_put(&model, "outputs", ports_json(signature->outputs, signature->output_count));
    if (signature->output_tree)
        hs_json_put(&model, "output_tree", tree_json(signature->output_tree, signature->outputs));
    hs_json_put(&model, "variants", variants);
    return model;
}

static hs_status show(hs_workbench *bench, hs_error *err)
{
    const hs_arguments *arguments = bench->invocation->arguments;

    if (hs_workbench_choose(bench, err) != HS_OK) {
        /* If the shapes were only our guess, the signature is what the user needs to give better ones. */
        if (arguments->binding_count > 0 || arguments->dot || err->status != HS_INVALID)
            return err->status;
        hs_log(HS_LOG_WARNING, "no variant is shown: %s", err->message);
    }
    if (arguments->json)
        return hs_print_json(model_json(bench), err);
    if (arguments->dot)
        hs_variant_print_dot(hs_workbench_variant(bench, 0), stdout);
    else
        print_text(bench);
    return HS_OK;
}

static hs_status inspect(const hs_invocation *invocation, hs_error *err)
{
    return hs_with_workbench(invocation, show, err);
}

const hs_command hs_command_inspect = {
    .name = "inspect",
    .summary = "show a model's signature, variants and memory, and where each node runs",
    .usage.takes_one_model = true,
    .usage.takes = {[HS_OPTION_SHAPE] = true, [HS_OPTION_JSON] = true, [HS_OPTION_DOT] = true},
    .usage.description =
        "Shows a model's inputs and outputs, and for each variant its memory, where each node runs,\n"
        "and why a delegate declined it. With no listed shapes, dynamic dims are taken as 1, or in a\n"
        ".pte as their bounds.\n",
    .usage.examples = "  hotshape inspect model.onnx\n"
                      "  hotshape inspect model.onnx --shape input_ids=1x128 --delegates dnnl\n"
                      "  hotshape inspect model.onnx --dot | dot -Tsvg > model.svg\n",
    .run = inspect,
};
