#include "pull/environment.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "api/base/text.h"

enum {
    DEFAULT_STALL_SECONDS = 30,
    LONGEST_STALL_SECONDS = 24 * 60 * 60,
};

/* An empty variable counts as unset. */
static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value && *value ? value : otherwise;
}

static bool is_on(const char *name)
{
    const char *value = variable(name, "");

    return strcmp(value, "1") == 0 || strcasecmp(value, "on") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "true") == 0;
}

static hs_path token_file(void)
{
    const char *home = variable("HOME", "");
    const hs_path user_cache = hs_path_of("%s/.cache", home),
                  hub_home = hs_path_of("%s/huggingface", variable("XDG_CACHE_HOME", user_cache.text)),
                  usual = hs_path_of("%s/token", variable("HF_HOME", hub_home.text));
    const char *path = variable("HF_TOKEN_PATH", usual.text);

    return strncmp(path, "~/", 2) == 0 ? hs_path_of("%s%s", home, path + 1) : hs_path_of("%s", path);
}

/* A line break within it would end the header that it is sent in. */
static hs_status set_token(hs_hub_options *options, const char *text, size_t length, hs_error *err)
{
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    if (length >= sizeof options->token)
        return hs_fail(err, HS_INVALID, "%s is too long to be a token", options->token_source);
    for (size_t i = 0; i < length; i++)
        if (!isgraph((unsigned char)text[i]))
            return hs_fail(err, HS_INVALID, "%s has a space or another character that no token has",
                           options->token_source);
    memcpy(options->token, text, length);
    return HS_OK;
}

static hs_status read_token_file(hs_hub_options *options, hs_error *err)
{
    const hs_path path = token_file();
    hs_buffer file = {0};
    char *text;

    if (access(path.text, F_OK) != 0)
        return HS_OK;
    options->token_source = "the token that hf auth login saved";

    hs_status status = hs_read_whole_file(path.text, sizeof options->token, &file, err);

    if (status == HS_OK)
        status = hs_lines_begin(&file, &text, err);
    if (status == HS_OK)
        status = set_token(options, text, strlen(text), err);
    hs_buffer_free(&file);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", path.text);
}

static hs_status read_token(hs_hub_options *options, hs_error *err)
{
    static const char *const names[] = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"};

    if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return HS_OK;
    for (size_t i = 0; i < HS_COUNT_OF(names) && !*options->token; i++) {
        const char *text = variable(names[i], "");

        options->token_source = names[i];
        HS_TRY(set_token(options, text, strlen(text), err));
    }
    return *options->token ? HS_OK : read_token_file(options, err);
}

hs_status hs_hub_options_read(hs_hub_options *out, hs_error *err)
{
    const char *timeout = variable("HF_HUB_DOWNLOAD_TIMEOUT", NULL), *proxy = variable("HTTP_PROXY", NULL);
    int64_t seconds = DEFAULT_STALL_SECONDS;

    if (is_on("HF_HUB_OFFLINE"))
        return hs_fail(err, HS_INVALID, "HF_HUB_OFFLINE forbids the network; unset it to pull a model");
    if (timeout && (!hs_parse_decimal(timeout, &seconds) || seconds == 0))
        return hs_fail(err, HS_INVALID, "HF_HUB_DOWNLOAD_TIMEOUT is \"%s\"; give a whole number of seconds",
                       timeout);
    if (proxy && setenv("http_proxy", proxy, false) != 0)
        return hs_out_of_memory(err);
    *out = (hs_hub_options){
        .endpoint = hs_path_of("%s", variable("HF_ENDPOINT", "https://huggingface.co")),
        .ca_file =
            variable("SSL_CERT_FILE", variable("REQUESTS_CA_BUNDLE", variable("CURL_CA_BUNDLE", NULL))),
        .ca_folder = variable("SSL_CERT_DIR", NULL),
        .stall_seconds = (long)HS_MIN(seconds, LONGEST_STALL_SECONDS),
    };
    for (size_t end = strlen(out->endpoint.text); end > 0 && out->endpoint.text[end - 1] == '/'; end--)
        out->endpoint.text[end - 1] = '\0';
    return read_token(out, err);
}
