"""Sequences start, stall and vanish in a storm. None may see another's state, or leave any behind."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import onnxruntime

from bench.measure import resident_bytes
from e2e.helpers import send_tensors
from stress.storm import Storm, furnish
from support import BINARY, InferError, Server, assert_outputs_close, save_model
from support.decoders import PAIRS, WORDS, PassedCaches, decoder
from support.oip import GrpcClient, HttpClient
from support.sequences import Sequence

FORMS = ["masked", "scored"]
SEQUENCES = 1000


@cache
def conversation(form, number):
    """Its requests with their answers. The last ones need a larger cache."""
    rng = np.random.default_rng(number)
    reference = PassedCaches(onnxruntime.InferenceSession(decoder(form).SerializeToString()))
    requests = [{"input_ids": rng.integers(WORDS, size=(1, count))} for count in (63, 1, 1)]
    return [(inputs, reference(inputs)) for inputs in requests]


def live(server, clients, number):
    dice = random.Random(number)
    form = dice.choices(FORMS, [9, 1])[0]
    sequence = Sequence(dice.choice(clients), form, number)
    steps = conversation(form, dice.randrange(20))
    fate = dice.choice(["finishes", "stalls", "vanishes", "errs"])

    for at, (inputs, expected) in enumerate(steps, 1):
        if at == 2 and fate == "stalls":
            return
        if at == 2 and fate == "vanishes":
            send_tensors(server, form, inputs, parameters=sequence.request(inputs).parameters).close()
            return
        try:
            if at == 2 and fate == "errs":
                sequence({"input_ids": np.array([[WORDS]])})
        except InferError as error:
            assert error.status == 400
        try:
            assert_outputs_close(sequence(inputs, end=at == len(steps)), expected)
        except InferError as error:
            assert "has expired" in error.message
            return


def test_a_storm_of_sequences_leaves_memory_level(tmp_path):
    def rage(numbers):
        with ThreadPoolExecutor(6) as pool:
            lives = [pool.submit(live, server, clients, number) for number in numbers]
            (tmp_path / "models" / "masked.onnx").touch()
            server.process.send_signal(signal.SIGHUP)
            storm.rage(2, lambda: not lives[-1].done())
        for each in lives:
            each.result()
        server.wait_until(lambda: server.metric("hotshape_sequences") == 0)
        return resident_bytes(server.process.pid)

    arguments = furnish(tmp_path, delegates="none", workers=2, threads=2, sequence_idle_seconds=0.5)
    for form in FORMS:
        save_model(decoder(form), tmp_path / "models" / f"{form}.onnx", PAIRS)

    with Server(*arguments) as server, GrpcClient.of(server) as grpc:
        clients, storm = [grpc, HttpClient(server)], Storm(server, tmp_path)
        halfway, at_end = (rage(half.tolist()) for half in np.split(np.arange(1, SEQUENCES + 1), 2))
        storm.close()

        ends = {
            why: server.metric("hotshape_sequences_ended_total", reason=why)
            for why in ("finished", "expired")
        }
        assert sum(ends.values()) == SEQUENCES and min(ends.values()) > SEQUENCES / 10
        assert server.metric("hotshape_sequence_state_bytes") == 0
        assert server.metric("hotshape_requests_total", code="500") == 0
        print(f"resident: {halfway >> 10} KiB halfway, {at_end >> 10} KiB at the end")
        # A sanitizer keeps what has been freed, and finds leaks itself.
        assert at_end < halfway + (4 << 20) or b"san_init" in BINARY.read_bytes()
