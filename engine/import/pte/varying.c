/* varying.c - finds the dynamic axes. The file marks only whole tensors as dynamic. If one axis of such a
 * tensor was not exported as dynamic, its size is written into the program wherever it is used. An axis must
 * therefore stay at its bound, unless it is the first axis or is shown to vary.
 *
 * A witness is a set of dims, one of which is known to vary. It shows that an input's axis varies if no other
 * axis could be the cause. Causes are found by building the graph again with some axes smaller. Axes that can
 * only shrink together count as one dim, and are shown to vary together. */
#include "engine/import/pte/varying.h"

#include "engine/ops/gather.h"
#include "engine/ops/spans.h"

enum {
    FOLD_BUDGET = 1 << 20,
    MOST_WORK = 1 << 18, /* in nodes; what is not shown by then keeps its bound */
    NO_CAUSE = -1,
    SEVERAL_CAUSES = -2,
};

/* An axis of a dynamic input, with a bound above 1. */
typedef struct candidate {
    int input, axis;
    int dim; /* the candidate that stands for all those that it is tied to; -1 until that is known */
    bool is_shown;
    bool can_shrink; /* of one that stands for a dim */
} candidate;

typedef struct search {
    const hs_pte_lifter *l;
    const hs_graph *graph;
    const hs_port *ports;
    int port_count;
    candidate *candidates;
    int count;

    hs_value **new_of; /* during a rebuild */
    hs_shape *usual;   /* by witness: its shape when every axis is at its bound */
    int *causes;       /* by witness: the dim that changes it */
    int64_t work_left;
    hs_error *err;
} search;

static int64_t bound_of(const search *s, const candidate *each)
{
    return s->ports[each->input].bounds.dims[each->axis];
}

static hs_shape shape_in_rebuild(const search *s, int input, int dim, int64_t size)
{
    if (input >= s->port_count)
        return s->graph->inputs[input]->shape;

    hs_shape shape = s->ports[input].bounds;

    for (const candidate *each = s->candidates; dim >= 0 && each < s->candidates + s->count; each++)
        if (each->input == input && each->dim == dim)
            shape.dims[each->axis] = size;
    return shape;
}

static hs_shape shape_of_witness(const search *s, const hs_pte_witness *witness)
{
    const hs_value *value = witness->value->constant ? witness->value : s->new_of[witness->value->id];

    return value ? value->shape : (hs_shape){.rank = HS_UNKNOWN};
}

static bool differs(const hs_shape *usual, const hs_shape *shape, unsigned axes)
{
    bool is_same = usual->rank == shape->rank;

    for (int axis = 0; is_same && axis < shape->rank; axis++)
        is_same = !(axes & HS_BIT(axis)) || usual->dims[axis] == shape->dims[axis];
    return !is_same;
}

/* A witness that the rebuild did not reach counts as changed. */
static void note_changes(search *s, int dim)
{
    for (size_t i = 0; i < s->l->witness_count; i++) {
        const hs_pte_witness *witness = &s->l->witnesses[i];

        if (!witness->value)
            continue;

        const hs_shape shape = shape_of_witness(s, witness);

        if (dim < 0)
            s->usual[i] = shape;
        else if (s->causes[i] != dim && differs(&s->usual[i], &shape, witness->axes))
            s->causes[i] = s->causes[i] == NO_CAUSE ? dim : SEVERAL_CAUSES;
    }
}

/* Indices that come from sizes alone are known, so they need not wait for a run to be checked. */
static hs_status check_known_indices(const hs_node *node, hs_value *const *new_of, hs_error *err)
{
    const hs_value *data = new_of[node->inputs[0]->id], *indices = new_of[node->inputs[1]->id];
    const void *values;

    if (!data || !indices || !indices->constant || !hs_shape_is_known(&data->shape))
        return HS_OK;
    HS_TRY(hs_constant_read(indices->constant, &values, err));

    const hs_tensor in[] = {{data->dtype, data->shape}, {indices->dtype, indices->shape, (void *)values}};
    const hs_call call = {.op = node->op, .attrs = node->attrs, .input_count = 2, .in = in};

    if (node->op == &hs_op_gather)
        return hs_gather_check_indices(&call, err);
    return hs_check_indices(&call, (int)((const hs_gather_nd_attrs *)node->attrs)->batch_dims,
                            (size_t)indices->shape.dims[indices->shape.rank - 1], err);
}

static bool is_gather(const hs_node *node)
{
    return node->op == &hs_op_gather || node->op == &hs_op_gather_nd;
}

/* Gives how many nodes have shapes that fit when `dim` has this size, or when none shrinks if it is -1. */
static hs_status try_size(search *s, int dim, int64_t size, bool notes_changes, int *out_reached)
{
    const hs_graph *graph = s->graph;
    hs_graph *unused = NULL;
    hs_builder b;
    int at = 0;

    hs_builder_start(&b, graph->store, 0, 0, FOLD_BUDGET, s->err);
    for (int i = 0; i < graph->value_count; i++)
        s->new_of[i] = NULL;
    for (int i = 0; i < graph->input_count; i++) {
        const hs_shape shape = shape_in_rebuild(s, i, dim, size);

        s->new_of[graph->inputs[i]->id] = hs_builder_input(&b, i, graph->inputs[i]->dtype, &shape);
    }
    for (; at < graph->node_count && !b.failed; at += !b.failed) {
        hs_emit_mapped(&b, graph->nodes[at], s->new_of);
        if (!b.failed && is_gather(graph->nodes[at]))
            hs_builder_check(&b, check_known_indices(graph->nodes[at], s->new_of, s->err));
    }
    for (int i = 0; at < graph->node_count && i < graph->nodes[at]->output_count; i++)
        s->new_of[graph->nodes[at]->outputs[i]->id] = NULL;
    if (notes_changes)
        note_changes(s, dim);
    s->work_left -= at + graph->value_count / 16 + s->count + (int64_t)((FOLD_BUDGET - b.fold_budget) >> 10);
    *out_reached = at;

    const hs_status status = hs_builder_finish(&b, &unused);

    hs_graph_free(unused);
    return status == HS_NO_MEMORY || status == HS_CANCELLED ? status : HS_OK;
}

static bool is_stuck(const search *s, int reached)
{
    return reached < s->graph->node_count && s->work_left > 0;
}

/* An axis that is indexed as far as another dim goes, as an attention mask is, is part of that dim. */
static hs_status merge_indexing_dim(search *s, int index, int64_t size, int *reached)
{
    candidate *own = &s->candidates[index];
    int further;

    if (!is_stuck(s, *reached) ||
        (!is_gather(s->graph->nodes[*reached]) && s->graph->nodes[*reached]->op != &hs_op_within))
        return HS_OK;
    for (int dim = 0; dim < s->count && s->work_left > 0; dim++) {
        if (dim == index || s->candidates[dim].dim != dim ||
            bound_of(s, &s->candidates[dim]) != bound_of(s, own))
            continue;
        own->dim = dim;
        HS_TRY(try_size(s, dim, size, false, &further));
        if (further > *reached) {
            *reached = further;
            return HS_OK;
        }
    }
    own->dim = index;
    return HS_OK;
}

/* An axis is tied to a dim if shrinking it too gets past the node that failed, and it cannot shrink alone. */
static hs_status gather_dim(search *s, int index, int64_t size)
{
    const candidate *own = &s->candidates[index];
    int reached, further, alone;

    s->candidates[index].dim = index;
    HS_TRY(try_size(s, index, size, false, &reached));
    HS_TRY(merge_indexing_dim(s, index, size, &reached));
    for (int i = 0; i < s->count && is_stuck(s, reached); i++) {
        candidate *other = &s->candidates[i];

        if (other->dim >= 0 || bound_of(s, other) != bound_of(s, own))
            continue;
        other->dim = own->dim;
        HS_TRY(try_size(s, own->dim, size, false, &further));
        other->dim = i;
        alone = s->graph->node_count;
        if (further > reached)
            HS_TRY(try_size(s, i, size, false, &alone));
        other->dim = is_stuck(s, alone) ? own->dim : -1;
        if (other->dim >= 0) {
            reached = further;
            i = -1;
        }
    }
    return HS_OK;
}

static hs_status try_dim(search *s, int index)
{
    /* A size of 1 would broadcast, and hide a tie. */
    const int64_t bound = bound_of(s, &s->candidates[index]), half = HS_MAX(bound / 2, bound > 2 ? 2 : 1);
    int reached;

    HS_TRY(gather_dim(s, index, half));

    const int dim = s->candidates[index].dim;

    for (int attempt = 0; attempt < 2; attempt++) {
        HS_TRY(try_size(s, dim, attempt == 0 ? half : 1, true, &reached));
        s->candidates[dim].can_shrink |= reached == s->graph->node_count;
    }
    return HS_OK;
}

static void show_dim(search *s, int dim)
{
    for (int i = 0; dim >= 0 && i < s->count; i++)
        s->candidates[i].is_shown |= s->candidates[i].dim == dim;
}

/* A first axis is taken to vary, but says so of those tied to it only if no other of its input could. */
static bool is_only_choice(const search *s, const candidate *first)
{
    for (const candidate *each = s->candidates; each < s->candidates + s->count; each++)
        if (each->input == first->input && each != first && s->candidates[each->dim].can_shrink)
            return false;
    return first->axis == 0;
}

static hs_status show_by_rebuilding(search *s)
{
    int reached;

    HS_TRY(try_size(s, -1, 0, true, &reached));
    if (reached < s->graph->node_count)
        return HS_OK;
    /* Those that are shown go first, so that the others find their dims whole. */
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < s->count && s->work_left > 0; i++)
            if (s->candidates[i].dim < 0 && (round > 0 || s->candidates[i].is_shown))
                HS_TRY(try_dim(s, i));
    for (int i = 0; i < s->count; i++)
        if (s->candidates[i].is_shown || (s->work_left > 0 && is_only_choice(s, &s->candidates[i])))
            show_dim(s, s->candidates[i].dim);
    for (size_t i = 0; i < s->l->witness_count && s->work_left > 0; i++)
        if (s->l->witnesses[i].value && hs_shape_is_known(&s->usual[i]))
            show_dim(s, s->causes[i]);
    return HS_OK;
}

/* A witness that is an input needs no rebuild. */
static void show_directly(search *s, const hs_pte_witness *witness)
{
    candidate *cause = NULL;

    for (candidate *each = s->candidates; each < s->candidates + s->count; each++) {
        if (s->graph->inputs[each->input] != witness->value || !(witness->axes & HS_BIT(each->axis)))
            continue;
        if (cause)
            return;
        cause = each;
    }
    if (cause)
        cause->is_shown = true;
}

static hs_status show(search *s, hs_zone *zone)
{
    const size_t witnesses = s->l->witness_count;
    bool has_doubt = false;

    for (const hs_pte_witness *each = s->l->witnesses; each < s->l->witnesses + witnesses; each++)
        if (each->value && !each->value->producer)
            show_directly(s, each);
    for (int i = 0; i < s->count; i++)
        has_doubt |= s->candidates[i].axis > 0 && !s->candidates[i].is_shown;
    if (!has_doubt)
        return HS_OK;
    s->new_of = hs_zone_new(zone, hs_value *, (size_t)s->graph->value_count);
    s->usual = hs_zone_new(zone, hs_shape, witnesses);
    s->causes = hs_zone_new(zone, int, witnesses);
    if (!s->new_of || !s->usual || !s->causes)
        return hs_out_of_memory(s->err);
    for (size_t i = 0; i < witnesses; i++)
        s->causes[i] = NO_CAUSE;
    return show_by_rebuilding(s);
}

hs_status hs_pte_find_fixed_axes(const hs_pte_lifter *l, hs_port *inputs, int count, hs_error *err)
{
    hs_zone *zone = &l->program->zone;
    search s = {.l = l,
                .graph = l->root->graph,
                .ports = inputs,
                .port_count = count,
                .candidates = hs_zone_new(zone, candidate, (size_t)count * HS_MAX_RANK),
                .work_left = MOST_WORK,
                .err = err};

    if (!s.candidates)
        return hs_out_of_memory(err);
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < inputs[i].shape.rank; axis++) {
            const bool is_shown = inputs[i].has_ranges;

            if (inputs[i].shape.dims[axis] != HS_UNKNOWN)
                continue;
            inputs[i].fixed_axes |= axis > 0 && !is_shown ? HS_BIT(axis) : 0;
            if (inputs[i].bounds.dims[axis] > 1)
                s.candidates[s.count++] =
                    (candidate){.input = i, .axis = axis, .dim = -1, .is_shown = is_shown};
        }
    }
    HS_TRY(show(&s, zone));
    for (const candidate *each = s.candidates; each < s.candidates + s.count; each++)
        if (each->is_shown)
            inputs[each->input].fixed_axes &= ~HS_BIT(each->axis);
    return HS_OK;
}
