#include "daemon/model/columns.h"

#include <stdlib.h>
#include <string.h>

#include "api/constant_inputs.h"

static hs_status add_field(hs_signature_draft *draft, const char *name, hs_error *err)
{
    const size_t count = hs_strings_count(&draft->fields);
    int64_t number;

    HS_TRY(hs_strings_add(&draft->fields, (hs_string){name, strlen(name)}, &number, err));
    draft->signature.fields = &draft->fields;
    return (size_t)number == count ? HS_OK : hs_fail(err, HS_INVALID, "\"%s\" is in the list twice", name);
}

static hs_status take_inputs(hs_signature_draft *draft, hs_error *err)
{
    /* A program's keys are those of its arguments, and not the inputs' names. */
    if (draft->signature.file->input_tree)
        return HS_OK;
    for (int i = 0; i < draft->signature.input_count; i++)
        if (!hs_is_column(&draft->inputs[i].shape))
            return HS_OK;
    for (int i = 0; i < draft->signature.input_count; i++)
        HS_TRY(add_field(draft, draft->inputs[i].name, err));
    return HS_OK;
}

hs_status hs_columns_read(hs_signature_draft *draft, const json_t *setting, hs_error *err)
{
    const size_t count = json_array_size(setting);
    const int lone = hs_lone_input(&draft->signature);

    if (!setting)
        return take_inputs(draft, err);
    if (lone < 0)
        return hs_fail(
            err, HS_INVALID,
            "it names the columns of a lone input, but the model has %d; their names are a record's keys",
            draft->signature.input_count);

    hs_served_port *input = &draft->inputs[lone];

    if (input->shape.rank != 2 || count == 0 ||
        (input->shape.dims[1] != HS_UNKNOWN && input->shape.dims[1] != (int64_t)count))
        return hs_fail(err, HS_INVALID,
                       "it has %zu names, but input \"%s\" has shape %s, which is not [rows, %zu]", count,
                       input->name, hs_shape_text(&input->shape).text, count);
    if (!(draft->columns = calloc(count, sizeof *draft->columns)))
        return hs_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        draft->columns[i] = json_string_value(json_array_get(setting, i));
        HS_TRY(add_field(draft, draft->columns[i], err));
    }
    input->columns = draft->columns;
    input->column_count = count;
    return HS_OK;
}
