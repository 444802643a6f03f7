/* forest.c - takes rows through trees without a branch on the data.
 *
 * Several walks go in step, so that each one's loads wait while the others work: rows through one tree, or
 * for the odd rows, trees on one row. Many rows go faster through a small tree by a sweep, in vectors. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/forest_isa.h"
#include "engine/kernels/kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_WALK _Pragma("GCC unroll 8") for (size_t i = 0; i < WALKS; i++)

enum {
    LANES = HS_FOREST_LANES,
    WALKS = 8,
    /* A block of rows goes through one tree after another, so a tree is fetched once for them all. */
    MOST_BLOCK_ROWS = 1024,
    MOST_BLOCK_BYTES = 256 << 10,
    STEPS_BETWEEN_LOOKS = 2,
    MOST_LINES_FETCHED = 8 * WALKS,
};

typedef struct params {
    size_t block_rows, thread_bytes;
    bool is_swept; /* then a block has room for the keys of whole sweeps */
} params;

typedef struct block {
    const hs_forest *forest;
    size_t rows;
    uint32_t *keys;
    double *totals; /* [rows][width] */
    size_t width;
} block;

static uint32_t *keys_of(const block *b, size_t row)
{
    return b->keys + row / LANES * LANES * b->forest->count.slots + row % LANES;
}

INLINE void add_ballots(const hs_ballot *ballot, double *totals)
{
    do
        totals[ballot->target] += ballot->weight;
    while (!ballot++->is_last);
}

/* Walks */

INLINE size_t step(const hs_forest *forest, bool has_sets, size_t place, const uint32_t *keys)
{
    const uint32_t *node = forest->words + place;
    const uint32_t key = keys[node[HS_SLOT_WORD]], bound = node[HS_BOUND_WORD];

    if (!has_sets)
        return node[HS_CHILD_WORD] + (key > bound);

    const uint32_t is_set = -(uint32_t)(node[HS_SLOT_WORD] >= forest->count.first_category_slot * LANES);
    const uint32_t bit = (bound + key) & is_set;

    return node[HS_CHILD_WORD] + (((forest->bits[bit / 32] >> bit % 32) | ((key & ~is_set) > bound)) & 1);
}

/* Walk i reads the keys at i * key_step, and adds to the totals at i * totals_step. */
INLINE void walk(const hs_forest *forest, bool has_sets, size_t *places, uint32_t depth, const uint32_t *keys,
                 size_t key_step, double *totals, size_t totals_step)
{
    for (uint32_t steps = HS_FOREST_BLIND_STEPS, is_under_way = true; is_under_way;
         steps = STEPS_BETWEEN_LOOKS) {
        steps = HS_MIN(steps, depth);
        depth -= steps;
        for (; steps > 0; steps--)
            EACH_WALK places[i] = step(forest, has_sets, places[i], keys + i * key_step);
        if (depth == 0)
            break;
        is_under_way = false;
        EACH_WALK is_under_way |= forest->words[places[i] + HS_SLOT_WORD];
    }
    EACH_WALK add_ballots(forest->ballots + forest->words[places[i] + HS_BOUND_WORD],
                          totals + i * totals_step);
}

/* Fetches one of `parts` parts of a range, unless so few rows would leave most of it unread. */
INLINE void prefetch_part(const void *start, size_t bytes, size_t part, size_t parts)
{
    const size_t lines = bytes / HS_CACHE_LINE / parts + 1;

    for (size_t line = part * lines; line < (part + 1) * lines && lines <= MOST_LINES_FETCHED; line++)
        __builtin_prefetch((const char *)start + HS_MIN(line * HS_CACHE_LINE, bytes), 0, 2);
}

/* A large forest is not in the cache, so the next tree is fetched meanwhile. */
INLINE void walk_rows(const block *b, bool has_sets, const hs_root *root, size_t row)
{
    const hs_forest *forest = b->forest;
    const hs_root *next = root + (root + 1 < forest->roots + forest->count.trees);

    for (; row + WALKS <= b->rows; row += WALKS) {
        size_t places[WALKS];

        if (next->leaves == 0) {
            prefetch_part(forest->words + next->first_word, next->words * sizeof(uint32_t), row / WALKS,
                          b->rows / WALKS);
            prefetch_part(forest->ballots + next->first_ballot, next->ballots * sizeof(hs_ballot),
                          row / WALKS, b->rows / WALKS);
        }
        EACH_WALK places[i] = root->place;
        walk(b->forest, has_sets, places, root->depth, keys_of(b, row), 1, b->totals + row * b->width,
             b->width);
    }
}

INLINE void walk_trees(const hs_team *team, const hs_forest *forest, bool has_sets, const uint32_t *keys,
                       double *totals)
{
    const size_t trees = forest->count.trees;
    size_t first = 0;

    for (; first + WALKS <= trees && !hs_team_cancelled(team); first += WALKS) {
        size_t places[WALKS];

        EACH_WALK places[i] = forest->roots[first + i].place;
        walk(forest, has_sets, places, forest->roots[first + WALKS - 1].depth, keys, 0, totals, 0);
    }
    for (; first < trees && !hs_team_cancelled(team); first++)
        hs_forest_add_tree(forest, &forest->roots[first], keys, totals);
}

/* Returns how many rows it has done. */
static size_t sweep_rows(const hs_isa *isa, const block *b, const hs_root *root)
{
    const hs_forest *forest = b->forest;
    const hs_split *splits = forest->splits + root->first_split;
    const size_t rows = b->rows / WALKS * WALKS;
    uint32_t leaves[HS_SWEPT_ROWS];
    size_t row = 0;

    for (size_t count; root->leaves > 0 && row < rows; row += count) {
        const hs_ballot *ballots = forest->ballots;
        const size_t width = b->width;
        double *totals = b->totals + row * width;

        count = HS_MIN(rows - row, HS_SWEPT_ROWS);
        /* Three tests on a vector take about as long as two steps of one row. */
        if (root->leaves * (size_t)HS_SWEPT_ROWS > isa->gemm->lanes * 3 / 2 * root->depth * count)
            break;
        isa->forest->sweep(splits, root->leaves - 1, keys_of(b, row), LANES * forest->count.slots, leaves);
        for (size_t i = 0; i < count; i++, totals += width)
            add_ballots(ballots + splits[leaves[i]].ballot, totals);
    }
    return row;
}

INLINE void add_block(const hs_call *call, const block *b, bool has_sets)
{
    const hs_forest *forest = b->forest;
    const bool is_swept = ((const params *)call->params)->is_swept;

    for (size_t i = 0; b->rows >= WALKS && i < forest->count.trees && !hs_team_cancelled(&call->team); i++)
        walk_rows(b, has_sets, &forest->roots[i], is_swept ? sweep_rows(call->isa, b, &forest->roots[i]) : 0);
    for (size_t row = b->rows / WALKS * WALKS; row < b->rows; row++)
        walk_trees(&call->team, forest, has_sets, keys_of(b, row), b->totals + row * b->width);
}

static void forest_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const params *p = call->params;
    const hs_forest forest = hs_forest_open(call->in[1].data);
    block b = {.forest = &forest,
               .keys = (uint32_t *)((char *)call->scratch + (size_t)thread * p->thread_bytes),
               .width = forest.count.targets + 1};

    b.totals = (double *)keys_of(&b, p->block_rows);
    for (size_t first = begin * p->block_rows; begin < end; begin++, first += p->block_rows) {
        b.rows = HS_MIN(p->block_rows, (size_t)call->in[0].shape.dims[0] - first);
        for (size_t row = 0; row < b.rows; row += LANES)
            hs_forest_keys(&forest, &call->in[0], first + row, HS_MIN(b.rows - row, LANES), keys_of(&b, row));
        memset(b.totals, 0, b.rows * b.width * sizeof *b.totals);
        if (forest.count.first_category_slot < forest.count.slots)
            add_block(call, &b, true);
        else
            add_block(call, &b, false);
        for (size_t row = 0; row < b.rows; row++)
            hs_forest_finish(&forest, b.totals + row * b.width, &call->out[0], first + row);
    }
}

static hs_status forest_run(const hs_call *call, hs_error *err)
{
    const hs_forest_attrs *attrs = call->attrs;
    const params *p = call->params;
    const double row_ns = 0.3 * (double)attrs->least_steps + (double)(attrs->slots + attrs->targets);

    (void)err;
    hs_parallel_for(&call->team, hs_divide_up((size_t)call->in[0].shape.dims[0], p->block_rows),
                    row_ns * (double)p->block_rows, forest_range, call);
    return HS_OK;
}

static bool forest_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    const hs_forest_attrs *attrs = call->attrs;
    params *p = (params *)plan->params;

    (void)constants;
    if (call->op != &hs_op_forest || !attrs->adds)
        return false;

    const size_t rows = (size_t)call->in[0].shape.dims[0], threads = (size_t)call->team.threads;
    const size_t row_bytes =
        (size_t)attrs->slots * sizeof(uint32_t) + (size_t)(attrs->targets + 1) * sizeof(double);
    const size_t most_rows = HS_MAX(HS_MIN(MOST_BLOCK_BYTES / row_bytes, MOST_BLOCK_ROWS), 1);
    const size_t share = hs_divide_up(rows, hs_round_up(hs_divide_up(rows, most_rows), threads));

    p->is_swept = share > LANES;
    p->block_rows = hs_round_up(share, p->is_swept ? HS_SWEPT_ROWS : LANES);
    p->thread_bytes = hs_round_up(p->block_rows * row_bytes, HS_CACHE_LINE);
    plan->scratch_bytes = threads * p->thread_bytes;
    return true;
}

const hs_kernel hs_kernel_forest = {
    .name = "trees", .params_size = sizeof(params), .prepare = forest_prepare, .run = forest_run};
