#include "daemon/repository/triton_config.h"

#include <dirent.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "api/triton/schema.h"
#include "daemon/repository/sidecar_files.h"
#include "daemon/system/log.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
};

#define IN_THE_CLIENT                                                                                        \
    "do the other steps in the client, or send texts or photos straight to a model that has a task"
#define TO_ONNX "export the model to ONNX, and save it as VERSION/model.onnx"

/* Triton's back ends, other than ONNX Runtime. */
static const struct backend {
    const char *name, *platform, *file, *way;
    bool only_runs_network; /* an ONNX file beside its own is then the same model */
} backends[] = {
    {"python", "", "model.py",
     "no code is run; serve the model that it wraps from a folder of its own, and " IN_THE_CLIENT},
    {"dali", "", "model.dali", "send photos straight to a model that has an image task"},
    {"tensorrt", "tensorrt_plan", "model.plan",
     "save the ONNX file that it was built from as VERSION/model.onnx", true},
    {"pytorch", "pytorch_libtorch", "model.pt", TO_ONNX, true},
    {"tensorflow", "tensorflow_savedmodel", "model.savedmodel", TO_ONNX ", with tf2onnx", true},
    {"tensorflow", "tensorflow_graphdef", "model.graphdef", TO_ONNX ", with tf2onnx", true},
    {"openvino", "", "model.xml", TO_ONNX, true},
    {"fil", "", "xgboost.json", TO_ONNX ", with onnxmltools or skl2onnx", true},
};

/* What would change answers, or skip a check, if it were ignored. A path's parts are joined by dots. */
static const struct lack {
    const char *path, *what, *way;
} lacks[] = {
    {"ensemble_scheduling", "ensembles are",
     "serve its ONNX steps as models of their own, and " IN_THE_CLIENT},
    {"sequence_batching.iterative_sequence", "iterative sequences are",
     "remove it, and have the client send each step"},
    {"model_transaction_policy.decoupled", "several answers to one request are", "remove it"},
    {"batch_input", "inputs that describe a batch are", "remove it, and have the client send those inputs"},
    {"batch_output", "ragged batches are", "remove it, and set max_batch_size to 0"},
    {"input.allow_ragged_batch", "ragged batches are", "remove it, and set max_batch_size to 0"},
    {"input.is_shape_tensor", "TensorRT's shape tensors are", "remove it"},
    {"output.is_shape_tensor", "TensorRT's shape tensors are", "remove it"},
    {"input.is_non_linear_format_io", "TensorRT's packed formats are", "remove it"},
    {"output.is_non_linear_format_io", "TensorRT's packed formats are", "remove it"},
    {"model_operations.op_library_filename", "libraries of custom ops are",
     "export the model with ONNX's own ops, and remove it"},
    {"model_repository_agents.agents", "repository agents are",
     "check or decrypt the files before they are put in place, and remove it"},
};

/* What only tunes Triton. */
static const char *const ignored[] = {
    "instance_group",
    "optimization",
    "response_cache.enable",
    "dynamic_batching.preferred_batch_size",
    "dynamic_batching.priority_levels",
    "dynamic_batching.default_queue_policy",
    "dynamic_batching.priority_queue_policy",
    "sequence_batching.direct",
    "sequence_batching.oldest",
    "cc_model_filenames",
    "metric_tags",
    "model_metrics",
    "runtime",
};

/* Whether the field is there and is not false, 0 or "". A path through a list asks about every item. */
static bool has(const json_t *value, const char *path)
{
    const size_t length = strcspn(path, ".");
    char key[64];

    if (!*path)
        return json_is_object(value) || json_is_array(value) || json_is_true(value) ||
               json_integer_value(value) != 0 || json_string_length(value) > 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (has(json_array_get(value, i), path))
            return true;
    snprintf(key, sizeof key, "%.*s", (int)length, path);
    return json_is_object(value) && has(json_object_get(value, key), path + length + (path[length] == '.'));
}

/* Folders */

hs_path hs_triton_config_file(const hs_source *source)
{
    return source->is_folder ? hs_source_file(source, HS_TRITON_CONFIG) : (hs_path){""};
}

bool hs_holds_triton_config(const char *folder)
{
    return hs_is_file(hs_path_of("%s/" HS_TRITON_CONFIG, folder).text);
}

/* `name` may be "", for the version's folder itself. */
static bool any_version_holds(const char *folder, const char *name)
{
    DIR *listing = opendir(folder);
    bool is_found = false;

    if (!listing)
        return false;
    for (const struct dirent *entry; !is_found && (entry = readdir(listing));) {
        const hs_path path = hs_path_of("%s/%s/%s", folder, entry->d_name, name);

        is_found = hs_parse_decimal(entry->d_name, &(int64_t){0}) &&
                   (hs_is_file(path.text) || hs_is_folder(path.text));
    }
    closedir(listing);
    return is_found;
}

bool hs_is_triton_folder(const char *folder)
{
    return hs_holds_triton_config(folder) && any_version_holds(folder, "");
}

/* What the server lacks */

/* Empty if the file names none, or names one whose models the server runs. */
static const char *foreign_backend(const json_t *config)
{
    static const char *const ours[] = {"onnxruntime", "onnxruntime_onnx", PACKAGE_NAME};
    const char *name = hs_triton_text(config, *hs_triton_text(config, "backend") ? "backend" : "platform");

    return hs_names_have(HS_NAMES("", ours, HS_COUNT_OF(ours)), name, &(int){0}) ? "" : name;
}

/* Like Triton, it goes by the files if there is no name and no ONNX file. */
static const struct backend *find_backend(const char *folder, const json_t *config, bool has_model)
{
    const char *name = foreign_backend(config), *file = hs_triton_text(config, "default_model_filename");
    const bool goes_by_files = !*hs_triton_text(config, "backend") && !*hs_triton_text(config, "platform");

    for (const struct backend *each = backends; each < backends + HS_COUNT_OF(backends); each++)
        if (goes_by_files ? strcmp(file, each->file) == 0 ||
                                (!*file && !has_model && any_version_holds(folder, each->file))
                          : *name && (strcmp(name, each->name) == 0 || strcmp(name, each->platform) == 0))
            return each;
    return NULL;
}

/* A file for another back end may have stayed when the model was exported for this server. */
static hs_status check_backend(const hs_source *source, const json_t *config, hs_error *err)
{
    const char *folder = source->location.text, *name = foreign_backend(config),
               *file = hs_triton_text(config, "default_model_filename");
    const bool has_model = hs_is_model_folder(folder) || source->is_checkpoint_folder;
    const struct backend *backend = find_backend(folder, config, has_model);

    if (!backend && !*name)
        return HS_OK;
    if (backend && has_model &&
        (backend->only_runs_network || !any_version_holds(folder, *file ? file : backend->file)))
        return HS_OK;
    hs_error_set(err, HS_UNSUPPORTED,
                 "it is a model for Triton's back end \"%s\", which the server lacks; %s",
                 *name ? name : backend->name, backend ? backend->way : TO_ONNX);
    if (has_model)
        hs_error_append(
            err, "; or to serve the model file that is beside it, name that with the \"file\" setting");
    return err->status;
}

static hs_status check_lacks(const json_t *config, hs_error *err)
{
    const bool is_ensemble = strcmp(hs_triton_text(config, "platform"), "ensemble") == 0;

    for (const struct lack *each = lacks; each < lacks + HS_COUNT_OF(lacks); each++)
        if (has(config, each->path) || (is_ensemble && each == lacks))
            return hs_fail(err, HS_UNSUPPORTED, "it has \"%s\", but %s not supported; %s", each->path,
                           each->what, each->way);
    return HS_OK;
}

/* Settings */

static json_t *version_policy(const json_t *policy)
{
    const json_t *specific = json_object_get(policy, "specific");
    const json_int_t latest =
        json_integer_value(json_object_get(json_object_get(policy, "latest"), "num_versions"));

    if (specific)
        return has(specific, "versions") ? json_incref(json_object_get(specific, "versions")) : json_array();
    if (json_object_get(policy, "all") || latest > 1000000)
        return json_string("all");
    return json_pack("{sI}", "latest", HS_MAX(latest, 1));
}

/* Triton keeps a model that has external data as a folder of that name. */
static json_t *model_file(const hs_source *source, const char *name)
{
    const hs_path inner = hs_path_of("%s/model.onnx", name);

    return json_string(any_version_holds(source->location.text, inner.text) ? inner.text : name);
}

/* One that is too large for an integer is a string. */
static json_t *idle_seconds(const json_t *microseconds)
{
    const double seconds =
        json_is_string(microseconds) ? HS_MAX_IDLE_SECONDS : json_number_value(microseconds) / 1e6;

    return json_real(HS_MIN(HS_MAX(seconds, HS_LEAST_SEQUENCE_IDLE_SECONDS), HS_MAX_IDLE_SECONDS));
}

static hs_status add_settings(const hs_source *source, const json_t *config, json_t **document,
                              hs_model_settings *settings, hs_error *err)
{
    const json_t *policy = json_object_get(config, "version_policy");
    const json_t *idle =
        json_object_get(json_object_get(config, "sequence_batching"), "max_sequence_idle_microseconds");
    const char *file = hs_triton_text(config, "default_model_filename");
    const bool names_file = settings->file != NULL;
    json_t *merged = json_object(), *value;
    const char *key;

    json_object_foreach (*document, key, value) {
        hs_json_put(&merged, key, json_incref(value));
    }
    if (policy && !json_object_get(merged, "version_policy"))
        hs_json_put(&merged, "version_policy", version_policy(policy));
    if (has(idle, "") && !json_object_get(merged, "sequence_idle_seconds"))
        hs_json_put(&merged, "sequence_idle_seconds", idle_seconds(idle));
    if (*file && !names_file && !*foreign_backend(config) &&
        !find_backend(source->location.text, config, true))
        hs_json_put(&merged, "file", model_file(source, file));
    if (!merged)
        return hs_out_of_memory(err);
    json_decref(*document);
    *document = merged;
    HS_TRY(hs_model_settings_read(merged, settings, err));
    HS_TRY(check_lacks(config, err));
    return names_file ? HS_OK : check_backend(source, config, err);
}

static hs_status parse_file(const hs_source *source, hs_path path, json_t **out, hs_error *err)
{
    hs_buffer text = {0};
    hs_status status = hs_resolve_settings_file(source, &path, err);

    if (status == HS_OK)
        status = hs_read_real_file(path.text, MAX_FILE_BYTES, &text, err);
    if (status == HS_OK)
        status = hs_pb_parse_text(hs_triton_config_type, text.data, text.length, out, err);
    hs_buffer_free(&text);
    return status;
}

hs_status hs_triton_config_add(const hs_source *source, json_t **document, hs_model_settings *settings,
                               hs_error *err)
{
    const hs_path path = hs_triton_config_file(source);
    json_t *config = NULL;

    if (!hs_is_file(path.text))
        return HS_OK;
    HS_TRY(parse_file(source, path, &config, err));

    hs_status status = add_settings(source, config, document, settings, err);

    if (status == HS_OK && json_object_set(*document, HS_TRITON_CONFIG, config) != 0)
        status = hs_out_of_memory(err);
    if (status == HS_OK)
        settings->triton = config;
    json_decref(config);
    return status;
}

/* The log */

static bool asks_for_gpu(const json_t *config)
{
    const json_t *groups = json_object_get(config, "instance_group");

    for (size_t i = 0; i < json_array_size(groups); i++)
        if (strcmp(hs_triton_text(json_array_get(groups, i), "kind"), "KIND_GPU") == 0)
            return true;
    return false;
}

void hs_triton_config_log(const hs_source *source, const json_t *config)
{
    const char *name = hs_triton_text(config, "name"), *backend = foreign_backend(config);
    hs_error line = {0};

    if (*name && strcmp(name, source->name) != 0)
        hs_error_append(&line, ", name (it says \"%.255s\")", name);
    if (*backend)
        hs_error_append(&line, ", the back end \"%.100s\" (the folder's model file is served instead)",
                        backend);
    for (size_t i = 0; i < HS_COUNT_OF(ignored); i++)
        if (has(config, ignored[i]))
            hs_error_append(&line, ", %s", ignored[i]);
    if (has(config, "parameters"))
        hs_error_append(&line, ", parameters (clients can still read them)");
    if (asks_for_gpu(config))
        hs_error_append(&line,
                        "; it asks for KIND_GPU, but only the \"delegates\" setting puts a model on a GPU");
    if (*line.message)
        hs_log(HS_LOG_WARNING, "model \"%s\": these parts of " HS_TRITON_CONFIG " are ignored: %s",
               source->name, line.message + strlen(", "));
}
