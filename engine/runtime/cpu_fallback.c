#include "engine/runtime/cpu_fallback.h"

#include <stdlib.h>

#include "engine/ir/compilation.h"

static hs_status compile_cpu_fallback(hs_variant *variant, hs_error *err)
{
    hs_shape *shapes = calloc((size_t)variant->input_count + 1, sizeof *shapes);
    hs_variant *cpu_fallback;

    if (!shapes)
        return hs_out_of_memory(err);
    for (int i = 0; i < variant->input_count; i++)
        shapes[i] = variant->info.inputs[i].shape;

    const hs_target *target = variant->target;
    const hs_target bare = {.threads = target->threads,
                            .max_run_bytes = target->max_run_bytes,
                            .fold_budget = target->fold_budget};
    const hs_status status = hs_variant_compile(variant->source, &(hs_input_shapes){.shapes = shapes},
                                                variant->info.name, &bare, &cpu_fallback, err);

    free(shapes);
    if (status == HS_OK)
        variant->cpu_fallback = cpu_fallback;
    return status;
}

static hs_status compile_in_turn(hs_variant *variant, hs_error *err)
{
    hs_store *store = variant->source->store;

    HS_TRY(hs_take_turn(store, &variant->is_compiling_fallback, err));

    /* Another run may have compiled it while this one waited. */
    const hs_status status = variant->cpu_fallback ? HS_OK : compile_cpu_fallback(variant, err);

    hs_end_turn(store, &variant->is_compiling_fallback);
    return status;
}

hs_status hs_variant_cpu_fallback(hs_variant *variant, const atomic_bool *cancel, hs_variant **out,
                                  hs_error *err)
{
    if (!variant->cpu_fallback) {
        hs_compilation compilation;

        hs_compilation_begin(&compilation, variant->source->store, cancel);
        HS_TRY(hs_compilation_end(&compilation, compile_in_turn(variant, err), err));
    }
    *out = variant->cpu_fallback;
    return HS_OK;
}
