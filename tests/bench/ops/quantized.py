"""Quantised ops. Rounding may differ by a step, and ONNX Runtime may quantise what Hotshape does not."""

from functools import partial

import numpy as np

from .case import Data, Operand, between, case, constant, noise, whole

IMAGE, TOKENS = (1, 64, 56, 56), (1, 256, 768)
rough = partial(case, tolerance=0.02)


def codes(*shape: int) -> Data:
    return whole(0, 256, *shape, dtype="uint8")


def signed(*shape: int) -> Data:
    """Of 7 bits, since ONNX Runtime's sums saturate without VNNI."""
    return constant(whole(-63, 64, *shape, dtype="int8"))


def scales(*shape: int) -> Data:
    return constant(between(0.001, 0.002, *shape))


def grid(scale: float) -> list[Operand]:
    return [scale, np.uint8(128)]


CENTRED: list[Operand] = [0.001, np.int8(0)]

for dot in ("", "."):
    rough(f"{dot}QuantizeLinear", noise(*IMAGE), *grid(0.02))
    case(f"{dot}DequantizeLinear", codes(*IMAGE), *grid(0.02))
rough("QuantizeLinear", noise(*IMAGE), constant(between(0.02, 0.03, 64)), signed(64), axis=1)
case("DequantizeLinear", codes(*TOKENS), scales(768), constant(codes(768)), axis=2)
case("DequantizeLinear", whole(-9999, 9999, *TOKENS, dtype="int32"), 0.02)
rough("DynamicQuantizeLinear", noise(*TOKENS), outputs=3)
case("MatMulInteger", codes(128, 384), signed(384, 384), np.uint8(128))
case("MatMulInteger", codes(1, 1024), signed(1024, 1024), np.uint8(128))
case("ConvInteger", codes(1, 64, 28, 28), constant(codes(64, 64, 3, 3)), *[np.uint8(128)] * 2, pads=[1] * 4)
rough("QLinearMatMul", codes(128, 384), *grid(0.02), signed(384, 384), *CENTRED, *grid(0.05))
for filters, group in (((64, 64, 3, 3), 1), ((128, 64, 1, 1), 1), ((64, 1, 3, 3), 64)):
    rough("QLinearConv", codes(*IMAGE), *grid(0.02), signed(*filters), *CENTRED, *grid(0.05), group=group)
rough(".QGemm", codes(64, 512), *grid(0.02), signed(512, 512), *CENTRED, None, *grid(0.05), transB=1)
rough(".DynamicQuantizeMatMul", noise(128, 384), signed(384, 384), *CENTRED)
case(".MatMulIntegerToFloat", codes(128, 384), signed(384, 384), 0.02, 0.001, np.uint8(128))
for rows in (1, 64):
    for level in (0, 4):
        rough(
            ".MatMulNBits",
            noise(rows, 1024),
            constant(codes(1024, 32, 16)),
            scales(1024 * 32),
            K=1024,
            N=1024,
            bits=4,
            block_size=32,
            accuracy_level=level,
        )
case(
    ".GatherBlockQuantized", constant(codes(8000, 384)), whole(0, 8000, 256), scales(8000, 24), block_size=32
)
rough(
    ".QAttention",
    codes(1, 128, 384),
    signed(384, 1152),
    scales(1152),
    0.02,
    0.001,
    None,
    np.uint8(128),
    np.int8(0),
    num_heads=12,
)
case(
    ".DynamicQuantizeLSTM",
    noise(32, 1, 128),
    *[signed(1, 128, 512)] * 2,
    *[None] * 5,
    *(scales(1), np.zeros(1, np.int8)),
    *(scales(1), np.zeros(1, np.int8)),
    hidden_size=128,
    tolerance=0.05,
)
IDS = whole(0, 2, 2, 128, dtype="int32")
case(
    ".QEmbedLayerNormalization",
    IDS,
    IDS,
    *[constant(codes(512, 384))] * 3,
    *[constant(codes(384))] * 2,
    None,
    *[0.01] * 5,
    *[np.uint8(128)] * 5,
    outputs=2,
)
for op in (".QLinearAdd", ".QLinearMul"):
    rough(op, codes(*IMAGE), *grid(0.02), codes(*IMAGE), *grid(0.03), *grid(0.05))
for op in (".QLinearLeakyRelu", ".QLinearSigmoid"):
    rough(op, codes(*IMAGE), *grid(0.02), *grid(0.01))
rough(".QLinearAveragePool", codes(*IMAGE), *grid(0.02), *grid(0.02), kernel_shape=[2, 2], strides=[2, 2])
rough(".QLinearGlobalAveragePool", codes(1, 1280, 7, 7), *grid(0.02), *grid(0.02))
rough(".QLinearConcat", *grid(0.03), codes(*IMAGE), *grid(0.02), codes(*IMAGE), *grid(0.03), axis=1)
case(
    ".QLinearSoftmax",
    codes(12, 128, 128),
    *grid(0.1),
    1 / 256,
    np.uint8(0),
    axis=-1,
    opset=13,
    tolerance=0.05,
)
rough(".QLinearWhere", whole(0, 2, *IMAGE, dtype="bool"), *[codes(*IMAGE), *grid(0.02)] * 2, *grid(0.03))
