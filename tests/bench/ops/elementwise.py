"""Elementwise ops, activations, casts and random numbers."""

import numpy as np
from onnx import TensorProto, helper

from .case import between, case, constant, marks, names, noise, whole

IMAGE, TOKENS = (1, 64, 56, 56), (1, 256, 768)

for op in names("Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf"):
    case(op, noise(*IMAGE))
for op in names("IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus"):
    case(op, noise(*IMAGE))
for op in names("Softsign Tanh ThresholdedRelu .Gelu .FastGelu .QuickGelu"):
    case(op, noise(*IMAGE))
for op in names("Acos Asin Atanh Tan"):
    case(op, between(-0.99, 0.99, *IMAGE))
for op in names("Acosh Log Sqrt"):
    case(op, between(1, 50, *IMAGE))
for op in names("Abs Neg Sign Relu"):
    case(op, whole(-99, 99, *IMAGE, dtype="int32"))
for op in names("Abs Neg"):
    case(op, whole(-99, 99, *IMAGE))
for op in names("Abs Exp Sigmoid Sin Tanh Relu Floor"):
    case(op, noise(*IMAGE, dtype="float64"))
for op in names("Log Sqrt"):
    case(op, between(1, 50, *IMAGE, dtype="float64"))
case("Relu", noise(*IMAGE, dtype="float16"))
case("Gelu", noise(*TOKENS), approximate="tanh")
case("Swish", noise(*IMAGE), version=24)
case(".BiasGelu", noise(*TOKENS), constant(noise(768)))
case("Clip", noise(*IMAGE), 0.0, 6.0)
case("Clip", whole(-99, 99, *IMAGE), 0, 50)
case("Clip", whole(0, 255, *IMAGE, dtype="uint8"), np.uint8(9), np.uint8(200))
case("PRelu", noise(*IMAGE), constant(noise(64, 1, 1)))

for op in names("Add Sub Mul Div Max Min Equal Greater GreaterOrEqual Less LessOrEqual"):
    case(op, noise(*TOKENS), between(1, 2, *TOKENS))
for op in names("Add Mul Div Max Equal Less Mod"):
    case(op, whole(-999, 999, *TOKENS), whole(1, 99, *TOKENS))
for op in names("Add Div"):
    case(op, noise(*IMAGE), between(1, 2, 64, 1, 1))
    case(op, noise(*TOKENS), between(1, 2, 768))
    case(op, noise(*TOKENS), between(1, 2, 256, 1))
    case(op, noise(1, 300, 300, 3), between(1, 2, 3))
    case(op, noise(50000, 4), between(1, 2, 50000, 1))
    case(op, noise(*TOKENS), 1.5)
    case(op, whole(0, 9999, *TOKENS, dtype="int32"), np.int32(91))
case("Add", noise(*TOKENS, dtype="float16"), noise(*TOKENS, dtype="float16"), tolerance=1e-3)
case("Max", noise(300, 1, 2), noise(300, 2))
case("Greater", noise(*TOKENS), 0.5)
case("Div", whole(0, 99999, *TOKENS), 91)
case("Mod", whole(0, 99999, *TOKENS), 91)
case("Mod", noise(*TOKENS), between(0.1, 1, *TOKENS), fmod=1)
for exponent in (2.0, 3.0, 0.5, 2.4):
    case("Pow", between(0.1, 9, *TOKENS), exponent)
case("Pow", between(0.1, 9, *TOKENS), noise(*TOKENS))
for op in names("Sum Mean"):
    case(op, noise(*IMAGE), noise(*IMAGE), noise(*IMAGE))
for op in names("And Or Xor"):
    case(op, marks(0.5, 1024, 1024), marks(0.5, 1024, 1024))
case("And", marks(0.5, 8, 1, 1, 512), marks(0.5, 512, 512))
case("Not", marks(0.5, 1024, 1024))
for op in names("BitwiseAnd BitwiseOr BitwiseXor"):
    case(op, whole(0, 9999, *TOKENS, dtype="int32"), whole(0, 9999, *TOKENS, dtype="int32"))
case("BitwiseNot", whole(0, 9999, *TOKENS, dtype="int32"))
case("BitShift", whole(0, 255, 1024, 1024, dtype="uint8"), np.uint8(4), direction="RIGHT")
case("BitShift", *[whole(0, 16, *TOKENS, dtype="uint32")] * 2, direction="LEFT")
case("Where", marks(0.5, *TOKENS), noise(*TOKENS), noise(*TOKENS))
case("Where", marks(0.9, 1, 1, 128, 128), noise(1, 12, 128, 128), -1e4)
case("Where", marks(0.5, *TOKENS), whole(0, 99, *TOKENS), 0)

for source, targets in {
    "float32": "float16 float64 int64 int32 uint8 bool",
    "float16": "float32",
    "float64": "float32",
    "int64": "float32 int32 bool float16",
    "int32": "float32 int64",
    "uint8": "float32",
    "bool": "float32 int64",
}.items():
    for target in targets.split():
        case(
            "Cast",
            between(0, 99, *TOKENS, dtype=source),
            to=helper.np_dtype_to_tensor_dtype(np.dtype(target)),
        )
case("CastLike", whole(0, 99, *TOKENS), noise(1))
case("BitCast", noise(*TOKENS), to=TensorProto.INT32, version=26)

for op in names("RandomNormal RandomUniform"):
    case(op, shape=TOKENS, version=21, tolerance=None)
    case(f"{op}Like", noise(*TOKENS), version=21, tolerance=None)
case("Bernoulli", between(0, 1, *TOKENS), version=21, tolerance=None)
case("Multinomial", noise(8, 32000), sample_size=4, version=21, tolerance=None)
case("Dropout", noise(*TOKENS))
case("Dropout", noise(*TOKENS), 0.1, True, tolerance=None)
