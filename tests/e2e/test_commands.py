"""inspect, run, bench and check, and the command line itself."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_mentions
from support import (
    BINARY,
    DATATYPES,
    assert_close,
    assert_outputs_close,
    build_model,
    hotshape,
    node,
    random_inputs,
    read_outputs,
    reference,
    save_model,
)
from support.process import environment

COMMANDS = ["serve", "inspect", "run", "bench", "check"]


def input_flags(folder, inputs, version=None):
    flags = []
    for name, values in inputs.items():
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, values, version)
        flags += ["--input", f"{name}={folder / name}.npy"]
    return flags


def test_help_and_version():
    assert_mentions(hotshape("--help").stdout, *COMMANDS, "reload")
    assert_mentions(hotshape("reload", "--help").stdout, "Usage: hotshape reload [SOCKET]", "Examples")
    assert re.fullmatch(r"hotshape \d+\.\d+\.\d+\n", hotshape("--version").stdout)
    for command in COMMANDS:
        assert_mentions(
            hotshape(command, "--help").stdout, f"Usage: hotshape {command}", "--delegates", "Examples"
        )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Usage"),
        ("server", 'did you mean "serve"'),
        ("serve", "no model"),
        ("serve m.onnx --lisen x", 'did you mean "--listen"'),
        ("serve m.onnx --listen", "takes ADDRESS"),
        ("serve m.onnx --listen 127.0.0.1:65536", "HOST:PORT"),
        ("serve m.onnx --drain-delay soon", "not a number of seconds"),
        ("reload a b", "takes one SOCKET"),
        ("reload --config x", "--config"),
        ("serve m.onnx --workers many", "whole number"),
        ("check m.onnx --delegates ../x", "not a delegate's name"),
        ("check m.onnx --delegates auto,dnnl", "cannot be listed with others"),
        ("check m.onnx -x", '"-x"'),
        ("inspect a.onnx b.onnx", "one MODEL"),
        ("inspect m.onnx --json --dot", "not both"),
        ("bench m.onnx --shape x=1y4", "1x3x224x224"),
        ("bench m.onnx --seconds soon", "seconds"),
    ],
)
def test_wrong_usage(line, words):
    assert words in hotshape(*line.split(), status=2).stderr


def test_what_cannot_start_is_an_error(dense_file):
    assert "absent" in hotshape("check", dense_file, "--delegates", "absent", status=1).stderr
    assert "HOTSHAPE_ISA" in hotshape("check", dense_file, status=1, env={"HOTSHAPE_ISA": "z80"}).stderr


def test_delegates_are_found_relative_to_the_program(dense_file, tmp_path):
    def check(*flags):
        command = [program, "check", dense_file, *flags]
        return subprocess.run(command, capture_output=True, env=environment(), check=False).returncode

    (tmp_path / "bin").mkdir()
    program = shutil.copy(BINARY, tmp_path / "bin")
    assert (check(), check("--delegates", "dnnl")) == (0, 1)
    (tmp_path / "lib" / "hotshape").mkdir(parents=True)
    shutil.copy(BINARY.parent / "delegates" / "dnnl.so", tmp_path / "lib" / "hotshape")
    assert check("--delegates", "dnnl") == 0


def test_inspect(models):
    text = hotshape("inspect", models / "pair.onnx").stdout
    assert_mentions(text, "[a, b, 10]", "variant x=4x6x10,y=5x11", "MatMul", "arena")
    assert hotshape("inspect", models / "pair.onnx", "--dot").stdout.count("digraph") == 1

    report = json.loads(hotshape("inspect", models / "pair.onnx", "--json", "--delegates", "none").stdout)
    assert report["inputs"][1] == {"name": "y", "datatype": "FP32", "shape": [-1, 11], "axes": ["c", None]}
    assert [output["name"] for output in report["outputs"]] == ["p", "q"]
    for variant in report["variants"]:
        assert {(n["delegate"], "reason" in n) for n in variant["nodes"]} == {("engine", False)}


def test_shapes_for_a_model_that_lists_none(models):
    guessed = hotshape("inspect", models / "lookup.onnx")
    assert "ids=1x1,mask=1x1" in guessed.stdout
    assert "--shape" in guessed.stderr
    given = hotshape("inspect", models / "lookup.onnx", "--shape", "mask=2x16")
    assert ("ids=2x16,mask=2x16" in given.stdout, given.stderr) == (True, "")


def test_a_guess_that_fails_still_shows_the_signature(tmp_path):
    kernel = random_inputs(w=[1, 1, 3, 3])
    model = build_model(
        [node("Conv", "x w", "y")], {"x": (zoo.F32, [1, 1, "h", "w"])}, {"y": (zoo.F32, None)}, kernel
    )
    result = hotshape("inspect", save_model(model, tmp_path / "m.onnx"))
    assert "[1, 1, h, w]" in result.stdout
    assert "no variant is shown" in result.stderr


def test_run(dense_file, tmp_path):
    inputs = random_inputs(x=[2, 4])
    expected = reference(dense_file, inputs)
    flags = input_flags(tmp_path, inputs)

    heading, values = hotshape("run", dense_file, *flags).stdout.splitlines()[:2]
    assert heading == "logits FP32 [2,3]"
    assert_close(np.array(json.loads(values), np.float32), expected["logits"].ravel())
    answer = json.loads(hotshape("run", dense_file, *flags, "--json").stdout)
    assert_outputs_close(dict(read_outputs(answer, b"")), expected)


@pytest.mark.parametrize(("version", "order", "byte_order"), [(1, "C", "<"), (2, "F", ">"), (3, "F", "<")])
def test_npy_files_of_every_kind(tmp_path, version, order, byte_order):
    values = {name: (np.arange(24).reshape(2, 3, 4) % 23).astype(dtype) for name, dtype in DATATYPES.items()}
    model = build_model(
        [node("Identity", name, f"../{name}") for name in values],
        {name: (a.dtype, a.shape) for name, a in values.items()},
        {f"../{name}": (a.dtype, a.shape) for name, a in values.items()},
    )
    stored = {
        name: a.astype(a.dtype if name == "BF16" else a.dtype.newbyteorder(byte_order), order=order)
        for name, a in values.items()
    }
    flags = input_flags(tmp_path, stored, (version, 0))

    hotshape("run", save_model(model, tmp_path / "m.onnx"), *flags, "--save", tmp_path / "out")

    for name, expected in values.items():
        saved = np.load(tmp_path / "out" / f"..%2F{name}.npy")
        assert_close(saved.view(expected.dtype) if name == "BF16" else saved, expected, tolerance=0)


def test_run_explains_bad_inputs(dense_file, tmp_path):
    def refusal(**inputs):
        return hotshape("run", dense_file, *input_flags(tmp_path, inputs), status=1).stderr

    assert "--input x=FILE.npy" in refusal()
    assert 'did you mean "x"' in refusal(z=np.ones((1, 4), np.float32))
    assert_mentions(refusal(x=np.ones((1, 4))), "x.npy", "FP64", "FP32")
    assert_mentions(refusal(x=np.array(["text"])), "x.npy", "it holds strings")
    assert "not a .npy file" in hotshape("run", dense_file, "--input", dense_file, status=1).stderr


def test_bench(models, tmp_path):
    report = json.loads(hotshape("bench", models / "pair.onnx", "--json", "--seconds", 0.01).stdout)
    assert len(report["variants"]) == len(zoo.PAIR_ROWS["x"])
    for variant in report["variants"]:
        assert list(variant) == ["name", "median_ms", "min_ms", "p90_ms", "runs", "compile_ms"]
        assert 0 < variant["min_ms"] <= variant["median_ms"] <= variant["p90_ms"]

    profile = ["bench", models / "lookup.onnx", "--profile", "--seconds", 0]
    flags = input_flags(tmp_path, {"ids": np.array([[1, 2, 3]])})
    assert_mentions(hotshape(*profile, *flags).stdout, "ids=1x3,mask=1x3", "median", "Gather", "%")
    steps = json.loads(hotshape(*profile, "--json").stdout)["variants"][0]["steps"]
    assert "Gather" in [n["op"] for step in steps for n in step["nodes"]]
    # The file's values are the ones that run.
    assert "99" in hotshape(*profile, *input_flags(tmp_path, {"ids": np.array([[99]])}), status=1).stderr


def test_check(models):
    assert_mentions(hotshape("check", models).stdout, "pair: ok; 3 variants", "dense: ok")
    assert "give one of them" in hotshape("inspect", models, status=1).stderr
