#include "engine/compile/partition.h"

#include <limits.h>
#include <stdlib.h>

void hs_clear_marks(const hs_candidate *candidates, int count, int *marks)
{
    for (const hs_candidate *each = candidates; each < candidates + count; each++) {
        for (int i = 0; i < each->node->input_count; i++)
            if (each->node->inputs[i])
                marks[each->node->inputs[i]->id] = 0;
        for (int i = 0; i < each->node->output_count; i++)
            marks[each->node->outputs[i]->id] = 0;
    }
}

/* The turns go: host, first delegate, host, second delegate, and so on round. */
static bool may_take(const hs_target *target, int backend, int turn)
{
    if (backend == target->backend_count || target->backends[backend].delegate->single_node_regions)
        return turn % 2 == 0;
    return turn % (2 * target->backend_count) == 2 * backend + 1;
}

static void take_first_turns(const hs_target *target, hs_candidate *candidates, int count, int *made_at)
{
    for (hs_candidate *each = candidates; each < candidates + count; each++) {
        const hs_node *node = each->node;

        each->position = (int)(each - candidates);
        each->turn = 0;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                each->turn = HS_MAX(each->turn, made_at[node->inputs[i]->id]);
        while (!may_take(target, each->backend, each->turn))
            each->turn++;
        for (int i = 0; i < node->output_count; i++)
            made_at[node->outputs[i]->id] = each->turn;
    }
}

static bool shrinks_its_inputs(const hs_node *node)
{
    double growth = 0;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->constant)
            growth -= (double)hs_value_bytes(node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        growth += (double)hs_value_bytes(node->outputs[i]);
    return growth < 0;
}

/* A result that is made early has to be held, and fetched from its device. So unless it is smaller than what
 * it is made from, its node waits for the first reader. `read_at` holds that one's turn plus 1. */
static void wait_for_readers(const hs_target *target, hs_candidate *candidates, int count, int *read_at)
{
    for (int at = count - 1; at >= 0; at--) {
        hs_candidate *each = &candidates[at];
        const hs_node *node = each->node;
        int needed = INT_MAX;

        for (int i = 0; i < node->output_count; i++)
            if (read_at[node->outputs[i]->id] > 0)
                needed = HS_MIN(needed, read_at[node->outputs[i]->id] - 1);
        if (needed < INT_MAX && !shrinks_its_inputs(node)) {
            const int turn = each->turn % 2 == 0 ? needed - needed % 2 : needed;

            each->turn = may_take(target, each->backend, turn) ? turn : each->turn;
        }
        for (int i = 0; i < node->input_count; i++) {
            const hs_value *input = node->inputs[i];

            if (input && (read_at[input->id] == 0 || read_at[input->id] > each->turn))
                read_at[input->id] = each->turn + 1;
        }
    }
}

static int by_turn(const void *a, const void *b)
{
    const hs_candidate *first = a, *second = b;

    return first->turn != second->turn ? first->turn - second->turn : first->position - second->position;
}

void hs_partition(const hs_target *target, hs_candidate *candidates, int count, int *marks)
{
    bool has_regions = false;

    take_first_turns(target, candidates, count, marks);
    hs_clear_marks(candidates, count, marks);
    for (int i = 0; i < count; i++)
        has_regions |= candidates[i].turn > 0;
    if (!has_regions)
        return;
    wait_for_readers(target, candidates, count, marks);
    hs_clear_marks(candidates, count, marks);
    qsort(candidates, (size_t)count, sizeof *candidates, by_turn);
}
