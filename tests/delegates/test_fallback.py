"""Delegates that misbehave on purpose, the settings that govern placement, and what the user is told."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from delegates.rig import failed_runs
from support import Server, assert_outputs_close, hotshape, parse_model, random_inputs, reference, save_model

# Two regions around the Tanh. The first has two inputs and two outputs, all of one shape.
MODEL = parse_model(
    """m (float[n, 8] a, float[n, 8] b) => (float[n, 8] last, float[n, 8] left, float[n, 8] sum) {
        left = Relu(a)  [bend] bent = Tanh(left)  sum = Add(left, b)  right = Relu(b)
        more = Add(bent, right)  last = Relu(more) }"""
)
WHOLE = parse_model("m (float[2, 8] a, float[2, 8] b) => (float[2, 8] y) { sum = Add(a, b)  y = Relu(sum) }")
FAULTS = ("reverse", "compile", "lose", "misfit", "mute")


@pytest.fixture
def setup(tmp_path):
    """Writes a model and the server's settings, with a profile for each fault. Gives their arguments."""

    def write(model=MODEL, own=None, **settings):
        profiles = {fault: {"delegate": "unruly", "options": {"fault": fault}} for fault in FAULTS}
        (tmp_path / "hotshape.json").write_text(json.dumps({"profiles": profiles, **settings}))
        listed = {"dims": {"n": [2, 3]}, "unlisted": "compile"} if model is MODEL else {}
        path = save_model(model, tmp_path / "m.onnx", listed | (own or {}))
        return path, "--config", tmp_path / "hotshape.json"

    return write


def check_answer(server, rows=2, seed=0):
    inputs = random_inputs(seed, a=[rows, 8], b=[rows, 8])
    assert_outputs_close(server.infer("m", inputs), reference(MODEL, inputs))


def placement(nodes):
    return " ".join(f"{node['op']}@{node['delegate']}" for node in nodes)


def test_the_example_loads_by_name_and_gets_the_largest_regions(rig, setup):
    nodes, _ = rig.variants(*setup(), "--delegates", "example")

    assert placement(nodes) == "Relu@example Add@example Tanh@engine Relu@example Add@example Relu@example"
    assert [node["step"] for node in nodes] == [0, 0, 1, 2, 2, 2]
    assert nodes[2]["reason"] == "example: it takes only Relu and Add"


@pytest.mark.parametrize("delegates", ["example", "reverse"])
def test_edges_are_bound_by_position(rig, setup, delegates):
    with rig.serve(*setup(), "--delegates", delegates) as server:
        for rows in (2, 3, 4):
            check_answer(server, rows)
        assert failed_runs(server) == 0
        assert server.metric("hotshape_fallbacks_total", kind="declined") == 3


def test_a_kept_op_that_is_then_declined_still_runs(rig, setup):
    model = parse_model(
        "m (float[1, 8, 3, 3] x) => (float[1, 2, 6, 6] y) { r = Relu(x)  y = DepthToSpace<blocksize = 2>(r) }"
    )
    inputs = random_inputs(x=[1, 8, 3, 3])

    [nodes] = rig.variants(*setup(model), "--delegates", "unruly")

    assert placement(node for node in nodes if node["op"] != "Reshape") == "Relu@unruly Transpose@engine"
    assert nodes[-1]["reason"].startswith("as one DepthToSpace, unruly: it takes only Relu and Add")
    with rig.serve(*setup(model), "--delegates", "unruly") as server:
        assert_outputs_close(server.infer("m", inputs), reference(model, inputs))


@pytest.mark.parametrize(("delegates", "taker"), [("compile", "engine"), ("compile,example", "example")])
def test_a_failed_compile_goes_to_the_next_in_line(rig, setup, delegates, taker):
    nodes, _ = rig.variants(*setup(), "--delegates", delegates)

    assert {node["delegate"] for node in nodes if node["op"] != "Tanh"} == {taker}
    assert nodes[0]["reason"] == "compile: it failed to compile: the compiler crashed"
    with rig.serve(*setup(), "--delegates", delegates) as server:
        check_answer(server)
        assert server.metric("hotshape_fallbacks_total", kind="failed_compile") == 2 * 5


@pytest.mark.parametrize(("fault", "told"), [("lose", "it fell off the bus"), ("mute", "it gave no reason")])
def test_a_device_that_keeps_being_lost_fails_no_request(rig, setup, fault, told):
    with rig.serve(*setup(), "--delegates", fault, "--workers", 3, "--threads", 1) as server:
        for losses in (1, 2):
            server.wait_until(
                lambda losses=losses: server.metric("hotshape_loads_total", outcome="loaded") >= losses
            )
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda seed: check_answer(server, 2 + seed % 4, seed), range(24)))

            assert server.metric("hotshape_device_losses_total", device=fault) >= losses
        server.wait_for_log(f'delegate "{fault}" is lost.*{told}')
        assert server.get("/v2/health/ready").status == 200


def test_values_that_do_not_fit_cost_one_run(rig, setup):
    with rig.serve(*setup(), "--delegates", "misfit") as server:
        for seed in range(5):
            check_answer(server, seed=seed)

        assert failed_runs(server) == 1
        assert "is lost" not in server.log


def test_a_small_region_is_returned_if_the_user_does_not_insist(rig, setup):
    sizes = {"dims": {"n": [2, 100000]}}
    insisted, _ = rig.variants(*setup(own=sizes), "--delegates", "unruly")
    small, large = rig.variants(*setup(own=sizes, delegate_small_regions=False), "--delegates", "unruly")
    overruled, _ = rig.variants(
        *setup(own={"delegate_small_regions": True}, delegate_small_regions=False), "--delegates", "unruly"
    )

    assert {node["delegate"] for node in small} == {"engine"}
    assert small[0]["reason"].startswith("unruly: its region is too small")
    assert placement(large) == placement(insisted) == placement(overruled) != placement(small)


LATE = parse_model("m (float[4] x) => (int64[1, ?] y) { r = Relu(x)  y = NonZero(r) }")


@pytest.mark.parametrize(
    ("model", "delegates", "more", "told"),
    [
        (
            MODEL,
            "example",
            {},
            '1 node falls back to the engine; the first is "bend" (Tanh): example: it takes only',
        ),
        (WHOLE, "compile", {}, "the compiler crashed"),
        (WHOLE, "unruly", {"delegate_small_regions": False}, "too small"),
        (LATE, "example", {}, "late shape"),
    ],
    ids=["declined", "failed_compile", "small_region", "late_shape"],
)
def test_strict_placement_turns_a_fallback_into_a_load_error(rig, setup, model, delegates, more, told):
    message = rig.run(
        "check", *setup(model, strict_placement=True, **more), "--delegates", delegates, status=1
    )

    assert "strict_placement is set" in message.stdout + message.stderr
    assert told in message.stdout + message.stderr


def test_strict_placement_passes_what_needs_no_engine_or_names_no_delegate(rig, setup):
    strict = {"strict_placement": True}

    rig.run("check", *setup(WHOLE, strict), "--delegates", "compile,example")
    rig.run("check", *setup(MODEL, strict), "--delegates", "auto")
    rig.run("check", *setup(MODEL, {"strict_placement": False}, **strict), "--delegates", "example")
    rig.run("check", *setup(MODEL, strict), "--delegates", "example", status=1)


def test_a_model_may_pick_a_profile_but_not_define_one(rig, setup):
    nodes, _ = rig.variants(*setup(own={"delegates": ["reverse"]}))
    refused = rig.run("inspect", *setup(own={"profiles": {}}), status=1)

    assert nodes[0]["delegate"] == "reverse"
    assert '"profiles"' in refused.stderr


@pytest.mark.parametrize(
    ("profile", "told"),
    [
        ({"delegate": "unruly", "options": {"falt": "lose"}}, 'it has no option "falt"; it has fault'),
        ({"delegate": "example", "options": {"a": {"b": 1}}}, 'it has no option "a.b"; it has none'),
        ({"delegate": "../unruly"}, "is not a delegate's name"),
        ({"delegate": "absent"}, 'profile "mine": delegate "absent" is not installed'),
        ({"delegate": "unruly", "options": {"fault": ["lose"]}}, '"fault": expected a string'),
    ],
)
def test_a_bad_profile_is_an_error(rig, setup, profile, told):
    assert (
        told in rig.run("check", *setup(profiles={"mine": profile}), "--delegates", "mine", status=1).stderr
    )


def test_the_drawing_is_coloured_by_device(rig, setup):
    drawing = rig.run("inspect", *setup(own={"dims": {"n": [2]}}), "--dot", "--delegates", "example").stdout

    assert drawing.count("subgraph cluster_") == 2
    assert drawing.count("fillcolor=lightblue") == 5
    assert "example: it takes only Relu and Add" in drawing


def test_it_serves_with_no_delegate_installed(rig, setup, tmp_path):
    alone = tmp_path / "bin" / "hotshape"
    alone.parent.mkdir()
    shutil.copy(rig.program, alone)

    with Server(*setup(), program=alone) as server:
        check_answer(server)
    assert (
        "is not installed"
        in hotshape("check", *setup(), "--delegates", "dnnl", status=1, program=alone).stderr
    )
