#include "daemon/model/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/model/batching.h"
#include "daemon/model/premises.h"
#include "daemon/model/synthetic_inputs.h"
#include "daemon/model/tensor_copy.h"

/* The whole numbers from `least` to `most`. */
typedef struct hs_spread {
    int64_t least, most;
} spread;

/* A made-up request, and its answer both ways. */
struct sample {
    hs_run_tensors alone;
    hs_inference joined; /* its match is the variant that it runs on alone */
};

static void free_sample(struct sample *sample)
{
    hs_inference_free(&sample->joined);
    hs_run_tensors_free(&sample->alone);
}

/* Whether it is the values that the model would not take, and nothing has gone wrong. */
static bool is_refusal(const hs_probe *probe, hs_status status)
{
    return status == HS_INVALID ||
           (status == HS_CANCELLED && !(probe->runner.cancel && *probe->runner.cancel));
}

/* Making up requests */

static void fill(const hs_tensor *tensor, spread values, unsigned short seed[3])
{
    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count; i++)
        hs_store_real(tensor->dtype, tensor->data, i,
                      (double)values.least + floor(erand48(seed) * (double)(values.most - values.least + 1)));
}

static bool makes_up_integers(const hs_probe *probe, int index)
{
    const hs_served_port *port = &probe->selector->signature->inputs[index];

    return probe->given->tensors[index].dtype == HS_NO_DTYPE && !hs_dtype_is_float(port->dtype) &&
           !port->categories;
}

static void make_input(const hs_probe *probe, const hs_tensor *tensor, int index, int number)
{
    const int batch_axis = probe->selector->inputs[index].batch_axis;
    hs_tensor pattern = probe->given->tensors[index];
    /* Requests are joined only if they agree on the inputs that have no batch axis. */
    unsigned short seed[3] = {1, (unsigned short)index, batch_axis < 0 ? 0 : (unsigned short)(7919 * number)};

    if (pattern.dtype != HS_NO_DTYPE) {
        /* Each sample has a row of its own from the file, if there are enough. */
        if (batch_axis == 0 && number > 0 && number < pattern.shape.dims[0])
            pattern = hs_tensor_row(&pattern, (size_t)number);
        hs_tile(tensor, &pattern);
    } else if (!makes_up_integers(probe, index)) {
        hs_fill_synthetic(tensor, &probe->selector->signature->file->inputs[index], seed);
    } else {
        fill(tensor, probe->spreads[index], seed);
    }
}

static void make_inputs(const hs_probe *probe, const struct sample *sample, int number)
{
    for (int i = 0; i < sample->alone.inputs.count; i++)
        make_input(probe, &sample->alone.inputs.tensors[i], i, number);
}

static hs_status run_alone(const hs_probe *probe, struct sample *sample, hs_error *err)
{
    return hs_runner_run(&probe->runner, sample->joined.match.variant, &sample->alone.inputs,
                         &sample->alone.outputs, err);
}

static hs_status try_spreads(const hs_probe *probe, struct sample *sample, bool *out_runs, hs_error *err)
{
    make_inputs(probe, sample, 0);

    const hs_status status = run_alone(probe, sample, err);

    *out_runs = status == HS_OK;
    return is_refusal(probe, status) ? HS_OK : status;
}

/* An input that refuses large values is an index, and gets as many as it takes. Any other is a pixel if it is
 * narrow, and most likely a mask or a count if it is not. */
static hs_status widen_spread(const hs_probe *probe, struct sample *sample, int index, hs_error *err)
{
    static const spread narrower[] = {{0, 999}, {0, 99}, {0, 7}, {0, 1}, {1, 2}};
    const hs_dtype dtype = sample->alone.inputs.tensors[index].dtype;
    const int64_t most = (int64_t)HS_MIN(hs_dtype_most(dtype), INT32_MAX);
    const spread before = probe->spreads[index];
    bool runs;

    probe->spreads[index] = (spread){.least = dtype == HS_BOOL ? 0 : most / 8, .most = most};
    HS_TRY(try_spreads(probe, sample, &runs, err));
    if (runs && most < INT32_MAX)
        return HS_OK;
    for (size_t i = runs ? HS_COUNT_OF(narrower) - 2 : 0; i < HS_COUNT_OF(narrower); i++) {
        probe->spreads[index] = (spread){.least = narrower[i].least, .most = HS_MIN(narrower[i].most, most)};
        HS_TRY(try_spreads(probe, sample, &runs, err));
        if (runs)
            return HS_OK;
    }
    probe->spreads[index] = before;
    return HS_OK;
}

/* Starts from ones, or else zeros, and then varies each input as far as the model lets it. */
static hs_status find_spreads(hs_probe *probe, struct sample *sample, hs_error *err)
{
    const int count = sample->alone.inputs.count;
    bool runs = false, has_integers = false;

    probe->spreads = calloc((size_t)count + 1, sizeof *probe->spreads);
    if (!probe->spreads)
        return hs_out_of_memory(err);
    for (int i = 0; i < count; i++)
        has_integers |= makes_up_integers(probe, i);
    for (int64_t value = 1; has_integers && !runs && value >= 0; value--) {
        for (int i = 0; i < count; i++)
            probe->spreads[i] = (spread){.least = value, .most = value};
        HS_TRY(try_spreads(probe, sample, &runs, err));
    }
    for (int i = 0; runs && i < count; i++)
        if (makes_up_integers(probe, i))
            HS_TRY(widen_spread(probe, sample, i, err));
    return HS_OK;
}

static hs_status start_sample(hs_probe *probe, struct sample *sample, const hs_shape *shapes, int number,
                              hs_error *err)
{
    const hs_served_signature *signature = probe->selector->signature;
    hs_tensor_list *inputs = &sample->alone.inputs;

    probe->runner.seed = 1;
    sample->joined.inputs = inputs;
    HS_TRY(hs_run_tensors_init(&sample->alone, probe->selector->compiler->model, err));
    for (int i = 0; i < signature->input_count; i++) {
        inputs->tensors[i] = (hs_tensor){.dtype = signature->inputs[i].dtype, .shape = shapes[i]};
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
    }
    HS_TRY(hs_compiler_compile_apart(probe->selector->compiler, shapes, probe->runner.cancel,
                                     &sample->joined.match.variant, err));
    if (!probe->spreads)
        HS_TRY(find_spreads(probe, sample, err));
    make_inputs(probe, sample, number);
    return HS_OK;
}

/* Comparing */

/* The root mean square, as a part of the greatest magnitude that is expected. The peaks of rounding noise are
 * a few times that. A higher peak counts instead, so that a few wrong elements cannot hide among many right
 * ones. A huge value that is the same in both is a mask's filler, and says nothing of the rest. */
static double difference(const hs_tensor *expected, const hs_tensor *found)
{
    const size_t count = hs_shape_count(&expected->shape);
    const double highest_crest = 5, least_filler = 9000;
    double peak = 0, squares = 0, magnitude = 0;

    for (size_t i = 0; i < count; i++) {
        const double a = hs_load_real(expected->dtype, expected->data, i),
                     b = hs_load_real(found->dtype, found->data, i);

        if (isfinite(a) && isfinite(b)) {
            peak = fmax(peak, fabs(a - b));
            squares += (a - b) * (a - b);
            magnitude = a == b && fabs(a) >= least_filler ? magnitude : fmax(magnitude, fabs(a));
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return INFINITY;
        }
    }
    return peak > 0 ? fmax(sqrt(squares / (double)count), peak / highest_crest) / magnitude : 0;
}

static hs_status compare(const hs_probe *probe, const struct sample *sample, const hs_variant *variant,
                         hs_error *err)
{
    for (int i = 0; i < sample->alone.outputs.count; i++) {
        const double measured =
            difference(&sample->alone.outputs.tensors[i], &sample->joined.outputs.tensors[i]);

        if (measured <= probe->settings->tolerance)
            continue;
        hs_error_set(
            err, HS_UNSUPPORTED,
            "for %.300s run as %.300s, the probe measured a difference in output \"%s\" of %.3g of its "
            "greatest magnitude, and the tolerance is %g",
            hs_variant_describe(sample->joined.match.variant)->name, hs_variant_describe(variant)->name,
            probe->selector->signature->outputs[i].name, measured, probe->settings->tolerance);
        return isinf(measured)
                   ? HS_UNSUPPORTED
                   : hs_error_append(err, ". If that is only rounding, as in a quantised model, raise "
                                          "\"tolerance\" under \"probe\"");
    }
    return HS_OK;
}

/* Runs the samples alone and then together. */
static hs_status try_together(const hs_probe *probe, struct sample *samples, size_t count,
                              hs_variant *variant, hs_error *err)
{
    hs_inference *const inferences[] = {&samples[0].joined, &samples[count - 1].joined};

    for (size_t i = 0; i < count; i++)
        HS_TRY(run_alone(probe, &samples[i], err));
    if (hs_run_batch(probe->selector, variant, inferences, count, &probe->runner, err) != HS_OK) {
        err->status = err->status == HS_INVALID ? HS_UNSUPPORTED : err->status;
        return hs_error_prefix(err, "the probe's request ran alone, but not as %.300s",
                               hs_variant_describe(variant)->name);
    }
    for (size_t i = 0; i < count; i++)
        HS_TRY(compare(probe, &samples[i], variant, err));
    return HS_OK;
}

/* Padding */

/* A request that broke a premise would not be padded, and so would show nothing. */
static void meet_premises(const hs_probe *probe, const struct sample *sample, const hs_match *padded)
{
    unsigned short seed[3] = {1, 2, 3};

    for (int i = 0; i < sample->alone.inputs.count; i++) {
        const hs_tensor *tensor = &sample->alone.inputs.tensors[i],
                        *filler = &probe->selector->pad_values.tensors[i];
        const hs_premise *premise = &padded->premises[i];
        const double hidden = hs_load_real(filler->dtype, filler->data, 0);
        const bool is_index = probe->spreads[i].most > 1 && hs_dtype_size(tensor->dtype) >= sizeof(int32_t);

        if (premise->has_range)
            fill(tensor, (spread){.least = HS_MAX(premise->least, premise->most - 1), .most = premise->most},
                 seed);
        if (premise->is_mask && !is_index && (hidden == 0 || hidden == 1))
            fill(tensor, (spread){.least = 0, .most = 1}, seed);
        if (premise->is_mask && !hs_input_meets_premise(probe->selector, padded, tensor, i))
            fill(tensor, (spread){.least = hidden == 0, .most = hidden == 0}, seed);
    }
}

hs_status hs_probe_padding(hs_probe *probe, const hs_shape *shapes, const hs_match *padded, hs_error *err)
{
    struct sample sample = {0};

    if (probe->settings->is_off)
        return HS_OK;

    hs_status status = start_sample(probe, &sample, shapes, 0, err);

    if (status == HS_OK) {
        meet_premises(probe, &sample, padded);
        status = try_together(probe, &sample, 1, padded->variant, err);
    }
    free_sample(&sample);
    return is_refusal(probe, status) ? HS_OK : status;
}

/* Batching */

/* Other integers, and floats that would swamp any sum or scale that the rows shared. */
static void make_unruly(const hs_probe *probe, const struct sample *sample, double factor)
{
    make_inputs(probe, sample, isnan(factor) ? 2 : 3);
    for (int i = 0; i < sample->alone.inputs.count; i++) {
        const hs_tensor *tensor = &sample->alone.inputs.tensors[i];
        const bool is_own = probe->selector->inputs[i].batch_axis >= 0 && hs_dtype_is_float(tensor->dtype);

        for (size_t at = 0, count = is_own ? hs_shape_count(&tensor->shape) : 0; at < count; at++)
            hs_store_real(tensor->dtype, tensor->data, at,
                          hs_load_real(tensor->dtype, tensor->data, at) * factor);
    }
}

/* `watched` has its answer from beside an ordinary neighbour, which is put aside in `before`. */
static hs_status try_neighbours(const hs_probe *probe, struct sample *samples, int watched,
                                hs_variant *variant, const hs_tensor_list *before, hs_error *err)
{
    static const double factors[] = {1e30, NAN};
    hs_inference *const inferences[] = {&samples[0].joined, &samples[1].joined};

    for (size_t i = 0; i < HS_COUNT_OF(factors); i++) {
        make_unruly(probe, &samples[!watched], factors[i]);

        const hs_status status = hs_run_batch(probe->selector, variant, inferences, 2, &probe->runner, err);

        if (status != HS_OK && !is_refusal(probe, status))
            return status;
        for (int o = 0; status == HS_OK && o < before->count; o++) {
            const size_t bytes = hs_tensor_bytes(&before->tensors[o]);

            if (bytes > 0 &&
                memcmp(before->tensors[o].data, inferences[watched]->outputs.tensors[o].data, bytes) != 0)
                return hs_fail(err, HS_UNSUPPORTED,
                               "on %.300s, the probe saw a row of output \"%s\" change with another row",
                               hs_variant_describe(variant)->name,
                               probe->selector->signature->outputs[o].name);
        }
    }
    make_inputs(probe, &samples[!watched], !watched);
    return HS_OK;
}

hs_status hs_probe_batching(hs_probe *probe, const hs_shape *one_row, hs_variant *joined, hs_error *err)
{
    struct sample samples[2] = {0};
    hs_tensor_list before[2] = {0};
    hs_status status = HS_OK;

    for (int i = 0; i < 2 && status == HS_OK; i++)
        status = start_sample(probe, &samples[i], one_row, i, err);
    if (status == HS_OK)
        status = try_together(probe, samples, 2, joined, err);
    for (int i = 0; i < 2; i++) {
        before[i] = samples[i].joined.outputs;
        samples[i].joined.outputs = (hs_tensor_list){0};
    }
    for (int i = 0; i < 2 && status == HS_OK; i++)
        status = try_neighbours(probe, samples, i, joined, &before[i], err);
    for (int i = 0; i < 2; i++) {
        hs_tensor_list_free(&before[i]);
        free_sample(&samples[i]);
    }
    return is_refusal(probe, status) ? HS_OK : status;
}

void hs_probe_free(hs_probe *probe)
{
    free(probe->spreads);
    probe->spreads = NULL;
}
