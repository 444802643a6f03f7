"""What a config.pbtxt does to a model. The tests of answers run over both transports."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from tritonclient.grpc import service_pb2
from tritonclient.grpc.model_config_pb2 import ModelConfig

from e2e import zoo
from e2e.helpers import assert_mentions, config, refused, reload
from support import (
    Server,
    assert_close,
    assert_outputs_close,
    hotshape,
    parse_model,
    random_inputs,
    reference,
)
from support.oip import GRPC, Ask, GrpcClient, HttpClient

X = random_inputs(x=[2, 4])
DENSE_PORTS = """
    input { name: "x" data_type: TYPE_FP32 dims: 4 }
    output { name: "logits" data_type: TYPE_FP32 dims: 3 }"""
# Each row has a number, a scale and a few points. The outputs are not in the order of the file below.
MIXED = parse_model("""g (float[n] number, float[m, k, 2] points, float scale)
    => (float[n] doubled, float[n] secret, float[m, k, 2] scaled, float total) {
    doubled = Add(number, number) secret = Neg(number) scaled = Mul(points, scale)
    total = ReduceSum<keepdims = 0>(points) }""")
MIXED_CONFIG = """
    name: "mixed" platform: "onnxruntime_onnx"
    input [
      { name: "scale" data_type: TYPE_FP32 dims: 1 },
      { name: "points" data_type: TYPE_FP32 format: FORMAT_NHWC dims: [3, -1, 1, 2]
        reshape { shape: [3, -1, 2] } },
      { name: "number" data_type: TYPE_FP32 dims: [-1, 1] reshape { shape: -1 } } ]
    output [
      { name: "scaled" data_type: TYPE_FP32 dims: [3, -1, 2, 1] reshape { shape: [3, -1, 2] } },
      { name: "total" data_type: TYPE_FP32 dims: 1 reshape { shape: [] } },
      { name: "doubled" data_type: TYPE_FP32 dims: -1 } ]
    instance_group { count: 2 kind: KIND_GPU }
    optimization { graph { level: 1 } }
    version_policy { latest { num_versions: 1 } }
    parameters { key: "metadata" value { string_value: "{'names': {0: '<b>é'}}" } }"""
# One number for each row, as a model of rank 1 is usually declared.
ROWS = parse_model("g (float[a] x, float[b] y) => (float[a] sum) { sum = Add(x, y) }")
ROWS_CONFIG = """max_batch_size: 4
    input [{ name: "x" data_type: TYPE_FP32 dims: 1 reshape {} },
           { name: "y" data_type: TYPE_FP32 dims: 1 reshape {} }]
    output { name: "sum" data_type: TYPE_FP32 dims: 1 reshape {} }"""
WAITING = "dynamic_batching { max_queue_delay_microseconds: 60000000 }"


def place(folder, text, files=None, settings=None):
    """`files` has a model or a text for each path; by default, the dense model as version 1."""
    for name, content in {
        "config.pbtxt": text,
        **({"1/model.onnx": zoo.dense()} if files is None else files),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content.encode() if isinstance(content, str) else content.SerializeToString()
        )
    if settings is not None:
        (folder / "model.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    repository = tmp_path_factory.mktemp("triton")
    versions = {f"{version}/model.onnx": zoo.dense(seed=version) for version in (1, 2, 3)}
    for name, policy in {
        "pinned": "specific { versions: 2 }",
        "two": "latest { num_versions: 2 }",
        "all": "all {}",
    }.items():
        place(repository / name, f"version_policy {{ {policy} }}", versions)
    place(
        repository / "named",
        'default_model_filename: "new.bin"',
        {"1/model.onnx": zoo.dense(), "1/new.bin": zoo.dense(seed=1)},
    )
    place(
        repository / "alone",
        'default_model_filename: "net.onnx"',
        {"4/net.onnx/model.onnx": zoo.dense(seed=4)},
    )
    place(repository / "mixed", MIXED_CONFIG, {"1/model.onnx": MIXED})
    place(repository / "rows", ROWS_CONFIG, {"1/model.onnx": ROWS})
    labelled = "max_batch_size: 2" + DENSE_PORTS.replace("dims: 3", 'dims: 3 label_filename: "names.txt"')
    place(repository / "labelled", labelled, {"1/model.onnx": zoo.dense(), "names.txt": "zero\r\none\r\ntwo"})
    with Server(f"--model-repository={repository}", *GRPC) as server:
        yield server


@pytest.fixture(params=[HttpClient, GrpcClient], ids=["http", "grpc"])
def client(request, served):
    with request.param.of(served) as connected:
        yield connected


# What changes answers


@pytest.mark.parametrize(
    ("name", "versions"),
    [("pinned", ["2"]), ("two", ["2", "3"]), ("all", ["1", "2", "3"]), ("named", ["1"]), ("alone", ["4"])],
)
def test_the_version_and_the_file(client, name, versions):
    answer = client.ask(Ask(name, X))
    assert (client.describe(name)["versions"], answer.version) == (versions, versions[-1])
    assert_outputs_close(answer.outputs, reference(zoo.dense(seed=int(versions[-1])), X))


def test_ports_are_reshaped_ordered_and_left_out(client, served):
    own = random_inputs(number=[5], points=[3, 4, 2], scale=[])
    sent = {
        "scale": own["scale"][None],
        "points": own["points"][:, :, None],
        "number": own["number"][:, None],
    }
    made = reference(MIXED, own)
    expected = {"scaled": made["scaled"][..., None], "total": made["total"][None], "doubled": made["doubled"]}

    for inputs in (sent, own):
        assert_outputs_close(client.ask(Ask("mixed", inputs)).outputs, expected)
    assert_outputs_close(
        client.ask(Ask("mixed", sent, outputs={"doubled": {}})).outputs, {"doubled": made["doubled"]}
    )
    with refused(400, 'unknown output "secret"'):
        client.ask(Ask("mixed", sent, outputs={"secret": {}}))
    with refused(400, "[2,4,1,2]", "config.pbtxt gives it [3,-1,1,2]"):
        client.ask(Ask("mixed", sent | {"points": sent["points"][:2]}))

    described = client.describe("mixed")
    assert [
        [(each["name"], each["shape"]) for each in described[side]] for side in ("inputs", "outputs")
    ] == [
        [("scale", [1]), ("points", [3, -1, 1, 2]), ("number", [-1, 1])],
        [("scaled", [3, -1, 2, 1]), ("total", [1]), ("doubled", [-1])],
    ]
    predicted = served.post(
        "/v1/models/mixed:predict", {"inputs": {name: each.tolist() for name, each in sent.items()}}
    )
    assert_outputs_close(
        {name: np.float32(each) for name, each in predicted.json()["outputs"].items()}, expected
    )


def test_max_batch_size_adds_an_axis_and_limits_it(client):
    def ask(rows):
        inputs = random_inputs(x=[rows, 1], y=[rows, 1])
        assert_outputs_close(client.ask(Ask("rows", inputs)).outputs, {"sum": inputs["x"] + inputs["y"]})

    ask(4)
    with refused(400, "5 rows", "max_batch_size in config.pbtxt is 4"):
        ask(5)
    with refused(400, '"dims" leaves it out'):
        client.ask(Ask("labelled", random_inputs(x=[4])))
    assert client.describe("rows")["inputs"][0]["shape"] == [-1, 1]
    assert client.config("rows")["max_batch_size"] == 4 and "dynamic_batching" not in client.config("rows")


def test_labels(client):
    inputs = random_inputs(x=[1, 4])
    best = reference(zoo.dense(), inputs)["logits"].argmax()
    answer = client.ask(Ask("labelled", inputs, outputs={"logits": {"classification": 1}}))
    assert answer.outputs["logits"].shape == (1, 1)
    assert answer.outputs["logits"][0, 0].endswith(f":{best}:{['zero', 'one', 'two'][best]}")


def test_the_config_comes_back(served):
    with GrpcClient.of(served) as client:
        returned = client.call("ModelConfig", service_pb2.ModelConfigRequest(name="mixed")).config
    assert returned == text_format.Parse(MIXED_CONFIG + ' backend: "onnxruntime"', ModelConfig())

    as_json = served.get("/v2/models/mixed/config").json()
    assert [each["format"] for each in as_json["input"]] == ["FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NONE"]
    assert as_json["parameters"] == {"metadata": {"string_value": "{'names': {0: '<b>é'}}"}}
    assert served.get("/v2/models/labelled/config").json()["output"][0]["label_filename"] == "names.txt"


def test_one_line_says_what_is_ignored(served):
    (line,) = [each for each in served.log.splitlines() if "config.pbtxt" in each]
    assert_mentions(line, '"mixed"', "instance_group", "optimization", "parameters", "KIND_GPU")


# Batching


@pytest.mark.parametrize(
    ("text", "model", "shapes"),
    [
        (ROWS_CONFIG + WAITING, ROWS, {"x": [1, 1], "y": [1, 1]}),
        ("max_batch_size: 4" + DENSE_PORTS + WAITING, zoo.dense(), {"x": [1, 4]}),
    ],
    ids=["reshaped", "plain"],
)
def test_dynamic_batching(tmp_path, text, model, shapes):
    def ask(seed):
        inputs = random_inputs(seed, **shapes)
        (answer,) = server.infer("m", inputs).values()
        assert_close(answer, sum(inputs.values()) if model is ROWS else reference(model, inputs)["logits"])

    with (
        Server(place(tmp_path / "m", text, {"1/model.onnx": model})) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(ask, range(4)))
        assert [server.metric(f"hotshape_batch_size_{each}") for each in ("sum", "count")] == [4, 1]


def test_a_file_that_triton_would_complete_is_batched(tmp_path):
    with Server(place(tmp_path / "m", "max_batch_size: 8")) as server:
        completed = server.get("/v2/models/m/config").json()
    assert (completed["input"][0]["dims"], len(completed["output"])) == (
        [4],
        2,
    ) and "dynamic_batching" in completed


def test_batching_that_would_mix_rows_is_withheld(tmp_path):
    model = parse_model("g (float[n, 4] x) => (float[n, 4] y) { y = Softmax<axis = 0>(x) }")
    folder = place(tmp_path / "m", f"max_batch_size: 4 {WAITING}", {"1/model.onnx": model})
    with Server(folder) as server:
        assert_outputs_close(server.infer("m", X), reference(model, X))
        assert "singly" in server.log and server.get("/v2/models/m/config").json()["max_batch_size"] == 4
    assert '"batching" is withheld' in hotshape("check", folder, status=1).stdout


def test_the_files_dims_guide_the_probe_and_the_warm_up(tmp_path):
    """No size that the server would guess suits this model."""
    model = parse_model("g (float[n, k] x) => (float[n, 37] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(37, np.float32), "w"))
    text = """max_batch_size: 8 input { name: "x" data_type: TYPE_FP32 dims: 37 } dynamic_batching {}
        model_warmup { batch_size: 3 inputs { key: "x" value { dims: 37 random_data: true } } }"""
    with Server(place(tmp_path / "m", text, {"1/model.onnx": model})) as server:
        report = server.get("/v2/models/m/variants").json()
    assert (report["withheld"], [each["name"] for each in report["variants"]]) == ({}, ["x=3x37"])


# Other settings


def test_a_key_of_model_json_wins(tmp_path):
    text = 'max_batch_size: 2 version_policy { specific { versions: 1 } } default_model_filename: "b.onnx"'
    files = {
        f"{version}/{name}.onnx": zoo.dense(seed=version + (name == "b"))
        for version in (1, 5)
        for name in "ab"
    }
    settings = {"version_policy": "latest", "batching": {"dim": "batch"}, "outputs": ["one", "two"]}
    inputs = random_inputs(x=[3, 4])
    with Server(place(tmp_path / "m", text + DENSE_PORTS, files, settings)) as server:
        expected = dict(zip(["one", "two"], reference(zoo.dense(seed=6), inputs).values(), strict=True))
        assert_outputs_close(server.infer("m", inputs), expected)


@pytest.mark.parametrize("load", ["startup", "on_demand"])
def test_a_change_to_the_file_is_reloaded(tmp_path, load):
    folder = place(tmp_path / "models" / "m", "")
    with Server(folder.parent, *config(tmp_path, load=load)) as server:
        assert list(server.infer("m", X)) == ["logits", "probabilities"]
        (folder / "config.pbtxt").write_text('output { name: "probabilities" }')
        reload(server)
        assert list(server.infer("m", X)) == ["probabilities"]


def test_the_commands_follow_it(tmp_path):
    folder = place(
        tmp_path / "m",
        'default_model_filename: "n.onnx" output { name: "logits" }',
        {"1/n.onnx": zoo.dense()},
    )
    np.save(tmp_path / "x.npy", X["x"])
    answer = json.loads(hotshape("run", folder, "--input", tmp_path / "x.npy", "--json").stdout)
    assert [each["name"] for each in answer["outputs"]] == ["logits"]


# What is refused

ONNX = {"1/model.onnx": zoo.dense()}
LACKS = {
    "ensemble": (
        'platform: "ensemble" ensemble_scheduling { step { model_name: "ok" } }',
        {},
        ["ensembles", "task"],
    ),
    "python": ('backend: "python"', {"1/model.py": ""}, ['"python"', "no code is run"]),
    "wrapper": ('backend: "python"', ONNX | {"1/model.py": ""}, ['"python"', '"file" setting']),
    "unsaid": ("", {"1/model.py": ""}, ['"python"']),
    "engine": ('platform: "tensorrt_plan"', {"1/model.plan": ""}, ["tensorrt_plan", "VERSION/model.onnx"]),
    "custom": ('backend: "vllm"', ONNX, ['"vllm"']),
    "ragged": ('input { name: "x" allow_ragged_batch: true }', ONNX, ["allow_ragged_batch"]),
    "decoupled": ("model_transaction_policy { decoupled: true }", ONNX, ["decoupled"]),
    "agent": ('model_repository_agents { agents { name: "checksum" } }', ONNX, ["agents"]),
    "typo": ("\nversion_polcy { all {} }", ONNX, ["line 2", 'did you mean "version_policy"']),
    "absent": ('default_model_filename: "new.onnx"', ONNX, ["new.onnx"]),
    "escape": ('default_model_filename: "../../ok/1/model.onnx"', ONNX, ["inside the model's folder"]),
    "version": ("version_policy { specific { versions: 2 } }", ONNX, ["no folder for version 2"]),
}


def test_a_model_that_needs_what_we_lack_fails_by_name(tmp_path):
    place(tmp_path / "ok", "model_transaction_policy { decoupled: false } response_cache { enable: false }")
    for name, (text, files, _) in LACKS.items():
        place(tmp_path / name, text, files)
    with Server(tmp_path) as server:
        rows = {row["name"]: row for row in server.post("/v2/repository/index", b"").json()}
        assert server.get("/v2/health/ready").status == 503
        assert_outputs_close(server.infer("ok", X), reference(zoo.dense(), X))
    for name, (_, _, words) in LACKS.items():
        assert rows[name]["state"] == "UNAVAILABLE", name
        assert_mentions(rows[name]["reason"], *words)
    assert f"{len(LACKS)} of {len(LACKS) + 1} models failed" in hotshape("check", tmp_path, status=1).stderr


def test_a_link_cannot_show_clients_another_file(tmp_path):
    folder = place(tmp_path / "m", "")
    (tmp_path / "secret").write_text("hunter2")
    (folder / "config.pbtxt").unlink()
    (folder / "config.pbtxt").symlink_to(tmp_path / "secret")
    assert "hunter2" not in hotshape("check", folder, status=1).stderr


# Repositories that were served before the file was read


@pytest.mark.parametrize(
    ("text", "files", "settings", "words"),
    [
        ('name: "old"', {}, None, 'it says "old"'),
        (
            'platform: "tensorrt_plan" default_model_filename: "a.plan"',
            {"1/a.plan": ""},
            None,
            "tensorrt_plan",
        ),
        ('backend: "python"', {}, None, "python"),
        ('backend: "python"', {"1/model.py": ""}, {"file": "model.onnx"}, "python"),
        ("sequence_batching { direct {} }", {}, None, "sequence_batching"),
    ],
)
def test_a_file_that_was_left_behind_is_said_to_be_ignored(tmp_path, text, files, settings, words):
    checked = hotshape("check", place(tmp_path / "m", text, ONNX | files, settings))
    assert_mentions(checked.stderr, "are ignored", words)


@pytest.mark.parametrize(
    ("text", "batch", "words"),
    [
        ('input { name: "INPUT__0" dims: 4 } output { name: "OUTPUT__0" }', "n", 'unknown input "INPUT__0"'),
        ('input { name: "x" data_type: TYPE_FP16 dims: [-1, 4] }', "n", "the model has TYPE_FP32"),
        ('max_batch_size: 8 input { name: "x" dims: [-1, 4] }', "n", "first axis that max_batch_size adds"),
        ('input { name: "x" dims: [-1, 5] reshape { shape: [-1, 4] } }', "n", "cannot be reshaped"),
        ('input [{ name: "x" }, { name: "x" }]', "n", "listed twice"),
        ("max_batch_size: 8", 2, "dynamic first axis"),
        (
            'output [{ name: "logits" label_filename: "../names" }, { name: "probabilities" }]',
            "n",
            "label_filename",
        ),
        ('model_warmup { inputs { key: "x" value { dims: 9 } } }', "n", "model_warmup[0]"),
    ],
)
def test_a_part_that_does_not_fit_is_named_and_the_model_still_served(tmp_path, text, batch, words):
    folder = place(tmp_path / "m", text, {"1/model.onnx": zoo.dense(batch)})
    with Server(folder) as server:
        assert_outputs_close(server.infer("m", X), reference(zoo.dense(), X))
        assert_mentions(server.log, "does not fit", words)
    assert "config.pbtxt does not fit" in hotshape("check", folder, status=1).stdout
