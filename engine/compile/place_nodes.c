/* place_nodes.c - decides where each node runs, and says why it is not on an earlier back end.
 *
 * A node goes to the first delegate that takes it, and otherwise to the engine. The nodes of a region that is
 * not worth its transfers, or that fails to compile, are offered to the later back ends. */
#include <string.h>

#include "engine/compile/kernel_fusion.h"
#include "engine/compile/narrow.h"
#include "engine/compile/region.h"
#include "engine/compile/steps.h"
#include "engine/ir/compilation.h"
#include "engine/ops/epilogue.h"

typedef struct placer {
    hs_variant *variant;
    const hs_target *target;
    int *marks;         /* by value; all zero between uses */
    bool has_leftovers; /* composites that no delegate takes */
    hs_error *err;
} placer;

bool hs_backend_keeps(const hs_backend *backend, const hs_op *op)
{
    for (const char *const *name = backend->delegate->keeps; name && *name; name++)
        if (strcmp(*name, op->name) == 0)
            return true;
    return false;
}

static bool is_leftover(const placer *p, const hs_candidate *c)
{
    return c->backend == p->target->backend_count && hs_is_composite(c->node->op);
}

static hs_status record_reason(placer *p, hs_candidate *c, hs_fallback kind, const char *why)
{
    hs_node_info *info = &c->info;

    if (!info->fallback && !hs_computes_nothing(c->node))
        info->fallback = kind;
    info->reason = hs_zone_printf(&p->variant->draft->zone, "%s%s%s: %s", info->reason ? info->reason : "",
                                  info->reason ? "; " : "", p->target->backends[c->backend].name, why);
    return info->reason ? HS_OK : hs_out_of_memory(p->err);
}

/* No delegate is shown a size that could never be stored. The engine may fuse the node, and not store it. */
static hs_status check_sizes(const hs_target *target, const hs_node *node, hs_error *err)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->producer)
            HS_TRY(hs_check_run_bytes(hs_value_bytes(node->inputs[i]), target, err));
    for (int i = 0; i < node->output_count; i++)
        HS_TRY(hs_check_run_bytes(hs_value_bytes(node->outputs[i]), target, err));
    return HS_OK;
}

static hs_status ask(const hs_target *target, const hs_backend *backend, const hs_node *node,
                     hs_error *why_not)
{
    const hs_delegate *delegate = backend->delegate;

    if (*backend->is_lost)
        return hs_fail(why_not, HS_UNAVAILABLE, "the device has been lost");
    HS_TRY(check_sizes(target, node, why_not));
    if (delegate->narrows_int64)
        HS_TRY(hs_check_narrowable(node, why_not));
    strcpy(why_not->message, "it gave no reason");
    HS_TRY(delegate->supports(backend->device, node, why_not));
    if (target->only_where_faster && !(delegate->is_faster && delegate->is_faster(backend->device, node)))
        return hs_fail(why_not, HS_UNSUPPORTED, "the engine is at least as fast");
    /* With strict_placement the user has chosen the delegate above all else. */
    if (delegate->single_node_regions && !target->forbids_fallback)
        HS_TRY(hs_check_brevity(node, target->threads, why_not));
    return HS_OK;
}

/* Moves a node on, from its present back end, to the first that takes it. */
static hs_status offer(placer *p, hs_candidate *c)
{
    const hs_target *target = p->target;
    hs_store *store = p->variant->graph->store;
    hs_error why_not;

    for (; c->backend < target->backend_count; c->backend++) {
        const hs_backend *backend = &target->backends[c->backend];

        if (hs_is_composite(c->node->op) && !hs_backend_keeps(backend, c->node->op))
            continue;
        HS_TRY(hs_take_turn(store, &store->is_in_delegate, p->err));

        const hs_status answer = ask(target, backend, c->node, &why_not);

        hs_end_turn(store, &store->is_in_delegate);
        /* A delegate may have declined only because the compile was cancelled under it. */
        HS_TRY(hs_compilation_check(p->err));
        if (answer == HS_OK)
            return HS_OK;
        HS_TRY(record_reason(p, c, target->only_where_faster ? HS_NO_FALLBACK : HS_FALLBACK_DECLINED,
                             why_not.message));
    }
    p->has_leftovers |= is_leftover(p, c);
    return HS_OK;
}

static hs_status pass_on(placer *p, hs_candidate *c)
{
    c->backend++;
    return offer(p, c);
}

/* On the engine a view is free. It stays on a delegate only if it comes from work there, or leads to nothing
 * else. A mark of -1 says the first of a value; otherwise marks count the delegate's reads. */
static hs_status release_idle_views(placer *p, hs_candidate *all, int count, int backend)
{
    for (const hs_candidate *c = all; c < all + count; c++)
        if (c->backend == backend && (!hs_computes_nothing(c->node) || p->marks[c->node->inputs[0]->id] < 0))
            for (int i = 0; i < c->node->output_count; i++)
                p->marks[c->node->outputs[i]->id] = -1;
    for (int at = count - 1; at >= 0; at--) {
        const hs_node *node = all[at].node;
        const int reads = p->marks[node->outputs[0]->id];

        if (all[at].backend == backend && reads >= 0 && reads < node->outputs[0]->uses)
            HS_TRY(pass_on(p, &all[at]));
        for (int i = 0; i < node->input_count && all[at].backend == backend; i++)
            if (node->inputs[i] && p->marks[node->inputs[i]->id] >= 0)
                p->marks[node->inputs[i]->id]++;
    }
    hs_clear_marks(all, count, p->marks);
    return HS_OK;
}

/* One node, or all that share a fused node. */
static hs_status place_on_engine(placer *p, hs_candidate *all, int count)
{
    hs_variant *variant = p->variant;
    const bool is_idle = !all->fused_node && hs_computes_nothing(all->node);

    if (!is_idle)
        HS_TRY(hs_add_kernel_step(variant, all->fused_node ? all->fused_node : all->node, p->err));
    for (hs_candidate *c = all; c < all + count; c++) {
        c->info.delegate = "engine";
        c->info.step = is_idle ? -1 : variant->draft->step_count - 1;
        c->info.kernel = is_idle ? "view" : variant->draft->steps[c->info.step].kernel->name;
    }
    return HS_OK;
}

static bool share_step(const hs_candidate *a, const hs_candidate *b)
{
    return hs_share_region(a, b) || (a->fused_node && a->fused_node == b->fused_node);
}

static hs_status place_all(placer *p, hs_candidate *all, int count);

/* No other node has to run between those of a region, so they can be placed again by themselves. */
static hs_status give_up_region(placer *p, hs_candidate *all, int count, hs_fallback kind, const char *why)
{
    for (hs_candidate *c = all; c < all + count; c++) {
        if (kind)
            HS_TRY(record_reason(p, c, kind, why));
        HS_TRY(pass_on(p, c));
    }
    return place_all(p, all, count);
}

static hs_status place_region(placer *p, hs_candidate *all, int count)
{
    const hs_backend *backend = &p->target->backends[all->backend];
    hs_variant *variant = p->variant;
    hs_error failure = {.status = HS_INTERNAL, .message = "it gave no reason"};
    bool is_idle = true;
    hs_region region;

    for (int i = 0; i < count; i++)
        is_idle &= hs_computes_nothing(all[i].node);
    if (is_idle)
        return give_up_region(p, all, count, HS_NO_FALLBACK, NULL);
    HS_TRY(hs_region_describe(all, count, p->marks, &variant->draft->zone, &region, p->err));
    region.id_limit = variant->graph->value_count;
    region.threads = variant->threads;
    if (p->target->returns_small_regions &&
        hs_region_check_worth(&region, backend, &variant->draft->zone, &failure) != HS_OK)
        return give_up_region(p, all, count, HS_FALLBACK_SMALL_REGION, failure.message);
    if (hs_add_program_step(variant, backend, &region, &failure) != HS_OK) {
        HS_TRY(hs_compilation_check(p->err));
        hs_error_prefix(&failure, "it failed to compile");
        return give_up_region(p, all, count, HS_FALLBACK_FAILED_COMPILE, failure.message);
    }
    for (int i = 0; i < count; i++) {
        all[i].info.delegate = backend->name;
        all[i].info.step = variant->draft->step_count - 1;
    }
    variant->backends_used |= HS_BIT(all->backend);
    return HS_OK;
}

/* Before any weight is packed for a variant that could never run. A view needs no memory, and nor does any
 * member of a fused group but the last. */
static hs_status check_stored_sizes(const placer *p, const hs_candidate *all, int count)
{
    for (const hs_candidate *c = all; c < all + count; c++) {
        const hs_node *node = c->fused_node ? c->fused_node : c->node;

        for (int i = 0; i < node->output_count && !(node->op->traits & HS_OP_VIEW); i++)
            HS_TRY(hs_check_run_bytes(hs_value_bytes(node->outputs[i]), p->target, p->err));
    }
    return HS_OK;
}

static hs_status place_all(placer *p, hs_candidate *all, int count)
{
    for (int backend = 0; backend < p->target->backend_count; backend++)
        HS_TRY(release_idle_views(p, all, count, backend));
    hs_partition(p->target, all, count, p->marks);
    if (p->has_leftovers)
        return HS_OK;
    HS_TRY(hs_fuse_kernels(p->target, all, count, p->marks, &p->variant->draft->zone, p->err));
    HS_TRY(check_stored_sizes(p, all, count));
    /* Once there is a leftover, whatever is compiled is in vain. */
    for (int first = 0, end; first < count && !p->has_leftovers; first = end) {
        for (end = first + 1; end < count && share_step(&all[first], &all[end]);)
            end++;
        HS_TRY(hs_compilation_check(p->err));
        HS_TRY(all[first].backend == p->target->backend_count ? place_on_engine(p, &all[first], end - first)
                                                              : place_region(p, &all[first], end - first));
    }
    return HS_OK;
}

static hs_status describe_node(placer *p, hs_node *node, const hs_refusal *refusals, hs_candidate *out)
{
    *out = (hs_candidate){.node = node,
                          .info = {.op = node->op->name,
                                   .name = node->name,
                                   .dtype = node->outputs[0]->dtype,
                                   .shape = &node->outputs[0]->shape,
                                   .step = -1}};
    for (; refusals; refusals = refusals->next)
        if (refusals->name == node->name)
            out->info.reason = refusals->reason;
    if (!(node->op->traits & HS_OP_EPILOGUE))
        return HS_OK;

    const hs_unary activation = ((const hs_activation *)node->attrs)->kind;
    const char *parts =
        hs_zone_printf(&p->variant->draft->zone, "%s%s%s%s", hs_input(node, HS_BIAS_INPUT) ? "+bias" : "",
                       hs_input(node, HS_RESIDUAL_INPUT) ? "+residual" : "", activation ? "+" : "",
                       activation ? hs_activation_name(activation) : "");

    out->info.fused = parts && *parts ? parts + 1 : NULL;
    return parts ? HS_OK : hs_out_of_memory(p->err);
}

static hs_status place_graph(placer *p, const hs_refusal *refusals, hs_zone *temporary, bool **out_leftovers)
{
    hs_variant *variant = p->variant;
    hs_graph *graph = variant->graph;
    const size_t count = (size_t)graph->node_count;
    hs_candidate *all = hs_zone_new(temporary, hs_candidate, count);
    hs_node_info *infos = hs_zone_new(&variant->draft->zone, hs_node_info, count);
    bool *leftovers = hs_zone_new(&variant->draft->zone, bool, count);

    p->marks = hs_zone_new(temporary, int, (size_t)graph->value_count);
    variant->draft->steps = hs_zone_new(&variant->draft->zone, hs_draft_step, count);
    if (!all || !infos || !leftovers || !p->marks || !variant->draft->steps)
        return hs_out_of_memory(p->err);
    for (int i = 0; i < graph->node_count; i++) {
        HS_TRY(describe_node(p, graph->nodes[i], refusals, &all[i]));
        HS_TRY(offer(p, &all[i]));
    }
    HS_TRY(place_all(p, all, graph->node_count));
    for (int i = 0; i < graph->node_count; i++) {
        graph->nodes[i] = all[i].node;
        infos[i] = all[i].info;
        leftovers[i] = is_leftover(p, &all[i]);
    }
    variant->info.nodes = infos;
    variant->info.node_count = graph->node_count;
    variant->info.engine_only = variant->backends_used == 0;
    *out_leftovers = p->has_leftovers ? leftovers : NULL;
    return HS_OK;
}

hs_status hs_place_nodes(hs_variant *variant, const hs_target *target, const hs_refusal *refusals,
                         bool **out_leftovers, hs_error *err)
{
    hs_zone temporary = {0};
    const hs_status status = place_graph(&(placer){.variant = variant, .target = target, .err = err},
                                         refusals, &temporary, out_leftovers);

    hs_zone_free(&temporary);
    return status;
}
