#include "engine/import/pte/ports.h"

#include <stdlib.h>
#include <string.h>

#include "engine/import/pte/schema.h"
#include "engine/import/pte/tree.h"

enum {
    LONGEST_PATH = 1000
};

/* A walk over a tree, which gives each leaf the next of the method's inputs or outputs. */
typedef struct walk {
    hs_pte_lifter *l;
    bool is_input;
    hs_fb_vector indices;
    size_t next;
    hs_port *ports;
    int port_count;
} walk;

static const char *side_of(const walk *w)
{
    return w->is_input ? "input" : "output";
}

/* The file marks a whole tensor as dynamic, and not which of its dims. */
static hs_shape shape_of(const hs_pte_tensor *tensor, bool is_fixed)
{
    hs_shape shape = tensor->sizes;

    for (int axis = 0; axis < shape.rank && !is_fixed; axis++)
        shape.dims[axis] = HS_UNKNOWN;
    return shape;
}

static void add_input(walk *w, int64_t index, const hs_pte_declared *declared, hs_port *port)
{
    hs_builder *b = w->l->b;
    const hs_shape unknown = shape_of(&declared->tensor, false);

    port->dtype = declared->tensor.dtype;
    port->is_bounded = declared->is_bounded;
    port->bounds = declared->tensor.sizes;
    if (w->l->is_varying_int[index]) {
        port->dtype = HS_I64;
    } else if (hs_pte_is_number(declared->kind)) {
        const hs_tensor traced = hs_value_tensor(hs_pte_emit_literal(b, declared));

        port->dtype = traced.dtype;
        port->constant = b->failed ? NULL : hs_zone_copy(w->l->names, traced.data, hs_tensor_bytes(&traced));
        if (!port->constant)
            hs_builder_out_of_memory(b);
    }
    hs_pte_store(w->l, index, hs_builder_input(b, w->port_count, port->dtype, &unknown));
}

static void add_output(walk *w, int64_t index, hs_port *port)
{
    hs_value *value = hs_pte_load(w->l, index);

    port->dtype = value->dtype;
    hs_builder_output(w->l->b, w->port_count, value);
}

/* `path` is NULL if there is no key above the leaf. */
static void add_leaf(walk *w, hs_tree *leaf, const char *path)
{
    hs_builder *b = w->l->b;
    const int64_t index = hs_fb_int_at(w->indices, w->next++);
    hs_pte_declared declared;

    if (!hs_pte_look_up(w->l, index, &declared))
        return;
    if (declared.kind == HS_PTE_NONE) {
        leaf->kind = HS_TREE_NONE;
    } else if (declared.kind == HS_PTE_STRING) {
        const hs_fb_text text = hs_fb_string(declared.table, PTE_PAYLOAD);

        leaf->kind = HS_TREE_TEXT;
        leaf->text = hs_zone_copy(w->l->names, text.data, text.size);
        if (!leaf->text)
            hs_builder_out_of_memory(b);
    } else {
        hs_port *port = &w->ports[w->port_count];

        port->name = path && *path ? hs_zone_copy(w->l->names, path, strlen(path))
                                   : hs_zone_printf(w->l->names, "%s_%d", side_of(w), w->port_count);
        port->shape = shape_of(&declared.tensor, declared.tensor.is_static);
        if (!port->name)
            hs_builder_out_of_memory(b);
        if (w->is_input)
            add_input(w, index, &declared, port);
        else
            add_output(w, index, port);
        leaf->port = w->port_count++;
    }
}

/* `path` has room for LONGEST_PATH bytes, of which the first `length` lead to the tree. */
static void add_tree(walk *w, const hs_tree *tree, char *path, size_t length, bool has_key)
{
    hs_builder *b = w->l->b;

    path[length] = 0;
    if (tree->kind == HS_TREE_PORT) {
        add_leaf(w, (hs_tree *)tree, has_key ? path : NULL);
        if (b->failed)
            hs_error_prefix(b->err, "%s %zu", side_of(w), w->next - 1);
    }
    for (int i = 0; i < tree->child_count && !b->failed; i++) {
        const hs_tree *child = &tree->children[i];
        const char *dot = length > 0 ? "." : "";
        const size_t room = LONGEST_PATH - length;
        const size_t added = (size_t)(child->key ? snprintf(path + length, room, "%s%s", dot, child->key)
                                                 : snprintf(path + length, room, "%s%d", dot, i));

        if (added >= room)
            hs_builder_fail(b, HS_UNSUPPORTED, "the name of an %s is longer than %d bytes", side_of(w),
                            LONGEST_PATH - 1);
        else
            add_tree(w, child, path, length + added, has_key || child->key);
    }
}

static int by_name_then_place(const void *a, const void *b)
{
    const hs_port *x = *(hs_port *const *)a, *y = *(hs_port *const *)b;
    const int order = strcmp(x->name, y->name);

    return order ? order : (x > y) - (x < y);
}

/* A key may hold a dot, or be "output_0". The first port keeps such a name, and others gain their number. */
static hs_status make_names_distinct(const walk *w, hs_error *err)
{
    hs_port **sorted = hs_zone_new(&w->l->program->zone, hs_port *, (size_t)w->port_count);

    if (!sorted)
        return hs_out_of_memory(err);
    for (int i = 0; i < w->port_count; i++)
        sorted[i] = &w->ports[i];
    for (int round = 0; round < 2; round++) {
        qsort(sorted, (size_t)w->port_count, sizeof *sorted, by_name_then_place);
        for (int i = w->port_count - 1; i > 0; i--) {
            hs_port *port = sorted[i];

            if (strcmp(port->name, sorted[i - 1]->name) != 0)
                continue;
            if (round > 0)
                return hs_fail(err, HS_INVALID, "two %ss are named \"%.200s\"", side_of(w), port->name);
            port->name = hs_zone_printf(w->l->names, "%s_%td", port->name, port - w->ports);
            if (!port->name)
                return hs_out_of_memory(err);
        }
    }
    return HS_OK;
}

/* With no spec, the values are a plain list. */
static hs_status start_walk(walk *w, hs_fb plan, hs_tree **out_tree, hs_error *err)
{
    const hs_fb_text spec =
        hs_fb_string(hs_fb_table(plan, PTE_PLAN_TREES), w->is_input ? PTE_TREES_INPUT : PTE_TREES_OUTPUT);
    hs_zone *names = w->l->names;

    w->indices = hs_fb_numbers(plan, w->is_input ? PTE_PLAN_INPUTS : PTE_PLAN_OUTPUTS, 4);
    if (w->indices.count > HS_VARIADIC)
        return hs_fail(err, HS_INVALID, "it has more than %d %ss", HS_VARIADIC, side_of(w));
    w->ports = hs_zone_new(names, hs_port, w->indices.count);
    *out_tree = hs_zone_new(names, hs_tree, 1);
    if (!w->ports || !*out_tree)
        return hs_out_of_memory(err);
    if (spec.size == 0)
        return hs_pte_branch_out(*out_tree, HS_TREE_LIST, w->indices.count, names) ? HS_OK
                                                                                   : hs_out_of_memory(err);
    if (hs_pte_read_tree(spec, names, *out_tree, err) != HS_OK)
        return hs_error_prefix(err, "the spec of its %ss", side_of(w));

    const size_t leaves = hs_pte_count_leaves(*out_tree);

    if (leaves > w->indices.count || (w->is_input && leaves < w->indices.count))
        return hs_fail(err, HS_INVALID, "it has %zu %ss, but their spec has %zu", w->indices.count,
                       side_of(w), leaves);
    /* The inputs that a method changes come before the outputs that it returns. */
    w->next = w->indices.count - leaves;
    return HS_OK;
}

static bool is_call(const hs_tree *tree)
{
    return tree->kind == HS_TREE_LIST && tree->child_count == 2 && tree->children[0].kind == HS_TREE_LIST &&
           tree->children[1].kind == HS_TREE_DICT;
}

/* Takes any other tree for the positional arguments. */
static bool make_call(hs_tree *tree, hs_zone *names)
{
    const hs_tree given = *tree;
    hs_tree *parts = hs_pte_branch_out(tree, HS_TREE_LIST, 2, names);
    hs_tree *positional =
        parts && given.kind != HS_TREE_LIST ? hs_pte_branch_out(parts, HS_TREE_LIST, 1, names) : parts;

    if (!parts || !positional)
        return false;
    *positional = given;
    parts[1].kind = HS_TREE_DICT;
    return true;
}

static void mark(bool *marks, size_t count, hs_fb_vector indices)
{
    for (size_t i = 0; i < indices.count; i++)
        if (hs_fb_uint_at(indices, i) < count)
            marks[hs_fb_uint_at(indices, i)] = true;
}

/* An int that export left dynamic is written as None. A true None differs in that nothing reads it. */
static hs_status find_varying_ints(hs_pte_lifter *l, hs_fb plan, hs_fb_vector inputs, hs_error *err)
{
    const size_t count = l->values.count;
    bool *is_read = hs_zone_new(&l->program->zone, bool, count);

    if (!is_read)
        return hs_out_of_memory(err);
    mark(is_read, count, hs_fb_numbers(plan, PTE_PLAN_OUTPUTS, 4));
    for (int at = 0; at < (int)l->instructions.count; at++)
        mark(is_read, count, hs_pte_instruction_at(l, at).args);
    for (size_t i = 0; i < count; i++)
        if (hs_pte_kind_at(l->values, (int64_t)i) == HS_PTE_INT_LIST)
            mark(is_read, count,
                 hs_fb_numbers(hs_fb_table(hs_fb_table_at(l->values, i), PTE_UNION_TABLE), PTE_PAYLOAD, 8));
    for (size_t i = 0; i < inputs.count; i++) {
        const int64_t index = hs_fb_int_at(inputs, i);

        if (hs_pte_kind_at(l->values, index) == HS_PTE_NONE)
            l->is_varying_int[index] = is_read[index];
    }
    return HS_OK;
}

hs_status hs_pte_add_inputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out)
{
    hs_error *err = l->b->err;
    walk w = {.l = l, .is_input = true};
    char path[LONGEST_PATH];
    hs_tree *tree;

    HS_TRY(start_walk(&w, plan, &tree, err));
    HS_TRY(find_varying_ints(l, plan, w.indices, err));
    if (!is_call(tree) && !make_call(tree, l->names))
        return hs_out_of_memory(err);

    const hs_tree *positional = &tree->children[0];

    out->inputs = w.ports;
    out->input_tree = tree;
    /* Paths start within a lone argument, as they do within a lone result. */
    add_tree(&w, positional->child_count == 1 ? positional->children : positional, path, 0, false);
    add_tree(&w, &tree->children[1], path, 0, false);
    return l->b->failed ? err->status : make_names_distinct(&w, err);
}

hs_status hs_pte_add_outputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out)
{
    hs_error *err = l->b->err;
    walk w = {.l = l};
    char path[LONGEST_PATH];
    hs_tree *tree;

    HS_TRY(start_walk(&w, plan, &tree, err));
    out->outputs = w.ports;
    out->output_tree = tree;
    add_tree(&w, tree, path, 0, false);
    if (w.port_count == 0)
        hs_builder_fail(l->b, HS_UNSUPPORTED, "it returns no tensor or number");
    return l->b->failed ? err->status : make_names_distinct(&w, err);
}
