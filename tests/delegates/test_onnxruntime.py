"""How the ONNX Runtime delegate finds its library and its provider."""

import json

import pytest

from support import ROOT

DEMO = ROOT / "conf" / "models" / "digits"
NO_SEARCH = {"LD_LIBRARY_PATH": ""}


@pytest.fixture
def with_options(rig, tmp_path):
    rig.need("onnxruntime")

    def write(**options):
        config = tmp_path / "hotshape.json"
        config.write_text(json.dumps({"profiles": {"npu": {"delegate": "onnxruntime", "options": options}}}))
        return "--config", config, "--delegates", "npu"

    return write


def test_a_profile_names_the_library(rig, with_options):
    arguments = with_options(
        library=str(rig.onnxruntime),
        provider="CPUExecutionProvider",
        session_options={"session.disable_prepacking": 1},
    )

    listing = json.loads(rig.run("inspect", DEMO, "--json", *arguments, env=NO_SEARCH).stdout)

    assert {node["delegate"] for variant in listing["variants"] for node in variant["nodes"]} == {"npu"}


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"provider": "CUDA"}, 'this ONNX Runtime has no provider "CUDA"; it has '),
        ({"provider": "OpenVINO", "provider_options": {"device_type": "NPU"}}, 'no provider "OpenVINO"'),
        # The wheel has this one, but it takes no ordinary op, and would leave them all to the CPU.
        ({"provider": "AZURE"}, "fallback to CPU EP has been explicitly disabled"),
        ({"provider": "QNN", "plugin": "/nonexistent/plugin.so", "device": "NPU"}, "plugin"),
        ({"provider_options": {"device_type": "NPU"}}, 'need a "provider" other than CPU'),
        ({"library": "/nonexistent/libonnxruntime.so"}, "/nonexistent/libonnxruntime.so"),
        ({"library": "libm.so.6"}, "libm.so.6 is not ONNX Runtime"),
    ],
)
def test_what_is_missing_is_an_error_and_never_a_cpu_run(rig, with_options, options, told):
    message = rig.run("check", DEMO, *with_options(**options), status=1).stderr

    assert 'profile "npu": delegate "onnxruntime" cannot start' in message
    assert told in message


def test_it_is_never_part_of_auto(rig):
    rig.need("onnxruntime")

    assert "onnxruntime" not in json.dumps(rig.variants(DEMO))
