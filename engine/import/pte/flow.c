/* flow.c - finds cond, map and scan among a method's jumps, and lifts them to If and Loop.
 *
 * A cond is:  jump to ELSE unless p;  ...;  jump to END unless false;  ELSE: ...;  END:
 * A loop is:  TOP: ...;  i = i + 1;  done = i == n;  jump to TOP unless done;  i = i - n
 * Export writes no other jumps, and any other is refused. */
#include <stdlib.h>
#include <string.h>

#include "engine/import/pte/lifter.h"
#include "engine/import/pte/schema.h"
#include "engine/ops/control.h"
#include "engine/ops/elementwise.h"

typedef struct hs_pte_loop {
    int64_t counter, trips; /* values */
    int depth;
    /* The tensors that pass from trip to trip, then those that gain a row in each. */
    int carried, count;
    int64_t *results;
    hs_value **values;    /* of each: what a trip gives, and in the end what the loop does */
    hs_shape *row_shapes; /* counted from the first that gains rows */
} loop;

static void lift_range(hs_pte_lifter *l, int first, int end);

static void refuse_jump(hs_pte_lifter *l, int at)
{
    hs_builder_fail(l->b, HS_UNSUPPORTED,
                    "instruction %d is a jump that is not part of a cond, a map or a scan", at);
}

static int64_t condition_of(const hs_pte_instruction *jump)
{
    return hs_fb_int(jump->table, PTE_JUMP_CONDITION, 4);
}

static int64_t destination_of(const hs_pte_instruction *jump)
{
    return hs_fb_int(jump->table, PTE_JUMP_DESTINATION, 4);
}

/* Whether a value is this int or bool, as it is written. */
static bool is_literally(const hs_pte_lifter *l, int64_t index, int64_t number)
{
    const hs_pte_kind kind = hs_pte_kind_at(l->values, index);
    const hs_fb table = hs_fb_table(hs_fb_table_at(l->values, (size_t)index), PTE_UNION_TABLE);

    return (kind == HS_PTE_INT || kind == HS_PTE_BOOL) && !hs_pte_is_bound(l, index) &&
           hs_fb_int(table, PTE_PAYLOAD, kind == HS_PTE_INT ? 8 : 1) == number;
}

static bool is_address(const hs_pte_lifter *l, const hs_pte_cell *cell)
{
    return cell >= l->cells + l->values.count;
}

/* What a body wrote is out of reach after it, unless it is then given as a result. */
static void lose(hs_pte_lifter *l, const hs_pte_change *changes)
{
    for (const hs_pte_change *change = changes; change; change = change->next)
        hs_pte_set_cell(l, change->cell, (hs_pte_cell){0});
}

/* Branches */

/* A cell that a branch writes, with what each leaves in it. */
typedef struct merge {
    hs_pte_cell *cell;
    hs_pte_cell left[2];
} merge;

static int by_cell(const void *a, const void *b)
{
    const merge *x = a, *y = b;

    return (x->cell > y->cell) - (x->cell < y->cell);
}

/* The values and the state that have content after either branch. NULL if there is no memory. */
static merge *list_merges(hs_pte_lifter *l, hs_pte_change *const changes[2], int *out_count)
{
    size_t most = 0, count = 0;

    for (int side = 0; side < 2; side++)
        for (const hs_pte_change *change = changes[side]; change; change = change->next)
            most++;

    merge *merges = hs_zone_new(&l->program->zone, merge, most);

    for (int side = 0; merges && side < 2; side++) {
        const size_t sorted = count;

        for (const hs_pte_change *change = changes[side]; change; change = change->next) {
            const merge fresh = {.cell = change->cell, .left = {*change->cell, *change->cell}};
            merge *found = bsearch(&fresh, merges, sorted, sizeof *merges, by_cell);

            if (!found) {
                found = &merges[count++];
                *found = fresh;
            }
            found->left[side] = change->other;
        }
        qsort(merges, count, sizeof *merges, by_cell);
    }
    *out_count = 0;
    for (const merge *each = merges; each && each < merges + count; each++)
        if (each->left[0].value && each->left[1].value &&
            (!is_address(l, each->cell) ||
             (each->cell->is_state && each->left[0].holder == each->left[1].holder)))
            merges[(*out_count)++] = *each;
    return merges;
}

static void give_merged(hs_pte_lifter *l, hs_nested_builder *branch, int side, const merge *merges, int count)
{
    if (!hs_pte_enter(l, branch))
        return;
    for (int i = 0; i < count; i++)
        hs_nested_builder_output(branch, hs_pte_cell_value(l, &merges[i].left[side]));
    /* An If has at least one output. */
    if (count == 0)
        hs_nested_builder_output(branch, hs_emit_scalar(l->b, HS_BOOL, 0));
    hs_pte_leave(l);
}

static void merge_branches(hs_pte_lifter *l, hs_nested_builder branches[2], hs_pte_change *const changes[2],
                           hs_value *condition)
{
    int count;
    const merge *merges = list_merges(l, changes, &count);
    hs_value **outputs = hs_zone_new(&l->program->zone, hs_value *, (size_t)count + 1);

    if (!merges || !outputs) {
        hs_builder_out_of_memory(l->b);
        count = 0;
    }
    for (int side = 0; side < 2; side++)
        give_merged(l, &branches[side], side, merges, count);
    hs_if_close(branches, l->subgraphs, condition, outputs ? HS_MAX(count, 1) : 0, outputs);
    lose(l, changes[0]);
    lose(l, changes[1]);
    for (int i = 0; outputs && i < count && !l->b->failed; i++) {
        if (is_address(l, merges[i].cell))
            hs_pte_set_cell(l, merges[i].cell,
                            (hs_pte_cell){.value = outputs[i], .holder = merges[i].left[0].holder});
        else
            hs_pte_store(l, merges[i].cell - l->cells, outputs[i]);
    }
}

/* Returns the instruction that follows it. */
static int lift_cond(hs_pte_lifter *l, int at, int limit)
{
    const hs_pte_instruction fork = hs_pte_instruction_at(l, at);
    const int64_t middle = destination_of(&fork);
    const hs_pte_instruction skip = hs_pte_instruction_at(l, middle > at + 1 ? (int)middle - 1 : -1);
    const int64_t end = skip.tag == PTE_JUMP_IF_FALSE ? destination_of(&skip) : -1;

    if (end < 0 || end < middle || end > limit || !is_literally(l, condition_of(&skip), false)) {
        refuse_jump(l, at);
        return limit;
    }

    hs_value *condition = hs_emit_cast(l->b, hs_pte_load(l, condition_of(&fork)), HS_BOOL);
    const int ranges[2][2] = {{at + 1, (int)middle - 1}, {(int)middle, (int)end}};
    hs_pte_change *changes[2] = {NULL, NULL};
    hs_nested_builder branches[2];

    if (l->b->failed)
        hs_error_prefix(l->b->err, "instruction %d (a cond)", at);
    for (int side = 0; side < 2; side++) {
        hs_nested_builder_open(&branches[side], l->b);
        if (hs_pte_enter(l, &branches[side])) {
            lift_range(l, ranges[side][0], ranges[side][1]);
            changes[side] = hs_pte_leave(l);
        }
    }
    l->b->name = "cond";
    merge_branches(l, branches, changes, condition);
    return (int)end;
}

/* Loops */

/* The three arguments of a prim op, if that is the instruction. */
static bool match_prim(const hs_pte_lifter *l, int at, const char *name, int64_t args[3])
{
    const hs_pte_instruction instruction = hs_pte_instruction_at(l, at);

    for (size_t i = 0; i < 3; i++)
        args[i] = hs_fb_int_at(instruction.args, i);
    return instruction.op && strcmp(instruction.op->name, name) == 0 && instruction.args.count == 3;
}

static bool match_counter(const hs_pte_lifter *l, int jump_at, loop *out)
{
    const hs_pte_instruction jump = hs_pte_instruction_at(l, jump_at);
    int64_t step[3], test[3], reset[3];

    if (!match_prim(l, jump_at - 2, "executorch_prim::add.Scalar", step) ||
        !match_prim(l, jump_at - 1, "executorch_prim::eq.Scalar", test) ||
        !match_prim(l, jump_at + 1, "executorch_prim::sub.Scalar", reset))
        return false;
    out->counter = step[0];
    out->trips = test[1];
    return is_literally(l, out->counter, 0) && is_literally(l, step[1], 1) && step[2] == out->counter &&
           test[0] == out->counter && test[2] == condition_of(&jump) && reset[0] == out->counter &&
           reset[1] == out->trips && reset[2] == out->counter;
}

static bool is_result(const loop *found, int64_t index)
{
    for (int i = 0; i < found->count; i++)
        if (found->results[i] == index)
            return true;
    return false;
}

/* A scan's carried tensors are those that it is given and changes in place. */
static bool list_carried(hs_pte_lifter *l, int first, int end, loop *found)
{
    hs_zone *zone = &l->program->zone;
    const size_t most = (size_t)(end - first);

    found->results = hs_zone_new(zone, int64_t, most);
    found->values = hs_zone_new(zone, hs_value *, most);
    found->row_shapes = hs_zone_new(zone, hs_shape, most);
    if (!found->results || !found->values || !found->row_shapes) {
        hs_builder_out_of_memory(l->b);
        return false;
    }
    for (int at = first; at < end; at++) {
        const hs_pte_instruction instruction = hs_pte_instruction_at(l, at);
        const int64_t target = hs_fb_int_at(instruction.args, 0);

        if (hs_pte_is_in_place(&instruction) && hs_pte_is_bound(l, target) && !is_result(found, target)) {
            found->values[found->count] = hs_pte_load(l, target);
            found->results[found->count++] = target;
        }
    }
    found->carried = found->count;
    return !l->b->failed;
}

hs_value *hs_pte_stack_row(hs_pte_call *c)
{
    loop *around = c->lifter->loop;
    const hs_pte_tensor row = hs_pte_tensor_arg(c, 1);
    const int64_t stack = hs_fb_int_at(c->args, 0);

    if (!around || around->depth != c->lifter->depth || c->arg_count != 3 ||
        hs_fb_int_at(c->args, 2) != around->counter || is_result(around, stack))
        return hs_builder_fail(c->b, HS_UNSUPPORTED, "it is supported only as a map or a scan uses it");

    hs_shape *shape = &around->row_shapes[around->count - around->carried];

    *shape = row.is_static ? row.sizes : (hs_shape){.rank = row.rank};
    around->values[around->count] = row.value;
    around->results[around->count++] = stack;
    return NULL;
}

static void lift_trip(hs_pte_lifter *l, hs_nested_builder *nested, loop *found, int first, int end)
{
    loop *outer = l->loop;

    /* All the inputs come before anything is captured. */
    for (int i = 0; i < found->carried; i++)
        hs_pte_store(l, found->results[i], hs_nested_builder_input(nested, found->values[i]));
    found->depth = l->depth;
    l->loop = found;
    lift_range(l, first, end);
    l->loop = outer;
    for (int i = 0; i < found->count; i++)
        hs_nested_builder_output(nested,
                                 i < found->carried ? hs_pte_load(l, found->results[i]) : found->values[i]);
}

/* The next trip would see the change, and the graph would not. */
static void refuse_uncarried(hs_pte_lifter *l, const hs_pte_change *changes, const loop *found, int at)
{
    for (const hs_pte_change *change = changes; change; change = change->next) {
        const hs_pte_cell *cell = change->cell;

        if (is_address(l, cell) ? cell->is_state : cell->value && !is_result(found, cell - l->cells))
            hs_builder_fail(l->b, HS_UNSUPPORTED,
                            "the loop at instruction %d changes state, or a value that it does not carry",
                            at);
    }
}

/* Returns the instruction that follows it. */
static int lift_loop(hs_pte_lifter *l, int first, int limit)
{
    const int jump = l->loop_ends[first], end = jump - 2;
    const hs_pte_change *changes = NULL;
    hs_value *condition;
    loop found = {0};
    hs_nested_builder nested;

    l->loop_ends[first] = 0;
    if (end <= first || jump + 2 > limit || !match_counter(l, jump, &found)) {
        refuse_jump(l, jump);
        return limit;
    }
    if (!list_carried(l, first, end, &found))
        return limit;

    hs_value *trips = hs_pte_load(l, found.trips);
    hs_value *trip = hs_loop_open(&nested, l->b, trips, hs_emit_scalar(l->b, HS_BOOL, true), &condition);

    /* A loop reads its length whether or not that varies. */
    if (!l->b->failed)
        l->witnesses[found.trips].value = NULL;
    hs_nested_builder_output(&nested, condition);
    if (hs_pte_enter(l, &nested)) {
        hs_pte_store(l, found.counter, trip);
        lift_trip(l, &nested, &found, first, end);
        changes = hs_pte_leave(l);
    }
    refuse_uncarried(l, changes, &found, first);
    if (found.count == 0)
        refuse_jump(l, jump);
    l->b->name = "loop";
    hs_loop_close(&nested, l->subgraphs, found.carried, found.row_shapes, found.count - found.carried,
                  found.values);
    lose(l, changes);
    for (int i = 0; i < found.count; i++)
        hs_pte_store(l, found.results[i], found.values[i]);
    return jump + 2;
}

static void lift_range(hs_pte_lifter *l, int first, int end)
{
    for (int at = first; at < end && !l->b->failed;) {
        if (l->loop_ends[at])
            at = lift_loop(l, at, end);
        else if (hs_pte_instruction_at(l, at).tag == PTE_JUMP_IF_FALSE)
            at = lift_cond(l, at, end);
        else
            hs_pte_lift_instruction(l, at++);
    }
}

void hs_pte_lift_all(hs_pte_lifter *l)
{
    const int count = (int)l->instructions.count;

    l->loop_ends = hs_zone_new(&l->program->zone, int, l->instructions.count);
    if (!l->loop_ends) {
        hs_builder_out_of_memory(l->b);
        return;
    }
    for (int at = 0; at < count; at++) {
        const hs_pte_instruction each = hs_pte_instruction_at(l, at);

        if (each.tag == PTE_JUMP_IF_FALSE && destination_of(&each) >= 0 && destination_of(&each) < at)
            l->loop_ends[destination_of(&each)] = at;
    }
    lift_range(l, 0, count);
}
