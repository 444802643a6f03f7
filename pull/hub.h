/* hub.h - the three calls to Hugging Face's hub that a pull makes, and what their refusals mean.
 *
 * Ownership: a hub starts as {0}, borrows the strings that it is given, and needs hs_hub_close even if
 *            opening failed. */
#ifndef HS_PULL_HUB_H
#define HS_PULL_HUB_H

#include "pull/client.h"
#include "pull/listing.h"

typedef struct hs_hub {
    hs_hub_options options;
    hs_client client;
    const char *repository, *revision;
    hs_hash_text commit;
    json_t *listing;
} hs_hub;

/* Resolves the revision to a commit, and lists that commit's files. Every later call names the commit. */
hs_status hs_hub_open(hs_hub *hub, const char *repository, const char *revision, hs_error *err);
hs_status hs_hub_get_file(hs_hub *hub, const char *source, hs_body_sink *sink, hs_error *err);
void hs_hub_close(hs_hub *hub);

#endif
