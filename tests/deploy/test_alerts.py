"""When each alert fires and when it stays quiet, by promtool's unit tests on made-up series.

A series is in promtool's notation, with a sample each minute: "0+5x60" starts at 0 and rises by 5, 60 times.
"""

import json
import subprocess
from dataclasses import dataclass

import pytest
import yaml

from support import ROOT
from support.process import PATIENCE_SECONDS
from support.prometheus import PROMTOOL

ALERTS = ROOT / "packaging/monitoring/alerts.yml"
RULES = {
    rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
}

JOB = {"job": "hotshape"}
REPLICA = JOB | {"instance": "a"}
MODEL = REPLICA | {"model": "m"}


def selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in sorted(labels.items())) + "}"


def of_server(name, values, **labels):
    return {selector(name, REPLICA | labels): values}


def of_model(name, values, **labels):
    return {selector(f"hotshape_{name}", MODEL | {"version": 1} | labels): values}


def in_states(*minutes, version=1):
    """The last state lasts."""
    minutes += minutes[-1:] * 60

    def gauge(name, wanted, **labels):
        values = " ".join(str(int(each in wanted)) for each in minutes)
        return of_model(name, values, version=version, **labels)

    series = gauge("model_ready", ["ready", "stale"])
    for state in ("loading", "ready", "stale", "failed", "unloaded"):
        series |= gauge("model_state", [state], state=state)
    return series


def answered(code, values):
    return of_model("requests_total", values, code=code)


def waits(*cumulative):
    """The requests each minute that waited up to 0.1 s, 0.25 s and 0.5 s, of 100."""
    series = {}
    for bound, count in zip(["0.1", "0.25", "0.5", "+Inf"], [*cumulative, 100], strict=True):
        series |= of_model("queue_seconds_bucket", f"0+{count}x60", le=bound)
    return series


OTHER_REPLICA = of_server("up", "1x60", instance="b")
BURST = "0 0 1000x60"
# Each case changes some of these.
HEALTHY = (
    of_server("up", "1x60")
    | of_server("process_start_time_seconds", "7x60")
    | of_server("hotshape_memory_limit_bytes", "100x60")
    | of_server("hotshape_memory_used_bytes", "10x60")
    | of_server("hotshape_memory_evictable_bytes", "0x60")
    | in_states("ready")
    | answered(200, "0+90x60")
    | answered(500, "0x60")
    | of_model("shape_matches_total", "0+98x60", match="exact")
    | waits(100, 100, 100)
)


@dataclass
class Case:
    """The series make it fire at that minute and no sooner. None of the near misses ever does."""

    alert: str
    series: dict[str, str]
    minute: int
    labels: dict[str, str]
    summary: str
    near_misses: list[dict[str, str]]


CASES = [
    Case(
        "HotshapeDown",
        of_server("up", "1 0x60"),
        3,
        {},
        "No Hotshape server can be scraped.",
        [of_server("up", "1 0 0 1x60"), of_server("up", "0x60", job="other")],
    ),
    Case("HotshapeDown", of_server("up", "1 stale"), 3, {}, "No Hotshape server can be scraped.", []),
    Case(
        "HotshapeReplicaDown",
        of_server("up", "1 0x60") | OTHER_REPLICA,
        6,
        REPLICA,
        "a cannot be scraped.",
        [of_server("up", "1 0x3 1x60") | OTHER_REPLICA],
    ),
    Case(
        "HotshapeRestarting",
        of_server("process_start_time_seconds", "1 2 _ 3 4x60"),
        4,
        REPLICA,
        "a has restarted 3 times in half an hour.",
        [of_server("process_start_time_seconds", "1 2 3x40 4x20")],
    ),
    Case(
        "HotshapeModelDown",
        in_states("loading", "failed", "failed", "loading", "failed"),
        5,
        MODEL,
        "No version of m serves on a.",
        [
            in_states("loading", "loading", "ready"),
            in_states("ready", "unloaded"),
            in_states("loading", version=2),
        ],
    ),
    Case(
        "HotshapeReloadFailed",
        in_states("ready", "stale"),
        6,
        MODEL,
        "A change to m failed to load on a.",
        [in_states("ready", "stale", "stale", "ready")],
    ),
    Case(
        "HotshapeReloadFailed",
        in_states("failed", version=2),
        5,
        MODEL,
        "A change to m failed to load on a.",
        [],
    ),
    Case(
        "HotshapeDelegateFailing",
        of_model("fallbacks_total", "0+1x60", kind="failed_run"),
        11,
        MODEL,
        "A delegate keeps failing to run m on a.",
        [
            of_model("fallbacks_total", BURST, kind="failed_run"),
            of_model("fallbacks_total", "0+9x60", kind="declined"),
        ],
    ),
    Case(
        "HotshapeCompilingOften",
        of_model("compiles_total", "0+60x60"),
        31,
        MODEL,
        "m compiles 60 shapes a minute on a.",
        [of_model("compiles_total", "0+60x15 900x45"), of_model("compiles_total", "0+5x60")],
    ),
    Case(
        "HotshapeRequestsFailing",
        answered(503, "0+6x60") | answered(504, "0+4x60"),
        11,
        MODEL,
        "10% of requests to m fail on a.",
        [answered(503, "0+4x60"), answered(503, BURST), answered(400, "0+90x60"), answered(200, "0x60")],
    ),
    Case(
        "HotshapeInternalError",
        answered(500, "0 0 1x60"),
        2,
        MODEL,
        "A request to m was answered 500 on a.",
        [answered(500, "3 3 0x60")],
    ),
    Case(
        "HotshapeQueueSlow",
        waits(50, 80, 100),
        11,
        MODEL,
        "A tenth of requests to m wait over 375ms on a.",
        [waits(50, 91, 91)],
    ),
    Case(
        "HotshapeShapesRejected",
        of_model("shape_matches_total", "0+2x60", match="rejected"),
        16,
        MODEL,
        "2% of requests to m match no listed shape on a.",
        [
            of_model("shape_matches_total", "0+0.5x60", match="rejected"),
            of_model("shape_matches_total", BURST, match="rejected"),
            of_model("shape_matches_total", "0+50x60", match="compiled"),
        ],
    ),
    Case(
        "HotshapeMemoryNearlyFull",
        of_server("hotshape_memory_used_bytes", "95x60"),
        10,
        REPLICA,
        "a uses 95% of its memory budget.",
        [of_server("hotshape_memory_used_bytes", "99x5 89x60")],
    ),
    Case(
        "HotshapeConnectionsRefused",
        of_server("hotshape_refused_connections_total", "0+1x60"),
        11,
        REPLICA,
        "a keeps turning connections away.",
        [of_server("hotshape_refused_connections_total", BURST)],
    ),
    Case(
        "HotshapeLogLinesDropped",
        of_server("hotshape_dropped_log_lines_total", "0+1x60"),
        11,
        REPLICA,
        "a keeps dropping log lines.",
        [of_server("hotshape_dropped_log_lines_total", BURST)],
    ),
]


def scenario(name, series, minute, fired):
    """Exactly these alerts have fired by that minute."""
    return {
        "name": name,
        "interval": "1m",
        "input_series": [{"series": key, "values": values} for key, values in (HEALTHY | series).items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[2h]))',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": selector("", {"alertname": each}), "value": 1} for each in fired],
            }
        ],
    }


def test_every_alert_has_cases():
    assert {case.alert for case in CASES if case.near_misses} == set(RULES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.alert)
def test_it_fires_alone_and_only_when_it_should(case, tmp_path):
    rule = RULES[case.alert]
    told = {
        "exp_labels": case.labels | rule["labels"],
        "exp_annotations": rule["annotations"] | {"summary": case.summary},
    }
    check = {"alertname": case.alert, "eval_time": f"{case.minute}m", "exp_alerts": [told]}
    tests = [
        scenario("too soon", case.series, case.minute - 1, []),
        scenario("firing", case.series, case.minute, [case.alert]) | {"alert_rule_test": [check]},
        *(scenario(f"near miss {i}", series, 55, []) for i, series in enumerate(case.near_misses)),
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    done = subprocess.run(
        [PROMTOOL, "test", "rules", tmp_path / "test.yml"],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
