"""The alerts and the dashboard, against a real Prometheus that scrapes the daemon."""

import enum
import json
import re
import socket
import subprocess
import typing

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.test_alerts import ALERTS, RULES
from e2e import zoo
from e2e.helpers import config, reload
from support import ROOT, Server, random_inputs, save_model
from support.prometheus import scraping

DASHBOARD = json.loads((ROOT / "packaging/monitoring/dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It watches a server that has had requests of every kind, and a replica that is down."""
    folder = tmp_path_factory.mktemp("monitoring")
    models = folder / "models"
    listed = {"dims": {"batch": [1], "sequence": [4]}, "pad": {"dims": ["sequence"]}}
    save_model(zoo.lookup(), models / "text.onnx", listed)
    save_model(zoo.dense(), models / "stale.onnx")
    (models / "broken.onnx").write_bytes(b"\xff")
    with (
        Server(
            models, "--workers", 1, "--threads", 1, *config(folder, monitor_listen="127.0.0.1:0")
        ) as server,
        socket.socket() as deaf,
    ):
        (models / "stale.onnx").write_bytes(b"\xff")
        reload(server)
        deaf.bind(("127.0.0.1", 0))
        monitor = server.wait_for_log(r"listening on (\S+) for health")[1]
        with scraping(
            folder, {"hotshape": [monitor, f"127.0.0.1:{deaf.getsockname()[1]}"]}, ALERTS
        ) as watcher:

            def send_and_be_scraped(rounds):
                for _ in range(rounds):
                    assert server.post_tensors("text", zoo.tokens(1, 3)).status == 200
                    assert server.post_tensors("text", zoo.tokens(1, 5)).status == 400
                    assert server.post_tensors("stale", random_inputs(x=[1, 4])).status == 200
                    assert server.post_tensors("broken", {}).status == 503
                total = server.metric("hotshape_requests_total")
                watcher.wait(lambda: watcher.query(f"sum(hotshape_requests_total) == {total}"))

            send_and_be_scraped(1)
            send_and_be_scraped(5)
            yield watcher


def filled(query, **chosen):
    """As Grafana sends it, with "All" for each variable that is not chosen."""
    values = {name: each.get("allValue", "(hotshape)") for name, each in VARIABLES.items()}
    values |= chosen | {"__rate_interval": "10m"}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def data(prometheus, query):
    """A scrape that a busy machine makes too late leaves a gap until the next."""
    return prometheus.wait(lambda: prometheus.query(query))


# The alerts


@pytest.mark.parametrize("alert", RULES)
def test_each_alert_finds_its_series(prometheus, alert):
    """With its threshold taken away, an alert that names a wrong metric or label would still find nothing."""
    query = re.sub(r"> [\d.]+\s*$", ">= 0", RULES[alert]["expr"]).removeprefix("absent")
    labels = set(re.findall(r"\$labels\.(\w+)", json.dumps(RULES[alert]["annotations"])))
    assert all(labels <= set(found) for found, _ in data(prometheus, query))


def test_what_is_wrong_is_noticed(prometheus):
    def pending():
        alerts = prometheus.ask("alerts")["alerts"]
        return {(each["labels"]["alertname"], each["labels"].get("model")) for each in alerts}

    expected = {
        ("HotshapeReplicaDown", None),
        ("HotshapeModelDown", "broken"),
        ("HotshapeRequestsFailing", "broken"),
        ("HotshapeReloadFailed", "stale"),
        ("HotshapeShapesRejected", "text"),
    }
    # A busy machine can really make requests wait.
    prometheus.wait(lambda: {each for each in pending() if each[0] != "HotshapeQueueSlow"} == expected)
    rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"] for rule in rules if rule["health"] != "err"} == set(RULES)


# The dashboard


@pytest.mark.parametrize("title", PANELS)
@pytest.mark.parametrize("chosen", [{}, {"model": "text"}], ids=["all", "one"])
def test_each_panel_has_data(prometheus, title, chosen):
    for target in PANELS[title]["targets"]:
        legend = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
        series = data(prometheus, filled(target["expr"], **chosen))
        names = {tuple(labels[each] for each in legend) for labels, _ in series}
        assert len(names) == len(series)
        assert all(labels.get("model", "text") == "text" for labels, _ in series) or not chosen
        assert not any(value for _, value in prometheus.query(filled(target["expr"], instance="absent")))


@pytest.mark.parametrize(
    ("title", "model", "value"),
    [
        ("Replicas", ".*", 1),
        ("Models ready", ".*", 2),
        ("Models in trouble", ".*", 2),
        ("Failing", "broken", 1),
        ("Failing", "text", 0),
        ("Padding", "text", 1 / 4),
        ("Batch size", "text", 1),
    ],
)
def test_the_figures_are_right(prometheus, title, model, value):
    query = filled(PANELS[title]["targets"][0]["expr"], model=model)
    prometheus.wait(lambda: [found for _, found in prometheus.query(query)] == [pytest.approx(value)])


def test_the_variables_have_choices(prometheus):
    choices = {}
    for name, variable in VARIABLES.items():
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices[name] = prometheus.ask(f"label/{label}/values", {"match[]": filled(series)})
    assert len(choices.pop("instance")) == 1
    assert choices == {"job": ["hotshape"], "model": ["broken", "stale", "text"]}


def assert_within(part, whole):
    if isinstance(part, dict):
        for key, value in part.items():
            assert value is None or key in whole, f"Grafana does not know {key!r}"
            assert_within(value, whole.get(key))
    elif isinstance(part, list):
        for pair in zip(part, whole, strict=True):
            assert_within(*pair)
    else:
        assert part == whole


def assert_enums_hold(value):
    if isinstance(value, list):
        for each in value:
            assert_enums_hold(each)
    elif hasattr(value, "to_json"):
        for name, hint in typing.get_type_hints(type(value)).items():
            field = getattr(value, name)
            for kind in (hint, *typing.get_args(hint)):
                if isinstance(kind, enum.EnumType) and field is not None:
                    assert field in list(kind), (name, field)
            assert_enums_hold(field)


def test_the_dashboard_fits_grafanas_types():
    """They drop any key that they do not know."""
    register_default_plugins()
    typed = Dashboard.from_json(DASHBOARD)
    assert_within(DASHBOARD, json.loads(JSONEncoder().encode(typed)))
    assert_enums_hold(typed)


def test_the_panels_tile_the_screen():
    boxes = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [(box["y"] + y, box["x"] + x) for box in boxes for y in range(box["h"]) for x in range(box["w"])]
    assert sorted(cells) == [divmod(i, 24) for i in range(len(cells))]
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(boxes)


def test_the_package_has_both(debs):
    listing = subprocess.check_output(["dpkg-deb", "--contents", debs["hotshape"]], text=True)
    assert re.findall(r"/usr/share/hotshape/monitoring/(\S+)", listing) == ["alerts.yml", "dashboard.json"]
