"""What each part of the benchmark hands back."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from bench.report import table

LINE_WIDTH = 120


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


def summarise(findings: Sequence[Findings], *method: str) -> str:
    """A table of the targets, any paragraphs of method, and then each part's own text."""
    targets = table(
        ["What", "Measured", "Target", "Met"],
        (
            [target.what, target.figure, target.goal, "yes" if target.is_met else "no"]
            for each in findings
            for target in each.targets
        ),
    )
    blocks = "\n\n".join([targets, *method, *(each.text for each in findings)]).split("\n\n")
    return "\n\n".join(
        block if block.startswith("|") else textwrap.fill(block, LINE_WIDTH, break_on_hyphens=False)
        for block in blocks
    )


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
