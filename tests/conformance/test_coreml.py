"""Core ML's ops, in bare packages. test_recordings.py replays the programs that are lowered to Core ML."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from support import ROOT, Server, hotshape
from support.recording import FOLDER, PACKAGES, recording, recordings

RECORDINGS = recordings("*", PACKAGES)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    for each in RECORDINGS:
        each.install(folder, {"state": "reset"} if each.folder.name == "state" else {})
    shutil.copytree(PACKAGES / "_random", folder / "random")
    with Server(folder, "--delegates", "none", "--workers", 1) as server:
        yield server


@pytest.mark.parametrize("package", RECORDINGS, ids=lambda each: each.name)
def test_the_answer_is_the_recorded_one(server, package):
    package.replay(server)


def test_some_fixture_has_each_op_in_the_manual():
    section = (ROOT / "docs" / "operators.md").read_text().split("\n## Core ML\n")[1].split("\n## ")[0]
    ops = re.findall(r"^\| `?([a-z]\w+)`? \|", section, re.MULTILINE)
    files = [*FOLDER.glob("*coreml*/model.pte"), *PACKAGES.glob("**/model.mlmodel")]
    data = b"".join(path.read_bytes() for path in files)

    def operation(op):
        """Its type is its first field, and a map of inputs or a list of outputs follows."""
        return re.escape(b"\x0a%c%s" % (len(op), op.encode())) + rb"[\x12\x1a]"

    assert len(ops) > 150
    assert [op for op in ops if not re.search(operation(op), data)] == []


def test_random_ops_have_their_distributions(server):
    odds = np.array([[0.1, 0.6, 0.3]], np.float32)

    uniform, normal, coins, classes = server.infer("random", {"x": odds}).values()

    margin = 6 / np.sqrt(uniform.size)  # in deviations of one sample
    assert uniform.min() >= 1 and uniform.max() <= 3
    np.testing.assert_allclose(np.quantile(uniform, [0.25, 0.75]), [1.5, 2.5], atol=margin)
    np.testing.assert_allclose([normal.mean(), normal.std()], [-1, 0.5], atol=margin / 2)
    assert set(coins) == {0, 1} and abs(coins.mean() - 0.25) < margin / 2
    np.testing.assert_allclose(np.bincount(classes[0].astype(int)) / classes.size, odds[0], atol=margin / 2)


def nodes_of(folder):
    return json.loads(hotshape("inspect", folder, "--json", "--delegates", "none").stdout)["variants"][0][
        "nodes"
    ]


def test_an_fp16_network_compiles_to_fused_steps_with_no_casts(tmp_path):
    nodes = nodes_of(recording("coreml_fp16", "network").install(tmp_path))

    assert Counter(node["op"] for node in nodes if node["op"] not in ("Reshape", "Transpose")) == {
        "Conv": 1,
        "MatMul": 1,
    }


def test_weights_of_four_bits_stay_packed(tmp_path):
    nodes = nodes_of(recording("coreml_fp16", "narrow").install(tmp_path))

    assert [node["kernel"] for node in nodes] == ["blocks"]
