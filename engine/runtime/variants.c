/* variants.c - a model's variants: compiles one for a set of shapes, and finds it again. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "engine/ir/compilation.h"
#include "engine/runtime/state.h"

static hs_status check_range(const hs_range *range, const char *name, int axis, int64_t size, hs_error *err)
{
    const bool is_below = size < range->least;

    if (!is_below && (range->most == 0 || size <= range->most))
        return HS_OK;
    return hs_fail(
        err, HS_INVALID,
        "input \"%s\" has size %" PRId64 " on axis %d, %s bound of %" PRId64 " that it was exported with",
        name, size, axis, is_below ? "below the lower" : "above the", is_below ? range->least : range->most);
}

hs_status hs_check_input_shape(const hs_port *port, const char *name, const hs_shape *shape, hs_error *err)
{
    const hs_shape *declared = &port->shape;
    bool fits = declared->rank == HS_UNKNOWN || declared->rank == shape->rank;
    size_t bytes;

    if (hs_shape_bytes(shape, port->dtype, &bytes, err) != HS_OK)
        return hs_error_prefix(err, "input \"%s\"", name);
    for (int axis = 0; fits && axis < declared->rank; axis++)
        fits = declared->dims[axis] == HS_UNKNOWN || declared->dims[axis] == shape->dims[axis];
    if (!fits)
        return hs_fail(err, HS_INVALID, "input \"%s\" has shape %s, but the model takes %s%s", name,
                       hs_shape_text(shape).text, hs_shape_text(declared).text,
                       hs_shape_is_known(declared) ? "" : ", where -1 is any size");
    for (int axis = 0; port->is_bounded && axis < declared->rank; axis++)
        if (shape->dims[axis] > port->bounds.dims[axis])
            return hs_fail(err, HS_INVALID,
                           "input \"%s\" has size %" PRId64 " on axis %d, above the bound of %" PRId64
                           " that it was exported with; its largest shape is %s",
                           name, shape->dims[axis], axis, port->bounds.dims[axis],
                           hs_shape_text(&port->bounds).text);
    for (int axis = 0; port->has_ranges && axis < declared->rank; axis++)
        HS_TRY(check_range(&port->ranges[axis], name, axis, shape->dims[axis], err));
    return HS_OK;
}

hs_status hs_check_input_shapes(const hs_signature *signature, const hs_shape *shapes, hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(hs_check_input_shape(&signature->inputs[i], signature->inputs[i].name, &shapes[i], err));
    return HS_OK;
}

/* A shape rule that disagreed with the exporter's would otherwise go unnoticed. */
static hs_status check_outputs(const hs_signature *signature, const hs_variant *variant, hs_error *err)
{
    for (int i = 0; i < signature->output_count; i++) {
        const hs_shape *declared = &signature->outputs[i].shape, *shape = &variant->info.outputs[i].shape;

        if (hs_shape_is_known(declared) && hs_shape_is_known(shape) && !hs_shape_equal(declared, shape))
            return hs_fail(err, HS_INVALID, "output \"%s\" comes out as %s, but the model declares %s",
                           signature->outputs[i].name, hs_shape_text(shape).text,
                           hs_shape_text(declared).text);
    }
    return HS_OK;
}

/* *out is NULL for a model with no state, whose graph takes `shapes` as they are. The caller frees it. */
static hs_status add_state_shapes(hs_model *model, const hs_shape *shapes, hs_shape **out, hs_error *err)
{
    *out = NULL;
    return model->state ? hs_first_shapes(model, shapes, out, err) : HS_OK;
}

hs_variant *hs_model_find_variant(hs_model *model, const hs_shape *shapes)
{
    hs_shape *all;
    hs_error no_matter;
    hs_variant *found =
        add_state_shapes(model, shapes, &all, &no_matter) == HS_OK
            ? hs_variant_cache_find(&model->variants, &(hs_input_shapes){.shapes = all ? all : shapes})
            : NULL;

    free(all);
    return found;
}

static hs_status compile(hs_model *model, const hs_shape *shapes, const char *name, hs_variant **out,
                         hs_error *err)
{
    hs_variant *variant = NULL;
    hs_status status = hs_variant_compile(model->imported.graph, &(hs_input_shapes){.shapes = shapes}, name,
                                          &model->target, &variant, err);

    if (status == HS_OK && model->late)
        status = hs_late_attach(model->late, variant, err);
    if (status == HS_OK && model->state)
        status = hs_plan_state(model, variant, err);
    if (status == HS_OK && model->imported.has_exact_outputs)
        status = check_outputs(&model->signature, variant, err);
    if (status == HS_OK)
        *out = variant;
    else
        hs_variant_release(variant);
    return status;
}

typedef struct order {
    hs_model *model;
    const char *name;
    bool is_listed;
} order;

static hs_status compile_to_keep(const void *context, const hs_input_shapes *input_shapes, hs_variant **out,
                                 hs_error *err)
{
    const order *o = context;

    assert(!o->is_listed || o->model->variants.count == o->model->variants.kept);
    HS_TRY(compile(o->model, input_shapes->shapes, o->name, out, err));
    o->model->compile_count += !o->is_listed;
    return HS_OK;
}

hs_status hs_model_get_variant(hs_model *model, const hs_shape *shapes, const char *name, hs_keeping keeping,
                               hs_variant **out, hs_error *err)
{
    const order o = {.model = model, .name = name, .is_listed = keeping == HS_LISTED};

    return keeping == HS_NOT_KEPT
               ? compile(model, shapes, name, out, err)
               : hs_variant_cache_get(&model->variants, &(hs_input_shapes){.shapes = shapes}, o.is_listed,
                                      compile_to_keep, &o, out, err);
}

hs_status hs_model_compile(hs_model *model, const hs_shape *shapes, const char *name, hs_keeping keeping,
                           const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    hs_compilation compilation;
    hs_shape *all;

    HS_TRY(hs_check_input_shapes(&model->signature, shapes, err));
    hs_compilation_begin(&compilation, &model->weight_cache->store, cancel);

    hs_status status = add_state_shapes(model, shapes, &all, err);

    if (status == HS_OK)
        status = hs_model_get_variant(model, all ? all : shapes, name, keeping, out, err);
    free(all);
    return hs_compilation_end(&compilation, status, err);
}

size_t hs_model_listed_count(const hs_model *model)
{
    return model->variants.kept;
}

hs_variant *hs_model_listed(hs_model *model, size_t index)
{
    return hs_variant_cache_kept(&model->variants, index);
}

/* The shape rules alone */

hs_status hs_model_specialise(hs_model *model, const hs_shape *shapes, hs_graph **out, hs_error *err)
{
    const hs_pass pass = {.name = "specialise", .input_shapes = &(hs_input_shapes){.shapes = shapes}};
    size_t fold_budget = model->target.fold_budget;

    return hs_rewrite(model->imported.graph, &pass, &fold_budget, out, err);
}

/* `out_shapes` may be NULL. */
static hs_status infer_by_specialising(hs_model *model, const hs_shape *shapes, hs_shape *out_shapes,
                                       hs_error *err)
{
    hs_graph *graph = NULL;
    const hs_status status = hs_model_specialise(model, shapes, &graph, err);

    for (int i = 0; status == HS_OK && out_shapes && i < model->signature.output_count; i++)
        out_shapes[i] = graph->outputs[i]->shape;
    hs_graph_free(graph);
    return status;
}

/* With late steps the graph is only the head, and it takes a variant to tell which outputs are its. */
static hs_status infer_by_compiling(hs_model *model, const hs_shape *shapes, hs_shape *out, hs_error *err)
{
    hs_variant *variant;

    HS_TRY(compile(model, shapes, "", &variant, err));
    for (int i = 0; i < model->signature.output_count; i++)
        out[i] = variant->info.outputs[i].shape;
    hs_variant_release(variant);
    return HS_OK;
}

hs_status hs_model_infer_outputs(hs_model *model, const hs_shape *shapes, const atomic_bool *cancel,
                                 hs_shape *out_shapes, hs_error *err)
{
    hs_compilation compilation;
    hs_shape *all;

    HS_TRY(hs_check_input_shapes(&model->signature, shapes, err));
    hs_compilation_begin(&compilation, &model->weight_cache->store, cancel);

    hs_status status = add_state_shapes(model, shapes, &all, err);

    if (status == HS_OK)
        status = (model->late && out_shapes ? infer_by_compiling : infer_by_specialising)(
            model, all ? all : shapes, out_shapes, err);
    free(all);
    return hs_compilation_end(&compilation, status, err);
}

hs_variant **hs_model_variants(hs_model *model)
{
    return hs_variant_cache_list(&model->variants);
}

void hs_variants_release(hs_variant **variants)
{
    for (hs_variant **each = variants; each && *each; each++)
        hs_variant_release(*each);
    free(variants);
}

void hs_variant_retain(hs_variant *variant)
{
    variant->references++;
}

uint64_t hs_model_compile_count(const hs_model *model)
{
    return model->compile_count;
}
