/* routes.c - the table of routes. The first that matches a path has it. api/openapi.yaml describes each one.
 */
#include "api/cohere/codec.h"
#include "api/huggingface/codec.h"
#include "api/oip/codec.h"
#include "api/openai/codec.h"
#include "api/tei/codec.h"
#include "api/v1/codec.h"
#include "daemon/handlers/handlers.h"

#define MODEL "/models/{model}[/versions/{version}]"
#define UNLISTED .is_unlisted = true
#define OPENAI .codec = &hs_openai_codec, .errors = hs_openai_error
#define COHERE .codec = &hs_cohere_codec, .errors = hs_cohere_error
#define TEI(route) .codec = &hs_tei_##route##_codec, .errors = hs_tei_error

/* clang-format off */
const hs_route hs_routes[] = {
    {"POST", "/v2" MODEL "/infer",                    HS_CLIENT,  hs_handle_inference, .codec = &hs_oip_codec},
    {"GET",  "/v2/health/live",                       HS_ANYONE,  hs_handle_live},
    {"GET",  "/v2/health/ready",                      HS_ANYONE,  hs_handle_ready},
    {"GET",  "/v2",                                   HS_CLIENT,  hs_handle_server_metadata},
    {"GET",  "/v2/models",                            HS_CLIENT,  hs_handle_model_list},
    {"GET",  "/v2/models/stats",                      HS_CLIENT,  hs_handle_all_statistics},
    {"GET",  "/v2" MODEL,                             HS_CLIENT,  hs_handle_model_metadata},
    {"GET",  "/v2" MODEL "/ready",                    HS_ANYONE,  hs_handle_model_ready},
    {"GET",  "/v2" MODEL "/config",                   HS_CLIENT,  hs_handle_model_config},
    {"GET",  "/v2" MODEL "/stats",                    HS_CLIENT,  hs_handle_statistics},
    {"GET",  "/v2" MODEL "/variants",                 HS_CLIENT,  hs_handle_variants},
    {"POST", "/v2/repository/index",                  HS_CLIENT,  hs_handle_index},
    {"POST", "/v2/repository/models/{model}/load",    HS_ADMIN,   hs_handle_load},
    {"POST", "/v2/repository/models/{model}/unload",  HS_ADMIN,   hs_handle_unload},
    {"GET",  "/v2/systemsharedmemory[/region/{region}]/status", HS_CLIENT, hs_handle_regions, UNLISTED},
    {"GET",  "/v2/cudasharedmemory[/region/{region}]/status", HS_CLIENT, hs_handle_regions, UNLISTED},
    {"POST", "/v2/systemsharedmemory[/region/{region}]/unregister", HS_CLIENT, hs_handle_unregister, UNLISTED},
    {"POST", "/v2/cudasharedmemory[/region/{region}]/unregister", HS_CLIENT, hs_handle_unregister, UNLISTED},
    {"POST", "/v2/systemsharedmemory/region/{region}/register", HS_CLIENT, hs_handle_register, UNLISTED},
    {"POST", "/v2/cudasharedmemory/region/{region}/register",   HS_CLIENT, hs_handle_register, UNLISTED},
    {"POST", "/v1" MODEL ":predict",                  HS_CLIENT,  hs_handle_inference, .codec = &hs_v1_codec},
    {"GET",  "/v1/models",                            HS_CLIENT,  hs_handle_v1_model_list},
    {"GET",  "/v1" MODEL,                             HS_CLIENT,  hs_handle_v1_model, .catches_verbs = true},
    {"GET",  "/v1" MODEL "/metadata",                 HS_CLIENT,  hs_handle_model_signature},
    {"POST", "/v1/embeddings",                        HS_CLIENT,  hs_handle_text, OPENAI, .action = HS_TEXT_EMBED},
    {"POST", "/v1/rerank",                            HS_CLIENT,  hs_handle_text, COHERE, .action = HS_TEXT_RANK},
    {"POST", "/v2/rerank",                            HS_CLIENT,  hs_handle_text, COHERE, .action = HS_TEXT_RANK},
    {"POST", MODEL,                                   HS_CLIENT,  hs_handle_inference, .codec = &hs_huggingface_codec},
    {"POST", MODEL "/embed",                          HS_CLIENT,  hs_handle_inference, TEI(embed)},
    {"POST", MODEL "/rerank",                         HS_CLIENT,  hs_handle_inference, TEI(rerank)},
    {"POST", MODEL "/predict",                        HS_CLIENT,  hs_handle_inference, TEI(predict)},
    {"POST", MODEL "/tokenize",                       HS_CLIENT,  hs_handle_inference, TEI(tokenize)},
    {"GET",  MODEL "/info",                           HS_CLIENT,  hs_handle_text_info, .errors = hs_tei_error},
    {"GET",  MODEL "/health",                         HS_ANYONE,  hs_handle_text_health, .errors = hs_tei_error},
    {"POST", "/embed",                                HS_CLIENT,  hs_handle_text, TEI(embed), .action = HS_TEXT_EMBED},
    {"POST", "/rerank",                               HS_CLIENT,  hs_handle_text, TEI(rerank), .action = HS_TEXT_RANK},
    {"POST", "/predict",                              HS_CLIENT,  hs_handle_text, TEI(predict), .action = HS_TEXT_CLASSIFY},
    {"POST", "/tokenize",                             HS_CLIENT,  hs_handle_text, TEI(tokenize), .action = HS_TEXT_TOKENIZE},
    {"GET",  "/info",                                 HS_CLIENT,  hs_handle_text_info, .errors = hs_tei_error,
     .action = HS_TEXT_TOKENIZE},
    {"GET",  "/health",                               HS_ANYONE,  hs_handle_text_health, .errors = hs_tei_error,
     .action = HS_TEXT_TOKENIZE},
    {"GET",  "/metrics",                              HS_MONITOR, hs_handle_metrics},
    {"GET",  "/openapi.json",                         HS_CLIENT,  hs_handle_openapi},
    {"GET",  "/",                                     HS_ANYONE,  hs_handle_alive},
    {"GET",  "/ui",                                   HS_ANYONE,  hs_handle_page, .is_page = true},
    {"GET",  "/ui/status",                            HS_CLIENT,  hs_handle_page_status},
    {"GET",  "/ui/{file}",                            HS_ANYONE,  hs_handle_page_file, .is_page = true},
    {"GET",  "/ui" MODEL,                             HS_CLIENT,  hs_handle_page_model},
    {"GET",  "/ui" MODEL "/variants/{id}",            HS_CLIENT,  hs_handle_page_variant},
    {0},
};
/* clang-format on */
