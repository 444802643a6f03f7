"""The README's first model, pulled from Hugging Face and called as the README says."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from e2e.repositories import contents
from support import ROOT, Server, hotshape

# How sentence-transformers' own vector for "a sentence" starts.
EXPECTED = [0.01338712, 0.13256149, 0.03355556, 0.10015269]


@pytest.mark.small
def test_the_readmes_commands_give_the_librarys_vector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search(
        r"^build/hotshape pull (\S+) && build/hotshape serve (\S+)\n(curl .*)$",
        (ROOT / "README.md").read_text(),
        re.MULTILINE,
    )
    repository, folder, (_, url, _, body) = example[1], example[2], shlex.split(example[3])

    assert hotshape("pull", repository).stdout.split()[-2:] == ["serve", folder]
    pulled = contents(Path(folder))
    assert [name for name in pulled if not name.endswith(".json")] == ["model.safetensors"]
    assert all(Path(hf_hub_download(repository, name)).read_bytes() == pulled[name] for name in pulled)
    assert hotshape("pull", repository).stderr == ""

    with Server(folder) as server:
        (answer,) = server.post(url.removeprefix("localhost:8000"), body.encode()).json()["data"]
    assert len(answer["embedding"]) == 384
    np.testing.assert_allclose(answer["embedding"][: len(EXPECTED)], EXPECTED, atol=1e-5)
