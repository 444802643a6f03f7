#include "delegates/dnnl/compat.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <stdlib.h>

#ifdef _OPENMP
#include <omp.h>
#endif

void hs_dnnl_set_threads(int threads)
{
#ifdef _OPENMP
    omp_set_num_threads(threads);
#else
    (void)threads;
#endif
}

hs_status hs_dnnl_check(const hs_host *host, dnnl_status_t status, hs_error *err)
{
    if (status == dnnl_success)
        return HS_OK;
    if (status == dnnl_unimplemented)
        return host->report(err, HS_UNSUPPORTED, "oneDNN has no fast kernel for these shapes");
    return host->report(err, status == dnnl_out_of_memory ? HS_NO_MEMORY : HS_INTERNAL, "oneDNN reports %s",
                        dnnl_status2str(status));
}

#if DNNL_VERSION_MAJOR >= 3

dnnl_status_t hs_dnnl_md_create(const hs_dnnl_operand *operand, bool any_layout, hs_dnnl_md **out)
{
    if (any_layout)
        return dnnl_memory_desc_create_with_tag(out, operand->rank, operand->dims, dnnl_f32,
                                                dnnl_format_tag_any);
    return dnnl_memory_desc_create_with_strides(out, operand->rank, operand->dims, dnnl_f32,
                                                operand->strides);
}

dnnl_status_t hs_dnnl_md_clone(const hs_dnnl_md *md, hs_dnnl_md **out)
{
    return dnnl_memory_desc_clone(out, md);
}

void hs_dnnl_md_free(hs_dnnl_md *md)
{
    dnnl_memory_desc_destroy(md);
}

dnnl_status_t hs_dnnl_append_sum(dnnl_post_ops_t post_ops)
{
    return dnnl_post_ops_append_sum(post_ops, 1, 0, dnnl_data_type_undef);
}

dnnl_status_t hs_dnnl_append_activation(dnnl_post_ops_t post_ops, const hs_dnnl_activation *activation)
{
    return dnnl_post_ops_append_eltwise(post_ops, activation->algorithm, activation->alpha, activation->beta);
}

dnnl_status_t hs_dnnl_primitive_desc(const hs_dnnl_problem *problem, const hs_dnnl_md *const *mds,
                                     const_dnnl_primitive_attr_t attr, dnnl_engine_t engine,
                                     dnnl_primitive_desc_t *out)
{
    const hs_dnnl_md *source = mds[HS_DNNL_SOURCE], *weights = mds[HS_DNNL_WEIGHTS],
                     *bias = mds[HS_DNNL_BIAS];
    const hs_dnnl_md *result = mds[HS_DNNL_RESULT];

    switch (problem->kind) {
    case dnnl_matmul:
        return dnnl_matmul_primitive_desc_create(out, engine, source, weights, bias, result, attr);
    case dnnl_convolution:
        return dnnl_convolution_forward_primitive_desc_create(
            out, engine, dnnl_forward_inference, problem->algorithm, source, weights, bias, result,
            problem->strides, problem->gaps, problem->pads_before, problem->pads_after, attr);
    default:
        return dnnl_pooling_forward_primitive_desc_create(
            out, engine, dnnl_forward_inference, problem->algorithm, source, result, problem->strides,
            problem->size, problem->gaps, problem->pads_before, problem->pads_after, attr);
    }
}

#else

dnnl_status_t hs_dnnl_md_create(const hs_dnnl_operand *operand, bool any_layout, hs_dnnl_md **out)
{
    hs_dnnl_md md;

    if (any_layout)
        HS_DNNL_TRY(
            dnnl_memory_desc_init_by_tag(&md, operand->rank, operand->dims, dnnl_f32, dnnl_format_tag_any));
    else
        HS_DNNL_TRY(
            dnnl_memory_desc_init_by_strides(&md, operand->rank, operand->dims, dnnl_f32, operand->strides));
    return hs_dnnl_md_clone(&md, out);
}

dnnl_status_t hs_dnnl_md_clone(const hs_dnnl_md *md, hs_dnnl_md **out)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return dnnl_out_of_memory;
    **out = *md;
    return dnnl_success;
}

void hs_dnnl_md_free(hs_dnnl_md *md)
{
    free(md);
}

dnnl_status_t hs_dnnl_append_sum(dnnl_post_ops_t post_ops)
{
    return dnnl_post_ops_append_sum(post_ops, 1);
}

dnnl_status_t hs_dnnl_append_activation(dnnl_post_ops_t post_ops, const hs_dnnl_activation *activation)
{
    return dnnl_post_ops_append_eltwise(post_ops, 1, activation->algorithm, activation->alpha,
                                        activation->beta);
}

dnnl_status_t hs_dnnl_primitive_desc(const hs_dnnl_problem *problem, const hs_dnnl_md *const *mds,
                                     const_dnnl_primitive_attr_t attr, dnnl_engine_t engine,
                                     dnnl_primitive_desc_t *out)
{
    const hs_dnnl_md *source = mds[HS_DNNL_SOURCE], *weights = mds[HS_DNNL_WEIGHTS],
                     *bias = mds[HS_DNNL_BIAS];
    const hs_dnnl_md *result = mds[HS_DNNL_RESULT];
    union {
        dnnl_matmul_desc_t matmul;
        dnnl_convolution_desc_t convolution;
        dnnl_pooling_desc_t pooling;
    } op;

    if (problem->kind == dnnl_matmul)
        HS_DNNL_TRY(dnnl_matmul_desc_init(&op.matmul, source, weights, bias, result));
    else if (problem->kind == dnnl_convolution)
        HS_DNNL_TRY(dnnl_dilated_convolution_forward_desc_init(
            &op.convolution, dnnl_forward_inference, problem->algorithm, source, weights, bias, result,
            problem->strides, problem->gaps, problem->pads_before, problem->pads_after));
    else
        HS_DNNL_TRY(dnnl_pooling_forward_desc_init(&op.pooling, dnnl_forward_inference, problem->algorithm,
                                                   source, result, problem->strides, problem->size,
                                                   problem->pads_before, problem->pads_after));
    return dnnl_primitive_desc_create(out, &op, attr, engine, NULL);
}

#endif
