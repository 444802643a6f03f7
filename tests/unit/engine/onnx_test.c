/* onnx_test.c - the reader of ONNX files, on damaged ones. What it makes of good ones is held to ONNX Runtime
 * in tests/conformance. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/import/onnx/model.h"
#include "hotshape/protobuf.h"
#include "tests/unit/engine/support.h"

static hs_pb_document document;

#define MESSAGE(text) ((hs_pb){(const uint8_t *)(text), sizeof(text) - 1, &document})

START_TEST(repeated_numbers_read_alike_packed_or_not)
{
    /* Field 4: 1 on its own, then field 1, then 300 and -1 packed. */
    hs_pb_numbers numbers = {
        .message = MESSAGE("\x20\x01\x08\x09\x22\x0c\xac\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
        .number = 4,
        .wire = HS_PB_VARINT};
    uint64_t got[4] = {0};
    size_t count = 0;

    while (count < 4 && hs_pb_next_number(&numbers, &got[count]))
        count++;
    ck_assert_uint_eq(count, 3);
    ck_assert(got[0] == 1 && got[1] == 300 && got[2] == UINT64_MAX);
    ck_assert_ptr_null(document.damage);
}

START_TEST(damage_is_located)
{
    const hs_pb messages[] = {
        MESSAGE("\x08\x01\x12\x05xyz"),                                      /* a length past the end */
        MESSAGE("\x08\x01\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),     /* one that would wrap */
        MESSAGE("\x08\x01\x10\x80"),                                         /* a number cut short */
        MESSAGE("\x08\x01\x10\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"), /* one too long */
        MESSAGE("\x08\x01\x15\x01\x02"),                                     /* half a float */
        MESSAGE("\x08\x01\x13"),                                             /* a group */
        MESSAGE("\x08\x01\x00\x00"),                                         /* field 0 */
    };

    for (size_t i = 0; i < HS_COUNT_OF(messages); i++) {
        document.damage = NULL;
        ck_assert_uint_eq(hs_pb_number(messages[i], 1, 0), 1);
        ck_assert_ptr_eq(document.damage, messages[i].data + 2);
    }
}

static hs_status import_open_file(const void *file, hs_zone *names, hs_store *store, hs_imported *out,
                                  hs_error *err)
{
    return hs_import_onnx(file, names, store, out, err);
}

/* Whether it loaded and ran. */
static bool survives(const uint8_t *data, size_t size)
{
    const hs_model_options options = hs_test_options(1);
    hs_file file = {.fd = memfd_create("model", 0), .size = size, .path = HS_DEMO_MODEL};
    hs_model *model = NULL;
    hs_variant *variant = NULL;
    hs_error err;

    ck_assert(write(file.fd, data, size) == (ssize_t)size);

    hs_status status = hs_model_create(import_open_file, &file, &options, &model, &err);
    const hs_port *input =
        status == HS_OK && model->signature.input_count == 1 ? model->signature.inputs : NULL;

    if (input && input->dtype == HS_F32 && input->shape.rank > 0) {
        hs_shape shape = input->shape;

        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] == HS_UNKNOWN ? 2 : shape.dims[axis];
        status = hs_model_compile(model, &shape, "test", HS_CACHED, NULL, &variant, &err);
        if (status == HS_OK) {
            hs_test_run test_run;

            hs_test_run_start(&test_run, model, shape);
            hs_test_run_execute(&test_run);
            hs_test_run_end(&test_run);
        }
    }
    if (status == HS_INTERNAL)
        ck_abort_msg("%s", err.message);
    hs_variant_release(variant);
    hs_model_free(model);
    hs_file_close(&file);
    return variant != NULL;
}

START_TEST(a_damaged_model_gives_an_error_or_runs)
{
    /* The nodes are at the start of the file and the signature at its end, with the weights between. */
    const size_t edge = 1500;
    hs_file file = {0};
    hs_error err;
    int ran = 0;

    ASSERT_OK(hs_file_open(HS_DEMO_MODEL, &file, &err));

    uint8_t *data = malloc(file.size);

    ASSERT_OK(hs_file_read(&file, 0, file.size, data, &err));
    ck_assert(survives(data, file.size));
    for (size_t size = 1; size < file.size - 100; size += 97)
        ck_assert(!survives(data, size));
    for (int round = 0; round < 4000; round++) {
        const size_t at = round % 8 ? hs_random_below(edge) : file.size - 1 - hs_random_below(edge / 8);
        const uint8_t intact = data[at];

        data[at] = (uint8_t)PICK(0, 1, 2, 3, 0x7f, 0xff, intact + 1, intact - 1, intact ^ 8,
                                 (int64_t)hs_random_below(256));
        ran += survives(data, file.size);
        data[at] = intact;
    }
    ck_assert(ran > 100 && ran < 3900);
    free(data);
    hs_file_close(&file);
}

Suite *hs_onnx_suite(void)
{
    return HS_SUITE("onnx", repeated_numbers_read_alike_packed_or_not, damage_is_located,
                    a_damaged_model_gives_an_error_or_runs);
}
