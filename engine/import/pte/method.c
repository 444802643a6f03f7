/* method.c - reads one method of an ExecuTorch program. */
#include <limits.h>

#include "engine/import/pte/getters.h"
#include "engine/import/pte/ports.h"
#include "engine/import/pte/schema.h"

static hs_status find_method(const hs_pte_program *program, const char *name, hs_fb *out, hs_error *err)
{
    const hs_fb_vector plans = hs_fb_tables(program->own.root, PTE_PROGRAM_PLANS);

    hs_error_set(err, HS_INVALID, "it has no method \"%.200s\"; %s", name,
                 plans.count > 0 ? "the \"method\" setting may name" : "it has none at all");
    for (size_t i = 0; i < plans.count; i++) {
        *out = hs_fb_table_at(plans, i);

        const hs_fb_text each = hs_fb_string(*out, PTE_PLAN_NAME);

        if (hs_fb_text_is(each, name))
            return HS_OK;
        hs_error_append(err, "%s %.*s", i > 0 ? "," : "", HS_FB_TEXT(each));
    }
    return HS_INVALID;
}

static const char *describe_blank_state(const hs_pte_lifter *l)
{
    const hs_fb_text name = l->blank_state_name;

    if (l->blank_state_count == 0)
        return "";
    return hs_pool_printf(
        &l->program->pool,
        "the file has no initial value for %d mutable buffer%s%s%.*s%s, so each request starts "
        "from zeros; to keep the values, export with InitializedMutableBufferPass",
        l->blank_state_count, l->blank_state_count > 1 ? "s" : "",
        name.size == 0             ? ""
        : l->blank_state_count > 1 ? " (the first is "
                                   : " (",
        HS_FB_TEXT(name), name.size > 0 ? ")" : "");
}

static hs_status write_notes(const hs_pte_lifter *l, hs_imported *out, hs_error *err)
{
    const char *state = describe_blank_state(l), *lender = l->program->borrowed_from;

    for (int i = 0; i < out->graph->input_count; i++)
        if (!hs_shape_is_known(&out->inputs[i].shape))
            out->unlisted_note = "a .pte keeps only upper bounds: not which dims may vary, nor lower bounds "
                                 "or guards. A shape "
                                 "that export ruled out may get a wrong answer; list the right ones with "
                                 "\"shapes\", or \"axes\" "
                                 "and \"dims\"";
    if (!state)
        return hs_out_of_memory(err);
    if (!*state && !lender)
        return HS_OK;
    out->note =
        !lender ? hs_pool_printf(l->names, "%s", state)
                : hs_pool_printf(l->names, "it takes weights from %s, which has another program's name%s%s",
                                 lender, *state ? "; " : "", state);
    return out->note ? HS_OK : hs_out_of_memory(err);
}

static hs_status fill_graph(hs_pte_lifter *l, hs_fb plan, hs_imported *out, hs_error *err)
{
    const hs_fb_vector chains = hs_fb_tables(plan, PTE_PLAN_CHAINS);

    l->values = hs_fb_tables(plan, PTE_PLAN_VALUES);
    l->instructions = hs_fb_tables(hs_fb_table_at(chains, 0), PTE_CHAIN_INSTRUCTIONS);
    l->operators = hs_fb_tables(plan, PTE_PLAN_OPERATORS);
    l->delegates = hs_fb_tables(plan, PTE_PLAN_DELEGATES);
    if (chains.count > 1)
        return hs_fail(err, HS_UNSUPPORTED, "it has %zu chains, and only one is supported", chains.count);
    if (HS_MAX(l->values.count, l->instructions.count) > INT_MAX / 2)
        return hs_fail(err, HS_UNSUPPORTED, "it has too many values or instructions");
    HS_TRY(hs_pte_refuse_unsupported(l, err));
    HS_TRY(hs_pte_make_cells(l, err));
    HS_TRY(hs_pte_add_inputs(l, plan, out));
    hs_pte_lift_all(l);
    if (l->b->failed)
        return err->status;
    l->b->name = "";
    return hs_pte_add_outputs(l, plan, out);
}

static hs_status read_method(hs_pte_program *program, const char *method, hs_pool *names, hs_store *store,
                             hs_imported *out, hs_error *err)
{
    const size_t fold_budget = 64 << 20;
    hs_builder b;
    hs_pte_lifter l = {program, .names = names, .bodies = &out->bodies, .root = &b, .b = &b};
    hs_fb plan;

    HS_TRY(find_method(program, method, &plan, err));
    hs_builder_start(&b, store, 0, 0, fold_budget, err);
    if (!b.failed)
        hs_builder_check(&b, fill_graph(&l, plan, out, err));
    if (hs_builder_finish(&b, &out->graph) != HS_OK)
        return hs_error_prefix(err, "method \"%.200s\"", method);
    /* Export writes a fixed number wherever it is used. One that is read from the input was left to vary. */
    for (int i = 0; i < out->graph->input_count; i++)
        if (out->graph->inputs[i]->uses > 0)
            out->inputs[i].baked = NULL;
    out->platform = "executorch_pte";
    out->has_exact_outputs = true;
    return write_notes(&l, out, err);
}

hs_status hs_import_pte(const hs_model_file *source, hs_pool *names, hs_store *store, hs_imported *out,
                        hs_error *err)
{
    hs_pte_program program;
    hs_status status = hs_pte_program_open(&source->file, &program, err);

    if (status == HS_OK)
        status = read_method(&program, source->method ? source->method : "forward", names, store, out, err);
    if (status == HS_OK)
        status = hs_pte_read_getters(&program, names, out, err);
    /* Whatever else went wrong followed from this. */
    if (hs_fb_check(&program.own.buffer, err) != HS_OK)
        status = HS_INVALID;
    hs_pte_program_close(&program);
    return status;
}
