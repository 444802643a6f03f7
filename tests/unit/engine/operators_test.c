/* operators_test.c - writes docs/operators.md from the importer's tables, and fails if the file has drifted.
 */
#include <stdlib.h>

#include "engine/base/file.h"
#include "engine/import/onnx/node.h"
#include "tests/unit/engine/support.h"

#define MANUAL_PAGE HS_SOURCE_FOLDER "/docs/operators.md"

enum {
    MOST_OPS = 512
};

typedef struct row {
    const hs_onnx_family *family;
    const hs_onnx_op *op;
} row;

static int by_domain_and_name(const void *a, const void *b)
{
    const row *first = a, *second = b;
    const int order = strcmp(first->family->domain, second->family->domain);

    return order ? order : strcmp(first->op->name, second->op->name);
}

static size_t list_ops(row rows[MOST_OPS])
{
    size_t count = 0;

    for (const hs_onnx_family *const *family = hs_onnx_families; *family; family++) {
        for (const hs_onnx_op *op = (*family)->ops; op->name; op++) {
            ck_assert_uint_lt(count, MOST_OPS);
            rows[count++] = (row){*family, op};
        }
    }
    qsort(rows, count, sizeof *rows, by_domain_and_name);
    return count;
}

static void print_page(FILE *out)
{
    row rows[MOST_OPS];
    const size_t count = list_ops(rows);

    fprintf(
        out,
        "# Operators\n\n"
        "<!-- Generated from the importer's tables. To renew it: HOTSHAPE_RENEW=1 make -C build check -->\n\n"
        "These %zu ONNX ops load, in opsets %d to %d. [Models](models.md#ops) says what is refused.\n",
        count, HS_ONNX_OLDEST_OPSET, HS_ONNX_NEWEST_OPSET);
    for (const row *each = rows; each < rows + count; each++) {
        const char *domain = each->family->domain;

        if (each == rows || strcmp(domain, each[-1].family->domain) != 0)
            fprintf(out, "\n## %s\n\n| Op | Family | Limits |\n|---|---|---|\n",
                    *domain ? domain : "ai.onnx");
        fprintf(out, "| %s | %s |%s%s |\n", each->op->name, each->family->title, each->op->limits ? " " : "",
                each->op->limits ? each->op->limits : "");
    }
}

START_TEST(no_op_is_listed_twice)
{
    row rows[MOST_OPS];

    for (size_t i = list_ops(rows) - 1; i > 0; i--)
        ck_assert_msg(by_domain_and_name(&rows[i - 1], &rows[i]) != 0, "%s", rows[i].op->name);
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
