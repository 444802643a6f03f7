/* signal_ops.c - ONNX's Fourier transforms, windows and mel filters. */
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/assemble.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/fourier.h"

static hs_value *dft(hs_onnx_node *n)
{
    const hs_dft_attrs attrs = {.inverse = hs_onnx_int(n, "inverse", 0),
                                .one_sided = hs_onnx_int(n, "onesided", 0)};
    const int64_t axis = n->opset < 20 ? hs_onnx_int(n, "axis", 1) : -2;

    return hs_emit(n->b, &hs_op_dft, &attrs, n->in[0], n->in[2] ? n->in[2] : hs_emit_ints(n->b, &axis, 1),
                   n->in[1]);
}

static hs_value *stft(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_stft, &(hs_dft_attrs){.one_sided = hs_onnx_int(n, "onesided", 1)}, n->in,
                        4);
}

static hs_value *as_asked(hs_onnx_node *n, hs_value *result)
{
    return hs_emit_cast(n->b, result, hs_onnx_dtype_attr(n, "output_datatype", HS_F32));
}

static hs_value *mel_weight_matrix(hs_onnx_node *n)
{
    return as_asked(n, hs_emit(n->b, &hs_op_mel_filters, NULL, n->in[0], n->in[1], n->in[2],
                               hs_emit_cast(n->b, n->in[3], HS_F64), hs_emit_cast(n->b, n->in[4], HS_F64)));
}

/* The sum of terms[k] * cos(k * phase), where the phase goes once round over the window. */
static hs_value *cosine_window(hs_onnx_node *n, const double *terms, int count)
{
    hs_builder *b = n->b;
    hs_value *size = hs_emit_cast(b, n->in[0], HS_F64), *sum = hs_emit_scalar(b, HS_F64, terms[0]);
    hs_value *period = hs_emit_with_number(b, HS_SUB, size, !hs_onnx_int(n, "periodic", 1));
    hs_value *steps =
        hs_emit(b, &hs_op_range, NULL, hs_emit_scalar(b, HS_F64, 0), size, hs_emit_scalar(b, HS_F64, 1));
    hs_value *turns = hs_emit_binary(b, HS_DIV, steps, period);

    for (int k = 1; k < count; k++) {
        hs_value *wave = hs_emit_unary(b, HS_COS, hs_emit_with_number(b, HS_MUL, turns, 2 * M_PI * k));

        sum = hs_emit_binary(b, HS_ADD, sum, hs_emit_with_number(b, HS_MUL, wave, terms[k]));
    }
    return as_asked(n, sum);
}

static hs_value *hann_window(hs_onnx_node *n)
{
    return cosine_window(n, (double[]){0.5, -0.5}, 2);
}

static hs_value *hamming_window(hs_onnx_node *n)
{
    if (n->opset < 29)
        return cosine_window(n, (double[]){25.0 / 46, -21.0 / 46}, 2);
    return cosine_window(n, (double[]){hs_onnx_float(n, "alpha", 0.54f), -hs_onnx_float(n, "beta", 0.46f)},
                         2);
}

static hs_value *blackman_window(hs_onnx_node *n)
{
    return cosine_window(n, (double[]){0.42, -0.5, 0.08}, 3);
}

static const hs_onnx_op ops[] = {
    {"BlackmanWindow", blackman_window, 1, 1, 0},
    {"DFT", dft, 1, 3, 0, "lengths up to 2^28"},
    {"HammingWindow", hamming_window, 1, 1, 0},
    {"HannWindow", hann_window, 1, 1, 0},
    {"MelWeightMatrix", mel_weight_matrix, 5, 5, 0},
    {"STFT", stft, 2, 4, 0},
    {0},
};

const hs_onnx_family hs_onnx_signal_ops = {.title = "Signals", .domain = "", .ops = ops};
