"""hotshape pull: the user's files, and what a server can find in the folder at any moment."""

import itertools
import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from e2e.helpers import assert_mentions, config
from e2e.repositories import WEIGHTS, adder, contents, encoder, visible
from support import BINARY, Server, hotshape
from support.hub import REPOSITORY, Answer
from support.process import PATIENCE_SECONDS, environment

OWN = {"model.json": b"{}", "notes.txt": b"mine", "1_Pooling/notes.txt": b"mine", ".env": b"mine"}
ZERO = {"x": np.zeros(1, np.float32)}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def pulling(hub, folder, *wrapper):
    command = [*map(str, wrapper), BINARY, "pull", REPOSITORY, folder]
    env = environment(hub.environment())
    if wrapper:
        env["ASAN_OPTIONS"] += ":detect_leaks=0"  # which cannot run under a tracer
    with subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as pull:
        try:
            yield pull
        finally:
            pull.kill()


@contextmanager
def stalled(hub, folder, name):
    """A pull that has saved the first byte of this file, and waits for more until the event is set."""
    released = threading.Event()

    def stall(request, answer):
        if (request.host, request.file, released.is_set()) == ("cdn", name, False):
            return Answer(200, answer.body, cut_at=1, stalls_until=released)
        return None

    hub.meddle = stall
    try:
        with pulling(hub, folder) as pull:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not any(path.stat().st_size == 1 for path in folder.parent.rglob("*.part")):
                assert pull.poll() is None and time.monotonic() < deadline
                time.sleep(0.005)
            yield pull, released
    finally:
        released.set()


def test_a_second_pull_fetches_only_what_changed_and_spares_the_users_files(hub, tmp_path):
    write(tmp_path, OWN)
    hub.commit(encoder(1))
    hub.pull(tmp_path)
    hub.fetched()
    stamps = {name: (tmp_path / name).stat().st_ctime_ns for name in encoder()}
    hub.pull(tmp_path)
    assert hub.fetched() == []
    assert stamps == {name: (tmp_path / name).stat().st_ctime_ns for name in encoder()}

    newer = encoder(1) | {"tokenizer.json": b"[]", "modules.json": b"[]"}
    hub.commit(newer)
    hub.pull(tmp_path)
    assert hub.fetched() == ["modules.json", "tokenizer.json"]
    assert contents(tmp_path) == {name: each for name, each in newer.items() if "/" not in name} | OWN
    assert not (tmp_path / "2_Dense").exists()


def test_a_file_that_was_edited_or_damaged_is_restored_and_kept(hub, tmp_path):
    hub.commit(encoder())
    hub.pull(tmp_path)
    edits = {"tokenizer.json": b"edited", WEIGHTS: bytes(len(encoder()[WEIGHTS]))}
    for _ in range(2):
        write(tmp_path, edits)
        assert "is kept as tokenizer.json.~" in hub.pull(tmp_path).stderr
    backups = {f"{name}.~{number}~": content for name, content in edits.items() for number in (1, 2)}
    assert contents(tmp_path) == encoder() | backups


def test_a_folder_that_was_downloaded_otherwise_is_completed(hub, tmp_path):
    hub.commit(encoder() | {"onnx/model.onnx": b"unneeded"})
    write(tmp_path, {WEIGHTS: encoder()[WEIGHTS], "onnx/model.onnx": b"unneeded"})
    assert (
        f"onnx/model.onnx was not pulled, and may be served in place of {WEIGHTS}"
        in hub.pull(tmp_path).stderr
    )
    assert WEIGHTS not in hub.fetched()
    assert contents(tmp_path) == encoder() | {"onnx/model.onnx": b"unneeded"}


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({WEIGHTS: b"fine-tuned"}, "no pull put it there"),
        ({"2_Dense": b"a file"}, "where the model needs a folder"),
        ({"digits.onnx": b"a model"}, "a folder of its own"),
        ({"digits/1/model.onnx": b"a model"}, "a folder of its own"),
        ({".hotshape-pull/record.json": b'{"repository": "other/name", "files": {}}'}, "holds other/name"),
        ({".hotshape-pull/record.json": b'{"repository": "org/name", "files": {"../x": []}}'}, "delete that"),
    ],
)
def test_a_folder_that_is_in_other_use_is_left_as_it_is(hub, tmp_path, own, words):
    folder = tmp_path / "[odd] {name}*"
    write(folder, own)
    before = contents(folder)
    hub.commit(encoder())
    assert words in hub.pull(folder, status=1).stderr
    assert contents(folder) == before and WEIGHTS not in hub.fetched()


@pytest.mark.parametrize("link", ["name/1_Pooling", "name/.hotshape-pull", ".name.pulling"])
def test_no_link_within_the_folder_is_written_through(hub, tmp_path, link):
    (tmp_path / "outside").mkdir()
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "outside")
    hub.commit(encoder())
    hub.pull(tmp_path / "name", status=1)
    assert os.listdir(tmp_path / "outside") == []


def test_the_folder_may_be_a_link_and_a_file_that_became_one_is_not_written_through(hub, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "name").symlink_to("real")
    hub.commit(encoder(1))
    hub.pull(tmp_path / "name")
    (tmp_path / "real" / WEIGHTS).rename(tmp_path / "outside")
    (tmp_path / "real" / WEIGHTS).symlink_to(tmp_path / "outside")
    hub.commit(encoder(2))
    hub.pull(tmp_path / "name")
    assert (tmp_path / "outside").read_bytes() == encoder(1)[WEIGHTS]
    assert contents(tmp_path / "real") == encoder(2)


def test_a_folder_that_is_a_file_is_refused(hub, tmp_path):
    hub.commit(encoder())
    (tmp_path / "name").write_text("mine")
    assert "Not a directory" in hub.pull(tmp_path / "name", status=1).stderr
    assert contents(tmp_path) == {"name": b"mine"}


def test_a_pull_that_is_killed_shows_a_server_nothing_and_is_resumed(hub, tmp_path):
    hub.commit(adder(1))
    with stalled(hub, tmp_path / "name", "b.data"):
        pass
    assert "holds no model" in hotshape("check", tmp_path, status=1).stderr
    assert visible(tmp_path) == []
    hub.fetched()
    hub.pull(tmp_path / "name")
    assert hub.requests[-1].headers["Range"] == "bytes=1-" and hub.fetched() == ["b.data"]
    assert os.listdir(tmp_path) == ["name"] and contents(tmp_path / "name") == adder(1)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_second_pull_at_once_waits_and_fetches_nothing(hub, tmp_path, is_new):
    if not is_new:
        (tmp_path / "name").mkdir()
    hub.commit(encoder())
    with (
        stalled(hub, tmp_path / "name", WEIGHTS) as (first, released),
        pulling(hub, tmp_path / "name") as second,
    ):
        assert "Waiting for another pull" in second.stderr.readline()
        released.set()
        assert second.stderr.read() == ""
        assert (first.wait(PATIENCE_SECONDS), second.wait(PATIENCE_SECONDS)) == (0, 0)
    assert os.listdir(tmp_path) == ["name"] and contents(tmp_path / "name") == encoder()


UPDATES = {
    "same graph": adder(10),
    "new graph": adder(10, ("a.data", "sub/c.data")),
    "moved graph": {f"onnx/{name}": content for name, content in adder(10).items()},
}


def is_whole(folder, files):
    return all((folder / name).exists() and (folder / name).read_bytes() == files[name] for name in files)


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("update", UPDATES)
def test_an_update_that_ends_at_any_step_leaves_no_mixture_that_loads(hub, tmp_path, update, fault):
    old, new, folder = adder(1), UPDATES[update], tmp_path / "name"
    hub.commit(old)
    hub.pull(tmp_path / "old")
    hub.commit(new)
    refused = 0
    # Every change to the folder is followed by an fsync.
    for step in itertools.count(1):
        shutil.copytree(tmp_path / "old", folder)
        tracer = ["strace", "--output=/dev/null", "--trace=fsync", f"--inject=fsync:{fault}:when={step}"]
        with pulling(hub, folder, *tracer) as pull:
            errors, status = pull.stderr.read(), pull.wait(PATIENCE_SECONDS)
        if status == 0:
            break
        assert status == -signal.SIGKILL or (status == 1 and "No space left on device" in errors), errors
        if not is_whole(folder, old) and not is_whole(folder, new):
            assert "model.onnx" in hotshape("check", folder, "--delegates", "none", status=1).stderr
            refused += 1
        hub.pull(folder)
        assert contents(folder) == new
        shutil.rmtree(folder)
    assert refused >= 2


def test_a_server_that_polls_answers_throughout_from_one_revision_or_the_next(hub, tmp_path):
    hub.commit(adder(1))
    hub.pull(tmp_path / "models/name")
    with Server(tmp_path / "models", *config(tmp_path, poll_seconds=0.02)) as server:
        hub.commit(adder(10))
        slowly = ["strace", "--output=/dev/null", "--trace=fsync", "--inject=fsync:delay_exit=150ms"]
        answers = []
        with pulling(hub, tmp_path / "models/name", *slowly) as pull:
            server.wait_until(lambda: answers.append(server.infer("name", ZERO)["y"][0]) or answers[-1] == 20)
            assert pull.wait(PATIENCE_SECONDS) == 0
    assert set(answers) == {2, 20}


def test_a_write_that_fails_leaves_the_old_model(hub, tmp_path):
    hub.commit(encoder(1))
    hub.pull(tmp_path)
    hub.commit(encoder(2))
    with pulling(hub, tmp_path, "prlimit", "--fsize=50000") as pull:
        assert_mentions(pull.stderr.read(), "cannot write", "File too large")
        assert pull.wait(PATIENCE_SECONDS) == 1
    assert is_whole(tmp_path, encoder(1))
    assert "resuming from 50.0 kB" in hub.pull(tmp_path).stderr
    assert contents(tmp_path) == encoder(2)


def test_a_model_that_the_disk_has_no_room_for_is_not_begun(hub, tmp_path):
    hub.commit(encoder())
    hub.meddle = lambda request, answer: Answer(
        answer.status, answer.body.replace(b": 200000", b": %d" % 2**44), answer.headers
    )
    assert_mentions(hub.pull(tmp_path / "name", status=1).stderr, "not enough space", "17.6 TB")
    assert WEIGHTS not in hub.fetched()
