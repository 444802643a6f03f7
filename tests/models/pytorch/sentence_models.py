"""Has sentence-transformers save models of its own making, in the folder that the argument names."""

import sys
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling

from models.texts import MINILM, snapshot

PROMPTS = {"query": "Represent this question: ", "document": "passage: "}


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    stages = [
        Transformer(str(snapshot(MINILM)), max_seq_length=100),
        Pooling(384, ("cls", "mean"), include_prompt=False),
        Dense(768, 256),
        Dense(256, 64, bias=False, activation_function=torch.nn.Identity()),
        Normalize(),
    ]
    SentenceTransformer(modules=stages, prompts=PROMPTS, default_prompt_name="document").save(
        str(folder / "dense")
    )
    stages = [Transformer(str(snapshot("FacebookAI/roberta-base"))), Pooling(768, "mean")]
    SentenceTransformer(modules=stages, prompts=PROMPTS).save(str(folder / "roberta"))
    CrossEncoder(str(snapshot("cross-encoder/ms-marco-MiniLM-L6-v2"))).save(str(folder / "reranker"))


if __name__ == "__main__":
    main()
