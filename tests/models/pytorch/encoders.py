"""Usage: python -m models.pytorch.encoders FOLDER CLASS INPUTS.npz OUTPUTS.npz"""

import sys

import numpy as np
import torch
import transformers


def main(folder: str, model_class: str, inputs_path: str, outputs_path: str) -> None:
    model = getattr(transformers, model_class).from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad(), np.load(inputs_path) as inputs:
        outputs = model(**{name: torch.tensor(values) for name, values in inputs.items()})
    np.savez(
        outputs_path, **{name: each.numpy() for name, each in outputs.items() if name != "pooler_output"}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
