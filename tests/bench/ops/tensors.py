"""Reductions, indexing, movement, sequences and control flow."""

import numpy as np

from .case import between, case, constant, given, graph, made, marks, names, noise, weights, whole

IMAGE, TOKENS = (1, 64, 56, 56), (1, 256, 768)

# Reductions

for op in names("L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"):
    case(f"Reduce{op}", between(0.9, 1.1, *TOKENS), [-1])
    case(f"Reduce{op}", between(0.9, 1.1, *TOKENS), [1])
for op in names("ReduceSum ReduceMax"):
    case(op, noise(50000, 4), [1])
    case(op, noise(50000, 4), [0])
    case(op, noise(8, 64, 28, 28), [0, 2, 3])
    case(op, between(0, 1, *IMAGE))
    case(op, noise(*TOKENS, dtype="float64"), [-1])
    for axis in (1, 2):
        case(op, whole(0, 99, *TOKENS), [axis])
    case(op, whole(0, 99, *TOKENS, dtype="int32"), [-1])
case("ReduceMean", noise(1, 1280, 7, 7), [2, 3])
case("ReduceMax", whole(0, 255, *IMAGE, dtype="uint8"), [1])
case("ReduceMax", marks(0.001, 512, 512), [1])
case("ReduceMin", marks(0.999, 512, 512), [0])
for op in names("ArgMax ArgMin"):
    case(op, noise(1, 21, 520, 520), axis=1)
    case(op, noise(8, 32000), axis=-1)
case("ArgMax", noise(8400, 80), axis=-1)
case("ArgMax", noise(50000, 3), axis=-1)
case("ArgMax", noise(256, 1000), axis=-1, select_last_index=1)
case("ArgMax", whole(0, 49408, 256, 77, dtype="int32"), axis=-1)
case("ArgMax", whole(0, 255, 1, 21, 128, 128, dtype="uint8"), axis=1)
for axis in (1, 2):
    case("CumSum", noise(*TOKENS), axis)
case("CumSum", whole(0, 2, 64, 512), 1)
case("CumSum", whole(0, 2, 64, 512, dtype="int32"), 1, exclusive=1, reverse=1)
case("CumProd", between(0.99, 1.01, *TOKENS), 1, version=26)

# Indexing

case("TopK", noise(8, 32000), [50], outputs=2)
case("TopK", noise(1, 160000), [1000], outputs=2)
case("TopK", noise(90, 3234), [300], outputs=2)
case("TopK", noise(64, 1000), [5], outputs=2)
case("TopK", noise(64, 1000), [1], outputs=2)
case("TopK", noise(4096, 8), [2], outputs=2)
case("TopK", noise(1, 32000), [32000], outputs=2)
case("TopK", noise(512, 64), [64], outputs=2, largest=0)
case("TopK", noise(1, 21, 128, 128), [3], outputs=2, axis=1)
case("TopK", whole(0, 99999, 1, 20000), [20000], outputs=2, largest=0)
case("Unique", whole(0, 5000, 20000), outputs=4)
case("Unique", whole(0, 20, 100000), outputs=4, sorted=0)
case("Unique", whole(0, 20, 4000, 3), outputs=4, axis=0)
case("NonZero", marks(0.01, 300000))
case("NonZero", marks(0.5, 512, 512))
case("NonZero", marks(0.05, *IMAGE, dtype="float32"))
case("Compress", noise(20000, 16), marks(0.5, 20000), axis=0)
case("Compress", noise(200000), marks(0.1, 200000))
case("Gather", weights(30522, 384), whole(0, 30522, 4, 128))
case("Gather", weights(100000, 16), whole(0, 100000, 256, 40))
case("Gather", noise(100000), whole(0, 100000, 50000))
case("Gather", whole(0, 99, 100000), whole(0, 100000, 50000))
case("Gather", noise(50000, 4), whole(0, 50000, 20000))
case("Gather", noise(50000, 4), 2, axis=1)
case("Gather", noise(256, 729), constant(whole(0, 729, 351)), axis=1)
case("Gather", noise(*IMAGE), constant(whole(0, 64, 64)), axis=1)
case("GatherElements", noise(12, 128, 512), whole(0, 512, 12, 128, 128), axis=2)
case("GatherElements", noise(1, 8400, 84), whole(0, 8400, 1, 300, 84), axis=1)
case("GatherND", noise(512, 512), whole(0, 512, 50000, 2))
case("GatherND", noise(8, 512, 256), whole(0, 512, 8, 128, 1), batch_dims=1)
SHUFFLED = made((256, 768), "int64", lambda random: random.random((256, 768)).argsort(1))
case("Scatter", noise(256, 768), SHUFFLED, noise(256, 768), axis=1, version=10)
case("ScatterElements", noise(256, 768), SHUFFLED, noise(256, 768), axis=1)
ROWS = made((8000, 32), "int64", lambda random: random.integers(0, 2000, (8000, 1)).repeat(32, 1))
for reduction in ("add", "max"):
    case("ScatterElements", noise(2000, 32), ROWS, noise(8000, 32), reduction=reduction)
case("ScatterND", noise(2000, 256), given(np.arange(0, 2000, 4)[:, None]), noise(500, 256))
case("ScatterND", noise(512, 512), given(np.argwhere(np.ones((200, 200)))), noise(40000))
case("ScatterND", noise(2000, 64), whole(0, 2000, 8000, 1), noise(8000, 64), reduction="add")
case("TensorScatter", noise(2, 8, 512, 64), noise(2, 8, 4, 64), given([100, 7]), version=24)
case("OneHot", whole(0, 1000, 256), 1000, [0.0, 1.0])
case("OneHot", whole(0, 21, 1, 128, 128), 21, [0, 1], axis=1)

# Shapes and movement

case("Transpose", noise(1024, 1024))
case("Transpose", noise(*IMAGE), perm=[0, 2, 3, 1])
case("Transpose", noise(1, 256, 12, 64), perm=[0, 2, 1, 3])
case("Transpose", noise(1, 300, 300, 3), perm=[0, 3, 1, 2])
case("Transpose", noise(1, 3, 300, 300), perm=[0, 2, 3, 1])
case("Transpose", noise(1, 2, 58, 28, 28), perm=[0, 2, 1, 3, 4])
case("Transpose", whole(0, 255, 1, 480, 640, 3, dtype="uint8"), perm=[0, 3, 1, 2])
case("Transpose", whole(0, 255, *IMAGE, dtype="uint8"), perm=[0, 2, 3, 1])
case("Transpose", noise(512, 512, dtype="float16"))
case("Transpose", whole(0, 99, 3, 50000))
case("Transpose", whole(0, 99, 384, 384))
case("Slice", noise(*IMAGE), [8], [40], [1])
case("Slice", noise(1, 12, 256, 64), [32], [64], [3])
case("Slice", noise(1, 3, 320, 320), [0, 1], [320, 320], [2, 3], [2, 2])
case("Slice", noise(50000, 6), [0], [4], [1])
case("Slice", noise(*TOKENS), [-1], [-9999], [2], [-1])
case("Slice", noise(*TOKENS), given([8]), given([200]), [1])
case("Split", noise(1, 256, 2304), outputs=3, num_outputs=3, axis=2)
case("Split", noise(50000, 4), outputs=4, num_outputs=4, axis=1)
case("Concat", noise(*IMAGE), noise(*IMAGE), axis=1)
case("Concat", noise(1, 12, 256, 32), noise(1, 12, 256, 32), axis=3)
case("Concat", *[noise(50000, 1)] * 4, axis=1)
for mode in ("constant", "reflect", "edge", "wrap"):
    case("Pad", noise(*IMAGE), [0, 0, 3, 3, 0, 0, 3, 3], mode=mode)
case("Pad", noise(1, 300, 300, 3), [0, 1, 1, 0, 0, 1, 1, 0])
case("Pad", noise(1, 160000), [0, 200, 0, 200], mode="reflect")
case("Pad", noise(50000, 3), [0, 0, 0, 1])
case("CenterCropPad", noise(400, 300, 3), [320, 320], axes=[0, 1])
case("Tile", noise(1, 256, 64), [4, 1, 3])
case("Tile", noise(50000, 1), [1, 4])
case("Tile", noise(1, 4), [50000, 1])
case("Expand", noise(1, 4, 1, 256, 64), [1, 4, 3, 256, 64])
case("Expand", whole(0, 99, 8000, 1), [8000, 16])
case("DepthToSpace", noise(*IMAGE), blocksize=2)
case("DepthToSpace", noise(1, 48, 64, 64), blocksize=4, mode="CRD")
case("SpaceToDepth", noise(1, 3, 320, 320), blocksize=2)
case("Trilu", noise(4, 256, 256))
case("Trilu", marks(1, 512, 512), 1, upper=0)
case("ReverseSequence", noise(128, 8, 256), whole(1, 129, 8))
case("EyeLike", noise(512, 512))
case("ConstantOfShape", given([512, 512]))
case("Range", given(0), given(100000), given(1))
case("Reshape", noise(*TOKENS), [256, 12, 64])
case("Flatten", noise(*IMAGE))
case("Squeeze", noise(*TOKENS), [0])
case("Unsqueeze", noise(*TOKENS), [0])
case("Identity", noise(*TOKENS))
case("Shape", noise(*TOKENS))
case("Size", noise(*TOKENS))
case("Constant", value_ints=[1, 2, 3])
NGRAMS = {"ngram_counts": [0, 50], "ngram_indexes": range(100), "pool_int64s": [*range(50), *range(100)]}
graph(
    "TfIdfVectorizer",
    "64 texts of 256 words",
    'y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0, '
    + ", ".join(f"{key} = {list(values)}" for key, values in NGRAMS.items())
    + "> (x)",
    x=whole(0, 100, 64, 256),
)

# Sequences and control flow

graph(
    "SplitToSequence SequenceErase SequenceAt SequenceInsert ConcatFromSequence",
    "16 pieces",
    """all = SplitToSequence <axis = 1> (x, size)  first = SequenceAt(all, zero)
    rest = SequenceErase(all, zero)  turned = SequenceInsert(rest, first)
    y = ConcatFromSequence <axis = 1> (turned)""",
    x=noise(*TOKENS),
    size=constant(given(16)),
    zero=constant(given(0)),
)
graph(
    "SequenceConstruct SequenceMap SequenceLength",
    "3 images",
    """all = SequenceConstruct(a, b, a)
    mapped = SequenceMap <body = each (float[] x) => (float[] z) { z = Relu(x) }> (all)
    length = SequenceLength(mapped)  last = Sub(length, one)  y = SequenceAt(mapped, last)""",
    a=noise(*IMAGE),
    b=noise(*IMAGE),
    one=constant(given(1)),
)
graph(
    "Optional OptionalHasElement OptionalGetElement",
    "",
    "o = Optional(x)  has = OptionalHasElement(o)  got = OptionalGetElement(o)  y = Where(has, got, x)",
    x=noise(*TOKENS),
)
graph(
    "If",
    "",
    """y = If <then_branch = yes () => (float[] a) { a = Relu(x) },
    else_branch = no () => (float[] b) { b = Neg(x) }> (flag)""",
    x=noise(*IMAGE),
    flag=given(True, "bool"),
)
graph(
    "Loop",
    "200 small products",
    """y = Loop <body = trip (int64 i, bool go, float[1, 64] h) => (bool on, float[1, 64] next)
    { on = Identity(go)  z = MatMul(h, w)  next = Tanh(z) }> (trips, yes, x)""",
    tolerance=1e-3,
    x=noise(1, 64),
    w=constant(between(0, 0.1, 64, 64)),
    trips=given(200),
    yes=constant(given(True, "bool")),
)
graph(
    "Loop",
    "256 embedding bags",
    """y = Loop <body = bag (int64 i, bool go) => (bool on, float[32] sum) {
    on = Identity(go)  first = Gather(starts, i)  last = Gather(ends, i)  from = Unsqueeze(first, zero)
    to = Unsqueeze(last, zero)  some = Slice(ids, from, to, zero)  rows = Gather(table, some)
    sum = ReduceSum <keepdims = 0> (rows, zero) }> (trips, yes)""",
    ids=whole(0, 10000, 4096),
    starts=given(np.arange(256) * 16),
    ends=given(np.arange(256) * 16 + np.arange(256) % 16 + 1),
    table=weights(10000, 32),
    zero=constant(given([0])),
    trips=constant(given(256)),
    yes=constant(given(True, "bool")),
)
graph(
    "SequenceEmpty",
    "filled by a loop of 100",
    """none = SequenceEmpty <dtype = 1> ()
    all = Loop <body = trip (int64 i, bool go, seq(float[]) some) => (bool on, seq(float[]) more)
    { on = Identity(go)  row = Gather(x, i)  more = SequenceInsert(some, row) }> (trips, yes, none)
    y = ConcatFromSequence <axis = 0, new_axis = 1> (all)""",
    x=noise(100, 2048),
    trips=given(100),
    yes=constant(given(True, "bool")),
)
graph(
    "Scan",
    "256 steps",
    """last, y = Scan <num_scan_inputs = 1, body = step (float[512] h, float[512] row)
    => (float[512] next, float[512] out) { z = Add(h, row)  next = Tanh(z)  out = Identity(next) }>
    (start, x)""",
    start=noise(512),
    x=noise(256, 512),
)
