/* fuzz.h - what the fuzz targets share. They are one program, and --target=NAME picks among them. */
#ifndef HS_TESTS_FUZZ_H
#define HS_TESTS_FUZZ_H

#include "daemon/net/reply.h"
#include "daemon/repository/load.h"

enum {
    HS_SERVED_MODELS = 9 /* as many as seeds.py saves */
};

typedef struct hs_bytes {
    const char *data;
    size_t size;
} hs_bytes;

/* Changes the input in place, and returns its new size. */
typedef size_t hs_mutator(uint8_t *data, size_t size, size_t room);

void hs_fuzz_v2(hs_bytes input), hs_fuzz_v1(hs_bytes input), hs_fuzz_binary(hs_bytes input),
    hs_fuzz_routes(hs_bytes input), hs_fuzz_hosts(hs_bytes input), hs_fuzz_numbers(hs_bytes input),
    hs_fuzz_settings(hs_bytes input), hs_fuzz_npy(hs_bytes input), hs_fuzz_onnx(hs_bytes input),
    hs_fuzz_decoder(hs_bytes input), hs_fuzz_pte(hs_bytes input), hs_fuzz_ptd(hs_bytes input),
    hs_fuzz_pytree(hs_bytes input);
void hs_fuzz_text_protocols(hs_bytes input), hs_fuzz_json_view(hs_bytes input);
void hs_fuzz_grpc(hs_bytes input), hs_fuzz_triton_config(hs_bytes input);
void hs_fuzz_text_folders(hs_bytes input);
void hs_fuzz_photo_files(hs_bytes input), hs_fuzz_photo_requests(hs_bytes input),
    hs_fuzz_photo_recipes(hs_bytes input);
void hs_fuzz_hub(hs_bytes input), hs_fuzz_external_data(hs_bytes input);
void hs_fuzz_huggingface(hs_bytes input), hs_fuzz_coreml(hs_bytes input);
void hs_fuzz_tokenizer(hs_bytes input), hs_fuzz_tokens(hs_bytes input);
hs_mutator hs_mutate_json, hs_mutate_protobuf, hs_mutate_program;
/* libFuzzer's own, which knows no format. */
hs_mutator LLVMFuzzerMutate;

/* It follows a program's bytes, where the reader does not look. */
typedef struct hs_program_trailer {
    uint32_t begin, end; /* the bytes that matter most to the method */
    char method[56];
} hs_program_trailer;

#define HS_DEMAND(condition) ((condition) ? (void)0 : hs_fuzz_abort(#condition, __FILE__, __LINE__))
_Noreturn void hs_fuzz_abort(const char *condition, const char *file, int line);
/* Whether it is HS_OK. Anything else must be a refusal that has a reason. */
bool hs_accepted(hs_status status, const hs_error *err);
/* Frees the reply, which must not be a 500, and must be well-formed. */
void hs_check_reply(hs_reply reply);

/* Unless it is negative, new memory is filled with it. */
extern int hs_stale_byte;

/* Takes a byte off the front, or gives 0. */
uint8_t hs_take_byte(hs_bytes *input);
/* Paths start from the working folder, which fuzz/seeds.py has filled with models. */
void hs_fuzz_write(const char *path, hs_bytes content);
/* Its runner is cancelled a moment after each call, since a valid model may ask for any amount of work. */
const hs_loader *hs_fuzz_loader(void);
/* `source` is filled in, and must outlive `out`, which needs hs_loaded_model_free. */
bool hs_fuzz_load(const char *path, hs_source *source, hs_loaded_model *out);

#endif
