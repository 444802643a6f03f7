#include "api/metadata.h"

hs_reply hs_reply_server_metadata(void)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{ss ss s[s]}", "name", PACKAGE_NAME, "version",
                                               PACKAGE_VERSION, "extensions", "binary_tensor_data"));
}

hs_reply hs_reply_server_live(void)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{sb}", "live", true));
}

static hs_reply readiness(json_t *document, const hs_error *why_not)
{
    hs_json_put(&document, "ready", json_boolean(!why_not));
    if (why_not)
        hs_json_put(&document, "error", hs_json_text(why_not->message));
    return hs_reply_json(why_not ? HS_HTTP_UNAVAILABLE : HS_HTTP_OK, document);
}

hs_reply hs_reply_server_ready(const hs_error *why_not)
{
    /* The protocol's text shows "live" here, and KServe reads "ready". */
    return readiness(json_pack("{sb}", "live", true), why_not);
}

hs_reply hs_reply_model_ready(hs_model_id id, const hs_error *why_not)
{
    return readiness(json_pack("{ss}", "name", id.name), why_not);
}

hs_reply hs_reply_model_status(hs_model_id id, bool loading, const hs_error *why_not)
{
    const char *state = loading ? "LOADING" : why_not ? "END" : "AVAILABLE";
    json_t *status = json_pack("{ss so}", "error_code", why_not ? "UNAVAILABLE" : "OK", "error_message",
                               hs_json_text(why_not ? why_not->message : ""));

    return readiness(json_pack("{ss s[{ss ss so}]}", "name", id.name, "model_version_status", "version",
                               id.version, "state", state, "status", status),
                     why_not);
}

hs_reply hs_reply_model_metadata(hs_model_id id, const hs_signature *signature)
{
    json_t *document =
        json_pack("{ss s[s] ss}", "name", id.name, "versions", id.version, "platform", signature->platform);

    hs_json_put(&document, "inputs", hs_json_ports(signature->inputs, signature->input_count));
    hs_json_put(&document, "outputs", hs_json_ports(signature->outputs, signature->output_count));
    return hs_reply_json(HS_HTTP_OK, document);
}

hs_reply hs_reply_model_list(json_t *names)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{so}", "models", names));
}
