#include "daemon/repository/folders.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "daemon/config/settings_file.h"
#include "daemon/repository/source.h"

/* What Hugging Face and Triton keep in a model's folder. */
static const char *const companions[] = {"config.json", "tokenizer.json", "preprocessor_config.json",
                                         "config.pbtxt"};

struct survey {
    bool has_model;     /* as hs_folder_has_model says */
    bool has_file;      /* model.EXT */
    bool has_subfolder; /* a version, or onnx/ */
    bool has_companion, picks_file;
    size_t variants; /* files named after the model or the folder, as model_int8.onnx is */
    size_t strangers;
    bool is_checkpoint;     /* as hs_is_checkpoint_folder says */
    bool holds_checkpoints; /* some subfolder is one */
};

bool hs_folder_has_model(const hs_config *config, const char *name, const char *folder)
{
    return hs_is_model_folder(folder) || json_object_get(json_object_get(config->models, name), "file");
}

bool hs_is_visible_entry(const char *name)
{
    return name[0] != '.' && strcmp(name, "lost+found") != 0;
}

/* Looking */

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void count_entry(const hs_config *config, const char *folder, const char *name, const char *entry,
                        struct survey *survey)
{
    const hs_path path = hs_path_of("%s/%s", folder, entry);
    const size_t stem = hs_model_stem_length(entry);
    const bool is_usual = entry[stem] && stem == strlen("model") && starts_with(entry, "model");

    /* Beside a model of another format, a package is that model's export for phones. */
    if (survey->has_model && hs_is_named_as_package(entry) &&
        !hs_is_folder(hs_path_of("%s/model.mlpackage", folder).text))
        return;
    if (hs_is_plain_folder(path.text)) {
        if (!hs_folder_has_model(config, entry, path.text)) {
            survey->holds_checkpoints = survey->holds_checkpoints || hs_is_checkpoint_folder(path.text);
            return;
        }
        if (is_usual || strcmp(entry, "onnx") == 0 ||
            (*entry != '0' && hs_parse_decimal(entry, &(int64_t){0})))
            survey->has_subfolder = true;
        else
            survey->strangers++;
    } else if (is_usual) {
        survey->has_file = true;
    } else if (entry[stem] && (starts_with(entry, "model") || starts_with(entry, name))) {
        survey->variants++;
    } else if (entry[stem]) {
        survey->strangers++;
    } else {
        survey->has_companion |=
            hs_names_have(HS_NAMES("file", companions, HS_COUNT_OF(companions)), entry, &(int){0});
    }
}

/* The load will report what is wrong with the settings. */
static hs_status read_choice_of_file(const char *folder, struct survey *survey, hs_error *err)
{
    const hs_path path = hs_path_of("%s/model.json", folder);
    json_t *settings = NULL;

    if (hs_check_regular_file(path.text, err) == HS_OK &&
        hs_settings_parse_file(path.text, &settings, err) == HS_NO_MEMORY)
        return HS_NO_MEMORY;
    survey->picks_file = json_object_get(settings, "file") != NULL;
    json_decref(settings);
    return HS_OK;
}

/* So that a poll does not go through a large repository twice. */
static bool is_settled(const struct survey *survey)
{
    return !survey->has_model && survey->variants + survey->strangers > 0;
}

static hs_status take_survey(const hs_config *config, const char *folder, const char *name,
                             struct survey *out, hs_error *err)
{
    *out = (struct survey){.has_model = hs_folder_has_model(config, name, folder),
                           .is_checkpoint = hs_is_checkpoint_folder(folder)};

    DIR *listing = opendir(folder);

    /* A model's files can be read from a folder that may not be listed. */
    if (!listing && errno != EACCES)
        return errno == ENOMEM ? hs_out_of_memory(err) : hs_fail(err, HS_IO, "%s: %m", folder);
    for (const struct dirent *entry; listing && !is_settled(out) && (entry = readdir(listing));)
        if (hs_is_visible_entry(entry->d_name))
            count_entry(config, folder, name, entry->d_name, out);
    if (listing)
        closedir(listing);
    return read_choice_of_file(folder, out, err);
}

/* Weighing */

static hs_folder_kind weigh(const hs_config *config, const char *folder, const char *name,
                            const struct survey *survey, bool was_empty)
{
    const bool is_called_so =
        fnmatch("*models", name, FNM_CASEFOLD) == 0 || fnmatch("*repository", name, FNM_CASEFOLD) == 0;
    const bool has_others = survey->variants + survey->strangers > 0;

    if (!survey->has_model && survey->is_checkpoint && !has_others)
        return HS_MODEL_FOLDER;
    if (!survey->has_model)
        return has_others || survey->holds_checkpoints || is_called_so ? HS_REPOSITORY : HS_EMPTY_FOLDER;
    if (survey->picks_file || json_object_get(config->models, name))
        return HS_MODEL_FOLDER;
    /* These are there to be filled, perhaps with model.onnx alone. */
    if (strcmp(folder, HS_PACKAGED_REPOSITORY) == 0 || (is_called_so && !config->require_models))
        return has_others || !survey->has_subfolder ? HS_REPOSITORY : HS_MODEL_FOLDER;
    if (survey->has_subfolder)
        return HS_MODEL_FOLDER;
    if (survey->has_file && has_others && hs_count_model_files(hs_path_of("%s/model", folder).text) == 0)
        return HS_REPOSITORY;
    if (is_called_so)
        return has_others && !survey->has_companion ? HS_REPOSITORY : HS_MODEL_FOLDER;
    return survey->has_file && (was_empty || (survey->strangers > 0 && !survey->has_companion))
               ? HS_AMBIGUOUS_REPOSITORY
               : HS_MODEL_FOLDER;
}

hs_status hs_folder_judge(hs_folder_verdicts *verdicts, const hs_config *config, const char *folder,
                          hs_folder_verdict *out, hs_error *err)
{
    const hs_path name = hs_folder_name(folder);
    struct survey survey;
    bool has_memory = true;

    HS_TRY(take_survey(config, folder, name.text, &survey, err));
    out->after_restart = weigh(config, folder, name.text, &survey, false);

    pthread_mutex_lock(&verdicts->lock);
    if (!verdicts->kinds)
        verdicts->kinds = json_object();
    out->kind = (hs_folder_kind)json_integer_value(json_object_get(verdicts->kinds, folder));
    if (out->kind <= HS_EMPTY_FOLDER) {
        out->kind = out->kind == HS_EMPTY_FOLDER ? weigh(config, folder, name.text, &survey, true)
                                                 : out->after_restart;
        has_memory = json_object_set_new_nocheck(verdicts->kinds, folder, json_integer(out->kind)) == 0;
    }
    pthread_mutex_unlock(&verdicts->lock);
    return has_memory ? HS_OK : hs_out_of_memory(err);
}

void hs_folder_verdicts_free(hs_folder_verdicts *verdicts)
{
    json_decref(verdicts->kinds);
    verdicts->kinds = NULL;
}
