#include "daemon/pipelines/text/tokenizer/files.h"

#include "api/base/text.h"
#include "api/json/cursor.h"
#include "api/json/json_load.h"
#include "api/json/search.h"
#include "daemon/system/files.h"

enum {
    MOST_FILE_BYTES = 128 << 20,
    MOST_TREE_BYTES = 16 << 20, /* of the text that becomes a tree of JSON values */
    COST_OF_VALUE = 256,
};

static hs_status read_text(const char *folder, const char *name, const hs_tokenizer_options *options,
                           size_t most, hs_buffer *file, hs_utf8 *out, hs_error *err)
{
    const hs_path path = hs_path_of("%s/%s", folder, name);
    hs_path real;

    *out = (hs_utf8){0};
    if (options->observer.will_read)
        options->observer.will_read(options->observer.context, path.text);
    if (!hs_is_file(path.text))
        return HS_OK;
    file->is_budgeted = true;
    HS_TRY(hs_resolve_beside(folder, options->model_path, path.text, real.text, err));
    HS_TRY(hs_read_real_file(real.text, most, file, err));
    *out = (hs_utf8){file->data, file->length};
    HS_TRY(hs_text_skip_mark(&out->bytes, &out->length, err));

    const size_t valid = hs_utf8_valid_length(*out);

    if (valid == out->length)
        return HS_OK;
    hs_error_set(err, HS_INVALID, "it is not UTF-8");
    return hs_error_locate(err, out->bytes, valid);
}

/* On a fault in the syntax, *out_stopped_at is its offset. */
static hs_status parse_object(hs_tokenizer_files *files, hs_utf8 text, json_t **out, size_t *out_stopped_at,
                              hs_error *err)
{
    size_t cost = 2 * text.length;
    json_error_t fault = {0};

    if (text.length > MOST_TREE_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "it has more than %d MiB beside its vocabulary and merges",
                       MOST_TREE_BYTES >> 20);
    for (size_t i = 0; i < text.length; i++)
        if (text.bytes[i] == ',' || text.bytes[i] == '[' || text.bytes[i] == '{')
            cost += COST_OF_VALUE;
    if (!hs_memory_take(cost))
        return hs_out_of_memory(err);
    files->charged += cost;

    /* "model_max_length" is often an integer of 31 digits. */
    const hs_status status =
        hs_json_load(text.bytes, text.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, out, &fault, err);

    if (status == HS_INVALID)
        *out_stopped_at = HS_MIN((size_t)fault.position, text.length);
    HS_TRY(status);
    return json_is_object(*out) ? HS_OK : hs_json_mismatch(err, "an object", *out);
}

static hs_status read_object(const char *folder, const char *name, const hs_tokenizer_options *options,
                             hs_tokenizer_files *files, json_t **out, hs_error *err)
{
    hs_buffer file = {0};
    hs_utf8 text;
    size_t stopped_at = SIZE_MAX;
    hs_status status = read_text(folder, name, options, MOST_TREE_BYTES, &file, &text, err);

    if (status == HS_OK)
        status = parse_object(files, text.bytes ? text : (hs_utf8){"{}", 2}, out, &stopped_at, err);
    if (stopped_at != SIZE_MAX)
        hs_error_locate(err, text.bytes, stopped_at);
    hs_buffer_free(&file);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", name);
}

static bool is_key(hs_utf8 key, const char *quoted)
{
    return key.length == strlen(quoted) && memcmp(key.bytes, quoted, key.length) == 0;
}

/* Finds the model's two tables by their brackets. The syntax is checked later. */
static void find_tables(hs_utf8 text, hs_tokenizer_files *files)
{
    const char *end = text.bytes + text.length, *table_start = NULL;
    hs_utf8 key = {0}, *table = NULL;
    bool is_in_model = false;
    ptrdiff_t depth = 0;

    for (const char *at = text.bytes; at < end;) {
        const char *start = at++;

        if (*start == '"') {
            at = hs_string_end(at, end);
            key = (hs_utf8){start, (size_t)(at - start)};
        } else if (*start == '{' || *start == '[') {
            if (++depth == 2)
                is_in_model = is_key(key, "\"model\"");
            if (depth == 3 && is_in_model) {
                table = is_key(key, "\"vocab\"")    ? &files->vocab
                        : is_key(key, "\"merges\"") ? &files->merges
                                                    : NULL;
                table_start = start;
            }
        } else if ((*start == '}' || *start == ']') && depth-- == 3 && table) {
            *table = (hs_utf8){table_start, (size_t)(at - table_start)};
            table = NULL;
        }
    }
    /* A file that was cut short is then not parsed as one huge tree. */
    if (table)
        *table = (hs_utf8){table_start, (size_t)(end - table_start)};
}

static hs_status parse_tokenizer(hs_utf8 text, hs_tokenizer_files *files, hs_error *err)
{
    find_tables(text, files);

    const bool is_swapped =
        files->vocab.bytes && files->merges.bytes && files->merges.bytes < files->vocab.bytes;
    const hs_utf8 tables[] = {is_swapped ? files->merges : files->vocab,
                              is_swapped ? files->vocab : files->merges};
    hs_buffer rest = {.is_budgeted = true};
    const char *at = text.bytes;
    size_t stopped_at = SIZE_MAX;

    for (size_t i = 0; i < HS_COUNT_OF(tables); i++) {
        if (!tables[i].bytes)
            continue;
        hs_buffer_append(&rest, at, (size_t)(tables[i].bytes - at));
        hs_buffer_append_text(&rest, "0");
        at = tables[i].bytes + tables[i].length;
    }
    hs_buffer_append(&rest, at, (size_t)(text.bytes + text.length - at));

    const hs_status status =
        rest.failed || !rest.data
            ? hs_out_of_memory(err)
            : parse_object(files, (hs_utf8){rest.data, rest.length}, &files->root, &stopped_at, err);

    hs_buffer_free(&rest);
    if (stopped_at == SIZE_MAX)
        return status;
    for (size_t i = 0; i < HS_COUNT_OF(tables); i++)
        if (tables[i].bytes && text.bytes + stopped_at > tables[i].bytes)
            stopped_at += tables[i].length - 1;
    return hs_error_locate(err, text.bytes, stopped_at);
}

static hs_status read_tokenizer(const char *folder, const hs_tokenizer_options *options,
                                hs_tokenizer_files *files, hs_error *err)
{
    hs_utf8 text;

    files->name = "tokenizer.json";
    HS_TRY(read_text(folder, files->name, options, MOST_FILE_BYTES, &files->text, &text, err));
    if (text.bytes)
        return parse_tokenizer(text, files, err);
    files->name = "vocab.txt";
    files->vocab_is_lines = true;
    HS_TRY(read_text(folder, files->name, options, MOST_FILE_BYTES, &files->text, &files->vocab, err));
    files->root = json_object();
    return files->root ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_tokenizer_files_read(const char *folder, const hs_tokenizer_options *options,
                                  hs_tokenizer_files *out, hs_error *err)
{
    if (read_tokenizer(folder, options, out, err) != HS_OK)
        return hs_error_prefix(err, "%s", out->name);
    if (out->vocab_is_lines && !out->vocab.bytes)
        return hs_fail(
            err, HS_NOT_FOUND,
            "the folder has neither tokenizer.json nor vocab.txt; transformers writes the first with "
            "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)");
    HS_TRY(read_object(folder, "tokenizer_config.json", options, out, &out->settings, err));
    HS_TRY(read_object(folder, "special_tokens_map.json", options, out, &out->special_tokens, err));
    HS_TRY(read_object(folder, "added_tokens.json", options, out, &out->added_tokens, err));
    return read_object(folder, "config.json", options, out, &out->model_config, err);
}

void hs_tokenizer_files_free(hs_tokenizer_files *files)
{
    json_decref(files->root);
    json_decref(files->settings);
    json_decref(files->special_tokens);
    json_decref(files->added_tokens);
    json_decref(files->model_config);
    hs_buffer_free(&files->text);
    hs_memory_give(files->charged);
    *files = (hs_tokenizer_files){0};
}

const char *hs_tokenizer_files_model_type(const hs_tokenizer_files *files)
{
    const json_t *model = json_object_get(files->root, "model");
    const char *type = hs_json_name(json_object_get(model, "type"));

    if (type)
        return type;
    if (files->vocab_is_lines)
        return "WordPiece";
    if (files->merges.bytes)
        return "BPE";
    if (files->vocab.bytes && files->vocab.bytes[0] == '[')
        return "Unigram";
    return json_object_get(model, "continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}
