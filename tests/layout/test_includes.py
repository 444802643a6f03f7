"""Each folder includes only what its place in the architecture allows."""

import re
from fnmatch import fnmatch

import pytest

from support import ROOT

PUBLIC = ["hotshape/*"]
SOCKETS = ["sys/socket.h", "sys/un.h", "sys/epoll.h", "net/*", "netdb.h", "netinet/*", "poll.h"]
THREADS = ["pthread.h", "semaphore.h", "threads.h"]
LIBRARIES = ["jansson.h", "zlib.h", "uv.h", "microhttpd.h", "gnutls/*", "systemd/*", "omp.h", "oneapi/*"]
LIBRARIES += ["vulkan/*", "onnxruntime*"]
OURS = ["hotshape/*", "engine/*", "api/*", "daemon/*", "delegates/*", "tests/*", "../*"]


def engine(*folders):
    return [*PUBLIC, *THREADS, *(f"engine/{each}/*" for each in folders)]


def daemon(*folders):
    return [*PUBLIC, *THREADS, *SOCKETS, "api/*", "jansson.h", *(f"daemon/{each}/*" for each in folders)]


def delegate(*libraries):
    return ["hotshape/delegate.h", "hotshape/types.h", *THREADS, *libraries]


# Beside these, a folder may include its own headers and the rest of libc.
ALLOWED = {
    "engine/include": PUBLIC,
    "engine/base": [*engine(), "omp.h"],
    "engine/ir": [*engine("base"), "engine/kernels/kernel.h"],  # constants are folded on the fast kernels
    "engine/ops": engine("base", "ir"),
    "engine/kernels": engine("base", "ir", "ops"),
    "engine/import": engine("base", "ir", "ops"),
    "engine/compile": engine("base", "ir", "ops", "kernels"),
    "engine/analysis": engine("base", "ir", "ops"),
    "engine/runtime": engine("base", "ir", "ops", "import", "compile", "analysis"),
    "delegates/example": delegate(),
    "delegates/dnnl": delegate("oneapi/*", "omp.h"),
    "delegates/vulkan": delegate("vulkan/*"),
    "delegates/onnxruntime": delegate("onnxruntime*"),
    "api": [*PUBLIC, "jansson.h", "zlib.h"],
    "daemon/system": [*daemon(), "uv.h", "systemd/*"],
    "daemon/config": daemon("system"),
    "daemon/http": [*daemon("system", "config"), "uv.h", "microhttpd.h", "gnutls/*"],
    "daemon/models": daemon("system", "config"),
    "daemon/ui": daemon("models"),
    "daemon/server": [*daemon("system", "config", "http", "models", "ui"), "uv.h"],
    "daemon/commands": daemon("system", "config", "http", "models", "server"),
    "daemon": daemon("commands"),
}


def forbidden(file, text):
    folder = next(each for each in ALLOWED if file.startswith(f"{each}/"))
    assert folder != "daemon" or file.count("/") == 1, f"{file} is in a folder that has no rule"
    return [
        header
        for header in re.findall(r'^\s*#\s*include ["<](.*?)[">]', text, re.MULTILINE)
        if any(fnmatch(header, each) for each in [*OURS, *LIBRARIES, *SOCKETS, *THREADS])
        and not any(fnmatch(header, each) for each in [f"{folder}/*", *ALLOWED[folder]])
    ]


@pytest.mark.parametrize("top", ["engine", "delegates", "api", "daemon"])
def test_the_sources_keep_to_the_rules(top):
    files = {str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / top).rglob("*.[ch]")}

    assert files
    assert [(file, header) for file, text in files.items() for header in forbidden(file, text)] == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("engine/ops/new.c", "<jansson.h>"),
        ("engine/ir/new.c", '"engine/compile/join.h"'),
        ("delegates/dnnl/new.c", '"hotshape/engine.h"'),
        ("api/new.c", "<pthread.h>"),
        ("daemon/models/new.c", '"engine/ir/op.h"'),
        ("daemon/http/new.c", '"daemon/server/service.h"'),
    ],
)
def test_a_breach_is_noticed(file, header):
    assert forbidden(file, f"#include <stdio.h>\n#include {header}\n") == [header[1:-1]]
