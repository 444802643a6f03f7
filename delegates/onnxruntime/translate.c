#include "delegates/onnxruntime/translate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int hs_ort_operand(hs_ort_translator *t, int index)
{
    const hs_host *host = t->host;
    const hs_value *value = host->input(t->node, index);
    const void *data;

    if (!value || !t->tensor_of)
        return value != NULL;

    int *tensor = &t->tensor_of[host->id(value)];

    if (!*tensor && t->w->status == HS_OK &&
        (t->w->status = host->read_data(value, &data, t->w->err)) == HS_OK)
        *tensor = hs_ort_constant(t->w, host->dtype(value), host->shape(value), data, host->bytes(value));
    return *tensor;
}

const hs_shape *hs_ort_operand_shape(const hs_ort_translator *t, int index)
{
    return t->host->shape(t->host->input(t->node, index));
}

const hs_shape *hs_ort_result_shape(const hs_ort_translator *t)
{
    return t->host->shape(t->host->output(t->node, 0));
}

int hs_ort_axis(const hs_ort_translator *t)
{
    const int axis = (int)t->host->int_attr(t->node, "axis");

    return axis < 0 ? axis + hs_ort_operand_shape(t, 0)->rank : axis;
}

int64_t hs_ort_span(const hs_shape *shape, int first, int end)
{
    int64_t count = 1;

    while (first < end)
        count *= shape->dims[first++];
    return count;
}

int hs_ort_reshape(hs_ort_writer *w, int x, const hs_shape *shape)
{
    return hs_ort_emit(w, "Reshape", x, hs_ort_vector(w, shape->dims, shape->rank));
}

int hs_ort_transpose(hs_ort_writer *w, int x, const int64_t *perm, int rank)
{
    return hs_ort_emit_with(w, "Transpose", HS_ORT_ATTRS(HS_ORT_INTS("perm", perm, rank)), x);
}

int hs_ort_cast(hs_ort_writer *w, int x, hs_dtype to)
{
    return hs_ort_emit_with(w, "Cast", HS_ORT_ATTRS({"to", hs_ort_element_type(to)}), x);
}

static const hs_ort_op *find_op(const char *name)
{
    static const hs_ort_op *const families[] = {hs_ort_math_ops, hs_ort_move_ops, hs_ort_window_ops, NULL};
    char word[64];

    snprintf(word, sizeof word, " %s ", name);
    for (const hs_ort_op *const *family = families; *family; family++)
        for (const hs_ort_op *op = *family; op->names; op++)
            if (strstr(op->names, word))
                return op;
    return NULL;
}

hs_status hs_ort_check_node(const hs_host *host, const hs_node *node, hs_error *why_not)
{
    const char *name = host->op(node);
    const hs_ort_op *op = find_op(name);
    hs_ort_writer dry_run = {.host = host, .err = why_not, .is_dry_run = true};

    if (!op)
        return host->report(why_not, HS_UNSUPPORTED, "it does not take %s", name);
    if (!(op->dtypes >> host->dtype(host->input(node, 0)) & op->dtypes >> host->dtype(host->output(node, 0)) &
          1))
        return host->report(why_not, HS_UNSUPPORTED, "it does not take %s of this type", name);
    /* Few providers take an empty tensor. A Reshape's is only the shape of a scalar. */
    for (int i = 0; host->input(node, i); i++)
        if (host->bytes(host->input(node, i)) == 0 && (i == 0 || strcmp(name, "Reshape") != 0))
            return host->report(why_not, HS_UNSUPPORTED, "input %d is empty", i);
    /* ONNX Runtime would fold it, and OpenVINO takes no model whose output is a constant. */
    if (strcmp(name, "Copy") == 0 && host->is_constant(host->input(node, 0)))
        return host->report(why_not, HS_UNSUPPORTED, "it only copies a constant");
    op->spell(&(hs_ort_translator){.w = &dry_run, .host = host, .node = node}, name);
    return dry_run.status;
}

void hs_ort_write_region(hs_ort_writer *w, const hs_region *region, int *ports)
{
    const hs_host *host = w->host;
    hs_ort_translator t = {
        .w = w, .host = host, .tensor_of = calloc((size_t)region->id_limit, sizeof *t.tensor_of)};

    if (!t.tensor_of) {
        hs_ort_fail(w, HS_NO_MEMORY, "out of memory");
        return;
    }
    hs_ort_begin_model(w);
    for (const hs_value *const *input = region->inputs; input < region->inputs + region->input_count; input++)
        *ports++ = t.tensor_of[host->id(*input)] = hs_ort_input(w, host->dtype(*input), host->shape(*input));
    for (int i = 0; i < region->node_count && w->status == HS_OK; i++) {
        const char *name = host->op(t.node = region->nodes[i]);

        t.tensor_of[host->id(host->output(t.node, 0))] = find_op(name)->spell(&t, name);
    }
    for (int i = 0; i < region->output_count; i++) {
        const hs_value *output = region->outputs[i];

        hs_ort_output(w, *ports++ = t.tensor_of[host->id(output)], host->dtype(output), host->shape(output));
    }
    *ports = t.bad_index;
    if (t.bad_index)
        hs_ort_output(w, t.bad_index, HS_F32, &(hs_shape){0});
    hs_ort_end_model(w);
    free(t.tensor_of);
}
