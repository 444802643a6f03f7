#include "daemon/pipelines/text/tokenizer/classes.h"

#include <stdio.h>
#include <string.h>

#include "hotshape/base.h"

/* clang-format off */
#define BERT_TOKENS \
    "'sep_token': '[SEP]', 'cls_token': '[CLS]', 'mask_token': '[MASK]', "
#define ROBERTA_TOKENS \
    "'bos_token': '<s>', 'eos_token': '</s>', 'sep_token': '</s>', 'cls_token': '<s>', 'pad_token': '<pad>', "

#define WORD_PIECE \
    "'model': {'type': 'WordPiece', 'unk_token': '$unk_token', 'max_input_chars_per_word': 100}," \
    "'normalizer': {'type': 'BertNormalizer', 'handle_chinese_chars': '$tokenize_chinese_chars'," \
    "               'strip_accents': '$strip_accents', 'lowercase': '$do_lower_case'}," \
    "'pre_tokenizer': {'type': 'BertPreTokenizer'}," \
    "'decoder': {'type': 'WordPiece'},"
#define BYTE_LEVEL_BPE \
    "'model': {'type': 'BPE'}," \
    "'normalizer': null," \
    "'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': '$add_prefix_space'}," \
    "'decoder': {'type': 'ByteLevel'}"
#define PRECOMPILED \
    "{'if': '$charsmap', 'type': 'Precompiled', 'precompiled_charsmap': '$charsmap'}"
#define METASPACE(prefix) \
    "{'type': 'Metaspace', 'replacement': '▁', 'add_prefix_space': " prefix "}"
#define SENTENCE_PIECE(normalizers, prefix) \
    "'normalizer': {'type': 'Sequence', 'normalizers': [" normalizers PRECOMPILED "]}," \
    "'pre_tokenizer': {'type': 'Sequence'," \
    "                  'pretokenizers': [{'type': 'WhitespaceSplit'}, " METASPACE(prefix) "]}," \
    "'decoder': " METASPACE(prefix) ","

#define BERT_TEMPLATE \
    "'post_processor': {'type': 'BertProcessing', 'cls': ['', '$cls_token'], 'sep': ['', '$sep_token']}"
#define ROBERTA_TEMPLATE(cls, sep, trims, prefix) \
    "'post_processor': {'type': 'RobertaProcessing', 'cls': ['', '" cls "'], 'sep': ['', '" sep "']," \
    "                   'trim_offsets': " trims ", 'add_prefix_space': " prefix "}"

static const hs_tokenizer_class classes[] = {
    {
        .names = " Bert DistilBert Electra ConvBert MobileBert SqueezeBert ",
        .model_types = " bert distilbert electra convbert mobilebert squeezebert ernie megatron-bert nomic_bert ",
        .defaults = "{" BERT_TOKENS "'unk_token': '[UNK]', 'pad_token': '[PAD]'}",
        .parts = "{" WORD_PIECE BERT_TEMPLATE "}",
    },
    {
        .names = " MPNet ",
        .model_types = " mpnet ",
        .defaults = "{" ROBERTA_TOKENS "'unk_token': '[UNK]', 'mask_token': '<mask>', 'mask_lstrips': true}",
        .parts = "{" WORD_PIECE ROBERTA_TEMPLATE("$cls_token", "$sep_token", "true", "false") "}",
    },
    {
        .names = " Roberta Bart Longformer ",
        .model_types = " roberta bart longformer data2vec-text ibert roberta-prelayernorm ",
        .defaults = "{" ROBERTA_TOKENS "'unk_token': '<unk>', 'mask_token': '<mask>', 'add_prefix_space': false}",
        .parts = "{" BYTE_LEVEL_BPE ","
                 ROBERTA_TEMPLATE("$cls_token", "$sep_token", "'$trim_offsets'", "'$add_prefix_space'") "}",
    },
    {
        .names = " GPT2 ",
        .model_types = " gpt2 gpt_neo gptj opt codegen phi starcoder2 ",
        .defaults = "{'bos_token': '<|endoftext|>', 'eos_token': '<|endoftext|>', 'unk_token': '<|endoftext|>',"
                    " 'add_prefix_space': false}",
        .parts = "{" BYTE_LEVEL_BPE "}",
    },
    {
        .names = " XLMRoberta ",
        .model_types = " xlm-roberta xmod gte jina_embeddings_v3 ",
        .defaults = "{" ROBERTA_TOKENS "'unk_token': '<unk>', 'mask_token': '<mask>'}",
        .parts = "{'model': {'type': 'Unigram', 'unk_id': 3}," SENTENCE_PIECE("", "'$add_prefix_space'")
                 ROBERTA_TEMPLATE("$bos_token", "$eos_token", "false", "false") "}",
    },
    {
        .names = " Camembert ",
        .model_types = " camembert ",
        .defaults = "{" ROBERTA_TOKENS "'unk_token': '<unk>', 'mask_token': '<mask>', 'mask_lstrips': true,"
                    " 'additional_special_tokens': ['<s>NOTUSED', '</s>NOTUSED', '<unk>NOTUSED']}",
        .parts = "{'model': {'type': 'Unigram', 'unk_token': '$unk_token'},"
                 SENTENCE_PIECE("", "'$add_prefix_space'")
                 ROBERTA_TEMPLATE("$bos_token", "$eos_token", "false", "false") "}",
    },
    {
        .names = " T5 MT5 ",
        .model_types = " t5 mt5 ",
        .defaults = "{'eos_token': '</s>', 'unk_token': '<unk>', 'pad_token': '<pad>', 'extra_ids': 100}",
        .parts = "{'model': {'type': 'Unigram', 'unk_id': 2}," SENTENCE_PIECE("", "true")
                 "'post_processor': {'type': 'TemplateProcessing',"
                 " 'single': [{'seq': 'A'}, {'ids': ['$eos_token']}],"
                 " 'pair': [{'seq': 'A'}, {'ids': ['$eos_token']}, {'seq': 'B'}, {'ids': ['$eos_token']}]}}",
    },
    {
        .names = " Albert ",
        .model_types = " albert ",
        .defaults = "{" BERT_TOKENS "'bos_token': '[CLS]', 'eos_token': '[SEP]', 'unk_token': '<unk>',"
                    " 'pad_token': '<pad>', 'do_lower_case': true, 'keeps_post_processor': true}",
        .parts = "{'model': {'type': 'Unigram', 'unk_id': 1},"
                 SENTENCE_PIECE("{'type': 'Replace', 'pattern': {'String': '``'}, 'content': '\\u0022'},"
                                "{'type': 'Replace', 'pattern': {'String': '\\u0027\\u0027'},"
                                " 'content': '\\u0022'},"
                                "{'unless': '$keep_accents', 'type': 'NFKD'},"
                                "{'unless': '$keep_accents', 'type': 'StripAccents'},"
                                "{'if': '$do_lower_case', 'type': 'Lowercase'},", "'$add_prefix_space'")
                 BERT_TEMPLATE "}",
    },
    {
        .names = " DebertaV2 ",
        .model_types = " deberta-v2 ",
        .defaults = "{" BERT_TOKENS "'bos_token': '[CLS]', 'eos_token': '[SEP]', 'unk_token': '[UNK]',"
                    " 'pad_token': '[PAD]', 'add_prefix_space': true}",
        .parts = "{'model': {'type': 'Unigram', 'unk_token': '$unk_token'},"
                 "'normalizer': {'type': 'Sequence', 'normalizers': ["
                 " {'if': '$do_lower_case', 'type': 'Lowercase'}," PRECOMPILED ","
                 " {'unless': '$charsmap', 'type': 'Replace', 'pattern': {'Regex': '\\\\s{2,}|[\\n\\r\\t]'},"
                 "  'content': ' '},"
                 " {'unless': '$charsmap', 'type': 'NFC'},"
                 " {'type': 'Strip', 'strip_left': false},"
                 " {'if': '$charsmap', 'type': 'Replace', 'pattern': {'Regex': ' {2,}'}, 'content': ' '}]},"
                 "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': ["
                 " {'if': '$split_by_punct', 'type': 'Punctuation'},"
                 " {'if': '$add_prefix_space', 'type': 'Metaspace', 'replacement': '▁'},"
                 " {'unless': '$add_prefix_space', 'type': 'Metaspace', 'replacement': '▁',"
                 "  'prepend_scheme': 'first'}]},"
                 "'decoder': " METASPACE("true") "," BERT_TEMPLATE "}",
    },
};
/* clang-format on */

const hs_tokenizer_class *hs_tokenizer_class_find(const char *name, const char *model_type)
{
    const char *suffix = name ? strstr(name, "Tokenizer") : NULL;
    char word[64];

    /* transformers does not believe the class that these folders name. */
    if (model_type && strcmp(model_type, "modernbert") == 0)
        return NULL;
    if (suffix)
        snprintf(word, sizeof word, " %.*s ", (int)(suffix - name), name);
    else if (!name && model_type)
        snprintf(word, sizeof word, " %s ", model_type);
    else
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(classes); i++)
        if (strstr(name ? classes[i].names : classes[i].model_types, word))
            return &classes[i];
    return NULL;
}
