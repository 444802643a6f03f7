#include "daemon/ui/page.h"

#include <string.h>

#include "daemon/ui/files.h"

#define INDEX "index.html"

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

/* Only relative links survive a proxy that adds a prefix. index.html has them as seen from /ui/, each
 * beginning "./", and from /ui they must begin "ui/". */
hs_message hs_page_index(const char *path)
{
    const char *text = text_of(INDEX), *link;
    const bool is_in_folder = path[strlen(path) - 1] == '/';
    hs_message page = {.content_type = type_of(INDEX)};

    while (!is_in_folder && (link = strstr(text, "\"./"))) {
        hs_buffer_append(&page.body, text, (size_t)(link - text));
        hs_buffer_append_text(&page.body, "\"ui/");
        text = link + strlen("\"./");
    }
    hs_buffer_append_text(&page.body, text);
    return page;
}

bool hs_page_find_file(const char *name, hs_message *out)
{
    const char *text = text_of(name);

    if (!text)
        return false;
    *out = (hs_message){.content_type = type_of(name)};
    hs_buffer_append_text(&out->body, text);
    return true;
}
