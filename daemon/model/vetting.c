#include "daemon/model/vetting.h"

#include <stdlib.h>

#include "daemon/model/dims.h"
#include "daemon/model/probe.h"
#include "daemon/model/verdicts.h"

enum {
    /* A request of any other length is proved when it comes. These are for `check` and the log to be right.
     */
    PROVED_LENGTHS = 64,
    MOST_SKIPPED = 64, /* sizes in a row that the model cannot run on, as a U-Net cannot on most */
};

struct vetting {
    hs_variant_selector *selector;
    const hs_served_signature *signature;
    hs_probe probe;
    hs_shape *shapes;                 /* of the requests that are tried next */
    hs_shape *outputs, *more_outputs; /* room for what the shape rules give */
    hs_error *err;
};

static void take_shapes(const struct vetting *v, const hs_variant *variant)
{
    for (int i = 0; i < v->signature->input_count; i++) {
        const hs_shape *shape = &hs_variant_describe(variant)->inputs[i].shape;

        /* Shapes are remembered by their bytes, so what is past the rank stays zero. */
        v->shapes[i] = (hs_shape){.rank = shape->rank};
        for (int axis = 0; axis < shape->rank; axis++)
            v->shapes[i].dims[axis] = shape->dims[axis];
    }
}

static int64_t size_in(const struct vetting *v, const hs_variant *variant, const char *dim)
{
    return hs_dim_size(v->signature, hs_variant_describe(variant)->inputs, dim);
}

static hs_status infer(const struct vetting *v, hs_shape *outputs)
{
    return hs_compiler_infer_outputs(v->selector->compiler, v->shapes, v->probe.runner.cancel, outputs,
                                     v->err);
}

static hs_status check_cancel(const struct vetting *v)
{
    const atomic_bool *cancel = v->probe.runner.cancel;

    return cancel && *cancel ? hs_fail(v->err, HS_CANCELLED, "the load was cancelled") : HS_OK;
}

static size_t element_count(const struct vetting *v, const hs_variant *variant)
{
    size_t count = 0;

    for (int i = 0; i < v->signature->input_count; i++)
        count += hs_shape_count(&hs_variant_describe(variant)->inputs[i].shape);
    return count;
}

/* Of the listed variants that are not empty, one with the least `dim` from `size` up, and then with the
 * fewest elements; or NULL. */
static hs_variant *next_listed(const struct vetting *v, const char *dim, int64_t size)
{
    hs_variant *best = NULL;

    for (hs_variant **each = v->selector->listed; *each; each++) {
        const int64_t own = size_in(v, *each, dim), to_beat = best ? size_in(v, best, dim) : INT64_MAX;

        if (own >= size && element_count(v, *each) > 0 &&
            (own < to_beat || (own == to_beat && element_count(v, *each) < element_count(v, best))))
            best = *each;
    }
    return best;
}

/* Padding */

/* Takes the path of a real request. HS_INVALID if the model cannot run on that size. */
static hs_status try_size(struct vetting *v, const char *dim, int64_t size, bool probes)
{
    hs_match match = {0};

    HS_TRY(check_cancel(v));
    hs_dim_resize(v->signature, v->shapes, dim, size);

    hs_status status = hs_match_request(v->selector, v->shapes, true, v->probe.runner.cancel, &match, v->err);

    if (status == HS_OK && v->selector->withheld[HS_PADDING])
        status = v->err->status = HS_UNSUPPORTED;
    if (status == HS_OK && probes && match.premises)
        status = hs_probe_padding(&v->probe, v->shapes, &match, v->err);
    hs_match_free(&match);
    return status;
}

/* Tries so many sizes, from `size` down to `least`. */
static hs_status try_sizes(struct vetting *v, const char *dim, int64_t size, int64_t least, int count,
                           bool probes)
{
    for (int skipped = 0; size >= least && count > 0 && skipped < MOST_SKIPPED; size--) {
        const hs_status status = try_size(v, dim, size, probes);

        if (status != HS_OK && status != HS_INVALID)
            return status;
        skipped = status == HS_OK ? 0 : skipped + 1;
        count -= status == HS_OK;
    }
    return HS_OK;
}

static hs_status vet_dim(struct vetting *v, const char *dim)
{
    const int64_t given = hs_dim_size(v->signature, v->probe.given->tensors, dim);
    int listed_count = 0;
    int64_t least = 1;

    for (hs_variant *each = next_listed(v, dim, 2); each;
         each = next_listed(v, dim, size_in(v, each, dim) + 1))
        listed_count++;
    for (int i = 0; i < listed_count; i++) {
        const hs_variant *variant = next_listed(v, dim, HS_MAX(least, 2));
        const int64_t size = size_in(v, variant, dim);
        const bool probes = i == 0 || i == listed_count - 1;

        take_shapes(v, variant);
        /* Neighbouring sizes show what depends on a stride, and the shortest is padded the most. */
        HS_TRY(try_sizes(v, dim, size - 1, least, HS_MAX(PROVED_LENGTHS / listed_count, 1), false));
        HS_TRY(try_sizes(v, dim, size - 1, least, i == 0 ? 3 : 1, probes));
        HS_TRY(try_sizes(v, dim, (least + size) / 2 - 1, least, 1, probes));
        HS_TRY(try_sizes(v, dim, least, least, 1, i == 0));
        if (given >= least && given < size)
            HS_TRY(try_sizes(v, dim, given, given, 1, true));
        least = size + 1;
    }
    return HS_OK;
}

static hs_status vet_padding(struct vetting *v, const json_t *dims)
{
    for (size_t i = 0; i < json_array_size(dims); i++)
        HS_TRY(vet_dim(v, json_string_value(json_array_get(dims, i))));
    return HS_OK;
}

/* Batching */

/* Each open dim takes its size from the probe's own inputs, else its bound, else `guess`. */
static void guess_shapes(const struct vetting *v, int64_t guess)
{
    for (int i = 0; i < v->signature->input_count; i++) {
        const hs_served_port *port = &v->signature->inputs[i];
        const hs_tensor *given = &v->probe.given->tensors[i];
        hs_shape *shape = &v->shapes[i];

        *shape = given->dtype != HS_NO_DTYPE      ? given->shape
                 : port->shape.rank == HS_UNKNOWN ? (hs_shape){0}
                                                  : port->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] == HS_UNKNOWN)
                shape->dims[axis] = hs_dim_size(v->signature, v->probe.given->tensors, port->dim_names[axis]);
            if (shape->dims[axis] == HS_UNKNOWN)
                shape->dims[axis] =
                    port->is_bounded ? port->bounds.dims[axis] : hs_size_in_range(port, axis, guess);
        }
    }
}

/* Leaves the shapes at one row, their outputs in `outputs`, and those of two rows in `more_outputs`. */
static hs_status choose_batch_shapes(const struct vetting *v, const char *dim, const hs_variant *listed)
{
    static const int64_t guesses[] = {16, 64, 224, 1};
    hs_status status = HS_INVALID;

    for (size_t i = 0; status == HS_INVALID && i < (listed ? 1 : HS_COUNT_OF(guesses)); i++) {
        if (listed)
            take_shapes(v, listed);
        else
            guess_shapes(v, guesses[i]);
        hs_dim_resize(v->signature, v->shapes, dim, 2);
        status = infer(v, v->more_outputs);
    }
    if (status == HS_INVALID && !listed)
        hs_error_append(v->err, "; list some shapes, or give \"inputs\" under \"probe\"");
    hs_dim_resize(v->signature, v->shapes, dim, 1);
    if (status == HS_OK)
        status = infer(v, v->outputs);
    return status == HS_INVALID ? v->err->status = HS_UNSUPPORTED : status;
}

static hs_status find_batch_axis(const struct vetting *v, int output)
{
    const hs_shape *one = &v->outputs[output], *two = &v->more_outputs[output];
    const char *name = v->signature->outputs[output].name;
    hs_shape doubled = *one;

    if (!hs_shape_is_known(one))
        return hs_fail(v->err, HS_UNSUPPORTED,
                       "the shape of output \"%s\" depends on data, so an answer could not be cut out of it",
                       name);
    for (int axis = 0; axis < HS_MIN(one->rank, two->rank); axis++) {
        if (one->dims[axis] != two->dims[axis]) {
            v->selector->output_batch_axes[output] = axis;
            doubled.dims[axis] *= 2;
            break;
        }
    }
    if (hs_shape_equal(&doubled, two))
        return HS_OK;
    return hs_fail(v->err, HS_UNSUPPORTED,
                   "output \"%s\" has shape %s for one row and %s for two, so it does not split into rows",
                   name, hs_shape_text(one).text, hs_shape_text(two).text);
}

static hs_status probe_batching(struct vetting *v, const char *dim, hs_variant *listed)
{
    hs_variant *joined = NULL;

    hs_dim_resize(v->signature, v->shapes, dim, 2);
    HS_TRY(hs_judge_rows(v->selector, v->shapes, true, v->probe.runner.cancel, v->err));
    if (v->probe.settings->is_off)
        return HS_OK;
    if (!listed)
        HS_TRY(hs_compiler_compile_apart(v->selector->compiler, v->shapes, v->probe.runner.cancel, &joined,
                                         v->err));
    hs_dim_resize(v->signature, v->shapes, dim, 1);

    const hs_status status = hs_probe_batching(&v->probe, v->shapes, listed ? listed : joined, v->err);

    hs_variant_release(joined);
    return status;
}

static hs_status vet_batching(struct vetting *v, const char *dim)
{
    hs_variant *listed = next_listed(v, dim, 2);

    HS_TRY(choose_batch_shapes(v, dim, listed ? listed : next_listed(v, dim, 1)));
    for (int i = 0; i < v->signature->output_count; i++)
        HS_TRY(find_batch_axis(v, i));
    HS_TRY(probe_batching(v, dim, listed));
    for (hs_variant **each = v->selector->listed; *each; each++) {
        HS_TRY(check_cancel(v));
        take_shapes(v, *each);
        HS_TRY(hs_judge_rows(v->selector, v->shapes, true, v->probe.runner.cancel, v->err));
    }
    return HS_OK;
}

static hs_status conclude(const struct vetting *v, hs_growth growth, hs_status status)
{
    if (status == HS_UNSUPPORTED)
        status = hs_withhold(v->selector, growth, v->err);
    if (status == HS_UNSUPPORTED)
        hs_selector_drop(v->selector, growth);
    return status == HS_OK || status == HS_UNSUPPORTED
               ? HS_OK
               : hs_error_prefix(v->err, "\"%s\"", hs_growth_keys[growth]);
}

static hs_status vet_both(struct vetting *v, const hs_model_settings *settings)
{
    if (!v->shapes || !v->outputs || !v->more_outputs)
        return hs_out_of_memory(v->err);
    if (settings->batching.dim)
        HS_TRY(conclude(v, HS_BATCHING, vet_batching(v, settings->batching.dim)));
    return settings->pad.dims ? conclude(v, HS_PADDING, vet_padding(v, settings->pad.dims)) : HS_OK;
}

hs_status hs_vet(hs_variant_selector *selector, const hs_tensor_list *given, const hs_runner *runner,
                 hs_error *err)
{
    const hs_served_signature *signature = selector->signature;
    struct vetting v = {
        .selector = selector,
        .signature = signature,
        .probe = {.selector = selector,
                  .settings = &selector->settings->probe,
                  .given = given,
                  .runner = *runner},
        .shapes = calloc((size_t)signature->input_count + 1, sizeof(hs_shape)),
        .outputs = calloc((size_t)signature->output_count + 1, sizeof(hs_shape)),
        .more_outputs = calloc((size_t)signature->output_count + 1, sizeof(hs_shape)),
        .err = err,
    };
    const hs_status status = vet_both(&v, selector->settings);

    hs_probe_free(&v.probe);
    free(v.shapes);
    free(v.outputs);
    free(v.more_outputs);
    return status;
}
