/* formats.c - tells a file's format by its first bytes, to say what was given in place of a model or of JSON.
 */
#include <string.h>
#include <strings.h>

#include "hotshape/engine.h"

typedef struct mark {
    size_t offset, size;
    const char *bytes;
    hs_format format;
} mark;

#define AT(place, text) .offset = (place), .size = sizeof(text) - 1, .bytes = (text)
/* The high bytes of the offset of a flatbuffer's root, and its identifier. */
#define FLATBUFFER(identifier) AT(2, "\0\0" identifier)

static const char pickle[] = "a Python pickle, such as a PyTorch or scikit-learn model";
static const char export[] = "export the model to ONNX or ExecuTorch";
static const char unpack[] = "unpack it, and serve the .onnx or .pte file inside";
static const char download[] = "the download went wrong; fetch the file itself, which on Hugging Face has "
                               "/resolve/ in its address in place of /blob/";
static const char pick_model[] = "give the model's .onnx or .pte file";

static const mark marks[] = {
    {FLATBUFFER("FT01FH01"),
     {"a file of ExecuTorch weights", HS_FORMAT_OTHER, "serve the .pte that was exported with it"}},
    {FLATBUFFER("ORTM"),
     {"an ONNX Runtime .ort file", HS_FORMAT_OTHER, "serve the .onnx file that it was converted from"}},
    {FLATBUFFER("TFL3"),
     {"a TensorFlow Lite (.tflite) model", HS_FORMAT_OTHER,
      "convert it to ONNX, as with python -m tf2onnx.convert --tflite"}},
    {AT(0, "GGUF"),
     {"a GGUF file, for llama.cpp", HS_FORMAT_OTHER, "export the original model to ONNX or ExecuTorch"}},
    {AT(0, "lmgg"), {"a GGML file", HS_FORMAT_OTHER, "export the original model to ONNX or ExecuTorch"}},
    {AT(0, "ftrt"), {"a TensorRT engine", HS_FORMAT_OTHER, "serve the .onnx file that it was built from"}},
    {AT(0, "ptrt"), {"a TensorRT engine", HS_FORMAT_OTHER, "serve the .onnx file that it was built from"}},
    {AT(4, "\0\0\0\0{"), {"a safetensors file, which holds weights and no graph", HS_FORMAT_OTHER, export}},
    {AT(0, "\x89HDF"), {"an HDF5 file, such as a Keras model", HS_FORMAT_OTHER, "export the model to ONNX"}},
    {AT(0, "PK\3\4"),
     {"a zip archive, such as a PyTorch checkpoint or a Keras model", HS_FORMAT_OTHER,
      "export the model to ONNX or ExecuTorch, or unpack the archive if it holds one"}},
    {AT(0, "\x80\2"), {pickle, HS_FORMAT_OTHER, export}},
    {AT(0, "\x80\3"), {pickle, HS_FORMAT_OTHER, export}},
    {AT(0, "\x80\4"), {pickle, HS_FORMAT_OTHER, export}},
    {AT(0, "\x80\5"), {pickle, HS_FORMAT_OTHER, export}},
    {AT(0, "version https://git-lfs"),
     {"a Git LFS pointer", HS_FORMAT_TEXT, "fetch the model with git lfs pull"}},
    {AT(0, "\x1f\x8b"),
     {"a gzip file", HS_FORMAT_GZIP, "unpack it with gunzip, or with tar xzf if it is an archive"}},
    {AT(0, "BZh"), {"a bzip2 file", HS_FORMAT_OTHER, unpack}},
    {AT(0, "\xfd"
           "7zXZ"),
     {"an xz file", HS_FORMAT_OTHER, unpack}},
    {AT(0, "\x28\xb5\x2f\xfd"), {"a Zstandard file", HS_FORMAT_OTHER, unpack}},
    {AT(0, "7z\xbc\xaf"), {"a 7-Zip archive", HS_FORMAT_OTHER, unpack}},
    {AT(256, "\0ustar"), {"a tar archive", HS_FORMAT_OTHER, unpack}},
    {AT(0, "\x93NUMPY"), {"a NumPy .npy file", HS_FORMAT_OTHER, pick_model}},
    {AT(0, "\xff\xd8\xff"), {"a JPEG image", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "\x89PNG"), {"a PNG image", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "GIF8"), {"a GIF image", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "II*\0"), {"a TIFF image", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "MM\0*"), {"a TIFF image", HS_FORMAT_MEDIA, pick_model}},
    {AT(8, "WEBPVP8"), {"a WebP image", HS_FORMAT_MEDIA, pick_model}},
    {AT(8, "WAVEfmt "), {"a WAV recording", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "fLaC"), {"a FLAC recording", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "OggS"), {"an Ogg recording", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "ID3"), {"an MP3 recording", HS_FORMAT_MEDIA, pick_model}},
    {AT(0, "%PDF"), {"a PDF document", HS_FORMAT_MEDIA, pick_model}},
};

/* Those that are text are told by how they start, in either case, after any space. */
static const mark openings[] = {
    {AT(0, "<!doctype html"), {"an HTML page", HS_FORMAT_TEXT, download}},
    {AT(0, "<html"), {"an HTML page", HS_FORMAT_TEXT, download}},
    {AT(0, "<?xml"),
     {"an XML document, such as a server's error or an OpenVINO model", HS_FORMAT_TEXT, pick_model}},
    {AT(0, "<"), {"an HTML page or other markup", HS_FORMAT_TEXT, download}},
    {AT(0, "{"),
     {"JSON text, such as a model's configuration or a server's error", HS_FORMAT_TEXT, pick_model}},
    {AT(0, ""), {"plain text, perhaps from a download that failed", HS_FORMAT_TEXT, pick_model}},
};

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static const hs_format *find_text_format(const char *head, size_t size)
{
    const char *end = head + size;

    for (const char *at = head; at < end; at++)
        if ((unsigned char)*at < ' ' && !is_space(*at))
            return NULL;
    if (size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0)
        head += 3;
    while (head < end && is_space(*head))
        head++;
    for (const mark *each = openings; each < openings + HS_COUNT_OF(openings); each++)
        if (each->size <= (size_t)(end - head) && strncasecmp(head, each->bytes, each->size) == 0)
            return &each->format;
    return NULL;
}

const hs_format *hs_find_format(const char *head, size_t size)
{
    for (const mark *each = marks; each < marks + HS_COUNT_OF(marks); each++)
        if (each->offset + each->size <= size && memcmp(head + each->offset, each->bytes, each->size) == 0)
            return &each->format;
    return find_text_format(head, HS_MIN(size, HS_FORMAT_HEAD_BYTES));
}
