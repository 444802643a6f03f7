"""What each part of the benchmark hands back."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    what: str
    figure: str
    goal: str
    is_met: bool


@dataclass(frozen=True)
class Findings:
    text: str
    targets: Sequence[Target]


def at_least(what: str, value: float, goal: float, form: str) -> Target:
    return Target(what, form.format(value), f"at least {form.format(goal)}", value >= goal)


def at_most(what: str, value: float, goal: float, form: str) -> Target:
    return Target(what, form.format(value), f"at most {form.format(goal)}", value <= goal)


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
