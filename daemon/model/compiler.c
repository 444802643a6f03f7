#include "daemon/model/compiler.h"

#include <inttypes.h>

#include "api/base/buffer.h"
#include "daemon/model/length_limit.h"
#include "daemon/model/shape_check.h"
#include "daemon/system/log.h"
#include "hotshape/state.h"

/* "x=3x5x10,y=3x11", with its terminator. The input `left_out` is not in it. */
static hs_buffer name_without(const hs_served_signature *signature, const hs_shape *shapes, int left_out)
{
    hs_buffer name = {0};

    for (int i = 0; i < signature->input_count; i++) {
        if (i == left_out)
            continue;
        hs_buffer_printf(&name, "%s%s=%s", name.length > 0 ? "," : "", signature->inputs[i].name,
                         shapes[i].rank == 0 ? "scalar" : "");
        for (int axis = 0; axis < shapes[i].rank; axis++)
            hs_buffer_printf(&name, "%s%" PRId64, axis > 0 ? "x" : "", shapes[i].dims[axis]);
    }
    hs_buffer_append(&name, "", 1);
    return name;
}

static hs_buffer name_of(const hs_served_signature *signature, const hs_shape *shapes)
{
    return name_without(signature, shapes, -1);
}

hs_status hs_blame_shapes(const hs_served_signature *signature, const hs_shape *shapes, const char *what,
                          hs_error *err)
{
    hs_buffer name = name_of(signature, shapes);

    hs_error_prefix(err, "%s %.600s", what, name.failed ? "these shapes" : name.data);
    hs_buffer_free(&name);
    return err->status;
}

static hs_status explain_failure(const hs_compiler *compiler, const hs_shape *shapes, hs_error *err)
{
    if (err->status == HS_INVALID)
        hs_check_shared_dims(compiler->signature, shapes, err);
    return hs_blame_shapes(compiler->signature, shapes, "the model cannot run on", err);
}

static hs_status compile(const hs_compiler *compiler, const hs_shape *shapes, hs_keeping keeping,
                         const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    hs_buffer name = name_of(compiler->signature, shapes);
    const hs_status status =
        name.failed ? hs_out_of_memory(err)
                    : hs_model_compile(compiler->model, shapes, name.data, keeping, cancel, out, err);

    hs_buffer_free(&name);
    return status;
}

static hs_status compile_and_keep(hs_compiler *compiler, const hs_shape *shapes, hs_keeping keeping,
                                  const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    const hs_status status = compile(compiler, shapes, keeping, cancel, out, err);

    if (status == HS_INVALID && hs_check_shared_dims(compiler->signature, shapes, err) == HS_OK)
        hs_explain_length(compiler, shapes, cancel, err);
    return status;
}

static hs_status list(hs_compiler *compiler, const hs_shape *shapes, const atomic_bool *cancel, hs_error *err)
{
    HS_TRY(hs_check_shapes(compiler->signature, shapes, err));

    hs_variant *variant = hs_model_find_variant(compiler->model, shapes);
    const hs_status status = variant ? hs_fail(err, HS_INVALID, "it is listed twice")
                                     : compile_and_keep(compiler, shapes, HS_LISTED, cancel, &variant, err);

    hs_variant_release(variant);
    return status;
}

hs_status hs_compiler_list(hs_compiler *compiler, const hs_shape *shapes, const atomic_bool *cancel,
                           hs_error *err)
{
    return list(compiler, shapes, cancel, err) == HS_OK
               ? HS_OK
               : hs_blame_shapes(compiler->signature, shapes, "variant", err);
}

hs_status hs_compiler_get(hs_compiler *compiler, const hs_shape *shapes, bool may_compile,
                          const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    *out = hs_model_find_variant(compiler->model, shapes);
    if (*out)
        return HS_OK;
    HS_TRY(hs_check_shapes(compiler->signature, shapes, err));
    if (!may_compile)
        return hs_fail(err, HS_NOT_FOUND, "these shapes have not been compiled");
    return compile_and_keep(compiler, shapes, HS_CACHED, cancel, out, err) == HS_OK
               ? HS_OK
               : explain_failure(compiler, shapes, err);
}

/* One variant serves masks of many lengths. */
hs_status hs_compiler_get_for_state(hs_compiler *compiler, const char *model_name, hs_state *state,
                                    const hs_shape *shapes, bool may_compile, const atomic_bool *cancel,
                                    hs_variant **out, hs_error *err)
{
    HS_TRY(hs_check_shapes(compiler->signature, shapes, err));
    if (!may_compile)
        return hs_state_match(state, shapes, NULL, cancel, out, err);

    hs_buffer name = name_without(compiler->signature, shapes, compiler->signature->file->mask_input);
    const hs_status status =
        name.failed ? hs_out_of_memory(err) : hs_state_match(state, shapes, name.data, cancel, out, err);

    hs_buffer_free(&name);
    if (hs_state_why_copied(state) && !atomic_exchange(&compiler->has_logged_copying, true))
        hs_log(HS_LOG_WARNING, "model \"%s\" copies its caches, and compiles for each length: %s", model_name,
               hs_state_why_copied(state));
    return status == HS_OK ? HS_OK : explain_failure(compiler, shapes, err);
}

hs_status hs_compiler_compile_apart(const hs_compiler *compiler, const hs_shape *shapes,
                                    const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    HS_TRY(hs_check_shapes(compiler->signature, shapes, err));
    return compile(compiler, shapes, HS_NOT_KEPT, cancel, out, err) == HS_OK
               ? HS_OK
               : explain_failure(compiler, shapes, err);
}

hs_status hs_compiler_infer_outputs(const hs_compiler *compiler, const hs_shape *shapes,
                                    const atomic_bool *cancel, hs_shape *out_shapes, hs_error *err)
{
    HS_TRY(hs_check_shapes(compiler->signature, shapes, err));
    return hs_model_infer_outputs(compiler->model, shapes, cancel, out_shapes, err) == HS_OK
               ? HS_OK
               : explain_failure(compiler, shapes, err);
}
