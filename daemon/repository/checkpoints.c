#include "daemon/repository/checkpoints.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "hotshape/huggingface.h"

enum {
    MAX_CONFIG_BYTES = 8 << 20,
};

/* The last is how the first releases of sentence-transformers kept a model. */
static const char *const files[] = {"model.safetensors", "model.safetensors.index.json",
                                    "0_Transformer/model.safetensors"};

bool hs_is_checkpoint_name(const char *file)
{
    return strcmp(file, files[0]) == 0 || strcmp(file, files[1]) == 0;
}

static hs_path config_beside(const char *folder, const char *file)
{
    return hs_path_of("%s/%.*sconfig.json", folder, (int)(hs_path_leaf(file) - file), file);
}

const char *hs_checkpoint_file(const char *folder)
{
    /* A Dense stage of sentence-transformers has the same two files. */
    if (fnmatch("[0-9]*_*", hs_path_leaf(folder), 0) == 0 &&
        hs_is_file(hs_path_of("%s/../modules.json", folder).text))
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(files); i++)
        if (hs_is_file(hs_path_of("%s/%s", folder, files[i]).text) &&
            hs_is_file(config_beside(folder, files[i]).text))
            return files[i];
    return NULL;
}

/* The load will report any other fault. */
bool hs_checkpoint_is_unsupported(const char *folder, hs_error *reason)
{
    const char *file = hs_checkpoint_file(folder);

    if (!file)
        return false;

    const hs_path config = config_beside(folder, file);
    hs_buffer text = {0};
    const bool is_unsupported = hs_check_regular_file(config.text, reason) == HS_OK &&
                                hs_read_whole_file(config.text, MAX_CONFIG_BYTES, &text, reason) == HS_OK &&
                                hs_huggingface_check_config(text.data, text.length, reason) == HS_UNSUPPORTED;

    hs_buffer_free(&text);
    return is_unsupported;
}

hs_path hs_snapshot_name(const char *folder)
{
    hs_path real;

    if (!realpath(folder, real.text) || strcmp(hs_path_leaf(real.text), hs_path_leaf(folder)) != 0)
        return (hs_path){""};

    const hs_path snapshots = hs_path_folder(real.text), model = hs_path_folder(snapshots.text);
    const char *name = hs_path_leaf(model.text);

    if (strcmp(hs_path_leaf(snapshots.text), "snapshots") != 0 || fnmatch("models--?*", name, 0) != 0)
        return (hs_path){""};
    for (const char *dashes; (dashes = strstr(name, "--"));)
        name = dashes + 2;
    return hs_path_of("%s", name);
}
