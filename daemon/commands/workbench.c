#include "daemon/commands/workbench.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "api/constant_inputs.h"
#include "daemon/model/dims.h"
#include "daemon/repository/npy.h"

static hs_status bind(hs_workbench *bench, const hs_binding *binding, hs_error *err)
{
    int index = hs_lone_input(bench->signature);

    if (binding->input)
        HS_TRY(hs_names_find(HS_INPUT_NAMES(bench->signature), binding->input, &index, err));
    else if (index < 0)
        return hs_fail(err, HS_INVALID, "the model has %d inputs, so say which is meant, as in NAME=%s",
                       bench->signature->input_count, binding->file ? binding->file : "1x16");

    const hs_served_port *port = &bench->signature->inputs[index];
    hs_tensor *tensor = &bench->tensors.inputs.tensors[index];

    if (tensor->dtype != HS_NO_DTYPE)
        return hs_fail(err, HS_INVALID, "input \"%s\" is given twice", port->name);
    if (!binding->file)
        *tensor = (hs_tensor){.dtype = port->dtype, .shape = binding->shape};
    else if (hs_npy_read_input(binding->file, bench->signature, &bench->tensors.inputs, index, err) != HS_OK)
        return hs_error_prefix(err, "%s", binding->file);
    return HS_OK;
}

static hs_status set_up(hs_workbench *bench, hs_error *err)
{
    const hs_invocation *invocation = bench->invocation;
    const hs_source *source = &invocation->sources->items[0];

    HS_TRY(hs_workspace_create(&bench->workspace, err));
    if (hs_load(&(hs_loader){.config = invocation->config,
                             .devices = invocation->devices,
                             .keeps_graphs = invocation->arguments->dot,
                             .runner = {.workspace = bench->workspace}},
                source, &bench->loaded, NULL, err) != HS_OK)
        return hs_blame_source(source, err);
    bench->signature = bench->loaded.metadata.signature;
    HS_TRY(hs_run_tensors_init(&bench->tensors, bench->loaded.model, err));
    for (int i = 0; i < invocation->arguments->binding_count; i++)
        HS_TRY(bind(bench, &invocation->arguments->bindings[i], err));
    return hs_constant_inputs_settle(&bench->tensors.inputs, bench->signature, err);
}

hs_status hs_with_workbench(const hs_invocation *invocation, hs_status (*use)(hs_workbench *, hs_error *),
                            hs_error *err)
{
    hs_workbench bench = {.invocation = invocation};
    hs_status status = set_up(&bench, err);

    if (status == HS_OK)
        status = use(&bench, err);
    hs_run_tensors_free(&bench.tensors);
    hs_workspace_free(bench.workspace);
    hs_match_free(&bench.chosen);
    hs_loaded_model_free(&bench.loaded);
    return status;
}

/* An ExecuTorch program names no dims, but those that were one at export are left with the same bound. */
static bool is_same_dim(const hs_served_port *a, int a_axis, const hs_served_port *b, int b_axis)
{
    if (a->dim_names[a_axis] && b->dim_names[b_axis])
        return strcmp(a->dim_names[a_axis], b->dim_names[b_axis]) == 0;
    return a->is_bounded && b->is_bounded && a_axis == b_axis &&
           a->bounds.dims[a_axis] == b->bounds.dims[b_axis];
}

/* What a flag gave to the same dim of another input, or HS_UNKNOWN. */
static int64_t size_given_to(const hs_workbench *bench, const hs_served_port *port, int axis)
{
    for (int i = 0; i < bench->signature->input_count; i++) {
        const hs_served_port *other = &bench->signature->inputs[i];
        const hs_shape *given = &bench->tensors.inputs.tensors[i].shape;

        for (int other_axis = 0; other_axis < HS_MIN(given->rank, other->shape.rank); other_axis++)
            if (is_same_dim(port, axis, other, other_axis))
                return given->dims[other_axis];
    }
    return HS_UNKNOWN;
}

static hs_status guess_shape(const hs_workbench *bench, const hs_served_port *port, hs_shape *out,
                             hs_error *err)
{
    bool guessed = false;

    if (port->shape.rank == HS_UNKNOWN)
        return hs_fail(err, HS_INVALID, "input \"%s\" has no declared rank; give --shape %s=1x16, say",
                       port->name, port->name);
    *out = port->shape;
    for (int axis = 0; axis < out->rank; axis++) {
        if (out->dims[axis] == HS_UNKNOWN)
            out->dims[axis] = size_given_to(bench, port, axis);
        if (out->dims[axis] == HS_UNKNOWN) {
            /* The file does not say which axes may be smaller than their bounds. */
            out->dims[axis] = port->is_bounded ? port->bounds.dims[axis] : hs_size_in_range(port, axis, 1);
            guessed = true;
        }
    }
    if (guessed)
        hs_log(HS_LOG_WARNING,
               "input \"%s\" is taken to be %s, with %s for its dynamic dims; --shape sets them", port->name,
               hs_shape_text(out).text,
               port->is_bounded   ? "the bounds"
               : port->has_ranges ? "the least sizes"
                                  : "1");
    return HS_OK;
}

hs_status hs_workbench_choose(hs_workbench *bench, hs_error *err)
{
    if (bench->invocation->arguments->binding_count == 0 && hs_model_listed_count(bench->loaded.model) > 0)
        return HS_OK;

    hs_shape *shapes = hs_shapes_of(bench->tensors.inputs.tensors, bench->tensors.inputs.count);
    hs_status status = shapes ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; status == HS_OK && i < bench->signature->input_count; i++)
        if (bench->tensors.inputs.tensors[i].dtype == HS_NO_DTYPE)
            status = guess_shape(bench, &bench->signature->inputs[i], &shapes[i], err);
    if (status == HS_OK)
        status = hs_match_request(&bench->loaded.selector, shapes, true, NULL, &bench->chosen, err);
    free(shapes);
    return status;
}

hs_variant *hs_workbench_variant(const hs_workbench *bench, size_t index)
{
    hs_model *model = bench->loaded.model;

    if (bench->chosen.variant)
        return index == 0 ? bench->chosen.variant : NULL;
    return index < hs_model_listed_count(model) ? hs_model_listed(model, index) : NULL;
}

hs_runner hs_workbench_runner(const hs_workbench *bench)
{
    return (hs_runner){.workspace = bench->workspace,
                       .longest_loop_ns =
                           (uint64_t)(bench->invocation->config->request_timeout_seconds * 1e9)};
}

hs_status hs_workbench_explain(const hs_workbench *bench, hs_error *err)
{
    const hs_config *config = bench->invocation->config;

    if (bench->chosen.variant)
        hs_explain_positions(bench->signature, bench->tensors.inputs.tensors, err);
    if (err->status == HS_CANCELLED)
        hs_error_append(err, " of %g s (request_timeout_seconds)", config->request_timeout_seconds);
    return hs_explain_memory(config, err);
}
