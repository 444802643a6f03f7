import pytest

from delegates.claims import CLAIMS
from delegates.rig import Rig


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session", params=CLAIMS)
def delegate(request, rig):
    rig.need(request.param)
    return request.param
