/* naming.h - applies the "inputs", "outputs" and "axes" settings to a model.
 *
 * Threads: the one that is setting the model up. */
#ifndef HS_DAEMON_NAMING_H
#define HS_DAEMON_NAMING_H

#include "daemon/config/model_settings.h"

/* Inputs are renamed first, so every other setting knows them by their new names. */
hs_status hs_apply_names(hs_model *model, const hs_model_settings *settings, hs_error *err);

#endif
