#include "engine/ops/suppress.h"

#include <math.h>

#include "engine/base/block.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/order.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

enum {
    BOXES_INPUT,
    SCORES_INPUT,
    MOST_INPUT,
    OVERLAP_INPUT,
    THRESHOLD_INPUT
};

/* Boxes. The arithmetic is in floats, so that an overlap right at the limit is judged as ONNX Runtime does.
 */

static hs_box read_box(const float *given, bool centred)
{
    hs_box box;

    for (int i = 0; i < 2; i++) {
        box.low[i] = centred ? given[i] - given[2 + i] / 2 : HS_MIN(given[i], given[2 + i]);
        box.high[i] = centred ? given[i] + given[2 + i] / 2 : HS_MAX(given[i], given[2 + i]);
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

static bool overlaps_any(const hs_box *box, const hs_box_group *kept, size_t count, float limit)
{
    for (size_t i = 0; i < count; i++) {
        const hs_box_group *group = &kept[i / HS_GROUP_BOXES];
        const size_t at = i % HS_GROUP_BOXES;
        float sides[2];

        for (int k = 0; k < 2; k++)
            sides[k] = HS_MIN(box->high[k], group->high[k][at]) - HS_MAX(box->low[k], group->low[k][at]);

        const float shared = sides[0] * sides[1];

        if (HS_MIN(sides[0], sides[1]) > 0 && shared / (box->area + group->area[at] - shared) > limit)
            return true;
    }
    return false;
}

static void keep(hs_box_group *kept, size_t index, const hs_box *box)
{
    hs_box_group *group = &kept[index / HS_GROUP_BOXES];
    const size_t at = index % HS_GROUP_BOXES;

    if (at == 0)
        *group = (hs_box_group){0};
    for (int k = 0; k < 2; k++) {
        group->low[k][at] = box->low[k];
        group->high[k][at] = box->high[k];
    }
    group->area[at] = box->area;
}

/* A better score has a lower key. */
static size_t enter_candidates(const hs_call *call, size_t start, size_t count, hs_entry *out)
{
    const uint64_t worst = UINT64_MAX;
    const float *threshold = hs_optional_data(call, THRESHOLD_INPUT), bar = threshold ? *threshold : 0;
    const float *scores = (const float *)call->in[SCORES_INPUT].data + start;
    size_t found = 0;

    for (size_t i = 0; i < count && hs_goes_on(call, i); i++) {
        out[found].index = i;
        found += !threshold | (scores[i] > bar);
    }
    for (size_t i = 0; i < found && hs_goes_on(call, i); i++) {
        const float score = scores[out[i].index];

        out[i].key = isnan(score) ? worst : ~hs_float_key(score);
    }
    return found;
}

/* The op */

static size_t kept_bytes(const hs_call *call)
{
    return hs_divide_up((size_t)call->out[0].shape.dims[2], HS_GROUP_BOXES) * sizeof(hs_box_group);
}

static size_t scratch_each(const hs_call *call)
{
    return kept_bytes(call) +
           hs_round_up(2 * (size_t)call->in[SCORES_INPUT].shape.dims[2] * sizeof(hs_entry), HS_CACHE_LINE);
}

static size_t suppress_scratch(const hs_call *call)
{
    return scratch_each(call) * (hs_span(&call->out[0].shape, 0, 2) > 1 ? (size_t)call->team.threads : 1);
}

typedef struct job {
    const hs_call *call;
    hs_overlap_fn *overlaps_any;
    float limit;
} job;

static void suppress_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *j = context;
    const hs_call *call = j->call;
    const int64_t *dims = call->in[SCORES_INPUT].shape.dims;
    const bool centred = ((const hs_suppress_attrs *)call->attrs)->centred;
    const size_t classes = (size_t)dims[1], count = (size_t)dims[2],
                 most = (size_t)call->out[0].shape.dims[2];
    hs_box_group *kept = (hs_box_group *)((char *)call->scratch + (size_t)thread * scratch_each(call));
    hs_entry *entries = (hs_entry *)((char *)kept + kept_bytes(call));

    for (size_t list = begin; list < end; list++) {
        const float *boxes = (const float *)call->in[BOXES_INPUT].data + list / classes * count * 4;
        int64_t *chosen = (int64_t *)call->out[0].data + list * most;
        const size_t waiting = enter_candidates(call, list * count, count, entries);
        size_t found = 0, sorted = 0;

        for (size_t i = 0; i < waiting && found < most && !hs_team_cancelled(&call->team); i++) {
            /* Few are usually looked at, so they are sorted as they are needed. */
            if (i == sorted)
                sorted +=
                    hs_sort_least(&call->team, entries + i, entries + count, waiting - i, 2 * (most + i));

            const hs_box box = read_box(boxes + 4 * entries[i].index, centred);

            if (!j->overlaps_any(&box, kept, found, j->limit)) {
                keep(kept, found, &box);
                chosen[found++] = (int64_t)entries[i].index;
            }
        }
        while (found < most)
            chosen[found++] = -1;
    }
}

static double suppress_terms(const hs_call *call)
{
    return (double)call->in[SCORES_INPUT].shape.dims[2];
}

hs_status hs_suppress(const hs_call *call, hs_overlap_fn *overlaps, hs_error *err)
{
    const float *given = hs_optional_data(call, OVERLAP_INPUT);
    const job j = {.call = call, .overlaps_any = overlaps, .limit = given ? *given : 0};

    if (!(j.limit >= 0 && j.limit <= 1))
        return hs_fail(err, HS_INVALID, "the overlap threshold is %g; it must be from 0 to 1", j.limit);
    hs_parallel_for(&call->team, hs_span(&call->out[0].shape, 0, 2), 10 * suppress_terms(call),
                    suppress_range, &j);
    return HS_OK;
}

static hs_status suppress_run(const hs_call *call, hs_error *err)
{
    return hs_suppress(call, overlaps_any, err);
}

static hs_status suppress_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *boxes = &call->in[BOXES_INPUT].shape, *scores = &call->in[SCORES_INPUT].shape;

    if (scores->rank != 3 || !hs_shape_equal(boxes, &(hs_shape){3, {scores->dims[0], scores->dims[2], 4}}))
        return hs_fail(
            err, HS_INVALID,
            "the boxes have shape %s and the scores %s; they must be [batch,n,4] and [batch,classes,n]",
            hs_shape_text(boxes).text, hs_shape_text(scores).text);
    if (scores->dims[2] > UINT32_MAX)
        return hs_fail(err, HS_TOO_LARGE, "there are 2^32 boxes or more");
    for (int i = MOST_INPUT; i < call->input_count; i++)
        if (hs_has_input(call, i) && hs_shape_count(&call->in[i].shape) != 1)
            return hs_fail(err, HS_INVALID, "input %d has shape %s; it must be one number", i,
                           hs_shape_text(&call->in[i].shape).text);

    const int64_t most = hs_has_input(call, MOST_INPUT)
                             ? hs_load_int(call->in[MOST_INPUT].dtype, call->in[MOST_INPUT].data, 0)
                             : 0;

    call->out[0].shape = *scores;
    call->out[0].shape.dims[2] = HS_MIN(HS_MAX(most, 0), scores->dims[2]);
    return HS_OK;
}

const hs_op hs_op_suppress = {
    .name = "Suppress",
    .inputs = {.min = 2,
               .max = HS_SUPPRESS_INPUTS,
               .indexes = HS_BIT(MOST_INPUT),
               .shape_tensors = HS_BIT(MOST_INPUT)},
    .dtypes = HS_BIT(HS_F32),
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_suppress_attrs, HS_ATTR(FLAG, hs_suppress_attrs, centred)),
    .infer = suppress_infer,
    .run = suppress_run,
    .scratch_bytes = suppress_scratch,
    .terms_per_element = suppress_terms,
};

hs_value *hs_emit_suppress(hs_builder *b, const hs_suppress_attrs *attrs,
                           hs_value *const inputs[HS_SUPPRESS_INPUTS])
{
    const hs_axis_attrs columns = {1};
    hs_value *kept = hs_emit_list(b, &hs_op_suppress, attrs, inputs, HS_SUPPRESS_INPUTS);
    hs_value *marks = hs_emit_with_number(b, HS_GREATER_OR_EQUAL, kept, 0);
    hs_value *places =
        hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, hs_emit(b, &hs_op_nonzero, NULL, marks));
    hs_value *boxes = hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){0}, kept, places);
    hs_value *lists = hs_emit(b, &hs_op_gather, &columns, places, hs_emit_ints(b, (int64_t[]){0, 1}, 2));

    return hs_emit(b, &hs_op_concat, &columns, lists,
                   hs_emit(b, &hs_op_unsqueeze, NULL, boxes, hs_emit_ints(b, &columns.axis, 1)));
}
