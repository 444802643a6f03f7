/* prepare.c - checks a request about texts against its model, and turns its inputs into tokens. */
#include <stdlib.h>

#include "daemon/pipelines/text/work.h"

struct preparation {
    hs_text_work *work;
    const hs_loaded_model *loaded;
    hs_utf8 prompt;
    hs_encode_options options;
    hs_encoding encoding;
    hs_buffer prompted; /* the prompt and the present text */
    hs_error *err;
};

static hs_status allocate(const struct preparation *p, size_t count, size_t size, void *out_pointer)
{
    void *block = hs_text_request_allocate(p->work->request, count, size);

    memcpy(out_pointer, &block, sizeof block);
    return block ? HS_OK : hs_out_of_memory(p->err);
}

size_t hs_text_bytes_to_read(const hs_loaded_model *loaded, const hs_text_request *request)
{
    const char *prompt = "";
    size_t bytes = 0;

    if (loaded->metadata.task.kind)
        hs_text_recipe_prompt(&loaded->text->recipe, request->prompt_name, &prompt, &(hs_error){0});
    for (const hs_text_input *input = request->inputs; input < request->inputs + request->count; input++)
        bytes += input->text.length + input->pair.length + input->id_count;
    return bytes + request->count * strlen(prompt);
}

/* Checking */

static bool suits(hs_text_action action, hs_model_task task)
{
    static const hs_model_task needs[] = {[HS_TEXT_EMBED] = HS_FEATURE_EXTRACTION,
                                          [HS_TEXT_RANK] = HS_TEXT_RANKING,
                                          [HS_TEXT_CLASSIFY] = HS_TEXT_CLASSIFICATION,
                                          [HS_TEXT_TAG] = HS_TOKEN_CLASSIFICATION};

    return action == HS_TEXT_TOKENIZE || needs[action] == task ||
           (action == HS_TEXT_CLASSIFY && task == HS_TEXT_RANKING);
}

static hs_status check_request(const hs_loaded_model *loaded, const hs_config *config,
                               const hs_text_request *request, hs_error *err)
{
    const hs_task_metadata *task = &loaded->metadata.task;

    if (task->kind == HS_NO_TASK)
        return hs_fail(err, HS_INVALID, "the model takes no texts%s%s", task->refusal ? ": " : "",
                       task->refusal ? task->refusal : "");
    if (!suits(request->action, task->kind))
        return hs_fail(err, HS_INVALID, "the model's task is \"%s\"", hs_model_task_names[task->kind]);
    if (request->action == HS_TEXT_EMBED && request->dimensions > task->dimensions)
        return hs_fail(err, HS_INVALID, "\"dimensions\" is %zu, but the model's vectors have only %zu",
                       request->dimensions, task->dimensions);
    /* A query is read again for each passage, so a small body could ask for far more work than a large one.
     */
    if (hs_text_bytes_to_read(loaded, request) > config->max_inflated_bytes)
        return hs_fail(err, HS_TOO_LARGE,
                       "the texts come to more than %zu bytes (the server's max_inflated_bytes), counting a "
                       "query or a prompt once for each input",
                       config->max_inflated_bytes);
    return HS_OK;
}

/* Ids */

static hs_status take_ids(const struct preparation *p, const hs_text_input *input, hs_token_sequence *out)
{
    const hs_text_model *model = p->work->model;
    const hs_text_request *request = p->work->request;
    const size_t vocabulary = model->recipe.vocabulary ? model->recipe.vocabulary
                                                       : hs_tokenizer_describe(model->tokenizer)->id_limit;

    if (!p->loaded->settings.accept_token_ids)
        return hs_fail(
            p->err, HS_INVALID,
            "token ids are refused, since they are usually another tokenizer's; send text. With "
            "LangChain's OpenAIEmbeddings, pass check_embedding_ctx_length=False. If the ids are this "
            "model's own, set \"accept_token_ids\" in its settings");
    if (request->action == HS_TEXT_TAG || request->action == HS_TEXT_TOKENIZE || request->prompt_name)
        return hs_fail(p->err, HS_INVALID, "this request needs text, not token ids");
    if (input->id_count > p->options.max_tokens)
        return hs_fail(p->err, HS_INVALID, "it has %zu token ids, over the limit of %zu; ids are never cut",
                       input->id_count, p->options.max_tokens);
    for (size_t i = 0; i < input->id_count; i++)
        if ((size_t)input->ids[i] >= vocabulary)
            return hs_fail(p->err, HS_INVALID, "token id %d is past the model's vocabulary of %zu",
                           input->ids[i], vocabulary);
    out->ids = input->ids;
    out->length = input->id_count;
    return HS_OK;
}

/* Texts */

/* Gives the text that the offsets count in. */
static hs_status encode(struct preparation *p, const hs_text_input *input, hs_utf8 *out_text)
{
    *out_text = input->text;
    if (p->prompt.length > 0) {
        p->prompted.length = 0;
        hs_buffer_append(&p->prompted, p->prompt.bytes, p->prompt.length);
        hs_buffer_append(&p->prompted, input->text.bytes, input->text.length);
        if (p->prompted.failed)
            return hs_out_of_memory(p->err);
        *out_text = (hs_utf8){p->prompted.data, p->prompted.length};
    }
    return hs_tokenizer_encode(p->work->model->tokenizer, *out_text, input->pair, &p->options, &p->encoding,
                               p->err);
}

static hs_status take_text(struct preparation *p, const hs_text_input *input, hs_token_sequence *out)
{
    hs_text_work *work = p->work;
    const hs_encoding *encoding = &p->encoding;
    bool has_types = false;
    int32_t *ids;
    hs_utf8 text;

    if (input->pair.bytes && work->request->action == HS_TEXT_TAG)
        return hs_fail(p->err, HS_INVALID, "token classification takes one text, not a pair");
    HS_TRY(encode(p, input, &text));
    if (encoding->was_cut && work->request->cut == HS_CUT_NEVER)
        return hs_fail(p->err, HS_INVALID, "it has more than %zu tokens, and the request forbids truncation",
                       p->options.max_tokens);
    if (encoding->count == 0)
        return hs_fail(p->err, HS_INVALID, "it has no tokens");
    for (size_t i = 0; !work->model->recipe.omits_types && i < encoding->count; i++)
        has_types |= encoding->tokens[i].type_id != 0;
    HS_TRY(allocate(p, encoding->count, (1 + has_types) * sizeof *ids, &ids));
    for (size_t i = 0; i < encoding->count; i++) {
        ids[i] = encoding->tokens[i].id;
        if (has_types)
            ids[encoding->count + i] = encoding->tokens[i].type_id;
    }
    out->ids = ids;
    out->types = has_types ? ids + encoding->count : NULL;
    out->length = encoding->count;
    work->cut_count += encoding->was_cut;
    if (!work->tokens)
        return HS_OK;
    HS_TRY(allocate(p, encoding->count, sizeof(hs_token), &work->tokens[out->index]));
    memcpy(work->tokens[out->index], encoding->tokens, encoding->count * sizeof(hs_token));
    return HS_OK;
}

static hs_status list_tokens(struct preparation *p, const hs_text_input *input)
{
    hs_text_work *work = p->work;
    char *copy;
    hs_utf8 text;

    /* The room for special tokens keeps the tokenizer from refusing the limit itself. */
    p->options.max_tokens = HS_MAX_LISTED_TOKENS - work->token_count + HS_PACK_TOKENS;
    HS_TRY(encode(p, input, &text));
    work->token_count += p->encoding.count;
    if (work->token_count > HS_MAX_LISTED_TOKENS)
        return hs_fail(p->err, HS_TOO_LARGE, "it takes the request past %d tokens", HS_MAX_LISTED_TOKENS);
    if (p->prompt.length > 0) {
        HS_TRY(allocate(p, text.length, 1, &copy));
        text.bytes = memcpy(copy, text.bytes, text.length);
    }
    for (const hs_token *token = p->encoding.tokens; token < p->encoding.tokens + p->encoding.count;
         token++) {
        const char *source = token->is_second ? input->pair.bytes : text.bytes;
        const hs_text_token listed = {
            .id = token->id,
            .is_special = token->is_special,
            .text = token->is_special ? hs_tokenizer_token_text(work->model->tokenizer, token->id)
                                      : (hs_utf8){source + token->start, token->end - token->start},
            .start = token->start,
            .end = token->end};

        hs_buffer_append(&work->items, &listed, sizeof listed);
    }
    return work->items.failed ? hs_out_of_memory(p->err) : HS_OK;
}

/* As the library counts them: by encoding the prompt alone, and leaving out a special token at its end. */
static hs_status count_prompt_tokens(struct preparation *p)
{
    const hs_tokenizer *tokenizer = p->work->model->tokenizer;
    const hs_encoding *encoding = &p->encoding;

    if (p->prompt.length == 0 || !p->work->model->recipe.pooling.excludes_prompt)
        return HS_OK;
    HS_TRY(hs_tokenizer_encode(tokenizer, p->prompt, (hs_utf8){0}, &p->options, &p->encoding, p->err));

    const hs_token *last = encoding->count > 0 ? &encoding->tokens[encoding->count - 1] : NULL;

    p->work->prompt_tokens =
        encoding->count - (last && (last->is_special || hs_tokenizer_is_special(tokenizer, last->id)));
    return HS_OK;
}

/* The whole request */

static hs_status take_input(struct preparation *p, size_t index)
{
    hs_text_work *work = p->work;
    const hs_text_input *input = &work->request->inputs[index];
    hs_token_sequence sequence = {.work = work, .index = index};

    if (p->options.cancel && *p->options.cancel)
        return hs_fail(p->err, HS_CANCELLED, "the request was cancelled");
    if (!input->ids && work->request->action == HS_TEXT_TOKENIZE)
        return list_tokens(p, input);
    HS_TRY(input->ids ? take_ids(p, input, &sequence) : take_text(p, input, &sequence));
    work->sequences[work->sequence_count++] = sequence;
    work->token_count += sequence.length;
    return HS_OK;
}

static int longest_first(const void *a, const void *b)
{
    const hs_token_sequence *first = a, *second = b;

    if (first->length != second->length)
        return first->length < second->length ? 1 : -1;
    return (first->index > second->index) - (first->index < second->index);
}

static hs_status take_inputs(struct preparation *p)
{
    hs_text_work *work = p->work;
    const hs_text_request *request = work->request;
    const hs_task_metadata *task = &p->loaded->metadata.task;
    const bool tags = request->action == HS_TEXT_TAG;

    HS_TRY(allocate(p, request->count, sizeof *work->sequences, &work->sequences));
    if (tags || request->action == HS_TEXT_TOKENIZE)
        HS_TRY(allocate(p, request->count + 1, sizeof *work->starts, &work->starts));
    if (tags)
        HS_TRY(allocate(p, request->count, sizeof(hs_token *), &work->tokens));
    HS_TRY(count_prompt_tokens(p));
    for (size_t i = 0; i <= request->count; i++) {
        if (work->starts)
            work->starts[i] = work->token_count;
        if (i < request->count && take_input(p, i) != HS_OK)
            return hs_text_blame(request, i, p->err);
    }
    if (work->sequence_count == 0)
        return HS_OK;
    qsort(work->sequences, work->sequence_count, sizeof *work->sequences, longest_first);
    work->width = request->action != HS_TEXT_EMBED ? task->label_count
                  : request->dimensions            ? request->dimensions
                                                   : task->dimensions;
    return allocate(p, tags ? work->token_count : request->count, work->width * sizeof(float), &work->values);
}

hs_status hs_text_prepare(hs_text_work *work, const hs_loaded_model *loaded, const hs_config *config,
                          hs_text_request *request, const atomic_bool *cancel, hs_error *err)
{
    const char *prompt = "";

    HS_TRY(check_request(loaded, config, request, err));

    const hs_text_recipe *recipe = &loaded->text->recipe;

    /* An entity's offsets are those of the client's own text. */
    if (request->action != HS_TEXT_TAG)
        HS_TRY(hs_text_recipe_prompt(recipe, request->prompt_name, &prompt, err));
    *work = (hs_text_work){.model = loaded->text, .request = request, .items.is_budgeted = true};

    struct preparation p = {
        .work = work,
        .loaded = loaded,
        .prompt = {prompt, strlen(prompt)},
        .options = {.max_tokens =
                        HS_MIN(recipe->max_tokens, request->max_tokens ? request->max_tokens : SIZE_MAX),
                    .max_second_tokens = request->max_pair_tokens,
                    .cuts_left =
                        request->cut == HS_CUT_LEFT || (request->cut == HS_CUT_AS_MODEL && recipe->cuts_left),
                    .omits_special_tokens =
                        request->action == HS_TEXT_TOKENIZE && request->omits_special_tokens,
                    .cancel = cancel},
        .prompted.is_budgeted = true,
        .err = err,
    };
    const hs_status status = take_inputs(&p);

    hs_encoding_free(&p.encoding);
    hs_buffer_free(&p.prompted);
    return status;
}
