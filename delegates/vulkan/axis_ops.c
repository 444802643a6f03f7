/* axis_ops.c - ops that combine the elements along some axes: reductions, softmax, norms and running sums. */
#include "delegates/vulkan/lower.h"

/* A fiber runs through this mask of the first input's axes. It has one thread, so far. */
static hs_vk_fibers fibers_along(const hs_vk_lowering *l, unsigned axes, int function)
{
    const hs_vk_strides dense = hs_vk_dense(l->x);
    hs_shape starts = *l->x, fiber = *l->x;

    for (int axis = 0; axis < l->x->rank; axis++)
        (axes >> axis & 1 ? starts.dims : fiber.dims)[axis] = 1;

    const hs_vk_walk between = hs_vk_walk_of(&starts, &dense, 1), within = hs_vk_walk_of(&fiber, &dense, 1);
    bool is_interleaved = false;

    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        is_interleaved |= between.strides[0].at[axis] == 1;
    return (hs_vk_fibers){.width = HS_VK_WIDTH,
                          .fibers = (int32_t)hs_vk_count(&starts),
                          .fiber_length = (int32_t)hs_vk_count(&fiber),
                          .team = 1,
                          .is_interleaved = is_interleaved,
                          .function = function,
                          .flags = l->dtype == HS_F32 ? HS_VK_ON_REALS : 0,
                          .dims = between.dims,
                          .strides = between.strides[0],
                          .fiber_dims = within.dims,
                          .fiber_strides = within.strides[0]};
}

/* Only a fiber that would otherwise be slow gets a workgroup wider than usual. */
static void form_teams(const hs_delegate_device *device, hs_vk_fibers *fibers)
{
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    const int64_t widest =
        MIN(MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
            limits->maxComputeSharedMemorySize / (2 * HS_VK_WORD));
    /* Interleaved fibers are read best by several teams side by side. */
    const int32_t usual_team = fibers->is_interleaved ? HS_VK_WIDTH / 16 : HS_VK_WIDTH;

    while (2 * (int64_t)fibers->team <= widest &&
           fibers->fiber_length > fibers->team * (fibers->team < usual_team ? 8 : 256))
        fibers->team *= 2;
    fibers->width = MAX(fibers->team, HS_VK_WIDTH);
}

/* The shader goes through each fiber so many times. */
static hs_vk_job job_of(const hs_vk_lowering *l, const hs_vk_shader *shader, const hs_vk_fibers *fibers,
                        int passes)
{
    const int64_t rounds_to_combine = 12;

    return (hs_vk_job){.shader = shader,
                       .constants = fibers,
                       .threads = (int64_t)fibers->fibers * fibers->team,
                       .trips = passes * (fibers->fiber_length / fibers->team + rounds_to_combine),
                       .inputs = {hs_vk_input(l, 0)}};
}

static hs_status emit_alone(hs_vk_lowering *l, const hs_vk_shader *shader, const hs_vk_fibers *fibers,
                            int passes)
{
    const hs_vk_job job = job_of(l, shader, fibers, passes);

    return hs_vk_emit(l, &job);
}

static hs_status emit_teams(hs_vk_lowering *l, const hs_vk_shader *shader, hs_vk_fibers fibers, int passes)
{
    form_teams(l->device, &fibers);
    return emit_alone(l, shader, &fibers, passes);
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
    const hs_vk_fibers fibers = fibers_along(l, listed_axes(l), function);

    HS_TRY(hs_vk_check_arithmetic(l));
    return l->dtype == HS_F32 ? emit_teams(l, &hs_vk_total_shader, fibers, 1)
                              : emit_alone(l, &hs_vk_scan_shader, &fibers, 1);
}

static hs_status lower_running_sum(hs_vk_lowering *l, int function)
{
    int32_t axis;

    HS_TRY(hs_vk_check_arithmetic(l));
    HS_TRY(hs_vk_read_integer(l, 1, 0, &axis));
    if (axis < -l->x->rank || axis >= l->x->rank)
        return hs_vk_decline(l, "the axis is out of range");

    hs_vk_fibers fibers = fibers_along(l, 1u << hs_vk_axis(l, axis), function);

    fibers.flags |=
        HS_VK_GIVES_ALL | flag_if(l, "exclusive", HS_VK_EXCLUSIVE) | flag_if(l, "reverse", HS_VK_BACKWARDS);
    return emit_alone(l, &hs_vk_scan_shader, &fibers, 1);
}

static hs_status lower_extreme(hs_vk_lowering *l, int function)
{
    hs_vk_fibers fibers = fibers_along(l, listed_axes(l), function);

    fibers.flags |= HS_VK_NAN_WINS;
    return emit_teams(l, &hs_vk_extreme_shader, fibers, 1);
}

static hs_status lower_arg_extreme(hs_vk_lowering *l, int function)
{
    hs_vk_fibers fibers = fibers_along(l, named_axis(l), function);

    fibers.flags |= HS_VK_GIVES_INDEX | flag_if(l, "last_of_ties", HS_VK_BACKWARDS) |
                    flag_if(l, "nan_wins", HS_VK_NAN_WINS);
    return emit_teams(l, &hs_vk_extreme_shader, fibers, 1);
}

static hs_status lower_softmax(hs_vk_lowering *l, int function)
{
    const int64_t guard = hs_vk_attr(l, "guard");
    hs_vk_fibers fibers = fibers_along(l, named_axis(l), function);

    fibers.flags |= guard == 1 ? HS_VK_ZERO_IF_MASKED : guard == 2 ? HS_VK_ZERO_IF_NAN : 0;
    return emit_teams(l, &hs_vk_softmax_shader, fibers, 4);
}

static hs_status lower_norm(hs_vk_lowering *l, int function)
{
    hs_vk_fibers fibers = fibers_along(l, ~(named_axis(l) - 1), function);

    fibers.epsilon = l->host->float_attr(l->node, "epsilon");
    fibers.flags |= (hs_vk_input(l, 1) ? HS_VK_HAS_SCALE : 0) | (hs_vk_input(l, 2) ? HS_VK_HAS_SHIFT : 0);
    form_teams(l->device, &fibers);

    hs_vk_job job = job_of(l, &hs_vk_norm_shader, &fibers, 4);

    job.inputs[1] = hs_vk_input(l, 1);
    job.inputs[2] = hs_vk_input(l, 2);
    return hs_vk_emit(l, &job);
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
