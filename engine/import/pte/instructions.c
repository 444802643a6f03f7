/* instructions.c - lifts a kernel call, a delegate call or a move. */
#include <inttypes.h>
#include <string.h>

#include "engine/import/pte/lifter.h"
#include "engine/import/pte/schema.h"

static const hs_pte_op *find_op(hs_fb entry)
{
    return hs_pte_find_op(hs_fb_string(entry, PTE_OPERATOR_NAME), hs_fb_string(entry, PTE_OPERATOR_OVERLOAD));
}

hs_pte_instruction hs_pte_instruction_at(const hs_pte_lifter *l, int at)
{
    const hs_fb entry = hs_fb_table_at(l->instructions, (size_t)at);
    hs_pte_instruction found = {.tag = (int)hs_fb_uint(entry, PTE_UNION_TAG, 1),
                                .table = hs_fb_table(entry, PTE_UNION_TABLE)};

    if (found.tag == PTE_KERNEL_CALL || found.tag == PTE_DELEGATE_CALL)
        found.args = hs_fb_numbers(found.table, PTE_CALL_ARGS, 4);
    if (found.tag == PTE_KERNEL_CALL)
        found.op = find_op(hs_fb_table_at(l->operators, hs_fb_uint(found.table, PTE_CALL_TARGET, 4)));
    return found;
}

bool hs_pte_is_in_place(const hs_pte_instruction *instruction)
{
    const char *name = instruction->op ? instruction->op->name : "";
    const size_t length = strcspn(name, ".");

    return length >= 2 && name[length - 1] == '_' && name[length - 2] != '_';
}

/* The method's values, as its calls see them */

static size_t item_size_of(hs_pte_kind list)
{
    return list == HS_PTE_BOOL_LIST ? 1 : list == HS_PTE_INT_LIST || list == HS_PTE_DOUBLE_LIST ? 8 : 4;
}

static hs_pte_operand describe(hs_pte_call *c, int64_t index)
{
    hs_pte_declared declared;

    hs_pte_look_up(c->lifter, index, &declared);

    hs_pte_operand found = {.kind = declared.kind, .tensor = declared.tensor};

    if (found.kind == HS_PTE_STRING)
        found.text = hs_fb_string(declared.table, PTE_PAYLOAD);
    if (found.kind >= HS_PTE_INT_LIST)
        found.items = hs_fb_numbers(declared.table, PTE_PAYLOAD, item_size_of(found.kind));
    if (hs_pte_is_number(found.kind) && hs_pte_is_bound(c->lifter, index)) {
        const hs_dtype dtype = c->lifter->cells[index].value->dtype;

        found.kind = dtype == HS_BOOL ? HS_PTE_BOOL : hs_dtype_is_float(dtype) ? HS_PTE_DOUBLE : HS_PTE_INT;
    }
    return found;
}

static hs_value *load(hs_pte_call *c, int64_t index)
{
    return hs_pte_load(c->lifter, index);
}

static void note_size(hs_pte_call *c, int axis)
{
    hs_pte_lifter *l = c->lifter;
    const hs_pte_cell *cell = &l->cells[hs_fb_int_at(c->args, 0)];
    const uint64_t result = hs_fb_uint_at(c->args, 2);

    if (cell->depth == 0 && result < l->values.count)
        l->witnesses[result] = (hs_pte_witness){.value = cell->value, .axes = HS_BIT(axis)};
}

static const hs_pte_scope method_scope = {.describe = describe, .load = load, .note_size = note_size};

/* Calls */

static void call_kernel(hs_pte_call *c, const hs_pte_instruction *instruction)
{
    const bool is_stacking = instruction->op->translate == hs_pte_stack_row;
    const hs_fb_vector results =
        is_stacking || c->arg_count == 0 ? (hs_fb_vector){0} : hs_pte_find_results(c);

    if (!hs_pte_declare_results(c, results))
        return;
    hs_pte_translate(c, instruction->op);
    if (hs_pte_is_in_place(instruction)) {
        /* What it returns is its first argument, whatever address the plan gave to the result. */
        hs_pte_write(c, 0, c->out[0]);
        if (hs_fb_int_at(results, 0) != hs_fb_int_at(c->args, 0))
            hs_pte_alias(c->lifter, hs_fb_int_at(results, 0), c->out[0]);
        return;
    }
    for (size_t i = 0; i < results.count; i++)
        hs_pte_store(c->lifter, hs_fb_int_at(results, i), c->out[i]);
}

static void call_delegate(hs_pte_call *c, const hs_pte_backend *backend)
{
    hs_pte_extent blob;

    if (hs_pte_declare_results(c, (hs_fb_vector){0}) &&
        hs_builder_check(c->b, hs_pte_find_blob(c->lifter->program, c->delegate, &blob, c->b->err)))
        backend->translate(c, &blob);
}

/* Returns the name of what was called. */
static const char *lift_call(hs_pte_lifter *l, const hs_pte_instruction *instruction, hs_zone *zone)
{
    const bool is_kernel = instruction->tag == PTE_KERNEL_CALL;
    const uint64_t target = hs_fb_uint(instruction->table, PTE_CALL_TARGET, 4);
    const hs_fb delegate = is_kernel ? (hs_fb){0} : hs_fb_table_at(l->delegates, target);
    const hs_pte_backend *backend = hs_pte_find_backend(hs_fb_string(delegate, PTE_DELEGATE_ID));
    const size_t count = instruction->args.count;
    hs_pte_call c = {.b = l->b,
                     .zone = zone,
                     .arg_count = (int)count,
                     .lifter = l,
                     .scope = &method_scope,
                     .args = instruction->args,
                     .delegate = delegate};

    if (!instruction->op && !backend) {
        hs_builder_fail(c.b, HS_INVALID, "there is no %s %" PRIu64, is_kernel ? "op" : "delegate", target);
        return "a call";
    }
    if (instruction->op)
        call_kernel(&c, instruction);
    else
        call_delegate(&c, backend);
    for (size_t i = 0; c.written && i < count; i++)
        if (c.written[i])
            hs_pte_store(l, hs_fb_int_at(c.args, i), c.written[i]);
    return instruction->op ? instruction->op->name : backend->id;
}

void hs_pte_lift_instruction(hs_pte_lifter *l, int at)
{
    const hs_pte_instruction instruction = hs_pte_instruction_at(l, at);
    const char *what = "a move", *name = instruction.op
                                             ? hs_zone_printf(l->names, "%d:%s", at, instruction.op->name)
                                             : hs_zone_printf(l->names, "%d", at);
    hs_zone zone = {0};

    l->b->name = name ? name : "";
    switch (instruction.tag) {
    case PTE_KERNEL_CALL:
    case PTE_DELEGATE_CALL:
        what = lift_call(l, &instruction, &zone);
        break;
    case PTE_MOVE:
        hs_pte_store(l, hs_fb_int(instruction.table, PTE_MOVE_TO, 4),
                     hs_pte_load(l, hs_fb_int(instruction.table, PTE_MOVE_FROM, 4)));
        break;
    case PTE_FREE:
        break;
    default:
        what = "unknown";
        hs_builder_fail(l->b, HS_UNSUPPORTED, "its kind, %d, is not supported", instruction.tag);
    }
    hs_zone_free(&zone);
    if (l->b->failed)
        hs_error_prefix(l->b->err, "instruction %d (%s)", at, what);
}
