#include "engine/ops/forest.h"

#include <math.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ops/axes.h"

size_t hs_forest_bytes(const hs_forest_sizes *count)
{
    return hs_round_up(sizeof *count + (count->targets + count->marks) * sizeof(double) +
                           count->ballots * sizeof(hs_ballot) + count->slots * sizeof(hs_slot) +
                           count->trees * sizeof(hs_root) + count->splits * sizeof(hs_split) +
                           (count->words + count->bit_words) * sizeof(uint32_t),
                       sizeof(uint64_t));
}

hs_forest hs_forest_open(void *data)
{
    hs_forest_sizes *count = data;
    hs_forest forest = {.count = *count, .bases = (double *)(count + 1)};

    forest.marks = forest.bases + count->targets;
    forest.ballots = (hs_ballot *)(forest.marks + count->marks);
    forest.slots = (hs_slot *)(forest.ballots + count->ballots);
    forest.roots = (hs_root *)(forest.slots + count->slots);
    forest.splits = (hs_split *)(forest.roots + count->trees);
    forest.words = (uint32_t *)(forest.splits + count->splits);
    forest.bits = forest.words + count->words;
    return forest;
}

/* Keys */

uint32_t hs_key_of_float(float x)
{
    const uint32_t sign = UINT32_C(1) << 31;
    uint32_t bits;

    memcpy(&bits, &x, sizeof bits);

    const uint32_t negates = -(bits >> 31);

    return sign + (((bits & ~sign) ^ negates) - negates);
}

/* The index of the slot's last mark that is at most x, or else 0. */
static uint32_t find_mark(const hs_forest *forest, const hs_slot *slot, double x)
{
    const double *marks = forest->marks + slot->first;
    uint32_t at = 0;

    for (uint32_t left = slot->count; left > 1; left -= left / 2)
        at += marks[at + left / 2] <= x ? left / 2 : 0;
    return at;
}

uint32_t hs_key_of_double(const hs_forest *forest, const hs_slot *slot, double x)
{
    const uint32_t at = find_mark(forest, slot, x);
    const double mark = forest->marks[slot->first + at];

    return 1 + 2 * at + (x >= mark) + (x > mark);
}

uint32_t hs_key_of_category(const hs_forest *forest, const hs_slot *slot, double x)
{
    const uint32_t at = find_mark(forest, slot, x);

    return forest->marks[slot->first + at] == x ? HS_KEY_OF_FIRST_CATEGORY + at : HS_KEY_OF_OTHER_CATEGORY;
}

void hs_forest_keys(const hs_forest *forest, const hs_tensor *x, size_t row, size_t count, uint32_t *keys)
{
    const size_t width = (size_t)x->shape.dims[1];

    memset(keys, 0, HS_FOREST_LANES * sizeof *keys);
    for (const hs_slot *slot = forest->slots + 1; slot < forest->slots + forest->count.slots; slot++) {
        const uint32_t key_of_nan = slot->kind == HS_SLOT_NAN_HIGH ? UINT32_MAX : HS_KEY_OF_NAN_CATEGORY;
        const size_t first = row * width + slot->feature;

        keys += HS_FOREST_LANES;
        if (x->dtype == HS_F32 && slot->kind != HS_SLOT_CATEGORY) {
            for (size_t lane = 0; lane < count; lane++) {
                const float value = ((const float *)x->data)[first + lane * width];
                const uint32_t key = hs_key_of_float(value), is_nan = -(uint32_t)(value != value);

                keys[lane] = (key & ~is_nan) | (key_of_nan & is_nan);
            }
            continue;
        }
        for (size_t lane = 0; lane < count; lane++) {
            const double value = hs_load_real(x->dtype, x->data, first + lane * width);

            keys[lane] = isnan(value)                     ? key_of_nan
                         : slot->kind == HS_SLOT_CATEGORY ? hs_key_of_category(forest, slot, value)
                                                          : hs_key_of_double(forest, slot, value);
        }
    }
}

void hs_forest_finish(const hs_forest *forest, const double *totals, const hs_tensor *y, size_t row)
{
    const hs_forest_sizes *count = &forest->count;
    const double divisor = count->aggregate == HS_AGGREGATE_AVERAGE ? (double)HS_MAX(count->trees, 1) : 1;

    for (size_t i = 0; i < count->targets; i++)
        hs_store_real(y->dtype, y->data, row * count->targets + i, totals[i] / divisor + forest->bases[i]);
}

/* The op */

static hs_status gives_scores(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = ((const hs_forest_attrs *)call->attrs)->result;
    return HS_OK;
}

static hs_status forest_infer(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].shape =
        (hs_shape){2, {call->in[0].shape.dims[0], ((const hs_forest_attrs *)call->attrs)->targets}};
    return HS_OK;
}

/* A row's totals, and then its keys. */
static size_t scratch_of_thread(const hs_forest_attrs *attrs)
{
    return (size_t)(attrs->targets + 1) * sizeof(double) +
           (size_t)attrs->slots * HS_FOREST_LANES * sizeof(uint32_t);
}

static size_t forest_scratch(const hs_call *call)
{
    return (size_t)call->team.threads * scratch_of_thread(call->attrs);
}

static const hs_ballot *walk(const hs_forest *forest, const hs_root *root, const uint32_t *keys)
{
    const uint32_t *node = forest->words + root->place;

    while (node[HS_SLOT_WORD]) {
        const uint32_t key = keys[node[HS_SLOT_WORD]], bit = node[HS_BOUND_WORD] + key;
        const bool is_set = node[HS_SLOT_WORD] / HS_FOREST_LANES >= forest->count.first_category_slot;

        node = forest->words + node[HS_CHILD_WORD] +
               (is_set ? forest->bits[bit / 32] >> bit % 32 & 1 : key > node[HS_BOUND_WORD]);
    }
    return forest->ballots + node[HS_BOUND_WORD];
}

void hs_forest_add_tree(const hs_forest *forest, const hs_root *root, const uint32_t *keys, double *totals)
{
    const hs_aggregate aggregate = forest->count.aggregate;
    const hs_ballot *ballot = walk(forest, root, keys);

    do {
        double *total = &totals[ballot->target];

        *total = aggregate == HS_AGGREGATE_MIN   ? fmin(*total, ballot->weight)
                 : aggregate == HS_AGGREGATE_MAX ? fmax(*total, ballot->weight)
                                                 : *total + ballot->weight;
    } while (!ballot++->is_last);
}

static void forest_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_forest_attrs *attrs = call->attrs;
    const hs_forest forest = hs_forest_open(call->in[1].data);
    double *totals = (double *)((char *)call->scratch + (size_t)thread * scratch_of_thread(attrs));
    uint32_t *keys = (uint32_t *)(totals + attrs->targets + 1);

    for (size_t row = begin; row < end; row++) {
        hs_forest_keys(&forest, &call->in[0], row, 1, keys);
        for (size_t i = 0; i <= forest.count.targets; i++)
            totals[i] = attrs->adds ? 0 : NAN;
        for (size_t tree = 0; tree < forest.count.trees && !hs_team_cancelled(&call->team); tree++)
            hs_forest_add_tree(&forest, &forest.roots[tree], keys, totals);
        for (size_t i = 0; !attrs->adds && i < forest.count.targets; i++)
            totals[i] = isnan(totals[i]) ? 0 : totals[i];
        hs_forest_finish(&forest, totals, &call->out[0], row);
    }
}

static double forest_terms(const hs_call *call)
{
    const hs_forest_attrs *attrs = call->attrs;

    return 1 + (double)(attrs->most_steps + attrs->slots) / (double)attrs->targets;
}

static hs_status forest_run(const hs_call *call, hs_error *err)
{
    const hs_shape *shape = &call->out[0].shape;

    (void)err;
    return hs_run_items(call, (size_t)shape->dims[0], forest_terms(call) * (double)shape->dims[1],
                        forest_range);
}

const hs_op hs_op_forest = {
    .name = "Trees",
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)},
    .dtypes = HS_BIT(HS_F32) | HS_BIT(HS_F64),
    .result_dtypes = gives_scores,
    HS_ATTRS(hs_forest_attrs,
             {"result", HS_ATTR_CHOICE, offsetof(hs_forest_attrs, result), hs_dtype_choice_name},
             HS_ATTR(INT, hs_forest_attrs, targets), HS_ATTR(INT, hs_forest_attrs, slots),
             HS_ATTR(INT, hs_forest_attrs, most_steps), HS_ATTR(INT, hs_forest_attrs, least_steps),
             HS_ATTR(FLAG, hs_forest_attrs, adds)),
    .infer = forest_infer,
    .run = forest_run,
    .scratch_bytes = forest_scratch,
    .terms_per_element = forest_terms,
};
