"""How the ONNX Runtime delegate finds its library and its provider."""

import json
import re

import pytest

from delegates.drivers import compile_stand_in
from support import BINARY, ROOT, assert_outputs_close, parse_model, random_inputs, reference, save_model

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


@pytest.fixture
def on_cuda(rig, with_options, tmp_path):
    """Gives the arguments and the environment for a CUDA provider that faulty_onnxruntime.c acts."""
    (flags,) = re.findall(
        r"^ONNXRUNTIME_CFLAGS =(.*)", (BINARY.parent / "Makefile").read_text(), re.MULTILINE
    )
    library = compile_stand_in("faulty_onnxruntime", tmp_path, *flags.split())
    env = {"REAL_LIBRARY": str(rig.onnxruntime), "FAULT_FILE": str(tmp_path / "fault")}
    on_the_cpu = {"session.disable_cpu_ep_fallback": 0}
    return lambda **more: (
        with_options(library=str(library), provider="CUDA", session_options=on_the_cpu, **more),
        env,
    )


@pytest.mark.parametrize(("given", "expected"), [({}, ["use_tf32=0"]), ({"use_tf32": 1}, ["use_tf32=1"])])
def test_tf32_is_off_unless_it_is_asked_for(rig, on_cuda, given, expected):
    arguments, env = on_cuda(provider_options=given)

    assert re.findall("CUDA option (.*)", rig.run("check", DEMO, *arguments, env=env).stderr) == expected


def test_a_dead_cuda_is_told_from_one_failed_run(rig, on_cuda, tmp_path):
    model, inputs = parse_model("m (float[4] x) => (float[4] y) { y = Exp(x) }"), random_inputs(x=[4])
    arguments, env = on_cuda()

    with rig.serve(
        save_model(model, tmp_path / "m.onnx", {"strict_placement": True}), *arguments, env=env
    ) as server:
        for fault, is_up in [("once", True), ("dead", False)]:
            (tmp_path / "fault").write_text(fault)

            assert_outputs_close(server.infer("m", inputs), reference(model, inputs))
            assert server.metric("hotshape_device_up", device="npu") == is_up
            assert server.get("/v2/health/ready").status == (200 if is_up else 503)
        server.wait_for_log("cannot start: CUDA failure 700")
        (tmp_path / "fault").unlink()
        server.wait_until(lambda: server.get("/v2/health/ready").status == 200)
