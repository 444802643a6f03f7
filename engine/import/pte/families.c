/* families.c - every op of a program that can be imported, by family, and every back end that can be read. */
#include <string.h>

#include "engine/import/pte/call.h"

extern const hs_pte_family hs_pte_tensor_ops;
extern const hs_pte_family hs_pte_move_ops;
extern const hs_pte_family hs_pte_math_ops;
extern const hs_pte_family hs_pte_reduce_ops;
extern const hs_pte_family hs_pte_index_ops;
extern const hs_pte_family hs_pte_network_ops;
extern const hs_pte_family hs_pte_window_ops;
extern const hs_pte_family hs_pte_image_ops;
extern const hs_pte_family hs_pte_prim_ops;
extern const hs_pte_family hs_pte_quantized_ops;
extern const hs_pte_family hs_pte_llama_ops;
extern const hs_pte_backend hs_pte_xnnpack;
extern const hs_pte_backend hs_pte_coreml;
extern const hs_pte_backend hs_pte_vulkan;
extern const hs_pte_backend hs_pte_tosa;

/* clang-format off */
const hs_pte_family *const hs_pte_families[] = {
    &hs_pte_tensor_ops,
    &hs_pte_move_ops,
    &hs_pte_math_ops,
    &hs_pte_reduce_ops,
    &hs_pte_index_ops,
    &hs_pte_network_ops,
    &hs_pte_window_ops,
    &hs_pte_image_ops,
    &hs_pte_prim_ops,
    &hs_pte_quantized_ops,
    &hs_pte_llama_ops,
    NULL,
};

const hs_pte_backend *const hs_pte_backends[] = {
    &hs_pte_xnnpack,
    &hs_pte_coreml,
    &hs_pte_vulkan,
    &hs_pte_tosa,
    NULL,
};
/* clang-format on */

static bool is_named(const hs_pte_op *op, hs_fb_text name, hs_fb_text overload)
{
    const size_t length = strcspn(op->name, ".");

    return hs_fb_text_equal(name, (hs_fb_text){.data = op->name, .size = length}) &&
           hs_fb_text_is(overload, op->name[length] ? op->name + length + 1 : "");
}

const hs_pte_op *hs_pte_find_op(hs_fb_text name, hs_fb_text overload)
{
    for (const hs_pte_family *const *family = hs_pte_families; *family; family++)
        for (const hs_pte_op *op = (*family)->ops; op->name; op++)
            if (is_named(op, name, overload))
                return op;
    return NULL;
}

const hs_pte_op *hs_pte_op_named(const char *name)
{
    for (const hs_pte_family *const *family = hs_pte_families; *family; family++)
        for (const hs_pte_op *op = (*family)->ops; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

const hs_pte_backend *hs_pte_find_backend(hs_fb_text id)
{
    const hs_pte_backend *const *backend = hs_pte_backends;

    while (*backend && !hs_fb_text_is(id, (*backend)->id))
        backend++;
    return *backend;
}
