"""Real models give the engine's answers on accelerators, in several variants and with requests at once."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from conformance.graph import Graph, build_case
from conformance.graphs import CASES
from conformance.graphs.layers import conv
from delegates.rig import Rig, failed_runs
from models.catalog import image_inputs, made_once, obtain, token_inputs
from models.piper import SENTENCES, speech, voice
from models.programs import FLAVOURS, eager_runs, folder
from support import ROOT, Server, assert_close, random_inputs, save_model

PLACEMENTS = ["vulkan", "vulkan,dnnl", "onnxruntime", "openvino"]


def openvino():
    return {
        "library": str(next(ROOT.glob("build/openvino/**/onnxruntime/capi/libonnxruntime.so*"))),
        "provider": "OpenVINO",
        # Where the CPU has BF16, OpenVINO would use it.
        "provider_options": {
            "device_type": "CPU",
            "load_config": json.dumps({"CPU": {"INFERENCE_PRECISION_HINT": "f32"}}),
        },
    }


def upscaler():
    """ESPCN's layers, with seeded weights."""
    g = Graph(seed=3)
    x = g.feed(g.noise([1, 1, 8, 8]), ["batch", 1, "height", "width"])
    features = g.op("Tanh", conv(g, g.op("Tanh", conv(g, x, 64, size=5)), 32))
    g.outputs = [g.op("DepthToSpace", conv(g, features, 9), blocksize=3, mode="CRD")]
    return made_once("upscaler", lambda path: save_model(g.model(), path))


def program(network, flavour):
    return lambda: (folder(network) / f"{flavour}.pte", [run.inputs for run in eager_runs(folder(network))])


MODELS = {
    "minilm": lambda: (obtain("minilm"), [token_inputs(1, 1), token_inputs(1, 64), token_inputs(3, 17)]),
    "resnet18": lambda: (obtain("resnet18"), [image_inputs(1), image_inputs(2)]),
    "mobilenetv2": lambda: (obtain("mobilenetv2"), [image_inputs(1), image_inputs(3)]),
    **{
        f"{network}-{flavour}": program(network, flavour)
        for network in ("minilm", "resnet18", "mobilenetv2")
        for flavour in FLAVOURS
    },
    "upscaler": lambda: (
        upscaler(),
        [random_inputs(input_0=shape) for shape in ([1, 1, 32, 48], [2, 1, 17, 9])],
    ),
    "piper": lambda: (
        voice(),
        [speech(SENTENCES[2]), speech(SENTENCES[4], pace=0.7), speech(*SENTENCES[2:4])],
    ),
}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module", params=PLACEMENTS)
def placement(request, rig, tmp_path_factory):
    rig.need(request.param.replace("openvino", "onnxruntime"))
    config = tmp_path_factory.mktemp("settings") / "hotshape.json"
    profiles = {"openvino": {"delegate": "onnxruntime", "options": openvino()}}
    # A software Vulkan driver takes seconds over each request, and they wait for each other.
    config.write_text(json.dumps({"profiles": profiles, "request_timeout_seconds": 600}))
    return "--config", config, "--delegates", request.param


@cache
def on_the_engine(name):
    path, requests = MODELS[name]()
    with Server(f"model={path}", "--delegates", "none") as server:
        return path, [(inputs, server.infer("model", inputs)) for inputs in requests]


@pytest.mark.parametrize("name", MODELS)
def test_a_real_model_gives_the_engines_answers(rig, placement, name):
    path, runs = on_the_engine(name)
    # The voice amplifies rounding, as test_piper.py shows.
    tolerance = 1e-3 if name == "piper" else 1e-4

    with rig.serve(f"model={path}", *placement, "--workers", 3, "--threads", 1) as server:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda run: server.infer("model", run[0]), runs * 2))
        fallbacks = server.metric("hotshape_fallbacks_total")
        late = server.metric("hotshape_fallbacks_total", kind="late_shape")
        broken = failed_runs(server) + server.metric("hotshape_fallbacks_total", kind="failed_compile")

    for answer, (_, expected) in zip(answers, runs * 2, strict=True):
        assert list(answer) == list(expected)
        for port, values in expected.items():
            assert_close(answer[port], values, tolerance)
    assert broken == 0
    assert late > 0 if name == "piper" else fallbacks == 0


@pytest.mark.parametrize("name", [name for name in MODELS if name != "piper"])
def test_a_static_model_is_one_region(rig, placement, name):
    path, [(inputs, _), *_] = on_the_engine(name)
    shapes = [f"--shape={port}={'x'.join(map(str, values.shape))}" for port, values in inputs.items()]

    [nodes] = rig.variants(path, *shapes, *placement)

    assert {(node["delegate"], node["step"]) for node in nodes} == {(placement[-1].split(",")[0], 0)}
    assert name != "upscaler" or nodes[-1]["op"] == "DepthToSpace"


@pytest.mark.parametrize("delegate", ["onnxruntime", "vulkan"])
def test_every_generated_graph_is_right(rig, tmp_path, delegate):
    rig.need(delegate)
    for number, name in enumerate(CASES):
        save_model(build_case(name).model(), tmp_path / f"case{number}.onnx")
    wrong = {}

    with rig.serve(tmp_path, "--delegates", delegate, "--threads", 1) as server:
        for number, name in enumerate(CASES):
            graph = build_case(name)
            outputs = server.post_tensors(f"case{number}", graph.inputs).outputs
            try:
                for (_, actual), expected in zip(outputs, graph.outputs, strict=True):
                    assert_close(actual, expected.sample)
            except AssertionError as difference:
                wrong[name] = str(difference)
        broken = re.findall(
            r'^hotshape_fallbacks_total.*"failed_.* [1-9].*',
            server.get("/metrics").body.decode(),
            re.MULTILINE,
        )

    assert (wrong, broken) == ({}, [])
