"""Products, convolutions, norms, attention, images, boxes and signals."""

import numpy as np

from .case import Operand, between, boxes, case, constant, given, names, noise, weights, whole

IMAGE, TOKENS, SAME = (1, 64, 56, 56), (1, 256, 768), [1, 1, 1, 1]


def vectors(count: int, length: int) -> list[Operand]:
    return [constant(between(0.5, 1.5, length))] * count


# Products

case("MatMul", noise(128, 384), weights(384, 384))
case("MatMul", noise(1, 1024), weights(1024, 1000))
case("MatMul", noise(12, 128, 64), noise(12, 64, 128))
case("MatMul", noise(256, 27, 16), noise(256, 16, 27))
case("MatMul", noise(4096, 4, 4), noise(4096, 4, 1))
case("MatMul", noise(64, 256, dtype="float64"), constant(noise(256, 256, dtype="float64")))
case("MatMul", whole(0, 9, 64, 128, dtype="int32"), whole(0, 9, 128, 128, dtype="int32"))
case("Gemm", noise(64, 512), weights(512, 512), *vectors(1, 512), transB=1)
case(".FusedGemm", noise(64, 512), weights(512, 512), *vectors(1, 512), activation="Relu")
case(".FusedMatMul", noise(12, 128, 64), noise(12, 128, 64), transB=1, alpha=0.125)
case("Einsum", noise(2, 128, 6, 64), noise(2, 128, 6, 64), equation="bqhd,bkhd->bhqk")
case("Einsum", noise(512, 384), noise(512, 384), equation="ij,ij->i")
case("Det", noise(2000, 3, 3))
case("Det", between(-0.2, 0.2, 8, 64, 64), tolerance=1e-3)

# Convolutions and pools

case("Conv", noise(*IMAGE), weights(64, 64, 3, 3), pads=SAME)
case("Conv", noise(*IMAGE), weights(128, 64, 1, 1))
case("Conv", noise(*IMAGE), weights(64, 1, 3, 3), pads=SAME, group=64)
case("Conv", noise(1, 3, 224, 224), weights(32, 3, 3, 3), pads=SAME, strides=[2, 2])
case("Conv", noise(1, 256, 20, 20), weights(128, 256, 3, 3), pads=[24] * 4, dilations=[24, 24])
case("Conv", noise(1, 80, 1000), weights(128, 80, 3), pads=[1, 1])
case("Conv", noise(1, 256, 500), weights(256, 1, 31), pads=[15, 15], group=256)
case("Conv", noise(1, 16, 8, 28, 28), weights(32, 16, 3, 3, 3), pads=[1] * 6)
case(".FusedConv", noise(1, 64, 28, 28), weights(64, 64, 3, 3), pads=SAME, activation="Relu")
case("ConvTranspose", noise(1, 64, 28, 28), weights(64, 32, 4, 4), pads=SAME, strides=[2, 2])
case("ConvTranspose", noise(1, 128, 200), weights(128, 64, 16), pads=[4, 4], strides=[8])
case("DeformConv", noise(1, 64, 28, 28), weights(64, 64, 3, 3), noise(1, 18, 28, 28), pads=SAME)
case("Col2Im", noise(1, 288, 784), [28, 28], [3, 3], pads=SAME)
for op in names("MaxPool AveragePool LpPool"):
    case(op, noise(*IMAGE), kernel_shape=[3, 3], strides=[2, 2], pads=SAME)
    case(op, noise(1, 128, 2000), kernel_shape=[2], strides=[2])
    case(f"Global{op}", noise(1, 512, 14, 14), version=21)
case("MaxPool", noise(1, 128, 20, 20), kernel_shape=[5, 5], pads=[2] * 4)
case("MaxPool", noise(*IMAGE), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
case("MaxPool", whole(0, 255, *IMAGE, dtype="uint8"), kernel_shape=[2, 2], strides=[2, 2])
CORNERS = np.arange(64 * 56 * 56).reshape(IMAGE)[..., ::2, ::2]
case("MaxUnpool", noise(1, 64, 28, 28), given(CORNERS), kernel_shape=[2, 2], strides=[2, 2])

# Norms, softmax and losses

case("BatchNormalization", noise(*IMAGE), *vectors(4, 64))
case("InstanceNormalization", noise(*IMAGE), *vectors(2, 64))
case("InstanceNormalization", noise(1, 512, 400), *vectors(2, 512))
case("GroupNormalization", noise(1, 320, 32, 32), *vectors(2, 320), num_groups=32)
case("LayerNormalization", noise(*TOKENS), *vectors(2, 768))
case("LayerNormalization", noise(3136, 32), *vectors(2, 32))
case("RMSNormalization", noise(*TOKENS), *vectors(1, 768))
case("SimplifiedLayerNormalization", noise(*TOKENS), *vectors(1, 768), version=17)
case(".SkipLayerNormalization", noise(*TOKENS), noise(*TOKENS), *vectors(3, 768))
case(".SkipSimplifiedLayerNormalization", noise(*TOKENS), noise(*TOKENS), *vectors(1, 768))
IDS = whole(0, 2, 2, 128, dtype="int32")
case(".EmbedLayerNormalization", IDS, IDS, *[weights(512, 384)] * 3, *vectors(2, 384), outputs=2)
case("LpNormalization", noise(*TOKENS))
case("LpNormalization", noise(*IMAGE), axis=1, p=1)
case("MeanVarianceNormalization", noise(4, 64, 28, 28))
case("LRN", noise(*IMAGE), size=5)
for op in names("Softmax LogSoftmax Hardmax"):
    case(op, noise(12, 128, 128))
    case(op, noise(1, 21, 128, 128), axis=1)
case("Softmax", noise(8, 32000))
case("Softmax", noise(50000, 2))
for op in names("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"):
    case(op, noise(256, 1000), whole(0, 1000, 256))

# Attention and recurrent layers

HEADS, ROWS = noise(1, 12, 128, 64), noise(1, 128, 768)
case("Attention", HEADS, HEADS, HEADS)
case("Attention", HEADS, *[noise(1, 4, 128, 64)] * 2, is_causal=1)
case("Attention", noise(1, 12, 1, 64), *[noise(1, 4, 1024, 64)] * 2)
case(".Attention", noise(1, 128, 384), weights(384, 1152), *vectors(1, 1152), num_heads=12)
case(".MultiHeadAttention", ROWS, ROWS, ROWS, num_heads=12)
for new, past in ((128, 0), (1, 511)):
    case(
        ".GroupQueryAttention",
        noise(1, new, 768),
        *[noise(1, new, 256)] * 2,
        *[noise(1, 4, past, 64) if past else None] * 2,
        given([past + new - 1], "int32"),
        np.int32(past + new),
        num_heads=12,
        kv_num_heads=4,
        outputs=3,
    )
ANGLES, PLACES = [weights(512, 32)] * 2, given([range(128)])
for interleaved in (0, 1):
    case("RotaryEmbedding", HEADS, *ANGLES, PLACES, interleaved=interleaved)
case(".RotaryEmbedding", ROWS, PLACES, *ANGLES)
for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
    for batch in (1, 16):
        case(
            op,
            noise(32, batch, 128),
            *[constant(between(-0.1, 0.1, 1, gates * 128, 128))] * 2,
            hidden_size=128,
        )

# Images and boxes

for mode in ("nearest", "linear", "cubic"):
    case("Resize", noise(1, 64, 28, 28), None, [1.0, 1.0, 2.0, 2.0], mode=mode)
case("Resize", noise(1, 21, 33, 33), None, None, [1, 21, 260, 260], mode="linear")
case("Resize", noise(1, 3, 480, 640), None, None, [1, 3, 224, 224], mode="linear")
case("Resize", noise(1, 3, 480, 640), None, None, [1, 3, 224, 224], mode="linear", antialias=1)
case("Resize", whole(0, 255, 1, 480, 640, 3, dtype="uint8"), None, None, [1, 224, 224, 3], mode="nearest")
case("Upsample", noise(1, 64, 28, 28), [1.0, 1.0, 2.0, 2.0], version=9)
case("AffineGrid", noise(2, 2, 3), [2, 3, 224, 224])
for mode in ("linear", "nearest", "cubic"):
    case("GridSample", noise(1, 32, 56, 56), between(-1.1, 1.1, 1, 56, 56, 2), mode=mode)
case("GridSample", noise(1, 3, 224, 224), between(-1.1, 1.1, 1, 224, 224, 2), padding_mode="border")
case("GridSample", noise(8, 32, 40, 40), between(-1, 1, 8, 300, 4, 2))
REGIONS = noise(1, 256, 50, 50), boxes(100, side=50, reach=20), whole(0, 1, 100)
for mode, ratio in (("avg", 2), ("avg", 0), ("max", 2)):
    case("RoiAlign", *REGIONS, output_height=7, output_width=7, sampling_ratio=ratio, mode=mode, version=21)
case(
    "MaxRoiPool",
    REGIONS[0],
    given([[0, i % 30, i % 20, i % 30 + 15, 45] for i in range(50)], "float32"),
    pooled_shape=[7, 7],
    version=21,
)
for count, classes, most, threshold in (
    (6000, 1, 2**62, None),
    (1000, 1, 2**62, None),
    (8400, 80, 100, 0.99),
    (3000, 20, 200, 0.5),
    (25000, 1, 300, None),
):
    case(
        "NonMaxSuppression",
        boxes(1, count, side=640, reach=120),
        between(0, 1, 1, classes, count),
        [most],
        [0.5],
        threshold and [threshold],
    )

# Signals

for op in names("BlackmanWindow HammingWindow HannWindow"):
    case(op, given(4096))
case("MelWeightMatrix", given(80), given(400), given(16000), given(0, "float32"), given(8000, "float32"))
case("DFT", noise(100, 512, 1), None, 1, onesided=1)
case("DFT", noise(100, 400, 2), None, 1, tolerance=1e-3)
case("DFT", noise(1, 32768, 2), None, 1, inverse=1)
case("STFT", noise(1, 16000, 1), 160, constant(between(0, 1, 400)), tolerance=1e-3)
case("STFT", noise(1, 48000, 1), 256, constant(between(0, 1, 1024)))
