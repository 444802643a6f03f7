#include "engine/ops/sort.h"

#include <inttypes.h>

#include "engine/base/block.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/move.h"
#include "engine/ops/order.h"

enum {
    BLOCK = 4096, /* elements between polls */
    GROUP = 16    /* elements that are passed over together */
};

/* Entries for the first `count` elements of a fiber. Returns false if the run is cancelled. */
static bool enter(const hs_call *call, size_t start, size_t stride, size_t count, uint64_t flip,
                  hs_entry *out)
{
    for (size_t at = 0; at < count && !hs_team_cancelled(&call->team); at += BLOCK)
        hs_make_entries(&call->in[0], start, stride, at, HS_MIN(count - at, BLOCK), flip, out + at);
    return !hs_team_cancelled(&call->team);
}

/* TopK */

static hs_status top_k_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_along_axis(call, err));
    if (hs_shape_count(&call->in[1].shape) != 1)
        return hs_fail(err, HS_INVALID, "k must be one number");

    const int64_t k = hs_load_int(call->in[1].dtype, call->in[1].data, 0);
    int64_t *length = &call->out[0].shape.dims[hs_call_axis(call)];

    if (k < 0 || k > *length)
        return hs_fail(err, HS_INVALID, "k is %" PRId64 ", but the axis has %" PRId64 " elements", k,
                       *length);
    *length = k;
    call->out[1].shape = call->out[0].shape;
    return HS_OK;
}

/* Candidates gather until their room is full. The best k of them then stay, and the last of those is the bar
 * that later elements must beat. */
static size_t top_k_room(const hs_call *call)
{
    const int axis = hs_call_axis(call);

    return HS_MIN(3 * (size_t)call->out[0].shape.dims[axis] + GROUP, (size_t)call->in[0].shape.dims[axis]);
}

static size_t top_k_each(const hs_call *call)
{
    return hs_round_up(2 * top_k_room(call) * sizeof(hs_entry), HS_CACHE_LINE);
}

static size_t top_k_scratch(const hs_call *call)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    return (fibers.outer * fibers.inner > 1 ? (size_t)call->team.threads : 1) * top_k_each(call);
}

/* Whether any of a group, times `sign`, may be above `bar`. */
static bool may_beat(const float *group, float sign, float bar)
{
    typedef float floats __attribute__((vector_size(16), aligned(4), may_alias));
    typedef uint64_t halves __attribute__((vector_size(16)));
    const floats *x = (const floats *)group;
    const halves is_beaten =
        (halves)((x[0] * sign <= bar) & (x[1] * sign <= bar) & (x[2] * sign <= bar) & (x[3] * sign <= bar));

    return (is_beaten[0] & is_beaten[1]) != UINT64_MAX;
}

typedef struct selection {
    const hs_call *call;
    hs_fibers fibers;
    size_t k, room;
    uint64_t flip;
    hs_entry *best, *spare;
} selection;

/* For a k so small that a sorted list is quicker than buckets. The new entry is better than the last. */
static void insert(hs_entry *best, size_t k, hs_entry new)
{
    for (k--; k > 0 && best[k - 1].key > new.key; k--)
        best[k] = best[k - 1];
    best[k] = new;
}

/* Leaves the best k in order. Returns false if the run is cancelled. */
static bool select_best(const selection *s, size_t start)
{
    const hs_tensor *x = &s->call->in[0];
    const size_t length = s->fibers.length, stride = s->fibers.inner, k = s->k;
    const bool inserts = k <= GROUP / 2;
    const float *row = x->dtype == HS_F32 && stride == 1 ? (const float *)x->data + start : NULL;
    const float sign = s->flip ? 1 : -1;
    const size_t first = inserts ? k : s->room;
    hs_entry *best = s->best, group[GROUP];
    size_t held = k;

    if (!enter(s->call, start, stride, first, s->flip, best))
        return false;
    hs_sort_least(&s->call->team, best, s->spare, first, k);
    for (size_t at = first; at < length && hs_goes_on(s->call, at / GROUP); at += GROUP) {
        const size_t count = HS_MIN(length - at, GROUP);

        if (row && count == GROUP && !may_beat(row + at, sign, sign * row[best[k - 1].index]))
            continue;
        if (held + count > s->room) {
            hs_sort_least(&s->call->team, best, s->spare, held, k);
            held = k;
        }
        hs_make_entries(x, start, stride, at, count, s->flip, group);
        for (size_t i = 0; i < count && inserts; i++)
            if (group[i].key < best[k - 1].key)
                insert(best, k, group[i]);
        for (size_t i = 0, bar = best[k - 1].key; i < count && !inserts; i++) {
            best[held] = group[i];
            held += group[i].key < bar;
        }
    }
    if (held > k)
        hs_sort_least(&s->call->team, best, s->spare, held, k);
    return !hs_team_cancelled(&s->call->team);
}

static void top_k_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers to = hs_fibers_along(&call->out[0].shape, hs_call_axis(call));
    const size_t size = hs_dtype_size(call->in[0].dtype), room = top_k_room(call);
    hs_entry *best = (hs_entry *)((char *)call->scratch + (size_t)thread * top_k_each(call));
    const selection s = {.call = call,
                         .fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call)),
                         .k = to.length,
                         .room = room,
                         .flip = ((const hs_top_k_attrs *)call->attrs)->largest ? UINT64_MAX : 0,
                         .best = best,
                         .spare = best + room};

    for (size_t fiber = begin; fiber < end; fiber++) {
        const size_t start = hs_fiber_start(&s.fibers, fiber);

        if (!select_best(&s, start))
            return;
        for (size_t i = 0, at = hs_fiber_start(&to, fiber); i < s.k && hs_goes_on(call, i);
             i++, at += to.inner) {
            hs_move((char *)call->out[0].data + at * size,
                    (const char *)call->in[0].data + (start + best[i].index * to.inner) * size, size);
            ((int64_t *)call->out[1].data)[at] = (int64_t)best[i].index;
        }
    }
}

static hs_status top_k_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    (void)err;
    return hs_run_items(call, fibers.outer * fibers.inner, (double)fibers.length / 8 + 2, top_k_range);
}

const hs_op hs_op_top_k = {
    .name = "TopK",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_NUMBERS,
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_top_k_attrs, HS_ATTR(INT, hs_top_k_attrs, axis), HS_ATTR(FLAG, hs_top_k_attrs, largest)),
    .infer = top_k_infer,
    .run = top_k_run,
    .scratch_bytes = top_k_scratch,
};

/* Search */

static hs_status search_infer(const hs_call *call, hs_error *err)
{
    if (call->in[1].shape.rank != 1)
        return hs_fail(err, HS_INVALID, "the boundaries have shape %s; they must be a vector",
                       hs_shape_text(&call->in[1].shape).text);
    return hs_infer_like_input(call, err);
}

static void search_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_binary stop = ((const hs_search_attrs *)call->attrs)->counts_equals ? HS_LESS : HS_LESS_OR_EQUAL;
    uint8_t is_past = 0;
    const hs_tensor verdict = {.dtype = HS_BOOL, .data = &is_past};

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t low = 0, high = (size_t)call->in[1].shape.dims[0];

        while (low < high) {
            const size_t middle = low + (high - low) / 2;

            hs_binary_store(stop, &call->in[0], i, &call->in[1], middle, &verdict, 0);
            if (is_past)
                high = middle;
            else
                low = middle + 1;
        }
        ((int64_t *)call->out[0].data)[i] = (int64_t)low;
    }
}

static hs_status search_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 8, search_range);
}

const hs_op hs_op_search = {
    .name = "SearchSorted",
    .inputs = {.min = 2, .max = 2},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_search_attrs, HS_ATTR(FLAG, hs_search_attrs, counts_equals)),
    .infer = search_infer,
    .run = search_run,
};

/* Distinct */

static hs_status distinct_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    for (int i = 0; i < call->output_count; i++)
        call->out[i].dtype = HS_I64;
    return HS_OK;
}

static hs_status distinct_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_along_axis(call, err));
    for (int i = 0; i < call->output_count; i++)
        call->out[i].shape = (hs_shape){1, {call->in[0].shape.dims[hs_call_axis(call)]}};
    return HS_OK;
}

static size_t distinct_scratch(const hs_call *call)
{
    return 2 * hs_shape_count(&call->out[0].shape) * sizeof(hs_entry);
}

/* Sorts each run of equal slices by one more of their elements, and splits it where they differ. Each entry's
 * `is_first` says whether a run starts there. Returns the number of runs, or 0 if the run is cancelled. */
static size_t split_runs(const hs_call *call, const hs_fibers *slices, size_t fiber, hs_entry *entries,
                         int64_t *is_first)
{
    const size_t count = slices->length;
    hs_entry *spare = entries + count;
    size_t runs = 0;

    if (!enter(call, hs_fiber_start(slices, fiber), slices->inner, count, 0, spare))
        return 0;
    for (size_t i = 0; i < count && hs_goes_on(call, i); i++)
        entries[i].key = spare[entries[i].index].key;
    for (size_t first = 0, end = 1; first < count && !hs_team_cancelled(&call->team); first = end++) {
        while (end < count && !is_first[end])
            end++;
        hs_sort_least(&call->team, entries + first, spare, end - first, end - first);
        runs++;
        for (size_t i = first + 1; i < end; i++) {
            is_first[i] = entries[i].key != entries[i - 1].key;
            runs += (size_t)is_first[i];
        }
    }
    return runs;
}

static hs_status distinct_run(const hs_call *call, hs_error *err)
{
    const hs_fibers slices = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    const bool sorted = ((const hs_distinct_attrs *)call->attrs)->sorted;
    const size_t count = slices.length;
    hs_entry *entries = call->scratch;
    int64_t *firsts = call->out[0].data, *numbers = call->out[1].data, *counts = call->out[2].data;
    int64_t *is_first = counts, found = 0; /* until the counting starts */

    (void)err;
    for (size_t i = 0; i < count && hs_goes_on(call, i); i++) {
        entries[i].index = i;
        firsts[i] = is_first[i] = 0;
    }
    for (size_t fiber = 0; fiber < slices.outer * slices.inner && !hs_team_cancelled(&call->team); fiber++)
        if (split_runs(call, &slices, fiber, entries, is_first) == count)
            break;
    if (hs_team_cancelled(&call->team))
        return HS_OK;
    /* Each slice first points to the earliest of its equals, which gets its number before any of them. */
    for (size_t i = 0, first = entries[0].index; i < count; i++) {
        if (!hs_goes_on(call, i))
            return HS_OK;
        first = is_first[i] ? entries[i].index : first;
        numbers[entries[i].index] = (int64_t)first;
        counts[i] = 0;
    }
    for (size_t i = 0; i < count && hs_goes_on(call, i); i++) {
        const int64_t at = (int64_t)(sorted ? entries[i].index : i);

        if (numbers[at] == at) {
            firsts[found] = at;
            numbers[at] = found++;
        } else {
            numbers[at] = numbers[numbers[at]];
        }
        counts[numbers[at]]++;
    }
    return HS_OK;
}

const hs_op hs_op_distinct = {
    .name = "Distinct",
    .traits = HS_OP_EXACT_TYPES,
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = distinct_dtypes,
    HS_ATTRS(hs_distinct_attrs, HS_ATTR(INT, hs_distinct_attrs, axis),
             HS_ATTR(FLAG, hs_distinct_attrs, sorted)),
    .infer = distinct_infer,
    .run = distinct_run,
    .scratch_bytes = distinct_scratch,
};
