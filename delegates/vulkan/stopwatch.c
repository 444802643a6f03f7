#include "delegates/vulkan/stopwatch.h"

#include <math.h>
#include <time.h>

#include "delegates/vulkan/run.h"

enum {
    TERMS = 1024,
    TRIES = 3,
    MOST_REPEATS = 64
};

/* A run must dwarf the cost of submitting it, and an idle GPU takes a while to raise its clock. */
static const double least_run_ns = 1e6, warm_up_ns = 100e6;

hs_status hs_vk_stopwatch_open(hs_delegate_device *device, hs_vk_stopwatch *out, hs_error *err)
{
    *out = (hs_vk_stopwatch){.err = err};
    HS_TRY(hs_vk_model_open(device, &out->model, err));
    return hs_vk_context_open(device, &out->context, err);
}

void hs_vk_stopwatch_close(hs_vk_stopwatch *watch)
{
    if (watch->context)
        hs_vk_context_close(watch->context);
    if (watch->model)
        hs_vk_model_close(watch->model);
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

typedef struct trial {
    int tile;
    int32_t down, across;
} trial;

/* The operands are whatever the arena holds. */
static hs_status lower_trial(hs_vk_lowering *l, const trial *t, int repeats)
{
    const int32_t height = hs_vk_tiles[t->tile].height, width = hs_vk_tiles[t->tile].width,
                  across = MAX(t->across, 1);
    hs_vk_products products = {.job.sizes.product = {.pixels = height,
                                                     .filters = width,
                                                     .terms = TERMS,
                                                     .x_pitch = TERMS,
                                                     .y_pitch = width,
                                                     .batch = {.y_step = height * width,
                                                               .batch_dims = {across, t->down, 1, 1},
                                                               .x_steps = {0, t->across ? height * TERMS : 0},
                                                               .w_steps = {width}}},
                               .batch = (int64_t)t->down * across,
                               .encoding.pitch = width * across,
                               .epilogue = {.activation = HS_VK_CLIP}};
    hs_vk_view x, w, y;

    HS_TRY(hs_vk_add_tensor(l, &(hs_shape){3, {t->across ? t->down : 1, height, TERMS}}, &x));
    HS_TRY(hs_vk_add_tensor(l, &(hs_shape){2, {TERMS, products.encoding.pitch}}, &w));
    HS_TRY(hs_vk_add_tensor(l, &(hs_shape){3, {products.batch, height, width}}, &y));
    products.job.inputs[0] = hs_vk_bind(&x);
    products.job.inputs[1] = hs_vk_bind(&w);
    products.job.output = hs_vk_bind(&y);
    for (int i = 0; i < repeats; i++)
        HS_TRY(hs_vk_emit_tiled(l, &products, (hs_vk_tiling){t->tile, 1}));
    /* Otherwise the guessed timings would cut a fast device's run into pieces. */
    for (int i = 0; i < repeats; i++)
        l->program->dispatches[i].work = 0;
    return hs_vk_program_finish(l->program, l->err);
}

static hs_status time_program(hs_vk_stopwatch *watch, const hs_delegate_program *program, double *out_ns)
{
    *out_ns = INFINITY;
    for (int i = 0; i < TRIES || watch->spent_ns < warm_up_ns; i++) {
        const double began_ns = now_ns();

        HS_TRY(hs_vk_run(program, watch->context, &(hs_buffers){0}, watch->err));

        const double ns = now_ns() - began_ns;

        *out_ns = fmin(*out_ns, ns);
        watch->spent_ns += ns;
    }
    return HS_OK;
}

static hs_status time_repeats(hs_vk_stopwatch *watch, const trial *t, int repeats, double *out_ns)
{
    hs_delegate_device *device = watch->model->device;
    hs_vk_lowering l = {.device = device, .host = device->host, .err = watch->err, .op = "a trial"};

    HS_TRY(hs_vk_program_create(watch->model, 0, 0, &l.program, watch->err));

    hs_status status = lower_trial(&l, t, repeats);

    if (status == HS_OK)
        status = time_program(watch, l.program, out_ns);
    hs_vk_program_free(l.program);
    return status;
}

hs_status hs_vk_time_strides(hs_vk_stopwatch *watch, int tile, int32_t down, int32_t across, double *out_ns)
{
    const trial t = {tile, down, across};
    const int strides = TERMS / hs_vk_tiles[tile].stride + HS_VK_EDGE_STRIDES;
    double ns;

    HS_TRY(time_repeats(watch, &t, 1, &ns));

    const int repeats = (int)fmin(ceil(least_run_ns / ns), MOST_REPEATS);

    if (repeats > 1)
        HS_TRY(time_repeats(watch, &t, repeats, &ns));
    *out_ns = ns / repeats / strides;
    return HS_OK;
}
