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

/* Calls */

/* The values that a kernel's last argument names. */
static hs_fb_vector find_results(const hs_pte_call *c)
{
    hs_fb_vector last = c->args;
    hs_pte_declared declared;

    last.at += (last.count - 1) * last.item_size;
    last.count = 1;
    if (hs_pte_look_up(c->lifter, hs_fb_int_at(last, 0), &declared) && declared.kind == HS_PTE_TENSOR_LIST)
        return hs_fb_numbers(declared.table, PTE_PAYLOAD, 4);
    return last;
}

static bool declare_results(hs_pte_call *c, hs_fb_vector results)
{
    if (results.count > HS_VARIADIC) {
        hs_builder_fail(c->b, HS_UNSUPPORTED, "it has more than %d results", HS_VARIADIC);
        return false;
    }

    hs_pte_tensor *tensors = hs_zone_new(c->zone, hs_pte_tensor, results.count + 1);

    c->output_count = (int)results.count;
    c->declared = tensors;
    c->out = hs_zone_new(c->zone, hs_value *, results.count + 1);
    if (!tensors || !c->out) {
        hs_builder_out_of_memory(c->b);
        return false;
    }
    tensors[0].dtype = HS_I64;
    for (size_t i = 0; i < results.count; i++) {
        hs_pte_declared each;

        hs_pte_look_up(c->lifter, hs_fb_int_at(results, i), &each);
        tensors[i] = each.kind == HS_PTE_TENSOR ? each.tensor : (hs_pte_tensor){.dtype = HS_I64};
    }
    return !c->b->failed;
}

static void call_kernel(hs_pte_call *c, const hs_pte_instruction *instruction)
{
    const bool is_stacking = instruction->op->translate == hs_pte_stack_row;
    const hs_fb_vector results = is_stacking ? (hs_fb_vector){0} : find_results(c);

    c->code = instruction->op->code;
    if (!declare_results(c, results))
        return;

    hs_value *first = instruction->op->translate(c);

    c->out[0] = first ? first : c->out[0];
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

static void call_delegate(hs_pte_call *c, hs_fb delegate, const hs_pte_backend *backend)
{
    hs_pte_extent blob;

    if (declare_results(c, (hs_fb_vector){0}) &&
        hs_builder_check(c->b, hs_pte_find_blob(c->lifter->program, delegate, &blob, c->b->err)))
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
    hs_pte_call c = {
        .b = l->b, .zone = zone, .arg_count = (int)count, .lifter = l, .args = instruction->args};

    if (!instruction->op && !backend) {
        hs_builder_fail(c.b, HS_INVALID, "there is no %s %" PRIu64, is_kernel ? "op" : "delegate", target);
        return "a call";
    }
    if (count == 0 || count > HS_VARIADIC)
        hs_builder_fail(c.b, HS_INVALID, "it has %zu arguments", count);
    else if (!(c.written = hs_zone_new(zone, hs_value *, count)))
        hs_builder_out_of_memory(c.b);
    else if (instruction->op)
        call_kernel(&c, instruction);
    else
        call_delegate(&c, delegate, backend);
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
