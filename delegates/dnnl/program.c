#include "delegates/dnnl/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#define SHARED_LOOP _Pragma("omp parallel for simd if (parallel : count > 32768)")
#else
#define SHARED_LOOP
#endif

enum {
    SCRATCH = HS_DNNL_OPERANDS,
    ARGUMENTS
};

/* oneDNN does not say how much code it has generated. This is about what a primitive was measured to hold. */
enum {
    PRIMITIVE_BYTES = 100 << 10
};

static const int argument_ids[ARGUMENTS] = {
    [HS_DNNL_SOURCE] = DNNL_ARG_SRC, [HS_DNNL_WEIGHTS] = DNNL_ARG_WEIGHTS, [HS_DNNL_BIAS] = DNNL_ARG_BIAS,
    [HS_DNNL_RESULT] = DNNL_ARG_DST, [SCRATCH] = DNNL_ARG_SCRATCHPAD,
};

struct hs_delegate_program {
    const hs_delegate_device *device;
    int threads;
    dnnl_primitive_t primitive;
    hs_dnnl_clamp clamp;
    /* Some primitives start their sums from the residual, so it is left to them only if an activation of
     * theirs must follow it. */
    bool primitive_adds;
    hs_dnnl_md *mds[ARGUMENTS];       /* NULL where an argument is absent */
    const void *constants[ARGUMENTS]; /* or else: */
    int input_indexes[ARGUMENTS];
};

/* What a compile needs only while it lasts. */
typedef struct draft {
    hs_dnnl_problem problem;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attr;
    hs_dnnl_md *any_weights;
    dnnl_primitive_desc_t desc;
} draft;

static dnnl_status_t describe_arguments(draft *d, hs_delegate_program *program)
{
    for (int i = 0; i < HS_DNNL_OPERANDS; i++)
        if (d->problem.operands[i].value)
            HS_DNNL_TRY(hs_dnnl_md_create(&d->problem.operands[i], false, &program->mds[i]));
    HS_DNNL_TRY(dnnl_post_ops_create(&d->post_ops));
    program->primitive_adds =
        program->mds[HS_DNNL_RESIDUAL] && d->problem.activation.algorithm != dnnl_alg_kind_undef;
    if (program->primitive_adds)
        HS_DNNL_TRY(hs_dnnl_append_sum(d->post_ops));
    if (d->problem.activation.algorithm != dnnl_alg_kind_undef)
        HS_DNNL_TRY(hs_dnnl_append_activation(d->post_ops, &d->problem.activation));
    program->clamp = d->problem.clamp;
    HS_DNNL_TRY(dnnl_primitive_attr_create(&d->attr));
    HS_DNNL_TRY(dnnl_primitive_attr_set_post_ops(d->attr, d->post_ops));
    /* Scratch comes from the arena, which is also what lets workers share a primitive. */
    return dnnl_primitive_attr_set_scratchpad_mode(d->attr, dnnl_scratchpad_mode_user);
}

static dnnl_status_t try_weights(draft *d, const hs_delegate_program *program, const hs_dnnl_md *weights)
{
    const hs_dnnl_md *mds[HS_DNNL_OPERANDS];
    const char *kernel;

    for (int i = 0; i < HS_DNNL_OPERANDS; i++)
        mds[i] = i == HS_DNNL_WEIGHTS ? weights : program->mds[i];
    dnnl_primitive_desc_destroy(d->desc);
    d->desc = NULL;
    HS_DNNL_TRY(hs_dnnl_primitive_desc(&d->problem, mds, d->attr, program->device->engine, &d->desc));
    HS_DNNL_TRY(dnnl_primitive_desc_query(d->desc, dnnl_query_impl_info_str, 0, &kernel));
    /* Its reference kernels are a hundred times slower than the engine's fast ones. */
    return strncmp(kernel, "ref", 3) == 0 ? dnnl_unimplemented : dnnl_success;
}

static dnnl_status_t make_primitive(draft *d, const hs_delegate_model *model, hs_delegate_program *program)
{
    const hs_dnnl_operand *weights = &d->problem.operands[HS_DNNL_WEIGHTS];

    hs_dnnl_set_threads(program->threads);
    HS_DNNL_TRY(describe_arguments(d, program));
    if (weights->value && model->device->host->is_constant(weights->value)) {
        /* oneDNN likes different layouts at different shapes, but a second copy costs more than it gains. */
        const hs_dnnl_md *held = hs_dnnl_held_weights(model, weights->value, program->mds[HS_DNNL_WEIGHTS]);

        HS_DNNL_TRY(hs_dnnl_md_create(weights, true, &d->any_weights));
        if (!held || try_weights(d, program, held) != dnnl_success)
            HS_DNNL_TRY(try_weights(d, program, d->any_weights));
    } else {
        HS_DNNL_TRY(try_weights(d, program, program->mds[HS_DNNL_WEIGHTS]));
    }

    const hs_dnnl_md *scratch = dnnl_primitive_desc_query_md(d->desc, dnnl_query_scratchpad_md, 0);

    if (scratch && dnnl_memory_desc_get_size(scratch) > 0)
        HS_DNNL_TRY(hs_dnnl_md_clone(scratch, &program->mds[SCRATCH]));
    return dnnl_primitive_create(&program->primitive, d->desc);
}

static hs_status bind_weights(const draft *d, hs_delegate_model *model, hs_delegate_program *program,
                              hs_error *err)
{
    hs_dnnl_md *plain = program->mds[HS_DNNL_WEIGHTS], *packed;
    const dnnl_status_t cloned =
        hs_dnnl_md_clone(dnnl_primitive_desc_query_md(d->desc, dnnl_query_weights_md, 0), &packed);

    if (cloned != dnnl_success)
        return hs_dnnl_check(model->device->host, cloned, err);
    program->mds[HS_DNNL_WEIGHTS] = packed;

    const hs_status status = hs_dnnl_pack_weights(model, d->problem.operands[HS_DNNL_WEIGHTS].value, plain,
                                                  packed, &program->constants[HS_DNNL_WEIGHTS], err);

    hs_dnnl_md_free(plain);
    return status;
}

static hs_status bind_inputs(const draft *d, hs_delegate_model *model, const hs_region *region,
                             hs_delegate_program *program, hs_error *err)
{
    const hs_host *host = model->device->host;
    hs_status status = HS_OK;

    for (int i = 0; i < HS_DNNL_RESULT && status == HS_OK; i++) {
        const hs_value *value = d->problem.operands[i].value;

        if (value && host->is_constant(value))
            status = i == HS_DNNL_WEIGHTS ? bind_weights(d, model, program, err)
                                          : host->plain_data(value, &program->constants[i], err);
        for (int k = 0; k < region->input_count; k++)
            if (region->inputs[k] == value)
                program->input_indexes[i] = k;
    }
    return status;
}

static bool can_overwrite_residual(const hs_dnnl_problem *problem, const hs_delegate_program *program)
{
    const hs_value *residual = problem->operands[HS_DNNL_RESIDUAL].value;

    for (int i = 0; i < HS_DNNL_RESIDUAL; i++)
        if (problem->operands[i].value == residual)
            return false;
    return program->primitive_adds && !program->constants[HS_DNNL_RESIDUAL];
}

hs_status hs_dnnl_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                          hs_memory_needs *out_needs, hs_error *err)
{
    const hs_host *host = model->device->host;
    hs_delegate_program *program = malloc(sizeof *program);
    draft d = {0};

    if (!program)
        return hs_dnnl_check(host, dnnl_out_of_memory, err);
    *program = (hs_delegate_program){.device = model->device, .threads = region->threads};

    hs_status status = hs_dnnl_describe(host, region->nodes[0], &d.problem, err);

    if (status == HS_OK)
        status = hs_dnnl_check(host, make_primitive(&d, model, program), err);
    if (status == HS_OK)
        status = bind_inputs(&d, model, region, program, err);
    dnnl_primitive_desc_destroy(d.desc);
    hs_dnnl_md_free(d.any_weights);
    dnnl_primitive_attr_destroy(d.attr);
    dnnl_post_ops_destroy(d.post_ops);
    if (status != HS_OK) {
        hs_dnnl_program_free(program);
        return status;
    }
    out_needs->scratch_bytes = program->mds[SCRATCH] ? dnnl_memory_desc_get_size(program->mds[SCRATCH]) : 0;
    out_needs->held_bytes = PRIMITIVE_BYTES;
    if (can_overwrite_residual(&d.problem, program))
        out_needs->may_overwrite = 1u << program->input_indexes[HS_DNNL_RESIDUAL];
    *out = program;
    return HS_OK;
}

void hs_dnnl_program_free(hs_delegate_program *program)
{
    dnnl_primitive_destroy(program->primitive);
    for (int i = 0; i < ARGUMENTS; i++)
        hs_dnnl_md_free(program->mds[i]);
    free(program);
}

static void *data_of(const hs_delegate_program *program, const hs_buffers *buffers, int argument)
{
    if (argument == SCRATCH)
        return buffers->scratch;
    if (argument == HS_DNNL_RESULT)
        return buffers->outputs[0].data;
    return program->constants[argument] ? (void *)program->constants[argument]
                                        : buffers->inputs[program->input_indexes[argument]].data;
}

/* Lets NaN through. */
static float clamped(float x, float low, float high)
{
    const float raised = low > x ? low : x;

    return high < raised ? high : raised;
}

/* What the primitive has left of the epilogue. */
static void finish(const hs_delegate_program *program, const hs_buffers *buffers)
{
    const bool adds = program->mds[HS_DNNL_RESIDUAL] && !program->primitive_adds,
               clamps = program->clamp.is_on;
    const size_t count = dnnl_memory_desc_get_size(program->mds[HS_DNNL_RESULT]) / sizeof(float);
    const float low = clamps ? program->clamp.low : -INFINITY, high = clamps ? program->clamp.high : INFINITY;
    float *y = buffers->outputs[0].data;

    if (adds) {
        const float *residual = data_of(program, buffers, HS_DNNL_RESIDUAL);

        SHARED_LOOP
        for (size_t i = 0; i < count; i++)
            y[i] = clamped(y[i] + residual[i], low, high);
    } else if (clamps) {
        SHARED_LOOP
        for (size_t i = 0; i < count; i++)
            y[i] = clamped(y[i], low, high);
    }
}

hs_status hs_dnnl_run(const hs_delegate_program *program, hs_delegate_context *context,
                      const hs_buffers *buffers, hs_error *err)
{
    dnnl_exec_arg_t args[ARGUMENTS];
    dnnl_status_t status = dnnl_success;
    int count = 0;

    hs_dnnl_set_threads(program->threads);
    /* The primitive adds to what its output holds. The plan may have put the residual there. */
    if (program->primitive_adds && data_of(program, buffers, HS_DNNL_RESIDUAL) != buffers->outputs[0].data)
        memcpy(buffers->outputs[0].data, data_of(program, buffers, HS_DNNL_RESIDUAL),
               dnnl_memory_desc_get_size(program->mds[HS_DNNL_RESIDUAL]));
    /* A memory object is only a descriptor and a pointer, but a mutable one, so each run has its own. */
    for (int i = 0; i < ARGUMENTS && status == dnnl_success; i++) {
        if (!program->mds[i] || i == HS_DNNL_RESIDUAL)
            continue;
        args[count] = (dnnl_exec_arg_t){argument_ids[i], NULL};
        status = dnnl_memory_create(&args[count++].memory, program->mds[i], program->device->engine,
                                    data_of(program, buffers, i));
    }
    if (status == dnnl_success)
        status = dnnl_primitive_execute(program->primitive, context->stream, count, args);
    if (status == dnnl_success)
        status = dnnl_stream_wait(context->stream);
    if (status == dnnl_success)
        finish(program, buffers);
    while (count > 0)
        dnnl_memory_destroy(args[--count].memory);
    return hs_dnnl_check(program->device->host, status, err);
}
