/* einsum.c - first takes each operand's diagonals and drops its axes of size 1. It then multiplies pairs of
 * operands, the pair with the smallest result first, until one operand is left. */
#include "engine/ops/einsum.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* A label is a place among the letters, or after them among the last axes of an ellipsis. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

enum {
    LETTERS = sizeof letters - 1,
    LABELS = LETTERS + HS_MAX_RANK,
    NO_ELLIPSIS = -1
};

typedef uint64_t label_set;

static label_set only(int64_t label)
{
    return (label_set)1 << label;
}

static label_set set_of(const hs_ints *labels)
{
    label_set set = 0;

    for (int i = 0; i < labels->count; i++)
        set |= only(labels->at[i]);
    return set;
}

/* The equation */

typedef struct term {
    hs_ints labels;
    int ellipsis; /* the number of labels before it */
} term;

typedef struct equation {
    int count;
    term terms[HS_EINSUM_OPERANDS], result;
} equation;

static hs_status add_label(hs_ints *labels, int64_t label, hs_error *err)
{
    HS_TRY(hs_check_rank(labels->count + 1, err));
    labels->at[labels->count++] = label;
    return HS_OK;
}

/* Reads up to the first character that cannot be part of a term. */
static hs_status read_term(const char **at, const char *end, term *out, hs_error *err)
{
    *out = (term){.ellipsis = NO_ELLIPSIS};
    for (; *at < end; ++*at) {
        const char *letter = memchr(letters, **at, LETTERS);

        if (letter) {
            HS_TRY(add_label(&out->labels, letter - letters, err));
        } else if (end - *at >= 3 && memcmp(*at, "...", 3) == 0 && out->ellipsis == NO_ELLIPSIS) {
            out->ellipsis = out->labels.count;
            *at += 2;
        } else if (**at != ' ') {
            break;
        }
    }
    return HS_OK;
}

/* Fills in a result that is left out, and checks one that is not. */
static hs_status settle_result(equation *e, bool is_explicit, hs_error *err)
{
    int uses[LETTERS] = {0};

    for (const term *t = e->terms; t < e->terms + e->count; t++)
        for (int i = 0; i < t->labels.count; i++)
            uses[t->labels.at[i]]++;
    for (int label = 0; label < LETTERS && !is_explicit; label++)
        if (uses[label] == 1)
            HS_TRY(add_label(&e->result.labels, label, err));
    for (int i = 0; i < e->result.labels.count; i++) {
        const int64_t label = e->result.labels.at[i];

        if (uses[label] == 0)
            return hs_fail(err, HS_INVALID, "the result's \"%c\" is repeated, or is in no operand",
                           letters[label]);
        uses[label] = 0;
    }
    return HS_OK;
}

static hs_status read_equation(const char *text, size_t length, equation *out, hs_error *err)
{
    const char *at = text, *end = text + length;

    *out = (equation){0};
    for (;; at++) {
        if (out->count == HS_EINSUM_OPERANDS)
            return hs_fail(err, HS_UNSUPPORTED, "the equation has more than %d operands", HS_EINSUM_OPERANDS);
        HS_TRY(read_term(&at, end, &out->terms[out->count++], err));
        if (at == end || *at != ',')
            break;
    }

    const bool is_explicit = end - at >= 2 && memcmp(at, "->", 2) == 0;

    if (is_explicit) {
        at += 2;
        HS_TRY(read_term(&at, end, &out->result, err));
    }
    if (at < end)
        return hs_fail(err, HS_INVALID, "the equation \"%.*s\" is malformed at character %td", (int)length,
                       text, at - text + 1);
    return settle_result(out, is_explicit, err);
}

/* With `spanned` labels in the place of the ellipsis. The total must be a valid rank. */
static hs_ints spell_out(const term *t, int spanned)
{
    hs_ints labels = {0};

    for (int i = 0; i <= t->labels.count; i++) {
        for (int label = LABELS - spanned; i == t->ellipsis && label < LABELS; label++)
            labels.at[labels.count++] = label;
        if (i < t->labels.count)
            labels.at[labels.count++] = t->labels.at[i];
    }
    return labels;
}

/* The operands */

typedef struct operand {
    hs_value *value;
    hs_ints labels; /* one for each axis */
} operand;

typedef struct summation {
    hs_builder *b;
    int64_t sizes[LABELS];
    int count;
    operand operands[HS_EINSUM_OPERANDS];
    hs_ints result;
} summation;

static hs_status measure(summation *s, int index, hs_error *err)
{
    const operand *x = &s->operands[index];
    label_set seen = 0;
    int64_t own[LABELS];

    for (int axis = 0; axis < x->labels.count; axis++) {
        const int64_t label = x->labels.at[axis], size = x->value->shape.dims[axis];
        const bool is_diagonal = seen & only(label);
        const int64_t earlier = is_diagonal ? own[label] : s->sizes[label];

        if (size != earlier && (is_diagonal || (size != 1 && earlier != 1)))
            return hs_fail(err, HS_INVALID,
                           "operand %d has shape %s, but its axis %d must have size %" PRId64, index,
                           hs_shape_text(&x->value->shape).text, axis, earlier);
        seen |= only(label);
        own[label] = size;
        s->sizes[label] = size == 1 ? s->sizes[label] : size;
    }
    return HS_OK;
}

static hs_status label_operands(summation *s, const hs_node *node, hs_error *err)
{
    const hs_tensor text = hs_value_tensor(node->inputs[0]);
    int widest = 0;
    equation e;

    HS_TRY(read_equation(text.data, hs_tensor_bytes(&text), &e, err));
    for (int label = 0; label < LABELS; label++)
        s->sizes[label] = 1;
    for (s->count = 0; s->count < e.count; s->count++) {
        const term *t = &e.terms[s->count];
        hs_value *x = node->inputs[1 + s->count];
        const int spanned = x->shape.rank - t->labels.count;

        if (spanned < 0 || (spanned > 0 && t->ellipsis == NO_ELLIPSIS))
            return hs_fail(err, HS_INVALID, "operand %d has shape %s, but the equation gives it %d axes",
                           s->count, hs_shape_text(&x->shape).text, t->labels.count);
        s->operands[s->count] = (operand){.value = x, .labels = spell_out(t, spanned)};
        HS_TRY(measure(s, s->count, err));
        widest = HS_MAX(widest, spanned);
    }
    HS_TRY(hs_check_rank(e.result.labels.count + (e.result.ellipsis == NO_ELLIPSIS ? 0 : widest), err));
    s->result = spell_out(&e.result, widest);
    return HS_OK;
}

/* Those of `labels` that are in `set`, in their order. */
static hs_ints among(const hs_ints *labels, label_set set)
{
    hs_ints found = {0};

    for (int i = 0; i < labels->count; i++)
        if (set & only(labels->at[i]))
            found.at[found.count++] = labels->at[i];
    return found;
}

static hs_shape shape_of(const summation *s, const hs_ints *labels)
{
    hs_shape shape = {.rank = labels->count};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = s->sizes[labels->at[axis]];
    return shape;
}

/* Gives x one axis for each group of labels, into which all of its axes with those labels are merged. */
static hs_value *regroup(const summation *s, const operand *x, const hs_ints *groups, int count)
{
    hs_shape merged = {.rank = count};
    hs_ints perm = {0};

    for (int g = 0; g < count; g++) {
        merged.dims[g] = 1;
        for (int i = 0; i < groups[g].count; i++) {
            for (int axis = 0; axis < x->labels.count; axis++) {
                if (x->labels.at[axis] == groups[g].at[i]) {
                    perm.at[perm.count++] = axis;
                    merged.dims[g] *= x->value->shape.dims[axis];
                }
            }
        }
    }
    return hs_emit_reshape(s->b, hs_emit_transpose(s->b, x->value, &perm), &merged);
}

static void drop_unit_axes(const summation *s, operand *x)
{
    label_set kept = 0;

    for (int axis = 0; axis < x->labels.count; axis++)
        kept |= x->value->shape.dims[axis] == 1 ? 0 : only(x->labels.at[axis]);
    x->labels = among(&x->labels, kept);

    const hs_shape shape = shape_of(s, &x->labels);

    x->value = hs_emit_reshape(s->b, x->value, &shape);
}

/* Once the axes that share a label are merged, their diagonal is a slice with a step. */
static void take_diagonals(const summation *s, operand *x)
{
    hs_ints groups[HS_MAX_RANK], distinct = {0};
    int64_t starts[HS_MAX_RANK] = {0}, steps[HS_MAX_RANK];

    for (int axis = 0; axis < x->labels.count; axis++) {
        const int64_t label = x->labels.at[axis];
        int g = 0;

        while (g < distinct.count && distinct.at[g] != label)
            g++;
        steps[g] = g < distinct.count ? steps[g] * s->sizes[label] + 1 : 1;
        groups[g] = (hs_ints){1, {label}};
        distinct.at[g] = label;
        distinct.count = HS_MAX(distinct.count, g + 1);
    }
    if (distinct.count == x->labels.count)
        return;

    hs_value *merged = regroup(s, x, groups, distinct.count);

    x->value = hs_emit(s->b, &hs_op_slice, NULL, merged, hs_emit_ints(s->b, starts, distinct.count),
                       hs_emit_shape(s->b, merged), NULL, hs_emit_ints(s->b, steps, distinct.count));
    x->labels = distinct;
}

static void sum_all_but(const summation *s, operand *x, label_set kept)
{
    unsigned axes = 0;

    for (int axis = 0; axis < x->labels.count; axis++)
        axes |= kept & only(x->labels.at[axis]) ? 0 : HS_BIT(axis);
    x->labels = among(&x->labels, kept);

    const hs_shape shape = shape_of(s, &x->labels);

    x->value = hs_emit_reshape(s->b, hs_emit_reduce(s->b, HS_REDUCE_SUM, x->value, axes), &shape);
}

/* Products */

/* The labels of two operands that the result, or another operand, still needs. */
static label_set surviving(const summation *s, int first, int second)
{
    label_set needed = set_of(&s->result);

    for (int i = 0; i < s->count; i++)
        needed |= i == first || i == second ? 0 : set_of(&s->operands[i].labels);
    return needed & (set_of(&s->operands[first].labels) | set_of(&s->operands[second].labels));
}

/* `right` decides the order of the shared axes, so that weights are read as they lie where that is possible.
 */
static operand multiply(const summation *s, operand left, operand right, label_set kept)
{
    const label_set shared = set_of(&left.labels) & set_of(&right.labels);
    operand product = {0};

    sum_all_but(s, &left, kept | shared);
    sum_all_but(s, &right, kept | shared);

    const hs_ints batch = among(&right.labels, shared & kept), depth = among(&right.labels, shared & ~kept);
    const hs_ints rows = among(&left.labels, ~shared), columns = among(&right.labels, ~shared);
    const hs_ints result[] = {batch, rows, columns};
    const hs_matmul_attrs attrs = {.transpose_b =
                                       depth.count > 0 &&
                                       depth.at[depth.count - 1] == right.labels.at[right.labels.count - 1]};

    for (size_t g = 0; g < HS_COUNT_OF(result); g++)
        for (int i = 0; i < result[g].count && !s->b->failed; i++)
            hs_builder_check(s->b, add_label(&product.labels, result[g].at[i], s->b->err));
    if (s->b->failed)
        return left;

    const hs_shape shape = shape_of(s, &product.labels);
    hs_value *x = regroup(s, &left, (hs_ints[]){batch, rows, depth}, 3);
    hs_value *y = regroup(
        s, &right,
        attrs.transpose_b ? (hs_ints[]){batch, columns, depth} : (hs_ints[]){batch, depth, columns}, 3);

    product.value =
        depth.count > 0 ? hs_emit(s->b, &hs_op_matmul, &attrs, x, y) : hs_emit_binary(s->b, HS_MUL, x, y);
    product.value = hs_emit_reshape(s->b, product.value, &shape);
    return product;
}

static double size_of(const summation *s, label_set labels)
{
    double size = 1;

    for (int label = 0; label < LABELS; label++)
        size *= labels & only(label) ? (double)s->sizes[label] : 1;
    return size;
}

static void multiply_best_pair(summation *s)
{
    double least = INFINITY;
    int first = 0, second = 1;

    for (int i = 0; i < s->count; i++) {
        for (int j = i + 1; j < s->count; j++) {
            const double size = size_of(s, surviving(s, i, j));

            if (size < least) {
                least = size;
                first = i;
                second = j;
            }
        }
    }

    const operand x = s->operands[first], y = s->operands[second];
    const bool swaps = x.value->constant && !y.value->constant; /* only B is packed ahead of time */

    s->operands[first] = multiply(s, swaps ? y : x, swaps ? x : y, surviving(s, first, second));
    s->operands[second] = s->operands[--s->count];
}

static hs_value *einsum_expand(hs_builder *b, const hs_node *node, int output)
{
    summation s = {.b = b};
    operand *last = &s.operands[0];
    hs_ints each[HS_MAX_RANK];

    (void)output;
    hs_builder_check(b, label_operands(&s, node, b->err));
    for (int i = 0; i < s.count && !b->failed; i++) {
        drop_unit_axes(&s, &s.operands[i]);
        take_diagonals(&s, &s.operands[i]);
    }
    while (s.count > 1 && !b->failed)
        multiply_best_pair(&s);
    if (b->failed)
        return NULL;
    sum_all_but(&s, last, set_of(&s.result));
    for (int axis = 0; axis < s.result.count; axis++)
        each[axis] = (hs_ints){1, {s.result.at[axis]}};
    return regroup(&s, last, each, s.result.count);
}

/* The equation's bytes, then the operands. */
static const hs_op einsum = {
    .name = "Einsum",
    .inputs = {.min = 2, .max = HS_VARIADIC, .untyped = HS_BIT(0), .shape_tensors = HS_BIT(0)},
    .dtypes = HS_NUMBERS,
    .expand = einsum_expand,
};

hs_value *hs_emit_einsum(hs_builder *b, const char *text, size_t length, hs_value *const *operands, int count)
{
    hs_value *inputs[1 + HS_EINSUM_OPERANDS];
    equation e;

    if (length > HS_SMALL_CONSTANT_BYTES)
        return hs_builder_fail(b, HS_UNSUPPORTED, "the equation is longer than %d bytes",
                               HS_SMALL_CONSTANT_BYTES);
    if (b->failed || !hs_builder_check(b, read_equation(text, length, &e, b->err)))
        return &b->placeholder;
    if (e.count != count)
        return hs_builder_fail(b, HS_INVALID, "the equation has %d operands, but there are %d", e.count,
                               count);
    inputs[0] = hs_emit_tensor(
        b, &(hs_tensor){.dtype = HS_U8, .shape = {1, {(int64_t)length}}, .data = (void *)text});
    memcpy(inputs + 1, operands, (size_t)count * sizeof *operands);
    return hs_emit_list(b, &einsum, NULL, inputs, 1 + count);
}
