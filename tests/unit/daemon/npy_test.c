#include <string.h>

#include "api/base/buffer.h"
#include "daemon/repository/npy.h"
#include "tests/unit/daemon/parts.h"

/* Each has four bytes of data after it. */
static const struct {
    const char *header;
    hs_status status;
} files[] = {
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (), }", HS_OK},
    {"{\"shape\":(2L,1L),\"descr\":\">i2\",\"fortran_order\":True}", HS_OK},
    {"{'descr': '<f4', 'shape': (2,)}", HS_INVALID},
    {"{'descr': '<f4', 'shape': (0,)}", HS_INVALID},
    {"{'descr': '<f4', 'shape': (-1,)}", HS_INVALID},
    {"{'descr': '<f4', 'shape': (4611686018427387905,)}", HS_INVALID},
    {"{'descr': '<f4', 'shape': (1,1,1,1,1,1,1,1,1)}", HS_INVALID},
    {"{'descr': '<f4', 'shape': (1,", HS_INVALID},
    {"{'descr': '<f4'}", HS_INVALID},
    {"{'descr': '|O', 'shape': ()}", HS_UNSUPPORTED},
    {"{'descr': [('a', '<f4')], 'shape': ()}", HS_UNSUPPORTED},
};

START_TEST(headers_are_checked)
{
    const uint16_t header_length = strlen(files[_i].header);
    hs_buffer file = {0};
    hs_tensor_list list;
    hs_error err;

    hs_buffer_append(&file, "\x93NUMPY\1\0", 8);
    hs_buffer_append(&file, &header_length, sizeof header_length);
    hs_buffer_printf(&file, "%sdata", files[_i].header);
    ck_assert_int_eq(hs_tensor_list_init(&list, 1, &err), HS_OK);
    ck_assert_int_eq(hs_npy_parse(file.data, file.length, NULL, &list, 0, &err), files[_i].status);
    for (size_t length = 0; files[_i].status == HS_OK && length < file.length; length++)
        ck_assert_int_eq(hs_npy_parse(file.data, length, NULL, &list, 0, &err), HS_INVALID);
    hs_tensor_list_free(&list);
    hs_buffer_free(&file);
}
END_TEST

Suite *hs_npy_suite(void)
{
    Suite *suite = suite_create("npy");
    TCase *cases = tcase_create("npy");

    tcase_add_loop_test(cases, headers_are_checked, 0, HS_COUNT_OF(files));
    suite_add_tcase(suite, cases);
    return suite;
}
