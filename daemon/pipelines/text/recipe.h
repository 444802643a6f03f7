/* recipe.h - what a Hugging Face folder says about its use: the task, the longest text, the prompts, and how
 * the model's output becomes an answer. The model's settings override it.
 *
 * Both of sentence-transformers' layouts are read, and so are the folders of transformers' classifiers.
 *
 * Ownership: a recipe starts as {0}, and needs hs_text_recipe_free even if reading it fails.
 * Threads:   any thread, once it is read. */
#ifndef HS_DAEMON_TEXT_RECIPE_H
#define HS_DAEMON_TEXT_RECIPE_H

#include "api/text_request.h"
#include "daemon/config/model_settings.h"
#include "daemon/pipelines/text/pooling.h"
#include "daemon/pipelines/text/stages.h"

typedef struct hs_text_recipe {
    hs_model_task task;      /* feature extraction if nothing says, and then there is no pooling either */
    const char *transformer; /* the subfolder that has config.json and the tokenizer; usually "" */

    size_t max_tokens;     /* special tokens included; 0 if nothing says */
    size_t positions;      /* the longest text that the model's positions hold; 0 if nothing says */
    size_t first_position; /* RoBERTa and its kin do not count from 0 */
    size_t vocabulary;     /* the rows of the model's table of tokens; 0 if nothing says */
    bool lowercases, cuts_left;
    bool omits_types;           /* the model gets type 0 for the second text of a pair too */
    json_t *prompts;            /* an object of strings, or NULL */
    const char *default_prompt; /* its text, or NULL */

    hs_text_pooling pooling;
    hs_text_stages stages;
    size_t kept_dimensions; /* the library cuts every vector to this, after its last stage; or 0 */

    /* The first is what CrossEncoder applies, and the second what transformers' pipeline does. */
    hs_score_function rank_function, classify_function;
    const char **labels;
    size_t label_count;

    json_t *files; /* holds all that the strings point into */
} hs_text_recipe;

hs_status hs_text_recipe_read(hs_text_recipe *recipe, const hs_model_folder *folder,
                              const hs_model_settings *settings, hs_error *err);
/* Gives the text of the prompt with this name, or of the default one for NULL. It may be "". */
hs_status hs_text_recipe_prompt(const hs_text_recipe *recipe, const char *name, const char **out,
                                hs_error *err);
void hs_text_recipe_free(hs_text_recipe *recipe);

#endif
