#include "daemon/model/variant_selector.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/model/defaults.h"
#include "daemon/model/dims.h"
#include "daemon/model/verdicts.h"

enum {
    REMEMBERED_SHAPES = 2048,
};

const char *const hs_growth_keys[] = {[HS_PADDING] = "pad", [HS_BATCHING] = "batching"};

static const hs_tensor *inputs_of(const hs_variant *variant)
{
    return hs_variant_describe(variant)->inputs;
}

/* Setting up */

static hs_status let_grow(hs_variant_selector *selector, const char *dim, hs_error *err)
{
    unsigned found = 0;

    HS_TRY(hs_dim_check(selector->signature, dim, err));
    for (int i = 0; i < selector->signature->input_count; i++) {
        const unsigned axes = hs_dim_axes(&selector->signature->inputs[i], dim);

        selector->inputs[i].admitted_axes |= axes;
        found |= axes;
    }
    return found ? HS_OK : hs_fail(err, HS_INVALID, "dim \"%s\" has a fixed size in the model", dim);
}

static hs_status read_pad_values(hs_variant_selector *selector, hs_error *err)
{
    hs_tensor_list *values = &selector->pad_values;

    HS_TRY(hs_input_values_read(selector->signature, selector->settings->pad.values, values, err));
    for (int i = 0; i < values->count; i++) {
        const hs_served_port *port = &selector->signature->inputs[i];
        hs_tensor *value = &values->tensors[i];

        if (value->shape.rank > 0)
            return hs_fail(err, HS_INVALID, "input \"%s\": give one value, not a list", port->name);
        if (value->dtype != HS_NO_DTYPE)
            continue;
        value->dtype = port->dtype;
        HS_TRY(hs_tensor_list_allocate(values, i, err));
        /* A model may refuse a category that it does not know. */
        hs_store_int(value->dtype, value->data, 0, port->categories ? port->categories[0] : 0);
    }
    return HS_OK;
}

static hs_status start_padding(hs_variant_selector *selector, hs_error *err)
{
    const json_t *dims = selector->settings->pad.dims;

    for (size_t i = 0; i < json_array_size(dims); i++)
        if (let_grow(selector, json_string_value(json_array_get(dims, i)), err) != HS_OK)
            return hs_error_prefix(err, "\"dims\"");
    for (int i = 0; i < selector->signature->input_count; i++)
        selector->inputs[i].padded_axes = selector->inputs[i].admitted_axes;
    return read_pad_values(selector, err) == HS_OK ? HS_OK : hs_error_prefix(err, "\"values\"");
}

static hs_status start_batching(hs_variant_selector *selector, hs_error *err)
{
    const hs_batching_settings *batching = &selector->settings->batching;
    size_t most_listed = 0;

    HS_TRY(let_grow(selector, batching->dim, err));
    selector->max_rows = batching->max_size;
    for (int i = 0; i < selector->signature->input_count; i++) {
        const hs_served_port *port = &selector->signature->inputs[i];
        const unsigned axes = hs_dim_axes(port, batching->dim);

        if (axes & (axes - 1))
            return hs_fail(err, HS_INVALID, "input \"%s\" has dim \"%s\" on more than one axis", port->name,
                           batching->dim);
        if (axes)
            selector->inputs[i].batch_axis = __builtin_ctz(axes);
        if (axes && port->is_bounded)
            selector->max_rows =
                HS_MIN(selector->max_rows, (size_t)HS_MAX(port->bounds.dims[__builtin_ctz(axes)], 1));
    }
    for (hs_variant **each = selector->listed; *each; each++)
        most_listed = HS_MAX(most_listed, hs_batch_rows(selector, inputs_of(*each)));
    if (selector->settings->unlisted == HS_UNLISTED_REJECT && most_listed < HS_MIN(batching->max_size, 2))
        return hs_fail(err, HS_INVALID,
                       "no listed variant has room for two requests; list larger sizes of \"%s\"",
                       batching->dim);
    if (selector->settings->unlisted == HS_UNLISTED_REJECT)
        selector->max_rows = HS_MIN(selector->max_rows, most_listed);
    return HS_OK;
}

static void init(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                 const hs_model_settings *settings)
{
    *selector = (hs_variant_selector){.compiler = compiler,
                                      .name = name,
                                      .signature = compiler->signature,
                                      .settings = settings,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .verdicts = {{.most = REMEMBERED_SHAPES}, {.most = REMEMBERED_SHAPES}}};
}

static hs_status describe_ports(hs_variant_selector *selector, hs_error *err)
{
    const hs_served_signature *signature = selector->signature;

    selector->port_names =
        calloc((size_t)signature->input_count + (size_t)signature->output_count + 1, sizeof(char *));
    selector->inputs = calloc((size_t)signature->input_count + 1, sizeof *selector->inputs);
    selector->output_batch_axes = calloc((size_t)signature->output_count + 1, sizeof(int));
    if (!selector->inputs || !selector->output_batch_axes || !selector->port_names)
        return hs_out_of_memory(err);
    for (int i = 0; i < signature->input_count; i++)
        selector->port_names[i] = signature->inputs[i].name;
    for (int i = 0; i < signature->output_count; i++)
        selector->port_names[signature->input_count + i] = signature->outputs[i].name;
    return HS_OK;
}

hs_status hs_selector_start_bare(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                                 hs_error *err)
{
    init(selector, compiler, name, NULL);
    HS_TRY(describe_ports(selector, err));
    return hs_tensor_list_init(&selector->pad_values, compiler->signature->input_count, err);
}

hs_status hs_selector_start(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                            const hs_model_settings *settings, hs_error *err)
{
    init(selector, compiler, name, settings);
    if (!settings->pad.dims && !settings->batching.dim)
        return HS_OK;
    selector->listed = hs_model_variants(compiler->model);
    if (!selector->listed)
        return hs_out_of_memory(err);
    HS_TRY(describe_ports(selector, err));
    hs_selector_drop(selector, HS_BATCHING);
    if (start_padding(selector, err) != HS_OK)
        return hs_error_prefix(err, "\"pad\"");
    if (settings->batching.dim && start_batching(selector, err) != HS_OK)
        return hs_error_prefix(err, "\"batching\"");
    return HS_OK;
}

void hs_selector_drop(hs_variant_selector *selector, hs_growth growth)
{
    for (int i = 0; i < selector->signature->input_count; i++) {
        if (growth == HS_PADDING)
            selector->inputs[i].padded_axes = 0;
        else
            selector->inputs[i].batch_axis = -1;
    }
    for (int i = 0; growth == HS_BATCHING && i < selector->signature->output_count; i++)
        selector->output_batch_axes[i] = -1;
    if (growth == HS_BATCHING)
        selector->max_rows = 0;
    /* What is remembered of a request's shapes is for the variant that they matched before. */
    hs_tally_free(&selector->verdicts[HS_PADDING]);
}

void hs_selector_free(hs_variant_selector *selector)
{
    hs_variants_release(selector->listed);
    hs_tensor_list_free(&selector->pad_values);
    for (int growth = 0; growth < HS_GROWTH_KINDS; growth++) {
        hs_tally_free(&selector->verdicts[growth]);
        free(selector->withheld[growth]);
    }
    free(selector->output_batch_axes);
    free(selector->port_names);
    free(selector->inputs);
}

/* Matching */

/* Which axes may be smaller than a variant's. */
typedef unsigned axes_fn(const hs_input_axes *axes);

static unsigned growing_axes(const hs_input_axes *axes)
{
    return axes->padded_axes | hs_batch_axes(axes);
}

static unsigned admitted_axes(const hs_input_axes *axes)
{
    return axes->admitted_axes;
}

/* How one input would match a variant's. */
static hs_match_kind compare(const hs_shape *shape, const hs_shape *listed, unsigned growing)
{
    hs_match_kind kind = shape->rank == listed->rank ? HS_MATCH_EXACT : HS_MATCH_REJECTED;

    for (int axis = 0; kind != HS_MATCH_REJECTED && axis < shape->rank; axis++)
        if (shape->dims[axis] != listed->dims[axis])
            kind = shape->dims[axis] < listed->dims[axis] && growing >> axis & 1 ? HS_MATCH_PADDED
                                                                                 : HS_MATCH_REJECTED;
    return kind;
}

/* The variant is borrowed. */
static hs_match find_listed(const hs_variant_selector *selector, const hs_shape *shapes, axes_fn *axes_of)
{
    hs_match best = {.kind = HS_MATCH_REJECTED};
    size_t fewest = SIZE_MAX;

    for (hs_variant **each = selector->listed; each && *each; each++) {
        hs_match_kind kind = HS_MATCH_EXACT;
        size_t elements = 0;

        for (int i = 0; kind != HS_MATCH_REJECTED && i < selector->signature->input_count; i++) {
            const hs_shape *listed = &inputs_of(*each)[i].shape;
            const hs_match_kind own = compare(&shapes[i], listed, axes_of(&selector->inputs[i]));

            kind = HS_MAX(kind, own);
            elements += hs_shape_count(listed);
        }
        if (kind == HS_MATCH_EXACT)
            return (hs_match){.kind = kind, .variant = *each};
        if (kind == HS_MATCH_PADDED && elements < fewest) {
            best = (hs_match){.kind = kind, .variant = *each};
            fewest = elements;
        }
    }
    return best;
}

bool hs_selector_admits(const hs_variant_selector *selector, const hs_variant *listed,
                        const hs_variant *exact)
{
    for (int i = 0; i < selector->signature->input_count; i++)
        if (compare(&inputs_of(exact)[i].shape, &inputs_of(listed)[i].shape,
                    selector->inputs[i].admitted_axes) == HS_MATCH_REJECTED)
            return false;
    return true;
}

static hs_status refuse_unlisted(const hs_variant_selector *selector, const hs_shape *shapes, hs_error *err)
{
    hs_model *model = selector->compiler->model;
    const size_t room_for_the_rest = 700, count = hs_model_listed_count(model);
    size_t shown = 0;

    hs_error_set(err, HS_INVALID, "the listed shapes are");
    for (; shown < count && strlen(err->message) + room_for_the_rest < sizeof err->message; shown++)
        hs_error_append(err, "%s %s", shown > 0 ? ";" : "",
                        hs_variant_describe(hs_model_listed(model, shown))->name);
    if (shown < count)
        hs_error_append(err, "; and %zu more", count - shown);
    return hs_blame_shapes(selector->signature, shapes, "no variant matches", err);
}

hs_status hs_match_exactly(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    const bool may_be_unlisted = selector->settings->unlisted == HS_UNLISTED_COMPILE ||
                                 find_listed(selector, shapes, admitted_axes).variant;

    *out = (hs_match){.kind = HS_MATCH_REJECTED};
    if (may_be_unlisted)
        HS_TRY(hs_compiler_get(selector->compiler, shapes, may_compile, cancel, &out->variant, err));
    else
        out->variant = hs_model_find_variant(selector->compiler->model, shapes);
    /* The model's texts may have had these shapes compiled. */
    if (!may_be_unlisted && !(out->variant && hs_variant_describe(out->variant)->is_listed)) {
        hs_variant_release(out->variant);
        out->variant = NULL;
        return refuse_unlisted(selector, shapes, err);
    }
    out->kind = hs_variant_describe(out->variant)->is_listed ? HS_MATCH_EXACT : HS_MATCH_COMPILED;
    return HS_OK;
}

static hs_status match_variant(hs_variant_selector *selector, const hs_shape *shapes, axes_fn *axes_of,
                               bool may_compile, const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    *out = find_listed(selector, shapes, axes_of);
    if (!out->variant)
        return hs_match_exactly(selector, shapes, may_compile, cancel, out, err);
    hs_variant_retain(out->variant);
    return HS_OK;
}

/* Padding would hide a clash, such as a mask that is shorter than its tokens. */
static hs_status check_growing_dims(const hs_variant_selector *selector, const hs_shape *shapes,
                                    hs_error *err)
{
    for (int i = 0; selector->inputs && i < selector->signature->input_count; i++)
        for (unsigned axes = selector->inputs[i].admitted_axes; axes; axes &= axes - 1)
            HS_TRY(hs_dim_check_agreement(selector->signature, shapes, i, __builtin_ctz(axes), err));
    return HS_OK;
}

hs_status hs_match_request(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    HS_TRY(match_variant(selector, shapes, growing_axes, may_compile, cancel, out, err));

    const bool is_padded = out->kind == HS_MATCH_PADDED;
    hs_status status = check_growing_dims(selector, shapes, err);

    if (status == HS_OK && is_padded)
        status = hs_judge_padding(selector, shapes, may_compile, cancel, out, err);
    if (status != HS_OK)
        hs_match_free(out);
    return status == HS_UNSUPPORTED ? hs_match_exactly(selector, shapes, may_compile, cancel, out, err)
                                    : status;
}

hs_status hs_match_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                        const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    HS_TRY(match_variant(selector, shapes, hs_batch_axes, may_compile, cancel, out, err));

    const hs_status status = hs_judge_variant(selector, out->variant, may_compile, cancel, err);

    if (status != HS_OK)
        hs_match_free(out);
    return status;
}

hs_status hs_match_state(hs_variant_selector *selector, hs_state *state, const hs_shape *shapes,
                         bool may_compile, const atomic_bool *cancel, hs_match *out, hs_error *err)
{
    if (selector->settings->unlisted == HS_UNLISTED_REJECT)
        HS_TRY(hs_match_exactly(selector, shapes, may_compile, cancel, out, err));
    hs_match_free(out);
    HS_TRY(hs_compiler_get_for_state(selector->compiler, selector->name, state, shapes, may_compile, cancel,
                                     &out->variant, err));
    out->kind = hs_variant_describe(out->variant)->is_listed ? HS_MATCH_EXACT : HS_MATCH_COMPILED;
    return HS_OK;
}

void hs_match_free(hs_match *match)
{
    hs_variant_release(match->variant);
    free(match->output_shapes);
    *match = (hs_match){.kind = HS_MATCH_REJECTED};
}

size_t hs_batch_rows(const hs_variant_selector *selector, const hs_tensor *inputs)
{
    int i = 0;

    while (selector->inputs[i].batch_axis < 0)
        i++;
    return (size_t)inputs[i].shape.dims[selector->inputs[i].batch_axis];
}
