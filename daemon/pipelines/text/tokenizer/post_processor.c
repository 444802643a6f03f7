#include "daemon/pipelines/text/tokenizer/post_processor.h"

typedef struct reader {
    hs_tokenizer_builder *builder;
    const hs_added_tokens *added;
    const hs_token_model *model;
    hs_post_processor *out;
} reader;

static void add_item(reader *r, hs_token_template *template, int32_t id, size_t type_id)
{
    for (size_t i = 0; i < template->count && id < 0; i++)
        if (template->items[i].id == id)
            hs_part_fail(r->builder, HS_UNSUPPORTED, "a template that repeats a text is not supported");
    if (id == HS_TEMPLATE_SECOND && template == &r->out->templates[0])
        hs_part_fail(r->builder, HS_INVALID, "the template for one text names a second");
    if (template->count == HS_MAX_TEMPLATE_ITEMS)
        hs_part_fail(r->builder, HS_TOO_LARGE, "a template has more than %d tokens", HS_MAX_TEMPLATE_ITEMS);
    if (r->builder->status != HS_OK)
        return;
    template->items[template->count++] = (struct hs_template_item){.id = id, .type_id = (uint8_t)type_id};
    if (id >= 0) {
        template->special_count++;
        r->out->id_limit = HS_MAX(r->out->id_limit, (size_t)id + 1);
    }
}

/* The token is given by its id, or by its text. */
static int32_t read_id(reader *r, const json_t *value)
{
    int64_t id = -1;

    if (json_is_string(value))
        id = hs_added_tokens_find(r->added, r->model,
                                  (hs_utf8){json_string_value(value), json_string_length(value)});
    else if (!hs_json_read_size(value, &id))
        id = -1;
    if (id >= 0 && id <= HS_MAX_TOKEN_ID)
        return (int32_t)id;
    hs_part_fail(r->builder, HS_INVALID, "a special token of the post-processor has no valid id");
    return 0;
}

/* Version 1.0 wraps each item and lists its ids elsewhere. Version 2.0 does neither. */
static void read_template(reader *r, const json_t *part, const char *key, hs_token_template *template)
{
    static const char *const texts[] = {"A", "B", NULL};
    const json_t *items = hs_part_array(r->builder, part, key);

    for (size_t i = 0; i < json_array_size(items) && r->builder->status == HS_OK; i++) {
        const json_t *item = json_array_get(items, i);
        const json_t *text = json_object_get(item, "Sequence"),
                     *special = json_object_get(item, "SpecialToken");
        const size_t type_id = hs_part_number(r->builder,
                                              text      ? text
                                              : special ? special
                                                        : item,
                                              "type_id", 0, UINT8_MAX);

        if (text || json_object_get(item, "seq")) {
            const bool is_second = hs_part_choice(r->builder, text ? text : item, text ? "id" : "seq", texts);

            add_item(r, template, is_second ? HS_TEMPLATE_SECOND : HS_TEMPLATE_FIRST, type_id);
            continue;
        }
        if (special) {
            const char *name = hs_part_text(r->builder, special, "id", NULL).bytes;

            item = json_object_get(json_object_get(part, "special_tokens"), name);
            if (!item)
                hs_part_fail(r->builder, HS_INVALID, "the template's \"%s\" is not among its special tokens",
                             name);
        }

        const json_t *ids = hs_part_array(r->builder, item, "ids");

        for (size_t j = 0; j < json_array_size(ids); j++)
            add_item(r, template, read_id(r, json_array_get(ids, j)), type_id);
    }
}

static void read_cls_and_sep(reader *r, const json_t *part, bool is_roberta)
{
    const int32_t cls = read_id(r, json_array_get(json_object_get(part, "cls"), 1));
    const int32_t sep = read_id(r, json_array_get(json_object_get(part, "sep"), 1));
    hs_token_template *pair = &r->out->templates[1];

    for (size_t i = 0; i < HS_COUNT_OF(r->out->templates); i++) {
        add_item(r, &r->out->templates[i], cls, 0);
        add_item(r, &r->out->templates[i], HS_TEMPLATE_FIRST, 0);
        add_item(r, &r->out->templates[i], sep, 0);
    }
    if (is_roberta)
        add_item(r, pair, sep, 0);
    add_item(r, pair, HS_TEMPLATE_SECOND, !is_roberta);
    add_item(r, pair, sep, !is_roberta);
}

static void read_trim(reader *r, const json_t *part)
{
    if (!hs_part_flag(r->builder, part, "trim_offsets", true))
        return;
    if (r->out->trim_count == HS_MAX_TRIMS)
        hs_part_fail(r->builder, HS_TOO_LARGE, "more than %d post-processors trim offsets", HS_MAX_TRIMS);
    else
        r->out->keeps_prefix_space[r->out->trim_count++] =
            hs_part_flag(r->builder, part, "add_prefix_space", true);
}

static void read_processor(hs_tokenizer_builder *builder, const char *type, const json_t *part, void *context)
{
    reader *r = context;

    if (hs_part_is(part, "ByteLevel")) {
        read_trim(r, part);
    } else if (r->out->templates[0].count + r->out->templates[1].count > 0) {
        hs_part_fail(builder, HS_UNSUPPORTED, "the post-processor \"%s\" is not supported after a template",
                     type);
    } else if (hs_part_is(part, "TemplateProcessing")) {
        read_template(r, part, "single", &r->out->templates[0]);
        read_template(r, part, "pair", &r->out->templates[1]);
    } else if (hs_part_is(part, "BertProcessing")) {
        read_cls_and_sep(r, part, false);
    } else if (hs_part_is(part, "RobertaProcessing")) {
        read_cls_and_sep(r, part, true);
        read_trim(r, part);
    } else {
        hs_part_refuse(builder, "post-processor", type);
    }
}

void hs_post_processor_read(hs_tokenizer_builder *builder, const json_t *part, const hs_added_tokens *added,
                            const hs_token_model *model, hs_post_processor *out)
{
    reader r = {.builder = builder, .added = added, .model = model, .out = out};

    hs_part_read_all(builder, part, "processors", read_processor, &r);
    if (out->templates[0].count == 0)
        add_item(&r, &out->templates[0], HS_TEMPLATE_FIRST, 0);
    if (out->templates[1].count == 0) {
        add_item(&r, &out->templates[1], HS_TEMPLATE_FIRST, 0);
        add_item(&r, &out->templates[1], HS_TEMPLATE_SECOND, 1);
    }
}

/* The library's Python interface counts in characters here, and this does the same. */
static void trim(const char *text, const hs_raw_token *raw, bool keeps_one_space, hs_token *token)
{
    size_t start = token->start, end = token->end, trimmed = 0;

    for (size_t i = keeps_one_space && raw->leading_spaces == 1; i < raw->leading_spaces && start < end; i++)
        start += hs_char_size(text[start]);
    for (; trimmed < raw->trailing_spaces && end > 0; trimmed++)
        end = hs_char_start(text, end - 1);
    token->start = (uint32_t)start;
    if (trimmed == raw->trailing_spaces)
        token->end = (uint32_t)HS_MAX(start, end);
}

size_t hs_post_process(const hs_post_processor *processor, const hs_token_span spans[2], bool is_pair,
                       bool adds_special_tokens, hs_token *out)
{
    const hs_token_template *template = &processor->templates[is_pair];
    size_t count = 0;

    for (const struct hs_template_item *item = template->items; item < template->items + template->count;
         item++) {
        const bool is_second = item->id == HS_TEMPLATE_SECOND;
        const hs_token_span *span = &spans[is_second];

        if (item->id >= 0 && adds_special_tokens)
            out[count++] =
                (hs_token){.id = item->id, .word = -1, .type_id = item->type_id, .is_special = true};
        for (size_t i = 0; item->id < 0 && i < span->count; i++) {
            const hs_raw_token *raw = &span->tokens[i];
            hs_token *token = &out[count++];

            *token = (hs_token){.id = raw->id,
                                .start = raw->start,
                                .end = raw->end,
                                .word = raw->word,
                                .type_id = item->type_id,
                                .is_second = is_second};
            for (size_t j = 0; j < processor->trim_count; j++)
                trim(span->text.bytes, raw, processor->keeps_prefix_space[j] && (i == 0 || token->start == 0),
                     token);
        }
    }
    return count;
}
