#include "engine/compile/block_weights.h"

#include <assert.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/compilation.h"
#include "engine/ir/recipe.h"
#include "engine/kernels/block_isa.h"
#include "engine/kernels/small_table.h"
#include "engine/ops/assemble.h"
#include "engine/ops/quantize.h"
#include "engine/ops/strided.h"

enum {
    MOST_PIECES = 8,
    /* With fewer, the padding would outweigh the codes. */
    LEAST_DEPTH = 16,
    LEAST_COLUMNS = 16,
    LEAST_ROUNDED_WEIGHTS = 1 << 16, /* for a smaller matrix, rounding rows to 16 bits would save no time */
};

/* Some columns, as one constant has them. */
typedef struct piece {
    size_t columns;
    bool is_depth_last;
    hs_dtype rounded_to;
    hs_dtype precision;          /* as in hs_quantize_attrs */
    const hs_ingredient *inputs; /* as for a Dequantize; there may be no zero points */
    hs_recipe *recipe;           /* a reference that keeps them, or NULL */
    hs_scaling scaling;
} piece;

typedef struct finder {
    size_t depth;
    size_t block; /* the pieces have one scale for each of these many terms; 0 if for a whole column */
    int count;
    piece pieces[MOST_PIECES];
} finder;

/* Recipes */

static hs_scaling scaling_of(const hs_recipe *recipe)
{
    const hs_tensor inputs[] = {recipe->inputs[0].like, recipe->inputs[1].like};

    return hs_call_scaling(
        &(hs_call){.op = recipe->op, .attrs = recipe->attrs, .input_count = 2, .in = inputs});
}

/* How many terms of a column share a scale. The tensor may have had another shape than the matrix. */
static size_t block_of(const piece *part, size_t depth)
{
    const hs_scaling *scaling = &part->scaling;
    const hs_fibers *fibers = &scaling->fibers;

    assert(fibers->length * fibers->inner > 0);
    if (!part->is_depth_last && scaling->inner_stride)
        return fibers->outer == 1 && fibers->inner == part->columns ? scaling->block : 1;
    if (!part->is_depth_last)
        return fibers->length == 1 || part->columns % (fibers->length * fibers->inner) == 0 ? depth : 1;
    if (scaling->inner_stride && fibers->inner > 1)
        return 1;
    if (scaling->inner_stride && fibers->length == depth)
        return scaling->block;

    const size_t run = scaling->inner_stride ? HS_MIN(scaling->block, fibers->length) : fibers->inner;

    return run > 0 && fibers->length * fibers->inner % run == 0 && (depth % run == 0 || run % depth == 0)
               ? run
               : 1;
}

static size_t common_divisor(size_t a, size_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static bool add_piece(finder *f, piece part, hs_recipe *recipe)
{
    const hs_dtype codes = recipe->inputs[0].like.dtype;

    /* Moving signed codes up would round a zero point that is a float. */
    if (f->count == MOST_PIECES ||
        (codes != HS_U8 && (codes != HS_I8 || recipe->inputs[2].like.dtype != HS_I8)) ||
        (f->count > 0 && part.rounded_to != f->pieces->rounded_to))
        return false;
    part.scaling = scaling_of(recipe);
    part.precision = ((const hs_quantize_attrs *)recipe->attrs)->precision;
    part.inputs = recipe->inputs;
    part.recipe = hs_recipe_retain(recipe);
    f->pieces[f->count++] = part;

    const size_t block = block_of(&part, f->depth);

    f->block = common_divisor(f->block, block < f->depth ? block : 0);
    return f->block % HS_BLOCK_CHUNK == 0;
}

static bool find(finder *f, hs_constant *constant, piece part);

static bool follow(finder *f, hs_recipe *recipe, piece part)
{
    const hs_ingredient *first = recipe->inputs;
    const hs_shape *shape = &recipe->result.shape;

    if (hs_dequantizes(recipe->op))
        return add_piece(f, part, recipe);
    if (recipe->op == &hs_op_cast && hs_dtype_is_float(first->like.dtype)) {
        if (first->like.dtype == HS_F32)
            return find(f, first->constant, part);
        part.rounded_to = part.rounded_to ? HS_F64 : first->like.dtype;
        return part.rounded_to != HS_F64 && recipe->result.dtype == HS_F32 && find(f, first->constant, part);
    }
    if (shape->rank != 2 || (size_t)shape->dims[part.is_depth_last] != f->depth)
        return false;
    if (recipe->op == &hs_op_transpose) {
        part.is_depth_last ^= hs_transpose_perm((const void *)recipe->attrs, 2).at[0] == 1;
        return find(f, first->constant, part);
    }
    if (recipe->op != &hs_op_concat)
        return false;

    const int axis = hs_axis(((const hs_axis_attrs *)recipe->attrs)->axis, 2);
    bool is_found = axis != part.is_depth_last && recipe->input_count > 0;

    for (int i = 0; i < recipe->input_count && is_found; i++) {
        part.columns = (size_t)recipe->inputs[i].like.shape.dims[axis];
        is_found = find(f, recipe->inputs[i].constant, part);
    }
    return is_found;
}

static bool find(finder *f, hs_constant *constant, piece part)
{
    hs_recipe *recipe = hs_constant_recipe(constant);
    const bool is_found = recipe && follow(f, recipe, part);

    hs_recipe_release(recipe);
    return is_found;
}

static bool is_large_matrix(const hs_value *matrix, bool is_depth_last)
{
    return matrix->shape.rank == 2 && matrix->shape.dims[is_depth_last] >= LEAST_DEPTH &&
           matrix->shape.dims[!is_depth_last] >= LEAST_COLUMNS;
}

static void release_pieces(finder *f)
{
    for (int i = 0; i < f->count; i++)
        hs_recipe_release(f->pieces[i].recipe);
}

/* Codes. The loops take a cache line at a time, which the compiler turns into vectors. */

static uint8_t offset_of(const piece *part)
{
    return part->inputs[0].like.dtype == HS_I8 ? 128 : 0;
}

static void add_to_codes(uint8_t *codes, size_t count, uint8_t amount)
{
    size_t at = 0;

    for (; at + HS_CACHE_LINE <= count && amount; at += HS_CACHE_LINE)
        for (size_t i = 0; i < HS_CACHE_LINE; i++)
            codes[at + i] += amount;
    for (; at < count && amount; at++)
        codes[at] += amount;
}

static hs_status read_codes(const piece *part, size_t depth, uint8_t *out, hs_error *err)
{
    hs_loan loan;
    const hs_status status = hs_constant_borrow(part->inputs[0].constant, &loan, err);
    const uint8_t *codes = loan.data;

    if (status == HS_OK && part->is_depth_last)
        memcpy(out, codes, depth * part->columns);
    for (size_t top = 0; status == HS_OK && !part->is_depth_last && top < depth; top += HS_CACHE_LINE)
        for (size_t column = 0; column < part->columns; column++)
            for (size_t k = top; k < HS_MIN(top + HS_CACHE_LINE, depth); k++)
                out[column * depth + k] = codes[k * part->columns + column];
    hs_loan_end(&loan);
    if (status == HS_OK)
        add_to_codes(out, depth * part->columns, offset_of(part));
    return status;
}

/* Numbers */

static size_t choose_group(const finder *f, const hs_block_panels *layout)
{
    const hs_block_loops *loops = hs_isa_current()->blocks;
    const bool has_byte_rows = layout->row_type == HS_I8 && loops->tile[HS_BYTE_ROWS][layout->bits / 8][0];
    size_t group = has_byte_rows ? loops->longest_byte_group : HS_LONGEST_GROUP;

    if (f->block == 0)
        return hs_round_up(hs_divide_up(f->depth, hs_divide_up(f->depth, group)), HS_BLOCK_CHUNK);
    while (f->block % group != 0)
        group -= HS_BLOCK_CHUNK;
    return group;
}

/* The scales or the zero points of a piece, plus `offset`. */
static hs_status read_numbers(const piece *part, int input, const hs_block_panels *layout, float offset,
                              float *out, hs_error *err)
{
    const hs_ingredient *numbers = &part->inputs[input];
    const size_t depth = layout->depth, groups = hs_divide_up(depth, layout->group);
    const bool is_in_order = part->is_depth_last && part->scaling.block == layout->group &&
                             part->scaling.fibers.length == depth && part->scaling.block_stride == 1;
    hs_loan loan = {0};
    const hs_status status = numbers->constant ? hs_constant_borrow(numbers->constant, &loan, err) : HS_OK;

    for (size_t column = 0, i = 0; column < part->columns && status == HS_OK; column++) {
        for (size_t k = 0; i < (column + 1) * groups; k += layout->group, i++) {
            const size_t element = part->is_depth_last ? column * depth + k : k * part->columns + column;
            const size_t at = is_in_order || !loan.data ? i : hs_scale_index(&part->scaling, element);

            out[i] = !loan.data                      ? offset
                     : numbers->like.dtype == HS_F32 ? ((const float *)loan.data)[at]
                     : numbers->like.dtype == HS_U8  ? (float)((const uint8_t *)loan.data)[at] + offset
                                                     : (float)((const int8_t *)loan.data)[at] + offset;
        }
    }
    hs_loan_end(&loan);
    return status == HS_OK ? hs_compilation_check(err) : status;
}

/* Returns false if a number is not finite. */
static bool choose_number_types(hs_block_matrix *matrix, size_t count)
{
    const float middle = (float)(1 << (matrix->layout.bits - 1));
    bool (*const fits_halves)(hs_dtype, size_t, const float *) = hs_isa_current()->gemm->fits_halves;
    bool are_finite = true, are_middle = true, are_bytes = true;

    for (size_t i = 0; i < count && are_finite; i++) {
        const float zero = matrix->zeros[i];

        are_finite = isfinite(zero) && isfinite(matrix->scales[i]);
        are_middle &= zero == middle;
        are_bytes &= zero >= 0 && zero <= UINT8_MAX && zero == (float)(int)zero;
    }
    matrix->layout.zero_type = are_middle ? HS_NO_DTYPE : are_bytes ? HS_U8 : HS_F32;
    matrix->layout.scale_type = fits_halves(HS_BF16, count, matrix->scales)  ? HS_BF16
                                : fits_halves(HS_F16, count, matrix->scales) ? HS_F16
                                                                             : HS_F32;
    return are_finite;
}

/* Rounding a group of terms errs in proportion to its largest. That is small beside the largest result,
 * unless no column gives that term any weight. */
static bool uses_every_term(const hs_block_matrix *matrix)
{
    const hs_block_panels *layout = &matrix->layout;
    const size_t groups = hs_divide_up(layout->depth, layout->group);
    bool is_used = true;

    for (size_t k = 0; k < layout->depth && is_used; k++) {
        is_used = false;
        for (size_t column = 0, at = k / layout->group; column < layout->columns && !is_used;
             column++, at += groups)
            is_used = matrix->scales[at] != 0 &&
                      fabsf((float)matrix->codes[column * layout->depth + k] - matrix->zeros[at]) >= 0.5f;
    }
    return is_used;
}

/* The whole */

static hs_dtype row_type_of(const finder *f)
{
    hs_dtype widest = HS_I8;

    for (int i = 0; i < f->count; i++) {
        const hs_dtype allowed = f->pieces[i].precision;

        widest = allowed == HS_F32 || widest == HS_F32 ? HS_F32 : allowed == HS_I8 ? widest : HS_I16;
    }
    return widest;
}

static size_t number_count(const hs_block_panels *layout)
{
    return layout->columns * hs_divide_up(layout->depth, layout->group);
}

/* Sets the bits, and returns what was taken from each code to make them do. */
static uint8_t narrow_codes(const finder *f, hs_block_matrix *matrix)
{
    const size_t count = matrix->layout.columns * matrix->layout.depth;
    const uint8_t base = offset_of(f->pieces) ? 128 - 8 : 0;

    matrix->layout.bits = hs_are_nibbles(matrix->codes, count, base) ? 4 : 8;
    if (matrix->layout.bits == 8)
        return 0;
    add_to_codes(matrix->codes, count, (uint8_t)-base);
    return base;
}

static hs_status read_pieces(const finder *f, hs_block_matrix *out, hs_error *err)
{
    hs_block_panels *layout = &out->layout;

    out->codes = hs_block_alloc(layout->columns * layout->depth);
    if (!out->codes)
        return hs_out_of_memory(err);
    hs_block_prefault(out->codes, layout->columns * layout->depth);
    for (size_t i = 0, column = 0; i < (size_t)f->count; column += f->pieces[i++].columns)
        HS_TRY(read_codes(&f->pieces[i], layout->depth, out->codes + column * layout->depth, err));

    const uint8_t base = narrow_codes(f, out);

    layout->group = choose_group(f, layout);
    out->scales = hs_block_alloc(2 * number_count(layout) * sizeof(float));
    if (!out->scales)
        return hs_out_of_memory(err);
    out->zeros = out->scales + number_count(layout);
    for (size_t i = 0, at = 0; i < (size_t)f->count; i++) {
        const piece *part = &f->pieces[i];

        HS_TRY(read_numbers(part, 1, layout, 0, out->scales + at, err));
        HS_TRY(read_numbers(part, 2, layout, (float)(offset_of(part) - base), out->zeros + at, err));
        at += part->columns * hs_divide_up(layout->depth, layout->group);
    }
    if (!choose_number_types(out, number_count(layout)))
        hs_block_matrix_free(out);
    else if (layout->row_type == HS_I16 &&
             (layout->columns * layout->depth < LEAST_ROUNDED_WEIGHTS || !uses_every_term(out)))
        layout->row_type = HS_F32;
    return HS_OK;
}

/* `layout` starts with what tells this use of the constant from others. */
static hs_status read_or_recall(const hs_value *matrix, const finder *f, hs_block_panels layout,
                                hs_block_matrix *out, hs_error *err)
{
    const hs_block_panels *held = hs_held_block_panels(matrix->constant);

    layout.depth = (size_t)matrix->shape.dims[layout.is_depth_last];
    layout.columns = (size_t)matrix->shape.dims[!layout.is_depth_last];
    if (held && held->is_depth_last == layout.is_depth_last && held->depth == layout.depth &&
        held->columns == layout.columns && held->scales_key == layout.scales_key) {
        out->layout = *held;
        return HS_OK;
    }
    if (!f)
        return HS_OK;
    layout.rounded_to = f->pieces->rounded_to;
    layout.row_type = row_type_of(f);
    out->layout = layout;
    return read_pieces(f, out, err);
}

hs_status hs_read_block_weights(const hs_value *matrix, bool is_depth_last, size_t width,
                                hs_block_matrix *out, hs_error *err)
{
    if (!is_large_matrix(matrix, is_depth_last))
        return HS_OK;

    finder f = {.depth = (size_t)matrix->shape.dims[is_depth_last]};
    /* This comes first, since another compilation drops the recipe just after it has packed the matrix. */
    const bool is_found =
        find(&f, matrix->constant,
             (piece){.columns = (size_t)matrix->shape.dims[!is_depth_last], .is_depth_last = is_depth_last});
    const hs_status status =
        read_or_recall(matrix, is_found ? &f : NULL,
                       (hs_block_panels){.is_depth_last = is_depth_last, .width = width}, out, err);

    release_pieces(&f);
    return status;
}

/* Of scales that are [groups, columns], or a vector. */
static hs_scaling integer_scaling(const hs_value *scales, size_t depth, size_t columns, bool is_depth_last)
{
    const size_t step = hs_shape_count(&scales->shape) > 1;
    hs_scaling scaling = {.block = depth / (scales->shape.rank == 2 ? (size_t)scales->shape.dims[0] : 1),
                          .block_stride = columns};

    scaling.fibers = (hs_fibers){
        .outer = is_depth_last ? columns : 1, .length = depth, .inner = is_depth_last ? 1 : columns};
    *(is_depth_last ? &scaling.outer_stride : &scaling.inner_stride) = step;
    return scaling;
}

hs_status hs_read_nibble_weights(const hs_value *matrix, const hs_value *scales, bool is_depth_last,
                                 size_t width, hs_block_matrix *out, hs_error *err)
{
    if (!is_large_matrix(matrix, is_depth_last))
        return HS_OK;

    const size_t depth = (size_t)matrix->shape.dims[is_depth_last],
                 columns = (size_t)matrix->shape.dims[!is_depth_last];
    const hs_ingredient inputs[3] = {{.like = hs_value_tensor(matrix), .constant = matrix->constant},
                                     {.like = hs_value_tensor(scales), .constant = scales->constant}};
    finder f = {.depth = depth,
                .count = 1,
                .pieces = {{.columns = columns,
                            .is_depth_last = is_depth_last,
                            .precision = HS_I8,
                            .inputs = inputs,
                            .scaling = integer_scaling(scales, depth, columns, is_depth_last)}}};
    const void *plain = NULL;

    f.block = f.pieces->scaling.block % depth;
    /* Weights that are packed in some other way are not unpacked only to be looked at. */
    if (f.block % HS_BLOCK_CHUNK == 0 && !hs_constant_held_layout(matrix->constant, NULL))
        HS_TRY(hs_constant_read(matrix->constant, &plain, err));
    return read_or_recall(matrix, plain && hs_are_nibbles(plain, depth * columns, 256 - 8) ? &f : NULL,
                          (hs_block_panels){.is_depth_last = is_depth_last,
                                            .width = width,
                                            .scales_key = (size_t)hs_constant_serial(scales->constant) + 1},
                          out, err);
}

void hs_block_matrix_free(hs_block_matrix *matrix)
{
    hs_block_free(matrix->codes, matrix->layout.columns * matrix->layout.depth);
    if (matrix->scales)
        hs_block_free(matrix->scales, 2 * number_count(&matrix->layout) * sizeof(float));
    *matrix = (hs_block_matrix){0};
}
