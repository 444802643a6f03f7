#include "daemon/pipelines/text/tokenizer/parts.h"

static void read_parts(hs_tokenizer_builder *builder, const hs_tokenizer_files *files, bool lowercases,
                       hs_tokenizer *tokenizer)
{
    static const char *const versions[] = {"1.0", "2.0", NULL};
    const json_t *root = files->root;
    const hs_post_processor *post_processor = &tokenizer->post_processor;
    const hs_token_model *model = &tokenizer->model;

    hs_part_choice(builder, root, "version", versions);
    hs_normalizer_read(builder, hs_json_field(root, "normalizer"), lowercases, &tokenizer->normalizer);
    hs_pre_tokenizer_read(builder, root, &tokenizer->pre_tokenizer);
    hs_token_decoder_read(builder, hs_json_field(root, "decoder"), &tokenizer->decoder);
    hs_token_model_read(builder, files, &tokenizer->model);
    hs_added_tokens_read(builder, root, model, &tokenizer->normalizer, &tokenizer->added);
    hs_post_processor_read(builder, hs_json_field(root, "post_processor"), &tokenizer->added, model,
                           &tokenizer->post_processor);

    const hs_utf8 pad = hs_part_text(builder, root, "pad_token", "");

    if (builder->status != HS_OK)
        return;
    tokenizer->info = (hs_tokenizer_info){
        .id_limit = HS_MAX(HS_MAX(model->vocabulary.id_limit, post_processor->id_limit),
                           hs_added_tokens_id_limit(&tokenizer->added)),
        .pad_id = pad.length > 0 ? hs_added_tokens_find(&tokenizer->added, model, pad) : -1,
        .unk_id = model->unk_id,
        .special_count = {post_processor->templates[0].special_count,
                          post_processor->templates[1].special_count},
        .has_subword_prefix = model->prefix.length > 0,
        .bytes = builder->memory->bytes,
    };
}

hs_status hs_tokenizer_load(const char *folder, const hs_tokenizer_options *options, hs_tokenizer **out,
                            hs_error *err)
{
    hs_tokenizer_files files = {0};
    hs_tokenizer_memory memory = {0};
    hs_tokenizer_builder builder = {
        .memory = &memory, .status = hs_tokenizer_files_read(folder, options, &files, err), .err = err};
    hs_tokenizer *tokenizer = hs_part_allocate(&builder, 1, sizeof *tokenizer);

    if (tokenizer)
        hs_tokenizer_files_apply_settings(&builder, &files);
    if (tokenizer && builder.status == HS_OK) {
        read_parts(&builder, &files, options->lowercases, tokenizer);
        if (builder.status != HS_OK)
            hs_error_prefix(err, "%s", files.name);
        tokenizer->memory = memory;
    }
    hs_tokenizer_files_free(&files);
    *out = builder.status == HS_OK ? tokenizer : NULL;
    if (!*out)
        hs_tokenizer_memory_free(&memory);
    return builder.status;
}

void hs_tokenizer_free(hs_tokenizer *tokenizer)
{
    hs_tokenizer_memory memory = tokenizer ? tokenizer->memory : (hs_tokenizer_memory){0};

    hs_tokenizer_memory_free(&memory);
}

const hs_tokenizer_info *hs_tokenizer_describe(const hs_tokenizer *tokenizer)
{
    return &tokenizer->info;
}

hs_utf8 hs_tokenizer_token_text(const hs_tokenizer *tokenizer, int32_t id)
{
    bool is_special;
    const hs_utf8 added = hs_added_tokens_spelling(&tokenizer->added, id, &is_special);

    return added.bytes ? added : hs_vocabulary_spelling(&tokenizer->model.vocabulary, id);
}

bool hs_tokenizer_is_special(const hs_tokenizer *tokenizer, int32_t id)
{
    bool is_special;

    hs_added_tokens_spelling(&tokenizer->added, id, &is_special);
    return is_special;
}

hs_status hs_tokenizer_join(const hs_tokenizer *tokenizer, const hs_utf8 *tokens, size_t count,
                            hs_buffer *out, hs_error *err)
{
    return hs_token_decoder_join(&tokenizer->decoder, tokens, count, out, err);
}
