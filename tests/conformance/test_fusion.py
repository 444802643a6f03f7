"""What is fused and where it runs, as `inspect` shows it. test_graphs.py checks the answers."""

import json
from pathlib import Path

import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from support import hotshape, save_model

HAS_AVX512 = "avx512bw" in Path("/proc/cpuinfo").read_text().split()


def cases_of(*recipes):
    names = [name for name in CASES if name.split("-")[0] in recipes]
    assert names
    return pytest.mark.parametrize("name", names)


def compiled_nodes(name, delegates, folder, env=None):
    model = save_model(build_case(name).model(), folder / "model.onnx")
    (variant,) = json.loads(hotshape("inspect", model, "--json", "--delegates", delegates, env=env).stdout)[
        "variants"
    ]
    return variant["nodes"]


@pytest.fixture(params=["none", "dnnl"])
def ops(request, name, tmp_path):
    return [node["op"] for node in compiled_nodes(name, request.param, tmp_path)]


@cases_of("spelled_layer_norm")
def test_layer_norm_is_raised(ops):
    assert ops == ["LayerNormalization"]


@cases_of("nearly_layer_norm")
def test_what_only_resembles_layer_norm_is_not(ops):
    assert "LayerNormalization" not in ops


@cases_of("spelled_rms_norm")
def test_rms_norm_is_raised_with_its_scale(ops):
    assert ops == ["RMSNormalization"]


@cases_of("spelled_safe_softmax")
def test_a_guard_joins_its_softmax(ops):
    assert ops == ["SafeSoftmax"]


@cases_of("spelled_gelu")
def test_gelu_is_raised(ops):
    assert ops == ["Gelu"]


@cases_of("nearly_gelu")
def test_what_only_resembles_gelu_is_not(ops):
    assert "Gelu" not in ops


@cases_of("residual_block", "inverted_residual_block")
def test_a_residual_block_is_convolutions_alone(ops):
    convolutions = [index for index, op in enumerate(ops) if op == "Conv"]
    assert set(ops[convolutions[0] : convolutions[-1] + 1]) == {"Conv"}
    assert not {"BatchNormalization", "Relu", "Clip", "Add"} & set(ops)


@cases_of("feed_forward_block", "flattened_feed_forward_block")
def test_a_feed_forward_block_is_two_products(ops):
    assert ops == ["MatMul", "MatMul"]


@cases_of("split_heads")
def test_shape_arithmetic_is_folded_away(ops):
    assert not {"Shape", "Gather", "Div", "Concat"} & set(ops)


@cases_of("winograd_block")
def test_narrow_layers_on_large_images_use_winograd(name, tmp_path):
    kernels = [node["kernel"] for node in compiled_nodes(name, "none", tmp_path) if node["op"] == "Conv"]
    assert kernels[1:] == ["winograd"] * 4


@cases_of("convolutions_that_suit_each_back_end")
@pytest.mark.parametrize(
    ("delegates", "isa", "expected"),
    [
        ("none", "", ["engine"] * 4),
        ("dnnl", "", ["dnnl"] * 4),
        ("auto", "", ["engine", "engine", "engine", "dnnl"] if HAS_AVX512 else ["engine"] * 4),
        ("auto", "baseline", ["engine"] * 4),
    ],
)
def test_where_convolutions_run(name, delegates, isa, expected, tmp_path):
    nodes = compiled_nodes(name, delegates, tmp_path, {"HOTSHAPE_ISA": isa})
    assert [node["delegate"] for node in nodes if node["op"] == "Conv"] == expected


@cases_of("residual_block", "inverted_residual_block", "feed_forward_block")
def test_onednn_takes_whole_blocks(name, tmp_path):
    nodes = compiled_nodes(name, "dnnl", tmp_path)
    assert {node["delegate"] for node in nodes if node["op"] in ("Conv", "MatMul")} == {"dnnl"}


@cases_of("decoder", "feature_pyramid")
def test_upsampling_stays_channels_last(ops):
    assert "Transpose" not in ops[1:-1]


def steps_of(name, folder):
    """The kernel of each step."""
    model = save_model(build_case(name).model(), folder / "model.onnx")
    printed = hotshape(
        "bench", model, "--json", "--profile", "--seconds", 0.001, "--delegates", "none"
    ).stdout
    return [step["nodes"][0]["kernel"] for step in json.loads(printed)["variants"][0]["steps"]]


@cases_of(
    "spelled_attention",
    "attention_on_one_projection",
    "attention_with_a_hidden_row",
    "attention_with_two_biases",
    "attention_of_few_queries",
    "attention_as_executorch_spells_it",
)
def test_attention_is_one_step_with_its_transposes(name, tmp_path):
    assert steps_of(name, tmp_path) == ["attention"]


@cases_of("elementwise_chain")
def test_a_chain_is_one_step(name, tmp_path):
    assert steps_of(name, tmp_path) == ["chain"]


@cases_of("separable_block")
def test_a_separable_block_is_one_step(name, tmp_path):
    assert [kernel for kernel in steps_of(name, tmp_path) if kernel != "strided"][1:] == ["separable"]


@pytest.mark.parametrize("layers", ["32-3-1-1", "16-5-1-1", "40-3-14-1", "19-1-1-1"])
def test_the_pieces_of_a_concat_are_made_in_their_places(layers, tmp_path):
    nodes = compiled_nodes(f"convolutions_inside_a_concat-{layers}", "none", tmp_path)
    assert {node["kernel"] for node in nodes if node["op"] in ("Slice", "Concat")} == {"view"}
