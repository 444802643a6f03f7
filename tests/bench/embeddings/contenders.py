"""Starts Hotshape and each peer on all-MiniLM-L6-v2, and says in which ways each can take a load."""

import base64
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.embeddings.gguf_file import write_gguf
from bench.embeddings.passages import MAX_TOKENS, token_ends
from bench.measure import standing_peer
from bench.serving.contenders import CPUS, Contender, free_port, running
from bench.serving.load import turn_of_wrk
from bench.serving.workloads import Request, compact_json
from models import minilm
from models.catalog import CACHE, TORCH_PYTHON, made_once
from support import ROOT, Reply, Server, hotshape
from support.wire import Array

NAME = "all-MiniLM-L6-v2"
FASTEMBED_PYTHON = ROOT / "build/tools/fastembed/bin/python"
LLAMA_SERVER = ROOT / "build/tools/llama.cpp/bin/llama-server"
BATCH_SIZES = (1, 2, 4, 8, 32)
# Slots, and the tokens of a physical batch. Its attention spans the whole batch, so larger ones are slower.
LLAMA_SETTINGS = ((1, MAX_TOKENS), (8, MAX_TOKENS))


@dataclass(frozen=True)
class Load:
    clients: int
    passages: int  # in a request

    def __str__(self) -> str:
        return f"{self.clients} client{'s' * (self.clients > 1)}, {self.passages} a request"


# Embeds so many of the passages, and gives the passages a second.
Way = Callable[[int], float]


@dataclass(frozen=True)
class Entrant:
    title: str
    vectors: Array
    ways: Callable[[Load], Mapping[str, Way]]


def pulled() -> Path:
    hotshape("pull", f"sentence-transformers/{NAME}", CACHE / NAME)
    return CACHE / NAME


def embedding_request(passages: Sequence[str]) -> Request:
    """As the openai package sends it."""
    body = compact_json({"model": NAME, "input": passages, "encoding_format": "base64"})
    return Request(body, {"Content-Type": "application/json"}, "/v1/embeddings")


def embed(server: Contender, passages: Sequence[str]) -> Array:
    request, connection = embedding_request(passages), server.connect()
    connection.request("POST", request.path, request.body, request.headers)
    reply = Reply.read(connection.getresponse())
    connection.close()
    assert reply.status == 200, reply.body
    rows = sorted(reply.json()["data"], key=lambda row: row["index"])
    return np.array([np.frombuffer(base64.b64decode(row["embedding"]), "<f4") for row in rows])


def call_server(server: Contender, passages: Sequence[str], load: Load, count: int) -> float:
    """Every client sends at least one request, so the passages may be sent more than once."""
    requests = [embedding_request(passages[at : at + load.passages]) for at in range(0, count, load.passages)]
    requests *= -(-load.clients // len(requests))
    with turn_of_wrk(server, requests, load.clients, seconds=1e-6) as turn:
        return load.passages * turn()


def server_entrant(title: str, servers: Mapping[str, Contender], passages: Sequence[str]) -> Entrant:
    vectors = [embed(server, passages) for server in servers.values()]
    return Entrant(
        title,
        np.stack(vectors),
        lambda load: {name: partial(call_server, each, passages, load) for name, each in servers.items()},
    )


@contextmanager
def our_server(folder: Path, passages: Sequence[str]) -> Iterator[Entrant]:
    with Server(folder) as server:
        yield server_entrant(
            "Hotshape", {"defaults": Contender(server.address, [server.process.pid])}, passages
        )


@contextmanager
def llama_server(folder: Path, passages: Sequence[str]) -> Iterator[Entrant]:
    """It cannot truncate, so its passages are cut beforehand. Its flash attention would round to FP16."""
    model = made_once("minilm-gguf", lambda path: write_gguf(folder, path.with_suffix(".gguf")))
    cut = [text[: max(ends)] for text, ends in zip(passages, token_ends(folder, passages), strict=True)]
    servers = {}
    with ExitStack() as stack:
        for slots, tokens in LLAMA_SETTINGS:
            port = free_port()
            command = [LLAMA_SERVER, "--model", model.with_suffix(".gguf"), "--embedding", "--offline"]
            options = f"--host 127.0.0.1 --port {port} --threads {CPUS} --threads-http 40 --flash-attn off"
            options += f" --parallel {slots} -c {512 * slots} -b {tokens} -ub {tokens} --cache-ram 0"
            pid = stack.enter_context(running([*command, *options.split()], port, "server is listening"))
            servers[f"{slots} slots, {tokens} tokens"] = Contender(f"127.0.0.1:{port}", [pid])
        yield server_entrant("llama.cpp", servers, cut)


def write_onnx_folder(folder: Path, out: Path) -> None:
    """With the graph that ONNX Runtime's own tool has fused, and sentence-transformers' limit."""
    (out / "model.onnx").symlink_to(minilm.optimized())
    for name in ("config.json", "tokenizer.json", "special_tokens_map.json"):
        shutil.copy(folder / name, out)
    limit = {"model_max_length": MAX_TOKENS, "pad_token": "[PAD]"}
    (out / "tokenizer_config.json").write_text(json.dumps(limit))


@contextmanager
def library(title: str, python: Path | str, folder: Path, passages: Sequence[str]) -> Iterator[Entrant]:
    command = [python, "-P", Path(__file__).with_name("library.py"), title.lower().replace(" ", ""), folder]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    with standing_peer(command, env, {"passages": np.array(passages)}) as (answer, turn):

        def call(load: Load, instances: int, batch: int, count: int) -> float:
            window = load.clients * load.passages
            sizes = {"count": count, "window": window, "clients": load.clients}
            return turn(json.dumps(sizes | {"instances": instances, "batch": batch}))

        def ways(load: Load) -> dict[str, Way]:
            window = load.clients * load.passages
            return {
                f"{instances}x{CPUS // instances} threads, batch {batch}": partial(
                    call, load, instances, batch
                )
                for instances in sorted({1, CPUS})
                for batch in BATCH_SIZES
                if instances * batch <= window
            }

        yield Entrant(title, answer[0], ways)


@contextmanager
def everyone(folder: Path, passages: Sequence[str]) -> Iterator[list[Entrant]]:
    """The first is sentence-transformers, and the last is Hotshape."""
    with ExitStack() as stack:
        onnx = Path(stack.enter_context(TemporaryDirectory()))
        write_onnx_folder(folder, onnx)
        starts = [
            library("sentence-transformers", TORCH_PYTHON, folder, passages),
            library("ONNX Runtime", sys.executable, onnx, passages),
            library("fastembed", FASTEMBED_PYTHON, onnx, passages),
            *([llama_server(folder, passages)] if LLAMA_SERVER.exists() else []),
            our_server(folder, passages),
        ]
        yield [stack.enter_context(each) for each in starts]


def versions() -> str:
    def installed(python: Path, package: str) -> str:
        program = f"import importlib.metadata; print(importlib.metadata.version({package!r}))"
        return f"{package} {subprocess.check_output([python, '-c', program], text=True).strip()}"

    builds = [path.stem for path in LLAMA_SERVER.parents[1].glob("conda-meta/llama.cpp-*.json")]
    return ", ".join(
        [
            installed(TORCH_PYTHON, "sentence-transformers"),
            installed(TORCH_PYTHON, "torch"),
            installed(FASTEMBED_PYTHON, "fastembed"),
            *(builds or ["and NOT llama.cpp, which is not installed"]),
        ]
    )
