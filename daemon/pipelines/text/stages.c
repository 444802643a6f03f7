#include "daemon/pipelines/text/stages.h"

#include <math.h>

#include "api/base/names.h"
#include "daemon/pipelines/scores.h"
#include "hotshape/huggingface.h"

enum {
    MAX_WIDTH = 1 << 16,
};

/* The places of a stage's weights. */
enum {
    WEIGHT,
    BIAS,
    RESIDUAL,
    WEIGHT_COUNT,
};

/* Applying */

static float identity(float x)
{
    return x;
}

static float relu(float x)
{
    return x < 0 ? 0 : x;
}

static float gelu(float x)
{
    return x / 2 * (1 + erff(x * (float)M_SQRT1_2));
}

static float silu(float x)
{
    return x * hs_sigmoid(x);
}

/* Separate sums let the compiler use vectors. */
static float dot(const float *a, const float *b, size_t count)
{
    float sums[16] = {0}, total = 0;
    size_t at = 0;

    for (; at + HS_COUNT_OF(sums) <= count; at += HS_COUNT_OF(sums))
        for (size_t lane = 0; lane < HS_COUNT_OF(sums); lane++)
            sums[lane] += a[at + lane] * b[at + lane];
    for (; at < count; at++)
        total += a[at] * b[at];
    for (size_t lane = 0; lane < HS_COUNT_OF(sums); lane++)
        total += sums[lane];
    return total;
}

static void apply_dense(const hs_text_stage *stage, const float *in, size_t width, float *out)
{
    const hs_tensor *weights = stage->weights.tensors;
    const float *weight = weights[WEIGHT].data, *bias = weights[BIAS].data,
                *residual = weights[RESIDUAL].data;

    for (size_t i = 0; i < stage->out_width; i++) {
        out[i] = stage->activation(dot(weight + i * width, in, width) + (bias ? bias[i] : 0));
        if (stage->adds_input)
            out[i] += residual ? dot(residual + i * width, in, width) : in[i];
    }
}

static void apply_layer_norm(const hs_text_stage *stage, const float *in, size_t width, float *out)
{
    const float *weight = stage->weights.tensors[WEIGHT].data, *bias = stage->weights.tensors[BIAS].data;
    const double epsilon = 1e-5; /* PyTorch's default, which the stage cannot change */
    double mean = 0, variance = 0;

    for (size_t i = 0; i < width; i++)
        mean += in[i] / (double)width;
    for (size_t i = 0; i < width; i++)
        variance += (in[i] - mean) * (in[i] - mean) / (double)width;
    for (size_t i = 0; i < width; i++)
        out[i] = (float)((in[i] - mean) / sqrt(variance + epsilon)) * weight[i] + bias[i];
}

static void apply_normalize(const hs_text_stage *stage, const float *in, size_t width, float *out)
{
    (void)stage;
    hs_normalize_vector(memcpy(out, in, width * sizeof *out), width);
}

float *hs_text_stages_apply(const hs_text_stages *stages, float *vector, size_t width, float *spare)
{
    for (const hs_text_stage *stage = stages->at; stage < stages->at + stages->count; stage++) {
        float *result = spare;

        stage->apply(stage, vector, width, result);
        width = stage->out_width ? stage->out_width : width;
        spare = vector;
        vector = result;
    }
    return vector;
}

hs_status hs_text_stages_measure(const hs_text_stages *stages, size_t *width, size_t *out_widest,
                                 hs_error *err)
{
    *out_widest = *width;
    for (const hs_text_stage *stage = stages->at; stage < stages->at + stages->count; stage++) {
        if (stage->in_width && stage->in_width != *width)
            return hs_fail(err, HS_INVALID, "a %s stage takes vectors of %zu elements, but gets %zu",
                           stage->name, stage->in_width, *width);
        *width = stage->out_width ? stage->out_width : *width;
        *out_widest = HS_MAX(*out_widest, *width);
    }
    return HS_OK;
}

/* Reading */

struct reading {
    hs_text_stages *stages;
    const hs_model_folder *folder;
    const char *subfolder;
    json_t *config;
    hs_error *err;
};

static hs_status blame_config(const struct reading *r)
{
    return hs_error_prefix(r->err, "%s", hs_model_folder_join(r->subfolder, "config.json").text);
}

static hs_status read_weight(const struct reading *r, hs_text_stage *stage, int place, const char *name,
                             hs_shape shape)
{
    const hs_path file = hs_model_folder_join(r->subfolder, "model.safetensors");
    hs_tensor *tensor = &stage->weights.tensors[place];
    hs_path real;

    if (!hs_model_folder_has(r->folder, file.text))
        return hs_fail(r->err, HS_UNSUPPORTED,
                       "the %s stage has no %s, and pickles are never read; save the model again with "
                       "sentence-transformers",
                       stage->name, file.text);
    HS_TRY(hs_model_folder_resolve(r->folder, file.text, &real, r->err));
    *tensor = (hs_tensor){.dtype = HS_F32, .shape = shape};
    if (hs_tensor_list_allocate(&stage->weights, place, r->err) != HS_OK ||
        hs_safetensors_read_floats(real.text, name, &shape, tensor->data, r->err) != HS_OK)
        return hs_error_prefix(r->err, "%s", file.text);
    return HS_OK;
}

/* A Normalize that another stage follows is no longer the last. */
static hs_status append(const struct reading *r, hs_text_stage stage, hs_text_stage **out)
{
    hs_text_stages *stages = r->stages;

    if (stages->count + stages->normalizes >= HS_MAX_TEXT_STAGES)
        return hs_fail(r->err, HS_UNSUPPORTED, "modules.json: at most %d stages may follow the pooling",
                       HS_MAX_TEXT_STAGES);
    if (stages->normalizes)
        stages->at[stages->count++] = (hs_text_stage){.apply = apply_normalize, .name = "Normalize"};
    stages->normalizes = false;
    *out = &stages->at[stages->count++];
    **out = stage;
    return hs_tensor_list_init(&(*out)->weights, WEIGHT_COUNT, r->err);
}

static hs_status read_width(const struct reading *r, const char *key, size_t *out)
{
    HS_TRY(hs_json_field_count(r->config, key, MAX_WIDTH, out, r->err));
    return *out > 0 ? HS_OK : hs_fail(r->err, HS_INVALID, "\"%s\" is missing", key);
}

static hs_status read_dense_config(const struct reading *r, hs_text_stage *stage, bool *has_bias)
{
    static const struct {
        const char *name;
        float (*apply)(float);
    } activations[] = {{"Tanh", tanhf}, {"Identity", identity},  {"ReLU", relu},
                       {"GELU", gelu},  {"Sigmoid", hs_sigmoid}, {"SiLU", silu}};
    const char *activation = "torch.nn.Tanh";
    int index;

    HS_TRY(read_width(r, "in_features", &stage->in_width));
    HS_TRY(read_width(r, "out_features", &stage->out_width));
    HS_TRY(hs_json_field_flag(r->config, "bias", has_bias, r->err));
    HS_TRY(hs_json_field_flag(r->config, "use_residual", &stage->adds_input, r->err));
    HS_TRY(hs_json_field_name(r->config, "activation_function", &activation, r->err));
    if (strncmp(activation, "torch.", strlen("torch.")) != 0 ||
        !hs_names_have(HS_NAMES("activation", activations, HS_COUNT_OF(activations)),
                       hs_python_class_name(activation), &index))
        return hs_fail(r->err, HS_UNSUPPORTED, "the activation function %.200s is not supported", activation);
    stage->activation = activations[index].apply;
    return HS_OK;
}

static hs_status read_dense(const struct reading *r)
{
    hs_text_stage *stage;
    bool has_bias = true;

    HS_TRY(append(r, (hs_text_stage){.apply = apply_dense, .name = "Dense"}, &stage));
    if (read_dense_config(r, stage, &has_bias) != HS_OK)
        return blame_config(r);

    const hs_shape matrix = {2, {(int64_t)stage->out_width, (int64_t)stage->in_width}};

    HS_TRY(read_weight(r, stage, WEIGHT, "linear.weight", matrix));
    if (has_bias)
        HS_TRY(read_weight(r, stage, BIAS, "linear.bias", (hs_shape){1, {matrix.dims[0]}}));
    if (stage->adds_input && stage->in_width != stage->out_width)
        HS_TRY(read_weight(r, stage, RESIDUAL, "residual.weight", matrix));
    return HS_OK;
}

static hs_status read_layer_norm(const struct reading *r)
{
    hs_text_stage *stage;

    HS_TRY(append(r, (hs_text_stage){.apply = apply_layer_norm, .name = "LayerNorm"}, &stage));
    if (read_width(r, "dimension", &stage->in_width) != HS_OK)
        return blame_config(r);

    const hs_shape shape = {1, {(int64_t)stage->in_width}};

    HS_TRY(read_weight(r, stage, WEIGHT, "norm.weight", shape));
    return read_weight(r, stage, BIAS, "norm.bias", shape);
}

static hs_status read_normalize(const struct reading *r)
{
    r->stages->normalizes = true;
    return HS_OK;
}

static hs_status read_dropout(const struct reading *r)
{
    (void)r;
    return HS_OK;
}

/* A stage may be pointed at the tokens' vectors, or at a result that no later stage reads. */
static hs_status check_ports(const struct reading *r)
{
    static const char *const keys[] = {"module_input_name", "module_output_name"};

    for (size_t i = 0; i < HS_COUNT_OF(keys); i++) {
        const char *port = "sentence_embedding";

        HS_TRY(hs_json_field_name(r->config, keys[i], &port, r->err));
        if (strcmp(port, "sentence_embedding") != 0)
            return hs_fail(r->err, HS_UNSUPPORTED, "\"%s\" is \"%.200s\", but must be \"sentence_embedding\"",
                           keys[i], port);
    }
    return HS_OK;
}

hs_status hs_text_stages_add(hs_text_stages *stages, const hs_model_folder *folder, const char *class_name,
                             const char *subfolder, hs_error *err)
{
    static const struct {
        const char *name;
        hs_status (*read)(const struct reading *r);
    } classes[] = {{"Dense", read_dense},
                   {"Normalize", read_normalize},
                   {"LayerNorm", read_layer_norm},
                   {"Dropout", read_dropout}};
    struct reading r = {.stages = stages, .folder = folder, .subfolder = subfolder, .err = err};
    int index;

    if (!hs_names_have(HS_NAMES("stage", classes, HS_COUNT_OF(classes)), class_name, &index))
        return hs_fail(err, HS_UNSUPPORTED,
                       "modules.json: the stage %.200s is not supported after the pooling; those that are: "
                       "Dense, Normalize, LayerNorm and Dropout",
                       class_name);
    HS_TRY(hs_model_folder_read(folder, hs_model_folder_join(subfolder, "config.json").text, JSON_OBJECT,
                                &r.config, err));

    const hs_status status = check_ports(&r) == HS_OK ? classes[index].read(&r) : blame_config(&r);

    json_decref(r.config);
    return status;
}

void hs_text_stages_free(hs_text_stages *stages)
{
    for (size_t i = 0; i < stages->count; i++)
        hs_tensor_list_free(&stages->at[i].weights);
    stages->count = 0;
}
