/* faulty_onnxruntime.c - the ONNX Runtime at $REAL_LIBRARY, with a CUDA provider that is really its CPU.
 *
 * The provider prints its options. If the file $FAULT_FILE holds "dead", every run fails as it does once CUDA
 * has died. If it holds "once", one run fails in the same way. */
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApiBase *real_base;
static const OrtApi *real;

static OrtStatus *list_providers(char ***out, int *count)
{
    static char *names[] = {"CUDAExecutionProvider"};

    *out = names;
    *count = 1;
    return NULL;
}

static OrtStatus *keep_providers(char **names, int count)
{
    (void)names, (void)count;
    return NULL;
}

static OrtStatus *create_options(OrtCUDAProviderOptionsV2 **out)
{
    *out = NULL;
    return NULL;
}

static OrtStatus *print_options(OrtCUDAProviderOptionsV2 *options, const char *const *keys,
                                const char *const *values, size_t count)
{
    (void)options;
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "CUDA option %s=%s\n", keys[i], values[i]);
    return NULL;
}

static OrtStatus *append_nothing(OrtSessionOptions *session, const OrtCUDAProviderOptionsV2 *options)
{
    (void)session, (void)options;
    return NULL;
}

static void release_options(OrtCUDAProviderOptionsV2 *options)
{
    (void)options;
}

static OrtStatus *run(OrtSession *session, const OrtRunOptions *options, const char *const *input_names,
                      const OrtValue *const *inputs, size_t input_count, const char *const *output_names,
                      size_t output_count, OrtValue **outputs)
{
    FILE *file = fopen(getenv("FAULT_FILE"), "re");

    if (!file)
        return real->Run(session, options, input_names, inputs, input_count, output_names, output_count,
                         outputs);
    if (fgetc(file) == 'o')
        remove(getenv("FAULT_FILE"));
    fclose(file);
    return real->CreateStatus(ORT_FAIL, "CUDA failure 700: an illegal memory access was encountered");
}

static const OrtApi *get_api(uint32_t version)
{
    static OrtApi changed;

    if (!real) {
        real = real_base->GetApi(version);
        changed = *real;
        changed.GetAvailableProviders = list_providers;
        changed.ReleaseAvailableProviders = keep_providers;
        changed.CreateCUDAProviderOptions = create_options;
        changed.UpdateCUDAProviderOptions = print_options;
        changed.SessionOptionsAppendExecutionProvider_CUDA_V2 = append_nothing;
        changed.ReleaseCUDAProviderOptions = release_options;
        changed.Run = run;
    }
    return &changed;
}

const OrtApiBase *OrtGetApiBase(void)
{
    static OrtApiBase base = {.GetApi = get_api};
    void *library = dlopen(getenv("REAL_LIBRARY"), RTLD_NOW);

    real_base = ((const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase"))();
    base.GetVersionString = real_base->GetVersionString;
    return &base;
}
