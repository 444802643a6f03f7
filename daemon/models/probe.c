#include "daemon/models/probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/models/boxes.h"
#include "daemon/models/dims.h"
#include "daemon/models/join.h"
#include "daemon/models/trial.h"

enum {
    MOST_SAMPLES = 2
};

struct probe {
    hs_fitting *fitting;
    const hs_signature *signature;
    const hs_probe_settings *settings;
    const hs_tensor_list *given;
    hs_runner runner;
    hs_shape *shapes;                 /* of the requests that are tried next */
    hs_shape *outputs, *more_outputs; /* room for what the shape rules give */
    hs_error *err;
};

/* A made-up request, and its answer both ways. */
struct sample {
    hs_trial alone;
    hs_match match;
    hs_part part;
};

static void take_shapes(const struct probe *probe, const hs_variant *variant)
{
    for (int i = 0; i < probe->signature->input_count; i++)
        probe->shapes[i] = hs_variant_describe(variant)->inputs[i].shape;
}

static int64_t size_in(const struct probe *probe, const hs_variant *variant, const char *dim)
{
    return hs_dim_size(probe->signature, hs_variant_describe(variant)->inputs, dim);
}

static hs_status check_static(const struct probe *probe, int output, const hs_shape *shape)
{
    if (hs_shape_is_known(shape))
        return HS_OK;
    return hs_fail(probe->err, HS_INVALID,
                   "the shape of output \"%s\" depends on data, so an answer could not be cut out of it",
                   probe->signature->outputs[output].name);
}

static hs_status infer(const struct probe *probe, hs_shape *outputs)
{
    return hs_model_infer_outputs(probe->fitting->model, probe->shapes, outputs, probe->err);
}

/* Comparing */

/* The root mean square, as a part of the greatest magnitude that is expected. The peaks of rounding noise are
 * a few times that. A higher peak counts instead, so that a few wrong elements cannot hide among many right
 * ones. */
static double difference(const hs_tensor *expected, const hs_tensor *found)
{
    const size_t count = hs_shape_count(&expected->shape);
    const double highest_crest = 5;
    double peak = 0, squares = 0, magnitude = 0;

    for (size_t i = 0; i < count; i++) {
        const double a = hs_load_real(expected->dtype, expected->data, i),
                     b = hs_load_real(found->dtype, found->data, i);

        if (isfinite(a) && isfinite(b)) {
            peak = fmax(peak, fabs(a - b));
            squares += (a - b) * (a - b);
            magnitude = fmax(magnitude, fabs(a));
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return INFINITY;
        }
    }
    return peak > 0 ? fmax(sqrt(squares / (double)count), peak / highest_crest) / magnitude : 0;
}

static hs_status compare(const struct probe *probe, const struct sample *sample, const hs_variant *variant)
{
    for (int i = 0; i < probe->signature->output_count; i++) {
        const double measured =
            difference(&sample->alone.outputs.tensors[i], &sample->part.outputs.tensors[i]);

        if (measured > probe->settings->tolerance)
            return hs_fail(
                probe->err, HS_INVALID,
                "it changes this model's answers: for %.300s run as %.300s, the probe measured a difference "
                "in output \"%s\" of %.3g "
                "of its greatest magnitude, and the tolerance is %g. If that is only rounding, as in a "
                "quantised model, raise \"tolerance\" under \"probe\"",
                hs_variant_describe(sample->match.variant)->name, hs_variant_describe(variant)->name,
                probe->signature->outputs[i].name, measured, probe->settings->tolerance);
    }
    return HS_OK;
}

/* Samples */

static hs_status make_input(const struct probe *probe, struct sample *sample, int index, int number)
{
    const hs_tensor *given = &probe->given->tensors[index];
    hs_tensor_list *inputs = &sample->alone.inputs;
    /* Requests are joined only if they agree on the inputs that have no batch axis. */
    unsigned short seed[3] = {1, (unsigned short)index,
                              probe->fitting->inputs[index].batch_axis < 0 ? 0 : (unsigned short)number};

    inputs->tensors[index] = (hs_tensor){probe->signature->inputs[index].dtype, probe->shapes[index]};
    HS_TRY(hs_tensor_list_allocate(inputs, index, probe->err));
    if (given->dtype == HS_NO_DTYPE) {
        hs_make_up(&inputs->tensors[index], seed);
        return HS_OK;
    }

    /* Each sample has a row of its own from the file, if there are enough. */
    hs_tensor pattern = *given;

    if (probe->fitting->inputs[index].batch_axis == 0 && number > 0 && number < given->shape.dims[0])
        pattern = hs_tensor_row(given, (size_t)number);
    hs_tile(&inputs->tensors[index], &pattern);
    return HS_OK;
}

static hs_status run_alone(const struct probe *probe, struct sample *sample, int number)
{
    hs_model *model = probe->fitting->model;

    sample->part = (hs_part){&sample->alone.inputs, &sample->match};
    HS_TRY(hs_trial_init(&sample->alone, model, probe->err));
    for (int i = 0; i < probe->signature->input_count; i++)
        HS_TRY(make_input(probe, sample, i, number));
    HS_TRY(hs_model_compile_apart(model, probe->shapes, &sample->match.variant, probe->err));
    if (hs_runner_run(&probe->runner, sample->match.variant, &sample->alone.inputs, &sample->alone.outputs,
                      probe->err) == HS_OK)
        return HS_OK;
    hs_error_prefix(probe->err, "the probe's made-up request failed");
    return hs_error_append(probe->err, "; give it real inputs with \"inputs\" under \"probe\"");
}

/* Runs `count` requests of the probe's shapes, each alone and then all on `variant`. */
static hs_status try_on(const struct probe *probe, hs_variant *variant, int count)
{
    struct sample samples[MOST_SAMPLES] = {0};
    hs_part *const parts[MOST_SAMPLES] = {&samples[0].part, &samples[1].part};
    hs_status status = HS_OK;

    for (int i = 0; i < count && status == HS_OK; i++)
        status = run_alone(probe, &samples[i], i);
    if (status == HS_OK)
        status = hs_run_parts(probe->fitting, variant, parts, (size_t)count, &probe->runner, probe->err);
    for (int i = 0; i < count; i++) {
        if (status == HS_OK)
            status = compare(probe, &samples[i], variant);
        hs_tensor_list_free(&samples[i].part.outputs);
        hs_match_free(&samples[i].match);
        hs_trial_free(&samples[i].alone);
    }
    return status;
}

/* Padding */

static size_t element_count(const struct probe *probe, const hs_variant *variant)
{
    size_t count = 0;

    for (int i = 0; i < probe->signature->input_count; i++)
        count += hs_shape_count(&hs_variant_describe(variant)->inputs[i].shape);
    return count;
}

/* The listed variant with the fewest elements, though some, of those whose `dim` is at least `size`; or NULL.
 */
static hs_variant *smallest_with(const struct probe *probe, const char *dim, int64_t size)
{
    hs_variant *best = NULL;

    for (hs_variant **each = probe->fitting->listed; *each; each++)
        if (size_in(probe, *each, dim) >= size && element_count(probe, *each) > 0 &&
            (!best || element_count(probe, *each) < element_count(probe, best)))
            best = *each;
    return best;
}

/* Tries the greatest size up to `size` that the model can run on, as a U-Net can only on multiples of its
 * stride. */
static hs_status try_padding(const struct probe *probe, const char *dim, hs_variant *variant, int64_t size)
{
    const int64_t most_steps = 64, least = HS_MAX(size - most_steps, 1);

    take_shapes(probe, variant);
    for (; size >= least; size--) {
        hs_dim_resize(probe->signature, probe->shapes, dim, size);
        if (infer(probe, probe->outputs) == HS_OK)
            return try_on(probe, variant, 1);
        if (probe->err->status != HS_INVALID)
            return probe->err->status;
    }
    return HS_OK;
}

static hs_status probe_dim(const struct probe *probe, const char *dim)
{
    const int64_t given = hs_dim_size(probe->signature, probe->given->tensors, dim);
    hs_variant *fitted = given > 0 ? smallest_with(probe, dim, given + 1) : NULL;
    hs_variant *shortest = smallest_with(probe, dim, 2), *longest = shortest;

    if (fitted)
        return try_padding(probe, dim, fitted, given);
    if (!shortest)
        return HS_OK;
    for (hs_variant *longer; (longer = smallest_with(probe, dim, size_in(probe, longest, dim) + 1));)
        longest = longer;
    /* One short shows what depends on a size being even, and half shows an average the most. */
    HS_TRY(try_padding(probe, dim, shortest, size_in(probe, shortest, dim) - 1));
    return try_padding(probe, dim, longest, size_in(probe, longest, dim) / 2);
}

static hs_status probe_padding(const struct probe *probe, const json_t *dims)
{
    for (hs_variant **each = probe->fitting->listed; *each; each++)
        for (int i = 0; i < probe->signature->output_count; i++)
            HS_TRY(check_static(probe, i, &hs_variant_describe(*each)->outputs[i].shape));
    for (size_t i = 0; i < json_array_size(dims) && !probe->settings->is_off; i++)
        HS_TRY(probe_dim(probe, json_string_value(json_array_get(dims, i))));
    return HS_OK;
}

/* Batching */

/* Each open dim takes its size from the probe's own inputs, else its bound, else `guess`. */
static void guess_shapes(const struct probe *probe, int64_t guess)
{
    for (int i = 0; i < probe->signature->input_count; i++) {
        const hs_port *port = &probe->signature->inputs[i];
        const hs_tensor *given = &probe->given->tensors[i];
        hs_shape *shape = &probe->shapes[i];

        *shape = given->dtype != HS_NO_DTYPE      ? given->shape
                 : port->shape.rank == HS_UNKNOWN ? (hs_shape){0}
                                                  : port->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] == HS_UNKNOWN)
                shape->dims[axis] =
                    hs_dim_size(probe->signature, probe->given->tensors, port->dim_names[axis]);
            if (shape->dims[axis] == HS_UNKNOWN)
                shape->dims[axis] = port->is_bounded ? port->bounds.dims[axis] : guess;
        }
    }
}

/* Leaves the probe's shapes at two rows, and their outputs in `more_outputs`. */
static hs_status choose_batch_shapes(const struct probe *probe, const char *dim, const hs_variant *listed)
{
    static const int64_t guesses[] = {16, 64, 224, 1};

    for (size_t i = 0; i < (listed ? 1 : HS_COUNT_OF(guesses)); i++) {
        if (listed)
            take_shapes(probe, listed);
        else
            guess_shapes(probe, guesses[i]);
        hs_dim_resize(probe->signature, probe->shapes, dim, 2);
        if (infer(probe, probe->more_outputs) == HS_OK)
            return HS_OK;
    }
    return listed ? probe->err->status
                  : hs_error_append(probe->err, "; list some shapes, or give \"inputs\" under \"probe\"");
}

static hs_status find_batch_axis(const struct probe *probe, int output)
{
    const hs_shape *one = &probe->outputs[output], *two = &probe->more_outputs[output];
    hs_shape doubled = *one;

    HS_TRY(check_static(probe, output, one));
    for (int axis = 0; axis < HS_MIN(one->rank, two->rank); axis++) {
        if (one->dims[axis] != two->dims[axis]) {
            probe->fitting->output_batch_axes[output] = axis;
            doubled.dims[axis] *= 2;
            break;
        }
    }
    if (hs_shape_equal(&doubled, two))
        return HS_OK;
    return hs_fail(probe->err, HS_INVALID,
                   "output \"%s\" has shape %s for one row and %s for two, so it does not split into rows",
                   probe->signature->outputs[output].name, hs_shape_text(one).text, hs_shape_text(two).text);
}

static hs_status probe_batching(const struct probe *probe, const char *dim)
{
    hs_variant *listed = smallest_with(probe, dim, 2), *joined = NULL;
    const bool tries = !probe->settings->is_off;

    HS_TRY(choose_batch_shapes(probe, dim, listed ? listed : smallest_with(probe, dim, 1)));
    if (tries && !listed)
        HS_TRY(hs_model_compile_apart(probe->fitting->model, probe->shapes, &joined, probe->err));
    hs_dim_resize(probe->signature, probe->shapes, dim, 1);

    hs_status status = infer(probe, probe->outputs);

    for (int i = 0; i < probe->signature->output_count && status == HS_OK; i++)
        status = find_batch_axis(probe, i);
    if (tries && status == HS_OK)
        status = try_on(probe, listed ? listed : joined, MOST_SAMPLES);
    hs_variant_release(joined);
    return status;
}

static hs_status probe_both(const struct probe *probe, const hs_model_settings *settings)
{
    if (!probe->shapes || !probe->outputs || !probe->more_outputs)
        return hs_out_of_memory(probe->err);
    if (settings->batching.dim && probe_batching(probe, settings->batching.dim) != HS_OK)
        return hs_error_prefix(probe->err, "\"batching\"");
    if (settings->pad.dims && probe_padding(probe, settings->pad.dims) != HS_OK)
        return hs_error_prefix(probe->err, "\"pad\"");
    return HS_OK;
}

hs_status hs_probe(hs_served *served, const hs_tensor_list *given, const hs_runner *runner, hs_error *err)
{
    const hs_signature *signature = served->face.signature;
    struct probe probe = {
        &served->fitting,
        signature,
        &served->settings.probe,
        given,
        *runner,
        .shapes = calloc((size_t)signature->input_count + 1, sizeof(hs_shape)),
        .outputs = calloc((size_t)signature->output_count + 1, sizeof(hs_shape)),
        .more_outputs = calloc((size_t)signature->output_count + 1, sizeof(hs_shape)),
        .err = err,
    };

    probe.runner.seed = 1;

    const hs_status status = probe_both(&probe, &served->settings);

    free(probe.shapes);
    free(probe.outputs);
    free(probe.more_outputs);
    return status;
}
