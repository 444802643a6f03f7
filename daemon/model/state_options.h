/* state_options.h - tells the engine which of a model's ports are state, from the "state" setting or else
 * from the sequence_batching of a config.pbtxt.
 *
 * Ownership: the options borrow from the settings. They start as {0}, and need hs_state_options_free even if
 *            they fail to be read.
 * Threads:   any thread. */
#ifndef HS_DAEMON_STATE_OPTIONS_H
#define HS_DAEMON_STATE_OPTIONS_H

#include "api/base/buffer.h"
#include "daemon/config/model_settings.h"

typedef struct hs_state_options {
    hs_state_pair *pairs;
    size_t count;
    struct hs_first_state *firsts; /* by pair */
} hs_state_options;

/* Reads a file of the model's folder "initial_state". */
typedef hs_status hs_state_file_reader(const void *context, const char *name, hs_buffer *out, hs_error *err);

hs_status hs_state_options_read(hs_state_options *options, const hs_model_settings *settings,
                                hs_state_file_reader *read_file, const void *context, hs_error *err);
void hs_state_options_free(hs_state_options *options);

#endif
