#include "daemon/commands/profile.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/commands/report.h"

/* The means over the runs, of one step or of all that share an op and a kernel. */
typedef struct cost {
    const hs_profiled_step *step; /* the first */
    double calls, ms, least_ms;
} cost;

typedef struct costs {
    cost *steps, *ops;
    size_t step_count, op_count;
    double total_ms;
} costs;

/* A fused step or a region goes by its kernel or its delegate, whatever its nodes. */
static const char *op_of(const hs_profiled_step *step)
{
    return step->node_count == 1 ? step->nodes->op : "(several)";
}

static bool are_alike(const hs_profiled_step *a, const hs_profiled_step *b)
{
    const hs_node_info *left = a->nodes, *right = b->nodes;

    return strcmp(op_of(a), op_of(b)) == 0 && strcmp(left->delegate, right->delegate) == 0 &&
           (!left->kernel || strcmp(left->kernel, right->kernel) == 0);
}

static void add_to_op(costs *all, const cost *step)
{
    cost *op = all->ops;

    while (op->step && !are_alike(op->step, step->step))
        op++;
    if (!op->step) {
        op->step = step->step;
        all->op_count++;
    }
    op->calls += step->calls;
    op->ms += step->ms;
    op->least_ms += step->least_ms;
}

static int slowest_first(const void *a, const void *b)
{
    const double left = ((const cost *)a)->ms, right = ((const cost *)b)->ms;

    return (left < right) - (left > right);
}

/* The caller frees `steps`. */
static bool find_costs(const hs_profiled_runs *runs, costs *out)
{
    const double count = (double)runs->runs;
    const hs_profiled_step *step = NULL;
    double model_bytes = 0;

    *out = (costs){0};
    for (; (step = hs_profile_next(runs->profile, step)); out->step_count++)
        model_bytes += step->constant_bytes / (double)HS_MAX(step->calls, 1);
    out->steps = calloc(2 * out->step_count + 1, sizeof *out->steps);
    if (!out->steps)
        return false;
    out->ops = out->steps + out->step_count;
    for (cost *next = out->steps; (step = hs_profile_next(runs->profile, step)); next++) {
        *next =
            (cost){.step = step,
                   .calls = (double)step->calls / count,
                   .ms = (double)step->ns / count / 1e6,
                   .least_ms =
                       step->calls ? hs_profile_least_ns(runs->profile, step, model_bytes) / count / 1e6 : 0};
        out->total_ms += next->ms;
        add_to_op(out, next);
    }
    qsort(out->ops, out->op_count, sizeof *out->ops, slowest_first);
    return true;
}

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

#define FIGURES "  %9s %6s %7s %6s  "

static void print_figures(const cost *one, double total_ms)
{
    printf("  %9.3f %5.1f%% ", one->ms, 100 * share_of(one->ms, total_ms));
    if (one->least_ms > 0)
        printf("%6.0f%% ", 100 * share_of(one->least_ms, one->ms));
    else
        printf("%7s ", "");
    printf("%6.6g  ", one->calls);
}

static void print_step(const cost *one, double total_ms)
{
    print_figures(one, total_ms);
    for (int i = 0; i < one->step->node_count; i++) {
        if (i > 0)
            printf(FIGURES, "", "", "", "");
        hs_print_node(&one->step->nodes[i], 2 * one->step->depth);
    }
}

static double dispatch_ms(const cost *region, const hs_profiled_dispatch *dispatch)
{
    return share_of(dispatch->ns / 1e6 * region->calls, (double)region->step->calls);
}

static void print_dispatches(const cost *region, double total_ms)
{
    if (region->step->dispatches)
        printf("\n" FIGURES "dispatch on %s\n", "mean ms", "share", "", "calls",
               region->step->nodes->delegate);
    for (const hs_profiled_dispatch *each = region->step->dispatches; each; each = each->next) {
        print_figures(&(cost){.calls = region->calls, .ms = dispatch_ms(region, each)}, total_ms);
        hs_print_text(each->name, 0);
        printf("\n");
    }
}

hs_status hs_print_profile(const hs_profiled_runs *runs, hs_error *err)
{
    costs all;

    if (!find_costs(runs, &all))
        return hs_out_of_memory(err);
    printf(FIGURES, "mean ms", "share", "of peak", "calls");
    hs_print_node_heading();
    for (size_t i = 0; i < all.step_count; i++)
        print_step(&all.steps[i], all.total_ms);
    for (size_t i = 0; i < all.step_count; i++)
        print_dispatches(&all.steps[i], all.total_ms);
    printf("\n" FIGURES "%-24s %s\n", "mean ms", "share", "of peak", "calls", "op, in all", "runs on");
    for (const cost *op = all.ops; op < all.ops + all.op_count; op++) {
        const hs_node_info *node = op->step->nodes;

        print_figures(op, all.total_ms);
        printf("%-24s %s%s%s\n", op_of(op->step), node->delegate, node->kernel ? ":" : "",
               node->kernel ? node->kernel : "");
    }
    free(all.steps);
    return HS_OK;
}

static json_t *figures_json(const cost *one)
{
    json_t *object = json_pack("{sf sf}", "mean_ms", one->ms, "calls", one->calls);

    if (one->least_ms > 0)
        hs_json_put(&object, "share_of_peak", json_real(share_of(one->least_ms, one->ms)));
    return object;
}

static json_t *step_json(const cost *one)
{
    json_t *object = figures_json(one), *nodes = json_array();

    for (int i = 0; i < one->step->node_count; i++)
        hs_json_push(&nodes, hs_json_node(&one->step->nodes[i]));
    hs_json_put(&object, "depth", json_integer(one->step->depth));
    hs_json_put(&object, "nodes", nodes);
    if (!one->step->dispatches)
        return object;

    json_t *dispatches = json_array();

    for (const hs_profiled_dispatch *each = one->step->dispatches; each; each = each->next)
        hs_json_push(&dispatches, json_pack("{so sf}", "name", hs_json_text(each->name), "mean_ms",
                                            dispatch_ms(one, each)));
    hs_json_put(&object, "dispatches", dispatches);
    return object;
}

static json_t *op_json(const cost *one)
{
    const hs_node_info *node = one->step->nodes;
    json_t *object = figures_json(one);

    hs_json_put(&object, "op", hs_json_text(op_of(one->step)));
    hs_json_put(&object, "delegate", hs_json_text(node->delegate));
    if (node->kernel)
        hs_json_put(&object, "kernel", hs_json_text(node->kernel));
    return object;
}

void hs_put_profile(json_t **object, const hs_profiled_runs *runs)
{
    costs all;
    const bool is_found = find_costs(runs, &all);
    json_t *steps = is_found ? json_array() : NULL, *ops = json_array();

    for (size_t i = 0; is_found && i < all.step_count; i++)
        hs_json_push(&steps, step_json(&all.steps[i]));
    for (size_t i = 0; i < all.op_count; i++)
        hs_json_push(&ops, op_json(&all.ops[i]));
    hs_json_put(object, "steps", steps);
    hs_json_put(object, "ops", ops);
    free(all.steps);
}
