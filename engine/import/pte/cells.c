/* cells.c - tracks what each value and each address holds while the instructions are lifted. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/pte/lifter.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

#define MISCOMPILED "the program is damaged or was miscompiled, as run_reinplace_pass can do"

/* An address at which tensors start. */
typedef struct hs_pte_place {
    hs_pte_address address;
    uint64_t end;  /* of the longest */
    int with_data; /* one of them that has an initial value, or -1 */
    bool overlaps; /* another place */
} place;

static int by_address(const void *a, const void *b)
{
    const hs_pte_address *x = a, *y = b;

    if (x->arena != y->arena)
        return x->arena < y->arena ? -1 : 1;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

/* For sorted places. Returns how many are left. */
static size_t merge_places(place *places, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || by_address(&places[kept - 1], &places[i]) != 0) {
            places[kept++] = places[i];
            continue;
        }
        places[kept - 1].end = HS_MAX(places[kept - 1].end, places[i].end);
        places[kept - 1].with_data = HS_MAX(places[kept - 1].with_data, places[i].with_data);
    }
    return kept;
}

static void mark_overlaps(place *places, size_t count)
{
    for (place *each = places, *furthest = NULL; each < places + count; each++) {
        const bool has_neighbour = furthest && furthest->address.arena == each->address.arena;

        if (has_neighbour && furthest->end > each->address.offset)
            furthest->overlaps = each->overlaps = true;
        if (!has_neighbour || each->end > furthest->end)
            furthest = each;
    }
}

hs_status hs_pte_make_cells(hs_pte_lifter *l, hs_error *err)
{
    size_t count = 0;

    l->places = hs_zone_new(&l->program->zone, place, l->values.count);
    if (!l->places)
        return hs_out_of_memory(err);
    for (int i = 0; i < (int)l->values.count; i++) {
        hs_pte_declared each;

        /* One that is at fault is reported if it is used, with the instruction that uses it. */
        if (hs_pte_declare(l->values, i, &each, err) == HS_OK && each.is_planned)
            l->places[count++] = (place){.address = each.address,
                                         .end = each.address.offset + each.bytes,
                                         .with_data = each.has_data ? i : -1};
    }
    qsort(l->places, count, sizeof *l->places, by_address);
    l->place_count = merge_places(l->places, count);
    mark_overlaps(l->places, l->place_count);
    l->cells = hs_zone_new(&l->program->zone, hs_pte_cell, l->values.count + l->place_count);
    l->is_varying_int = hs_zone_new(&l->program->zone, bool, l->values.count);
    l->witnesses = hs_zone_new(&l->program->zone, hs_pte_witness, l->values.count + HS_PTE_BLOB_WITNESSES);
    l->witness_count = l->values.count;
    if (!l->is_written)
        l->is_written = hs_zone_new(&l->program->zone, bool, l->values.count);
    return l->cells && l->is_written && l->is_varying_int && l->witnesses ? HS_OK : hs_out_of_memory(err);
}

/* For a planned tensor. */
static const place *place_of(const hs_pte_lifter *l, const hs_pte_declared *declared)
{
    return bsearch(&declared->address, l->places, l->place_count, sizeof *l->places, by_address);
}

static hs_pte_cell *cell_at(const hs_pte_lifter *l, const place *where)
{
    return &l->cells[l->values.count + (size_t)(where - l->places)];
}

bool hs_pte_look_up(hs_pte_lifter *l, int64_t index, hs_pte_declared *out)
{
    if (l->b->failed || !hs_builder_check(l->b, hs_pte_declare(l->values, index, out, l->b->err))) {
        *out = (hs_pte_declared){0};
        return false;
    }
    if (out->kind == HS_PTE_NONE && l->is_varying_int[index])
        out->kind = HS_PTE_INT;
    return true;
}

bool hs_pte_is_bound(const hs_pte_lifter *l, int64_t index)
{
    return (uint64_t)index < l->values.count && l->cells[index].value;
}

void hs_pte_note_varying(hs_pte_lifter *l, const hs_value *value, int axis)
{
    if (l->depth == 0 && !l->b->failed && l->witness_count < l->values.count + HS_PTE_BLOB_WITNESSES)
        l->witnesses[l->witness_count++] = (hs_pte_witness){.value = value, .axes = HS_BIT(axis)};
}

/* Nested builders */

bool hs_pte_enter(hs_pte_lifter *l, hs_nested_builder *nested)
{
    if (l->depth == HS_PTE_MAX_NESTING)
        hs_builder_fail(l->b, HS_UNSUPPORTED, "branches and loops are nested more than %d deep",
                        HS_PTE_MAX_NESTING);
    if (l->b->failed)
        return false;
    l->changes[l->depth] = NULL;
    l->nested_builders[l->depth++] = nested;
    l->b = &nested->b;
    return true;
}

hs_pte_change *hs_pte_leave(hs_pte_lifter *l)
{
    const hs_nested_builder *nested = l->nested_builders[--l->depth];

    l->b = nested->outer;
    l->b->failed |= nested->b.failed;
    for (hs_pte_change *change = l->changes[l->depth]; change; change = change->next) {
        const hs_pte_cell left = *change->cell;

        *change->cell = change->other;
        change->other = left;
    }
    return l->changes[l->depth];
}

void hs_pte_set_cell(hs_pte_lifter *l, hs_pte_cell *cell, hs_pte_cell content)
{
    if (cell->depth < l->depth) {
        hs_pte_change *change = hs_zone_new(&l->program->zone, hs_pte_change, 1);

        if (!change) {
            hs_builder_out_of_memory(l->b);
            return;
        }
        *change = (hs_pte_change){.next = l->changes[l->depth - 1], .cell = cell, .other = *cell};
        l->changes[l->depth - 1] = change;
    }
    content.depth = l->depth;
    content.is_lost = !content.value;
    content.is_state = cell->is_state;
    *cell = content;
}

hs_value *hs_pte_cell_value(hs_pte_lifter *l, const hs_pte_cell *cell)
{
    hs_value *value = cell->value;

    for (int depth = cell->depth; depth < l->depth; depth++)
        value = hs_nested_builder_capture(l->nested_builders[depth], value);
    return l->b->failed ? &l->b->placeholder : value;
}

/* Reading */

static hs_value *emit_zeros(hs_builder *b, const hs_pte_tensor *like)
{
    return hs_emit_filled(b, like->dtype, 0, hs_emit_ints(b, like->sizes.dims, like->rank));
}

static hs_value *emit_initial(hs_pte_lifter *l, const hs_pte_cell *cell, const hs_pte_declared *declared,
                              bool is_buffer)
{
    const hs_pte_tensor *tensor = &declared->tensor;
    hs_value *data = declared->has_data ? hs_pte_emit_data(l->root, l->program, declared) : NULL;

    if (is_buffer && l->traces_state)
        return hs_buffers_add(&l->buffers, l->root,
                              (hs_buffer_start){tensor->dtype, &tensor->sizes, data, &cell->value});
    return data ? data : emit_zeros(l->root, tensor);
}

/* Fills an untouched cell with what it holds before the first instruction. That belongs to the method's own
 * graph, wherever it is first read. */
static void start_cell(hs_pte_lifter *l, hs_pte_cell *cell, int index, const hs_pte_declared *declared)
{
    const bool is_blank = !declared->has_data && declared->bytes > 0;
    const bool is_buffer = is_blank || declared->is_planned || l->is_written[index];

    *cell = (hs_pte_cell){.value = emit_initial(l, cell, declared, is_buffer),
                          .holder = index,
                          .is_state = declared->is_planned};
    l->has_buffers |= is_buffer;
    if (is_blank && l->blank_state_count++ == 0)
        l->blank_state_name = declared->name;
    if (l->root->failed)
        hs_error_prefix(l->root->err, "value %d", index);
    l->b->failed |= l->root->failed;
}

hs_value *hs_pte_blob_state(hs_pte_lifter *l, const char *name, hs_buffer_start start)
{
    size_t bytes;

    if (l->depth > 0)
        return hs_builder_fail(l->b, HS_UNSUPPORTED,
                               "a blob that has state may not be in a branch or a loop");
    if (l->b->failed || !hs_builder_check(l->b, hs_shape_bytes(start.shape, start.dtype, &bytes, l->b->err)))
        return &l->b->placeholder;
    l->has_buffers = start.is_in_blob = true;
    if (name && !start.initial && l->blank_state_count++ == 0)
        l->blank_state_name = (hs_fb_text){name, strlen(name)};
    if (l->traces_state)
        return hs_buffers_add(&l->buffers, l->b, start);
    if (start.initial)
        return start.initial;
    return emit_zeros(
        l->b, &(hs_pte_tensor){.dtype = start.dtype, .rank = start.shape->rank, .sizes = *start.shape});
}

static hs_value *refuse_unwritten(hs_pte_lifter *l, int64_t index)
{
    return hs_builder_fail(l->b, HS_INVALID,
                           "it reads value %" PRId64 ", which nothing has written: " MISCOMPILED, index);
}

static hs_value *load_by_address(hs_pte_lifter *l, int index, const hs_pte_declared *wanted)
{
    const place *where = place_of(l, wanted);
    hs_pte_cell *cell = cell_at(l, where);
    hs_pte_declared held;

    if (!cell->value) {
        const int first = where->with_data >= 0 ? where->with_data : index;

        /* State lasts from call to call, so it shares its memory with nothing. */
        if (cell->is_lost || (where->with_data < 0 && (where->overlaps || !wanted->tensor.is_static)))
            return refuse_unwritten(l, index);
        if (hs_pte_look_up(l, first, &held))
            start_cell(l, cell, first, &held);
    }
    if (!hs_pte_look_up(l, cell->holder, &held))
        return &l->b->placeholder;
    if (cell->holder == index)
        return hs_pte_cell_value(l, cell);
    if (held.tensor.dtype != wanted->tensor.dtype || held.bytes != wanted->bytes)
        return hs_builder_fail(
            l->b, HS_INVALID,
            "it reads value %d as a view of %s%s, but that address holds value %d, which is "
            "%s%s: " MISCOMPILED,
            index, hs_dtype_name(wanted->tensor.dtype), hs_shape_text(&wanted->tensor.sizes).text,
            cell->holder, hs_dtype_name(held.tensor.dtype), hs_shape_text(&held.tensor.sizes).text);
    return hs_emit_reshape(l->b, hs_pte_cell_value(l, cell), &wanted->tensor.sizes);
}

hs_value *hs_pte_load(hs_pte_lifter *l, int64_t index)
{
    hs_pte_declared declared;

    if (!hs_pte_look_up(l, index, &declared))
        return &l->b->placeholder;

    hs_pte_cell *cell = &l->cells[index];

    if (cell->value)
        return hs_pte_cell_value(l, cell);
    if (cell->is_lost)
        return refuse_unwritten(l, index);
    if (hs_pte_is_number(declared.kind))
        return hs_pte_emit_literal(l->b, &declared);
    if (declared.kind != HS_PTE_TENSOR)
        return hs_builder_fail(l->b, HS_INVALID, "value %" PRId64 " is %s, where a tensor or a number is due",
                               index, hs_pte_kind_name(declared.kind));
    if (declared.is_planned)
        return load_by_address(l, (int)index, &declared);
    /* State that the caller is to supply has a name in place of an address. */
    if (!declared.has_data && declared.bytes > 0 && declared.name.size == 0)
        return refuse_unwritten(l, index);
    start_cell(l, cell, (int)index, &declared);
    return hs_pte_cell_value(l, cell);
}

/* Writing */

/* As the file declares it. A number's declared kind means nothing. */
static hs_value *conform(hs_builder *b, int64_t index, const hs_pte_declared *declared, hs_value *value)
{
    const hs_pte_tensor *tensor = &declared->tensor;

    if (!value || hs_pte_is_number(declared->kind))
        return value;
    if (declared->kind != HS_PTE_TENSOR)
        return hs_builder_fail(b, HS_INVALID, "it writes to value %" PRId64 ", which is %s", index,
                               hs_pte_kind_name(declared->kind));
    if (tensor->is_static && hs_shape_is_known(&value->shape) &&
        !hs_shape_equal(&value->shape, &tensor->sizes))
        return hs_builder_fail(b, HS_INVALID,
                               "value %" PRId64 " comes out as %s, but the program declares %s", index,
                               hs_shape_text(&value->shape).text, hs_shape_text(&tensor->sizes).text);
    return hs_emit_cast(b, value, tensor->dtype);
}

void hs_pte_store(hs_pte_lifter *l, int64_t index, hs_value *value)
{
    hs_pte_declared declared;

    if (!hs_pte_look_up(l, index, &declared))
        return;

    const hs_pte_cell content = {.value = conform(l->b, index, &declared, value), .holder = (int)index};
    bool is_state = false;

    if (declared.kind == HS_PTE_TENSOR && !declared.tensor.is_static && l->depth == 0 &&
        !l->witnesses[index].value)
        l->witnesses[index] = (hs_pte_witness){.value = content.value, .axes = ~0U};
    if (declared.has_data && !declared.is_planned && !l->is_written[index])
        l->is_written[index] = l->has_new_buffers = true;
    if (declared.is_planned) {
        hs_pte_cell *address = cell_at(l, place_of(l, &declared));

        hs_pte_set_cell(l, address, content);
        is_state = address->is_state;
    }
    /* State is known by its address alone, so that a write through one view shows in the others. */
    if (!is_state || l->cells[index].value)
        hs_pte_set_cell(l, &l->cells[index], content);
}

void hs_pte_alias(hs_pte_lifter *l, int64_t index, hs_value *value)
{
    hs_pte_declared declared;

    if (!hs_pte_look_up(l, index, &declared))
        return;
    hs_pte_set_cell(l, &l->cells[index], (hs_pte_cell){.value = conform(l->b, index, &declared, value)});
    /* A view of it at its own address would otherwise read whatever was there before. */
    if (declared.is_planned)
        hs_pte_set_cell(l, cell_at(l, place_of(l, &declared)), (hs_pte_cell){0});
}
