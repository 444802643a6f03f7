"""Bash completion, by pressing Tab in a real Bash."""

import os
import pty
import select
import subprocess

import pytest

from support import BINARY, ROOT
from support.process import PATIENCE_SECONDS
from support.usage import commands, options

# Ctrl-O inserts every completion, and Ctrl-T prints the line and ends the shell.
STARTUP = f"""
PATH={BINARY.parent}:$PATH PS1='<ready>' HISTFILE=
source /usr/share/bash-completion/bash_completion
source {ROOT}/packaging/completion/hotshape
bind '"\\C-o": insert-completions'
bind -x '"\\C-t": printf %s "$READLINE_LINE" >"$HOME/line"; exit'
"""


@pytest.fixture
def press(tmp_path):
    """Types keys in a folder of assorted files, and returns the line that they leave."""
    (tmp_path / "startup").write_text(STARTUP)
    folder = tmp_path / "work"
    (folder / "repository").mkdir(parents=True)
    for name in ("a.onnx", "b.pte", "c.json", "d.npy", "e.txt", "two words.onnx"):
        (folder / name).touch()

    def type_keys(keys):
        keyboard, terminal = pty.openpty()
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "dumb", "INPUTRC": os.devnull}
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        command = ["setsid", "--ctty", "bash", "--rcfile", tmp_path / "startup", "-i"]
        shell = subprocess.Popen(command, cwd=folder, env=env, **streams)
        try:
            shown = b""
            while b"<ready>" not in shown:
                assert select.select([keyboard], [], [], PATIENCE_SECONDS)[0], shown
                shown += os.read(keyboard, 4096)
            os.write(keyboard, f"{keys}\x14".encode())
            shell.wait(PATIENCE_SECONDS)
        finally:
            shell.kill()
            shell.wait()
            os.close(keyboard)
            os.close(terminal)
        return (tmp_path / "line").read_text()

    return type_keys


def offered(press, line):
    return set(press(f"{line}\x0f").split()[line.count(" ") :])


def test_every_command_and_option_is_offered(press):
    assert "serve" in commands() and "--listen" in options("serve")
    assert offered(press, "hotshape ") == {*commands(), "--help", "--version"}
    for command in commands():
        assert offered(press, f"hotshape {command} --") == set(options(command))


def test_the_delegates_that_are_installed_are_offered(press):
    modules = {path.stem for path in BINARY.parent.glob("delegates/*.so")}
    assert offered(press, "hotshape serve --delegates ") == {"auto", "none", *modules}


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("ins", "pect "),
        ("serve --work", "ers "),
        ("serve a", ".onnx "),
        ("serve b", ".pte "),
        ("serve tw", "o\\ words.onnx "),
        ("serve rep", "ository/"),
        ("serve name=a", ".onnx "),
        ("serve e", ""),
        ("serve --config c", ".json "),
        ("serve --config=c", ".json "),
        ("serve --config a", ""),
        ("serve --workers a", ""),
        ("serve --listen unix:a", ""),
        ("serve --delegates vulkan,dn", "nl "),
        ("inspect --json a", ".onnx "),
        ("run a.onnx --input x=d", ".npy "),
        ("run a.onnx --input=x=d", ".npy "),
        ("run a.onnx --save r", "epository/"),
        ("pull rep", ""),
        ("pull org/name rep", "ository/"),
        ("pull org/name a", ""),
        ("pull org/name --rev", "ision "),
        ("nonsense a", ""),
    ],
)
def test_tab_completes_what_fits(press, typed, added):
    assert press(f"hotshape {typed}\t") == f"hotshape {typed}{added}"
