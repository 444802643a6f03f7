/* forest.c - walks trees without a branch on the data. Several walks go in step, so that each one's loads
 * wait while the others work: rows through one tree, or for the odd rows, trees on one row. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/forest.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE _Pragma("GCC unroll 8") for (size_t lane = 0; lane < LANES; lane++)

enum {
    LANES = HS_FOREST_LANES,
    /* A block of rows goes through one tree after another, so a tree is fetched once for them all. */
    MOST_BLOCK_ROWS = 512,
    MOST_BLOCK_BYTES = 256 << 10,
    STEPS_BETWEEN_LOOKS = 2,
};

typedef struct params {
    size_t block_rows, thread_bytes;
} params;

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

/* Lane i reads keys[i * key_step], and adds to the totals at i * totals_step. */
INLINE void walk(const hs_forest *forest, bool has_sets, size_t *places, uint32_t depth, const uint32_t *keys,
                 size_t key_step, double *totals, size_t totals_step)
{
    for (uint32_t steps = HS_FOREST_BLIND_STEPS, is_under_way = true; is_under_way;
         steps = STEPS_BETWEEN_LOOKS) {
        steps = HS_MIN(steps, depth);
        depth -= steps;
        for (; steps > 0; steps--)
            EACH_LANE places[lane] = step(forest, has_sets, places[lane], keys + lane * key_step);
        if (depth == 0)
            break;
        is_under_way = false;
        EACH_LANE is_under_way |= forest->words[places[lane] + HS_SLOT_WORD];
    }
    EACH_LANE
    {
        const hs_ballot *ballot = forest->ballots + forest->words[places[lane] + HS_BOUND_WORD];

        do
            totals[lane * totals_step + ballot->target] += ballot->weight;
        while (!ballot++->is_last);
    }
}

INLINE void walk_groups(const hs_forest *forest, bool has_sets, const hs_root *root, size_t groups,
                        const uint32_t *keys, double *totals)
{
    const size_t width = forest->count.targets + 1;

    for (; groups > 0; groups--, keys += forest->count.slots * LANES, totals += width * LANES) {
        size_t places[LANES];

        EACH_LANE places[lane] = root->place;
        walk(forest, has_sets, places, root->depth, keys, 1, totals, width);
    }
}

INLINE void walk_row(const hs_forest *forest, bool has_sets, const uint32_t *keys, double *totals)
{
    const size_t trees = forest->count.trees;
    size_t first = 0;

    for (; first + LANES <= trees; first += LANES) {
        size_t places[LANES];

        EACH_LANE places[lane] = forest->roots[first + lane].place;
        walk(forest, has_sets, places, forest->roots[first + LANES - 1].depth, keys, 0, totals, 0);
    }
    for (; first < trees; first++)
        hs_forest_add_tree(forest, &forest->roots[first], keys, totals);
}

INLINE void walk_block(const hs_call *call, const hs_forest *forest, bool has_sets, size_t rows,
                       const uint32_t *keys, double *totals)
{
    const size_t groups = rows / LANES;

    for (size_t tree = 0; groups > 0 && tree < forest->count.trees && !hs_team_cancelled(&call->team); tree++)
        walk_groups(forest, has_sets, &forest->roots[tree], groups, keys, totals);
    for (size_t row = groups * LANES; row < rows; row++)
        walk_row(forest, has_sets, keys + groups * forest->count.slots * LANES + row % LANES,
                 totals + row * (forest->count.targets + 1));
}

static void forest_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const params *p = call->params;
    const hs_forest forest = hs_forest_open(call->in[1].data);
    const size_t width = forest.count.targets + 1;
    double *totals = (double *)((char *)call->scratch + (size_t)thread * p->thread_bytes);
    uint32_t *keys = (uint32_t *)(totals + p->block_rows * width);

    for (size_t first = begin * p->block_rows; begin < end; begin++, first += p->block_rows) {
        const size_t rows = HS_MIN(p->block_rows, (size_t)call->in[0].shape.dims[0] - first);

        for (size_t row = 0; row < rows; row += LANES)
            hs_forest_keys(&forest, &call->in[0], first + row, HS_MIN(rows - row, LANES),
                           keys + row * forest.count.slots);
        memset(totals, 0, rows * width * sizeof *totals);
        if (forest.count.first_category_slot < forest.count.slots)
            walk_block(call, &forest, true, rows, keys, totals);
        else
            walk_block(call, &forest, false, rows, keys, totals);
        for (size_t row = 0; row < rows; row++)
            hs_forest_finish(&forest, totals + row * width, &call->out[0], first + row);
    }
}

static hs_status forest_run(const hs_call *call, hs_error *err)
{
    const hs_forest_attrs *attrs = call->attrs;
    const params *p = call->params;
    const double row_ns = 0.5 * (double)attrs->least_steps + (double)(attrs->slots + attrs->targets);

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

    p->block_rows =
        hs_round_up(hs_divide_up(rows, hs_round_up(hs_divide_up(rows, most_rows), threads)), LANES);
    p->thread_bytes = hs_round_up(p->block_rows * row_bytes, HS_CACHE_LINE);
    plan->scratch_bytes = threads * p->thread_bytes;
    return true;
}

const hs_kernel hs_kernel_forest = {
    .name = "trees", .params_size = sizeof(params), .prepare = forest_prepare, .run = forest_run};
