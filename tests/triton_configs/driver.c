/* driver.c - parses each config.pbtxt that is named, and writes its wire form beside it as NAME.pb, or the
 * reason for refusing it as NAME.error. */
#include <stdlib.h>

#include "api/triton/schema.h"
#include "daemon/system/files.h"

static bool convert(const char *path)
{
    hs_buffer text = {0}, result = {0};
    json_t *config = NULL;
    hs_error err;

    if (hs_read_whole_file(path, 1 << 24, &text, &err) == HS_OK &&
        hs_pb_parse_text(hs_triton_config_type, text.data, text.length, &config, &err) == HS_OK)
        hs_pb_write_json(&result, hs_triton_config_type, config);
    else
        hs_buffer_append_text(&result, err.message);

    FILE *out = fopen(hs_path_of("%s.%s", path, config ? "pb" : "error").text, "wb");
    bool is_written = out && (result.length == 0 || fwrite(result.data, result.length, 1, out) == 1);

    is_written &= out && fclose(out) == 0 && !result.failed;
    json_decref(config);
    hs_buffer_free(&text);
    hs_buffer_free(&result);
    return is_written;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!convert(argv[i]))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
