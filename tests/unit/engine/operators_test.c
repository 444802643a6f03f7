/* operators_test.c - writes docs/operators.md from the importers' tables, and fails if the file has drifted.
 */
#include <stdlib.h>

#include "engine/base/file.h"
#include "engine/import/onnx/node.h"
#include "engine/import/pte/call.h"
#include "tests/unit/engine/support.h"

#define MANUAL_PAGE HS_SOURCE_FOLDER "/docs/operators.md"

enum {
    MOST_OPS = 1024
};

typedef struct row {
    const char *domain, *name, *family, *limits;
} row;

static int by_domain_and_name(const void *a, const void *b)
{
    const row *first = a, *second = b;
    const int order = strcmp(first->domain, second->domain);

    return order ? order : strcmp(first->name, second->name);
}

static size_t list_onnx_ops(row rows[MOST_OPS])
{
    size_t count = 0;

    for (const hs_onnx_family *const *family = hs_onnx_families; *family; family++) {
        for (const hs_onnx_op *op = (*family)->ops; op->name; op++) {
            ck_assert_uint_lt(count, MOST_OPS);
            rows[count++] = (row){.domain = *(*family)->domain ? (*family)->domain : "ai.onnx",
                                  .name = op->name,
                                  .family = (*family)->title,
                                  .limits = op->limits};
        }
    }
    qsort(rows, count, sizeof *rows, by_domain_and_name);
    return count;
}

static size_t list_program_ops(row rows[MOST_OPS])
{
    size_t count = 0;

    for (const hs_pte_family *const *family = hs_pte_families; *family; family++) {
        for (const hs_pte_op *op = (*family)->ops; op->name; op++) {
            ck_assert_uint_lt(count, MOST_OPS);
            rows[count++] = (row){
                .domain = "ExecuTorch", .name = op->name, .family = (*family)->title, .limits = op->limits};
        }
    }
    qsort(rows, count, sizeof *rows, by_domain_and_name);
    return count;
}

typedef struct listing {
    row *rows;
    size_t count;
    const char *domain;
} listing;

static void add_row(void *context, const char *name, const char *family, const char *limits)
{
    listing *list = context;

    ck_assert_uint_lt(list->count, MOST_OPS);
    list->rows[list->count++] =
        (row){.domain = list->domain, .name = name, .family = family, .limits = limits};
}

static size_t list_blob_ops(const hs_pte_backend *backend, row rows[MOST_OPS])
{
    listing list = {.rows = rows, .domain = backend->title};

    if (backend->list_ops)
        backend->list_ops(add_row, &list);
    qsort(rows, list.count, sizeof *rows, by_domain_and_name);
    return list.count;
}

static void print_tables(FILE *out, const row *rows, size_t count)
{
    for (const row *each = rows; each < rows + count; each++) {
        /* Markdown would take the underscores in ATen's names for emphasis. */
        const char *quote = strpbrk(each->name, ":_") ? "`" : "";

        if (each == rows || strcmp(each->domain, each[-1].domain) != 0)
            fprintf(out, "\n## %s\n\n| Op | Family | Limits |\n|---|---|---|\n", each->domain);
        fprintf(out, "| %s%s%s | %s |%s%s |\n", quote, each->name, quote, each->family,
                each->limits ? " " : "", each->limits ? each->limits : "");
    }
}

/* tests/conformance/test_aten.py holds this to the library's list and to the recordings. */
static const char refused_portable_ops[] =
    "\n## Portable ops that are refused\n\n"
    "Of the 214 ops in the portable library of ExecuTorch 1.6, all but these are tested against eager "
    "PyTorch.\n\n"
    "| Op | Why |\n|---|---|\n"
    "| aten::_fft_r2c.out | Complex tensors are not supported |\n"
    "| aten::view_as_real_copy.out | Complex tensors are not supported |\n"
    "| et_copy::_d2h_copy.out | It copies from a device's memory, for a back end that is refused |\n"
    "| et_copy::_h2d_copy.out | It copies to a device's memory, for a back end that is refused |\n";

static void print_page(FILE *out)
{
    row onnx[MOST_OPS], program[MOST_OPS];
    const size_t onnx_count = list_onnx_ops(onnx), program_count = list_program_ops(program);

    fprintf(
        out,
        "# Operators\n\n"
        "<!-- Generated from the importers' tables. To renew it: HOTSHAPE_RENEW=1 make -C build check -->\n\n"
        "These %zu ONNX ops load, in opsets %d to %d, and %zu ops of [ExecuTorch](#executorch) programs.\n"
        "[Models](models.md#ops) says what is refused.\n",
        onnx_count, HS_ONNX_OLDEST_OPSET, HS_ONNX_NEWEST_OPSET, program_count);
    print_tables(out, onnx, onnx_count);
    print_tables(out, program, program_count);
    fputs(refused_portable_ops, out);
    for (const hs_pte_backend *const *backend = hs_pte_backends; *backend; backend++)
        print_tables(out, program, list_blob_ops(*backend, program));
}

static void assert_distinct(const row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++)
        ck_assert_msg(by_domain_and_name(&rows[i - 1], &rows[i]) != 0, "%s", rows[i].name);
}

START_TEST(no_op_is_listed_twice)
{
    row rows[MOST_OPS];

    assert_distinct(rows, list_onnx_ops(rows));
    assert_distinct(rows, list_program_ops(rows));
    for (const hs_pte_backend *const *backend = hs_pte_backends; *backend; backend++)
        assert_distinct(rows, list_blob_ops(*backend, rows));
}

START_TEST(the_manual_lists_what_the_importer_does)
{
    char *expected = NULL;
    size_t size = 0;
    FILE *out = getenv("HOTSHAPE_RENEW") ? fopen(MANUAL_PAGE, "w") : NULL;
    hs_file page;
    hs_error err;

    if (out) {
        print_page(out);
        ck_assert_int_eq(fclose(out), 0);
    }
    out = open_memstream(&expected, &size);
    print_page(out);
    ck_assert_int_eq(fclose(out), 0);
    ASSERT_OK(hs_file_open(MANUAL_PAGE, &page, &err));

    char *actual = calloc(page.size + 1, 1);

    ASSERT_OK(hs_file_read(&page, 0, page.size, actual, &err));
    ck_assert_msg(strcmp(actual, expected) == 0,
                  "docs/operators.md is out of date: renew it as its third line says");
    hs_file_close(&page);
    free(actual);
    free(expected);
}

Suite *hs_operators_suite(void)
{
    return HS_SUITE("operators", no_op_is_listed_twice, the_manual_lists_what_the_importer_does);
}
