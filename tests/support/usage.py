"""The commands and options that the program lists in its help."""

import re

from .process import hotshape


def commands() -> list[str]:
    return re.findall(r"^  ([a-z]+) ", hotshape("--help").stdout, re.MULTILINE)


def options(command: str) -> list[str]:
    return re.findall(r"^  (--[a-z-]+)", hotshape(command, "--help").stdout, re.MULTILINE)
