"""A pytest plugin that chooses how much of the test matrix runs, and which tests share a process.

A test that is marked `spread("server")` has many cases, and one way to run them for each value of its
parameter `server`: a placement, say, or an instruction set. Every choice is made from a checksum of names, so
it is the same on every run, and a new case does not change the way of any other.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import pytest

# Of a test's cases, a sample has this share, but no fewer than SAMPLE_AT_LEAST.
SAMPLE_SHARE = 1 / 8
SAMPLE_AT_LEAST = 4


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--matrix",
        choices=["whole", "spread", "sample"],
        default="whole",
        help="whole: each case in every way; spread: each case in one way; sample: a part of the cases",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "spread(parameter): one value of it is enough for each case")


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def _spread_parameter(item: pytest.Item) -> str | None:
    mark = item.get_closest_marker("spread")
    return mark.args[0] if mark else None


def _way(item: pytest.Item) -> object:
    parameter = _spread_parameter(item)
    return _parameters(item)[parameter] if parameter else None


def _test(item: pytest.Item) -> str:
    return item.nodeid.partition("[")[0]


def _case(item: pytest.Item) -> str:
    """What is left of a test's name without its way."""
    if parameter := _spread_parameter(item):
        return f"{_test(item)}{[value for name, value in _parameters(item).items() if name != parameter]}"
    return item.nodeid


def _grouped(items: Iterable[pytest.Item], key: Callable[[pytest.Item], str]) -> dict[str, list[pytest.Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _one_way_each(items: list[pytest.Item], turn: int) -> list[pytest.Item]:
    return [ways[(_checksum(case) + turn) % len(ways)] for case, ways in _grouped(items, _case).items()]


def _sample(items: list[pytest.Item]) -> list[pytest.Item]:
    kept = []
    for test, cases in _grouped(items, _test).items():
        # Each of these starts a server, and between them they cross the same code many times.
        if cases[0].path.parent.name == "e2e" and not _parameters(cases[0]) and _checksum(test) % 2:
            continue
        cases.sort(key=lambda item: _checksum(_case(item)))
        kept += cases[: max(SAMPLE_AT_LEAST, int(len(cases) * SAMPLE_SHARE))]
    return kept


# First, since xdist reads the groups in this hook too.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    matrix = config.getoption("matrix")
    if matrix != "whole":
        # A sample is run after the spread matrix, so it takes each case's next way.
        kept = set(
            _one_way_each(items, turn=0) if matrix == "spread" else _sample(_one_way_each(items, turn=1))
        )
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]
    # A file's tests share servers, so they stay in one process. Each way has a server of its own.
    for item in items:
        group = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(
            pytest.mark.xdist_group(f"{group}.{_way(item)}" if _spread_parameter(item) else group)
        )


def selected(request: pytest.FixtureRequest, parameter: str, way: object = None) -> list[Any]:
    """The values that a parameter takes in the tests of this file that will run in one way, if it has ways.

    With them a fixture can load only the models that it will be asked for.
    """
    items = [item for item in request.session.items if item.path == request.path and _way(item) == way]
    return list(dict.fromkeys(values[parameter] for values in map(_parameters, items) if parameter in values))
