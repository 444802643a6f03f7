/* axis_ops.c - ops that combine the elements along some axes: reductions, softmax, norms and running sums. */
#include "delegates/vulkan/copies.h"

/* A fiber runs through this mask of the first input's axes. It has one thread, so far. The two walks take
 * turns at the axes, so neither has more than four. */
static hs_vk_job fibers_along(const hs_vk_lowering *l, unsigned axes, int function, int32_t flags)
{
    const hs_vk_strides dense = hs_vk_dense(l->x);
    hs_shape starts = *l->x, fiber = *l->x;

    for (int axis = 0; axis < l->x->rank; axis++)
        (axes >> axis & 1 ? starts.dims : fiber.dims)[axis] = 1;

    const hs_vk_walk between = hs_vk_walk_of(&starts, &dense, 1), within = hs_vk_walk_of(&fiber, &dense, 1);
    hs_vk_job job = {.constants = {.width = HS_VK_WIDTH, .function = function, .lanes = 1},
                     .sizes.fibers = {.fibers = (int32_t)hs_vk_count(&starts),
                                      .fiber_length = (int32_t)hs_vk_count(&fiber),
                                      .team = 1,
                                      .flags = flags | (l->dtype == HS_F32 ? HS_VK_ON_REALS : 0) |
                                               (between.strides[0][0] == 1 ? HS_VK_INTERLEAVED : 0),
                                      .epsilon = l->host->float_attr(l->node, "epsilon")}};

    HS_VK_FILL_LIST(job.sizes.fibers.dims, between.dims);
    HS_VK_FILL_LIST(job.sizes.fibers.strides, between.strides[0]);
    HS_VK_FILL_LIST(job.sizes.fibers.fiber_dims, within.dims);
    HS_VK_FILL_LIST(job.sizes.fibers.fiber_strides, within.strides[0]);
    return job;
}

/* Only a fiber that would otherwise be slow gets a workgroup wider than usual. */
static void form_teams(const hs_delegate_device *device, hs_vk_job *job)
{
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    const int64_t widest =
        MIN(MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
            limits->maxComputeSharedMemorySize / (2 * HS_VK_WORD));
    hs_vk_fibers *fibers = &job->sizes.fibers;
    const bool is_interleaved = fibers->flags & HS_VK_INTERLEAVED;
    /* Interleaved fibers are read best by several teams side by side. */
    const int32_t usual_team = is_interleaved ? HS_VK_WIDTH / 8 : HS_VK_WIDTH;

    /* A whole workgroup combines its parts fastest, by subgroups. */
    if (!is_interleaved && fibers->fiber_length > HS_VK_WIDTH / 2)
        fibers->team = HS_VK_WIDTH;
    while (2 * (int64_t)fibers->team <= widest &&
           fibers->fiber_length > fibers->team * (fibers->team < usual_team ? 4 : 256))
        fibers->team *= 2;
    job->constants.width = MAX(fibers->team, HS_VK_WIDTH);
}

/* The shader goes through each fiber so many times. */
static hs_status emit_passes(hs_vk_lowering *l, const hs_vk_shader *shader, hs_vk_job *job, int passes)
{
    const hs_vk_fibers *fibers = &job->sizes.fibers;
    const int64_t rounds_to_combine = MIN(fibers->team, MAX(fibers->team / 4, 12));

    job->shader = shader;
    job->workgroups = hs_vk_divide_up(fibers->fibers, job->constants.width / fibers->team);
    job->trips = passes * (fibers->fiber_length / fibers->team + rounds_to_combine);
    HS_TRY(hs_vk_dense_input(l, 0, &job->inputs[0]));
    HS_TRY(hs_vk_add_output(l, &job->output));
    return hs_vk_emit(l, job);
}

static hs_status emit_teams(hs_vk_lowering *l, const hs_vk_shader *shader, hs_vk_job *job, int passes)
{
    form_teams(l->device, job);
    return emit_passes(l, shader, job, passes);
}

/* For a shader of floats that can read quads, and has a form with subgroups. */
static hs_status emit_fold(hs_vk_lowering *l, const hs_vk_shader *plain, const hs_vk_shader *with_subgroups,
                           hs_vk_job *job, int passes)
{
    const hs_vk_shader *shader = l->device->has_subgroups ? with_subgroups : plain;
    hs_vk_fibers *fibers = &job->sizes.fibers;

    HS_TRY(hs_vk_prepare(l, shader, &job->constants));
    if (fibers->fiber_strides[0] > 1 || fibers->fiber_dims[1] > 1)
        return emit_teams(l, shader, job, passes);
    job->constants.lanes = 4;
    HS_TRY(hs_vk_prepare(l, shader, &job->constants));
    job->constants.lanes = fibers->fiber_length % 4 == 0 ? 4 : 1;
    fibers->fiber_length /= job->constants.lanes;
    fibers->fiber_strides[0] = job->constants.lanes;
    return emit_teams(l, shader, job, passes);
}

static unsigned named_axis(const hs_vk_lowering *l)
{
    return 1u << hs_vk_axis(l, hs_vk_attr(l, "axis"));
}

static unsigned listed_axes(const hs_vk_lowering *l)
{
    int64_t axes[HS_MAX_RANK];
    unsigned mask = 0;

    for (int i = 0, count = l->host->ints_attr(l->node, "axes", axes); i < count; i++)
        mask |= 1u << hs_vk_axis(l, axes[i]);
    return mask;
}

static int32_t flag_if(const hs_vk_lowering *l, const char *attr, int32_t flag)
{
    return hs_vk_attr(l, attr) ? flag : 0;
}

static hs_status lower_total(hs_vk_lowering *l, int function)
{
    hs_vk_job job = fibers_along(l, listed_axes(l), function, 0);

    HS_TRY(hs_vk_check_arithmetic(l));
    return l->dtype == HS_F32 ? emit_fold(l, &hs_vk_total_shader, &hs_vk_subgroup_total_shader, &job, 2)
                              : emit_passes(l, &hs_vk_scan_shader, &job, 1);
}

static hs_status lower_running_sum(hs_vk_lowering *l, int function)
{
    int32_t axis;

    HS_TRY(hs_vk_check_arithmetic(l));
    HS_TRY(hs_vk_read_integer(l, 1, 0, &axis));
    if (axis < -l->x->rank || axis >= l->x->rank)
        return hs_vk_decline(l, "the axis is out of range");

    hs_vk_job job = fibers_along(l, 1u << hs_vk_axis(l, axis), function,
                                 HS_VK_GIVES_ALL | flag_if(l, "exclusive", HS_VK_EXCLUSIVE) |
                                     flag_if(l, "reverse", HS_VK_BACKWARDS));

    return emit_passes(l, &hs_vk_scan_shader, &job, 1);
}

static hs_status lower_extreme(hs_vk_lowering *l, int function)
{
    hs_vk_job job = fibers_along(l, listed_axes(l), function, HS_VK_NAN_WINS);

    return emit_teams(l, &hs_vk_extreme_shader, &job, 1);
}

static hs_status lower_arg_extreme(hs_vk_lowering *l, int function)
{
    hs_vk_job job = fibers_along(l, named_axis(l), function,
                                 HS_VK_GIVES_INDEX | flag_if(l, "last_of_ties", HS_VK_BACKWARDS) |
                                     flag_if(l, "nan_wins", HS_VK_NAN_WINS));

    return emit_teams(l, &hs_vk_extreme_shader, &job, 1);
}

static hs_status lower_softmax(hs_vk_lowering *l, int function)
{
    hs_vk_job job = fibers_along(l, named_axis(l), function, hs_vk_guard(l));

    return emit_fold(l, &hs_vk_softmax_shader, &hs_vk_subgroup_softmax_shader, &job, 4);
}

static hs_status lower_norm(hs_vk_lowering *l, int function)
{
    hs_vk_job job =
        fibers_along(l, ~(named_axis(l) - 1), function,
                     (hs_vk_input(l, 1) ? HS_VK_HAS_SCALE : 0) | (hs_vk_input(l, 2) ? HS_VK_HAS_SHIFT : 0));

    for (int i = 1; i <= 2; i++)
        HS_TRY(hs_vk_dense_input(l, i, &job.inputs[i]));
    return emit_fold(l, &hs_vk_norm_shader, &hs_vk_subgroup_norm_shader, &job, 4);
}

const hs_vk_op hs_vk_axis_ops[] = {
    {"ReduceSum", lower_total, HS_VK_ADD},
    {"ReduceMean", lower_total, HS_VK_MEAN, HS_VK_ONLY_FP32},
    {"ReduceProd", lower_total, HS_VK_MUL, HS_VK_ONLY_FP32},
    {"ReduceMax", lower_extreme, HS_VK_MAX},
    {"ReduceMin", lower_extreme, HS_VK_MIN},
    {"ArgMax", lower_arg_extreme, HS_VK_MAX},
    {"ArgMin", lower_arg_extreme, HS_VK_MIN},
    {"CumSum", lower_running_sum, HS_VK_ADD},
    {"Softmax", lower_softmax, HS_VK_SOFTMAX, HS_VK_ONLY_FP32},
    {"SafeSoftmax", lower_softmax, HS_VK_SOFTMAX, HS_VK_ONLY_FP32},
    {"LogSoftmax", lower_softmax, HS_VK_LOG_SOFTMAX, HS_VK_ONLY_FP32},
    {"LayerNormalization", lower_norm, HS_VK_LAYER_NORM, HS_VK_ONLY_FP32},
    {"RMSNormalization", lower_norm, HS_VK_RMS_NORM, HS_VK_ONLY_FP32},
    {0},
};
