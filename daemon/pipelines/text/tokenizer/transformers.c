/* transformers.c - does to a folder's tokenizer what transformers' AutoTokenizer does. */
#include <stdlib.h>

#include "api/base/text.h"
#include "api/json/json_load.h"
#include "daemon/pipelines/text/tokenizer/classes.h"
#include "daemon/pipelines/text/tokenizer/files.h"

enum {
    MOST_SENTINELS = 10000,
};

/* In the order in which those that are new get their ids. */
static const char *const roles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                    "pad_token", "cls_token", "mask_token"};

/* Takes the value's reference. */
static void put(hs_tokenizer_builder *builder, json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        hs_part_lacks_memory(builder);
}

static void push(hs_tokenizer_builder *builder, json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        hs_part_lacks_memory(builder);
}

static void merge(hs_tokenizer_builder *builder, json_t *object, json_t *other)
{
    if (json_object_update(object, other) != 0)
        hs_part_lacks_memory(builder);
}

static json_t *parse_quoted(hs_tokenizer_builder *builder, const char *text)
{
    hs_buffer copy = {0};
    json_t *value = NULL;
    json_error_t fault;

    for (; *text; text++)
        hs_buffer_append(&copy, *text == '\'' ? "\"" : text, 1);
    if (copy.failed)
        hs_part_lacks_memory(builder);
    if (builder->status == HS_OK)
        builder->status = hs_json_load(copy.data, copy.length, 0, &value, &fault, builder->err);
    hs_buffer_free(&copy);
    return value;
}

/* A token is given as its text, or as an object. */
static json_t *content_of(json_t *token)
{
    return json_is_object(token) ? json_object_get(token, "content") : token;
}

static bool is_set(const json_t *value)
{
    return value && !json_is_null(value) && !json_is_false(value);
}

/* Returns a copy of a class's parts, with the settings filled in. */
static json_t *fill_in(hs_tokenizer_builder *builder, json_t *recipe, const json_t *settings)
{
    const char *key = json_string_value(recipe);
    json_t *copy, *member;

    if (key && key[0] == '$') {
        member = content_of(json_object_get(settings, key + 1));
        return member ? json_incref(member) : json_null();
    }
    if (json_is_object(recipe)) {
        copy = json_object();
        json_object_foreach (recipe, key, member)
            put(builder, copy, key, fill_in(builder, member, settings));
        return copy;
    }
    if (!json_is_array(recipe))
        return json_incref(recipe);
    copy = json_array();
    for (size_t i = 0; i < json_array_size(recipe); i++) {
        member = fill_in(builder, json_array_get(recipe, i), settings);

        const json_t *condition = json_object_get(member, "if");

        if ((condition && !is_set(condition)) || is_set(json_object_get(member, "unless")))
            json_decref(member);
        else
            push(builder, copy, member);
    }
    return copy;
}

static json_t *find_charsmap(json_t *normalizer)
{
    const json_t *members = json_object_get(normalizer, "normalizers");

    for (size_t i = 0; i < json_array_size(members) && !hs_part_is(normalizer, "Precompiled"); i++)
        normalizer = json_array_get(members, i);
    return hs_json_field(normalizer, "precompiled_charsmap");
}

/* Returns the class's parts, or NULL if the file is to be taken as it is. `settings` gets the defaults. */
static json_t *choose_class(hs_tokenizer_builder *builder, const hs_tokenizer_files *files, json_t *settings)
{
    const char *name = hs_json_name(json_object_get(files->settings, "tokenizer_class"));
    const char *model_type = hs_json_name(json_object_get(files->model_config, "model_type"));

    if (!name)
        name = hs_json_name(json_object_get(files->model_config, "tokenizer_class"));
    if (!name && !model_type && files->vocab_is_lines)
        model_type = "bert";

    const hs_tokenizer_class *class = hs_tokenizer_class_find(name, model_type);
    json_t *parts = class ? parse_quoted(builder, class->parts) : NULL;

    if (class && hs_part_is(json_object_get(parts, "model"), hs_tokenizer_files_model_type(files))) {
        json_t *defaults = parse_quoted(builder, class->defaults);

        merge(builder, settings, defaults);
        json_decref(defaults);
        return parts;
    }
    /* Japanese, Vietnamese and protein models have a vocab.txt too, and other rules. */
    if (files->vocab_is_lines)
        hs_part_fail(builder, HS_UNSUPPORTED,
                     "vocab.txt: the %s \"%s\" is not supported without a tokenizer.json",
                     name ? "tokenizer class" : "model type", name ? name : model_type);
    json_decref(parts);
    return NULL;
}

/* The added tokens, as they are gathered. */
typedef struct gathering {
    hs_tokenizer_builder *builder;
    json_t *tokens;
    json_t *contents; /* of the tokens, as keys */
    json_t *special;  /* the texts that the settings call special, as keys */
} gathering;

static void add_token(gathering *g, json_t *token)
{
    const char *content = json_string_value(json_object_get(token, "content"));

    push(g->builder, g->tokens, json_incref(token));
    if (content)
        put(g->builder, g->contents, content, json_true());
}

static void name_special(gathering *g, json_t *named, json_t *token, bool lstrips)
{
    const char *content = json_string_value(content_of(token));

    if (!content)
        return;

    json_t *copy =
        json_is_object(token) ? json_copy(token) : json_pack("{sO sb}", "content", token, "lstrip", lstrips);

    put(g->builder, copy, "special", json_true());
    push(g->builder, named, copy);
    put(g->builder, g->special, content, json_true());
}

/* Returns the special tokens that the settings name. */
static json_t *list_special(gathering *g, json_t *settings, bool has_class)
{
    json_t *named = json_array(), *extras = json_object_get(settings, "extra_special_tokens"), *token;
    const char *key;

    for (size_t i = 0; i < HS_COUNT_OF(roles); i++)
        name_special(g, named, json_object_get(settings, roles[i]),
                     strcmp(roles[i], "mask_token") == 0 &&
                         json_is_true(json_object_get(settings, "mask_lstrips")));
    json_object_foreach (settings, key, token) {
        const size_t length = strlen(key), suffix = strlen("_token");

        if (length > suffix && strcmp(key + length - suffix, "_token") == 0)
            name_special(g, named, token, false);
    }
    json_object_foreach (extras, key, token)
        name_special(g, named, token, false);
    if (json_array_size(extras) == 0)
        extras = json_object_get(settings, "additional_special_tokens");
    for (size_t i = 0; i < json_array_size(extras); i++)
        name_special(g, named, json_array_get(extras, i), false);
    /* T5's sentinels. */
    const size_t sentinel_count = hs_part_number(g->builder, settings, "extra_ids", 0, MOST_SENTINELS);

    for (size_t i = 0; i < sentinel_count && has_class; i++) {
        token = json_sprintf("<extra_id_%zu>", i);
        if (!token)
            hs_part_lacks_memory(g->builder);
        name_special(g, named, token, false);
        json_decref(token);
    }
    return named;
}

/* Older folders have no "added_tokens_decoder". Returns what stands in for it. */
static json_t *make_decoder(gathering *g, const hs_tokenizer_files *files)
{
    const json_t *listed = json_object_get(files->root, "added_tokens");
    json_t *decoder = json_object(), *value;
    const char *content;
    char id[32];

    json_object_foreach (files->added_tokens, content, value) {
        snprintf(id, sizeof id, "%zu",
                 hs_part_number(g->builder, files->added_tokens, content, 0, HS_MAX_TOKEN_ID));
        put(g->builder, decoder, id,
            json_pack("{ss sb}", "content", content, "special",
                      json_object_get(g->special, content) != NULL));
    }
    for (size_t i = 0; i < json_array_size(listed); i++) {
        value = json_array_get(listed, i);
        snprintf(id, sizeof id, "%zu", hs_part_number(g->builder, value, "id", i, HS_MAX_TOKEN_ID));
        put(g->builder, decoder, id, json_incref(value));
    }
    return decoder;
}

typedef struct numbered {
    int64_t id;
    json_t *token;
} numbered;

static int compare_ids(const void *a, const void *b)
{
    const int64_t first = ((const numbered *)a)->id, second = ((const numbered *)b)->id;

    return (first > second) - (first < second);
}

static void add_in_order(gathering *g, json_t *decoder)
{
    numbered *list = calloc(json_object_size(decoder) + 1, sizeof *list);
    size_t count = 0;
    const char *id;
    json_t *token;

    if (!list) {
        hs_part_lacks_memory(g->builder);
        return;
    }
    json_object_foreach (decoder, id, token) {
        if (!hs_parse_decimal(id, &list[count].id))
            hs_part_fail(g->builder, HS_INVALID,
                         "tokenizer_config.json: the added token's id \"%s\" is not a number", id);
        list[count++].token = token;
    }
    qsort(list, count, sizeof *list, compare_ids);
    for (size_t i = 0; i < count; i++)
        add_token(g, list[i].token);
    free(list);
}

static void gather_added_tokens(hs_tokenizer_builder *builder, hs_tokenizer_files *files, json_t *settings,
                                bool has_class)
{
    gathering g = {
        .builder = builder, .tokens = json_array(), .contents = json_object(), .special = json_object()};
    json_t *named = list_special(&g, settings, has_class);
    json_t *decoder = json_incref(json_object_get(settings, "added_tokens_decoder"));
    const json_t *listed = json_object_get(files->root, "added_tokens");

    if (!decoder)
        decoder = make_decoder(&g, files);
    for (size_t i = 0; i < json_array_size(listed) && !has_class; i++)
        add_token(&g, json_array_get(listed, i));
    add_in_order(&g, decoder);
    for (size_t i = 0; i < json_array_size(named); i++) {
        json_t *token = json_array_get(named, i);

        if (!json_object_get(g.contents, json_string_value(content_of(token))))
            add_token(&g, token);
    }
    put(builder, files->root, "added_tokens", g.tokens);
    json_decref(g.contents);
    json_decref(g.special);
    json_decref(named);
    json_decref(decoder);
}

void hs_tokenizer_files_apply_settings(hs_tokenizer_builder *builder, hs_tokenizer_files *files)
{
    json_t *root = files->root, *settings = json_object(), *parts = choose_class(builder, files, settings);
    json_t *charsmap = find_charsmap(json_object_get(root, "normalizer"));

    merge(builder, settings, files->settings);
    if (!json_object_get(settings, "added_tokens_decoder"))
        merge(builder, settings, files->special_tokens);
    put(builder, settings, "charsmap", charsmap ? json_incref(charsmap) : json_null());
    gather_added_tokens(builder, files, settings, parts != NULL);
    if (parts) {
        json_t *filled = fill_in(builder, parts, settings);

        if (json_object_get(settings, "keeps_post_processor") && hs_json_field(root, "post_processor"))
            json_object_del(filled, "post_processor");
        merge(builder, root, filled);
        json_object_del(root, "piece_normalizer");
        files->has_exact_scores = true;
        json_decref(filled);
    }

    json_t *pad = content_of(hs_json_field(settings, "pad_token"));

    if (!pad)
        pad = json_object_get(json_object_get(root, "padding"), "pad_token");
    if (!pad)
        pad = json_object_get(json_object_get(root, "role_to_token"), "pad_token");
    put(builder, root, "pad_token", pad ? json_incref(pad) : json_null());
    put(builder, root, "split_special_tokens",
        json_boolean(is_set(json_object_get(settings, "split_special_tokens"))));
    json_decref(settings);
    json_decref(parts);
}
