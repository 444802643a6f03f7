"""Usage: python -m models.pytorch.token_times PROGRAM THREADS TOKENS

Runs a decoder in ExecuTorch's own runtime, and prints a line. Then, for each context that it reads, it fills
the cache that far and prints the median time of the next TOKENS tokens, in milliseconds.
"""

import sys
from typing import Any

import torch
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401 (it registers the ops)
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from bench.timing import median_token_ms


def main(path: str, threads: str, tokens: str) -> None:
    length = 0

    def step(count: int) -> None:
        nonlocal length
        ids = torch.ones((1, count), dtype=torch.int64)
        method.execute([ids, torch.arange(length, length + count)], clone_outputs=False)
        length += count

    portable_lib._unsafe_reset_threadpool(int(threads))
    torch.set_num_threads(int(threads))
    method: Any = Runtime.get().load_program(path).load_method("forward")
    print("ready", flush=True)
    for context in sys.stdin:
        length = 0
        print(median_token_ms(step, int(context), int(tokens)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
