#include "daemon/repository/load.h"

#include "api/base/names.h"
#include "daemon/config/settings_file.h"
#include "daemon/model/columns.h"
#include "daemon/model/defaults.h"
#include "daemon/model/listing.h"
#include "daemon/model/state.h"
#include "daemon/model/state_options.h"
#include "daemon/model/synthetic_inputs.h"
#include "daemon/model/triton_scheduling.h"
#include "daemon/model/vetting.h"
#include "daemon/pipelines/image/image_model.h"
#include "daemon/pipelines/text/text_model.h"
#include "daemon/repository/labels.h"
#include "daemon/repository/npy.h"
#include "daemon/repository/sidecar_files.h"
#include "daemon/repository/triton_config.h"
#include "daemon/system/alarm.h"

struct load {
    const hs_loader *loader;
    const hs_source *source;
    hs_loaded_model *loaded;
    hs_watch *watch;
    hs_runner runner;
};

static hs_status blame_settings(const struct load *load, hs_error *err)
{
    const hs_source *source = load->source;
    const char *server_file = load->loader->config->file;
    const hs_path own_file = hs_source_settings_file(source);

    if (source->configured) {
        hs_settings_locate(server_file, (const char *[]){"models", source->name, NULL}, err);
        return hs_error_prefix(err, "%s: models.%s", hs_path_leaf(server_file), source->name);
    }
    if (load->loaded->document)
        hs_settings_locate(own_file.text, (const char *[]){NULL}, err);
    return hs_is_file(own_file.text) ? hs_error_prefix(err, "%s", hs_path_leaf(own_file.text)) : err->status;
}

static hs_status read_settings(const struct load *load, hs_error *err)
{
    const hs_source *source = load->source;
    const hs_path own_file = hs_source_settings_file(source);

    if (!source->configured)
        hs_watch_add(load->watch, own_file.text);
    else if (hs_is_file(own_file.text))
        hs_log(HS_LOG_WARNING, "%s is not read, because %s: models.%s takes its place", own_file.text,
               hs_path_leaf(load->loader->config->file), source->name);
    return hs_source_read_own_settings(source, &load->loaded->document, &load->loaded->settings, err);
}

static hs_status read_triton_config(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;

    if (load->source->is_folder)
        hs_watch_add(load->watch, hs_triton_config_file(load->source).text);
    if (hs_triton_config_add(load->source, &loaded->document, &loaded->settings, err) != HS_OK)
        return hs_error_prefix(err, HS_TRITON_CONFIG);
    if (loaded->settings.triton)
        hs_triton_config_log(load->source, loaded->settings.triton);
    return HS_OK;
}

static void will_read(void *watch, const char *path)
{
    hs_watch_add(watch, path);
}

static hs_status read_initial_state(const void *context, const char *name, hs_buffer *out, hs_error *err)
{
    const struct load *load = context;
    const hs_path path = hs_source_file(load->source, hs_path_of("initial_state/%s", name).text);
    hs_path real;

    hs_watch_add(load->watch, path.text);
    if (hs_resolve_named_file(load->source, load->loaded->settings.file, path.text, &real, err) == HS_OK &&
        hs_read_real_file(real.text, load->loader->config->max_run_bytes, out, err) == HS_OK)
        return HS_OK;
    return hs_error_prefix(err, "initial_state/%s", name);
}

static hs_status load_with_state(const struct load *load, const char *file, hs_model_options options,
                                 hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    hs_state_options state = {0};
    hs_status status = hs_state_options_read(&state, &loaded->settings, read_initial_state, load, err);

    options.keeps_state = !loaded->settings.state.is_reset;
    options.state_pairs = state.pairs;
    options.state_pair_count = state.count;
    if (status == HS_OK && hs_model_load(file, &options, &loaded->model, err) != HS_OK)
        status = hs_error_prefix(err, "%s", hs_path_leaf(file));
    hs_state_options_free(&state);
    return status;
}

static hs_status read_model(const struct load *load, hs_model_options *out_options, hs_path *out_file,
                            hs_error *err)
{
    const hs_config *config = load->loader->config;
    hs_loaded_model *loaded = load->loaded;
    hs_model_options options = {
        .threads = (int)config->threads,
        .keeps_graphs = load->loader->keeps_graphs,
        .quantizes_products = loaded->settings.precision == HS_PRECISION_INT8,
        .max_cached_variants = config->max_cached_variants,
        .max_cached_bytes = config->max_cached_bytes,
        .max_run_bytes = config->max_run_bytes,
        .longest_compile_ns = (uint64_t)(config->load_timeout_seconds * 1e9),
        .method = loaded->settings.method,
        .cancel = load->runner.cancel,
        .observer = {.will_read = will_read, .context = load->watch},
    };
    hs_path file;

    HS_TRY(hs_source_model_file(load->source, loaded->settings.file, &file, err));
    hs_watch_add(load->watch, file.text);
    if (loaded->settings.file)
        HS_TRY(hs_check_chosen_file(load->source, file.text, err));

    hs_status status = hs_devices_choose(load->loader->devices, config, &loaded->settings, &options, err);

    if (status == HS_OK)
        status = load_with_state(load, file.text, options, err);
    /* The model has references of its own. */
    hs_devices_release(&options);
    HS_TRY(status);
    hs_model_settings_follow_file(&loaded->settings, loaded->document, hs_model_signature(loaded->model));
    *out_options = options;
    *out_file = file;
    loaded->compiler = (hs_compiler){.model = loaded->model, .signature = &loaded->signature.signature};
    loaded->metadata =
        (hs_model_metadata){.id = {.name = load->source->name, .version = load->source->version},
                            .signature = &loaded->signature.signature};
    return HS_OK;
}

static hs_status read_probe_inputs(const struct load *load, hs_tensor_list *out, hs_error *err)
{
    const hs_served_signature *signature = load->loaded->metadata.signature;
    const char *name;
    json_t *file;
    int index;

    HS_TRY(hs_tensor_list_init(out, signature->input_count, err));
    json_object_foreach (load->loaded->settings.probe.inputs, name, file) {
        const hs_path path = hs_source_file(load->source, json_string_value(file));

        HS_TRY(hs_names_find(HS_INPUT_NAMES(signature), name, &index, err));
        hs_watch_add(load->watch, path.text);

        const hs_served_port *port = &signature->inputs[index];
        const hs_shape *shape = &out->tensors[index].shape;
        hs_path real;

        if (hs_resolve_named_file(load->source, load->loaded->settings.file, path.text, &real, err) !=
                HS_OK ||
            hs_npy_read_input(real.text, signature, out, index, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\": %s", name, json_string_value(file));
        if (hs_shape_count(shape) == 0 || shape->rank != port->shape.rank)
            return hs_fail(err, HS_INVALID, "\"%s\": it has shape %s, but must be like %s and not empty",
                           name, hs_shape_text(shape).text, hs_shape_text(&port->shape).text);
    }
    return HS_OK;
}

static hs_status vet(const struct load *load, hs_error *err)
{
    hs_tensor_list given;
    const hs_status status = read_probe_inputs(load, &given, err) == HS_OK
                                 ? hs_vet(&load->loaded->selector, &given, &load->runner, err)
                                 : hs_error_prefix(err, "\"probe\": \"inputs\"");

    hs_tensor_list_free(&given);
    return status;
}

static bool batches_first_axes(const hs_variant_selector *selector)
{
    bool all = selector->max_rows > 0;

    for (int i = 0; all && i < selector->signature->input_count; i++)
        all = selector->inputs[i].batch_axis == 0;
    for (int i = 0; all && i < selector->signature->output_count; i++)
        all = selector->output_batch_axes[i] == 0;
    return all;
}

static hs_status read_triton_labels(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    hs_triton_ports *triton = &loaded->triton;

    for (int i = 0; triton->ports && i < triton->signature.output_count; i++) {
        const hs_triton_port *port = &triton->ports[triton->signature.input_count + i];
        json_t *file = json_object_get(port->entry, "label_filename");

        if (json_string_length(file) == 0 || loaded->settings.labels ||
            hs_labels_read_file(load->source, loaded->settings.file, file, load->watch,
                                &loaded->labels[port->index], err) == HS_OK)
            continue;
        if (err->status == HS_NO_MEMORY)
            return err->status;
        hs_error_prefix(err, "label_filename");
        hs_triton_ports_complain(triton, err);
    }
    return HS_OK;
}

static hs_status start_selector(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;

    HS_TRY(
        hs_selector_start(&loaded->selector, &loaded->compiler, load->source->name, &loaded->settings, err));
    return vet(load, err);
}

/* Batching that was asked of Triton must not keep a model from loading. */
static hs_status start_selector_for_triton(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    const hs_status status = start_selector(load, err);

    if (status == HS_OK || status == HS_CANCELLED || status == HS_NO_MEMORY)
        return status;

    const hs_error misfit = *err;

    hs_selector_free(&loaded->selector);
    loaded->settings.batching = (hs_batching_settings){0};
    HS_TRY(start_selector(load, err));
    hs_triton_ports_complain(&loaded->triton, &misfit);
    return HS_OK;
}

/* Padding would reach the state, and each sequence has its own. */
static hs_status set_up_sequences(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    hs_model_settings *settings = &loaded->settings;

    HS_TRY(hs_sequence_inputs_find(&loaded->sequence_inputs, &loaded->signature, settings, err));
    if (!hs_has_sequences(loaded))
        return HS_OK;
    if (settings->task || hs_settings_ask_for_texts(settings) || hs_settings_ask_for_photos(settings))
        return hs_fail(err, HS_INVALID,
                       "the model has state, so it takes tensors in sequences, and no texts or photos");
    if (settings->pad.dims || settings->batching.dim)
        hs_log(HS_LOG_WARNING, "model \"%s\" has state, so its \"pad\" and \"batching\" are not used",
               load->source->name);
    settings->pad = (hs_pad_settings){0};
    settings->batching = (hs_batching_settings){0};
    if (settings->sequence_idle_seconds == 0)
        settings->sequence_idle_seconds = load->loader->config->sequence_idle_seconds;
    loaded->metadata.sequence_idle_us = (uint64_t)(settings->sequence_idle_seconds * 1e6 + 0.5);
    return HS_OK;
}

static hs_status apply_settings(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    const hs_model_settings *settings = &loaded->settings;

    HS_TRY(hs_signature_draft_start(&loaded->signature, hs_model_signature(loaded->model), settings, err));
    HS_TRY(hs_triton_ports_start(&loaded->triton, &loaded->signature, settings, load->source->name, err));
    if (hs_defaults_read(&loaded->signature, settings->defaults, &loaded->defaults, err) != HS_OK)
        return hs_error_prefix(err, "\"defaults\"");
    HS_TRY(set_up_sequences(load, err));
    if (hs_columns_read(&loaded->signature, settings->columns, err) != HS_OK)
        return hs_error_prefix(err, "\"columns\"");
    if (hs_labels_read(load->source, loaded->metadata.signature, settings, load->watch, &loaded->labels,
                       err) != HS_OK)
        return hs_error_prefix(err, "\"labels\"");
    HS_TRY(read_triton_labels(load, err));
    HS_TRY(hs_list_variants(&loaded->compiler, loaded->signature.inputs, settings, load->runner.cancel, err));
    HS_TRY(hs_triton_add_batching(loaded) ? start_selector_for_triton(load, err) : start_selector(load, err));
    loaded->metadata.labels = loaded->labels;
    loaded->metadata.max_batch_size = batches_first_axes(&loaded->selector) ? loaded->selector.max_rows : 0;
    loaded->metadata.is_batched = loaded->metadata.max_batch_size > 0;
    loaded->metadata.max_delay_us = settings->batching.max_delay_us;
    return HS_OK;
}

static void log_notes(const hs_loaded_model *loaded, const atomic_bool *cancel)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    hs_error refusal;

    if (hs_check_state(loaded, &refusal) != HS_OK)
        hs_log(HS_LOG_WARNING, "model \"%s\" will refuse requests: %s", loaded->metadata.id.name,
               refusal.message);
    hs_labels_check(&loaded->compiler, &loaded->metadata, cancel);
    if (signature->file->note)
        hs_log(HS_LOG_WARNING, "model \"%s\": %s", loaded->metadata.id.name, signature->file->note);
    if (signature->file->unlisted_note && !loaded->settings.shapes && !loaded->settings.dims)
        hs_log(HS_LOG_WARNING, "model \"%s\": %s", loaded->metadata.id.name, signature->file->unlisted_note);
}

static hs_status add_task(const struct load *load, const hs_model_options *options, const char *file,
                          hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    hs_path path;
    const bool has_folder =
        hs_source_task_folder(load->source, hs_settings_ask_for_texts(&loaded->settings), &path);
    const hs_model_folder folder = {.path = path.text, .model_file = file, .watch = load->watch};

    HS_TRY(hs_image_model_load(loaded, has_folder ? &folder : NULL, load->runner.cancel, err));
    if (loaded->image || !has_folder)
        return HS_OK;
    return hs_text_model_load(loaded,
                              &(hs_text_setup){.folder = folder,
                                               .options = options,
                                               .warmer = load->loader->warms_up ? &load->runner : NULL},
                              err);
}

static hs_status build(const struct load *load, hs_error *err)
{
    hs_loaded_model *loaded = load->loaded;
    hs_model_options options;
    hs_path file;

    if (read_settings(load, err) != HS_OK)
        return blame_settings(load, err);
    HS_TRY(read_triton_config(load, err));
    HS_TRY(read_model(load, &options, &file, err));
    if (apply_settings(load, err) != HS_OK)
        return blame_settings(load, err);
    log_notes(loaded, load->runner.cancel);
    if (!hs_has_sequences(loaded))
        HS_TRY(add_task(load, &options, file.text, err));
    hs_triton_ports_serve(&loaded->triton, &loaded->metadata, loaded->settings.triton, &loaded->served);
    if (!load->loader->warms_up)
        return HS_OK;
    HS_TRY(hs_triton_compile_warmups(loaded, load->runner.cancel, err));
    return hs_warm_up(&load->runner, loaded->model, err);
}

hs_status hs_load(const hs_loader *loader, const hs_source *source, hs_loaded_model *out, hs_watch *watch,
                  hs_error *err)
{
    /* Made-up inputs may keep a loop going for ever, and readiness must not wait for that. */
    const uint64_t longest_loop_ns = UINT64_C(2000000000);
    struct load load = {
        .loader = loader, .source = source, .loaded = out, .watch = watch, .runner = loader->runner};
    const double seconds = loader->config->load_timeout_seconds;
    atomic_bool own_flag = false, *cancel = loader->cancel ? loader->cancel : &own_flag;
    hs_alarm alarm;

    load.runner.longest_loop_ns = longest_loop_ns;
    load.runner.cancel = cancel;
    HS_TRY(hs_alarm_set(&alarm, seconds, watch, cancel, err));

    const hs_status status = build(&load, err);

    if (hs_alarm_end(&alarm) && status == HS_CANCELLED)
        return hs_fail(err, HS_CANCELLED, "the load took more than %g s (load_timeout_seconds)", seconds);
    return status == HS_OK ? HS_OK : hs_explain_memory(loader->config, err);
}

size_t hs_loaded_model_bytes(const hs_loaded_model *loaded)
{
    return hs_loaded_weight_bytes(loaded) + hs_model_graph_bytes(loaded->model) +
           hs_text_model_bytes(loaded->text);
}

void hs_loaded_model_free(hs_loaded_model *loaded)
{
    hs_text_model_free(loaded->text);
    hs_image_model_free(loaded->image);
    if (loaded->model)
        hs_labels_free(loaded->labels, loaded->metadata.signature->output_count);
    hs_tensor_list_free(&loaded->defaults);
    hs_sequence_inputs_free(&loaded->sequence_inputs);
    hs_selector_free(&loaded->selector);
    hs_triton_ports_free(&loaded->triton);
    hs_signature_draft_free(&loaded->signature);
    hs_model_free(loaded->model);
    json_decref(loaded->document);
    *loaded = (hs_loaded_model){0};
}

hs_status hs_blame_source(const hs_source *source, hs_error *err)
{
    return hs_error_prefix(err, "model \"%s\" (%s) failed to load", source->name,
                           (source->has_version_folder ? hs_source_folder(source) : source->location).text);
}
