/* match.c - finds the variant for a set of shapes: a listed one, a cached one, or a new one. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/runtime/limit.h"

/* "x=3x5x10,y=3x11", which the caller frees; or NULL. */
static char *name_shapes(const hs_signature *signature, const hs_shape *shapes)
{
    char *name = NULL;
    size_t size;
    FILE *out = open_memstream(&name, &size);

    if (!out)
        return NULL;
    for (int i = 0; i < signature->input_count; i++) {
        fprintf(out, "%s%s=%s", i > 0 ? "," : "", signature->inputs[i].name,
                shapes[i].rank == 0 ? "scalar" : "");
        for (int axis = 0; axis < shapes[i].rank; axis++)
            fprintf(out, "%s%" PRId64, axis > 0 ? "x" : "", shapes[i].dims[axis]);
    }
    if (ferror(out) | fclose(out)) {
        free(name);
        return NULL;
    }
    return name;
}

/* Checks against the signature */

static hs_status check_input(const hs_port *port, const hs_shape *shape, hs_error *err)
{
    const hs_shape *declared = &port->shape;
    bool fits = declared->rank == HS_UNKNOWN || declared->rank == shape->rank;
    size_t bytes;

    if (hs_shape_bytes(shape, port->dtype, &bytes, err) != HS_OK)
        return hs_error_prefix(err, "input \"%s\"", port->name);
    for (int axis = 0; fits && axis < declared->rank; axis++)
        fits = declared->dims[axis] == HS_UNKNOWN || declared->dims[axis] == shape->dims[axis];
    if (!fits)
        return hs_fail(err, HS_INVALID, "input \"%s\" has shape %s, but the model takes %s%s", port->name,
                       hs_shape_text(shape).text, hs_shape_text(declared).text,
                       hs_shape_is_known(declared) ? "" : ", where -1 is any size");
    for (int axis = 0; port->is_bounded && axis < declared->rank; axis++)
        if (shape->dims[axis] > port->bounds.dims[axis])
            return hs_fail(err, HS_INVALID,
                           "input \"%s\" has size %" PRId64 " on axis %d, above the bound of %" PRId64
                           " that it was exported with; its largest shape is %s",
                           port->name, shape->dims[axis], axis, port->bounds.dims[axis],
                           hs_shape_text(&port->bounds).text);
    return HS_OK;
}

/* The fixed axes on which a shape of the port's rank is not at its bound. */
static unsigned strayed_axes(const hs_port *port, const hs_shape *shape)
{
    unsigned axes = 0;

    for (int axis = 0; axis < shape->rank; axis++)
        axes |= shape->dims[axis] != port->bounds.dims[axis] ? HS_BIT(axis) : 0;
    return axes & port->fixed_axes;
}

/* As it stands between the quotes of a setting. */
static void append_name(const char *name, hs_error *err)
{
    for (; *name; name++)
        if (*name == '"' || *name == '\\' || (unsigned char)*name < ' ')
            hs_error_append(err, "\\u%04x", *name);
        else
            hs_error_append(err, "%c", *name);
}

static void append_axes(const hs_port *port, unsigned freed, hs_error *err)
{
    append_name(port->name, err);
    hs_error_append(err, "\": [");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = freed & HS_BIT(axis) ? port->name : port->dim_names[axis];

        hs_error_append(err, "%s%s", axis > 0 ? ", " : "", name ? "\"" : "null");
        append_name(name ? name : "", err);
        if (freed & HS_BIT(axis))
            hs_error_append(err, "_%d", axis);
        hs_error_append(err, "%s", name ? "\"" : "");
    }
    hs_error_append(err, "]");
}

/* The setting that it gives keeps the names that there are, and frees every axis that these shapes need. */
static hs_status refuse_fixed_axis(const hs_signature *signature, const hs_shape *shapes, int input,
                                   hs_error *err)
{
    const hs_port *ports = signature->inputs;
    const int axis = __builtin_ctz(strayed_axes(&ports[input], &shapes[input]));
    const char *separator = "";

    hs_error_set(err, HS_INVALID,
                 "input \"%s\" has size %" PRId64 " on axis %d, but nothing in the program shows that it may "
                 "differ from %" PRId64
                 ". If export made it dynamic, say so in the model's settings: \"axes\": {",
                 ports[input].name, shapes[input].dims[axis], axis, ports[input].bounds.dims[axis]);
    for (int i = 0; i < signature->input_count; i++) {
        const unsigned freed = strayed_axes(&ports[i], &shapes[i]);
        bool has_names = freed != 0;

        for (int k = 0; k < ports[i].shape.rank; k++)
            has_names |= ports[i].dim_names[k] != NULL;
        if (!has_names)
            continue;
        hs_error_append(err, "%s\"", separator);
        append_axes(&ports[i], freed, err);
        separator = ", ";
    }
    return hs_error_append(err, "}");
}

static hs_status check_inputs(const hs_signature *signature, const hs_shape *shapes, hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(check_input(&signature->inputs[i], &shapes[i], err));
    for (int i = 0; i < signature->input_count; i++)
        if (strayed_axes(&signature->inputs[i], &shapes[i]))
            return refuse_fixed_axis(signature, shapes, i, err);
    return HS_OK;
}

static const char *dynamic_name(const hs_port *port, int axis)
{
    return axis < port->shape.rank && port->shape.dims[axis] == HS_UNKNOWN ? port->dim_names[axis] : NULL;
}

static hs_status check_shared_names(const hs_signature *signature, const hs_shape *shapes, hs_error *err)
{
    const hs_port *ports = signature->inputs;

    /* Each of `at` and `before` is an input and an axis. */
    for (int at = 0; at < signature->input_count * HS_MAX_RANK; at++) {
        const int input = at / HS_MAX_RANK, axis = at % HS_MAX_RANK;
        const char *name = dynamic_name(&ports[input], axis);

        for (int before = 0; name && before < at; before++) {
            const int other = before / HS_MAX_RANK, other_axis = before % HS_MAX_RANK;
            const char *other_name = dynamic_name(&ports[other], other_axis);

            if (!other_name || strcmp(name, other_name) != 0)
                continue;
            if (shapes[other].dims[other_axis] == shapes[input].dims[axis])
                break;
            return hs_fail(err, HS_INVALID,
                           "dim \"%s\" is %" PRId64 " on axis %d of \"%s\", but %" PRId64
                           " on axis %d of \"%s\"",
                           name, shapes[other].dims[other_axis], other_axis, ports[other].name,
                           shapes[input].dims[axis], axis, ports[input].name);
        }
    }
    return HS_OK;
}

static hs_variant *look_up(hs_model *model, const hs_shape *shapes)
{
    return hs_table_find(&model->variants, &(hs_givens){shapes});
}

static hs_status blame_shapes(const hs_model *model, const hs_shape *shapes, const char *what, hs_error *err)
{
    char *name = name_shapes(&model->signature, shapes);

    hs_error_prefix(err, "%s %.600s", what, name ? name : "these shapes");
    free(name);
    return err->status;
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

static hs_status compile(hs_model *model, const hs_shape *shapes, hs_variant **out, hs_error *err)
{
    char *name = name_shapes(&model->signature, shapes);
    hs_variant *variant = NULL;
    hs_status status = name ? hs_variant_compile(model->imported.graph, &(hs_givens){shapes}, name,
                                                 &model->target, &variant, err)
                            : hs_out_of_memory(err);

    free(name);
    if (status == HS_OK && model->late)
        status = hs_late_attach(model->late, variant, err);
    if (status == HS_OK && model->imported.has_exact_outputs)
        status = check_outputs(&model->signature, variant, err);
    if (status == HS_OK)
        *out = variant;
    else
        hs_variant_release(variant);
    return status;
}

static hs_status compile_and_insert(hs_model *model, const hs_shape *shapes, bool is_listed, hs_error *err)
{
    hs_variant *variant;

    if (compile(model, shapes, &variant, err) != HS_OK) {
        if (err->status == HS_INVALID && check_shared_names(&model->signature, shapes, err) == HS_OK)
            hs_explain_length(model, shapes, err);
        return err->status;
    }
    return hs_table_insert(&model->variants, variant, &(hs_givens){shapes}, is_listed, err);
}

/* Files name their dims loosely, so a clash is no fault in itself. But it is the best explanation of one. */
static hs_status explain_failure(hs_model *model, const hs_shape *shapes, hs_error *err)
{
    if (err->status == HS_INVALID)
        check_shared_names(&model->signature, shapes, err);
    return blame_shapes(model, shapes, "the model cannot run on", err);
}

/* Listed variants */

static hs_status list_variant(hs_model *model, const hs_shape *shapes, hs_error *err)
{
    for (int i = 0; i < model->signature.input_count; i++)
        model->imported.inputs[i].fixed_axes &= ~strayed_axes(&model->signature.inputs[i], &shapes[i]);
    HS_TRY(check_inputs(&model->signature, shapes, err));

    hs_variant *twin = look_up(model, shapes);

    hs_variant_release(twin);
    if (twin)
        return hs_fail(err, HS_INVALID, "it is listed twice");
    hs_store_lock(&model->shelf->store);

    const hs_status status = compile_and_insert(model, shapes, true, err);

    hs_store_unlock(&model->shelf->store);
    return status;
}

hs_status hs_model_list_variant(hs_model *model, const hs_shape *shapes, hs_error *err)
{
    assert(model->variants.count == model->variants.kept);
    return list_variant(model, shapes, err) == HS_OK ? HS_OK : blame_shapes(model, shapes, "variant", err);
}

void hs_model_reject_unlisted(hs_model *model)
{
    model->rejects_unlisted = true;
}

size_t hs_model_listed_count(const hs_model *model)
{
    return model->variants.kept;
}

hs_variant *hs_model_listed(hs_model *model, size_t index)
{
    return hs_table_kept(&model->variants, index);
}

/* Matching */

static hs_status refuse_unlisted(hs_model *model, const hs_shape *shapes, hs_error *err)
{
    const size_t room_for_the_rest = 700;
    size_t shown = 0;

    hs_error_set(err, HS_INVALID, "the listed shapes are");
    for (; shown < model->variants.kept && strlen(err->message) + room_for_the_rest < sizeof err->message;
         shown++)
        hs_error_append(err, "%s %s", shown > 0 ? ";" : "", hs_model_listed(model, shown)->info.name);
    if (shown < model->variants.kept)
        hs_error_append(err, "; and %zu more", model->variants.kept - shown);
    return blame_shapes(model, shapes, "no variant matches", err);
}

static hs_status find(hs_model *model, const hs_shape *shapes, bool rejects_unlisted, hs_variant **out,
                      hs_error *err)
{
    *out = look_up(model, shapes);
    if (*out)
        return HS_OK;
    if (rejects_unlisted)
        return refuse_unlisted(model, shapes, err);
    HS_TRY(check_inputs(&model->signature, shapes, err));
    return hs_fail(err, HS_NOT_FOUND, "these shapes have not been compiled");
}

static hs_status get(hs_model *model, const hs_shape *shapes, bool rejects_unlisted, hs_variant **out,
                     hs_error *err)
{
    hs_status status = find(model, shapes, rejects_unlisted, out, err);

    if (status != HS_NOT_FOUND)
        return status;
    hs_store_lock(&model->shelf->store);
    /* Another caller may have compiled it while this one waited. */
    *out = look_up(model, shapes);
    status = *out ? HS_OK : compile_and_insert(model, shapes, false, err);
    if (!*out && status == HS_OK) {
        *out = look_up(model, shapes);
        model->compile_count++;
    }
    hs_store_unlock(&model->shelf->store);
    return status == HS_OK ? HS_OK : explain_failure(model, shapes, err);
}

hs_status hs_model_find_variant(hs_model *model, const hs_shape *shapes, hs_variant **out, hs_error *err)
{
    return find(model, shapes, model->rejects_unlisted, out, err);
}

hs_status hs_model_get_variant(hs_model *model, const hs_shape *shapes, hs_variant **out, hs_error *err)
{
    return get(model, shapes, model->rejects_unlisted, out, err);
}

hs_status hs_model_admit_variant(hs_model *model, const hs_shape *shapes, bool may_compile, hs_variant **out,
                                 hs_error *err)
{
    return (may_compile ? get : find)(model, shapes, false, out, err);
}

hs_status hs_model_compile_apart(hs_model *model, const hs_shape *shapes, hs_variant **out, hs_error *err)
{
    HS_TRY(check_inputs(&model->signature, shapes, err));
    hs_store_lock(&model->shelf->store);

    const hs_status status = compile(model, shapes, out, err);

    hs_store_unlock(&model->shelf->store);
    return status == HS_OK ? HS_OK : explain_failure(model, shapes, err);
}

/* With late steps the graph is only the head, and it takes a variant to tell which outputs are its. */
static hs_status infer_by_compiling(hs_model *model, const hs_shape *shapes, hs_shape *out, hs_error *err)
{
    hs_variant *variant;

    HS_TRY(compile(model, shapes, &variant, err));
    for (int i = 0; i < model->signature.output_count; i++)
        out[i] = variant->info.outputs[i].shape;
    hs_variant_release(variant);
    return HS_OK;
}

hs_status hs_model_infer_outputs(hs_model *model, const hs_shape *shapes, hs_shape *out_shapes, hs_error *err)
{
    HS_TRY(check_inputs(&model->signature, shapes, err));
    hs_store_lock(&model->shelf->store);

    const hs_status status =
        (model->late ? infer_by_compiling : hs_model_specialise)(model, shapes, out_shapes, err);

    hs_store_unlock(&model->shelf->store);
    return status == HS_OK ? HS_OK : explain_failure(model, shapes, err);
}

hs_variant **hs_model_variants(hs_model *model)
{
    return hs_table_variants(&model->variants);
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
