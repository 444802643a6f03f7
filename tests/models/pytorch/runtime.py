"""Usage: python -m models.pytorch.runtime PROGRAM THREADS INPUTS.npz OUTPUTS.npz

Runs a program in ExecuTorch's own runtime, saves its outputs, and prints a line. Then, for each number of
seconds that it reads, it runs for that long and prints the median time in milliseconds.
"""

import sys
from functools import partial

import numpy as np
import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from bench.timing import median_ms


def main(path: str, threads: str, inputs_path: str, outputs_path: str) -> None:
    # XNNPACK and the optimised kernels share the first pool; the BLAS that those call has the second.
    portable_lib._unsafe_reset_threadpool(int(threads))
    torch.set_num_threads(int(threads))
    method = Runtime.get().load_program(path).load_method("forward")
    inputs = [torch.from_numpy(values) for values in np.load(inputs_path).values()]
    run = partial(method.execute, inputs, clone_outputs=False)

    np.savez(outputs_path, *(output.numpy() for output in run()))
    print("ready", flush=True)
    for seconds in sys.stdin:
        print(median_ms(run, float(seconds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
