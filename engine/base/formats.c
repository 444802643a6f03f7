/* formats.c - recognises a file's format by its first bytes, so that an error can say what was given in place
 * of a model or of JSON. */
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
static const char export[] = "export the model to ONNX or ExecuTorch. A Hugging Face encoder needs only "
                             "safetensors, which save_pretrained writes";
static const char unpack[] = "unpack it, and serve the .onnx or .pte file inside";
static const char download[] = "the download went wrong; fetch the file itself, which on Hugging Face has "
                               "/resolve/ in its address in place of /blob/";
static const char pick_model[] = "give the model's .onnx, .pte or .safetensors file";

static const mark marks[] = {
    {FLATBUFFER("FT01FH01"),
     {.name = "a file of ExecuTorch weights",
      .kind = HS_FORMAT_OTHER,
      .advice = "serve the .pte that was exported with it"}},
    {FLATBUFFER("ORTM"),
     {.name = "an ONNX Runtime .ort file",
      .kind = HS_FORMAT_OTHER,
      .advice = "serve the .onnx file that it was converted from"}},
    {FLATBUFFER("TFL3"),
     {.name = "a TensorFlow Lite (.tflite) model",
      .kind = HS_FORMAT_OTHER,
      .advice = "convert it to ONNX, as with python -m tf2onnx.convert --tflite"}},
    {AT(0, "GGUF"),
     {.name = "a GGUF file, for llama.cpp",
      .kind = HS_FORMAT_OTHER,
      .advice = "export the original model to ONNX or ExecuTorch"}},
    {AT(0, "lmgg"),
     {.name = "a GGML file",
      .kind = HS_FORMAT_OTHER,
      .advice = "export the original model to ONNX or ExecuTorch"}},
    {AT(0, "ftrt"),
     {.name = "a TensorRT engine",
      .kind = HS_FORMAT_OTHER,
      .advice = "serve the .onnx file that it was built from"}},
    {AT(0, "ptrt"),
     {.name = "a TensorRT engine",
      .kind = HS_FORMAT_OTHER,
      .advice = "serve the .onnx file that it was built from"}},
    {AT(4, "\0\0\0\0{"),
     {.name = "a safetensors file, which holds weights and no graph",
      .kind = HS_FORMAT_OTHER,
      .advice = "name it model.safetensors and put its config.json beside it, or export the model to ONNX or "
                "ExecuTorch"}},
    {AT(0, "\x89HDF"),
     {.name = "an HDF5 file, such as a Keras model",
      .kind = HS_FORMAT_OTHER,
      .advice = "export the model to ONNX"}},
    {AT(0, "PK\3\4"),
     {.name = "a zip archive, such as a PyTorch checkpoint or a Keras model",
      .kind = HS_FORMAT_OTHER,
      .advice = "export the model to ONNX or ExecuTorch, or unpack the archive if it holds one. A Hugging "
                "Face encoder needs only safetensors, which save_pretrained writes"}},
    {AT(0, "\x80\2"), {.name = pickle, .kind = HS_FORMAT_OTHER, .advice = export}},
    {AT(0, "\x80\3"), {.name = pickle, .kind = HS_FORMAT_OTHER, .advice = export}},
    {AT(0, "\x80\4"), {.name = pickle, .kind = HS_FORMAT_OTHER, .advice = export}},
    {AT(0, "\x80\5"), {.name = pickle, .kind = HS_FORMAT_OTHER, .advice = export}},
    {AT(0, "version https://git-lfs"),
     {.name = "a Git LFS pointer", .kind = HS_FORMAT_TEXT, .advice = "fetch the model with git lfs pull"}},
    {AT(0, "\x1f\x8b"),
     {.name = "a gzip file",
      .kind = HS_FORMAT_GZIP,
      .advice = "unpack it with gunzip, or with tar xzf if it is an archive"}},
    {AT(0, "BZh"), {.name = "a bzip2 file", .kind = HS_FORMAT_OTHER, .advice = unpack}},
    {AT(0, "\xfd"
           "7zXZ"),
     {.name = "an xz file", .kind = HS_FORMAT_OTHER, .advice = unpack}},
    {AT(0, "\x28\xb5\x2f\xfd"), {.name = "a Zstandard file", .kind = HS_FORMAT_OTHER, .advice = unpack}},
    {AT(0, "7z\xbc\xaf"), {.name = "a 7-Zip archive", .kind = HS_FORMAT_OTHER, .advice = unpack}},
    {AT(256, "\0ustar"), {.name = "a tar archive", .kind = HS_FORMAT_OTHER, .advice = unpack}},
    {AT(0, "\x93NUMPY"), {.name = "a NumPy .npy file", .kind = HS_FORMAT_OTHER, .advice = pick_model}},
    {AT(0, "\xff\xd8\xff"), {.name = "a JPEG image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "\x89PNG"), {.name = "a PNG image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "GIF8"), {.name = "a GIF image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "II*\0"), {.name = "a TIFF image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "MM\0*"), {.name = "a TIFF image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(8, "WEBPVP8"), {.name = "a WebP image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "ftyphei"), {.name = "a HEIC image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "ftyphev"), {.name = "a HEIC image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "ftypmif1"), {.name = "a HEIC or AVIF image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "ftypavi"), {.name = "an AVIF image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "ftyp"), {.name = "an MP4 or QuickTime video", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "JXL \r\n"), {.name = "a JPEG XL image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "\xff\x0a"), {.name = "a JPEG XL image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(4, "jP  \r\n"), {.name = "a JPEG 2000 image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "BM"), {.name = "a BMP image", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(8, "WAVEfmt "), {.name = "a WAV recording", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "fLaC"), {.name = "a FLAC recording", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "OggS"), {.name = "an Ogg recording", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "ID3"), {.name = "an MP3 recording", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
    {AT(0, "%PDF"), {.name = "a PDF document", .kind = HS_FORMAT_MEDIA, .advice = pick_model}},
};

/* Those that are text are told by how they start, in either case, after any space. */
static const mark openings[] = {
    {AT(0, "<!doctype html"), {.name = "an HTML page", .kind = HS_FORMAT_TEXT, .advice = download}},
    {AT(0, "<html"), {.name = "an HTML page", .kind = HS_FORMAT_TEXT, .advice = download}},
    {AT(0, "<?xml"),
     {.name = "an XML document, such as a server's error or an OpenVINO model",
      .kind = HS_FORMAT_TEXT,
      .advice = pick_model}},
    {AT(0, "<"), {.name = "an HTML page or other markup", .kind = HS_FORMAT_TEXT, .advice = download}},
    {AT(0, "{"),
     {.name = "JSON text, such as a model's configuration or a server's error",
      .kind = HS_FORMAT_TEXT,
      .advice = pick_model}},
    {AT(0, ""),
     {.name = "plain text, perhaps from a download that failed",
      .kind = HS_FORMAT_TEXT,
      .advice = pick_model}},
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
