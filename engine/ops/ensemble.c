/* ensemble.c - checks a file's trees, and lays them out as forest.h describes. */
#include "engine/ops/ensemble.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/compilation.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/forest.h"
#include "engine/ops/table.h"

enum {
    MOST_NODES = 1 << 27, /* and of votes and members, so that every index fits in 32 bits */
    MOST_TARGETS = 1 << 20,
    MOST_BITS = 1 << 30,
    MOST_SMALL_LEAVES = 64,
};

/* What is known of a file's node. A split that is DONE has a pair of children. */
typedef struct placing {
    enum {
        NEW,
        OPEN,
        DONE,
        ABSORBED /* into the set of the node before it in a chain */
    } state;
    uint32_t parents, depth;
    uint32_t leaves;             /* over MOST_SMALL_LEAVES if there are more, or a set is tested */
    uint32_t bound, slot, child; /* as in forest.h, but a leaf's child is its own place, wherever that is */
    uint32_t no;                 /* past any nodes that it has absorbed */
} placing;

/* A slot, and one value that it must tell apart from others. */
typedef struct mark {
    hs_slot_kind kind;
    uint32_t feature;
    double value;
} mark;

typedef struct planter {
    const hs_ensemble *from;
    bool has_doubles;
    hs_zone zone;
    hs_error *err;
    placing *placings;
    uint32_t *order;       /* the nodes that are DONE, each tree's before the next one's */
    size_t reached, *ends; /* how many of them there are, in all and after each tree */
    hs_root *roots;
    mark *marks;
    hs_forest forest;
} planter;

static hs_status blame(const hs_decision *node, hs_error *err)
{
    hs_error_prefix(err, "%s %" PRId64, node->test == HS_LEAF ? "leaf" : "node", node->id);
    return node->tree == HS_UNKNOWN ? err->status : hs_error_prefix(err, "tree %" PRId64, node->tree);
}

static bool is_categorical(const hs_decision *node)
{
    return node->test == HS_IS_EQUAL || node->test == HS_IS_UNEQUAL || node->test == HS_IS_MEMBER;
}

/* Checking */

static hs_status check_node(const planter *p, const hs_decision *node)
{
    if (node->test != HS_LEAF && (node->feature < 0 || node->feature >= INT32_MAX))
        return hs_fail(p->err, HS_INVALID, "feature %" PRId64 " is out of range", node->feature);
    for (size_t i = 0; node->test == HS_LEAF && i < node->count; i++) {
        const int64_t target = p->from->votes[node->first + i].target;

        if (target < 0 || target >= p->from->target_count)
            return hs_fail(p->err, HS_INVALID,
                           "it scores class or target %" PRId64 ", but there are %" PRId64, target,
                           p->from->target_count);
    }
    return HS_OK;
}

static hs_status count_parents(planter *p)
{
    const hs_ensemble *from = p->from;

    for (size_t i = 0; i < from->tree_count; i++)
        p->placings[from->roots[i]].parents++;
    for (const hs_decision *node = from->nodes; node < from->nodes + from->node_count; node++) {
        if (check_node(p, node) != HS_OK)
            return blame(node, p->err);
        if (node->test != HS_LEAF) {
            p->placings[node->yes].parents++;
            p->placings[node->no].parents++;
        }
    }
    return HS_OK;
}

/* Converters write "is one of these" as a chain of equalities that share their true child. */
static bool continues_chain(const planter *p, const hs_decision *head, size_t index)
{
    const hs_decision *next = &p->from->nodes[index];

    return head->test == HS_IS_EQUAL && next->test == HS_IS_EQUAL && next->feature == head->feature &&
           next->yes == head->yes && p->placings[index].parents == 1 && p->placings[index].state == NEW;
}

static void open_split(planter *p, size_t index)
{
    const hs_decision *head = &p->from->nodes[index];
    size_t no = head->no;

    p->placings[index].state = OPEN;
    for (; continues_chain(p, head, no); no = p->from->nodes[no].no)
        p->placings[no].state = ABSORBED;
    p->placings[index].no = (uint32_t)no;
}

static void measure_split(const planter *p, const hs_decision *node, placing *at)
{
    const placing *yes = &p->placings[node->yes], *no = &p->placings[at->no];

    at->depth = 1 + HS_MAX(yes->depth, no->depth);
    at->leaves = HS_MIN(is_categorical(node) ? UINT32_MAX : yes->leaves + no->leaves, MOST_SMALL_LEAVES + 1);
}

/* Depth first, and without recursion, since a file may hold a chain of any length. */
static hs_status survey_tree(planter *p, size_t root, uint32_t *path)
{
    size_t length = p->placings[root].state == NEW;

    for (path[0] = (uint32_t)root; length > 0;) {
        const hs_decision *node = &p->from->nodes[path[length - 1]];
        placing *at = &p->placings[path[length - 1]];

        if (node->test != HS_LEAF) {
            if (at->state == NEW)
                open_split(p, path[length - 1]);

            const size_t next = p->placings[node->yes].state != DONE ? node->yes : at->no;

            if (p->placings[next].state == OPEN) {
                hs_error_set(p->err, HS_INVALID, "it leads back to node %" PRId64 ", so the tree has a cycle",
                             p->from->nodes[next].id);
                return blame(node, p->err);
            }
            if (p->placings[next].state == NEW) {
                path[length++] = (uint32_t)next;
                continue;
            }
            measure_split(p, node, at);
        }
        at->leaves += node->test == HS_LEAF;
        at->state = DONE;
        p->order[p->reached++] = path[--length];
    }
    return HS_OK;
}

/* Nodes that no root leads to are left out. A cycle among them shows that a root is wrong. */
static hs_status survey(planter *p, uint32_t *path)
{
    HS_TRY(count_parents(p));
    for (size_t i = 0; i < p->from->tree_count; p->ends[i++] = p->reached)
        HS_TRY(survey_tree(p, p->from->roots[i], path));

    const size_t reached = p->reached;

    for (size_t i = 0; i < p->from->node_count; i++)
        HS_TRY(survey_tree(p, i, path));
    p->reached = reached;
    return hs_compilation_check(p->err);
}

/* Slots */

/* Whether a greater feature makes the test true. */
static bool grows_true(const hs_decision *node)
{
    return node->test != HS_IS_AT_MOST && node->test != HS_IS_BELOW;
}

static mark mark_of(const planter *p, const hs_decision *node, double value)
{
    const hs_slot_kind kind = is_categorical(node)                   ? HS_SLOT_CATEGORY
                              : node->passes_nan == grows_true(node) ? HS_SLOT_NAN_HIGH
                                                                     : HS_SLOT_NAN_LOW;
    const bool matters = !isnan(value) && (kind == HS_SLOT_CATEGORY || p->has_doubles);

    return (mark){.kind = kind, .feature = (uint32_t)node->feature, .value = matters ? value : 0};
}

static int compare_slots(const void *a, const void *b)
{
    const hs_slot *x = a, *y = b;

    return x->kind != y->kind ? (int)x->kind - (int)y->kind
                              : (x->feature > y->feature) - (x->feature < y->feature);
}

static int compare_slots_of(const mark *x, const mark *y)
{
    return compare_slots(&(hs_slot){.kind = x->kind, .feature = x->feature},
                         &(hs_slot){.kind = y->kind, .feature = y->feature});
}

static int compare_marks(const void *a, const void *b)
{
    const mark *x = a, *y = b;
    const int order = compare_slots_of(x, y);

    return order ? order : (x->value > y->value) - (x->value < y->value);
}

/* Leaves the distinct marks in order, and counts them and their slots. */
static hs_status gather_marks(planter *p)
{
    const hs_ensemble *from = p->from;
    hs_forest_sizes *count = &p->forest.count;
    size_t total = from->node_count;

    for (size_t i = 0; i < from->node_count; i++)
        total += from->nodes[i].test == HS_IS_MEMBER ? from->nodes[i].count : 0;
    if (total > MOST_NODES)
        return hs_fail(p->err, HS_TOO_LARGE, "the trees have over %d nodes and members", MOST_NODES);
    if (!(p->marks = hs_zone_new(&p->zone, mark, total)))
        return hs_out_of_memory(p->err);
    total = 0;
    for (const hs_decision *node = from->nodes; node < from->nodes + from->node_count; node++) {
        if (node->test != HS_LEAF)
            p->marks[total++] = mark_of(p, node, node->threshold);
        for (size_t i = 0; node->test == HS_IS_MEMBER && i < node->count; i++)
            p->marks[total++] = mark_of(p, node, from->members[node->first + i]);
    }
    qsort(p->marks, total, sizeof *p->marks, compare_marks);
    count->slots = 1;
    for (size_t i = 0; i < total; i++) {
        const mark *last = count->marks > 0 ? &p->marks[count->marks - 1] : NULL;

        count->slots += !last || compare_slots_of(last, &p->marks[i]) != 0;
        if (!last || compare_marks(last, &p->marks[i]) != 0)
            p->marks[count->marks++] = p->marks[i];
    }
    return HS_OK;
}

static hs_status list_slots(planter *p)
{
    hs_forest *forest = &p->forest;
    hs_slot *slot = forest->slots = hs_zone_new(&p->zone, hs_slot, forest->count.slots);

    if (!slot)
        return hs_out_of_memory(p->err);
    forest->count.first_category_slot = 1;
    for (size_t i = 0; i < forest->count.marks; i++, slot->count++) {
        if (i > 0 && compare_slots_of(&p->marks[i - 1], &p->marks[i]) == 0)
            continue;
        *++slot = (hs_slot){.kind = p->marks[i].kind, .feature = p->marks[i].feature, .first = (uint32_t)i};
        forest->count.first_category_slot += slot->kind != HS_SLOT_CATEGORY;
    }
    return HS_OK;
}

static uint32_t find_slot(const planter *p, const hs_decision *node)
{
    const mark wanted = mark_of(p, node, 0);
    const hs_slot *found = bsearch(&(hs_slot){.kind = wanted.kind, .feature = wanted.feature},
                                   p->forest.slots, p->forest.count.slots, sizeof *found, compare_slots);

    return (uint32_t)(found - p->forest.slots);
}

/* Laying out */

static bool counts(const planter *p, const hs_vote *vote)
{
    return vote->weight != 0 || p->from->aggregate == HS_AGGREGATE_MIN ||
           p->from->aggregate == HS_AGGREGATE_MAX;
}

static void allot_node(planter *p, size_t index, size_t *bits)
{
    const hs_decision *node = &p->from->nodes[index];
    hs_forest_sizes *count = &p->forest.count;
    placing *at = &p->placings[index];

    if (node->test == HS_LEAF) {
        at->bound = (uint32_t)count->ballots;
        for (size_t vote = node->first; vote < node->first + node->count; vote++)
            count->ballots += counts(p, &p->from->votes[vote]);
        count->ballots += count->ballots == at->bound;
        return;
    }
    at->slot = find_slot(p, node);
    at->child = (uint32_t)count->words;
    at->bound = (uint32_t)*bits;
    count->words += HS_PAIR_WORDS;
    *bits += is_categorical(node) ? HS_KEY_OF_FIRST_CATEGORY + p->forest.slots[at->slot].count : 0;
}

/* Gives out the pairs, the ballots, the splits and the bits. Parents come before their children. */
static hs_status allot(planter *p)
{
    hs_forest_sizes *count = &p->forest.count;
    size_t bits = 1; /* the first stays clear, for a test that has no set */

    count->words = hs_divide_up(count->trees, 2) * HS_PAIR_WORDS;
    for (size_t tree = 0; tree < count->trees; tree++) {
        const placing *top = &p->placings[p->from->roots[tree]];
        /* Trees that share their nodes could make the splits far more than the file has. */
        const bool is_small = top->leaves <= MOST_SMALL_LEAVES && count->splits + top->leaves <= p->reached;
        hs_root *root = &p->roots[tree];

        *root = (hs_root){.place = (uint32_t)(tree / 2 * HS_PAIR_WORDS + tree % 2),
                          .depth = top->depth,
                          .first_split = (uint32_t)count->splits,
                          .leaves = is_small ? top->leaves : 0,
                          .first_word = (uint32_t)count->words,
                          .first_ballot = (uint32_t)count->ballots};
        for (size_t i = p->ends[tree]; i > (tree > 0 ? p->ends[tree - 1] : 0); i--)
            allot_node(p, p->order[i - 1], &bits);
        root->words = (uint32_t)count->words - root->first_word;
        root->ballots = (uint32_t)count->ballots - root->first_ballot;
        count->splits += root->leaves;
    }
    count->bit_words = hs_divide_up(bits, 32);
    if (bits > MOST_BITS)
        return hs_fail(p->err, HS_TOO_LARGE,
                       "its tests of categories, times the categories of their features, are over %d",
                       MOST_BITS);
    return HS_OK;
}

static void write_ballots(const planter *p, const hs_decision *leaf, hs_ballot *first)
{
    hs_ballot *end = first;

    *first = (hs_ballot){.target = (uint32_t)p->from->target_count};
    for (size_t i = leaf->first; i < leaf->first + leaf->count; i++)
        if (counts(p, &p->from->votes[i]))
            *end++ =
                (hs_ballot){.weight = p->from->votes[i].weight, .target = (uint32_t)p->from->votes[i].target};
    (end > first ? end - 1 : first)->is_last = true;
}

static void set_bit(const planter *p, size_t bit)
{
    p->forest.bits[bit / 32] |= UINT32_C(1) << bit % 32;
}

/* The set of HS_IS_UNEQUAL holds what fails the test. */
static void write_set(const planter *p, const hs_decision *node, const placing *at)
{
    for (;; node = &p->from->nodes[node->no]) {
        const bool has_members = node->test == HS_IS_MEMBER;

        if (node->passes_nan && node->test != HS_IS_UNEQUAL)
            set_bit(p, at->bound + HS_KEY_OF_NAN_CATEGORY);
        for (size_t i = 0; i < (has_members ? node->count : 1); i++) {
            const double value = has_members ? p->from->members[node->first + i] : node->threshold;

            if (!isnan(value))
                set_bit(p, at->bound + hs_key_of_category(&p->forest, &p->forest.slots[at->slot], value));
        }
        if (node->no == at->no)
            return;
    }
}

/* The greatest key that goes to the first child. */
static uint32_t bound_of(const planter *p, const hs_decision *node, const hs_slot *slot)
{
    const bool equal_goes_on = node->test == HS_IS_BELOW || node->test == HS_IS_AT_LEAST;
    const float nearest = (float)node->threshold;

    if (isnan(node->threshold))
        return grows_true(node) ? UINT32_MAX - 1 : 0;
    if (p->has_doubles)
        return hs_key_of_double(&p->forest, slot, node->threshold) - equal_goes_on;
    return hs_key_of_float(nearest) -
           (nearest > node->threshold || (nearest == node->threshold && equal_goes_on));
}

static void write_node(const planter *p, size_t index, size_t place)
{
    const placing *at = &p->placings[index];
    uint32_t *words = p->forest.words + place;

    words[HS_BOUND_WORD] = at->bound;
    words[HS_SLOT_WORD] = at->slot * HS_FOREST_LANES;
    words[HS_CHILD_WORD] = at->slot ? at->child : (uint32_t)place;
}

static void write_nodes(const planter *p)
{
    for (size_t i = 0; i < p->reached; i++) {
        const hs_decision *node = &p->from->nodes[p->order[i]];
        placing *at = &p->placings[p->order[i]];

        if (node->test == HS_LEAF) {
            write_ballots(p, node, p->forest.ballots + at->bound);
            continue;
        }
        if (is_categorical(node))
            write_set(p, node, at);
        else
            at->bound = bound_of(p, node, &p->forest.slots[at->slot]);

        const bool yes_is_second = grows_true(node) && node->test != HS_IS_UNEQUAL;

        write_node(p, node->yes, at->child + yes_is_second);
        write_node(p, at->no, at->child + !yes_is_second);
    }
}

/* Lists a subtree from `*next` on, and returns the number of the leaf after its last. */
static uint32_t list_splits(const hs_forest *forest, size_t place, hs_split *first, hs_split **next,
                            uint32_t leaf)
{
    const uint32_t *node = forest->words + place;

    if (!node[HS_SLOT_WORD]) {
        first[leaf].ballot = node[HS_BOUND_WORD];
        return leaf + 1;
    }

    hs_split *split = (*next)++;

    split->slot = node[HS_SLOT_WORD];
    split->bound = node[HS_BOUND_WORD];
    split->first_leaf = leaf;
    split->second_leaf = list_splits(forest, node[HS_CHILD_WORD], first, next, leaf);
    return list_splits(forest, node[HS_CHILD_WORD] + 1, first, next, split->second_leaf);
}

/* Trees that are walked in step should be about as deep as each other. */
static int compare_roots(const void *a, const void *b)
{
    const hs_root *x = a, *y = b;

    return x->depth != y->depth ? (x->depth > y->depth) - (x->depth < y->depth)
                                : (x->place > y->place) - (x->place < y->place);
}

static void write_forest(planter *p, void *data)
{
    const hs_forest_sizes count = p->forest.count;
    const hs_slot *slots = p->forest.slots;

    memset(data, 0, hs_forest_bytes(&count));
    memcpy(data, &count, sizeof count);
    p->forest = hs_forest_open(data);
    memcpy(p->forest.slots, slots, count.slots * sizeof *slots);
    if (p->from->bases)
        memcpy(p->forest.bases, p->from->bases, count.targets * sizeof *p->forest.bases);
    for (size_t i = 0; i < count.marks; i++)
        p->forest.marks[i] = p->marks[i].value;
    write_nodes(p);
    for (size_t i = 0; i < count.trees; i++) {
        const hs_root root = p->forest.roots[i] = p->roots[i];
        hs_split *splits = p->forest.splits + root.first_split;

        write_node(p, p->from->roots[i], root.place);
        if (root.leaves > 0)
            list_splits(&p->forest, root.place, splits, &(hs_split *){splits}, 0);
    }
    qsort(p->forest.roots, count.trees, sizeof *p->forest.roots, compare_roots);
}

static hs_status plan(planter *p)
{
    const hs_ensemble *from = p->from;

    if (from->target_count < 1 || from->target_count > MOST_TARGETS)
        return hs_fail(p->err, HS_INVALID, "it has %" PRId64 " classes or targets; it must have from 1 to %d",
                       from->target_count, MOST_TARGETS);
    if (from->node_count + from->tree_count + from->vote_count > MOST_NODES)
        return hs_fail(p->err, HS_TOO_LARGE, "the trees have over %d nodes and weights", MOST_NODES);
    p->forest.count.targets = (size_t)from->target_count;
    p->forest.count.trees = from->tree_count;
    p->forest.count.aggregate = from->aggregate;
    p->placings = hs_zone_new(&p->zone, placing, from->node_count);
    p->order = hs_zone_new(&p->zone, uint32_t, 2 * from->node_count); /* and then the survey's path */
    p->ends = hs_zone_new(&p->zone, size_t, from->tree_count);
    p->roots = hs_zone_new(&p->zone, hs_root, from->tree_count);
    if (!p->placings || !p->order || !p->ends || !p->roots)
        return hs_out_of_memory(p->err);
    HS_TRY(survey(p, p->order + from->node_count));
    HS_TRY(gather_marks(p));
    HS_TRY(list_slots(p));
    return allot(p);
}

static hs_value *emit_forest(hs_builder *b, planter *p, hs_value *x, hs_dtype result)
{
    const size_t bytes = hs_forest_bytes(&p->forest.count);
    void *data;
    hs_constant *constant = hs_constant_create(b->graph->store, bytes, &data);

    if (!constant)
        return hs_builder_out_of_memory(b);
    write_forest(p, data);

    const hs_forest *forest = &p->forest;
    hs_rows_attrs rows = {.may_have_more = true};
    hs_forest_attrs attrs = {.result = result,
                             .targets = p->from->target_count,
                             .slots = (int64_t)forest->count.slots,
                             .adds = p->from->aggregate <= HS_AGGREGATE_SUM};

    for (size_t i = 1; i < forest->count.slots; i++)
        rows.columns = HS_MAX(rows.columns, (int64_t)forest->slots[i].feature + 1);
    for (size_t i = 0; i < forest->count.trees; i++) {
        attrs.most_steps += 1 + forest->roots[i].depth;
        attrs.least_steps += 1 + HS_MIN(forest->roots[i].depth, HS_FOREST_BLIND_STEPS);
    }

    hs_value *trees =
        hs_emit_constant(b, HS_U64, &(hs_shape){1, {(int64_t)(bytes / sizeof(uint64_t))}}, constant);

    hs_constant_release(constant);
    x = hs_emit(b, &hs_op_rows, &rows, hs_emit_cast(b, x, p->has_doubles ? HS_F64 : HS_F32));
    return hs_emit(b, &hs_op_forest, &attrs, x, trees);
}

hs_value *hs_emit_ensemble(hs_builder *b, hs_value *x, const hs_ensemble *ensemble, hs_dtype result)
{
    planter p = {.from = ensemble, .has_doubles = x->dtype == HS_F64, .err = b->err};
    hs_value *scores =
        !b->failed && hs_builder_check(b, plan(&p)) ? emit_forest(b, &p, x, result) : &b->placeholder;

    hs_zone_free(&p.zone);
    return scores;
}
