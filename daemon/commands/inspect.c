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
            puts(ports[i].has_default ? "], optional: it has a default" : "]");
    }
}

static void print_output_tree(const hs_signature *signature)
{
    json_t *tree = hs_json_output_tree(signature);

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
        if (node->reason && node->fallback != HS_NO_FALLBACK)
            printf("      %s: %s\n", hs_fallback_name(node->fallback), node->reason);
    }
}

static void print_text(const hs_workbench *bench)
{
    const hs_source *source = &bench->invocation->sources->items[0];
    const hs_signature *signature = bench->signature;
    const hs_variant *variant;

    printf("model %s, version %s, %s", source->name, source->version, signature->platform);
    print_bytes(", weights", hs_model_weight_bytes(bench->served.model));
    putchar('\n');
    print_ports("inputs", signature->inputs, signature->input_count);
    print_ports("outputs", signature->outputs, signature->output_count);
    if (signature->output_tree && signature->output_tree->kind != HS_TREE_PORT)
        print_output_tree(signature);
    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        print_variant(hs_variant_describe(variant));
}

static json_t *model_json(const hs_workbench *bench)
{
    const hs_variant *variant;
    json_t *variants = json_array();

    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        hs_json_push(&variants, hs_json_variant(bench->signature, hs_variant_describe(variant)));
    return hs_json_model(&bench->served.face, hs_model_weight_bytes(bench->served.model), variants);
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
