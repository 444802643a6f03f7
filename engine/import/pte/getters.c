#include "engine/import/pte/getters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/pte/schema.h"
#include "engine/import/pte/values.h"

enum {
    MOST_SHOWN = 256, /* values of one getter, and elements of one tensor */
    LONGEST_TEXT = 1 << 16,
};

static void print_element(FILE *out, hs_dtype dtype, const void *data, size_t index)
{
    const double real = hs_load_real(dtype, data, index);
    char text[32];

    if (dtype == HS_BOOL) {
        fputs(real != 0 ? "true" : "false", out);
    } else if (!hs_dtype_is_float(dtype)) {
        fprintf(out, "%" PRId64, hs_load_int(dtype, data, index));
    } else {
        for (int digits = 6; digits <= 17; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, real);
            if ((dtype == HS_F64 ? strtod(text, NULL) : strtof(text, NULL)) == real)
                break;
        }
        fputs(text, out);
    }
}

static void print_tensor(FILE *out, hs_pte_program *program, const hs_pte_declared *declared)
{
    const hs_pte_tensor *tensor = &declared->tensor;
    const size_t count = hs_shape_count(&tensor->sizes);
    uint64_t data[MOST_SHOWN];
    hs_pte_extent extent;
    hs_error no_matter;

    if (count > MOST_SHOWN || !declared->has_data ||
        hs_pte_find_data(program, declared, &extent, &no_matter) != HS_OK || extent.size < declared->bytes ||
        hs_file_read(extent.file, extent.offset, declared->bytes, data, &no_matter) != HS_OK) {
        fprintf(out, "\"%s%s\"", hs_dtype_name(tensor->dtype), hs_shape_text(&tensor->sizes).text);
        return;
    }
    fputs(tensor->rank > 0 ? "[" : "", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? ", " : "", out);
        print_element(out, tensor->dtype, data, i);
    }
    fputs(tensor->rank > 0 ? "]" : "", out);
}

static void print_string(FILE *out, hs_fb_text text, bool is_quoted)
{
    fputs(is_quoted ? "\"" : "", out);
    for (size_t i = 0; i < HS_MIN(text.size, LONGEST_TEXT); i++) {
        const unsigned char byte = (unsigned char)text.data[i];

        if (byte == 0 || (is_quoted && (byte < ' ' || byte == '"' || byte == '\\')))
            fprintf(out, "\\u%04x", byte);
        else
            fputc(byte, out);
    }
    fputs(is_quoted ? "\"" : "", out);
}

static void print_value(FILE *out, hs_pte_program *program, hs_fb_vector values, int64_t index, bool in_list)
{
    hs_pte_declared declared;
    hs_error no_matter;

    if (hs_pte_declare(values, index, &declared, &no_matter) != HS_OK)
        declared.kind = HS_PTE_NONE;
    if (declared.kind == HS_PTE_BOOL)
        print_element(out, HS_BOOL, &(bool){hs_fb_uint(declared.table, PTE_PAYLOAD, 1) != 0}, 0);
    else if (hs_pte_is_number(declared.kind))
        print_element(out, declared.kind == HS_PTE_INT ? HS_I64 : HS_F64,
                      &(uint64_t){hs_fb_uint(declared.table, PTE_PAYLOAD, 8)}, 0);
    else if (declared.kind == HS_PTE_STRING)
        print_string(out, hs_fb_string(declared.table, PTE_PAYLOAD), in_list);
    else if (declared.kind == HS_PTE_TENSOR)
        print_tensor(out, program, &declared);
    else
        fputs("null", out);
}

static hs_status add_getter(hs_pte_program *program, hs_fb plan, hs_zone *names, hs_imported *imported,
                            hs_error *err)
{
    const hs_fb_vector outputs = hs_fb_numbers(plan, PTE_PLAN_OUTPUTS, 4);
    const hs_fb_text name = hs_fb_string(plan, PTE_PLAN_NAME);
    const bool is_list = outputs.count != 1;
    char *text = NULL;
    size_t size, shown = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return hs_out_of_memory(err);
    fputs(is_list ? "[" : "", out);
    for (; shown < HS_MIN(outputs.count, MOST_SHOWN) && ftell(out) < LONGEST_TEXT; shown++) {
        fputs(shown > 0 ? ", " : "", out);
        print_value(out, program, hs_fb_tables(plan, PTE_PLAN_VALUES), hs_fb_int_at(outputs, shown), is_list);
    }
    fputs(shown < outputs.count ? ", \"...\"]" : is_list ? "]" : "", out);

    const hs_status status = ferror(out) | fclose(out) || !text
                                 ? hs_out_of_memory(err)
                                 : hs_add_property(imported, names, name.data, name.size, text, size, err);

    free(text);
    return status;
}

static bool is_getter(hs_fb plan)
{
    const hs_fb chain = hs_fb_table_at(hs_fb_tables(plan, PTE_PLAN_CHAINS), 0);

    return hs_fb_numbers(plan, PTE_PLAN_INPUTS, 4).count == 0 &&
           hs_fb_tables(chain, PTE_CHAIN_INSTRUCTIONS).count == 0;
}

hs_status hs_pte_read_getters(hs_pte_program *program, hs_zone *names, hs_imported *out, hs_error *err)
{
    const hs_fb_vector plans = hs_fb_tables(program->own.root, PTE_PROGRAM_PLANS);

    for (size_t i = 0; i < HS_MIN(plans.count, HS_MAX_PROPERTIES); i++)
        if (is_getter(hs_fb_table_at(plans, i)))
            HS_TRY(add_getter(program, hs_fb_table_at(plans, i), names, out, err));
    return HS_OK;
}
