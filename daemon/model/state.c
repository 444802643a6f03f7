#include "daemon/model/state.h"

#include <inttypes.h>

#include "daemon/model/execute.h"

#define OR_RESET                                                                                             \
    "if each request should start from the initial state, add \"state\": \"reset\" to the model's settings"

hs_status hs_check_state(const hs_loaded_model *loaded, hs_error *err)
{
    const hs_signature *file = loaded->metadata.signature->file;

    if (!file->has_state || file->keeps_state || loaded->settings.state.is_reset)
        return HS_OK;
    return hs_fail(err, HS_INVALID,
                   "the model has state that cannot be kept, since the program needs a buffer's value in "
                   "advance; " OR_RESET);
}

/* Whether some output could be this input's next value. */
static bool could_be_state(const hs_served_signature *signature, const hs_served_port *input)
{
    for (int i = 0; i < signature->output_count; i++) {
        const hs_served_port *output = &signature->outputs[i];

        if (output->dtype == input->dtype &&
            (output->shape.rank == input->shape.rank || output->shape.rank == HS_UNKNOWN ||
             input->shape.rank == HS_UNKNOWN))
            return true;
    }
    return false;
}

static hs_status check_stateless(const hs_loaded_model *loaded, const hs_request *request, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;

    if (!request->in_sequence)
        return HS_OK;
    if (loaded->settings.state.is_reset)
        return hs_fail(
            err, HS_INVALID,
            "the request is part of a sequence, but the model has \"state\": \"reset\", so each "
            "starts from the initial state; leave out sequence_id, sequence_start and sequence_end");
    for (int i = 0; i < signature->input_count; i++)
        if (request->inputs.tensors[i].dtype == HS_NO_DTYPE &&
            could_be_state(signature, &signature->inputs[i]))
            return hs_fail(
                err, HS_INVALID,
                "the request is part of a sequence, but the model keeps no state, so input \"%s\" would take "
                "its default each time; send that input, or pair it with an output in the model's \"state\" "
                "setting, or leave out sequence_id, sequence_start and sequence_end",
                signature->inputs[i].name);
    return HS_OK;
}

hs_status hs_prepare_in_sequence(const hs_loaded_model *loaded, hs_sequence_state *sequence,
                                 hs_request *request, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    const size_t most = loaded->settings.max_sequence_length;

    HS_TRY(hs_check_state(loaded, err));
    if (!hs_has_sequences(loaded))
        return check_stateless(loaded, request, err);
    if (!sequence)
        return hs_fail(err, HS_INVALID,
                       "the model has state, so a request needs the parameter \"sequence_id\", over gRPC or "
                       "/v2/models/NAME/infer, and the first of a sequence needs \"sequence_start\" too%s",
                       signature->file->has_state ? "; " OR_RESET : "");
    if (!sequence->kept && signature->file->keeps_state && !(sequence->kept = hs_state_create(loaded->model)))
        return hs_out_of_memory(err);
    if (sequence->kept && hs_state_length(sequence->kept) >= 0)
        sequence->place.length = hs_state_length(sequence->kept);
    sequence->next_place = sequence->place;
    HS_TRY(hs_sequence_inputs_fill(&loaded->sequence_inputs, signature, &sequence->mark,
                                   &sequence->next_place, &request->inputs, err));
    /* Where the tokens cannot be counted in advance, a request adds one at least. */
    if (most > 0 && (size_t)HS_MAX(sequence->next_place.length, sequence->place.length + 1) > most)
        return hs_blame_sequence(&sequence->mark, HS_INVALID, err,
                                 "is full: it holds %" PRId64
                                 " tokens, and the model's max_sequence_length is %zu",
                                 sequence->place.length, most);
    return HS_OK;
}

static hs_status try_as_first(hs_loaded_model *loaded, const hs_inference *failed, const hs_runner *runner,
                              const atomic_bool *cancel, hs_sequence_state *fresh, hs_request *request,
                              hs_inference *inference)
{
    hs_error err;

    HS_TRY(hs_tensor_list_init(&request->inputs, failed->inputs->count, &err));
    for (int i = 0; i < request->inputs.count; i++)
        if (!hs_follows_length(&loaded->sequence_inputs, i))
            request->inputs.tensors[i] = failed->inputs->tensors[i];
    HS_TRY(hs_prepare_in_sequence(loaded, fresh, request, &err));
    HS_TRY(hs_inference_start(inference, &request->inputs, &err));
    return runner ? hs_match_and_execute(loaded, inference, runner, &err)
                  : hs_inference_match(inference, &loaded->selector, true, cancel, &err);
}

/* No file says how many tokens its model can take: a table of positions or a cache just runs out. Another
 * number of rows is the request's own fault. */
void hs_explain_if_full(hs_loaded_model *loaded, const hs_inference *inference, const hs_runner *runner,
                        const atomic_bool *cancel, hs_error *err)
{
    const hs_sequence_state *sequence = inference->sequence;

    if (err->status != HS_INVALID || !sequence || sequence->place.length == 0 ||
        sequence->next_place.length <= sequence->place.length || sequence->next_place.is_irregular ||
        sequence->next_place.rows != sequence->place.rows)
        return;

    const hs_error cause = *err;
    hs_sequence_state fresh = {.mark = sequence->mark};
    hs_inference first = {.sequence = &fresh};
    hs_request request = {0};

    if (try_as_first(loaded, inference, runner, cancel, &fresh, &request, &first) == HS_OK)
        hs_blame_sequence(
            &sequence->mark, HS_INVALID, err,
            "is full: it holds %" PRId64 " tokens, and the model cannot add %" PRId64 " more: %s",
            sequence->place.length, sequence->next_place.length - sequence->place.length, cause.message);
    hs_inference_free(&first);
    hs_request_free(&request);
    hs_sequence_state_free(&fresh);
}

void hs_sequence_state_commit(hs_sequence_state *sequence)
{
    sequence->place = sequence->next_place;
    if (sequence->kept)
        hs_state_commit(sequence->kept);
}

bool hs_sequence_state_roll_back(hs_sequence_state *sequence)
{
    return !sequence->kept || hs_state_roll_back(sequence->kept);
}

void hs_sequence_state_free(hs_sequence_state *sequence)
{
    hs_state_free(sequence->kept);
    *sequence = (hs_sequence_state){0};
}
