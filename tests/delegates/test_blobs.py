"""Programs that were lowered to a back end are placed on a delegate like any other graph."""

import pytest

from delegates.rig import failed_runs
from support.recording import recording

RECORDINGS = [
    recording("vulkan", "block"),
    recording("vulkan", "images"),
    recording("tosa", "block_of_one"),
    recording("tosa_integers", "cnn"),
]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blobs")
    for each in RECORDINGS:
        each.install(folder)
    return folder


def test_the_answers_are_the_recorded_ones_on_vulkan(rig, repository):
    rig.need("vulkan")

    with rig.serve(repository, "--delegates", "vulkan", "--workers", 1) as server:
        for each in RECORDINGS:
            each.replay(server)
        assert failed_runs(server) == 0


def test_pixel_shuffle_reaches_the_delegate_whole(rig, repository):
    rig.need("vulkan")

    (nodes,) = rig.variants(repository / "vulkan-images", "--delegates", "vulkan")

    assert [node["delegate"] for node in nodes if node["op"] == "DepthToSpace"] == ["vulkan"]
