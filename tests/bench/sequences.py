"""The time of one token through HTTP, beside ONNX Runtime and ExecuTorch in process, and beside llama.cpp."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

from bench.measure import Standing, peer_session
from bench.report import progress, table
from bench.timing import median_token_ms, take_turns
from models import decoders
from models.catalog import TORCH_PYTHON, exported, made_once
from models.programs import TORCH_ENV
from support import ROOT, Server, binary_request
from support.decoders import PassedCaches

CONTEXTS = (32, 512)
TOKENS = 16  # in a turn
SETTLING_SECONDS = 0.1  # for the last contender's threads to stop spinning
LLAMA = ROOT / "build/tools/llama.cpp/bin"

Turn = Callable[[int], float]

# A title, the file, and the type of llama.cpp's file for the same model.
WORKLOADS: list[tuple[str, Callable[[], Path], str | None]] = [
    ("distilgpt2, ONNX", partial(exported, "distilgpt2", "torchscript"), None),
    ("SmolLM2, ONNX", partial(exported, "smollm2", "torchscript"), "F32"),
    ("SmolLM2, ONNX in 4 bits", partial(decoders.four_bits, "smollm2", 4), "Q4_0"),
    ("distilgpt2, `.pte`", partial(decoders.optimum_program, "distilgpt2", "aten"), None),
    ("SmolLM2, `.pte`", partial(decoders.optimum_program, "smollm2", "custom"), "F32"),
]


@contextmanager
def hotshape(model: Path, threads: int) -> Iterator[Turn]:
    def turn(context: int) -> float:
        def step(count: int) -> None:
            parameters = {"sequence_id": 1, "sequence_start": count > 1, "binary_data_output": True}
            body, headers = binary_request(
                {"input_ids": np.ones((1, count), np.int64)}, parameters=parameters
            )
            connection.request("POST", "/v2/models/decoder/infer", body, headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer

        with closing(server.connect()) as connection:
            return median_token_ms(step, context, TOKENS)

    with (
        TemporaryDirectory() as folder,
        Server(decoders.install(model, Path(folder)), "--workers", 1, "--threads", threads) as server,
    ):
        yield turn


@contextmanager
def in_process(model: Path, threads: int) -> Iterator[Turn]:
    def turn(context: int) -> float:
        run = PassedCaches(session)
        return median_token_ms(
            lambda count: run({"input_ids": np.ones((1, count), np.int64)}), context, TOKENS
        )

    if model.suffix == ".onnx":
        session = peer_session(model, threads)
        yield turn
        return
    command = [TORCH_PYTHON, "-m", "models.pytorch.token_times", model, threads, TOKENS]
    with closing(Standing(command, TORCH_ENV)) as peer:
        peer.hear()
        yield peer.turn


def write_gguf(path: Path) -> None:
    """SmolLM2's sizes with random weights and no vocabulary, since it is only timed."""
    config = json.loads(Path(hf_hub_download(decoders.REPOSITORIES["smollm2"], "config.json")).read_text())
    width, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    shared = width // heads * config["num_key_value_heads"]
    layer = {
        "attn_norm": [width],
        "ffn_norm": [width],
        "attn_q": [width, width],
        "attn_output": [width, width],
    }
    layer |= {"attn_k": [shared, width], "attn_v": [shared, width], "ffn_down": [width, inner]}
    layer |= {"ffn_gate": [inner, width], "ffn_up": [inner, width]}
    shapes = {"token_embd": [config["vocab_size"], width], "output_norm": [width]}
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"blk.{index}.{name}": shape for name, shape in layer.items()}
    writer, rng = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", rng.standard_normal(shape, np.float32) / 32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_ms(kind: str, threads: int, context: int) -> float:
    model = made_once("smollm2-gguf", lambda path: write_gguf(path.with_name("F32"))).with_name(kind)
    if not model.exists():
        subprocess.run(
            [LLAMA / "llama-quantize", model.with_name("F32"), model, kind], check=True, capture_output=True
        )
    options = f"-p 0 -n {TOKENS} -d {context} -t {threads} -r 3 -o json".split()
    (result,) = json.loads(subprocess.check_output([LLAMA / "llama-bench", "-m", model, *options]))
    return float(np.median(result["samples_ns"])) / 1e6 / TOKENS


def settled(turn: Turn, context: int) -> float:
    time.sleep(SETTLING_SECONDS)
    return turn(context)


def report(thread_counts: Sequence[int], rounds: int) -> str:
    rows, llama = [], cache(llama_ms)
    for threads, (title, obtain, kind) in product(thread_counts, WORKLOADS):
        progress(f"{title}, threads: {threads}")
        with ExitStack() as stack:
            turns = [stack.enter_context(start(obtain(), threads)) for start in (hotshape, in_process)]
            for context in CONTEXTS:
                (ours, peer), spread = take_turns([partial(settled, each, context) for each in turns], rounds)
                other = f"{llama(kind, threads, context):.1f}" if kind and LLAMA.exists() else ""
                times = [f"{ours:.1f}", f"{peer:.1f}", f"{ours / peer:.2f}", other, f"{spread:.0%}"]
                rows.append([title, str(threads), str(context), *times])
    header = ["Model", "Threads", "Context", "Hotshape", "Its own runtime", "Ratio", "llama.cpp", "Spread"]
    return (
        f"Milliseconds for one token: the median of {rounds} interleaved turns of {TOKENS} tokens.\n"
        "Hotshape is called over HTTP, and sends all the logits. ONNX Runtime and ExecuTorch run in\n"
        "process. llama.cpp is timed apart, by llama-bench, with random weights of the same sizes.\n\n"
        + table(header, rows)
    )
