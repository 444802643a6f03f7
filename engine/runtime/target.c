#include "engine/runtime/target.h"

#include <assert.h>

#include "engine/compile/passes.h"
#include "engine/runtime/device.h"

static void find_kept_ops(hs_target *target)
{
    size_t count = 0;

    for (const hs_op *const *op = hs_composites; *op; op++) {
        bool is_wanted = false;

        for (int i = 0; i < target->backend_count; i++)
            is_wanted |= hs_backend_keeps(&target->backends[i], *op);
        assert(count + 1 < HS_COUNT_OF(target->kept));
        if (is_wanted)
            target->kept[count++] = *op;
    }
}

hs_status hs_target_open(hs_target *target, hs_weight_cache *weight_cache, const hs_model_options *options,
                         _Atomic uint64_t *fallback_counts, hs_error *err)
{
    *target = (hs_target){.threads = options->threads,
                          .only_where_faster = options->only_where_faster,
                          .returns_small_regions = options->returns_small_regions,
                          .forbids_fallback = options->forbids_fallback,
                          .keeps_graphs = options->keeps_graphs,
                          .max_run_bytes = options->max_run_bytes,
                          .fold_budget = 32 << 20 /* enough for the attention masks of long sequences */};
    target->fallback_counts = fallback_counts;
    for (int i = 0; i < options->device_count; i++) {
        hs_device *device = options->devices[i];

        if (device->is_lost && options->forbids_fallback)
            return hs_fail(err, HS_UNAVAILABLE, "strict_placement is set, but delegate \"%s\" has been lost",
                           device->name);
        if (i == weight_cache->model_count) {
            if (device->delegate->model_open(device->state, &weight_cache->models[i], err) != HS_OK)
                return hs_error_prefix(err, "delegate \"%s\"", device->name);
            weight_cache->model_count++;
        }
        target->backends[target->backend_count++] = (hs_backend){.name = device->name,
                                                                 .delegate = device->delegate,
                                                                 .device = device->state,
                                                                 .model = weight_cache->models[i],
                                                                 .owner = device,
                                                                 .is_lost = &device->is_lost};
    }
    find_kept_ops(target);
    return HS_OK;
}
