#include "daemon/ui/page.h"

#include <string.h>

#include "daemon/ui/files.h"

#define INDEX "index.html"

/* Names and errors come from model files and clients. Should one ever reach the page as markup, it could
 * neither run nor fetch anything; and with no trusted type allowed, the browser refuses such a write. */
const hs_header hs_page_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
     "trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {0},
};

static const char *text_of(const char *name)
{
    for (const hs_page_file *file = hs_page_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return (const char *)file->text;
    return NULL;
}

static const char *type_of(const char *name)
{
    const char *extension = strrchr(name, '.');

    return strcmp(extension, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

static hs_reply reply_of(const char *name)
{
    return (hs_reply){.status = HS_HTTP_OK, .content_type = type_of(name), .headers = hs_page_headers};
}

/* Only relative links survive a proxy that adds a prefix. index.html has them as seen from /ui/, each
 * beginning "./", and from /ui they must begin "ui/". */
hs_reply hs_reply_page(const char *path)
{
    const char *text = text_of(INDEX), *link;
    const bool is_in_folder = path[strlen(path) - 1] == '/';
    hs_reply reply = reply_of(INDEX);

    while (!is_in_folder && (link = strstr(text, "\"./"))) {
        hs_buffer_append(&reply.body, text, (size_t)(link - text));
        hs_buffer_append_text(&reply.body, "\"ui/");
        text = link + strlen("\"./");
    }
    hs_buffer_append_text(&reply.body, text);
    return reply;
}

hs_reply hs_reply_page_file(const char *name)
{
    const char *text = text_of(name);

    if (!text)
        return hs_reply_refusal(HS_HTTP_NOT_FOUND, "the status page has no such file; the page is at /ui");

    hs_reply reply = reply_of(name);

    hs_buffer_append_text(&reply.body, text);
    return reply;
}
