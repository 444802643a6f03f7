"""Every good request in a storm is answered rightly. A sanitizer's report would spoil the server's exit."""

import http.client
import json
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from delegates.rig import Rig
from e2e import photo_models
from e2e.helpers import open_socket
from e2e.text_cases import CASES, TEXTS, recorded
from stress.storm import Storm, furnish
from support import Server
from support.photos import saved, scene
from support.questions import Question, ask, assert_agrees

UNRULY = {"delegate": "unruly", "options": {"fault": "misfit"}}
SETUPS = {
    "teams": {"delegates": "none", "workers": 2, "threads": 2},
    "defaults": {"delegates": "none"},
    "on_demand": {"delegates": "none", "load": "on_demand", "idle_unload_seconds": 0.01},
    "example": {"delegates": ["example"], "workers": 4, "threads": 1, "delegate_small_regions": True},
    "fallback": {"delegates": ["p"], "workers": 4, "threads": 1, "profiles": {"p": UNRULY}},
}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("installed"))


@pytest.mark.parametrize("setup", SETUPS)
def test_a_storm_leaves_nothing_behind(rig, tmp_path, setup):
    with rig.serve(*furnish(tmp_path, **SETUPS[setup])) as server:
        storm = Storm(server, tmp_path)
        storm.rage(8, lambda: storm.done.total() < 1000)
        storm.close()
        server.wait_until(lambda: server.metric("hotshape_pending_requests") == 0)
        server.wait_until(lambda: server.metric("hotshape_connections") == 1)
        assert server.metric("hotshape_grpc_open_calls") == 0
        assert server.metric("hotshape_grpc_calls_total", code="OK") > 100
        assert server.metric("hotshape_in_flight_bytes") == 0
        assert server.metric("hotshape_requests_total", code="500") == 0
        assert server.metric("hotshape_compiles_total", model="wide") > 40
        rows, runs = (
            server.metric(f"hotshape_batch_size_{each}", model="joined") for each in ("sum", "count")
        )
        assert rows > runs


@pytest.mark.parametrize("setup", SETUPS)
def test_a_stop_in_mid_storm_is_clean(rig, tmp_path, setup):
    def client(seed):
        with suppress(OSError, http.client.HTTPException):
            storm.client(seed, lambda: server.process.returncode is None)

    with ThreadPoolExecutor(8) as pool, rig.serve(*furnish(tmp_path, **SETUPS[setup])) as server:
        storm = Storm(server, tmp_path)
        for seed in range(8):
            pool.submit(client, seed)
        server.wait_until(lambda: storm.done.total() >= 200)


def leave_early(server, dice, name, inputs):
    body = json.dumps({"inputs": inputs})
    with open_socket(server) as connection:
        head = f"POST /models/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        for _ in range(dice.randrange(3)):
            server.get("/v2")


def test_a_storm_of_photos_leaves_nothing_behind(tmp_path):
    def client(seed):
        dice = random.Random(seed)
        picks = dice.choices(range(len(files)), k=dice.choice([1, 2, 9]))
        if seed % 3 == 0:
            leave_early(server, dice, "m", files * 9)
        answers = server.post("/models/m", {"inputs": [files[pick] for pick in picks]}).json()
        assert [each[0]["score"] for each in answers] == pytest.approx(
            [alone[pick] for pick in picks], abs=1e-5
        )

    files = [
        photo_models.b64(saved(scene(90, 70, i), kind)) for i, kind in enumerate(["JPEG", "PNG", "WEBP"])
    ]
    settings = {"batching": {"dim": "n", "max_size": 4}}
    photo_models.save_folder(
        tmp_path, photo_models.classifier(), preprocessor_config=photo_models.VIT, settings=settings
    )
    with Server(f"m={tmp_path}", "--delegates", "none") as server, ThreadPoolExecutor(8) as pool:
        alone = [server.post("/models/m", {"inputs": file}).json()[0]["score"] for file in files]
        list(pool.map(client, range(60)))
        server.wait_until(lambda: server.metric("hotshape_pending_requests") == 0)
        assert server.metric("hotshape_requests_total", code="499") > 0


@pytest.mark.parametrize("options", [[], ["--workers", 4, "--threads", 1]], ids=["defaults", "workers"])
def test_a_storm_of_texts_leaves_nothing_behind(tmp_path, options):
    names = ["dense", "tagger"]

    def client(seed):
        dice = random.Random(seed)
        name = dice.choice(names)
        picks = dice.choices(range(len(TEXTS)), k=dice.choice([1, 2, 5, 40]))
        texts = [TEXTS[pick] for pick in picks]
        if seed % 40 == 0:
            (tmp_path / name / "config.json").touch()
            server.process.send_signal(signal.SIGHUP)
        if seed % 3 == 0:
            leave_early(server, dice, name, texts * 3)
        answers = ask(server, name, Question(CASES[name][1][0].action, texts, CASES[name][1][0].options))
        assert_agrees(answers, [recorded()[name][0][pick] for pick in picks])

    for name in names:
        CASES[name][0](tmp_path / name)
    with Server(tmp_path, "--delegates", "none", *options) as server, ThreadPoolExecutor(8) as pool:
        list(pool.map(client, range(120)))
        server.wait_until(lambda: server.metric("hotshape_pending_requests") == 0)
        assert server.metric("hotshape_requests_total", code="499") > 0
