#include <inttypes.h>
#include <stdlib.h>

#include "api/constant_inputs.h"
#include "daemon/commands/report.h"
#include "daemon/commands/workbench.h"

enum {
    MAX_SHOWN_LABELS = 20,
};

static void print_bytes(const char *label, size_t bytes)
{
    if (bytes < 1 << 20)
        printf("%s %.1f KiB", label, (double)bytes / 0x1p10);
    else
        printf("%s %.1f MiB", label, (double)bytes / 0x1p20);
}

static void print_dynamic_dim(const hs_served_port *port, int axis)
{
    const int64_t least = port->ranges[axis].least,
                  most = port->is_bounded ? port->bounds.dims[axis] : port->ranges[axis].most;
    const bool has_most = port->is_bounded || most > 0;

    if (least > 0)
        printf("%" PRId64 "<=", least);
    hs_print_text(port->dim_names[axis] ? port->dim_names[axis] : has_most && least == 0 ? "" : "?", 0);
    if (has_most)
        printf("<=%" PRId64, most);
}

static void print_dims(const hs_served_port *port)
{
    if (port->shape.rank == HS_UNKNOWN)
        printf("...");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        printf("%s", axis ? ", " : "");
        if (port->shape.dims[axis] != HS_UNKNOWN)
            printf("%" PRId64, port->shape.dims[axis]);
        else if (port->fixed_axes >> axis & 1)
            printf("%" PRId64, port->bounds.dims[axis]);
        else
            print_dynamic_dim(port, axis);
    }
}

static void print_ports(const char *heading, const hs_served_port *ports, int count)
{
    printf("\n%s\n", heading);
    for (int i = 0; i < count; i++) {
        printf("  ");
        hs_print_text(ports[i].name, 24);
        printf(" %-6s [", hs_datatype_of(&ports[i]));
        print_dims(&ports[i]);
        if (ports[i].constant)
            printf("], optional: export fixed it at %s\n", hs_constant_input_text(&ports[i]).text);
        else
            puts(ports[i].has_default ? "], optional: it has a default" : "]");
    }
}

static hs_status print_output_tree(const hs_served_signature *signature, hs_error *err)
{
    printf("\nreturned as ");
    return hs_print_json(hs_json_output_tree(signature), 0, err);
}

static void print_variant(const hs_variant_info *info)
{
    printf("\nvariant ");
    hs_print_text(info->name, 0);
    print_bytes("\n  arena", info->arena_bytes);
    printf(", steps %d, compiled in %.1f ms\n  ", info->step_count, (double)info->compile_ns / 1e6);
    hs_print_node_heading();
    for (const hs_node_info *node = info->nodes; node < info->nodes + info->node_count; node++) {
        printf("  ");
        hs_print_node(node, 0);
        if (!node->reason || node->fallback == HS_NO_FALLBACK)
            continue;
        printf("      %s: ", hs_fallback_name(node->fallback));
        hs_print_text(node->reason, 0);
        putchar('\n');
    }
}

static void print_task(const hs_task_metadata *task)
{
    if (task->refusal) {
        printf("%s are refused: ", task->takes_photos ? "photos" : "texts");
        hs_print_text(task->refusal, 0);
        putchar('\n');
    }
    if (task->kind == HS_NO_TASK)
        return;
    printf("task %s", hs_model_task_names[task->kind]);
    if (task->max_tokens > 0)
        printf(", up to %zu tokens", task->max_tokens);
    if (task->pooling)
        printf(", pooling %s, %zu dimensions", task->pooling, task->dimensions);
    for (size_t i = 0; i < HS_MIN(task->label_count, MAX_SHOWN_LABELS); i++) {
        printf("%s", i == 0 ? "; labels " : ", ");
        hs_print_text(task->labels[i], 0);
    }
    if (task->label_count > MAX_SHOWN_LABELS)
        printf(" and %zu more", task->label_count - MAX_SHOWN_LABELS);
    putchar('\n');
}

static hs_status print_text(const hs_workbench *bench, hs_error *err)
{
    const hs_source *source = &bench->invocation->sources->items[0];
    const hs_served_signature *signature = bench->signature;
    const hs_variant *variant;

    printf("model %s, version %s, %s", source->name, source->version, signature->file->platform);
    if (signature->file->precision)
        printf(", precision %s", signature->file->precision);
    print_bytes(", weights", hs_loaded_weight_bytes(&bench->loaded));
    putchar('\n');
    print_task(&bench->loaded.metadata.task);
    print_ports("inputs", signature->inputs, signature->input_count);
    print_ports("outputs", signature->outputs, signature->output_count);
    if (signature->file->output_tree && signature->file->output_tree->kind != HS_TREE_PORT)
        HS_TRY(print_output_tree(signature, err));
    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        print_variant(hs_variant_describe(variant));
    return HS_OK;
}

static hs_status print_dot(const hs_variant *variant, hs_error *err)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return hs_out_of_memory(err);
    hs_variant_print_dot(variant, out);

    const bool has_failed = (ferror(out) | fclose(out)) || !text;

    if (!has_failed)
        hs_print_document(text);
    free(text);
    return has_failed ? hs_out_of_memory(err) : HS_OK;
}

static json_t *model_json(const hs_workbench *bench)
{
    const hs_variant *variant;
    json_t *variants = json_array();

    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++)
        hs_json_push(&variants, hs_json_variant(bench->signature, hs_variant_describe(variant)));
    return hs_json_model(&bench->loaded.metadata, hs_loaded_weight_bytes(&bench->loaded), variants);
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
        return hs_print_json(model_json(bench), 2, err);
    return arguments->dot ? print_dot(hs_workbench_variant(bench, 0), err) : print_text(bench, err);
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
