#include "daemon/pipelines/text/pooling.h"

#include <math.h>

#include "api/base/names.h"
#include "daemon/pipelines/folder.h"

static const struct mode {
    const char *saved, *flag, *name;
} modes[HS_POOL_MODE_COUNT] = {
    [HS_POOL_CLS] = {"cls", "pooling_mode_cls_token", "cls"},
    [HS_POOL_MAX] = {"max", "pooling_mode_max_tokens", "max"},
    [HS_POOL_MEAN] = {"mean", "pooling_mode_mean_tokens", "mean"},
    [HS_POOL_MEAN_SQRT_LENGTH] = {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens",
                                  "mean_sqrt_len_tokens"},
    [HS_POOL_WEIGHTED_MEAN] = {"weightedmean", "pooling_mode_weightedmean_tokens", "weightedmean"},
    [HS_POOL_LAST] = {"lasttoken", "pooling_mode_lasttoken", "last"},
};

static void add_mode(hs_text_pooling *pooling, hs_pooling_mode mode)
{
    const size_t used = pooling->count > 0 ? strlen(pooling->name) : 0;

    snprintf(pooling->name + used, sizeof pooling->name - used, "%s%s", used > 0 ? "+" : "",
             modes[mode].name);
    pooling->modes[pooling->count++] = mode;
}

static hs_status read_names(const json_t *value, hs_text_pooling *out, hs_error *err)
{
    const size_t count = json_is_array(value) ? json_array_size(value) : 1;
    int mode;

    if (count == 0 || count > HS_POOL_MODE_COUNT)
        return hs_fail(err, HS_INVALID, "\"pooling_mode\" must list 1 to %d modes", HS_POOL_MODE_COUNT);
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_is_array(value) ? json_array_get(value, i) : value;

        if (!hs_json_name(each))
            return hs_json_bad_field(err, "pooling_mode", "a name or a list of names", each);
        HS_TRY(hs_names_find(HS_NAMES("pooling mode", modes, HS_POOL_MODE_COUNT), hs_json_name(each), &mode,
                             err));
        add_mode(out, (hs_pooling_mode)mode);
    }
    return HS_OK;
}

hs_status hs_text_pooling_read(const json_t *config, hs_text_pooling *out, hs_error *err)
{
    const json_t *names = hs_json_field(config, "pooling_mode");
    bool includes_prompt = true;

    HS_TRY(hs_json_field_flag(config, "include_prompt", &includes_prompt, err));
    *out = (hs_text_pooling){.excludes_prompt = !includes_prompt};
    if (names)
        return read_names(names, out, err);
    for (hs_pooling_mode mode = 0; mode < HS_POOL_MODE_COUNT; mode++) {
        bool is_set = false;

        HS_TRY(hs_json_field_flag(config, modes[mode].flag, &is_set, err));
        if (is_set)
            add_mode(out, mode);
    }
    if (out->count == 0)
        add_mode(out, HS_POOL_MEAN);
    return HS_OK;
}

hs_status hs_text_pooling_choose(hs_text_pooling *pooling, const char *name, hs_error *err)
{
    pooling->count = 0;
    for (hs_pooling_mode mode = 0; mode < HS_POOL_MODE_COUNT; mode++)
        if (strcmp(modes[mode].name, name) == 0)
            add_mode(pooling, mode);
    return pooling->count > 0 ? HS_OK : hs_fail(err, HS_INVALID, "there is no pooling \"%s\"", name);
}

static void take_greatest(const float *restrict rows, size_t first, size_t count, size_t width,
                          float *restrict out)
{
    for (size_t i = 0; i < width; i++)
        out[i] = -INFINITY;
    for (const float *row = rows + first * width; row < rows + count * width; row += width)
        for (size_t i = 0; i < width; i++)
            out[i] = row[i] > out[i] || isnan(row[i]) ? row[i] : out[i];
}

static void take_mean(hs_pooling_mode mode, const float *restrict rows, size_t first, size_t count,
                      size_t width, float *restrict out)
{
    float total = 0;

    memset(out, 0, width * sizeof *out);
    for (size_t row = first; row < count; row++) {
        const float weight = mode == HS_POOL_WEIGHTED_MEAN ? (float)(row + 1) : 1;

        for (size_t i = 0; i < width; i++)
            out[i] += weight * rows[row * width + i];
        total += weight;
    }
    total = mode == HS_POOL_MEAN_SQRT_LENGTH ? sqrtf(total) : total;
    for (size_t i = 0; total > 0 && i < width; i++)
        out[i] /= total;
}

void hs_text_pool(const hs_text_pooling *pooling, const float *rows, size_t count, size_t width,
                  size_t prompt_tokens, float *out)
{
    const size_t first = pooling->excludes_prompt ? HS_MIN(prompt_tokens, count) : 0;

    for (size_t i = 0; i < pooling->count; i++, out += width) {
        const hs_pooling_mode mode = pooling->modes[i];

        if (mode == HS_POOL_CLS)
            memcpy(out, rows + (first < count ? first : 0) * width, width * sizeof *out);
        else if (mode == HS_POOL_LAST && first < count)
            memcpy(out, rows + (count - 1) * width, width * sizeof *out);
        else if (mode == HS_POOL_MAX)
            take_greatest(rows, first, count, width, out);
        else
            take_mean(mode, rows, first, count, width, out);
    }
}
