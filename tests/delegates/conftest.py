import pytest

from delegates.claims import CLAIMS
from delegates.rig import Rig


@pytest.fixture(scope="session")
def rig(tmp_path_factory: pytest.TempPathFactory) -> Rig:
    return Rig(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session", params=CLAIMS)
def delegate(request: pytest.FixtureRequest, rig: Rig) -> str:
    rig.need(request.param)
    return str(request.param)
