#include "engine/runtime/profile.h"

#include <stdlib.h>

#include "engine/base/hash.h"
#include "engine/kernels/peak.h"
#include "engine/ops/blend.h"
#include "engine/ops/gather.h"
#include "engine/ops/strided.h"

enum {
    BUCKETS = 1024
};

/* A stage has a variant for each set of shapes, and their steps add up wherever they are alike. */
typedef struct identity {
    const struct hs_profile_entry *within;
    const void *what; /* a late step's node, or a static step's op */
    size_t index;
} identity;

typedef struct hs_profile_entry {
    hs_profiled_step step; /* first, so that it converts */
    identity identity;
    struct hs_profile_entry *next, *next_in_bucket;
} entry;

struct hs_profile {
    hs_zone zone;
    entry *first, *last, *within;
    entry *buckets[BUCKETS];
    hs_profiled_dispatch **next_dispatch; /* of the region that is running */
    uint64_t charged_ns;                  /* to all entries */
    int threads;
    hs_peak peak;
};

hs_status hs_profile_create(hs_profile **out, hs_error *err)
{
    *out = calloc(1, sizeof **out);
    return *out ? HS_OK : hs_out_of_memory(err);
}

void hs_profile_free(hs_profile *profile)
{
    if (profile)
        hs_zone_free(&profile->zone);
    free(profile);
}

const hs_profiled_step *hs_profile_next(const hs_profile *profile, const hs_profiled_step *previous)
{
    const entry *next = previous ? ((const entry *)previous)->next : profile->first;

    return next ? &next->step : NULL;
}

/* A new entry has no nodes. Gives NULL if there is no memory. */
static entry *find_entry(hs_profile *profile, const void *what, size_t index)
{
    const identity wanted = {.within = profile->within, .what = what, .index = index};
    const uint64_t hash = hs_hash_word(hs_hash_word((uintptr_t)wanted.within, (uintptr_t)what), index);
    entry **bucket = &profile->buckets[hash % BUCKETS], *found = *bucket;

    for (; found; found = found->next_in_bucket)
        if (found->identity.within == wanted.within && found->identity.what == what &&
            found->identity.index == index)
            return found;
    found = hs_zone_new(&profile->zone, entry, 1);
    if (!found)
        return NULL;
    *found = (entry){.step.depth = wanted.within ? wanted.within->step.depth + 1 : 0,
                     .identity = wanted,
                     .next_in_bucket = *bucket};
    *(profile->last ? &profile->last->next : &profile->first) = found;
    return *bucket = profile->last = found;
}

/* A stage's variant may be evicted before the profile is read. */
static bool copy_nodes(hs_zone *zone, const hs_variant_info *info, int step, hs_profiled_step *out)
{
    size_t count = 0;

    for (int i = 0; i < info->node_count; i++)
        count += info->nodes[i].step == step;

    hs_node_info *copy = hs_zone_new(zone, hs_node_info, count);

    out->nodes = copy;
    for (const hs_node_info *node = info->nodes; copy && node < info->nodes + info->node_count; node++) {
        if (node->step != step)
            continue;
        *copy = *node;
        copy->shape = hs_zone_copy(zone, node->shape, sizeof *node->shape);
        copy->fused = node->fused ? hs_zone_printf(zone, "%s", node->fused) : NULL;
        copy->reason = node->reason ? hs_zone_printf(zone, "%s", node->reason) : NULL;
        if (!copy->shape || !copy->fused != !node->fused || !copy->reason != !node->reason)
            return false;
        copy++;
        out->node_count++;
    }
    return copy;
}

static void count_bytes(const hs_step *step, hs_profiled_step *totals)
{
    const hs_call *call = &step->plan->call;
    const hs_op *op = call->op;
    const bool picks = op == &hs_op_gather || op == &hs_op_gather_elements || op == &hs_op_gather_nd ||
                       op == &hs_op_slice || op == &hs_op_blend;

    for (int i = 0; i < call->input_count + call->output_count; i++) {
        size_t bytes = call->in[i].dtype == HS_NO_DTYPE ? 0 : hs_tensor_bytes(&call->in[i]);

        if (i == 0 && picks)
            bytes = HS_MIN(bytes, hs_tensor_bytes(&call->in[call->input_count]));
        *(step->places[i].kind == HS_FIXED ? &totals->constant_bytes : &totals->bytes) += (double)bytes;
    }
}

static void charge(hs_profile *profile, entry *to, uint64_t ns)
{
    to->step.calls++;
    to->step.ns += ns;
    profile->charged_ns += ns;
}

static entry *find_step(hs_profile *profile, const hs_variant *variant, const hs_step *step)
{
    const size_t index = (size_t)(step - variant->steps);
    entry *found = find_entry(profile, step->plan->call.op, index);

    return found &&
                   (found->step.nodes || copy_nodes(&profile->zone, &variant->info, (int)index, &found->step))
               ? found
               : NULL;
}

hs_status hs_profile_region(hs_profile *profile, const hs_variant *variant, const hs_step *step,
                            hs_error *err)
{
    entry *found = find_step(profile, variant, step);

    if (!found)
        return hs_out_of_memory(err);
    profile->next_dispatch = &found->step.dispatches;
    return HS_OK;
}

void hs_profile_dispatch(hs_profile *profile, const char *name, double ns)
{
    hs_profiled_dispatch **link = profile->next_dispatch;

    if (link && !*link) {
        const hs_profiled_dispatch fresh = {.name = hs_zone_printf(&profile->zone, "%s", name)};

        *link = fresh.name ? hs_zone_copy(&profile->zone, &fresh, sizeof fresh) : NULL;
    }
    profile->next_dispatch = link && *link ? &(*link)->next : NULL;
    if (profile->next_dispatch)
        (*link)->ns += ns;
}

hs_status hs_profile_step(hs_profile *profile, const hs_variant *variant, const hs_step *step, uint64_t ns,
                          hs_error *err)
{
    entry *found = find_step(profile, variant, step);

    if (!found)
        return hs_out_of_memory(err);
    charge(profile, found, ns);
    profile->threads = variant->threads;
    found->step.multiply_adds += step->multiply_adds;
    found->step.is_integer = step->is_integer;
    count_bytes(step, &found->step);
    return HS_OK;
}

hs_status hs_profile_enter(hs_profile *profile, const hs_node *node, hs_profile_scope *out, hs_error *err)
{
    entry *found = find_entry(profile, node, 0);

    if (found && !found->step.nodes) {
        const hs_node_info info = {.op = node->op->name,
                                   .name = node->name,
                                   .delegate = "engine",
                                   .kernel = "late",
                                   .dtype = node->outputs[0]->dtype,
                                   .shape = &node->outputs[0]->shape};

        found->step.nodes = hs_zone_copy(&profile->zone, &info, sizeof info);
        found->step.node_count = found->step.nodes ? 1 : 0;
    }
    if (!found || !found->step.nodes)
        return hs_out_of_memory(err);
    *out = (hs_profile_scope){.entry = found,
                              .outer = profile->within,
                              .started_ns = hs_now_ns(),
                              .charged_ns = profile->charged_ns};
    profile->within = found;
    return HS_OK;
}

void hs_profile_leave(hs_profile *profile, const hs_profile_scope *scope)
{
    charge(profile, scope->entry,
           hs_now_ns() - scope->started_ns - (profile->charged_ns - scope->charged_ns));
    profile->within = scope->outer;
}

double hs_profile_least_ns(hs_profile *profile, const hs_profiled_step *step, double model_bytes)
{
    hs_peak *peak = &profile->peak;
    const double moving = step->bytes / hs_peak_bytes_per_ns(peak, step->bytes / (double)step->calls) +
                          step->constant_bytes / hs_peak_bytes_per_ns(peak, model_bytes);
    const double multiplying = step->multiply_adds / hs_peak_multiply_adds_per_ns(peak, step->is_integer);

    return HS_MAX(moving, multiplying) / HS_MAX(profile->threads, 1);
}
