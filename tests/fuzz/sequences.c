/* sequences.c - a decoder's file, taken through a short sequence. Room to spare in its caches must not change
 * what it answers, so a second state is made to take its exact shapes. */
#include <math.h>

#include "daemon/model/execute.h"
#include "daemon/model/state.h"
#include "engine/runtime/state.h"
#include "tests/fuzz/fuzz.h"

typedef struct caller {
    hs_sequence_state sequence;
    hs_request request;
    hs_inference inference;
} caller;

static hs_status ask(hs_loaded_model *loaded, caller *c, int64_t tokens, bool is_exact, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    hs_tensor_list *inputs = &c->request.inputs;

    HS_TRY(hs_tensor_list_init(inputs, signature->input_count, err));
    for (int i = 0; i < inputs->count; i++) {
        if (signature->inputs[i].has_default)
            continue;
        inputs->tensors[i] = (hs_tensor){.dtype = signature->inputs[i].dtype, .shape = {2, {1, tokens}}};
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        for (int64_t k = 0; k < tokens; k++)
            hs_store_int(inputs->tensors[i].dtype, inputs->tensors[i].data, (size_t)k, k + tokens);
    }
    HS_TRY(hs_prepare_in_sequence(loaded, &c->sequence, &c->request, err));
    c->sequence.kept->is_exact_once = is_exact;
    c->inference.sequence = &c->sequence;
    HS_TRY(hs_inference_start(&c->inference, inputs, err));
    return hs_match_and_execute(loaded, &c->inference, &hs_fuzz_loader()->runner, err);
}

/* A model that has been mutated may cancel or overflow, so only plain FP32 results are compared, and loosely.
 */
static void check_alike(const hs_tensor *a, const hs_tensor *b)
{
    double largest = 1, error = 0;

    HS_DEMAND(hs_shape_equal(&a->shape, &b->shape));
    for (size_t i = 0; a->dtype == HS_F32 && i < hs_shape_count(&a->shape); i++) {
        largest = fmax(largest, fabs(hs_load_real(HS_F32, b->data, i)));
        error = fmax(error, fabs(hs_load_real(HS_F32, a->data, i) - hs_load_real(HS_F32, b->data, i)));
    }
    HS_DEMAND(largest > 100 || error <= 0.01 * largest);
}

static void converse(hs_loaded_model *loaded)
{
    caller callers[2] = {0};
    bool goes_on = true;

    for (int round = 0; round < 3 && goes_on; round++) {
        hs_error err;

        for (int i = 0; i < 2; i++)
            goes_on &= hs_accepted(ask(loaded, &callers[i], round == 0 ? 3 : 1, i == 1, &err), &err);
        for (int i = 0; goes_on && i < callers->inference.outputs.count; i++)
            check_alike(&callers[0].inference.outputs.tensors[i], &callers[1].inference.outputs.tensors[i]);
        for (caller *c = callers; c < callers + 2; c++) {
            if (goes_on)
                hs_sequence_state_commit(&c->sequence);
            else
                hs_sequence_state_roll_back(&c->sequence);
            hs_inference_free(&c->inference);
            hs_request_free(&c->request);
        }
    }
    for (int i = 0; i < 2; i++)
        hs_sequence_state_free(&callers[i].sequence);
}

void hs_fuzz_decoder(hs_bytes input)
{
    hs_source source;
    hs_loaded_model loaded;

    hs_fuzz_write("decoder/model.onnx", input);
    if (hs_fuzz_load("decoder", &source, &loaded))
        converse(&loaded);
    hs_loaded_model_free(&loaded);
}
