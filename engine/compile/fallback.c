#include "engine/compile/fallback.h"

const char *hs_fallback_name(hs_fallback kind)
{
    static const char *const names[HS_FALLBACK_KINDS] = {"none",           "declined",   "small_region",
                                                         "failed_compile", "late_shape", "failed_run"};

    return names[kind];
}

unsigned hs_lost_backends(const hs_target *target)
{
    unsigned lost = 0;

    for (int i = 0; i < target->backend_count; i++)
        lost |= *target->backends[i].is_lost ? HS_BIT(i) : 0;
    return lost;
}

hs_status hs_check_fallbacks(const hs_target *target, const hs_node_info *nodes, int count, hs_error *err)
{
    const hs_node_info *first = NULL;
    int found = 0;

    if (!target->forbids_fallback || hs_lost_backends(target))
        return HS_OK;
    for (const hs_node_info *node = nodes; node < nodes + count; node++)
        if (node->fallback && node->kernel && found++ == 0)
            first = node;
    if (!first)
        return HS_OK;
    return hs_fail(err, HS_UNSUPPORTED,
                   "strict_placement is set, but %d %s to the engine; the first is \"%.200s\" (%s): %s",
                   found, found == 1 ? "node falls back" : "nodes fall back", first->name, first->op,
                   first->reason);
}

void hs_count_fallbacks(const hs_target *target, const hs_node_info *nodes, int count)
{
    for (int i = 0; i < count; i++)
        if (nodes[i].fallback)
            target->fallback_counts[nodes[i].fallback]++;
}
