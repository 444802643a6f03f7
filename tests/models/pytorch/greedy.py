"""Usage: python -m models.pytorch.greedy NETWORK FOLDER

Writes greedy.npz: a prompt, the tokens that transformers picks after it, and any other input of each step.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from models.pytorch.networks import NETWORKS

STEPS = 200
TEXT = "The ferry left the harbour at dawn, and by noon"
WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # transcribe English, with no times


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model: Any = NETWORKS[name]().eval().model
    saved, key, options = {}, "input_ids", {}
    if name == "whisper_decoder":
        heard = model.model.encoder(torch.randn(1, 80, 3000)).last_hidden_state
        saved, key, options = (
            {"encoder_hidden_states": heard},
            "decoder_input_ids",
            {"encoder_outputs": (heard,)},
        )
        prompt = torch.tensor([WHISPER_PROMPT])
    else:
        prompt = transformers.AutoTokenizer.from_pretrained(model.name_or_path)(
            TEXT, return_tensors="pt"
        ).input_ids

    # `generate` would stop at the end of a text, and suppress some tokens.
    tokens, cache, picked = prompt, None, []
    for _ in range(STEPS):
        result = model(**{key: tokens}, past_key_values=cache, use_cache=True, **options)
        tokens, cache = result.logits[:, -1:].argmax(2), result.past_key_values
        picked.append(tokens.item())
    np.savez(folder / "greedy.npz", input_ids=prompt, picked=picked, **saved)


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1], Path(sys.argv[2]))
