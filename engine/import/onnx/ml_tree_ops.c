/* ml_tree_ops.c - ONNX's ensembles of trees. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/ensemble.h"

/* The name that versions 1 and 3 know a node by. */
typedef struct address {
    int64_t tree, id;
    size_t index;
} address;

typedef struct reader {
    hs_onnx_node *n;
    hs_zone zone;
    hs_ensemble ensemble;
    address *addresses; /* in order */
} reader;

static void *allocate(reader *r, size_t count, size_t size)
{
    void *array = r->n->b->failed ? NULL : hs_zone_array(&r->zone, count, size);

    if (!array)
        hs_builder_out_of_memory(r->n->b);
    return array;
}

static hs_value *finish(reader *r, hs_dtype result)
{
    hs_value *scores = hs_emit_ensemble(r->n->b, r->n->in[0], &r->ensemble, result);

    hs_zone_free(&r->zone);
    return scores;
}

/* Versions 1 and 3 */

static hs_test test_named(hs_builder *b, hs_pb name)
{
    static const char *const names[] = {[HS_IS_AT_MOST] = "BRANCH_LEQ",
                                        [HS_IS_BELOW] = "BRANCH_LT",
                                        [HS_IS_AT_LEAST] = "BRANCH_GTE",
                                        [HS_IS_ABOVE] = "BRANCH_GT",
                                        [HS_IS_EQUAL] = "BRANCH_EQ",
                                        [HS_IS_UNEQUAL] = "BRANCH_NEQ",
                                        [HS_LEAF] = "LEAF"};

    for (size_t i = 0; i < HS_COUNT_OF(names); i++)
        if (names[i] && hs_pb_is(name, names[i]))
            return (hs_test)i;
    hs_builder_fail(b, HS_INVALID, "\"nodes_modes\" has the unknown mode \"%.*s\"", HS_PB_TEXT(name));
    return HS_LEAF;
}

static int compare_addresses(const void *a, const void *b)
{
    const address *x = a, *y = b;

    return x->tree != y->tree ? (x->tree > y->tree) - (x->tree < y->tree) : (x->id > y->id) - (x->id < y->id);
}

static void read_nodes(reader *r)
{
    hs_onnx_node *n = r->n;
    hs_pb modes = hs_onnx_attr(n, "nodes_modes"), mode;
    const size_t count = r->ensemble.node_count = hs_pb_count(modes, ONNX_ATTRIBUTE_STRINGS);
    const hs_ml_list trees = hs_ml_required(n, count, "nodes_treeids"),
                     ids = hs_ml_required(n, count, "nodes_nodeids"),
                     features = hs_ml_required(n, count, "nodes_featureids"),
                     thresholds = hs_ml_required(n, count, "nodes_values", "nodes_values_as_tensor"),
                     missing = hs_ml_optional(n, count, "nodes_missing_value_tracks_true");

    r->ensemble.nodes = allocate(r, count, sizeof *r->ensemble.nodes);
    r->addresses = allocate(r, count, sizeof *r->addresses);
    for (size_t i = 0; i < count && !n->b->failed && hs_pb_next_bytes(&modes, ONNX_ATTRIBUTE_STRINGS, &mode);
         i++) {
        r->addresses[i] = (address){.tree = hs_ml_int(&trees, i), .id = hs_ml_int(&ids, i), .index = i};
        r->ensemble.nodes[i] = (hs_decision){.test = test_named(n->b, mode),
                                             .passes_nan = missing.count > 0 && hs_ml_int(&missing, i),
                                             .tree = r->addresses[i].tree,
                                             .id = r->addresses[i].id,
                                             .feature = hs_ml_int(&features, i),
                                             .threshold = hs_ml_real(&thresholds, i)};
    }
    if (!n->b->failed)
        qsort(r->addresses, count, sizeof *r->addresses, compare_addresses);
    for (size_t i = 1; i < count && !n->b->failed; i++)
        if (compare_addresses(&r->addresses[i - 1], &r->addresses[i]) == 0)
            hs_builder_fail(n->b, HS_INVALID, "tree %" PRId64 " lists node %" PRId64 " twice",
                            r->addresses[i].tree, r->addresses[i].id);
}

/* Gives 0 if it fails the builder. */
static size_t find_node(reader *r, int64_t tree, int64_t id, const char *role)
{
    const address *found = bsearch(&(address){.tree = tree, .id = id}, r->addresses, r->ensemble.node_count,
                                   sizeof *found, compare_addresses);

    if (!found)
        hs_builder_fail(r->n->b, HS_INVALID, "tree %" PRId64 " has no node %" PRId64 ", which is %s", tree,
                        id, role);
    return found ? found->index : 0;
}

/* The root of the tree whose addresses are [begin, end): its first node, unless that is a child and just one
 * other is not. If all are children there is a cycle, which is found later. */
static size_t find_root(reader *r, const address *begin, const address *end, const bool *is_child)
{
    size_t first = begin->index, orphan = 0, orphans = 0;

    for (const address *each = begin; each < end; each++) {
        first = HS_MIN(first, each->index);
        orphan = is_child[each->index] ? orphan : each->index;
        orphans += !is_child[each->index];
    }
    if (is_child[first] && orphans > 1)
        hs_builder_fail(r->n->b, HS_INVALID,
                        "tree %" PRId64 " does not list its root first, and %zu nodes could be it",
                        begin->tree, orphans);
    return is_child[first] && orphans > 0 ? orphan : first;
}

static void link_nodes(reader *r)
{
    hs_ensemble *e = &r->ensemble;
    const hs_ml_list yeses = hs_ml_required(r->n, e->node_count, "nodes_truenodeids"),
                     noes = hs_ml_required(r->n, e->node_count, "nodes_falsenodeids");
    bool *is_child = allocate(r, e->node_count, sizeof *is_child);

    e->roots = allocate(r, e->node_count, sizeof *e->roots);
    for (size_t i = 0; i < e->node_count && !r->n->b->failed; i++) {
        hs_decision *node = &e->nodes[i];

        if (node->test == HS_LEAF)
            continue;
        node->yes = find_node(r, node->tree, hs_ml_int(&yeses, i), "the child of another");
        node->no = find_node(r, node->tree, hs_ml_int(&noes, i), "the child of another");
        is_child[node->yes] = is_child[node->no] = true;
    }
    for (size_t begin = 0, end = 0; begin < e->node_count && !r->n->b->failed; begin = end) {
        while (end < e->node_count && r->addresses[end].tree == r->addresses[begin].tree)
            end++;
        e->roots[e->tree_count++] = find_root(r, r->addresses + begin, r->addresses + end, is_child);
    }
}

/* The names are those of the tree ids, the node ids, the targets and the weights, the last in both forms. */
static void read_votes(reader *r, const char *const *names)
{
    hs_ensemble *e = &r->ensemble;
    const size_t count = e->vote_count = hs_ml_list_of(r->n, names[0]).count;
    const hs_ml_list trees = hs_ml_required(r->n, count, names[0]),
                     ids = hs_ml_required(r->n, count, names[1]),
                     targets = hs_ml_required(r->n, count, names[2]),
                     weights = hs_ml_required(r->n, count, names[3], names[4]);
    size_t *leaves = allocate(r, count, sizeof *leaves);

    e->votes = allocate(r, count, sizeof *e->votes);
    for (size_t i = 0; i < count && !r->n->b->failed; i++) {
        leaves[i] = find_node(r, hs_ml_int(&trees, i), hs_ml_int(&ids, i), "given a weight");
        if (!r->n->b->failed)
            e->nodes[leaves[i]].count++;
    }
    if (r->n->b->failed)
        return;
    for (size_t i = 0, end = 0; i < e->node_count; i++)
        e->nodes[i].first = end += e->nodes[i].count;
    for (size_t i = count; i-- > 0;)
        e->votes[--e->nodes[leaves[i]].first] =
            (hs_vote){.target = hs_ml_int(&targets, i), .weight = hs_ml_real(&weights, i)};
}

static void read_trees(reader *r, const char *const *vote_names)
{
    read_nodes(r);
    link_nodes(r);
    read_votes(r, vote_names);
}

static void take_bases(reader *r, const hs_ml_list *list)
{
    double *bases = list->count > 0 ? allocate(r, list->count, sizeof *bases) : NULL;

    for (size_t i = 0; bases && i < list->count; i++)
        bases[i] = hs_ml_real(list, i);
    r->ensemble.bases = bases;
}

#define BASES "base_values", "base_values_as_tensor"

static hs_value *regressor(hs_onnx_node *n)
{
    static const hs_aggregate aggregates[] = {HS_AGGREGATE_SUM, HS_AGGREGATE_AVERAGE, HS_AGGREGATE_MIN,
                                              HS_AGGREGATE_MAX};
    const int choice = hs_onnx_choice(n, "aggregate_function", HS_ONNX_NAMES("SUM", "AVERAGE", "MIN", "MAX"));
    reader r = {
        .n = n,
        .ensemble = {.target_count = hs_onnx_int(n, "n_targets", 1), .aggregate = aggregates[choice]}};
    const hs_ml_list bases = hs_ml_optional(n, (size_t)r.ensemble.target_count, BASES);

    read_trees(&r, HS_ONNX_NAMES("target_treeids", "target_nodeids", "target_ids", "target_weights",
                                 "target_weights_as_tensor"));
    take_bases(&r, &bases);
    return hs_ml_apply(n->b, hs_ml_read_transform(n), finish(&r, HS_F32));
}

/* Of two classes, most converters score only the second, and call it class 0. */
static bool scores_one_of_two(const hs_ensemble *e)
{
    bool is_alone = e->target_count == 2 && e->vote_count > 0 && (uint64_t)e->votes[0].target < 2;

    for (size_t i = 0; i < e->vote_count && is_alone; i++)
        is_alone = e->votes[i].target == e->votes[0].target;
    return is_alone;
}

/* Returns whether the score is a share of the votes, and not a margin. */
static bool keep_one_target(reader *r)
{
    const hs_ml_list bases = hs_ml_list_of(r->n, BASES);
    const hs_ml_transform transform = hs_ml_read_transform(r->n);
    hs_ensemble *e = &r->ensemble;
    bool is_share = transform == HS_ML_NONE || transform == HS_ML_PROBIT;

    if (bases.is_text || bases.count > 2 ||
        (bases.count == 2 && hs_ml_real(&bases, 0) != hs_ml_real(&bases, 1)))
        hs_builder_fail(
            r->n->b, HS_UNSUPPORTED,
            "its leaves score one class of two, so it is unclear which of its base values is meant");
    take_bases(r, &bases);
    e->target_count = 1;
    for (size_t i = 0; i < e->vote_count; i++) {
        e->votes[i].target = 0;
        is_share &= e->votes[i].weight >= 0;
    }
    return is_share;
}

static hs_value *classifier(hs_onnx_node *n)
{
    const hs_ml_list labels = hs_ml_read_labels(n);
    reader r = {.n = n, .ensemble = {.target_count = (int64_t)labels.count, .aggregate = HS_AGGREGATE_SUM}};

    read_trees(&r, HS_ONNX_NAMES("class_treeids", "class_nodeids", "class_ids", "class_weights",
                                 "class_weights_as_tensor"));
    if (!n->b->failed && scores_one_of_two(&r.ensemble)) {
        const bool is_share = keep_one_target(&r);

        return hs_ml_classify(n, &labels, hs_ml_both_classes(n->b, finish(&r, HS_F32), is_share));
    }

    const hs_ml_list bases = hs_ml_optional(n, labels.count, BASES);

    take_bases(&r, &bases);
    return hs_ml_classify(n, &labels, finish(&r, HS_F32));
}

/* Version 5. Its leaves are listed apart, and here follow the splits. */

static size_t check_index(reader *r, int64_t index, size_t count, const char *list, size_t position)
{
    if ((uint64_t)index < count)
        return (size_t)index;
    hs_builder_fail(r->n->b, HS_INVALID, "entry %zu of \"%s\" is %" PRId64 ", which is out of range",
                    position, list, index);
    return 0;
}

static void link_side(reader *r, size_t splits, bool is_true)
{
    const char *name = is_true ? "nodes_truenodeids" : "nodes_falsenodeids";
    const hs_ml_list children = hs_ml_required(r->n, splits, name),
                     are_leaves =
                         hs_ml_required(r->n, splits, is_true ? "nodes_trueleafs" : "nodes_falseleafs");

    for (size_t i = 0; i < splits && !r->n->b->failed; i++) {
        const bool is_leaf = hs_ml_int(&are_leaves, i);
        hs_decision *node = &r->ensemble.nodes[i];

        *(is_true ? &node->yes : &node->no) =
            (is_leaf ? splits : 0) +
            check_index(r, hs_ml_int(&children, i), is_leaf ? r->ensemble.vote_count : splits, name, i);
    }
}

/* The sets come in the order of their nodes, and NaN ends each. */
static void read_sets(reader *r, size_t splits)
{
    const hs_ml_list list = hs_ml_list_of(r->n, "membership_values");
    double *members = r->ensemble.members = allocate(r, list.count, sizeof *members);
    size_t at = 0;

    for (size_t i = 0; members && i < splits && !r->n->b->failed; i++) {
        hs_decision *node = &r->ensemble.nodes[i];

        if (node->test != HS_IS_MEMBER)
            continue;
        if (at >= list.count)
            hs_builder_fail(r->n->b, HS_INVALID, "\"membership_values\" has no set for node %zu", i);
        for (node->first = at; at < list.count && !isnan(members[at] = hs_ml_real(&list, at)); at++)
            node->count++;
        at++;
    }
}

static void read_flat_trees(reader *r)
{
    hs_onnx_node *n = r->n;
    hs_ensemble *e = &r->ensemble;
    const hs_ml_list modes = hs_ml_list_of(n, "nodes_modes"), weights = hs_ml_list_of(n, "leaf_weights"),
                     roots = hs_ml_list_of(n, "tree_roots"),
                     features = hs_ml_required(n, modes.count, "nodes_featureids"),
                     thresholds = hs_ml_required(n, modes.count, "nodes_splits"),
                     missing = hs_ml_optional(n, modes.count, "nodes_missing_value_tracks_true"),
                     targets = hs_ml_required(n, weights.count, "leaf_targetids");

    e->nodes = allocate(r, e->node_count = modes.count + weights.count, sizeof *e->nodes);
    e->votes = allocate(r, e->vote_count = weights.count, sizeof *e->votes);
    e->roots = allocate(r, e->tree_count = roots.count, sizeof *e->roots);
    for (size_t i = 0; i < modes.count && !n->b->failed; i++)
        e->nodes[i] =
            (hs_decision){.test = (hs_test)check_index(r, hs_ml_int(&modes, i), HS_LEAF, "nodes_modes", i),
                          .passes_nan = missing.count > 0 && hs_ml_int(&missing, i),
                          .tree = HS_UNKNOWN,
                          .id = (int64_t)i,
                          .feature = hs_ml_int(&features, i),
                          .threshold = hs_ml_real(&thresholds, i)};
    for (size_t i = 0; i < weights.count && !n->b->failed; i++) {
        e->nodes[modes.count + i] =
            (hs_decision){.test = HS_LEAF, .tree = HS_UNKNOWN, .id = (int64_t)i, .first = i, .count = 1};
        e->votes[i] = (hs_vote){.target = hs_ml_int(&targets, i), .weight = hs_ml_real(&weights, i)};
    }
    for (size_t i = 0; i < roots.count && !n->b->failed; i++)
        e->roots[i] = check_index(r, hs_ml_int(&roots, i), modes.count, "tree_roots", i);
    link_side(r, modes.count, true);
    link_side(r, modes.count, false);
    read_sets(r, modes.count);
}

static int read_choice(hs_onnx_node *n, const char *name, int otherwise, int count)
{
    const int64_t value = hs_onnx_int(n, name, otherwise);

    if (value >= 0 && value < count)
        return (int)value;
    hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" has the unknown value %" PRId64, name, value);
    return otherwise;
}

static hs_value *ensemble(hs_onnx_node *n)
{
    const hs_dtype dtype = n->in[0]->dtype;
    const hs_ml_transform transform = read_choice(n, "post_transform", HS_ML_NONE, HS_ML_TRANSFORM_COUNT);
    reader r = {.n = n,
                .ensemble = {.target_count = hs_onnx_required_int(n, "n_targets"),
                             .aggregate = read_choice(n, "aggregate_function", HS_AGGREGATE_SUM,
                                                      HS_AGGREGATE_MAX + 1)}};

    if (!hs_dtype_is_float(dtype))
        return hs_builder_fail(n->b, HS_INVALID, "its input is %s; it must be floats", hs_dtype_name(dtype));
    read_flat_trees(&r);
    return hs_emit_cast(n->b, hs_ml_apply(n->b, transform, finish(&r, dtype == HS_F64 ? HS_F64 : HS_F32)),
                        dtype);
}

static const hs_onnx_op ops[] = {
    {"TreeEnsemble", ensemble, 1, 1, 0},
    {"TreeEnsembleClassifier", classifier, 1, 1, 0,
     "Two classes follow the training libraries: see [tables](tables.md)"},
    {"TreeEnsembleRegressor", regressor, 1, 1, 0, "`post_transform` also applies to a lone target"},
    {0},
};

const hs_onnx_family hs_onnx_ml_tree_ops = {.title = "Trees", .domain = HS_ONNX_ML, .ops = ops};
