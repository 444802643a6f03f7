import pytest

from delegates.claims import CLAIMS


@pytest.fixture(scope="session", params=CLAIMS)
def delegate(request):
    return request.param
