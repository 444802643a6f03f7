#include "tests/unit/engine/kernel_check.h"

#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/block.h"

static struct {
    char *start;
    size_t size;
} mappings[32];
static size_t mapping_count;

void *guarded(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), size = hs_round_up(bytes, page) + page;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED || mapping_count == HS_COUNT_OF(mappings) ||
        mprotect(start + size - page, page, PROT_NONE))
        ck_abort_msg("cannot map a guarded buffer");
    mappings[mapping_count].start = start;
    mappings[mapping_count++].size = size;
    return memset(start + size - page - bytes, 0xff, bytes);
}

static void unmap_down_to(size_t count)
{
    for (; mapping_count > count; mapping_count--)
        munmap(mappings[mapping_count - 1].start, mappings[mapping_count - 1].size);
}

void release_guarded(void)
{
    unmap_down_to(0);
}

hs_tensor noise(hs_dtype dtype, hs_shape shape)
{
    hs_tensor tensor = {.dtype = dtype, .shape = shape, .data = NULL};

    tensor.data = guarded(hs_tensor_bytes(&tensor));
    hs_fill_randomly(&tensor);
    return tensor;
}

hs_shape random_shape(int rank)
{
    hs_shape shape = {.rank = rank};

    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = PICK(1, 2, 3, 4);
    for (int i = 0; i < 2 && rank > 0; i++)
        shape.dims[hs_random_below((size_t)rank)] = AWKWARD;
    return shape;
}

static void use_packed_form(const hs_form *form, size_t bytes, hs_tensor *weights)
{
    const hs_packer *packer = form->packer;
    void *packed = guarded(form->bytes), *restored = guarded(bytes);
    hs_error err;

    ASSERT_OK(packer->pack(form->layout, weights->data, packed, &err));
    if (packer->unpack && (packer->unpack(form->layout, packed, restored, &err) != HS_OK ||
                           memcmp(restored, weights->data, bytes) != 0))
        ck_abort_msg("packed weights do not unpack to what they were");
    if (form->destination)
        *form->destination = packed;
    else
        weights->data = packed;
}

static hs_dtype narrowest_type(const hs_isa *isa, const hs_tensor *weights)
{
    const size_t count = hs_shape_count(&weights->shape);

    return isa->gemm->fits_halves(HS_BF16, count, weights->data)  ? HS_BF16
           : isa->gemm->fits_halves(HS_F16, count, weights->data) ? HS_F16
                                                                  : HS_F32;
}

static void check_fast(hs_call call, const hs_kernel *kernel, unsigned constants, int overwritten,
                       double tolerance)
{
    const hs_tensor expected = *call.out, *given = call.in;
    const size_t mapped = mapping_count;
    hs_tensor in[16], actual = {.dtype = expected.dtype,
                                .shape = expected.shape,
                                .data = guarded(hs_tensor_bytes(&expected))};
    hs_error what, err;
    hs_plan plan;

    call.in = memcpy(in, call.in, (size_t)call.input_count * sizeof *in);
    call.out = &actual;
    hs_error_set(&what, HS_OK, "%s on %s with %d threads:", call.op->name, call.isa->name, call.team.threads);
    for (int i = 0; i < call.input_count; i++)
        hs_error_append(&what, " %s", hs_shape_text(&in[i].shape).text);
    hs_plan_call(&call, constants, &plan);
    if (plan.may_halve_weights) {
        in[HS_WEIGHTS_INPUT].dtype = narrowest_type(call.isa, &in[HS_WEIGHTS_INPUT]);
        hs_plan_call(&call, constants, &plan);
    }
    if (kernel ? plan.kernel != kernel : plan.kernel == &hs_kernel_reference)
        ck_abort_msg("%s: the kernel is \"%s\"", what.message, plan.kernel->name);
    for (const hs_form *form = plan.forms; form < plan.forms + plan.form_count; form++)
        use_packed_form(form, hs_tensor_bytes(&given[form->input]), &in[form->input]);
    if (plan.may_overwrite & HS_BIT(overwritten))
        in[overwritten].data = memcpy(actual.data, in[overwritten].data, hs_tensor_bytes(&actual));
    call.params = plan.params;
    call.scratch = guarded(hs_round_up(plan.scratch_bytes, HS_CACHE_LINE));
    if (plan.kernel->run(&call, &err) != HS_OK)
        ck_abort_msg("%s: %s", what.message, err.message);
    hs_assert_close(&actual, &expected, tolerance, what.message);
    unmap_down_to(mapped);
}

hs_tensor result_of(const hs_op *op, const void *attrs, const hs_tensor *in, int count)
{
    hs_tensor out = {0};
    const hs_call call = {
        .op = op, .attrs = attrs, .input_count = count, .output_count = 1, .in = in, .out = &out};
    hs_error err;

    if (hs_check_types(&call, &err) != HS_OK || op->infer(&call, &err) != HS_OK)
        ck_abort_msg("%s: %s", op->name, err.message);
    return out;
}

void check(const hs_kernel *kernel, const hs_op *op, const void *attrs, const hs_tensor *in, int count,
           unsigned constants, double tolerance)
{
    hs_tensor expected = result_of(op, attrs, in, count);
    hs_call call = {.op = op,
                    .attrs = attrs,
                    .input_count = count,
                    .output_count = 1,
                    .in = in,
                    .out = &expected,
                    .team = {.threads = 1}};
    hs_error err;

    expected.data = guarded(hs_tensor_bytes(&expected));
    call.scratch = op->scratch_bytes ? guarded(op->scratch_bytes(&call)) : NULL;
    ASSERT_OK(op->run(&call, &err));

    /* One draw, so that the cases that follow are the same on every CPU. */
    const int turn = (int)hs_random_below(3 * HS_EPILOGUE_INPUTS);

    for (int i = 0; i < hs_isa_count; i++) {
        call.isa = &hs_isas[i];
        call.team.threads = 1 + (turn + i) % 3;
        if (call.isa->is_available())
            check_fast(call, kernel, constants, (turn + i) % HS_EPILOGUE_INPUTS, tolerance);
    }
    unmap_down_to(0);
}

hs_activation random_activation(void)
{
    return (hs_activation){
        .kind = PICK(HS_NO_ACTIVATION, HS_NO_ACTIVATION, HS_RELU, HS_CLIP, HS_GELU, HS_LEAKY_RELU),
        .attrs = {.alpha = -0.5f, .beta = 60}};
}

hs_shape random_window(hs_window_attrs *attrs, int64_t channels)
{
    const int count = (int)PICK(1, 2, 2, 2, 3);
    hs_shape shape = {count + 2, {PICK(1, 1, 2)}};

    attrs->size.count = attrs->strides.count = attrs->dilations.count = count;
    attrs->pads_before.count = attrs->pads_after.count = count;
    for (int i = 0; i < count; i++) {
        attrs->size.at[i] = count == 1 ? PICK(1, 3, 4, 70) : PICK(1, 2, 3, 3, 5 - count / 3 * 4);
        attrs->strides.at[i] = PICK(1, 1, 2, 3);
        attrs->dilations.at[i] = PICK(1, 1, 1, 2);
        attrs->pads_before.at[i] = PICK(0, 0, 1, 3 - count / 3 * 2);
        attrs->pads_after.at[i] = PICK(0, 1, attrs->pads_before.at[i]);

        const int64_t least = (attrs->size.at[i] - 1) * attrs->dilations.at[i] + 1 -
                              attrs->pads_before.at[i] - attrs->pads_after.at[i];

        shape.dims[1 + i] = HS_MAX(least, 1) + (int64_t)hs_random_below(count == 3 ? 4 : 14);
    }
    shape.dims[count + 1] = channels;
    return shape;
}
