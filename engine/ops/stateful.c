#include "engine/ops/stateful.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/spans.h"
#include "engine/ops/window.h"

enum {
    QUERY,
    KEY,
    VALUE,
    STATE,
    DECAY,
    RATE
};

static int64_t width_of(const hs_call *call, int input)
{
    return call->in[input].shape.dims[2];
}

static hs_status check_heads(const hs_call *call, hs_error *err)
{
    const hs_linear_attention_attrs *attrs = call->attrs;
    const int64_t heads[] = {attrs->query_heads, attrs->key_heads, attrs->value_heads};

    for (int i = QUERY; i <= VALUE; i++)
        if (heads[i] <= 0 || width_of(call, i) == 0 || width_of(call, i) % heads[i] != 0)
            return hs_fail(err, HS_INVALID, "cannot split %s into %" PRId64 " heads",
                           hs_shape_text(&call->in[i].shape).text, heads[i]);
    if (heads[VALUE] % heads[KEY] != 0 ||
        (heads[QUERY] % heads[VALUE] != 0 && heads[VALUE] % heads[QUERY] != 0))
        return hs_fail(err, HS_INVALID,
                       "%" PRId64 " heads of queries, %" PRId64 " of keys and %" PRId64
                       " of values cannot be shared evenly",
                       heads[QUERY], heads[KEY], heads[VALUE]);
    if (width_of(call, QUERY) / heads[QUERY] != width_of(call, KEY) / heads[KEY])
        return hs_fail(err, HS_INVALID, "the heads of the queries and the keys differ in size");
    return HS_OK;
}

static hs_status check_tokens(const hs_call *call, hs_error *err)
{
    const hs_shape *q = &call->in[QUERY].shape;

    for (int i = 0; i < call->input_count; i++) {
        const hs_shape *x = &call->in[i].shape;

        if (i != STATE && hs_has_input(call, i) &&
            (x->rank != 3 || x->dims[0] != q->dims[0] || x->dims[1] != q->dims[1]))
            return hs_fail(err, HS_INVALID, "input %d has shape %s; it must be [batch, tokens, width]", i,
                           hs_shape_text(x).text);
    }
    return HS_OK;
}

static hs_status linear_attention_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(check_tokens(call, err));
    HS_TRY(check_heads(call, err));

    const hs_linear_attention_attrs *attrs = call->attrs;
    const int64_t batch = call->in[QUERY].shape.dims[0], tokens = call->in[QUERY].shape.dims[1];
    const int64_t heads = attrs->value_heads, rows = width_of(call, KEY) / attrs->key_heads,
                  columns = width_of(call, VALUE) / heads;
    const hs_shape state = {4, {batch, heads, rows, columns}};
    int64_t width;
    size_t bytes;

    HS_TRY(hs_shape_bytes(&state, HS_F32, &bytes, err));
    if (__builtin_mul_overflow(HS_MAX(attrs->query_heads, heads), columns, &width))
        return hs_fail(err, HS_INVALID, "the output is too large");
    if (hs_has_input(call, STATE) && !hs_shape_equal(&call->in[STATE].shape, &state))
        return hs_fail(err, HS_INVALID, "the state has shape %s; it must be %s",
                       hs_shape_text(&call->in[STATE].shape).text, hs_shape_text(&state).text);
    if (hs_has_input(call, DECAY) && width_of(call, DECAY) != heads && width_of(call, DECAY) != heads * rows)
        return hs_fail(err, HS_INVALID, "the decay's width must be %" PRId64 " or %" PRId64, heads,
                       heads * rows);
    if (hs_has_input(call, RATE) && width_of(call, RATE) != heads && width_of(call, RATE) != 1)
        return hs_fail(err, HS_INVALID, "the rate's width must be %" PRId64 " or 1", heads);
    call->out[0].shape = (hs_shape){3, {batch, tokens, width}};
    call->out[1].shape = state;
    if (call->output_count > 2)
        call->out[2].shape = (hs_shape){5, {batch, tokens, heads, rows, columns}};
    return HS_OK;
}

/* One head's state, as it goes through the tokens. */
typedef struct recurrence {
    const hs_call *call;
    size_t head, heads, rows, columns;
    float *state;
} recurrence;

/* Where part `part` of `parts` starts in a token's row of an input. */
static const float *part_of(const recurrence *r, int input, size_t token, size_t part, size_t parts)
{
    const size_t width = (size_t)width_of(r->call, input);

    return (const float *)r->call->in[input].data + token * width + part * (width / parts);
}

/* y = scale * S' x */
static void read_state(const recurrence *r, const float *x, float scale, float *restrict y)
{
    memset(y, 0, r->columns * sizeof *y);
    for (size_t i = 0; i < r->rows; i++)
        for (size_t j = 0; j < r->columns; j++)
            y[j] += scale * x[i] * r->state[i * r->columns + j];
}

static void decay_state(const recurrence *r, size_t token)
{
    const float *decay = part_of(r, DECAY, token, r->head, r->heads);
    const bool per_row = (size_t)width_of(r->call, DECAY) != r->heads;

    for (size_t i = 0; i < r->rows; i++) {
        const float factor = expf(decay[per_row ? i : 0]);

        for (size_t j = 0; j < r->columns; j++)
            r->state[i * r->columns + j] *= factor;
    }
}

/* `spare` has room for one value. */
static void write_state(const recurrence *r, size_t token, float *spare)
{
    const size_t key_heads = (size_t)((const hs_linear_attention_attrs *)r->call->attrs)->key_heads;
    const float *k = part_of(r, KEY, token, r->head / (r->heads / key_heads), key_heads);
    const float *v = part_of(r, VALUE, token, r->head, r->heads);

    if (hs_has_input(r->call, RATE)) {
        const float rate = *part_of(r, RATE, token, r->head, r->heads);

        read_state(r, k, 1, spare);
        for (size_t j = 0; j < r->columns; j++)
            spare[j] = rate * (v[j] - spare[j]);
        v = spare;
    }
    for (size_t i = 0; i < r->rows; i++)
        for (size_t j = 0; j < r->columns; j++)
            r->state[i * r->columns + j] += k[i] * v[j];
}

static void take_token(const recurrence *r, size_t token)
{
    const hs_call *call = r->call;
    const hs_linear_attention_attrs *attrs = call->attrs;
    const size_t queries = (size_t)attrs->query_heads, outputs = HS_MAX(queries, r->heads);
    const size_t readers = outputs / r->heads, first = r->head * readers, size = r->rows * r->columns;
    const float scale = attrs->scale != 0 ? attrs->scale : 1 / sqrtf((float)r->rows);
    float *y = (float *)call->out[0].data + (token * outputs + first) * r->columns;

    if (hs_has_input(call, DECAY))
        decay_state(r, token);
    write_state(r, token, y);
    for (size_t i = 0; i < readers; i++)
        read_state(r, part_of(r, QUERY, token, (first + i) / (outputs / queries), queries), scale,
                   y + i * r->columns);
    if (call->output_count > 2)
        memcpy((float *)call->out[2].data + (token * r->heads + r->head) * size, r->state, size * sizeof *y);
}

static void linear_attention_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const int64_t *dims = call->out[1].shape.dims;
    const size_t heads = (size_t)dims[1], size = hs_span(&call->out[1].shape, 2, 4);
    const size_t tokens = (size_t)call->in[QUERY].shape.dims[1];
    const float *past = hs_optional_data(call, STATE);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const recurrence r = {.call = call,
                              .head = i % heads,
                              .heads = heads,
                              .rows = (size_t)dims[2],
                              .columns = (size_t)dims[3],
                              .state = (float *)call->out[1].data + i * size};

        if (past)
            memcpy(r.state, past + i * size, size * sizeof *past);
        else
            memset(r.state, 0, size * sizeof *past);
        for (size_t t = 0; t < tokens && !hs_team_cancelled(&call->team); t++)
            take_token(&r, i / heads * tokens + t);
    }
}

static double linear_attention_terms(const hs_call *call)
{
    return 4.0 * (double)call->out[1].shape.dims[2];
}

static hs_status linear_attention_run(const hs_call *call, hs_error *err)
{
    const hs_shape *state = &call->out[1].shape;

    (void)err;
    return hs_run_items(call, hs_span(state, 0, 2),
                        (double)hs_span(state, 2, 4) * (double)call->in[QUERY].shape.dims[1],
                        linear_attention_range);
}

const hs_op hs_op_linear_attention = {
    .name = "LinearAttention",
    .inputs = {.min = 3, .max = 6},
    .dtypes = HS_BIT(HS_F32),
    HS_ATTRS(hs_linear_attention_attrs, HS_ATTR(INT, hs_linear_attention_attrs, query_heads),
             HS_ATTR(INT, hs_linear_attention_attrs, key_heads),
             HS_ATTR(INT, hs_linear_attention_attrs, value_heads),
             HS_ATTR(FLOAT, hs_linear_attention_attrs, scale)),
    .infer = linear_attention_infer,
    .run = linear_attention_run,
    .terms_per_element = linear_attention_terms,
};

static hs_value *causal_conv_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t dilation = ((const hs_causal_conv_attrs *)node->attrs)->dilation;
    hs_value *x = node->inputs[0], *weights = node->inputs[1], *history = hs_input(node, 3);
    const int64_t *dims = x->shape.dims, taps = weights->shape.dims[2];
    hs_shape kept = {3, {dims[0], dims[1]}};

    if (!hs_expect_rank(b, "the input", x, 3) || !hs_expect_rank(b, "the kernel", weights, 3) ||
        !hs_expect_shape(b, "the kernel", weights, &(hs_shape){3, {dims[1], 1, HS_MAX(taps, 1)}}))
        return NULL;
    if (dilation < 1 || __builtin_mul_overflow(taps - 1, dilation, &kept.dims[2]))
        return hs_builder_fail(b, HS_INVALID, "the dilation %" PRId64 " is out of range", dilation);
    if (history && !hs_expect_shape(b, "the state", history, &kept))
        return NULL;

    hs_value *all = hs_emit_concat(b, 2, history ? history : hs_emit_zeros(b, x->dtype, &kept), x);
    const hs_window_attrs window = {.groups = dims[1], .dilations = {1, {taps > 1 ? dilation : 1}}};

    if (output == 1)
        return hs_emit_span(b, all, 2, dims[2], INT64_MAX);
    if (hs_shape_count(&x->shape) == 0)
        return x;
    return hs_emit(b, &hs_op_conv_channels_first, &window, all, weights, hs_input(node, 2));
}

const hs_op hs_op_causal_conv = {
    .name = "CausalConv",
    .inputs = {.min = 2, .max = 4},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_causal_conv_attrs, HS_ATTR(INT, hs_causal_conv_attrs, dilation)),
    .expand = causal_conv_expand,
};
