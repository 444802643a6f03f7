#include "engine/import/pte/method.h"

#include <limits.h>

#include "engine/import/pte/getters.h"
#include "engine/import/pte/ports.h"
#include "engine/import/pte/schema.h"
#include "engine/import/pte/survey.h"
#include "engine/import/pte/varying.h"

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

    return hs_zone_printf(l->names,
                          "the file has no initial value for %d mutable buffer%s%s%.*s%s, so they start "
                          "as zeros; to keep the values, export with InitializedMutableBufferPass",
                          l->blank_state_count, l->blank_state_count > 1 ? "s" : "",
                          name.size == 0             ? ""
                          : l->blank_state_count > 1 ? " (the first is "
                                                     : " (",
                          HS_FB_TEXT(name), name.size > 0 ? ")" : "");
}

static hs_status write_notes(const hs_pte_lifter *l, hs_imported *out, hs_error *err)
{
    for (int i = 0; i < l->port_count; i++)
        if (!hs_shape_is_known(&out->inputs[i].shape) && !out->inputs[i].has_ranges)
            out->unlisted_note =
                "a .pte keeps only upper bounds, and no lower bounds or guards. A size that export ruled out "
                "may get a wrong answer; list the right ones with \"shapes\", or \"axes\" and \"dims\"";
    if (!out->has_state || l->blank_state_count == 0)
        return HS_OK;

    const char *note = describe_blank_state(l);

    return note ? hs_add_note(out, l->names, note, err) : hs_out_of_memory(err);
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
    HS_TRY(hs_pte_refuse_unsupported(l->program, plan, err));
    HS_TRY(hs_pte_make_cells(l, err));
    HS_TRY(hs_pte_add_inputs(l, plan, out));
    l->port_count = l->b->graph->input_count;
    hs_pte_lift_all(l);
    if (l->b->failed)
        return err->status;
    l->b->name = "";
    HS_TRY(hs_pte_add_outputs(l, plan, out));
    if (!l->buffers.first)
        return hs_pte_find_fixed_axes(l, out->inputs, l->port_count, err);
    hs_buffers_finish(&l->buffers, l->b, out);
    return l->b->failed ? err->status : HS_OK;
}

static hs_status lift(hs_pte_lifter *l, hs_fb plan, hs_store *store, hs_imported *out, hs_error *err)
{
    const size_t fold_budget = 64 << 20;
    hs_builder b;

    l->subgraphs = &out->subgraphs;
    l->imported = out;
    l->root = l->b = &b;
    hs_builder_start(&b, store, 0, 0, fold_budget, err);
    if (!b.failed)
        hs_builder_check(&b, fill_graph(l, plan, out, err));
    l->root = l->b = NULL;
    return hs_builder_finish(&b, &out->graph);
}

/* Whether one of the method's own outputs depends on the data of a buffer. */
static hs_status reads_state(const hs_pte_lifter *l, const hs_imported *traced, bool *out, hs_error *err)
{
    const hs_graph *graph = traced->graph;
    bool *is_read = hs_zone_new(&l->program->zone, bool, (size_t)graph->value_count);

    if (!is_read)
        return hs_out_of_memory(err);
    for (int i = 0; i < graph->output_count - 2 * traced->buffer_count; i++)
        is_read[graph->outputs[i]->id] = true;
    for (int at = graph->node_count - 1; at >= 0; at--) {
        const hs_node *node = graph->nodes[at];
        bool is_needed = false;

        for (int i = 0; i < node->output_count; i++)
            is_needed |= is_read[node->outputs[i]->id];
        for (int i = 0; is_needed && !(node->op->traits & HS_OP_READS_NO_DATA) && i < node->input_count; i++)
            if (node->inputs[i])
                is_read[node->inputs[i]->id] = true;
    }
    *out = false;
    for (int i = l->port_count; i < graph->input_count; i++)
        *out |= is_read[graph->inputs[i]->id];
    return HS_OK;
}

static void drop_graphs(const hs_imported *imported)
{
    hs_subgraphs_free(imported->subgraphs);
    hs_graph_free(imported->graph);
}

static void start_over(hs_pte_lifter *l, bool traces_state)
{
    *l = (hs_pte_lifter){.program = l->program,
                         .names = l->names,
                         .traces_state = traces_state,
                         .buffers = {&l->program->zone},
                         .is_written = l->is_written};
}

/* An earlier graph lasts through the next lifting, so that its weights are found again. */
static hs_status trace(hs_pte_lifter *l, hs_fb plan, hs_store *store, hs_imported *out, hs_error *err)
{
    start_over(l, true);

    hs_status status = lift(l, plan, store, out, err);
    const hs_imported first = *out;

    if (!l->has_new_buffers || status == HS_NO_MEMORY || status == HS_CANCELLED)
        return status;
    *out = (hs_imported){0};
    start_over(l, true);
    status = lift(l, plan, store, out, err);
    drop_graphs(&first);
    return status;
}

/* The tracing failed if it needed a number from a buffer. This lifting gives them their initial values, and
 * describes the ports. To keep the state, the traced graph then takes its place. */
static hs_status lift_again(hs_pte_lifter *l, hs_fb plan, bool keeps_state, hs_store *store, hs_imported *out,
                            hs_error *err)
{
    const hs_imported traced = *out;

    *out = (hs_imported){.has_state = true};

    hs_status status = traced.graph ? reads_state(l, &traced, &out->has_state, err) : HS_OK;

    start_over(l, false);
    if (status == HS_OK)
        status = lift(l, plan, store, out, err);
    if (status != HS_OK || !keeps_state || !traced.graph || !out->has_state) {
        drop_graphs(&traced);
        return status;
    }
    drop_graphs(out);
    out->graph = traced.graph;
    out->subgraphs = traced.subgraphs;
    out->buffer_count = traced.buffer_count;
    return HS_OK;
}

static hs_status read_method(hs_pte_program *program, const char *method, bool keeps_state, hs_zone *names,
                             hs_store *store, hs_imported *out, hs_error *err)
{
    hs_pte_lifter l = {.program = program, .names = names};
    hs_fb plan;

    HS_TRY(find_method(program, method, &plan, err));

    hs_status status = trace(&l, plan, store, out, err);

    if (l.has_buffers && status != HS_NO_MEMORY && status != HS_CANCELLED)
        status = lift_again(&l, plan, keeps_state, store, out, err);
    if (status != HS_OK)
        return hs_error_prefix(err, "method \"%.200s\"", method);
    /* Export writes a fixed number wherever it is used. One that is read from the input was left to vary. */
    for (int i = 0; i < l.port_count; i++)
        if (out->graph->inputs[i]->uses > 0)
            out->inputs[i].constant = NULL;
    out->platform = "executorch_pte";
    out->method = hs_zone_printf(names, "%s", method);
    out->has_exact_outputs = true;
    return out->method ? write_notes(&l, out, err) : hs_out_of_memory(err);
}

hs_status hs_import_pte(const hs_file *file, const char *method, bool keeps_state, hs_zone *names,
                        hs_store *store, hs_imported *out, hs_error *err)
{
    hs_pte_program program;
    hs_status status = hs_pte_program_open(file, &program, err);

    if (status == HS_OK)
        status = read_method(&program, method ? method : "forward", keeps_state, names, store, out, err);
    if (status == HS_OK)
        status = hs_pte_read_getters(&program, names, out, err);
    /* Whatever else went wrong followed from this. */
    if (hs_fb_check(&program.own.buffer, err) != HS_OK)
        status = HS_INVALID;
    hs_pte_program_close(&program);
    return status;
}
