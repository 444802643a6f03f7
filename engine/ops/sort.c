#include "engine/ops/sort.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"

/* An integer that sorts as the element does. */
static inline uint64_t key_at(const hs_tensor *x, size_t at)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits;

    if (x->dtype != HS_F32 && !hs_dtype_is_float(x->dtype))
        return (uint64_t)hs_load_int(x->dtype, x->data, at) ^ (hs_dtype_is_signed(x->dtype) ? sign : 0);

    const double real =
        x->dtype == HS_F32 ? ((const float *)x->data)[at] : hs_load_real(x->dtype, x->data, at);

    memcpy(&bits, &real, sizeof bits);
    return isnan(real) ? UINT64_MAX : bits & sign ? 0 - bits : bits | sign;
}

typedef struct entry {
    uint64_t key;
    size_t index;
} entry;

/* Its root is the entry that sorts last. */
typedef struct heap {
    const hs_call *call;
    entry *entries;
    size_t count;
    const hs_fibers
        *slices; /* if entries stand for whole slices, of which the key is only the first element */
} heap;

static int compare_slices(const hs_tensor *x, const hs_fibers *slices, size_t a, size_t b)
{
    for (size_t fiber = 0; fiber < slices->outer * slices->inner; fiber++) {
        const size_t start = hs_fiber_start(slices, fiber);
        const uint64_t a_key = key_at(x, start + a * slices->inner),
                       b_key = key_at(x, start + b * slices->inner);

        if (a_key != b_key)
            return a_key < b_key ? -1 : 1;
    }
    return 0;
}

static inline bool precedes(const heap *h, entry a, entry b)
{
    if (a.key != b.key)
        return a.key < b.key;

    const int order = h->slices ? compare_slices(&h->call->in[0], h->slices, a.index, b.index) : 0;

    return order ? order < 0 : a.index < b.index;
}

/* Puts `moving` at `at`, or as far below as it belongs. */
static void sift_down(const heap *h, size_t at, entry moving)
{
    for (size_t child; (child = 2 * at + 1) < h->count; at = child) {
        child += child + 1 < h->count && precedes(h, h->entries[child], h->entries[child + 1]);
        if (!precedes(h, moving, h->entries[child]))
            break;
        h->entries[at] = h->entries[child];
    }
    h->entries[at] = moving;
}

/* One fiber can be all of a large tensor, so these poll for themselves. They leave valid indices in any case.
 */
static void make_heap(const heap *h)
{
    for (size_t at = h->count / 2; at-- > 0 && !hs_team_cancelled(&h->call->team);)
        sift_down(h, at, h->entries[at]);
}

static void sort_heap(heap h)
{
    while (h.count > 1 && !hs_team_cancelled(&h.call->team)) {
        const entry moving = h.entries[--h.count];

        h.entries[h.count] = h.entries[0];
        sift_down(&h, 0, moving);
    }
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

static size_t top_k_scratch(const hs_call *call)
{
    return (size_t)call->team.threads * (size_t)call->out[0].shape.dims[hs_call_axis(call)] * sizeof(entry);
}

static void top_k_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor x = call->in[0];
    const hs_fibers from = hs_fibers_along(&x.shape, hs_call_axis(call));
    const hs_fibers to = hs_fibers_along(&call->out[0].shape, hs_call_axis(call));
    const uint64_t flip = ((const hs_top_k_attrs *)call->attrs)->largest ? UINT64_MAX : 0;
    const heap best = {.call = call,
                       .entries = (entry *)call->scratch + (size_t)thread * to.length,
                       .count = to.length,
                       .slices = NULL};
    const size_t size = hs_dtype_size(x.dtype);

    for (size_t fiber = begin; fiber < end; fiber++) {
        const size_t start = hs_fiber_start(&from, fiber);

        for (size_t i = 0; i < best.count; i++) {
            if (!hs_goes_on(call, i))
                return;
            best.entries[i] = (entry){.key = key_at(&x, start + i * from.inner) ^ flip, .index = i};
        }
        make_heap(&best);
        for (size_t i = best.count; i < from.length && hs_goes_on(call, i); i++) {
            const uint64_t key = key_at(&x, start + i * from.inner) ^ flip;

            if (key < best.entries[0].key)
                sift_down(&best, 0, (entry){.key = key, .index = i});
        }
        sort_heap(best);
        for (size_t i = 0, at = hs_fiber_start(&to, fiber); i < best.count && hs_goes_on(call, i);
             i++, at += to.inner) {
            memcpy((char *)call->out[0].data + at * size,
                   (const char *)x.data + (start + best.entries[i].index * from.inner) * size, size);
            ((int64_t *)call->out[1].data)[at] = (int64_t)best.entries[i].index;
        }
    }
}

static hs_status top_k_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    (void)err;
    return hs_run_items(call, fibers.outer * fibers.inner, (double)fibers.length / 2, top_k_range);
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
    return hs_shape_count(&call->out[0].shape) * sizeof(entry);
}

static hs_status distinct_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *x = &call->in[0];
    const hs_fibers slices = hs_fibers_along(&x->shape, hs_call_axis(call));
    const bool sorted = ((const hs_distinct_attrs *)call->attrs)->sorted;
    const size_t width = slices.outer * slices.inner;
    const heap all = {
        .call = call, .entries = call->scratch, .count = slices.length, .slices = width > 1 ? &slices : NULL};
    int64_t *firsts = call->out[0].data, *numbers = call->out[1].data, *counts = call->out[2].data;
    int64_t found = 0;

    (void)err;
    for (size_t i = 0; i < all.count; i++) {
        if (!hs_goes_on(call, i))
            return HS_OK;
        all.entries[i] = (entry){.key = width > 0 ? key_at(x, i * slices.inner) : 0, .index = i};
        firsts[i] = counts[i] = 0;
    }
    make_heap(&all);
    sort_heap(all);
    if (hs_team_cancelled(&call->team))
        return HS_OK;
    /* Each slice first points to the earliest of its equals, which gets its number before any of them. */
    for (size_t i = 0, first = 0; i < all.count; i++) {
        if (!hs_goes_on(call, i))
            return HS_OK;
        if (i == 0 || compare_slices(x, &slices, first, all.entries[i].index) != 0)
            first = all.entries[i].index;
        numbers[all.entries[i].index] = (int64_t)first;
    }
    for (size_t i = 0; i < all.count && hs_goes_on(call, i); i++) {
        const int64_t at = (int64_t)(sorted ? all.entries[i].index : i);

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
