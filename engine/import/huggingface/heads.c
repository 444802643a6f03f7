#include "engine/import/huggingface/heads.h"

#include "engine/ops/axes.h"
#include "engine/ops/gather.h"

static const char token_classifier[] = "classifier", span_finder[] = "qa_outputs";

static bool has_module(const hs_hf_encoder *encoder, const char *module)
{
    return hs_hf_find(encoder->checkpoint, module, "weight") != NULL;
}

static const char *classifier_dense(const hs_hf_encoder *encoder)
{
    const hs_hf_classifier *classifier = encoder->config->family->classifier;

    return classifier->is_pooler ? hs_hf_module(encoder, classifier->dense) : classifier->dense;
}

hs_status hs_hf_find_head(const hs_hf_encoder *encoder, hs_hf_head *out, hs_error *err)
{
    const hs_hf_classifier *classifier = encoder->config->family->classifier;

    *out = encoder->config->head;
    if (*out != HS_HF_UNNAMED_HEAD)
        return HS_OK;
    *out = has_module(encoder, classifier->output) && has_module(encoder, classifier_dense(encoder))
               ? HS_HF_SEQUENCE_CLASSIFIER
           : has_module(encoder, token_classifier) ? HS_HF_TOKEN_CLASSIFIER
           : has_module(encoder, span_finder)      ? HS_HF_QUESTION_ANSWERING
                                                   : HS_HF_NO_HEAD;
    /* Token classifiers are often saved with a pooler that they do not use. */
    if (*out == HS_HF_SEQUENCE_CLASSIFIER && classifier->is_pooler)
        return hs_fail(
            err, HS_INVALID,
            "config.json does not say whether the classifier is for texts or for tokens: add "
            "\"architectures\": [\"BertForSequenceClassification\"] or [\"BertForTokenClassification\"]");
    return HS_OK;
}

static hs_value *dense_from_hidden(const hs_hf_encoder *encoder, hs_value *x, const char *module, int64_t out,
                                   hs_unary activation)
{
    return hs_hf_emit_dense(
        encoder, x,
        &(hs_hf_dense){
            .module = module, .in = encoder->config->hidden, .out = out, .activation = activation});
}

static hs_hf_outputs one_output(const hs_hf_encoder *encoder, const char *name, hs_value *value,
                                int64_t width, bool is_per_text)
{
    return (hs_hf_outputs){.count = 1,
                           .names = {name},
                           .values = {hs_hf_emit_cleared(encoder, value)},
                           .is_per_text = is_per_text,
                           .width = width};
}

static hs_hf_outputs classify(const hs_hf_encoder *encoder, hs_value *x, const char *module, bool is_per_text)
{
    const hs_safetensor *weight = hs_hf_find(encoder->checkpoint, module, "weight");
    int64_t labels = encoder->config->labels;

    if (labels == 0)
        labels = weight && weight->shape.rank > 0 ? HS_MAX(weight->shape.dims[0], 1) : 1;
    return one_output(encoder, "logits", dense_from_hidden(encoder, x, module, labels, HS_NO_ACTIVATION),
                      labels, is_per_text);
}

static hs_hf_outputs classify_texts(hs_hf_encoder *encoder)
{
    const hs_hf_classifier *classifier = encoder->config->family->classifier;
    hs_value *x = hs_hf_encode(encoder, true);

    x = dense_from_hidden(encoder, x, classifier_dense(encoder), encoder->config->hidden,
                          classifier->activation);
    return classify(encoder, x, classifier->output, true);
}

static hs_hf_outputs find_spans(hs_hf_encoder *encoder)
{
    hs_builder *b = encoder->b;
    hs_hf_outputs outputs = {.count = 2, .names = {"start_logits", "end_logits"}};
    hs_value *x = hs_hf_encode(encoder, false);

    x = hs_hf_emit_cleared(encoder,
                           dense_from_hidden(encoder, x, span_finder, outputs.count, HS_NO_ACTIVATION));
    for (int i = 0; i < outputs.count; i++)
        outputs.values[i] = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){-1}, x, hs_emit_scalar(b, HS_I64, i));
    return outputs;
}

static hs_hf_outputs predict_tokens(hs_hf_encoder *encoder)
{
    const hs_hf_config *config = encoder->config;
    const hs_hf_lm_head *head = config->family->lm_head;
    const bool is_tied = config->ties_embeddings && !has_module(encoder, head->decoder);
    const hs_hf_dense decoder = {
        .module = head->decoder,
        .weight_module = is_tied ? hs_hf_module(encoder, "embeddings.word_embeddings") : NULL,
        .bias_module = hs_hf_find(encoder->checkpoint, head->decoder, "bias") ? NULL : head->bias,
        .in = config->hidden,
        .out = config->vocabulary};
    hs_value *x = hs_hf_encode(encoder, false);

    x = dense_from_hidden(encoder, x, head->dense, config->hidden,
                          head->activation ? head->activation : config->activation);
    x = hs_hf_emit_dense(encoder, hs_hf_emit_norm(encoder, x, head->norm), &decoder);
    return one_output(encoder, "logits", x, config->vocabulary, false);
}

hs_hf_outputs hs_hf_emit_outputs(hs_hf_encoder *encoder, hs_hf_head head, bool first_only)
{
    switch (head) {
    case HS_HF_SEQUENCE_CLASSIFIER:
        return classify_texts(encoder);
    case HS_HF_TOKEN_CLASSIFIER:
        return classify(encoder, hs_hf_encode(encoder, false), token_classifier, false);
    case HS_HF_QUESTION_ANSWERING:
        return find_spans(encoder);
    case HS_HF_MASKED_LM:
        return predict_tokens(encoder);
    default:
        return one_output(encoder, first_only ? "first_hidden_state" : "last_hidden_state",
                          hs_hf_encode(encoder, first_only), encoder->config->hidden, first_only);
    }
}
