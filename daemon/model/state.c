#include "daemon/model/state.h"

hs_status hs_check_state(const hs_loaded_model *loaded, hs_error *err)
{
    if (!loaded->metadata.signature->file->has_state || loaded->settings.state == HS_STATE_RESET)
        return HS_OK;
    return hs_fail(
        err, HS_INVALID,
        "the model has state, a buffer that one call leaves for the next, and none is kept between "
        "requests; if each should start from the initial state, add \"state\": \"reset\" to the "
        "model's settings");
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

hs_status hs_check_sequence(const hs_loaded_model *loaded, const hs_request *request, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;

    if (!request->in_sequence)
        return HS_OK;
    if (loaded->settings.state == HS_STATE_RESET)
        return hs_fail(
            err, HS_INVALID,
            "the request is part of a sequence, but the model has \"state\": \"reset\", so each "
            "starts from the initial state; leave out sequence_id, sequence_start and sequence_end");
    for (int i = 0; i < signature->input_count; i++)
        if (request->inputs.tensors[i].dtype == HS_NO_DTYPE &&
            could_be_state(signature, &signature->inputs[i]))
            return hs_fail(
                err, HS_INVALID,
                "the request is part of a sequence, but nothing is kept between requests, so input "
                "\"%s\" would take its default each time; send that input, or leave out "
                "sequence_id, sequence_start and sequence_end",
                signature->inputs[i].name);
    return HS_OK;
}
