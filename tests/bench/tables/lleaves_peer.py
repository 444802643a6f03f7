"""Usage: python -m bench.tables.lleaves_peer MODEL.bst INPUTS.npz OUTPUTS.npz

Holds a LightGBM model as lleaves compiles it, and speaks as bench.peer does.
"""

import sys
from functools import partial

import lleaves
import numpy as np

from bench.timing import median_ms


def main(model: str, inputs: str, outputs: str) -> None:
    compiled = lleaves.Model(model)
    compiled.compile(cache=f"{model}.o")
    run = partial(compiled.predict, np.load(inputs)["x"].astype(np.float64), n_jobs=1)
    np.savez(outputs, run())
    print("ready", flush=True)
    for seconds in sys.stdin:
        print(median_ms(run, float(seconds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
