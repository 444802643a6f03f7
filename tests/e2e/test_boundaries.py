"""Each limit of the manual admits its own value and refuses the next, in a process with little memory and
time. test_limits.py has the sizes of bodies and queues, and the timeouts are in test_overload.py."""

import gzip
import json
import re
import subprocess

import numpy as np
import pytest

from conformance.programs import LOCAL
from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused, config
from support import BINARY, Server, json_request, parse_model, random_inputs, save_model
from support.process import capped, environment

DENSE = "/v2/models/dense/infer"
SMALL = random_inputs(x=[1, 4])
MIB = 1 << 20


@pytest.fixture
def serve(tmp_path):
    any_shape = parse_model("g (float[] x) => (float[] y) { y = Neg(x) }")
    any_shape.graph.input[0].type.tensor_type.ClearField("shape")
    for name, model in (("dense", zoo.dense()), ("any", any_shape)):
        save_model(model, tmp_path / "models" / f"{name}.onnx")
    return lambda **settings: Server(tmp_path / "models", *config(tmp_path, **settings), is_capped=True)


def nested(depth, leaf=0):
    return [nested(depth - 1, leaf)] if depth else leaf


# Requests


def test_rank(serve):
    with serve() as server:
        assert server.post_tensors("any", random_inputs(x=[1] * 8)).status == 200
        assert_refused(server.post_tensors("any", random_inputs(x=[1] * 9)), 400, "rank", "8")
        assert server.post("/v1/models/any:predict", {"inputs": nested(8)}).status == 200
        assert_refused(server.post("/v1/models/any:predict", {"inputs": nested(9)}), 400, "rank", "8")


def test_nesting(serve):
    with serve() as server:
        assert server.post_tensors("dense", SMALL, extra=nested(63)).status == 200
        assert_refused(server.post_tensors("dense", SMALL, extra=nested(64)), 400, "max_json_depth")
        for path, start in ((DENSE, b'{"inputs": [{"data": '), ("/v1/models/any:predict", b'{"inputs": ')):
            assert_refused(server.post(path, start + b"[" * (16 * MIB)), 400)


def test_json_outside_the_tensors(serve):
    """Empty arrays are what costs jansson the most memory."""

    def post(size):
        return server.post(DENSE, f'{{"extra":[{"[]," * ((size - len(rest) - 12) // 3)}0],{rest}'.encode())

    rest = json.dumps(json_request({"x": np.zeros((1, 4), np.float32)}))[1:]
    with serve() as server:
        assert post(MIB).status == 200
        assert_refused(post(MIB + 32), 400, str(MIB))


def test_headers(serve):
    with serve() as server:
        assert server.request("GET", "/v2", headers={"Filler": "x" * (60 << 10)}).status == 200
        assert server.request("GET", "/v2", headers={"Filler": "x" * (66 << 10)}).status == 431
        for length in (200, 201):
            reply = server.request("GET", "/v2", headers={"X-Request-Id": "7" * length})
            assert reply.headers["X-Request-Id"] == "7" * 200


def test_the_default_sizes_of_a_body(serve):
    body = json.dumps(json_request(SMALL)).encode()
    before, after = body.split(b'"data": [')
    largest = before + b'"data": [' + b" " * (256 * MIB - len(body)) + after
    zipped, zipped_space = gzip.compress(largest, 1), gzip.compress(b" ")
    with serve(max_bytes_in_flight=1024 * MIB) as server:
        assert server.post(DENSE, largest).status == 200
        assert_refused(server.post(DENSE, largest + b" "), 413, "max_body_bytes")
    with serve(max_bytes_in_flight=1024 * MIB) as server:
        assert server.post(DENSE, zipped, {"Content-Encoding": "gzip"}).status == 200
        reply = server.post(DENSE, zipped + zipped_space, {"Content-Encoding": "gzip"})
        assert_refused(reply, 413, "max_inflated_bytes")


def test_empty_arrays_in_an_answer(tmp_path):
    model = parse_model("g (int64[2] shape) => (float[] y) { y = ConstantOfShape(shape) }")
    with Server(save_model(model, tmp_path / "m.onnx"), is_capped=True) as server:
        assert server.post("/v1/models/m:predict", {"inputs": [MIB, 0]}).json() == {"outputs": [[]] * MIB}
        assert_refused(server.post("/v1/models/m:predict", {"inputs": [MIB + 1, 0]}), 413, "empty arrays")


def test_the_memory_of_a_run(serve):
    with serve(max_run_bytes=MIB) as server:
        assert server.post_tensors("any", random_inputs(x=[MIB // 4 - 64])).status == 200
        assert_refused(server.post_tensors("any", random_inputs(x=[MIB // 4 + 1])), 413, str(MIB))


@pytest.mark.parametrize(("shapes", "compiles"), [(256, 256), (257, 258)])
def test_cached_variants(serve, shapes, compiles):
    with serve() as server:
        for size in [*range(shapes), 0]:
            server.infer("any", random_inputs(x=[size + 1]))
        assert server.metric("hotshape_compiles_total", model="any") == compiles


# Files. Each of these writes a model at a given size, and gives the arguments that name it.


def listed_variants(folder, count):
    return [save_model(zoo.dense(), folder / "m.onnx", {"dims": {"batch": list(range(count))}})]


def nested_functions(folder, levels):
    depth = levels - 1  # the main graph is the first
    calls = [f"{LOCAL} F{n} (p) => (q) {{ q = local.F{n + 1}(p) }}" for n in range(1, depth)]
    text = "g (float[2] x) => (float[] y) { y = local.F1(x) }" + "".join(calls)
    return [save_model(parse_model(f"{text}{LOCAL} F{depth} (p) => (q) {{ q = Neg(p) }}"), folder / "m.onnx")]


def rank(folder, axes):
    return [
        save_model(parse_model(f"g (float{[1] * axes} x) => (float[] y) {{ y = Neg(x) }}"), folder / "m.onnx")
    ]


def window(folder, axes):
    text = f"g (float{[2] * (axes + 2)} x) => (float[] y) {{ y = MaxPool<kernel_shape = {[2] * axes}>(x) }}"
    return [save_model(parse_model(text), folder / "m.onnx")]


def settings_bytes(folder, size):
    (folder / "m.json").write_bytes(b"{}".ljust(size))
    return [save_model(zoo.dense(), folder / "m.onnx")]


def label_bytes(folder, size):
    (folder / "labels").write_bytes((b"x" * 1023 + b"\n") * (size // 1024) + b"x" * (size % 1024))
    return [save_model(zoo.dense(), folder / "m.onnx", {"labels": {"logits": "labels"}})]


def addresses(folder, count):
    listen = [f"127.0.0.1:{8000 + each}" for each in range(count)]
    return [save_model(zoo.dense(), folder / "m.onnx"), *config(folder, listen=listen)]


def check(arguments):
    command = capped([str(BINARY), "check", *map(str, arguments)])
    return subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("write", "limit", "word"),
    [
        (listed_variants, 4096, "4096"),
        (nested_functions, 64, "64 deep"),
        (rank, 8, "rank"),
        (window, 3, "3"),
        (settings_bytes, 16 * MIB, str(16 * MIB)),
        (label_bytes, 64 * MIB, str(64 * MIB)),
        (addresses, 8, "8 addresses"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_limit_on_files(tmp_path, write, limit, word):
    at, past = check(write(tmp_path, limit)), check(write(tmp_path, limit + 1))

    assert (at.returncode, past.returncode) == (0, 1), at.stderr + past.stderr
    assert_mentions(re.sub(str(tmp_path), "", past.stderr), word)


# Small files that would take minutes or hours.


def costly_folding(batch):
    """Once x's shape is known there are 400 pools to fold, each of 200 million terms."""
    pools = "".join(
        f"p{n} = MaxPool<kernel_shape = [{200 + n // 20}, {200 + n % 20}], strides = [4, 4]>(c) "
        f"m{n} = ReduceMax(p{n}) s{n + 1} = Add(s{n}, m{n}) "
        for n in range(400)
    )
    return parse_model(f"""g (float[{batch}] x) => (float[] s400) <int64[3] rest = {{1, 500, 500}}> {{
        rows = Shape(x) shape = Concat<axis = 0>(rows, rest) c = ConstantOfShape(shape)
        s0 = Identity(x) {pools} }}""")


COSTLY_RUN = """g (float[1] x) => (float[] y) <int64[4] shape = {1, 1, 3000, 3000}> {
    c = ConstantOfShape(shape) d = Add(c, x) y = MaxPool<kernel_shape = [1500, 1500]>(d) }"""


@pytest.mark.parametrize("model", [costly_folding(1), parse_model(COSTLY_RUN)], ids=["folding", "warm-up"])
def test_the_time_of_a_load(serve, tmp_path, model):
    path = save_model(model, tmp_path / "models" / "costly.onnx")
    result = check([path, *config(tmp_path, load_timeout_seconds=0.5)])

    assert result.returncode == 1
    assert_mentions(result.stderr, "0.5 s", "load_timeout_seconds")
    with serve(load_timeout_seconds=2, strict_readiness=False) as server:
        assert_refused(server.post_tensors("costly", random_inputs(x=[1])), 503, "load_timeout_seconds")
        assert server.post_tensors("dense", SMALL).status == 200  # which was loaded next


def test_the_time_of_a_compile(serve, tmp_path):
    save_model(costly_folding("batch"), tmp_path / "models" / "costly.onnx")
    with serve(load_timeout_seconds=2) as server:
        assert_refused(server.post_tensors("costly", random_inputs(x=[1])), 504, "compiling", "2 s")


def test_the_cap_itself_holds(tmp_path):
    """So the tests above would notice."""
    model = parse_model(
        "g (int64[1] shape) => (float[] y) { y = ConstantOfShape<value = float[1] {1}>(shape) }"
    )
    np.save(tmp_path / "shape.npy", np.array([300 * MIB]))
    arguments = [
        BINARY,
        "run",
        save_model(model, tmp_path / "m.onnx"),
        "--input",
        f"shape={tmp_path}/shape.npy",
    ]
    arguments += config(tmp_path, max_run_bytes=1 << 40, max_memory_bytes=1 << 40)
    result = subprocess.run(capped([*map(str, arguments)]), capture_output=True, text=True, check=False)

    assert re.search("out of memory|hard rss limit", result.stderr), result.stderr
