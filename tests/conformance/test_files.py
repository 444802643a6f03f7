"""What files may say of themselves: loose annotations load, and what cannot be run is refused by name."""

import onnx
import pytest
from onnx import helper

from conformance.programs import LOCAL, noise
from support import Server, assert_outputs_close, hotshape, parse_model, reference, save_model

PLAIN = """g (float[N, M] x, float[N, M] k) => (float[N, M] y) <float[3] w = {1, 2, 3}> {
    t = Mul(x, w) y = Add(t, k) }"""


def dims_of(port):
    return port.type.tensor_type.shape.dim


def unnamed_dims(graph):
    for dim in dims_of(graph.input[0]):
        dim.Clear()


def negative_dims(graph):
    for dim in dims_of(graph.input[0]):
        dim.dim_value = -1


def no_shapes(graph):
    for port in (*graph.input, *graph.output):
        port.type.tensor_type.ClearField("shape")


def wrong_annotations(graph):
    dims_of(graph.output[0]).add().dim_value = 99
    graph.value_info.append(helper.make_tensor_value_info("t", onnx.TensorProto.INT8, [5]))


def an_initializer_among_the_inputs(graph):
    graph.input.insert(0, helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [3]))


@pytest.mark.parametrize(
    "loosen", [unnamed_dims, negative_dims, no_shapes, wrong_annotations, an_initializer_among_the_inputs]
)
def test_annotations_change_no_answer(tmp_path, loosen):
    model = parse_model(PLAIN)
    loosen(model.graph)
    # The file calls the dims of both inputs N and M, though they only broadcast together.
    inputs = {"x": noise(4, 3), "k": noise(1, 1)}

    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert_outputs_close(server.infer("m", inputs), reference(parse_model(PLAIN), inputs))


def test_a_transposed_convolutions_output_shape_may_include_batch_and_channels(tmp_path):
    text = """g (float[1, 3, 4, 5] x, float[3, 2, 3, 3] w) => (float[] y) {{
        y = ConvTranspose<strides = [2, 2], output_shape = {}>(x, w) }}"""
    whole, spatial = (parse_model(text.format(shape)) for shape in ([1, 2, 8, 12], [8, 12]))
    inputs = {"x": noise(1, 3, 4, 5), "w": noise(3, 2, 3, 3)}

    with Server(save_model(whole, tmp_path / "m.onnx")) as server:
        assert_outputs_close(server.infer("m", inputs), reference(spatial, inputs))


def branching(then):
    return f"""g (bool c, float[2] x) => (float[] y) {{
        y = If(c) <then_branch = a () => (float[] r) {{ {then} }},
                   else_branch = b () => (float[] r) {{ r = Neg(x) }}> }}"""


def chain_of_functions(length, calls):
    body = " ".join(f"v{i + 1} = local.F{{next}}(v{i})" for i in range(calls))
    functions = [f"{LOCAL} F{n} (v0) => (v{calls}) {{ {body.format(next=n + 1)} }}" for n in range(length)]
    return "g (float[2] x) => (float[] y) { y = local.F0(x) }" + "\n".join(
        [*functions, f"{LOCAL} F{length} (p) => (q) {{ q = Identity(p) }}"]
    )


REFUSALS = {
    "ops in a body and a function": (
        branching("u = local.F(x) r = Odd(u)") + f"{LOCAL} F (p) => (q) {{ q = other.Odder(p) }}",
        'unsupported ops: other.Odder (node "q"), Odd (node "r")',
    ),
    "a map's op": (
        "g (float[2] x) => (float[] y) { y = ai.onnx.ml.CastMap(x) }",
        "unsupported op: ai.onnx.ml.CastMap",
    ),
    "a string op": (
        "g (string[2] x) => (string[] y) { y = StringConcat(x, x) }",
        "unsupported op: StringConcat",
    ),
    "a complex input": ("g (complex64[2] x) => (complex64[] y) { y = Identity(x) }", "COMPLEX64"),
    "a sequence as an output": ("g (float[2] x) => (seq(float[]) y) { y = SplitToSequence(x) }", "sequence"),
    "a sequence for a tensor": (
        "g (float[2] x) => (float[] y) { s = SplitToSequence(x) y = Neg(s) }",
        "input 0 is a sequence",
    ),
    "a tensor for a sequence": (
        "g (float[2] x) => (int64 y) { y = SequenceLength(x) }",
        "input 0 must be a sequence",
    ),
    "branches of two types": (branching("r = Cast<to = 7>(x)"), "INT64 in one branch, but FP32 in the other"),
    "branches of two kinds": (branching("r = SplitToSequence(x)"), "gives a tensor where a sequence is due"),
    "a name that no scope has": (branching("r = Neg(ghost)"), 'nothing defines "ghost"'),
    "a name defined twice": ("g (float[2] x) => (float[] y) { y = Neg(x) y = Abs(x) }", "defined twice"),
    "too many inputs": ("g (float[2] x) => (float[] y) { y = Neg(x, x) }", "takes at most 1"),
    "an input left out": ('g (float[2] x) => (float[] y) { y = Add("", x) }', "input 0 is missing"),
    "an attribute left out": ("g (float[2] x) => (float[] y) { y = Cast(x) }", '"to" is missing'),
    "too few numbers in a weight": (
        "g (float[2] x) => (float[] y) <float[2] w = {1}> { y = Add(x, w) }",
        "but FP32[2] needs",
    ),
    "a join of unlike shapes": (
        "g (float[2, 3] x, float[2, 4] k) => (float[] y) { y = Concat<axis = 0>(x, k) }",
        "cannot join",
    ),
    "a range that never moves": (
        "g (float x) => (float[] y) <float a = {0}, float b = {1}> { r = Range(a, b, a) y = Add(x, r) }",
        "the step is 0",
    ),
    "a body that reads its own result": (branching("r = Neg(y)"), 'a cycle through "y"'),
    "a body with too few inputs": (
        """g (int64 n, float[2] x) => (float[] y) {
            y = Loop(n, "", x) <body = b (int64 i) => (int64 j) { j = Neg(i) }> }""",
        '"body" has 1 inputs and 1 outputs; it must have 3 and 2',
    ),
    "a function that calls itself": (
        f"g (float[2] x) => (float[] y) {{ y = local.F(x) }} {LOCAL} F (p) => (q) {{ q = local.F(p) }}",
        "nested more than 64 deep",
    ),
    "functions that double forty times": (chain_of_functions(40, 2), "functions expand to more than"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause(tmp_path, name):
    text, words = REFUSALS[name]

    assert words in hotshape("check", save_model(parse_model(text), tmp_path / "m.onnx"), status=1).stderr
