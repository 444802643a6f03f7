"""One library that embeds passages, in a process and a Python environment of its own.

usage: library.py NAME FOLDER INPUTS.npz OUTPUTS.npz

It saves its vectors and prints a line. Then each line that it reads is a turn, as JSON, and it prints that
turn's passages a second.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

CPUS = len(os.sched_getaffinity(0))

# Takes passages and a batch size. It tokenizes, sorts by length, runs, pools and normalises.
Embed = Callable[[list[str], int], NDArray[Any]]


def on_onnxruntime(folder: str, threads: int) -> Embed:
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    with open(f"{folder}/tokenizer_config.json") as config:
        tokenizer.enable_truncation(json.load(config)["model_max_length"])

    def embed_batch(rows: list[list[int]]) -> NDArray[Any]:
        ids = np.zeros((len(rows), len(rows[-1])), np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (mask[:, None].astype(np.float32) @ session.run(None, inputs)[0])[:, 0]
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    def embed(passages: list[str], batch: int) -> NDArray[Any]:
        rows = [each.ids for each in tokenizer.encode_batch_fast(passages)]
        order = np.argsort([len(row) for row in rows])
        batches = [[rows[index] for index in order[at : at + batch]] for at in range(0, len(rows), batch)]
        return np.concatenate([embed_batch(each) for each in batches])[np.argsort(order)]

    return embed


def on_sentence_transformers(folder: str, threads: int) -> Embed:
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device="cpu")

    def embed(passages: list[str], batch: int) -> NDArray[Any]:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return np.asarray(model.encode(passages, batch_size=batch, show_progress_bar=False))

    return embed


def on_fastembed(folder: str, threads: int) -> Embed:
    from fastembed import TextEmbedding

    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2", threads=threads, specific_model_path=folder
    )
    return lambda passages, batch: np.array(list(model.embed(passages, batch_size=batch)))


LIBRARIES = {
    "onnxruntime": on_onnxruntime,
    "sentence-transformers": on_sentence_transformers,
    "fastembed": on_fastembed,
}


def main() -> None:
    name, folder, inputs, outputs = sys.argv[1:]
    passages: list[str] = np.load(inputs)["passages"].tolist()
    pool = ThreadPoolExecutor(CPUS)

    @cache
    def embedder(instances: int) -> Embed:
        embed = LIBRARIES[name](folder, CPUS // instances)
        embed(passages[:8], 4)
        return embed

    def take_turn(count: int, window: int, clients: int, instances: int, batch: int) -> float:
        """The library is given `window` passages at a time, which are dealt out to its instances. A lone
        client waits for all of them before it sends more."""
        embed = embedder(instances)
        windows = [passages[at : min(at + window, count)] for at in range(0, count, window)]
        start = time.perf_counter()
        if instances == 1:
            for each in windows:
                embed(each, batch)
        else:
            shares = [
                [sorted(each, key=len)[first::instances] for first in range(instances)] for each in windows
            ]
            for calls in shares if clients == 1 else [[share for each in shares for share in each]]:
                list(pool.map(lambda share: embed(share, batch), filter(None, calls)))
        return count / (time.perf_counter() - start)

    np.savez(outputs, embedder(1)(passages, 4))
    print("ready", flush=True)
    for line in sys.stdin:
        print(take_turn(**json.loads(line)), flush=True)


if __name__ == "__main__":
    main()
