"""Published Hugging Face encoders, served from their safetensors files through tensors."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from models.catalog import ROOT, TORCH_PYTHON
from models.minilm import published
from support import Server, assert_close, reference
from support.texts import Text, packed_inputs, padded_inputs, without_padding

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder:
    """A downloaded model, and texts for it of which one fills all its positions."""

    def __init__(self, repository):
        config_path = Path(hf_hub_download(repository, "config.json"))
        config = json.loads(config_path.read_text())
        self.files = [config_path, Path(hf_hub_download(repository, "model.safetensors"))]
        has_types = config["model_type"] == "bert"
        random = np.random.default_rng(0)
        self.texts = [
            Text(
                random.integers(1000, config["vocab_size"], length), random.integers(0, 1 + has_types, length)
            )
            for length in (37, 512, 1, 130)
        ]
        self.padded = padded_inputs(self.texts, config["pad_token_id"], has_types)

    def check(self, folder, expected, is_per_text=False, methods=("forward", "packed")):
        for method in methods:
            (folder / "models" / method).mkdir(parents=True)
            settings = {"file": "model.safetensors", "method": method}
            (folder / "models" / method / "model.json").write_text(json.dumps(settings))
            for file in self.files:
                (folder / "models" / method / file.name).symlink_to(file)

        def rows(output):
            return output if is_per_text else without_padding(output, self.texts)

        with Server(folder / "models", "--threads", 2, "--workers", 1) as server:
            for method in methods:
                is_packed = method == "packed"
                outputs = server.infer(
                    method, packed_inputs(self.texts, 768, 8) if is_packed else self.padded
                )
                assert list(outputs) == list(expected)
                for name, output in outputs.items():
                    wanted = rows(expected[name])
                    assert_close(output[: len(wanted)] if is_packed else rows(output), wanted)


def transformers_answer(encoder, model_class, folder):
    np.savez(folder / "inputs.npz", **encoder.padded)
    arguments = [encoder.files[0].parent, model_class, folder / "inputs.npz", folder / "outputs.npz"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([TORCH_PYTHON, "-m", "models.pytorch.encoders", *arguments], env=env, check=True)
    with np.load(folder / "outputs.npz") as outputs:
        return dict(outputs)


@pytest.mark.small
def test_minilm_equals_its_onnx_export(tmp_path):
    encoder = Encoder(MINILM)
    encoder.check(tmp_path, reference(published(), encoder.padded))


@pytest.mark.parametrize(
    ("repository", "model_class"),
    [
        (MINILM, "AutoModel"),
        ("sentence-transformers/all-mpnet-base-v2", "AutoModel"),
        ("FacebookAI/roberta-base", "AutoModel"),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "AutoModelForSequenceClassification"),
        ("dslim/bert-base-NER", "AutoModelForTokenClassification"),
        ("distilbert/distilbert-base-cased-distilled-squad", "AutoModelForQuestionAnswering"),
    ],
)
def test_the_answer_is_that_of_transformers(tmp_path, repository, model_class):
    encoder = Encoder(repository)
    encoder.check(tmp_path, transformers_answer(encoder, model_class, tmp_path), "Sequence" in model_class)


def test_roberta_fills_masks(tmp_path):
    encoder = Encoder("FacebookAI/roberta-base")
    encoder.texts = encoder.texts[:1]
    encoder.padded = padded_inputs(encoder.texts, 1, has_types=False)
    encoder.check(
        tmp_path, transformers_answer(encoder, "AutoModelForMaskedLM", tmp_path), methods=["masked_lm"]
    )
