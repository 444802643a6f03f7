"""Published tokenizers."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download

REPOSITORIES = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def tokenizer_alone(repository: str, folder: Path) -> Path:
    """Copies just tokenizer.json, which is all that the `tokenizers` library reads."""
    shutil.copy(hf_hub_download(repository, "tokenizer.json"), folder / "tokenizer.json")
    return folder


def whole_folder(repository: str, folder: Path) -> Path:
    """Copies all that transformers reads for a tokenizer."""
    names = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    names += ["added_tokens.json", "vocab.txt"]
    snapshot = Path(snapshot_download(repository, allow_patterns=names))
    folder.mkdir()
    for name in names:
        if (snapshot / name).exists():
            shutil.copy(snapshot / name, folder)
    return folder
