/* triton_config.h - reads the config.pbtxt in a model's folder, and takes the settings that choose the
 * model's versions and its file. daemon/model/triton_ports.h applies the rest, once the model is loaded.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_TRITON_CONFIG_H
#define HS_DAEMON_TRITON_CONFIG_H

#include "daemon/repository/source.h"

/* The file need not exist. The path is empty for a model that has no folder of its own. */
hs_path hs_triton_config_file(const hs_source *source);
bool hs_holds_triton_config(const char *folder);
/* Whether it also has a numbered folder, whatever is in that. */
bool hs_is_triton_folder(const char *folder);

/* Adds what the file says, if there is one, to the settings that were read from *document. Their own keys
 * win. It may replace *document, which owns all that the settings borrow. It fails if the model needs
 * something that the server lacks. Messages do not say which file was read. */
hs_status hs_triton_config_add(const hs_source *source, json_t **document, hs_model_settings *settings,
                               hs_error *err);
/* Says in one line what the file has that is not acted on. */
void hs_triton_config_log(const hs_source *source, const json_t *config);

#endif
