#include "pull/plan.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/system/files.h"
#include "hotshape/huggingface.h"
#include "hotshape/onnx.h"

#define WEIGHTS "model.safetensors"
#define SHARD_INDEX WEIGHTS ".index.json"
#define PICKLES "@(*.pt|*.pth|*.ckpt|*.pkl|*.pickle|*.joblib|*pytorch_model*.bin)"
#define GRAPHS "*.@(onnx|pte)"

enum {
    MAX_TEXT_BYTES = 16 << 20,
    MAX_NAMED_FILES = 12, /* in a message */
};

/* Each is taken if the repository has it, unless it also has the file that replaces it. */
static const struct companion {
    const char *path, *replaced_by;
} companions[] = {
    {"config.json"},
    {"preprocessor_config.json"},
    {"tokenizer.json"},
    {"tokenizer_config.json"},
    {"special_tokens_map.json"},
    {"vocab.txt", "tokenizer.json"},
    {"added_tokens.json", "tokenizer.json"},
    {"modules.json"},
    {"config_sentence_transformers.json"},
};

/* Where the server looks for a graph, in its order. */
static const char *const usual_graphs[] = {"model.onnx", "model.pte", "onnx/model.onnx"};

static bool matches(const char *pattern, const char *path)
{
    return fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_listed(const hs_pull_plan *plan, const char *source)
{
    return json_object_get(plan->listing, source) != NULL;
}

bool hs_pull_plan_has(const hs_pull_plan *plan, const char *path)
{
    return json_object_get(plan->paths, path) != NULL;
}

/* Adding files */

static hs_status add_as(hs_pull_plan *plan, const char *source, const char *path, hs_error *err)
{
    const char *earlier = json_string_value(json_object_get(plan->paths, path));

    if (!hs_is_plain_path(source) || !hs_is_plain_path(path))
        return hs_fail(err, HS_INVALID, "\"%s\" is not a plain path within the model's folder", source);
    if (earlier && strcmp(earlier, source) == 0)
        return HS_OK;
    /* The model's settings are the user's to write. */
    if (earlier || matches("model.json", path))
        return hs_fail(err, HS_INVALID, "%s would take the place of another file, %s", source, path);
    if (matches(PICKLES, source))
        return hs_fail(err, HS_UNSUPPORTED, "%s is a pickle, and pickles are never read", source);
    if (plan->count == HS_MAX_PULLED_FILES)
        return hs_fail(err, HS_TOO_LARGE, "the model has over %d files", HS_MAX_PULLED_FILES);
    if (plan->count == plan->capacity) {
        hs_remote_file *files = reallocarray(plan->files, 2 * plan->capacity + 1, sizeof *files);

        if (!files)
            return hs_out_of_memory(err);
        plan->files = files;
        plan->capacity = 2 * plan->capacity + 1;
    }

    hs_remote_file *file = &plan->files[plan->count];

    HS_TRY(hs_listing_find(plan->listing, source, file, err));
    snprintf(file->path, sizeof file->path, "%s", path);
    plan->count++;
    return json_object_set_new(plan->paths, path, json_string(source)) == 0 ? HS_OK : hs_out_of_memory(err);
}

static hs_status add(hs_pull_plan *plan, const char *source, hs_error *err)
{
    return add_as(plan, source, source, err);
}

static hs_status add_if_listed(hs_pull_plan *plan, const char *source, hs_error *err)
{
    return is_listed(plan, source) ? add(plan, source, err) : HS_OK;
}

/* `name` is relative to the model's file, in the repository and in the folder alike. */
static hs_status add_beside_model(void *context, const char *name, hs_error *err)
{
    hs_pull_plan *plan = context;
    const hs_remote_file *model = &plan->files[plan->model];

    while (strncmp(name, "./", 2) == 0)
        name += 2;

    const int source_folder = (int)(hs_path_leaf(model->source) - model->source),
              folder = (int)(hs_path_leaf(model->path) - model->path);

    return add_as(plan, hs_path_of("%.*s%s", source_folder, model->source, name).text,
                  hs_path_of("%.*s%s", folder, model->path, name).text, err);
}

/* Reading files */

static hs_status read_text(hs_pull_plan *plan, const char *source, hs_buffer *out, hs_error *err)
{
    hs_remote_file file;

    HS_TRY(hs_listing_find(plan->listing, source, &file, err));
    if (file.size > MAX_TEXT_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "%s is over %d bytes", source, MAX_TEXT_BYTES);
    return plan->read(plan, &file, out, err);
}

typedef hs_status document_reader(hs_pull_plan *plan, json_t *document, hs_error *err);

static hs_status read_document(hs_pull_plan *plan, const char *source, document_reader *reader, hs_error *err)
{
    hs_buffer text = {0};
    json_t *document = NULL;
    hs_status status = read_text(plan, source, &text, err);

    if (status == HS_OK &&
        (hs_parse_document(&text, &document, err) != HS_OK || reader(plan, document, err) != HS_OK))
        status = hs_error_prefix(err, "%s", source);
    json_decref(document);
    hs_buffer_free(&text);
    return status;
}

static hs_status add_shards(hs_pull_plan *plan, json_t *index, hs_error *err)
{
    json_t *map = json_object_get(index, "weight_map"), *value;
    const char *tensor;

    if (json_object_size(map) == 0)
        return hs_fail(err, HS_INVALID, "it has no \"weight_map\"");
    json_object_foreach (map, tensor, value) {
        const char *shard = hs_json_name(value);

        if (!shard || !matches("*.safetensors", shard))
            return hs_fail(err, HS_INVALID, "the tensor \"%s\" is not in a .safetensors file", tensor);
        HS_TRY(add(plan, shard, err));
    }
    return HS_OK;
}

static hs_status add_stage(hs_pull_plan *plan, const char *folder, hs_error *err)
{
    const hs_path weights = hs_path_of("%s/" WEIGHTS, folder);

    if (!hs_is_plain_path(folder))
        return hs_fail(err, HS_INVALID, "\"%s\" is not a plain path within the model's folder", folder);
    /* A user who names the graph may want only its tensors. */
    if (!plan->chosen && !is_listed(plan, weights.text) &&
        is_listed(plan, hs_path_of("%s/pytorch_model.bin", folder).text))
        return hs_fail(err, HS_UNSUPPORTED,
                       "the stage %s has its weights only in a pickle, and pickles are never read; load the "
                       "model with sentence-transformers, save it, and serve that folder",
                       folder);
    HS_TRY(add_if_listed(plan, hs_path_of("%s/config.json", folder).text, err));
    return add_if_listed(plan, weights.text, err);
}

static hs_status add_stages(hs_pull_plan *plan, json_t *modules, hs_error *err)
{
    size_t index;
    json_t *module;

    if (!json_is_array(modules))
        return hs_json_mismatch(err, "a list of stages", modules);
    json_array_foreach(modules, index, module)
    {
        const char *folder = hs_json_name(json_object_get(module, "path"));

        if (folder && *folder && strcmp(folder, ".") != 0)
            HS_TRY(add_stage(plan, folder, err));
    }
    return HS_OK;
}

/* Choosing the model's file */

/* Counts the files that match, and adds the names of the first few to `names`. */
static size_t find_matches(const hs_pull_plan *plan, const char *pattern, const char **out_last,
                           hs_error *names)
{
    size_t count = 0;
    const char *source;
    json_t *entry;

    *names = (hs_error){0};
    json_object_foreach ((json_t *)plan->listing, source, entry) {
        if (!matches(pattern, source))
            continue;
        if (count <= MAX_NAMED_FILES)
            hs_error_append(names, "%s%s", count ? ", " : "", count < MAX_NAMED_FILES ? source : "...");
        *out_last = source;
        count++;
    }
    return count;
}

static hs_status add_program_weights(hs_pull_plan *plan, const char *program, hs_error *err)
{
    const size_t folder = (size_t)(hs_path_leaf(program) - program);
    const char *source;
    json_t *entry;

    json_object_foreach ((json_t *)plan->listing, source, entry) {
        if (strncmp(source, program, folder) == 0 && !strchr(source + folder, '/') &&
            matches("*.ptd", source))
            HS_TRY(add_beside_model(plan, source + folder, err));
    }
    return HS_OK;
}

/* It is saved under a name that the server looks for, so that no setting is needed. */
static hs_status add_graph(hs_pull_plan *plan, const char *source, hs_error *err)
{
    if (!matches("*.pte", source))
        return add_as(plan, source, matches("onnx/*", source) ? "onnx/model.onnx" : "model.onnx", err);
    HS_TRY(add_as(plan, source, "model.pte", err));
    return add_program_weights(plan, source, err);
}

static hs_status add_chosen_graph(hs_pull_plan *plan, hs_error *err)
{
    const char *last;
    hs_error names;

    if (matches(GRAPHS, plan->chosen) && is_listed(plan, plan->chosen))
        return add_graph(plan, plan->chosen, err);
    return hs_fail(err, HS_NOT_FOUND,
                   "--file: \"%s\" is not an .onnx or .pte file of the repository; it has %s", plan->chosen,
                   find_matches(plan, GRAPHS, &last, &names) ? names.message : "none");
}

/* Says in `why_not` why the engine cannot build the model from its safetensors, or sets that to HS_OK. */
static hs_status judge_weights(hs_pull_plan *plan, hs_error *why_not, hs_error *err)
{
    const bool has_weights = is_listed(plan, WEIGHTS) || is_listed(plan, SHARD_INDEX);
    hs_buffer config = {0};
    const char *last;
    hs_error pickles;

    *why_not = (hs_error){0};
    if (!has_weights && find_matches(plan, PICKLES, &last, &pickles))
        hs_error_set(why_not, HS_UNSUPPORTED,
                     "its weights are only in pickles (%s), which are never read; load the model with "
                     "transformers and save it, which writes " WEIGHTS
                     ", or export it to ONNX with optimum-cli",
                     pickles.message);
    else if (!has_weights || !is_listed(plan, "config.json"))
        hs_error_set(why_not, HS_UNSUPPORTED,
                     "it has no .onnx or .pte file, and no " WEIGHTS
                     " with a config.json; export the model to "
                     "ONNX, or pull a repository that has such an export");
    if (why_not->status != HS_OK)
        return HS_OK;

    const hs_status status = read_text(plan, "config.json", &config, err);

    if (status == HS_OK)
        why_not->status = hs_huggingface_check_config(config.data, config.length, why_not);
    hs_buffer_free(&config);
    return status;
}

static hs_status add_model(hs_pull_plan *plan, hs_error *err)
{
    const char *last = NULL;
    hs_error why_not, names;

    if (plan->chosen)
        return add_chosen_graph(plan, err);
    HS_TRY(judge_weights(plan, &why_not, err));
    if (why_not.status == HS_OK && is_listed(plan, WEIGHTS))
        return add(plan, WEIGHTS, err);
    if (why_not.status == HS_OK) {
        HS_TRY(add(plan, SHARD_INDEX, err));
        return read_document(plan, SHARD_INDEX, add_shards, err);
    }
    for (size_t i = 0; i < HS_COUNT_OF(usual_graphs); i++)
        if (is_listed(plan, usual_graphs[i]))
            return add_graph(plan, usual_graphs[i], err);
    switch (find_matches(plan, GRAPHS, &last, &names)) {
    case 0:
        return hs_fail(err, HS_UNSUPPORTED, "nothing in the repository can be served: %s", why_not.message);
    case 1:
        return add_graph(plan, last, err);
    default:
        return hs_fail(err, HS_INVALID, "the repository has several models; choose one with --file: %s",
                       names.message);
    }
}

/* Older folders name it after the family, as in sentence_roberta_config.json. */
static hs_status add_sentence_configs(hs_pull_plan *plan, hs_error *err)
{
    const char *source;
    json_t *entry;

    json_object_foreach ((json_t *)plan->listing, source, entry) {
        if (fnmatch("sentence_*_config.json", source, FNM_PATHNAME) == 0)
            HS_TRY(add(plan, source, err));
    }
    return HS_OK;
}

hs_status hs_pull_plan_make(hs_pull_plan *plan, hs_error *err)
{
    plan->paths = json_object();
    if (!plan->paths)
        return hs_out_of_memory(err);
    for (const struct companion *each = companions; each < companions + HS_COUNT_OF(companions); each++)
        if (!each->replaced_by || !is_listed(plan, each->replaced_by))
            HS_TRY(add_if_listed(plan, each->path, err));
    HS_TRY(add_sentence_configs(plan, err));
    plan->model = plan->count;
    HS_TRY(add_model(plan, err));
    return is_listed(plan, "modules.json") ? read_document(plan, "modules.json", add_stages, err) : HS_OK;
}

hs_status hs_pull_plan_add_external_data(hs_pull_plan *plan, const char *copy, hs_error *err)
{
    if (!matches("*.onnx", plan->files[plan->model].path) ||
        hs_onnx_list_external_data(copy, add_beside_model, plan, err) == HS_OK)
        return HS_OK;
    return hs_error_prefix(err, "the external data of %s", plan->files[plan->model].source);
}

void hs_pull_plan_free(hs_pull_plan *plan)
{
    free(plan->files);
    json_decref(plan->paths);
}
