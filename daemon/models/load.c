#include "daemon/models/load.h"

#include "daemon/models/listing.h"
#include "daemon/models/naming.h"

struct load {
    const hs_loader *loader;
    const hs_source *source;
    json_t *document; /* NULL if the model has no settings */
    hs_path origin;   /* of the settings, for messages */
    hs_model_settings settings;
    hs_model *model;
};

static hs_status blame_settings(const struct load *load, hs_error *err)
{
    return load->document ? hs_error_prefix(err, "%s", load->origin.text) : err->status;
}

static hs_status read_settings(struct load *load, hs_error *err)
{
    const hs_config *config = load->loader->config;
    const char *name = load->source->name;
    hs_path file = hs_source_settings_file(load->source);

    load->document = json_incref(json_object_get(config->models, name));
    if (load->document) {
        load->origin = hs_path_of("%s: models.%s", hs_path_leaf(config->file), name);
        if (hs_is_file(file.text))
            hs_log(HS_LOG_WARNING, "%s is not read, because %s takes its place", file.text,
                   load->origin.text);
    } else if (hs_is_file(file.text)) {
        load->origin = hs_path_of("%s", hs_path_leaf(file.text));
        if (hs_settings_parse_file(file.text, &load->document, err) != HS_OK)
            return hs_error_prefix(err, "%s", load->origin.text);
    }
    if (hs_model_settings_read(load->document, &load->settings, err) != HS_OK)
        return blame_settings(load, err);
    return HS_OK;
}

static hs_status read_model(struct load *load, hs_error *err)
{
    const hs_config *config = load->loader->config;
    hs_model_options options = {
        .threads = (int)config->threads,
        .max_cached_variants = config->max_cached_variants,
        .max_cached_bytes = config->max_cached_bytes,
        .max_run_bytes = config->max_run_bytes,
        .method = load->settings.method,
    };
    hs_path file;

    HS_TRY(hs_source_model_file(load->source, load->settings.file, &file, err));
    HS_TRY(hs_devices_choose(load->loader->devices, config, &load->settings, &options, err));
    if (hs_model_load(file.text, &options, &load->model, err) != HS_OK)
        return hs_error_prefix(err, "%s", hs_path_leaf(file.text));
    return HS_OK;
}

static void log_notes(const struct load *load)
{
    const hs_signature *signature = hs_model_signature(load->model);
    const bool lists_shapes = load->settings.shapes || load->settings.dims;

    if (signature->note)
        hs_log(HS_LOG_WARNING, "model \"%s\": %s", load->source->name, signature->note);
    if (signature->unlisted_note && !lists_shapes)
        hs_log(HS_LOG_WARNING, "model \"%s\": %s", load->source->name, signature->unlisted_note);
}

static hs_status build(struct load *load, hs_error *err)
{
    HS_TRY(read_settings(load, err));
    HS_TRY(read_model(load, err));
    if (hs_apply_names(load->model, &load->settings, err) != HS_OK ||
        hs_list_variants(load->model, &load->settings, load->loader->cancel, err) != HS_OK)
        return blame_settings(load, err);
    log_notes(load);
    return HS_OK;
}

hs_status hs_load(const hs_loader *loader, const hs_source *source, hs_model **out, hs_error *err)
{
    struct load load = {.loader = loader, .source = source};
    hs_path triton_settings = hs_path_of("%s/config.pbtxt", source->location.text);

    if (hs_is_file(triton_settings.text))
        hs_log(HS_LOG_WARNING, "%s is not read; a model's settings go in model.json", triton_settings.text);

    hs_status status = build(&load, err);

    if (status == HS_OK)
        *out = load.model;
    else
        hs_model_free(load.model);
    json_decref(load.document);
    return status;
}

hs_status hs_blame_source(const hs_source *source, hs_error *err)
{
    return hs_error_prefix(err, "model \"%s\" (%s) failed to load", source->name, source->location.text);
}
