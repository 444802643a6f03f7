#include "engine/import/onnx/node.h"

#include <string.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"

static hs_pb find_attr(hs_pb owner, uint64_t field, hs_pb name)
{
    for (hs_pb attr; hs_pb_next_bytes(&owner, field, &attr);) {
        /* The first name, which spares reading through a list of millions. */
        hs_pb rest = attr, found;

        if (hs_pb_next_bytes(&rest, ONNX_ATTRIBUTE_NAME, &found) && hs_pb_equal(found, name))
            return attr;
    }
    return (hs_pb){.document = owner.document};
}

/* In a function, an attribute may refer to one of the call's, for which the function may have a default. */
static hs_pb resolve_attr(const hs_onnx_node *n, hs_pb name)
{
    const hs_pb attr = find_attr(n->proto, ONNX_NODE_ATTRIBUTE, name);
    const hs_pb reference = n->scope->call ? hs_pb_bytes(attr, ONNX_ATTRIBUTE_REFERENCE) : (hs_pb){0};

    if (reference.size == 0)
        return attr;

    const hs_pb given = resolve_attr(n->scope->call, reference);

    return given.data ? given : find_attr(n->scope->function->proto, ONNX_FUNCTION_DEFAULT, reference);
}

hs_pb hs_onnx_attr(const hs_onnx_node *n, const char *name)
{
    return resolve_attr(n, (hs_pb){.data = (const uint8_t *)name, .size = strlen(name), .document = NULL});
}

int64_t hs_onnx_int(const hs_onnx_node *n, const char *name, int64_t otherwise)
{
    const hs_pb attr = hs_onnx_attr(n, name);

    return attr.data ? (int64_t)hs_pb_number(attr, ONNX_ATTRIBUTE_INT, 0) : otherwise;
}

int64_t hs_onnx_required_int(hs_onnx_node *n, const char *name)
{
    if (!hs_onnx_attr(n, name).data)
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" is missing", name);
    return hs_onnx_int(n, name, 0);
}

bool hs_onnx_flag(hs_onnx_node *n, const char *name, bool otherwise)
{
    const int64_t value = hs_onnx_int(n, name, otherwise);

    if (value != 0 && value != 1)
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" must be 0 or 1", name);
    return value;
}

float hs_onnx_float(const hs_onnx_node *n, const char *name, float otherwise)
{
    const hs_pb attr = hs_onnx_attr(n, name);
    const uint32_t bits = (uint32_t)hs_pb_number(attr, ONNX_ATTRIBUTE_FLOAT, 0);

    if (attr.data)
        memcpy(&otherwise, &bits, sizeof bits);
    return otherwise;
}

hs_ints hs_onnx_ints(hs_onnx_node *n, const char *name)
{
    hs_pb_numbers numbers = {
        .message = hs_onnx_attr(n, name), .number = ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    hs_ints ints = {0};

    for (uint64_t number; hs_pb_next_number(&numbers, &number); ints.at[ints.count++] = (int64_t)number) {
        if (ints.count == HS_MAX_RANK) {
            hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%s\" has more than %d entries", name,
                            HS_MAX_RANK);
            break;
        }
    }
    return ints;
}

hs_dtype hs_onnx_dtype_attr(hs_onnx_node *n, const char *name, hs_dtype otherwise)
{
    hs_dtype dtype = otherwise;

    if (hs_onnx_attr(n, name).data && !n->b->failed)
        hs_builder_check(n->b, hs_onnx_dtype((uint64_t)hs_onnx_int(n, name, 0), &dtype, n->b->err));
    return n->b->failed ? otherwise : dtype;
}

int hs_onnx_choice(hs_onnx_node *n, const char *name, const char *const *choices)
{
    const hs_pb text = hs_pb_bytes(hs_onnx_attr(n, name), ONNX_ATTRIBUTE_STRING);

    for (int i = 0; choices[i]; i++)
        if (text.size == 0 || hs_pb_is(text, choices[i]))
            return i;
    hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%s\" has the unknown value \"%.*s\"", name,
                    HS_PB_TEXT(text));
    return 0;
}

hs_value *hs_onnx_ints_operand(hs_onnx_node *n, const char *name, int input)
{
    const hs_pb attr = hs_onnx_attr(n, name);

    return attr.data ? hs_onnx_vector(n->b, HS_I64, attr, ONNX_ATTRIBUTE_INTS) : n->in[input];
}

void hs_onnx_only_attrs(hs_onnx_node *n, const char *const *names)
{
    hs_pb rest = n->proto;

    for (hs_pb attr; hs_pb_next_bytes(&rest, ONNX_NODE_ATTRIBUTE, &attr);) {
        const hs_pb name = hs_pb_bytes(attr, ONNX_ATTRIBUTE_NAME);
        const char *const *known = names;

        while (*known && !hs_pb_is(name, *known))
            known++;
        if (!*known)
            hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%.*s\" is not supported", HS_PB_TEXT(name));
    }
}

void hs_onnx_refuse_attr(hs_onnx_node *n, const char *name)
{
    if (hs_onnx_int(n, name, 0))
        hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%s\" is not supported", name);
}

void hs_onnx_refuse_inputs(hs_onnx_node *n, int first, const char *const *names)
{
    for (int i = first; i < n->input_count && names[i - first]; i++)
        if (n->in[i])
            hs_builder_fail(n->b, HS_UNSUPPORTED, "input \"%s\" is not supported", names[i - first]);
}
