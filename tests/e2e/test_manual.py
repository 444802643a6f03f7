"""The man pages name exactly the commands, options and settings that there are."""

import json
import re

import pytest

from support import ROOT, hotshape
from support.usage import commands, options


def parts(text, macro):
    """The text under each .SH or .SS heading."""
    _, *pieces = re.split(rf'^\.{macro} "?(.*?)"?\n', text, flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def sections(page):
    return parts((ROOT / "packaging/manual" / page).read_text().replace("\\-", "-"), "SH")


def entries(text):
    """The body of each tagged paragraph, by its first word."""
    return dict(re.findall(r"^\.TP\n\.BI? (\S+)(.*?)(?=^\.(?:TP|SS)|\Z)", text, re.MULTILINE | re.DOTALL))


def test_every_command_is_described_with_its_options():
    page = sections("hotshape.1")
    described = parts(page["COMMANDS"], "SS")
    assert sorted(described) == sorted(re.findall(r"^\\fBhotshape ([a-z]+)", page["SYNOPSIS"], re.MULTILINE))
    assert sorted(described) == sorted(commands())
    for command, text in described.items():
        shared = {"--help"} if command in ("reload", "pull") else set(entries(page["OPTIONS"]))
        assert shared | set(entries(text)) == set(options(command)), command


@pytest.mark.parametrize(
    ("section", "schema"), [("SERVER SETTINGS", "hotshape"), ("MODEL SETTINGS", "model")]
)
def test_every_setting_is_described_with_its_default(section, schema):
    keys = json.loads((ROOT / f"conf/{schema}.schema.json").read_text())["properties"]
    described = entries(sections("hotshape.json.5")[section])
    assert set(described) == set(keys) - {"$schema"}
    for key, text in described.items():
        if "default" in keys[key]:
            default = json.dumps(keys[key]["default"]).strip('"')
            assert re.search(rf"(?<![\w.]){re.escape(default)}(?!\w)", text), key


def test_the_example_of_settings_is_accepted(tmp_path):
    example = re.search(
        r"^\.nf\n(.*?)^\.fi", sections("hotshape.json.5")["EXAMPLES"], re.MULTILINE | re.DOTALL
    )
    (tmp_path / "hotshape.json").write_text(example[1])
    hotshape("check", ROOT / "conf/models", "--config", tmp_path / "hotshape.json")
