#include <stdlib.h>

#include "daemon/commands/profile.h"
#include "daemon/commands/report.h"
#include "daemon/commands/workbench.h"

enum {
    WARM_UP_RUNS = 2,
    MIN_RUNS = 5,
    MAX_RUNS = 1 << 22,
};

/* One variant's times. */
struct timing {
    const hs_variant_info *info;
    uint64_t *run_ns; /* sorted, once it is complete */
    size_t runs;
    hs_profile *profile; /* NULL without --profile */
};

static int compare_times(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static hs_status run_once(hs_workbench *bench, hs_variant *variant, hs_profile *profile, hs_error *err)
{
    hs_runner runner = hs_workbench_runner(bench);

    runner.profile = profile;
    if (hs_runner_run(&runner, variant, &bench->tensors.inputs, &bench->tensors.outputs, err) != HS_OK)
        return hs_workbench_explain(bench, err);
    return HS_OK;
}

static hs_status measure(hs_workbench *bench, hs_variant *variant, size_t least_runs, struct timing *timing,
                         hs_error *err)
{
    uint64_t now_ns = hs_now_ns(), end_ns = now_ns + (uint64_t)(bench->invocation->arguments->seconds * 1e9);

    timing->runs = 0;
    while (timing->runs < least_runs || (now_ns < end_ns && timing->runs < MAX_RUNS)) {
        uint64_t began_ns = now_ns;

        HS_TRY(run_once(bench, variant, timing->profile, err));
        now_ns = hs_now_ns();
        timing->run_ns[timing->runs++] = now_ns - began_ns;
    }
    qsort(timing->run_ns, timing->runs, sizeof *timing->run_ns, compare_times);
    return HS_OK;
}

static double percentile_ms(const struct timing *timing, size_t percent)
{
    size_t rank = timing->runs * percent / 100;

    return (double)timing->run_ns[rank] / 1e6;
}

static hs_status print_timing(const struct timing *timing, hs_error *err)
{
    printf("variant ");
    hs_print_text(timing->info->name, 0);
    printf("\n  median %.3f ms, min %.3f ms, p90 %.3f ms over %zu runs; compiled in %.1f ms\n",
           percentile_ms(timing, 50), percentile_ms(timing, 0), percentile_ms(timing, 90), timing->runs,
           (double)timing->info->compile_ns / 1e6);
    if (timing->profile)
        HS_TRY(hs_print_profile(&(hs_profiled_runs){timing->profile, timing->runs}, err));
    fflush(stdout);
    return HS_OK;
}

static json_t *timing_json(const struct timing *timing)
{
    json_t *object = json_pack("{so}", "name", hs_json_text(timing->info->name));

    hs_json_put(&object, "median_ms", json_real(percentile_ms(timing, 50)));
    hs_json_put(&object, "min_ms", json_real(percentile_ms(timing, 0)));
    hs_json_put(&object, "p90_ms", json_real(percentile_ms(timing, 90)));
    hs_json_put(&object, "runs", json_integer((json_int_t)timing->runs));
    hs_json_put(&object, "compile_ms", json_real((double)timing->info->compile_ns / 1e6));
    if (timing->profile)
        hs_put_profile(&object, &(hs_profiled_runs){timing->profile, timing->runs});
    return object;
}

/* Whether another line has come. */
static bool await_turn(void)
{
    int next;

    fflush(stdout);
    while ((next = getchar()) != '\n' && next != EOF)
        continue;
    return next != EOF;
}

static hs_status take_turns(hs_workbench *bench, hs_variant *variant, struct timing *timing, hs_error *err)
{
    do {
        HS_TRY(measure(bench, variant, 1, timing, err));
        printf("%.6f\n", percentile_ms(timing, 50));
    } while (await_turn());
    return HS_OK;
}

static hs_status time_runs(hs_workbench *bench, hs_variant *variant, struct timing *timing, json_t **results,
                           hs_error *err)
{
    const hs_arguments *arguments = bench->invocation->arguments;

    for (int i = 0; i < WARM_UP_RUNS; i++)
        HS_TRY(run_once(bench, variant, NULL, err));
    if (arguments->turns)
        return take_turns(bench, variant, timing, err);
    if (arguments->profile)
        HS_TRY(hs_profile_create(&timing->profile, err));
    HS_TRY(measure(bench, variant, MIN_RUNS, timing, err));
    if (!arguments->json)
        return print_timing(timing, err);
    hs_json_push(results, timing_json(timing));
    return HS_OK;
}

static hs_status time_variant(hs_workbench *bench, hs_variant *variant, json_t **results, hs_error *err)
{
    if (bench->chosen.kind == HS_MATCH_PADDED) {
        hs_log(HS_LOG_WARNING, "those shapes are padded to %s, which is timed on made-up inputs",
               hs_variant_describe(variant)->name);
        hs_run_tensors_free(&bench->tensors);
        HS_TRY(hs_run_tensors_init(&bench->tensors, bench->loaded.model, err));
    }
    HS_TRY(hs_synthesise_inputs(&bench->tensors, bench->loaded.model, variant, err));

    struct timing timing = {.info = hs_variant_describe(variant),
                            .run_ns = calloc(MAX_RUNS, sizeof(uint64_t))};

    if (!timing.run_ns)
        return hs_out_of_memory(err);

    const hs_status status = time_runs(bench, variant, &timing, results, err);

    if (status == HS_INVALID)
        hs_error_append(err, " (if the made-up inputs are to blame, give real ones with --input)");
    hs_profile_free(timing.profile);
    free(timing.run_ns);
    return status;
}

static hs_status time_variants(hs_workbench *bench, json_t **results, hs_error *err)
{
    hs_variant *variant;

    HS_TRY(hs_workbench_choose(bench, err));
    if (bench->invocation->arguments->turns && hs_workbench_variant(bench, 1))
        return hs_fail(err, HS_INVALID, "--turns times one variant; choose it with --shape or --input");
    for (size_t i = 0; (variant = hs_workbench_variant(bench, i)); i++) {
        if (time_variant(bench, variant, results, err) != HS_OK)
            return hs_error_prefix(err, "variant %s", hs_variant_describe(variant)->name);
        /* The next variant needs inputs of its own shapes. */
        hs_run_tensors_free(&bench->tensors);
        HS_TRY(hs_run_tensors_init(&bench->tensors, bench->loaded.model, err));
    }
    return HS_OK;
}

static hs_status report(hs_workbench *bench, hs_error *err)
{
    json_t *results = json_array();
    hs_status status = time_variants(bench, &results, err);

    if (status == HS_OK && bench->invocation->arguments->json)
        status = hs_print_json(json_pack("{sO}", "variants", results), 2, err);
    json_decref(results);
    return status;
}

static hs_status benchmark(const hs_invocation *invocation, hs_error *err)
{
    return hs_with_workbench(invocation, report, err);
}

const hs_command hs_command_bench = {
    .name = "bench",
    .summary = "time each variant, or each step",
    .usage.takes_one_model = true,
    .usage.takes = {[HS_OPTION_INPUT] = true,
                    [HS_OPTION_SHAPE] = true,
                    [HS_OPTION_SECONDS] = true,
                    [HS_OPTION_PROFILE] = true,
                    [HS_OPTION_TURNS] = true,
                    [HS_OPTION_JSON] = true},
    .usage.description =
        "Times the engine alone, with no HTTP, on each listed variant or on the shapes given here.\n"
        "Inputs that have no --input are made up: noise for floats, and ones for the rest.\n",
    .usage.examples = "  hotshape bench model.onnx --threads 1\n"
                      "  hotshape bench model.onnx --shape input_ids=1x128 --profile\n",
    .run = benchmark,
};
