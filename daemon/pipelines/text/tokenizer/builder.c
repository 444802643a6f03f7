#include "daemon/pipelines/text/tokenizer/builder.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    DEEPEST_SEQUENCE = 8,
};

typedef struct hs_tokenizer_block {
    struct hs_tokenizer_block *next;
    void (*release)(void *);
    void *object;
    alignas(max_align_t) char data[];
} block;

void hs_tokenizer_memory_free(hs_tokenizer_memory *memory)
{
    for (block *each = memory->blocks, *next; each; each = next) {
        next = each->next;
        if (each->release)
            each->release(each->object);
        free(each);
    }
    hs_memory_give(memory->bytes);
    *memory = (hs_tokenizer_memory){0};
}

void hs_part_fail(hs_tokenizer_builder *builder, hs_status status, const char *format, ...)
{
    va_list args;

    if (builder->status != HS_OK)
        return;
    builder->status = status;
    va_start(args, format);
    hs_error_vset(builder->err, status, format, args);
    va_end(args);
}

void hs_part_lacks_memory(hs_tokenizer_builder *builder)
{
    hs_part_fail(builder, HS_NO_MEMORY, "out of memory");
}

void hs_part_refuse(hs_tokenizer_builder *builder, const char *role, const char *type)
{
    hs_part_fail(builder, HS_UNSUPPORTED, "the %s \"%s\" is not supported", role, type);
}

static block *add_block(hs_tokenizer_builder *builder, size_t size, size_t held_elsewhere)
{
    const size_t cost = sizeof(block) + size + held_elsewhere;
    block *made = NULL;

    if (builder->status == HS_OK && size < PTRDIFF_MAX && hs_memory_take(cost)) {
        made = calloc(1, sizeof *made + size);
        if (!made)
            hs_memory_give(cost);
    }
    if (!made) {
        hs_part_lacks_memory(builder);
        return NULL;
    }
    made->next = builder->memory->blocks;
    builder->memory->blocks = made;
    builder->memory->bytes += cost;
    return made;
}

void *hs_part_allocate(hs_tokenizer_builder *builder, size_t count, size_t size)
{
    block *made = add_block(builder, __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size, 0);

    return made ? made->data : NULL;
}

void *hs_part_copy(hs_tokenizer_builder *builder, const void *bytes, size_t size)
{
    void *copy = hs_part_allocate(builder, size + 1, 1);

    return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

void hs_part_adopt(hs_tokenizer_builder *builder, void *object, size_t bytes, void (*release)(void *))
{
    block *made = add_block(builder, 0, bytes);

    if (!made) {
        release(object);
        return;
    }
    made->object = object;
    made->release = release;
}

static void mismatch(hs_tokenizer_builder *builder, const json_t *part, const char *key, const char *wanted)
{
    const char *type = hs_json_name(json_object_get(part, "type"));

    if (builder->status != HS_OK)
        return;
    builder->status = hs_json_bad_field(builder->err, key, wanted, json_object_get(part, key));
    if (type)
        hs_error_prefix(builder->err, "%s", type);
}

bool hs_part_flag(hs_tokenizer_builder *builder, const json_t *part, const char *key, bool fallback)
{
    const json_t *value = hs_json_field(part, key);

    if (value && !json_is_boolean(value))
        mismatch(builder, part, key, "true or false");
    return value ? json_is_true(value) : fallback;
}

size_t hs_part_number(hs_tokenizer_builder *builder, const json_t *part, const char *key, size_t fallback,
                      size_t most)
{
    const json_t *value = hs_json_field(part, key);
    int64_t number = 0;
    char wanted[64];

    if (!value)
        return fallback;
    if (hs_json_read_size(value, &number) && (size_t)number <= most)
        return (size_t)number;
    snprintf(wanted, sizeof wanted, "a whole number from 0 to %zu", most);
    mismatch(builder, part, key, wanted);
    return fallback;
}

hs_utf8 hs_part_text(hs_tokenizer_builder *builder, const json_t *part, const char *key, const char *fallback)
{
    const json_t *value = hs_json_field(part, key);

    if (!value && fallback)
        return (hs_utf8){fallback, strlen(fallback)};
    if (!json_is_string(value))
        mismatch(builder, part, key, "a string");

    const char *copy = hs_part_copy(builder, json_string_value(value), json_string_length(value));

    return copy ? (hs_utf8){copy, json_string_length(value)} : (hs_utf8){"", 0};
}

hs_utf8 hs_part_char(hs_tokenizer_builder *builder, const json_t *part, const char *key)
{
    const hs_utf8 text = hs_part_text(builder, part, key, NULL);

    if (text.length != hs_char_size(text.bytes[0]))
        mismatch(builder, part, key, "one character");
    return text;
}

int hs_part_choice(hs_tokenizer_builder *builder, const json_t *part, const char *key,
                   const char *const *names)
{
    const char *name = hs_part_text(builder, part, key, names[0]).bytes;

    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    hs_part_refuse(builder, key, name);
    return 0;
}

const json_t *hs_part_array(hs_tokenizer_builder *builder, const json_t *part, const char *key)
{
    const json_t *value = json_object_get(part, key);

    if (!json_is_array(value))
        mismatch(builder, part, key, "an array");
    return value;
}

bool hs_part_is(const json_t *part, const char *type)
{
    const char *name = hs_json_name(json_object_get(part, "type"));

    return name && strcmp(name, type) == 0;
}

static void read_nested(hs_tokenizer_builder *builder, const json_t *part, const char *members_key,
                        hs_part_reader *read, void *context, int depth)
{
    const char *type = hs_json_name(json_object_get(part, "type"));

    if (!type) {
        mismatch(builder, part, "type", "a name");
    } else if (strcmp(type, "Sequence") != 0) {
        read(builder, type, part, context);
    } else if (depth == DEEPEST_SEQUENCE) {
        hs_part_fail(builder, HS_TOO_LARGE, "Sequences nest more than %d deep", DEEPEST_SEQUENCE);
    } else {
        const json_t *members = hs_part_array(builder, part, members_key);

        for (size_t i = 0; i < json_array_size(members) && builder->status == HS_OK; i++)
            read_nested(builder, json_array_get(members, i), members_key, read, context, depth + 1);
    }
}

void hs_part_read_all(hs_tokenizer_builder *builder, const json_t *part, const char *members_key,
                      hs_part_reader *read, void *context)
{
    if (part && builder->status == HS_OK)
        read_nested(builder, part, members_key, read, context, 0);
}
