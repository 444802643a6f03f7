/* text_model.h - what a loaded model needs to take texts: its folder's recipe, its tokenizer, and a way to
 * run tokens.
 *
 * Ownership: the loaded model owns its text model.
 * Threads:   any thread, once it is loaded. */
#ifndef HS_DAEMON_TEXT_MODEL_H
#define HS_DAEMON_TEXT_MODEL_H

#include "daemon/pipelines/text/backend.h"
#include "daemon/pipelines/text/tokenizer/tokenizer.h"

typedef struct hs_text_model {
    hs_text_recipe recipe;
    hs_tokenizer *tokenizer;
    hs_text_backend *backend; /* NULL if texts are refused */
    /* Of an embedding: its width after the stages, and the greatest width on the way there. */
    size_t staged_width, widest;
    char *refusal;
} hs_text_model;

typedef struct hs_text_setup {
    hs_model_folder folder;
    const hs_model_options *options; /* those that the engine loaded the model with */
    const hs_runner *warmer;         /* runs the warm-up; NULL for none */
} hs_text_setup;

/* Sets the loaded model's `text`, and the task in its metadata. A folder with no sign of text gets neither.
 *
 * What is not supported, or not said, does not fail the load: the model serves tensors, and the metadata has
 * the reason for refusing texts. The same goes for a damaged file beside an export, which may be served for
 * its tensors alone. But any fault fails the load if the settings ask for texts. */
hs_status hs_text_model_load(hs_loaded_model *loaded, const hs_text_setup *setup, hs_error *err);
void hs_text_model_free(hs_text_model *model); /* or NULL */
/* Returns the memory that it takes beside the weights that it shares. `model` may be NULL. */
size_t hs_text_model_bytes(const hs_text_model *model);

/* Whether the settings have a key that only a text model can use. */
bool hs_settings_ask_for_texts(const hs_model_settings *settings);

#endif
