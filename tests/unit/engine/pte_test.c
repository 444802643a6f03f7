/* pte_test.c - the reader of ExecuTorch programs, on damaged ones, and the weights that methods share. What
 * it makes of good ones is held to eager PyTorch in tests/conformance. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/import/pte/tree.h"
#include "tests/unit/engine/support.h"

#define FIXTURES HS_SOURCE_FOLDER "/tests/fixtures/pte/"

START_TEST(a_flatbuffer_is_never_read_past_its_end)
{
    /* The root's offset; a vtable of two slots; the table, with -2 and the offset of a vector of 7 and 9. */
    static const uint8_t bytes[] = {12,   0,    0,    0,    8, 0, 12, 0, 4, 0, 8, 0, 8, 0, 0, 0,
                                    0xfe, 0xff, 0xff, 0xff, 4, 0, 0,  0, 2, 0, 0, 0, 7, 0, 9, 0};
    hs_error err;

    for (size_t size = 0; size <= sizeof bytes; size++) {
        hs_fb_buffer buffer = {.data = bytes, .size = size};
        const hs_fb root = hs_fb_root(&buffer);
        const hs_fb_vector vector = hs_fb_numbers(root, 1, 2);

        ck_assert_int_eq(hs_fb_int(root, 0, 4), size >= 20 ? -2 : 0);
        ck_assert_int_eq(hs_fb_int(root, 2, 4), 0);
        ck_assert_uint_eq(hs_fb_uint_at(vector, 1), size == sizeof bytes ? 9 : 0);
        ck_assert_uint_eq(hs_fb_uint_at(vector, 2), 0);
        ck_assert_int_eq(hs_fb_check(&buffer, &err), size == sizeof bytes ? HS_OK : HS_INVALID);
    }
}

START_TEST(a_spec_that_is_too_deep_or_cut_short_is_refused)
{
    static const char *const openers[] = {"[", "T1#1("};
    static const char *const wholes[] = {
        "D2#1#1('a':$,-3:N1#1($))",
        "[1, {\"type\": \"d\", \"context\": \"[\\\"\\\\ud83d\\\\ude00\\\"]\", \"children_spec\": "
        "[{\"type\": null, \"children_spec\": []}]}]"};
    char deep[5000];
    hs_zone zone = {0};
    hs_tree tree;
    hs_error err;

    for (size_t i = 0; i < HS_COUNT_OF(openers); i++) {
        for (size_t at = 0; at < sizeof deep; at++)
            deep[at] = openers[i][at % strlen(openers[i])];
        ASSERT_FAILS(hs_pte_read_tree((hs_fb_text){deep, sizeof deep}, &zone, &tree, &err), HS_INVALID,
                     "deep");
        for (size_t size = 0; size < strlen(wholes[i]); size++)
            ASSERT_FAILS(hs_pte_read_tree((hs_fb_text){wholes[i], size}, &zone, &tree, &err), HS_INVALID,
                         "at character");
        ASSERT_OK(hs_pte_read_tree((hs_fb_text){wholes[i], strlen(wholes[i])}, &zone, &tree, &err));
        ck_assert_int_eq(tree.kind, HS_TREE_DICT);
    }
    hs_zone_free(&zone);
}

/* Copies of the fixtures */

typedef struct copy {
    char path[PATH_MAX];
    uint8_t *data;
    size_t size;
} copy;

static void write_copy(const copy *file, const uint8_t *data, size_t size)
{
    FILE *out = fopen(file->path, "w");

    ck_assert(out && fwrite(data, 1, size, out) == size && fclose(out) == 0);
}

static void make_copy(copy *out, const char *folder, const char *fixture)
{
    hs_file file = {0};
    hs_error err;

    snprintf(out->path, sizeof out->path, FIXTURES "%s", fixture);
    ASSERT_OK(hs_file_open(out->path, &file, &err));
    out->size = file.size;
    out->data = malloc(file.size + 1);
    ASSERT_OK(hs_file_read(&file, 0, file.size, out->data, &err));
    hs_file_close(&file);
    snprintf(out->path, sizeof out->path, "%s%s", folder, strrchr(fixture, '/'));
    write_copy(out, out->data, out->size);
}

static void remove_copy(copy *file)
{
    unlink(file->path);
    free(file->data);
}

static hs_status load(const char *path, const char *method, hs_model **out, hs_error *err)
{
    hs_model_options options = hs_test_options(1);

    options.method = method;
    options.max_run_bytes = 16 << 20;
    return hs_model_load(path, &options, out, err);
}

/* Damage */

enum {
    MOST_PORTS = 16,
    MOST_PORT_BYTES = 4096
};

static void *place_output(void *context, int output, size_t bytes)
{
    (void)context;
    static max_align_t room[MOST_PORTS][MOST_PORT_BYTES / sizeof(max_align_t)];

    return bytes <= sizeof *room ? room[output] : NULL;
}

/* On zeros, at the largest shapes. */
static hs_status try_to_run(hs_model *model, hs_error *err)
{
    static max_align_t zeros[MOST_PORT_BYTES / sizeof(max_align_t)];
    const hs_signature *signature = hs_model_signature(model);
    hs_tensor inputs[MOST_PORTS], outputs[MOST_PORTS];
    hs_shape shapes[MOST_PORTS];
    hs_variant *variant;
    hs_workspace *workspace;

    if (signature->input_count > MOST_PORTS || signature->output_count > MOST_PORTS)
        return HS_TOO_LARGE;
    for (int i = 0; i < signature->input_count; i++) {
        shapes[i] = signature->inputs[i].bounds;
        inputs[i] = (hs_tensor){.dtype = signature->inputs[i].dtype, .shape = shapes[i], .data = zeros};
        if (hs_tensor_bytes(&inputs[i]) > sizeof zeros)
            return HS_TOO_LARGE;
    }
    HS_TRY(hs_model_compile(model, shapes, "test", HS_CACHED, NULL, &variant, err));
    ck_assert_int_eq(hs_workspace_create(&workspace, err), HS_OK);

    const hs_run_args args = {.inputs = inputs,
                              .outputs = outputs,
                              .place_output = place_output,
                              .deadline_ns = hs_now_ns() + 1000000000};
    const hs_status status = hs_run(workspace, variant, &args, err);

    hs_workspace_free(workspace);
    hs_variant_release(variant);
    return status;
}

/* Whether it loaded and ran. */
static bool survives(const char *path, const char *method)
{
    hs_model *model = NULL;
    hs_error err;
    hs_status status = load(path, method, &model, &err);

    if (status == HS_OK)
        status = try_to_run(model, &err);
    hs_model_free(model);
    ck_assert_msg(status != HS_INTERNAL, "%s", err.message);
    return status == HS_OK;
}

/* Mostly by a small change, which leaves an index or an offset plausible. */
static void write_damaged(const copy *file)
{
    uint8_t *data = malloc(file->size + 1);

    memcpy(data, file->data, file->size);
    for (size_t left = 1 + hs_random_below(3); left > 0; left--) {
        uint8_t *byte = &data[hs_random_below(file->size) & ~(size_t)PICK(0, 3)];

        *byte = (uint8_t)PICK(*byte + 1, *byte - 1, *byte + 4, 0, 0xff, (int64_t)hs_random_below(256));
    }
    write_copy(file, data, hs_random_below(20) == 0 ? hs_random_below(file->size) : file->size);
    free(data);
}

START_TEST(a_damaged_program_gives_an_error_or_runs)
{
    static const struct {
        const char *program, *method, *weights; /* the last is damaged if there is one */
    } cases[] = {
        {"branches/model.pte", "nested_cond"},
        {"loops/model.pte", "map_with_cond"},
        {"loops/model.pte", "scan"},
        {"sizes/model.pte", "whole"},
        {"memory/model.pte", "channels_last"},
        {"state/model.pte", "cache"},
        {"_axes/model.pte", "masked"},
        {"inline_constants/model.pte", "forward"},
        {"_trees/model.pte", "keywords"},
        {"_compact_trees/model.pte", "forward"},
        {"_getter/model.pte", "forward"},
        {"external/model.pte", "forward", "external/_default_external_constant.ptd"},
    };
    const int rounds = 200;
    char folder[] = "/tmp/hotshape-XXXXXX";

    ck_assert_ptr_nonnull(mkdtemp(folder));
    for (size_t i = 0; i < HS_COUNT_OF(cases); i++) {
        copy program, weights = {.path = ""};
        int ran = 0;

        make_copy(&program, folder, cases[i].program);
        if (cases[i].weights)
            make_copy(&weights, folder, cases[i].weights);
        ck_assert_msg(survives(program.path, cases[i].method), "%s", cases[i].program);
        for (int round = 0; round < rounds; round++) {
            write_damaged(weights.data ? &weights : &program);
            ran += survives(program.path, cases[i].method);
        }
        ck_assert(ran > 0 && ran < rounds);
        remove_copy(&program);
        remove_copy(&weights);
    }
    rmdir(folder);
}

/* Shared weights */

static hs_model *load_and_run(const char *path, const char *method)
{
    hs_model *model = NULL;
    hs_error err;

    ASSERT_OK(load(path, method, &model, &err));
    ASSERT_OK(try_to_run(model, &err));
    return model;
}

START_TEST(methods_hold_their_weights_once_until_the_file_changes)
{
    static const char *const fixtures[] = {"two_methods/model.pte", "two_methods_lowered/model.pte"};
    char folder[] = "/tmp/hotshape-XXXXXX";

    ck_assert_ptr_nonnull(mkdtemp(folder));
    for (size_t i = 0; i < HS_COUNT_OF(fixtures); i++) {
        hs_error err;
        copy file;

        make_copy(&file, folder, fixtures[i]);

        hs_model *encode = load_and_run(file.path, "encode");
        const size_t alone = hs_model_weight_bytes(encode);
        hs_model *decode = load_and_run(file.path, "decode");

        /* Only the biases and other small constants may be held twice. */
        ck_assert_uint_lt(hs_model_weight_bytes(encode) + hs_model_weight_bytes(decode), alone + alone / 10);
        hs_model_free(encode);
        ASSERT_OK(try_to_run(decode, &err));

        file.data[file.size] = 0;
        write_copy(&file, file.data, file.size + 1);
        encode = load_and_run(file.path, "encode");
        ck_assert_uint_eq(hs_model_weight_bytes(encode), alone);
        hs_model_free(encode);
        hs_model_free(decode);
        remove_copy(&file);
    }
    rmdir(folder);
}

Suite *hs_pte_suite(void)
{
    return HS_SUITE("pte", a_flatbuffer_is_never_read_past_its_end,
                    a_spec_that_is_too_deep_or_cut_short_is_refused, a_damaged_program_gives_an_error_or_runs,
                    methods_hold_their_weights_once_until_the_file_changes);
}
