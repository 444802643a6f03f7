#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

static const struct target {
    const char *name;
    void (*try)(hs_bytes input);
    hs_mutator *mutate;
} targets[] =
    {
        {"v2", hs_fuzz_v2, hs_mutate_json},
        {"v1", hs_fuzz_v1, hs_mutate_json},
        {"binary", hs_fuzz_binary, hs_mutate_json},
        {"grpc", hs_fuzz_grpc, LLVMFuzzerMutate},
        {"pbtxt", hs_fuzz_triton_config, hs_mutate_json},
        {"routes", hs_fuzz_routes, LLVMFuzzerMutate},
        {"numbers", hs_fuzz_numbers, hs_mutate_json},
        {"settings", hs_fuzz_settings, hs_mutate_json},
        {"npy", hs_fuzz_npy, hs_mutate_json},
        {"onnx", hs_fuzz_onnx, hs_mutate_protobuf},
        {"decoder", hs_fuzz_decoder, hs_mutate_protobuf},
        {"pte", hs_fuzz_pte, hs_mutate_program},
        {"coreml_blob", hs_fuzz_pte, hs_mutate_program},
        {"vulkan_blob", hs_fuzz_pte, hs_mutate_program},
        {"tosa_blob", hs_fuzz_pte, hs_mutate_program},
        {"ptd", hs_fuzz_ptd, LLVMFuzzerMutate},
        {"pytree", hs_fuzz_pytree, hs_mutate_json},
        {"tokenizer", hs_fuzz_tokenizer, hs_mutate_json},
        {"tokens", hs_fuzz_tokens, LLVMFuzzerMutate},
        {"hosts", hs_fuzz_hosts, LLVMFuzzerMutate},
        {"hub", hs_fuzz_hub, hs_mutate_json},
        {"external", hs_fuzz_external_data, hs_mutate_protobuf},
        {"text_folders", hs_fuzz_text_folders, hs_mutate_json},
        {"text_protocols", hs_fuzz_text_protocols, hs_mutate_json},
        {"photo_files", hs_fuzz_photo_files, LLVMFuzzerMutate},
        {"photo_requests", hs_fuzz_photo_requests, hs_mutate_json},
        {"photo_recipes", hs_fuzz_photo_recipes, hs_mutate_json},
        {"json_view", hs_fuzz_json_view, hs_mutate_json},
        {"huggingface", hs_fuzz_huggingface, hs_mutate_json},
        {"coreml", hs_fuzz_coreml, hs_mutate_protobuf},
},
  *target;

static hs_config config;
static hs_devices devices;
static atomic_bool cancel;
static hs_loader loader = {.config = &config,
                           .devices = &devices,
                           .runner = {.cancel = &cancel},
                           .warms_up = true,
                           .cancel = &cancel};
static timer_t timer;

void hs_fuzz_abort(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: it is not so that %s\n", file, line, condition);
    abort();
}

bool hs_accepted(hs_status status, const hs_error *err)
{
    if (status == HS_INTERNAL)
        fprintf(stderr, "%s\n", err->message);
    HS_DEMAND(status == HS_OK || (status != HS_INTERNAL && status == err->status && err->message[0]));
    return status == HS_OK;
}

void hs_check_reply(hs_reply reply)
{
    if (reply.status == HS_HTTP_INTERNAL)
        fprintf(stderr, "%.*s\n", (int)reply.message.body.length, reply.message.body.data);
    HS_DEMAND(reply.status != HS_HTTP_INTERNAL);
    if (!reply.message.coding && !reply.message.body.failed && reply.message.body.length < 1 << 14) {
        json_t *answer =
            json_loadb(reply.message.body.data,
                       reply.message.json_length ? reply.message.json_length : reply.message.body.length,
                       JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

        HS_DEMAND(answer && (reply.status == HS_HTTP_OK || json_object_get(answer, "error")));
        json_decref(answer);
    }
    hs_message_free(&reply.message);
}

int hs_stale_byte = -1;

/* The linker sends our own calls here. */
void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
int __real_posix_memalign(void **out, size_t alignment, size_t bytes),
    __wrap_posix_memalign(void **out, size_t alignment, size_t bytes);

void *__wrap_malloc(size_t bytes)
{
    void *block = __real_malloc(bytes);

    return block && hs_stale_byte >= 0 ? memset(block, hs_stale_byte, bytes) : block;
}

int __wrap_posix_memalign(void **out, size_t alignment, size_t bytes)
{
    const int failure = __real_posix_memalign(out, alignment, bytes);

    if (!failure && hs_stale_byte >= 0)
        memset(*out, hs_stale_byte, bytes);
    return failure;
}

uint8_t hs_take_byte(hs_bytes *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return (uint8_t)*input->data++;
}

void hs_fuzz_write(const char *path, hs_bytes content)
{
    /* Some file systems flush a file that is truncated and written again. */
    remove(path);

    FILE *file = fopen(path, "wb");

    HS_DEMAND(file && fwrite(content.data, 1, content.size, file) == content.size && fclose(file) == 0);
}

static void set_cancel(int signal)
{
    (void)signal;
    cancel = true;
}

const hs_loader *hs_fuzz_loader(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000000}, NULL);
    cancel = false;
    return &loader;
}

bool hs_fuzz_load(const char *path, hs_source *source, hs_loaded_model *out)
{
    hs_error err;

    *source = (hs_source){0};
    *out = (hs_loaded_model){0};
    return hs_accepted(hs_source_init(source, NULL, path, &err), &err) &&
           hs_accepted(hs_load(hs_fuzz_loader(), source, out, NULL, &err), &err);
}

/* libFuzzer's entry points */

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    char name[16] = "";
    hs_error err;

    for (int i = 1; i < *argc; i++)
        sscanf((*argv)[i], "--target=%15s", name);
    for (size_t i = 0; i < HS_COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            target = &targets[i];
    HS_DEMAND(target);

    hs_config_init(&config);
    config.delegates.kind = HS_PLACEMENT_LISTED;
    config.strict_json = true;
    config.max_run_bytes = config.max_body_bytes = 4 << 20;
    config.max_cached_variants = 8;
    hs_config_complete(&config, (hs_resources){.cpus = 1, .memory_bytes = 32 << 20});
    hs_memory_set_limit(config.max_memory_bytes);
    HS_DEMAND(hs_log_start(&(hs_log_options){HS_LOG_ERROR}, &err) == HS_OK);
    HS_DEMAND(hs_workspace_create(&loader.runner.workspace, &err) == HS_OK);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = set_cancel, .sa_flags = SA_RESTART}, NULL);
    return timer_create(CLOCK_THREAD_CPUTIME_ID,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN}, &timer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->try((hs_bytes){.data = (const char *)data, .size = size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    srand48(seed);
    return target->mutate(data, size, room);
}
