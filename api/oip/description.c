#include "api/oip/description.h"

json_t *hs_json_node(const hs_node_info *node)
{
    const struct {
        const char *key, *text;
    } fields[] = {
        {"op", node->op},
        {"name", node->name},
        {"fused", node->fused},
        {"delegate", node->delegate},
        {"kernel", node->kernel},
        {"reason", node->reason},
        {"fallback", node->fallback == HS_NO_FALLBACK ? NULL : hs_fallback_name(node->fallback)},
        {"datatype", hs_dtype_name(node->dtype)},
    };
    json_t *object = json_object();

    for (size_t i = 0; i < HS_COUNT_OF(fields); i++)
        if (fields[i].text)
            hs_json_put(&object, fields[i].key, hs_json_text(fields[i].text));
    hs_json_put(&object, "shape", hs_json_shape(node->shape));
    hs_json_put(&object, "step", json_integer(node->step));
    return object;
}

static json_t *tree_json(const hs_tree *tree, const hs_served_port *ports)
{
    if (tree->kind == HS_TREE_NONE)
        return json_null();
    if (tree->kind == HS_TREE_PORT || tree->kind == HS_TREE_TEXT)
        return hs_json_text(tree->kind == HS_TREE_PORT ? ports[tree->port].name : tree->text);

    json_t *container = tree->kind == HS_TREE_DICT ? json_object() : json_array();

    for (int i = 0; i < tree->child_count; i++) {
        const hs_tree *child = &tree->children[i];

        if (child->key)
            hs_json_put_text(&container, child->key, tree_json(child, ports));
        else
            hs_json_push(&container, tree_json(child, ports));
    }
    return container;
}

json_t *hs_json_output_tree(const hs_served_signature *signature)
{
    return tree_json(signature->file->output_tree, signature->outputs);
}

/* [least, most] for each dynamic axis, and null for a fixed axis or an open end. */
static json_t *ranges_json(const hs_served_port *port)
{
    json_t *list = json_array();

    for (int axis = 0; axis < port->shape.rank; axis++) {
        const hs_range *range = &port->ranges[axis];

        hs_json_push(&list, port->shape.dims[axis] != HS_UNKNOWN
                                ? json_null()
                                : json_pack("[Io]", (json_int_t)range->least,
                                            range->most > 0 ? json_integer(range->most) : json_null()));
    }
    return list;
}

static json_t *ports_json(const hs_served_port *ports, int count)
{
    json_t *list = json_array();

    for (const hs_served_port *port = ports; port < ports + count; port++) {
        json_t *object = hs_json_port(port), *axes = json_array();

        for (int axis = 0; axis < port->shape.rank; axis++)
            hs_json_push(&axes, port->dim_names[axis] ? hs_json_text(port->dim_names[axis]) : json_null());
        hs_json_put(&object, "axes", axes);
        if (port->is_bounded)
            hs_json_put(&object, "bounds", hs_json_shape(&port->bounds));
        if (port->has_ranges && !hs_shape_is_known(&port->shape))
            hs_json_put(&object, "ranges", ranges_json(port));
        if (hs_is_optional(port))
            hs_json_put(&object, "optional", json_true());
        hs_json_push(&list, object);
    }
    return list;
}

json_t *hs_json_variant(const hs_served_signature *signature, const hs_variant_info *info)
{
    json_t *outputs = json_array(), *nodes = json_array();

    for (int i = 0; i < signature->output_count; i++)
        hs_json_push(&outputs, hs_json_tensor_header(&signature->outputs[i], &info->outputs[i].shape));
    for (int i = 0; i < info->node_count; i++)
        hs_json_push(&nodes, hs_json_node(&info->nodes[i]));
    return json_pack("{so sb sI sf so so}", "name", hs_json_text(info->name), "listed", info->is_listed,
                     "arena_bytes", (json_int_t)info->arena_bytes, "compile_ms",
                     (double)info->compile_ns / 1e6, "outputs", outputs, "nodes", nodes);
}

static json_t *task_json(const hs_task_metadata *task)
{
    json_t *object = task->refusal ? json_pack("{so}", "refusal", hs_json_text(task->refusal))
                                   : json_pack("{ss ss*}", "name", hs_model_task_names[task->kind], "pooling",
                                               task->pooling);

    if (task->takes_photos)
        hs_json_put(&object, "takes_photos", json_true());
    if (task->max_tokens > 0)
        hs_json_put(&object, "max_tokens", json_integer((json_int_t)task->max_tokens));
    if (task->dimensions > 0)
        hs_json_put(&object, "dimensions", json_integer((json_int_t)task->dimensions));
    return object;
}

json_t *hs_json_model(const hs_model_metadata *model, size_t weight_bytes, json_t *variants)
{
    const hs_served_signature *signature = model->signature;
    json_t *object =
        json_pack("{ss ss ss sI so so}", "name", model->id.name, "version", model->id.version, "platform",
                  signature->file->platform, "weight_bytes", (json_int_t)weight_bytes, "inputs",
                  ports_json(signature->inputs, signature->input_count), "outputs",
                  ports_json(signature->outputs, signature->output_count));

    if (signature->file->precision)
        hs_json_put(&object, "precision", json_string(signature->file->precision));
    if (signature->file->output_tree)
        hs_json_put(&object, "output_tree", hs_json_output_tree(signature));
    if (model->task.kind != HS_NO_TASK || model->task.refusal)
        hs_json_put(&object, "task", task_json(&model->task));
    hs_json_put(&object, "variants", variants);
    return object;
}
