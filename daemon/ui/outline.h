/* outline.h - describes a model's variants for the status page. Hundreds of variants with a thousand nodes
 * each would be too much to send at once. So each is first sent as an outline without its nodes, with an id
 * by which the page can ask for them.
 *
 * Threads: any thread that may wait for compiles. Each value is a new reference, or NULL if there is no
 *          memory. */
#ifndef HS_DAEMON_OUTLINE_H
#define HS_DAEMON_OUTLINE_H

#include "api/json/json.h"
#include "daemon/model/compiler.h"

json_t *hs_json_variant_outline(const hs_served_signature *signature, const hs_variant_info *variant);
bool hs_variant_has_id(const hs_variant_info *variant, const char *id);
/* Adds what only the page needs to the description of a model, as hs_json_put would. */
void hs_outline_complete(json_t **description, const hs_compiler *compiler);

#endif
