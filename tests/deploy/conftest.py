"""What the deployment tests share."""

import os
from pathlib import Path

import pytest

from support import ROOT


@pytest.fixture(scope="session")
def release() -> Path:
    """The folder in which `./dev package` left the release archive and the Debian packages."""
    folder = Path(os.environ.get("HOTSHAPE_RELEASE", ROOT / "build/package")).resolve()
    assert any(folder.glob("hotshape_*.deb")), f"{folder} holds no package: run ./dev package first"
    return folder


@pytest.fixture(scope="session")
def debs(release: Path) -> dict[str, Path]:
    """The Debian packages by name, such as `hotshape` and `hotshape-dnnl`."""
    return {path.name.partition("_")[0]: path for path in release.glob("*.deb")}
