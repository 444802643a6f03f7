#include "daemon/repository/strays.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "daemon/repository/source.h"

#define FROM_PYTORCH "export the model with torch.onnx.export, Optimum or ExecuTorch"
#define FROM_TENSORFLOW "convert it to ONNX with tf2onnx"
#define FROM_THE_SOURCE "export the model that it was made from to ONNX or ExecuTorch"

static const struct format {
    const char *patterns, *what, *way;
} formats[] = {
    {"*.ort", "in ONNX Runtime's own format", "serve the .onnx that it was made from"},
    {"*.pt *.pth *.pt2 *.ckpt", "a PyTorch model or checkpoint", FROM_PYTORCH},
    {"pytorch_model*.bin", "a PyTorch pickle, which is never read",
     "load the model with transformers and call save_pretrained, which writes model.safetensors, "
     "or " FROM_PYTORCH},
    {"*.safetensors", "weights with no graph",
     "give a text encoder a folder of its own, with its config.json and model.safetensors, or " FROM_PYTORCH},
    {"*.gguf *.ggml", "a llama.cpp model", FROM_THE_SOURCE},
    {"*.tflite", "a TensorFlow Lite model", FROM_TENSORFLOW},
    {"*.pb *.h5 *.hdf5 *.keras", "a TensorFlow or Keras model", FROM_TENSORFLOW},
    {"*.engine *.plan *.trt", "a TensorRT engine", "serve the .onnx that it was built from"},
    {"*.mlmodel", "a Core ML model of an older kind than an ML Program",
     "convert the original again with coremltools.convert(..., convert_to=\"mlprogram\")"},
    {"*.mlmodelc", "a compiled Core ML model", "serve the .mlpackage that it was compiled from"},
    {"*.xml", "an OpenVINO model", FROM_THE_SOURCE},
    {"*.pkl *.pickle *.joblib", "a Python pickle", "export the model in it to ONNX"},
    {"*.pmml *.ubj *.cbm *.caffemodel *.pdmodel *.mnn *.rknn *.nemo *.mar", "another runtime's model",
     FROM_THE_SOURCE},
    {"*.zip *.tar *.tgz *.gz *.bz2 *.xz *.zst *.7z", "an archive", "unpack it"},
};

static bool matches_any(const char *patterns, const char *file)
{
    char pattern[32];

    for (int length; sscanf(patterns, "%31s%n", pattern, &length) == 1; patterns += length)
        if (fnmatch(pattern, file, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_foreign_model(const char *file, hs_error *advice)
{
    for (const struct format *each = formats; each < formats + HS_COUNT_OF(formats); each++) {
        if (!matches_any(each->patterns, file))
            continue;
        hs_error_set(advice, HS_INVALID,
                     "by its name it is %s, and only .onnx, .pte and .mlpackage models are served alone; %s",
                     each->what, each->way);
        return true;
    }
    return false;
}

static bool is_misplaced_settings(const char *path, const char *extension, hs_error *advice)
{
    const hs_path stem = hs_path_of("%.*s", (int)(extension - path), path);
    const char *name = hs_path_leaf(stem.text);
    const int length = (int)hs_model_stem_length(name);

    if (name[length] || strcmp(extension, ".json") != 0)
        hs_error_set(advice, HS_INVALID, "if it holds a model's settings, rename it to %.*s.json", length,
                     name);
    else if (hs_is_folder(stem.text) && hs_count_model_files(stem.text) == 0)
        hs_error_set(advice, HS_INVALID, "if it holds a model's settings, move it to %s/model.json", name);
    else if (strcmp(name, "model") == 0 && !hs_holds_usual_file(hs_path_folder(path).text))
        hs_error_set(advice, HS_INVALID, "in a repository, the settings of NAME.onnx are in NAME.json");
    else
        return false;
    return true;
}

bool hs_is_stray(const char *path, hs_error *advice)
{
    const char *file = hs_path_leaf(path), *extension = strrchr(file, '.');

    if (extension && strcasecmp(extension, ".json") == 0)
        return is_misplaced_settings(path, extension, advice);
    return is_foreign_model(file, advice);
}
