/* text_format.c - parses the messages, lists and maps of Protocol Buffers' text format. */
#include "api/base/names.h"
#include "api/base/text.h"
#include "api/protobuf/tokens.h"

static hs_status read_fields(hs_cursor *text, const hs_pb_member *type, int closer, json_t **out,
                             hs_error *err);

/* Even on failure, *out is a new reference or NULL. */
static hs_status read_value(hs_cursor *text, const hs_pb_member *member, json_t **out, hs_error *err)
{
    *out = NULL;
    if (!member->type)
        return hs_pb_take_scalar(text, member, out, err);
    if (hs_pb_take(text, '{'))
        return read_fields(text, member->type, '}', out, err);
    if (hs_pb_take(text, '<'))
        return read_fields(text, member->type, '>', out, err);
    return hs_pb_mismatch(text, "\"{\"", err);
}

/* An entry may leave out its key or its value. */
static int add_entry(json_t *map, const hs_pb_member *entry_type, const json_t *entry)
{
    const json_t *key = json_object_get(entry, "key");
    json_t *value = json_incref(json_object_get(entry, "value"));
    char digits[sizeof "18446744073709551615"] = "";

    if (entry_type[0].kind != HS_PB_STRING)
        snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(key));
    if (!value)
        value = entry_type[1].type ? json_object() : json_string("");
    return json_object_set_new(map, json_is_string(key) ? json_string_value(key) : digits, value);
}

/* Returns 0 unless memory has run out, as jansson does. */
static int store(json_t *object, const hs_pb_member *member, json_t *value)
{
    const bool is_map = member->kind == HS_PB_MAP;

    if (!is_map && !member->is_repeated)
        return json_object_set(object, member->name, value);
    if (!json_object_get(object, member->name) &&
        json_object_set_new(object, member->name, is_map ? json_object() : json_array()) != 0)
        return -1;

    json_t *all = json_object_get(object, member->name);

    return is_map ? add_entry(all, member->type, value) : json_array_append(all, value);
}

static hs_status read_into(hs_cursor *text, const hs_pb_member *member, json_t *object, hs_error *err)
{
    json_t *value;
    hs_status status = read_value(text, member, &value, err);

    if (status == HS_OK && store(object, member, value) != 0)
        status = hs_out_of_memory(err);
    json_decref(value);
    return status;
}

static hs_status read_list(hs_cursor *text, const hs_pb_member *member, json_t *object, hs_error *err)
{
    while (!hs_pb_take(text, ']')) {
        HS_TRY(read_into(text, member, object, err));
        if (!hs_pb_take(text, ',') && hs_pb_peek(text) != ']')
            return hs_pb_mismatch(text, "\",\" or \"]\"", err);
    }
    return HS_OK;
}

/* As in Triton, a plain field that holds zero does not count as given. */
static bool is_given(const json_t *object, const hs_pb_member *member)
{
    const json_t *value = json_object_get(object, member->name);

    if (!value || member->is_choice || member->type)
        return value != NULL;
    if (member->kind == HS_PB_ENUM && json_is_string(value))
        return strcmp(json_string_value(value), member->values[0]) != 0;
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0;
}

static hs_status find_member(const hs_pb_member *type, const json_t *object, const char *name,
                             const hs_pb_member **out, hs_error *err)
{
    size_t count = 0;
    int index;

    while (type[count].name)
        count++;
    HS_TRY(hs_names_find(HS_NAMES("field", type, count), name, &index, err));
    *out = &type[index];
    if (!type[index].is_repeated && type[index].kind != HS_PB_MAP && is_given(object, *out))
        return hs_fail(err, HS_INVALID, "\"%s\" is given twice", name);
    for (const hs_pb_member *other = type; type[index].is_choice && other->name; other++)
        if (other->is_choice && is_given(object, other))
            return hs_fail(err, HS_INVALID, "give either \"%s\" or \"%s\", not both", other->name, name);
    return HS_OK;
}

static hs_status read_field(hs_cursor *text, const hs_pb_member *type, int closer, json_t *object,
                            hs_error *err)
{
    const hs_pb_word name = hs_pb_take_word(text);
    const hs_pb_member *member;

    if (!*name.text)
        return hs_pb_mismatch(text,
                              closer == EOF   ? "a field's name"
                              : closer == '}' ? "a field's name or \"}\""
                                              : "a field's name or \">\"",
                              err);
    if (find_member(type, object, name.text, &member, err) != HS_OK) {
        text->at = name.start;
        return err->status;
    }
    hs_pb_take(text, ':');

    const bool is_list = (member->is_repeated || member->kind == HS_PB_MAP) && hs_pb_take(text, '[');

    if ((is_list ? read_list : read_into)(text, member, object, err) != HS_OK)
        return hs_error_prefix(err, "\"%s\"", member->name);
    if (!hs_pb_take(text, ','))
        hs_pb_take(text, ';');
    return HS_OK;
}

static hs_status read_fields(hs_cursor *text, const hs_pb_member *type, int closer, json_t **out,
                             hs_error *err)
{
    *out = json_object();
    if (!*out)
        return hs_out_of_memory(err);
    while (hs_pb_peek(text) != closer)
        HS_TRY(read_field(text, type, closer, *out, err));
    text->at += closer != EOF;
    return HS_OK;
}

hs_status hs_pb_parse_text(const hs_pb_member *type, const char *text, size_t length, json_t **out,
                           hs_error *err)
{
    *out = NULL;
    HS_TRY(hs_text_skip_mark(&text, &length, err));

    hs_cursor cursor = {.at = text, .end = text + length};

    if (read_fields(&cursor, type, EOF, out, err) == HS_OK)
        return HS_OK;
    json_decref(*out);
    *out = NULL;
    return hs_error_locate(err, text, (size_t)(cursor.at - text));
}
