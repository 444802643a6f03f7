#include "engine/ops/suppress.h"

#include <math.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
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

typedef struct box {
    float low[2], high[2];
} box;

static box read_box(const float *given, bool centred)
{
    box result;

    for (int i = 0; i < 2; i++) {
        result.low[i] = centred ? given[i] - given[2 + i] / 2 : HS_MIN(given[i], given[2 + i]);
        result.high[i] = centred ? given[i] + given[2 + i] / 2 : HS_MAX(given[i], given[2 + i]);
    }
    return result;
}

static float area(const box *of)
{
    return (of->high[0] - of->low[0]) * (of->high[1] - of->low[1]);
}

static bool overlaps_any(const box *candidate, const box *kept, size_t count, float limit)
{
    for (const box *other = kept; other < kept + count; other++) {
        const float height =
            HS_MIN(candidate->high[0], other->high[0]) - HS_MAX(candidate->low[0], other->low[0]);
        const float width =
            HS_MIN(candidate->high[1], other->high[1]) - HS_MAX(candidate->low[1], other->low[1]);
        const float shared = height * width;

        if (HS_MIN(height, width) > 0 && shared / (area(candidate) + area(other) - shared) > limit)
            return true;
    }
    return false;
}

/* Candidates wait in a heap, since few of them are usually looked at. */

/* Greater for a better candidate. Its low half, inverted, is the index. */
static uint64_t rank_of(float score, size_t index)
{
    const uint32_t sign = UINT32_C(1) << 31;
    uint32_t bits;

    score += 0.0f; /* -0 ties with 0 */
    memcpy(&bits, &score, sizeof bits);
    bits = isnan(score) ? 0 : bits & sign ? ~bits : bits | sign;
    return (uint64_t)bits << 32 | (uint32_t)~index;
}

static void sift_down(uint64_t *heap, size_t count, size_t at)
{
    const uint64_t moved = heap[at];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] < moved)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static size_t heap_candidates(const hs_call *call, const float *scores, size_t count, uint64_t *heap)
{
    const float *threshold = hs_optional_data(call, THRESHOLD_INPUT);
    size_t waiting = 0;

    for (size_t i = 0; i < count && hs_goes_on(call, i); i++)
        if (!threshold || scores[i] > *threshold)
            heap[waiting++] = rank_of(scores[i], i);
    for (size_t at = waiting / 2; at-- > 0 && hs_goes_on(call, at);)
        sift_down(heap, waiting, at);
    return waiting;
}

/* The op */

static size_t scratch_each(const hs_call *call)
{
    return hs_round_up((size_t)call->in[SCORES_INPUT].shape.dims[2] * sizeof(uint64_t) +
                           (size_t)call->out[0].shape.dims[2] * sizeof(box),
                       HS_CACHE_LINE);
}

static size_t suppress_scratch(const hs_call *call)
{
    return scratch_each(call) * (size_t)call->team.threads;
}

static float overlap_limit(const hs_call *call)
{
    return hs_has_input(call, OVERLAP_INPUT) ? *(const float *)call->in[OVERLAP_INPUT].data : 0;
}

static void suppress_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *scores = &call->in[SCORES_INPUT];
    const bool centred = ((const hs_suppress_attrs *)call->attrs)->centred;
    const size_t classes = (size_t)scores->shape.dims[1], count = (size_t)scores->shape.dims[2],
                 most = (size_t)call->out[0].shape.dims[2];
    uint64_t *heap = (uint64_t *)((char *)call->scratch + (size_t)thread * scratch_each(call));
    box *kept = (box *)(heap + count);

    for (size_t list = begin; list < end; list++) {
        const float *boxes = (const float *)call->in[BOXES_INPUT].data + list / classes * count * 4;
        int64_t *chosen = (int64_t *)call->out[0].data + list * most;
        size_t waiting = heap_candidates(call, (const float *)scores->data + list * count, count, heap);
        size_t found = 0;

        while (waiting > 0 && found < most && !hs_team_cancelled(&call->team)) {
            const size_t index = (uint32_t)~heap[0];

            heap[0] = heap[--waiting];
            sift_down(heap, waiting, 0);
            kept[found] = read_box(boxes + 4 * index, centred);
            if (!overlaps_any(&kept[found], kept, found, overlap_limit(call)))
                chosen[found++] = (int64_t)index;
        }
        while (found < most)
            chosen[found++] = -1;
    }
}

static double suppress_terms(const hs_call *call)
{
    return (double)call->in[SCORES_INPUT].shape.dims[2];
}

static hs_status suppress_run(const hs_call *call, hs_error *err)
{
    const float limit = overlap_limit(call);

    if (!(limit >= 0 && limit <= 1))
        return hs_fail(err, HS_INVALID, "the overlap threshold is %g; it must be from 0 to 1", limit);
    return hs_run_items(call, hs_span(&call->out[0].shape, 0, 2), suppress_terms(call), suppress_range);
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

/* Gives [batch, classes, most]: the boxes that are kept, and then -1. */
static const hs_op suppress = {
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
    hs_value *kept = hs_emit_list(b, &suppress, attrs, inputs, HS_SUPPRESS_INPUTS);
    hs_value *marks = hs_emit_with_number(b, HS_GREATER_OR_EQUAL, kept, 0);
    hs_value *places =
        hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, hs_emit(b, &hs_op_nonzero, NULL, marks));
    hs_value *boxes = hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){0}, kept, places);
    hs_value *lists = hs_emit(b, &hs_op_gather, &columns, places, hs_emit_ints(b, (int64_t[]){0, 1}, 2));

    return hs_emit(b, &hs_op_concat, &columns, lists,
                   hs_emit(b, &hs_op_unsqueeze, NULL, boxes, hs_emit_ints(b, &columns.axis, 1)));
}
