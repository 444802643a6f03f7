#include "engine/import/pte/call.h"

#include "engine/import/pte/lifter.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

enum {
    NUMBERS = HS_BIT(HS_PTE_INT) | HS_BIT(HS_PTE_BOOL) | HS_BIT(HS_PTE_DOUBLE),
    TENSOR_LISTS = HS_BIT(HS_PTE_TENSOR_LIST) | HS_BIT(HS_PTE_OPTIONAL_TENSOR_LIST),
    REAL_LISTS = HS_BIT(HS_PTE_DOUBLE_LIST) | HS_BIT(HS_PTE_BOOL_LIST),
};

static int64_t index_of(hs_pte_call *c, int arg)
{
    if (arg >= 0 && arg < c->arg_count)
        return hs_fb_int_at(c->args, (size_t)arg);
    hs_builder_fail(c->b, HS_INVALID, "it has no argument %d", arg);
    return -1;
}

/* A value that is an argument or an item of one, which must be of a kind in the mask. */
static hs_pte_operand expect(hs_pte_call *c, int arg, int64_t index, unsigned kinds, const char *due)
{
    const hs_pte_operand found = c->scope->describe(c, index);

    if (!(kinds & HS_BIT(found.kind)))
        hs_builder_fail(c->b, HS_INVALID, "argument %d has %s where %s is due", arg,
                        hs_pte_kind_name(found.kind), due);
    return c->b->failed ? (hs_pte_operand){.tensor.dtype = c->b->placeholder.dtype} : found;
}

hs_pte_kind hs_pte_arg_kind(hs_pte_call *c, int arg)
{
    const hs_pte_kind kind = c->scope->describe(c, index_of(c, arg)).kind;

    return kind ? kind : HS_PTE_NONE;
}

/* Tensors */

static hs_pte_tensor declaration_at(hs_pte_call *c, int arg, int64_t index)
{
    return expect(c, arg, index, HS_BIT(HS_PTE_TENSOR), "a tensor").tensor;
}

static hs_pte_tensor tensor_at(hs_pte_call *c, int arg, int64_t index)
{
    hs_pte_tensor tensor = declaration_at(c, arg, index);

    tensor.value = c->scope->load(c, index);
    return c->b->failed ? (hs_pte_tensor){.value = &c->b->placeholder, .dtype = c->b->placeholder.dtype}
                        : tensor;
}

hs_pte_tensor hs_pte_tensor_arg(hs_pte_call *c, int arg)
{
    return tensor_at(c, arg, index_of(c, arg));
}

hs_pte_tensor hs_pte_optional_tensor(hs_pte_call *c, int arg)
{
    return hs_pte_is_none(c, arg) ? (hs_pte_tensor){0} : hs_pte_tensor_arg(c, arg);
}

hs_pte_tensor hs_pte_declaration(hs_pte_call *c, int arg)
{
    return declaration_at(c, arg, index_of(c, arg));
}

/* None has no items. */
static hs_pte_operand list_of(hs_pte_call *c, int arg, unsigned kinds, const char *due)
{
    const hs_pte_operand list = expect(c, arg, index_of(c, arg), kinds | HS_BIT(HS_PTE_NONE), due);

    if (list.items.count <= HS_VARIADIC)
        return list;
    hs_builder_fail(c->b, HS_UNSUPPORTED, "argument %d has more than %d items", arg, HS_VARIADIC);
    return (hs_pte_operand){0};
}

static hs_pte_tensors tensor_list(hs_pte_call *c, int arg, bool allows_none)
{
    const hs_fb_vector items = list_of(c, arg, TENSOR_LISTS, "a list of tensors").items;
    hs_pte_tensors list = {.count = (int)items.count,
                           .at = hs_zone_new(c->zone, hs_pte_tensor, items.count),
                           .values = hs_zone_new(c->zone, hs_value *, items.count)};

    if (!list.at || !list.values) {
        hs_builder_out_of_memory(c->b);
        return (hs_pte_tensors){0};
    }
    for (size_t i = 0; i < items.count; i++) {
        const int64_t index = hs_fb_int_at(items, i);

        if (!allows_none || (index != -1 && c->scope->describe(c, index).kind != HS_PTE_NONE))
            list.at[i] = tensor_at(c, arg, index);
        list.values[i] = list.at[i].value;
    }
    list.count = c->b->failed ? 0 : list.count;
    return list;
}

hs_pte_tensors hs_pte_tensor_list(hs_pte_call *c, int arg)
{
    return tensor_list(c, arg, false);
}

hs_pte_tensors hs_pte_optional_tensor_list(hs_pte_call *c, int arg)
{
    return tensor_list(c, arg, true);
}

/* Numbers */

static hs_value *scalar_at(hs_pte_call *c, int arg, int64_t index)
{
    expect(c, arg, index, NUMBERS, "a number");
    return c->scope->load(c, index);
}

/* With no data unless it is known at import. */
static hs_tensor peek(const hs_builder *b, const hs_value *number)
{
    const hs_tensor tensor = hs_value_tensor(number);

    return !b->failed && tensor.data && tensor.shape.rank == 0 ? tensor : (hs_tensor){0};
}

static hs_tensor literal_of(hs_pte_call *c, int arg, const hs_value *number)
{
    const hs_tensor known = peek(c->b, number);

    if (!known.data)
        hs_builder_fail(c->b, HS_UNSUPPORTED,
                        "argument %d is computed as the program runs, and only a fixed number is supported",
                        arg);
    return known;
}

static int64_t int_of(hs_pte_call *c, int arg, const hs_value *number)
{
    const hs_tensor known = literal_of(c, arg, number);

    if (!known.data)
        return 0;
    if (!hs_dtype_is_float(known.dtype))
        return hs_load_int(known.dtype, known.data, 0);
    hs_builder_fail(c->b, HS_INVALID, "argument %d has a float where an int is due", arg);
    return 0;
}

static hs_pte_operand int_list(hs_pte_call *c, int arg)
{
    return list_of(c, arg, HS_BIT(HS_PTE_INT_LIST), "a list of ints");
}

static hs_value *item_of(hs_pte_call *c, int arg, const hs_pte_operand *list, size_t index)
{
    int64_t item = hs_fb_int_at(list->items, index);

    return list->has_literals ? hs_emit_tensor(c->b, &(hs_tensor){.dtype = HS_I64, .data = &item})
                              : scalar_at(c, arg, item);
}

bool hs_pte_is_literal(hs_pte_call *c, int arg)
{
    const hs_pte_kind kind = hs_pte_arg_kind(c, arg);

    if (hs_pte_is_number(kind))
        return peek(c->b, hs_pte_scalar(c, arg)).data != NULL;
    if (kind != HS_PTE_INT_LIST)
        return kind != HS_PTE_TENSOR;

    const hs_pte_operand list = int_list(c, arg);

    for (size_t i = 0; i < list.items.count; i++)
        if (!peek(c->b, item_of(c, arg, &list, i)).data)
            return false;
    return true;
}

int64_t hs_pte_int(hs_pte_call *c, int arg)
{
    return int_of(c, arg, hs_pte_scalar(c, arg));
}

double hs_pte_real(hs_pte_call *c, int arg)
{
    const hs_tensor known = literal_of(c, arg, hs_pte_scalar(c, arg));

    return known.data ? hs_load_real(known.dtype, known.data, 0) : 0;
}

bool hs_pte_bool(hs_pte_call *c, int arg)
{
    return hs_pte_int(c, arg) != 0;
}

int64_t hs_pte_int_or(hs_pte_call *c, int arg, int64_t if_none)
{
    return hs_pte_is_none(c, arg) ? if_none : hs_pte_int(c, arg);
}

double hs_pte_real_or(hs_pte_call *c, int arg, double if_none)
{
    return hs_pte_is_none(c, arg) ? if_none : hs_pte_real(c, arg);
}

int hs_pte_choice(hs_pte_call *c, int arg, const char *const *choices)
{
    const hs_pte_operand given =
        expect(c, arg, index_of(c, arg), HS_BIT(HS_PTE_STRING) | HS_BIT(HS_PTE_NONE), "a string");

    if (given.kind != HS_PTE_STRING)
        return given.kind == HS_PTE_NONE ? -1 : 0;
    for (int i = 0; choices[i]; i++)
        if (hs_fb_text_is(given.text, choices[i]))
            return i;
    hs_builder_fail(c->b, HS_UNSUPPORTED, "argument %d is \"%.*s\", which is not supported", arg,
                    HS_FB_TEXT(given.text));
    return 0;
}

hs_value *hs_pte_scalar(hs_pte_call *c, int arg)
{
    return scalar_at(c, arg, index_of(c, arg));
}

/* Lists of numbers */

int hs_pte_list_length(hs_pte_call *c, int arg)
{
    return (int)list_of(c, arg, HS_BIT(HS_PTE_INT_LIST) | REAL_LISTS | TENSOR_LISTS, "a list").items.count;
}

hs_ints hs_pte_ints(hs_pte_call *c, int arg)
{
    const hs_pte_operand list = int_list(c, arg);
    const hs_fb_vector items = list.items;
    hs_ints ints = {0};

    if (items.count > HS_MAX_RANK)
        hs_builder_fail(c->b, HS_UNSUPPORTED, "argument %d has %zu items, and at most %d are supported", arg,
                        items.count, HS_MAX_RANK);
    for (size_t i = 0; i < items.count && !c->b->failed; i++)
        ints.at[ints.count++] = int_of(c, arg, item_of(c, arg, &list, i));
    return c->b->failed ? (hs_ints){0} : ints;
}

hs_value *hs_pte_int_vector(hs_pte_call *c, int arg)
{
    const int count = (int)int_list(c, arg).items.count;
    hs_value **items = hs_zone_new(c->zone, hs_value *, (size_t)count);

    if (!items)
        return hs_builder_out_of_memory(c->b);
    if (count == 0)
        return hs_emit_ints(c->b, NULL, 0);
    for (int i = 0; i < count; i++)
        items[i] = hs_emit_flat(c->b, hs_pte_int_item(c, arg, i));
    return count == 1 ? items[0] : hs_emit_list(c->b, &hs_op_concat, &(hs_axis_attrs){0}, items, count);
}

static bool has_item(hs_pte_call *c, int arg, hs_fb_vector items, int index)
{
    if (index < 0 || (size_t)index >= items.count)
        hs_builder_fail(c->b, HS_INVALID, "argument %d has %zu items, which is too few", arg, items.count);
    return !c->b->failed;
}

hs_value *hs_pte_int_item(hs_pte_call *c, int arg, int index)
{
    const hs_pte_operand list = int_list(c, arg);

    if (!has_item(c, arg, list.items, index))
        return &c->b->placeholder;
    return hs_emit_cast(c->b, item_of(c, arg, &list, (size_t)index), HS_I64);
}

double hs_pte_real_item(hs_pte_call *c, int arg, int index)
{
    const hs_fb_vector items = list_of(c, arg, REAL_LISTS, "a list of floats or of bools").items;

    if (!has_item(c, arg, items, index))
        return 0;
    return items.item_size == 1 ? hs_fb_uint_at(items, (size_t)index) != 0
                                : hs_fb_real_at(items, (size_t)index);
}

bool hs_pte_named_data(hs_pte_call *c, hs_fb_text key, hs_pte_extent *out)
{
    hs_fb layout;

    return !c->b->failed &&
           hs_builder_check(c->b, hs_pte_find_named(c->lifter->program, key, out, &layout, c->b->err));
}

void hs_pte_write(hs_pte_call *c, int arg, hs_value *value)
{
    expect(c, arg, index_of(c, arg), HS_BIT(HS_PTE_TENSOR) | (value->dtype == HS_I64 ? NUMBERS : 0),
           "a tensor");
    if (!c->b->failed)
        c->written[arg] = value;
}

/* Making a call */

hs_fb_vector hs_pte_find_results(hs_pte_call *c)
{
    const hs_pte_operand given = c->scope->describe(c, index_of(c, c->arg_count - 1));
    hs_fb_vector last = c->args;

    if (c->b->failed || given.kind == HS_PTE_TENSOR_LIST)
        return given.items;
    last.at += (last.count - 1) * last.item_size;
    last.count = 1;
    return last;
}

bool hs_pte_declare_results(hs_pte_call *c, hs_fb_vector results)
{
    if (c->args.count == 0 || c->args.count > HS_VARIADIC)
        hs_builder_fail(c->b, HS_INVALID, "it has %zu arguments", c->args.count);
    if (results.count > HS_VARIADIC)
        hs_builder_fail(c->b, HS_UNSUPPORTED, "it has more than %d results", HS_VARIADIC);
    if (c->b->failed)
        return false;

    hs_pte_tensor *tensors = hs_zone_new(c->zone, hs_pte_tensor, results.count + 1);

    c->output_count = (int)results.count;
    c->declared = tensors;
    c->out = hs_zone_new(c->zone, hs_value *, results.count + 1);
    c->written = hs_zone_new(c->zone, hs_value *, c->args.count);
    if (!tensors || !c->out || !c->written) {
        hs_builder_out_of_memory(c->b);
        return false;
    }
    tensors[0].dtype = HS_I64;
    for (size_t i = 0; i < results.count; i++) {
        const hs_pte_operand each = c->scope->describe(c, hs_fb_int_at(results, i));

        tensors[i] = each.kind == HS_PTE_TENSOR ? each.tensor : (hs_pte_tensor){.dtype = HS_I64};
    }
    return !c->b->failed;
}

void hs_pte_translate(hs_pte_call *c, const hs_pte_op *op)
{
    c->code = op->code;

    hs_value *first = op->translate(c);

    c->out[0] = first ? first : c->out[0];
}
