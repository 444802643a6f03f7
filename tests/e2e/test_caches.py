"""State of each form gives what passing it back and forth would: caches, recurrent layers and buffers."""

import numpy as np
import onnxruntime
import pytest

from e2e.helpers import assert_mentions, refused
from support import (
    Server,
    assert_close,
    assert_outputs_close,
    build_model,
    hotshape,
    node,
    parse_model,
    save_model,
)
from support.decoders import FORMS, PAIRS, POSITIONS, WORDS, PassedCaches, decoder, running_total
from support.oip import HttpClient
from support.recording import PACKAGES, recording, recordings
from support.sequences import Sequence

COUNTERS = [
    recording("state", "count"),
    recording("state_blank", "count"),
    recording("state_vulkan"),
    recording("state_coreml"),
    *recordings("state", PACKAGES),
]
HIDDEN = 8


def lstm():
    """No dim has a name, as in Silero's voice detector."""
    rng = np.random.default_rng(1)
    weights = {"w": (1, 4 * HIDDEN, 3), "r": (1, 4 * HIDDEN, HIDDEN)}
    state = (np.float32, [1, None, HIDDEN])
    return build_model(
        [node("LSTM", "x w r - - h c", "y hn cn", hidden_size=HIDDEN)],
        {"h": state, "x": (np.float32, [None, None, 3]), "c": state},
        {"hn": state, "y": (np.float32, [None, 1, None, HIDDEN]), "cn": state},
        {name: rng.standard_normal(shape, np.float32) / 2 for name, shape in weights.items()},
    )


# A history that grows by more than one Concat, and an input that is only delayed.
HISTORY = """g (float[b, t] x, float[b, p] "past.all") => (float[b, 1] y, float[b, q] "present.all") {
    axes = Constant <value_ints = [1]> ()
    "present.all" = Concat <axis = 1> (x, "past.all")
    y = ReduceMean("present.all", axes)
}"""
DELAY = """g (float[b, 2] x, float[b, 2] "past.x") => (float[b, 2] y, float[b, 2] "present.x") {
    y = Sub(x, "past.x")
    "present.x" = Identity(x)
}"""
# A cache of fixed size. The second lookup can fail after the cache has been written.
WRITTEN = """g (int64[1, 1] at, float[1, 2] x, int64[1] row, float[4, 2] "past.rows")
    => (float[1, 2] y, float[4, 2] "present.rows") {
    "present.rows" = ScatterND("past.rows", at, x)
    y = Gather("present.rows", row)
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    for form in FORMS:
        save_model(decoder(form), folder / f"{form}.onnx", PAIRS)
    save_model(decoder("masked"), folder / "short.onnx", PAIRS | {"max_sequence_length": 5})
    save_model(lstm(), folder / "lstm.onnx", {"state": {"h": "hn", "c": "cn"}})
    for name, text in {"history": HISTORY, "delay": DELAY, "written": WRITTEN}.items():
        save_model(parse_model(text), folder / f"{name}.onnx", PAIRS)
    for each in [*recordings("state*"), *recordings("state", PACKAGES)]:
        each.install(folder, {"axes": each.settings_for_runs["axes"]})
    with Server(folder, "--workers", 2) as server:
        yield server


@pytest.fixture
def client(server):
    return HttpClient(server)


def passing(form):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return PassedCaches(onnxruntime.InferenceSession(decoder(form).SerializeToString(), options))


def tokens(rng, count, rows=1):
    return {"input_ids": rng.integers(WORDS, size=(rows, count))}


# Decoders


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_a_decoder_follows_onnx_runtime_through_its_capacities(server, client, form, rows):
    rng = np.random.default_rng(rows)
    ours, theirs = Sequence(client, form, rows), passing(form)
    # ONNX Runtime's GroupQueryAttention takes several tokens after the first request only in one row.
    later = [1] * 10 if form == "grouped" and rows > 1 else [5, 1, 1, 5, 1, 5, 50, 1, 1, 1, 1, 1]
    before = server.metric("hotshape_compiles_total", model=form)

    for count in [57, *later]:
        inputs = tokens(rng, count, rows)
        actual, expected = ours(inputs), theirs(inputs)
        if form == "half":
            assert_close(actual["logits"], expected["logits"], 1e-2)
        else:
            assert_outputs_close(actual, expected)

    compiles = server.metric("hotshape_compiles_total", model=form) - before
    assert (compiles > 7) == (form == "scored") or form == "sliced"
    assert (f'"{form}" copies its caches' in server.log) == (form == "scored")


def test_state_leaves_the_signature_and_what_follows_from_the_length_is_optional(client):
    described, config = client.describe("masked"), client.config("masked")

    assert [port["name"] for port in described["inputs"]] == ["input_ids", "attention_mask", "position_ids"]
    assert [port["name"] for port in described["outputs"]] == ["logits"]
    assert [port.get("optional", False) for port in config["input"]] == [False, True, True]
    assert config["sequence_batching"] == {"max_sequence_idle_microseconds": 60_000_000}


@pytest.mark.parametrize("form", ["masked", "grouped"])
def test_a_padded_prompt_needs_its_own_mask_from_then_on(client, form):
    rng = np.random.default_rng(0)
    ours, theirs = Sequence(client, form, "padded"), passing(form)
    # GroupQueryAttention is padded on the right, and writes over the padding.
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0] if form == "grouped" else [0, 0, 1, 1]])

    for count in (4, 1, 1):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -count:]
        inputs = tokens(rng, count, 2) | {"attention_mask": mask, "position_ids": positions}
        real = mask[:, -count:] == 1
        assert_close(ours(inputs)["logits"][real], theirs(inputs)["logits"][real])
        with refused(400, '"attention_mask" is missing', "a mask or positions of its own"):
            ours(tokens(rng, 1, 2))
        mask = np.c_[mask, [1, 1]]


@pytest.mark.parametrize("form", ["masked", "unmasked", "grouped", "scored"])
def test_a_request_that_fails_leaves_the_caches_as_they_were(client, form):
    rng = np.random.default_rng(0)
    ours, theirs = Sequence(client, form, "faulty"), passing(form)
    faults = [{"input_ids": np.array([[WORDS]])}, tokens(rng, 1, 3), {}]
    if form in ("masked", "scored"):
        faults.append(tokens(rng, 1) | {"attention_mask": np.ones((1, 2), np.int64)})

    for count in (3, 1, 1):
        inputs = tokens(rng, count)
        assert_outputs_close(ours(inputs), theirs(inputs))
        for fault in faults:
            with pytest.raises(Exception, match=r"^400: (?!.*is full)"):
                ours(fault)


@pytest.mark.parametrize(("form", "most"), [("masked", POSITIONS), ("unmasked", POSITIONS), ("short", 5)])
def test_a_full_sequence_says_so_and_can_still_take_what_fits(client, form, most):
    rng = np.random.default_rng(0)
    ours, theirs = Sequence(client, form, "full"), passing(form.replace("short", "masked"))

    for count in (most - 1, 1):
        inputs = tokens(rng, count)
        assert_outputs_close(ours(inputs), theirs(inputs))
        with refused(400, 'sequence "full" is full', f"holds {theirs.length} tokens"):
            ours(tokens(rng, 2))


# Other state


def test_a_streaming_lstm_equals_one_run_over_the_whole_signal(client):
    signal = np.random.default_rng(2).standard_normal((100, 1, 3), np.float32)
    zeros = np.zeros((1, 1, HIDDEN), np.float32)
    session = onnxruntime.InferenceSession(lstm().SerializeToString())
    stream = Sequence(client, "lstm")
    chunks = [stream({"x": chunk})["y"] for chunk in np.split(signal, [1, 8, 9, 40, 71])]

    assert_close(np.concatenate(chunks), session.run(["y"], {"x": signal, "h": zeros, "c": zeros})[0])


def test_an_axis_that_grows_starts_empty_and_any_other_as_zeros(client):
    x = np.array([[1, 3], [5, 9]], np.float32)
    history, delay = Sequence(client, "history"), Sequence(client, "delay")

    assert [history({"x": each})["y"].tolist() for each in (x, 3 * x)] == [[[2], [7]], [[4], [14]]]
    assert [delay({"x": each})["y"].tolist() for each in (x, 3 * x)] == [x.tolist(), (2 * x).tolist()]


def test_a_failure_after_a_write_in_place_ends_the_sequence_and_says_so(server, client):
    def write(at, value, row):
        return {"at": np.array([[at]]), "x": np.full((1, 2), value, np.float32), "row": np.array([row])}

    rows = Sequence(client, "written")
    rows(write(0, 1, 0))
    with refused(400, "index 4"):
        rows(write(4, 2, 0))
    assert rows(write(1, 3, 0))["y"].tolist() == [[1, 1]]
    with refused(400, "the sequence has ended", "index 9"):
        rows(write(0, 4, 9))
    with refused(400, "sequence 1 has ended", "cut short"):
        rows(write(1, 5, 0))
    assert server.metric("hotshape_sequences_ended_total", model="written", reason="failed") == 1


# Programs. A recording has the first call, which shows the initial value.


def call(sequence, *inputs):
    names = [port["name"] for port in sequence.client.describe(sequence.model)["inputs"]]
    (output,) = sequence(dict(zip(names, inputs, strict=True))).values()
    return output


@pytest.mark.parametrize("program", COUNTERS, ids=lambda each: each.name)
def test_a_buffer_lasts_from_call_to_call_for_interleaved_callers(client, program):
    (x,), (first,) = program.runs[0].inputs, program.runs[0].outputs
    callers = {factor: Sequence(client, program.name, factor) for factor in (1, 2)}

    for calls in range(1, 4):
        for factor, caller in callers.items():
            expected = first + 2 * (calls * factor - 1) * x.reshape(first.shape)
            assert_close(call(caller, factor * x), expected, max(program.tolerance, 2e-3 * (x.dtype == "f2")))


def test_a_tosa_variable_lasts(client):
    program = recording("state_tosa_variable")
    (x,), caller = program.runs[0].inputs, Sequence(client, program.name)

    for calls in range(1, 4):
        assert_close(call(caller, x), np.sin(np.float32([1, 2, 3]) + calls * x))


def test_a_buffer_that_is_written_by_index_or_read_in_a_branch_lasts(client):
    cache, branch = Sequence(client, "state_blank-cache"), Sequence(client, "state_blank-branch")
    ones = np.ones(2, np.float32)

    call(cache, ones[None], np.array([0]))
    assert call(cache, 5 * ones[None], np.array([2])).tolist() == [2, 2, 1, 1, 6, 6]
    assert [call(branch, sign * ones)[0] for sign in (1, 1, -1)] == [2, 5, -1]


def test_the_attention_cache_of_a_blob_takes_a_prompt_whole_or_a_token_at_a_time(client):
    program = recording("state_vulkan_cache")
    (q, k, v, _), (expected,) = program.runs[0].inputs, program.runs[0].outputs
    caller = Sequence(client, program.name)

    for at in range(q.shape[1]):
        actual = call(caller, *(each[:, at : at + 1] for each in (q, k, v)), np.array([at]))
        assert_close(actual, expected[:, at : at + 1])


# Settings


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"old.*": "present.*"}, ['no input is named "old.*"', '"past.total"']),
        ({"past.*": "next.*"}, ['"past.total"', 'no output "next.total"']),
        ({"past.*": "present.total"}, ['one "*" each']),
        ({"past.*": "present.*", "past.total": "y"}, ["two pairs"]),
        ({"past.total": "present.total", "x": "y"}, ["every output is state"]),
        ({"past.total": 3}, ['"past.total"']),
        ({}, ['"reset"', "past.*"]),
        ("keep", ['"keep"', "reset"]),
    ],
)
def test_pairs_that_do_not_fit_are_refused_by_name(tmp_path, state, words):
    path = save_model(running_total(), tmp_path / "m.onnx", {"state": state})
    checked = hotshape("check", path, status=1)
    assert_mentions(checked.stdout + checked.stderr, *words)


@pytest.mark.parametrize("command", ["inspect", "bench"])
def test_the_commands_run_a_first_request(tmp_path, command):
    path = save_model(decoder("masked"), tmp_path / "m.onnx", PAIRS)
    options = ["--seconds", 0.01] * (command == "bench")
    assert "input_ids" in hotshape(command, path, *options).stdout
