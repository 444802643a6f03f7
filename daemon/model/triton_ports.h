/* triton_ports.h - the inputs and outputs that a config.pbtxt gives a model. They may have other shapes than
 * the model's own, and leave outputs out. Requests are decoded and answered by these.
 *
 * A port that does not fit the model is logged, and served as the model has it. Triton would not have loaded
 * such a model, so no client expects anything else.
 *
 * Ownership: the ports borrow the model's signature and its settings. They start as {0}, must not move, and
 *            need hs_triton_ports_free even if they fail to start.
 * Threads:   any thread, once they have started. */
#ifndef HS_DAEMON_TRITON_PORTS_H
#define HS_DAEMON_TRITON_PORTS_H

#include "api/base/tensor_list.h"
#include "api/model_metadata.h"
#include "daemon/model/signature.h"

typedef struct hs_triton_port {
    int index;             /* in the model's own signature */
    hs_shape outer, inner; /* for clients, and for the model; the rank is HS_UNKNOWN if the file gives none */
    bool is_reshaped, has_rows;
    json_t *entry; /* in the file, or NULL */
} hs_triton_port;

typedef struct hs_triton_ports {
    hs_served_signature signature; /* the inputs are in the model's order, and the outputs in the file's */
    hs_signature file;
    hs_served_port *served;
    hs_triton_port *ports; /* NULL for a model that has no config.pbtxt; the outputs follow the inputs */
    hs_labels *labels;
    size_t max_batch_size;
    bool limits_rows, limits_dims; /* not if model.json says otherwise */
    bool has_misfit;
    const char *model_name;
} hs_triton_ports;

/* Matches the file's ports to the model's. It takes those that do not fit out of `settings->triton`, and
 * tells the draft's inputs their usual sizes. */
hs_status hs_triton_ports_start(hs_triton_ports *ports, hs_signature_draft *draft,
                                const hs_model_settings *settings, const char *model_name, hs_error *err);
/* Logs something in the file that does not fit the model. */
void hs_triton_ports_complain(hs_triton_ports *ports, const hs_error *misfit);
/* Gives the model as its clients see it. Call this once the model's own metadata is complete. */
void hs_triton_ports_serve(hs_triton_ports *ports, const hs_model_metadata *own, json_t *config,
                           hs_model_metadata *out);
void hs_triton_ports_free(hs_triton_ports *ports);

/* Gives a shape that a client would send the shape that the model takes. */
hs_status hs_triton_take_shape(const hs_triton_ports *ports, int input, hs_shape *shape, hs_error *err);
/* Puts the outputs that are served first in the list, in their order and shapes. */
hs_status hs_triton_give_outputs(const hs_triton_ports *ports, hs_tensor_list *outputs, hs_error *err);

#endif
