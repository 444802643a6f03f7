#include "engine/kernels/chain.h"

#include "engine/kernels/kernel.h"
#include "engine/ops/axes.h"

const hs_op hs_op_chain = {.name = "Chain", .attrs_size = sizeof(hs_chain)};

bool hs_is_link(const hs_node *node)
{
    const hs_op *op = node->op;

    if (hs_is_unary(op))
        return hs_isa_current()->unary->of[op->code];
    return hs_is_binary(op) && (op->code <= HS_DIV || op->code == HS_MAXIMUM || op->code == HS_MINIMUM);
}

/* The loops take only whole arrays, so what is the same along a piece is spread out first. */
typedef struct pieces {
    alignas(64) float results[HS_MOST_LINKS][HS_WALK_PIECE], numbers[HS_MOST_LINKS][HS_WALK_PIECE];
    hs_walk_buffer buffers[HS_WALK_INPUTS];
    const float *inputs[HS_WALK_INPUTS];
} pieces;

static void run_links(const hs_call *call, pieces *at, size_t count, float *y)
{
    const hs_chain *chain = call->attrs;

    for (int index = chain->link_count - 1; index >= 0; index--) {
        const hs_link *link = &chain->links[index];
        float *result = index == 0 ? y : at->results[index];
        const void *operands[2];

        for (int i = 0; i < 2; i++) {
            const hs_link_operand *operand = &link->operands[i];

            operands[i] = operand->kind == HS_FROM_INPUT  ? at->inputs[operand->index]
                          : operand->kind == HS_FROM_LINK ? at->results[operand->index]
                                                          : at->numbers[index];
        }
        if (hs_is_unary(link->op))
            call->isa->unary->of[link->op->code](1, count, 0, operands[0], result, &link->attrs);
        else
            call->isa->map->binary[link->op->code][HS_F32](count, operands, result);
    }
}

static void chain_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_chain *chain = call->attrs;
    const hs_walk *walk = &chain->walk;
    hs_map_fn *fill = call->isa->map->fill[sizeof(float)];
    hs_walk_cursor cursor = hs_walk_cursor_at(walk, begin);
    pieces at;

    (void)thread;
    for (int index = 0; index < chain->link_count; index++)
        for (int i = 0; i < chain->links[index].op->inputs.min; i++)
            if (chain->links[index].operands[i].kind == HS_FROM_NUMBER)
                fill(HS_MIN(end - begin, HS_WALK_PIECE),
                     (const void *[]){&chain->links[index].operands[i].number}, at.numbers[index]);
    for (int i = 0; i < walk->input_count; i++)
        at.buffers[i].source = NULL;
    for (size_t count; begin < end; begin += count) {
        count = hs_walk_cursor_piece(walk, &cursor, HS_MIN(end - begin, HS_WALK_PIECE));
        for (int i = 0; i < walk->input_count; i++)
            at.inputs[i] =
                hs_walk_fetch(walk, i, call->isa, (const float *)call->in[i].data + cursor.offsets[i], count,
                              sizeof(float), &at.buffers[i]);
        run_links(call, &at, count, (float *)call->out[0].data + begin);
        hs_walk_cursor_advance(walk, &cursor, count);
    }
}

static hs_status chain_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape),
                    0.1 + 0.07 * ((const hs_chain *)call->attrs)->link_count, chain_range, call);
    return HS_OK;
}

static bool lies_like_output(const hs_walk *walk, int input)
{
    const hs_strides dense = hs_dense_strides(&walk->shape);

    for (int axis = 0; axis < walk->shape.rank; axis++)
        if (walk->strides[input].at[axis] != dense.at[axis])
            return false;
    return true;
}

static bool chain_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_chain)
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (hs_tensor_bytes(&call->in[i]) == hs_tensor_bytes(&call->out[0]) &&
            lies_like_output(&((const hs_chain *)call->attrs)->walk, i))
            plan->may_overwrite |= HS_BIT(i);
    return true;
}

const hs_kernel hs_kernel_chain = {
    .name = "chain", .params_size = 0, .prepare = chain_prepare, .run = chain_run};
