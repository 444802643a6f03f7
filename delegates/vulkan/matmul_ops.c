/* matmul_ops.c - MatMul. Layers that have one input and differ only in their weights, as those for queries,
 * keys and values do, share a dispatch. */
#include "delegates/vulkan/copies.h"
#include "delegates/vulkan/product.h"

enum {
    BATCH_AXES = 4,
    FARTHEST_SIBLING = 64 /* in nodes */
};

/* Of [..., m, k] and [..., k, n]. */
typedef struct matmul {
    int64_t m, k, n, right_matrices;
    bool is_transposed;
    hs_shape batch;
    hs_vk_view left, right;
    hs_vk_products products;
} matmul;

static hs_status bind_left(hs_vk_lowering *l, matmul *p)
{
    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 0), &p->left));
    if (p->batch.rank == 0 || l->x->rank == 1)
        HS_TRY(hs_vk_reshape(l, &p->left, &(hs_shape){2, {p->m, p->k}}));
    if (p->batch.rank > BATCH_AXES)
        HS_TRY(hs_vk_make_dense(l, &p->left));
    HS_TRY(hs_vk_make_quads(l, &p->left));
    p->products.job.inputs[0] = hs_vk_bind(&p->left);
    p->products.job.sizes.product = (hs_vk_product){.pixels = (int32_t)p->m,
                                                    .filters = (int32_t)p->n,
                                                    .terms = (int32_t)p->k,
                                                    .x_pitch = hs_vk_pitch(&p->left),
                                                    .y_pitch = (int32_t)p->n};
    return HS_OK;
}

static hs_status bind_weights(hs_vk_lowering *l, const hs_value *weights, matmul *p)
{
    const hs_vk_stack stack = {
        {weights}, 1, hs_vk_matrix_layout(p->right_matrices, p->k, p->n, p->is_transposed)};
    hs_shape words = *l->host->shape(weights);

    HS_TRY(hs_vk_add_weights(l, &stack, &p->products.job.inputs[1], &p->products.encoding));
    words.rank = MAX(words.rank, 2);
    words.dims[words.rank - 2] = 1;
    words.dims[words.rank - 1] = p->products.encoding.matrix_words;
    p->right = hs_vk_dense_view(HS_VK_NO_TENSOR, &words);
    return HS_OK;
}

static hs_status bind_right(hs_vk_lowering *l, matmul *p)
{
    const hs_value *value = hs_vk_input(l, 1);

    if (l->host->is_constant(value))
        return bind_weights(l, value, p);
    HS_TRY(hs_vk_view_of(l, value, &p->right));

    const int last = p->right.shape.rank - 1;

    if (last == 0) {
        hs_vk_try_reshape(&p->right, &(hs_shape){2, {p->k, 1}});
    } else if (p->is_transposed) {
        const hs_vk_strides strides = p->right.strides;

        p->right.shape.dims[last - 1] = p->k;
        p->right.shape.dims[last] = p->n;
        p->right.strides.at[last - 1] = strides.at[last];
        p->right.strides.at[last] = strides.at[last - 1];
    }
    if (p->batch.rank > BATCH_AXES)
        HS_TRY(hs_vk_make_dense(l, &p->right));
    HS_TRY(hs_vk_make_quads(l, &p->right));
    p->products.job.inputs[1] = hs_vk_bind(&p->right);
    p->products.encoding.pitch = hs_vk_pitch(&p->right);
    return HS_OK;
}

static hs_status emit_alone(hs_vk_lowering *l, matmul *p)
{
    hs_vk_batch *batch = &p->products.job.sizes.product.batch;
    hs_vk_strides steps[2] = {0};

    HS_TRY(bind_right(l, p));
    if (p->batch.rank > 0) {
        steps[0] = hs_vk_matrix_steps(&p->left, &p->batch);
        steps[1] = hs_vk_matrix_steps(&p->right, &p->batch);
    }

    const hs_vk_walk walk = hs_vk_walk_of(&p->batch, steps, 2);

    if (walk.rank > BATCH_AXES)
        return hs_vk_decline(l, "its matrices are broadcast along more than %d axes", BATCH_AXES);
    *batch = (hs_vk_batch){.y_step = (int32_t)(p->m * p->n)};
    HS_VK_FILL_LIST(batch->batch_dims, walk.dims);
    HS_VK_FILL_LIST(batch->x_steps, walk.strides[0]);
    HS_VK_FILL_LIST(batch->w_steps, walk.strides[1]);
    p->products.batch = hs_vk_count(&p->batch);
    HS_TRY(hs_vk_bind_epilogue(l, &p->products.job));
    return hs_vk_emit_products(l, &p->products);
}

/* Siblings */

static bool is_sibling(hs_vk_lowering *l, const matmul *p, const hs_node *node)
{
    const hs_host *host = l->host;
    const hs_vk_epilogue *own = &p->products.epilogue;
    hs_vk_epilogue other;

    if (!hs_vk_is_op(l, node, "MatMul") || host->input(node, 0) != hs_vk_input(l, 0) ||
        l->slots[host->id(host->output(node, 0))].view.tensor ||
        hs_vk_read_epilogue(l, node, &other) != HS_OK)
        return false;

    const hs_value *weights = host->input(node, HS_VK_WEIGHTS_INPUT),
                   *bias = host->input(node, HS_VK_BIAS_INPUT);

    return host->is_constant(weights) && host->shape(weights)->rank == 2 &&
           hs_vk_count(host->shape(weights)) == p->k * p->n &&
           (host->int_attr(node, "transpose_b") != 0) == p->is_transposed &&
           (!bias || host->is_constant(bias)) && !(other.flags & HS_VK_HAS_RESIDUAL) &&
           other.flags == own->flags && other.activation == own->activation && other.alpha == own->alpha &&
           other.beta == own->beta;
}

/* The node itself comes first. Gives their number. */
static int find_siblings(hs_vk_lowering *l, const matmul *p, const hs_node **out)
{
    const int64_t most_words = (int64_t)(l->device->largest_tensor / HS_VK_WORD / HS_VK_MOST_STACKED / 2);
    int count = 1;

    *out = l->node;
    if (!l->program || (p->m + p->k) * hs_vk_round_up(p->n, 4) > most_words || !is_sibling(l, p, l->node))
        return count;
    for (const hs_node *const *node = l->later;
         node < l->end && node - l->later < FARTHEST_SIBLING && count < HS_VK_MOST_STACKED; node++)
        if (is_sibling(l, p, *node))
            out[count++] = *node;
    return count;
}

static hs_vk_stack stack_of(const hs_vk_lowering *l, const hs_node **nodes, int count, int input,
                            hs_vk_layout layout)
{
    hs_vk_stack stack = {.count = count, .layout = layout};

    for (int i = 0; i < count; i++)
        stack.constants[i] = l->host->input(nodes[i], input);
    return stack;
}

static hs_status emit_siblings(hs_vk_lowering *l, matmul *p, const hs_node **nodes, int count)
{
    const hs_vk_stack weights =
        stack_of(l, nodes, count, HS_VK_WEIGHTS_INPUT, hs_vk_matrix_layout(1, p->k, p->n, p->is_transposed));
    const hs_vk_stack biases = stack_of(l, nodes, count, HS_VK_BIAS_INPUT, hs_vk_plain_layout(p->n));
    const int64_t y_step = hs_vk_round_up(p->m * p->n, (int64_t)l->device->alignment / HS_VK_WORD);
    hs_vk_job *job = &p->products.job;
    hs_vk_encoding bias = {0};
    hs_vk_view results;

    HS_TRY(hs_vk_add_weights(l, &weights, &job->inputs[HS_VK_WEIGHTS_INPUT], &p->products.encoding));
    if (!job->inputs[HS_VK_WEIGHTS_INPUT].tensor)
        return emit_alone(l, p);
    if (*biases.constants)
        HS_TRY(hs_vk_add_weights(l, &biases, &job->inputs[HS_VK_BIAS_INPUT], &bias));
    HS_TRY(hs_vk_add_tensor(l, &(hs_shape){2, {count, y_step}}, &results));
    for (int i = 0; i < count; i++) {
        hs_vk_view own = hs_vk_dense_view(results.tensor, l->y);

        own.offset = i * y_step;
        hs_vk_define(l, l->host->output(nodes[i], 0), &own);
    }
    job->output = hs_vk_bind(&results);
    job->sizes.product.batch = (hs_vk_batch){.y_step = (int32_t)y_step,
                                             .bias_step = bias.matrix_words,
                                             .batch_dims = {count, 1, 1, 1},
                                             .w_steps = {p->products.encoding.matrix_words}};
    p->products.batch = count;
    return hs_vk_emit_products(l, &p->products);
}

static hs_status lower_matmul(hs_vk_lowering *l, int unused)
{
    const hs_shape *a = l->x, *b = l->host->shape(hs_vk_input(l, 1));
    matmul p = {.k = a->dims[a->rank - 1],
                .n = b->rank > 1 ? l->y->dims[l->y->rank - 1] : 1,
                .is_transposed = hs_vk_attr(l, "transpose_b"),
                .batch = *l->y};
    const hs_node *siblings[HS_VK_MOST_STACKED];

    (void)unused;
    p.right_matrices = hs_vk_count(b) / (p.k * p.n);
    /* With one right matrix, the left ones are just its rows. */
    p.m = p.right_matrices == 1 ? hs_vk_count(a) / p.k : a->rank > 1 ? a->dims[a->rank - 2] : 1;
    p.batch.rank = p.right_matrices == 1 ? 0 : MAX(a->rank, b->rank) - 2;
    HS_TRY(hs_vk_read_epilogue(l, l->node, &p.products.epilogue));
    HS_TRY(bind_left(l, &p));

    const int count = find_siblings(l, &p, siblings);

    return count > 1 ? emit_siblings(l, &p, siblings, count) : emit_alone(l, &p);
}

const hs_vk_op hs_vk_matmul_ops[] = {
    {"MatMul", lower_matmul, .types = HS_VK_ONLY_FP32},
    {0},
};
