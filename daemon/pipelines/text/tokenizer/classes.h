/* classes.h - transformers' tokenizer classes. Such a class takes only the vocabulary from tokenizer.json,
 * and builds the other parts from its own defaults and tokenizer_config.json. */
#ifndef HS_TOKENIZER_CLASSES_H
#define HS_TOKENIZER_CLASSES_H

/* The texts are JSON, with ' in place of ". */
typedef struct hs_tokenizer_class {
    const char *names; /* without "Tokenizer" or "TokenizerFast"; each has a space before and after it */
    const char *model_types; /* of config.json, whose class this is by default; likewise */
    const char
        *defaults; /* of its settings; with "mask_lstrips" and "keeps_post_processor", which only it sets */
    /* The keys of tokenizer.json that it replaces. "$name" stands for a setting, and "$charsmap" for the
     * file's own Precompiled map. An array's member is left out if its "if" is false or null, or its "unless"
     * is not. */
    const char *parts;
} hs_tokenizer_class;

/* Either may be NULL, and the name counts first. Returns NULL if tokenizer.json is to be taken as it is. */
const hs_tokenizer_class *hs_tokenizer_class_find(const char *name, const char *model_type);

#endif
