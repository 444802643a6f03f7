"""Each folder includes only what its place in the architecture allows."""

import re
from collections import defaultdict
from fnmatch import fnmatch

import pytest

from support import ROOT

INCLUDE = re.compile(r'^\s*#\s*include ["<](.*?)[">]', re.MULTILINE)
PUBLIC = ["hotshape/*"]
SOCKETS = ["sys/socket.h", "sys/un.h", "sys/epoll.h", "net/*", "netdb.h", "netinet/*", "poll.h"]
THREADS = ["pthread.h", "semaphore.h", "threads.h"]
LIBRARIES = ["jansson.h", "zlib.h", "uv.h", "microhttpd.h", "gnutls/*", "systemd/*", "omp.h", "oneapi/*"]
LIBRARIES += ["vulkan/*", "onnxruntime*", "utf8proc.h", "pcre2.h", "curl/*"]
LIBRARIES += ["turbojpeg.h", "spng.h", "webp/*", "nghttp2/*"]
OURS = ["hotshape/*", "engine/*", "api/*", "daemon/*", "delegates/*", "pull/*", "tests/*", "../*"]


def engine(*folders):
    return [*PUBLIC, *THREADS, *(f"engine/{each}/*" for each in folders)]


def api(*folders):
    """With the headers that all protocols share, which lie in api/ itself."""
    shared = [f"api/{path.name}" for path in (ROOT / "api").glob("*.h")]
    return [*PUBLIC, "jansson.h", *shared, *(f"api/{each}/*" for each in ("base", "json", *folders))]


def daemon(*folders):
    return [*api(), *THREADS, *(f"daemon/{each}/*" for each in ("system", "config", *folders))]


def delegate(*libraries):
    return ["hotshape/delegate.h", "hotshape/types.h", *THREADS, *libraries]


# An importer knows neither the other formats nor import.h, which chooses among them.
IMPORTER = [
    *engine("base", "ir", "ops", "import/readers"),
    "engine/import/imported.h",
    "engine/import/buffers.h",
]
# Beside these, a folder may include its own headers and the rest of libc. The first match counts.
ALLOWED = {
    "engine/include": PUBLIC,
    "engine/base": [*engine(), "omp.h"],
    "engine/ir": [*engine("base"), "engine/kernels/kernel.h"],  # constants are folded on the fast kernels
    "engine/ops": engine("base", "ir"),
    "engine/kernels": engine("base", "ir", "ops"),
    "engine/import/readers": engine("base"),
    "engine/import/huggingface": IMPORTER,
    "engine/import/onnx": IMPORTER,
    "engine/import/pte": IMPORTER,
    "engine/import": engine("base", "ir", "ops"),
    "engine/compile": engine("base", "ir", "ops", "kernels"),
    "engine/analysis": engine("base", "ir", "ops"),
    "engine/state": [*engine("base", "ir", "ops"), "engine/import/imported.h"],
    "engine/runtime": engine("base", "ir", "ops", "kernels", "import", "compile", "analysis", "state"),
    "delegates/example": delegate(),
    "delegates/dnnl": delegate("oneapi/*", "omp.h"),
    "delegates/vulkan": delegate("vulkan/*"),
    "delegates/onnxruntime": delegate("onnxruntime*"),
    "api/base": [*PUBLIC, "api/signature.h", "jansson.h", "zlib.h"],
    "api/json": [*PUBLIC, "api/signature.h", "api/base/*", "jansson.h"],
    "api/text": api(),
    "api/image": api("text"),
    "api/cohere": api("text"),
    "api/protobuf": api(),
    "api/triton": api("protobuf"),
    "api/grpc": api("protobuf", "triton", "oip"),
    "api/huggingface": api("text", "image"),
    "api/oip": api("text", "image"),
    "api/openai": api("text"),
    "api/tei": api("text"),
    "api/v1": api("image"),
    "api": api(),
    "daemon/system": [*api(), *THREADS, *SOCKETS, "uv.h", "systemd/*"],
    "daemon/config": [*daemon(), *SOCKETS],
    "daemon/net": [*daemon(), *SOCKETS, "uv.h", "gnutls/*"],
    "daemon/http": [*daemon("net"), *SOCKETS, "uv.h", "microhttpd.h", "gnutls/*"],
    "daemon/grpc": [*daemon("net"), *SOCKETS, "api/protobuf/*", "api/grpc/*", "nghttp2/*"],
    "daemon/model": daemon(),
    "daemon/pipelines/text/tokenizer": [*api(), "daemon/system/files.h", "utf8proc.h", "pcre2.h"],
    "daemon/pipelines/image/formats": [*api(), "turbojpeg.h", "spng.h", "webp/*"],
    "daemon/pipelines": daemon("model"),
    # Of the network they see only a body that has arrived, and a responder.
    "daemon/scheduling": [
        *daemon("model", "pipelines"),
        "daemon/net/body.h",
        "daemon/net/responder.h",
        "api/oip/statistics.h",
        "uv.h",
    ],
    "daemon/repository": [
        *daemon("model", "pipelines", "scheduling"),
        "daemon/net/responder.h",
        "api/triton/*",
        "uv.h",
    ],
    "daemon/ui": daemon("model"),
    "daemon/handlers": [*daemon("net", "http", "grpc", "model", "scheduling", "repository", "ui"), "api/*"],
    "daemon/server": [*daemon("net", "scheduling", "repository", "handlers"), *SOCKETS, "uv.h"],
    "daemon/commands": [
        *daemon("net", "model", "pipelines", "repository", "server"),
        *SOCKETS,
        "api/image/*",
        "api/oip/*",
        "api/huggingface/*",
    ],
    "daemon": daemon("commands"),
    "pull": [*api(), "daemon/system/files.h", "daemon/system/log.h", "curl/*", "gnutls/crypto.h"],
}


def forbidden(file, text):
    folder = next(each for each in ALLOWED if file.startswith(f"{each}/"))
    assert folder not in ("api", "daemon") or file.count("/") == 1, f"{file} is in a folder that has no rule"
    own = [] if folder in ("api", "daemon") else [f"{folder}/*"]
    return [
        header
        for header in INCLUDE.findall(text)
        if any(fnmatch(header, each) for each in [*OURS, *LIBRARIES, *SOCKETS, *THREADS])
        and not any(fnmatch(header, each) for each in [*own, *ALLOWED[folder]])
    ]


@pytest.mark.parametrize("top", ["engine", "delegates", "api", "daemon", "pull"])
def test_the_sources_keep_to_the_rules(top):
    files = {str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / top).rglob("*.[ch]")}

    assert files
    assert [(file, header) for file, text in files.items() for header in forbidden(file, text)] == []


def reached_from(file, seen):
    """Every header that the file includes, directly or through others."""
    for header in INCLUDE.findall((ROOT / file).read_text()):
        if header not in seen:
            seen.add(header)
            if (ROOT / header).is_file():
                reached_from(header, seen)
    return seen


@pytest.mark.parametrize("folder", ["api", "daemon/model", "daemon/pipelines", "daemon/scheduling"])
def test_the_core_reaches_no_transport(folder):
    transports = [*SOCKETS, "microhttpd.h", "gnutls/*", "daemon/http/*", "daemon/grpc/*", "daemon/handlers/*"]
    reached = set()
    for path in (ROOT / folder).rglob("*.[ch]"):
        reached_from(path, reached)

    assert "hotshape/engine.h" in reached
    assert [header for header in reached if any(fnmatch(header, each) for each in transports)] == []


def test_no_type_or_macro_is_defined_twice():
    """So that a name means one thing, wherever it is met."""
    definition = re.compile(
        r"^(?:(?:typedef )?(?:struct|enum|union) (hs_\w+) \{|#define (HS_\w+))", re.MULTILINE
    )
    homes = defaultdict(set)
    for top in ("engine", "api", "daemon", "pull"):  # a delegate sees only the public headers
        for path in (ROOT / top).rglob("*.h"):
            for tag, macro in definition.findall(path.read_text()):
                homes[tag or macro].add(str(path.relative_to(ROOT)))

    assert "hs_job" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("engine/ops/new.c", "<jansson.h>"),
        ("engine/ir/new.c", '"engine/compile/kernel_fusion.h"'),
        ("engine/import/onnx/new.c", '"engine/import/import.h"'),
        ("delegates/dnnl/new.c", '"hotshape/engine.h"'),
        ("api/new.c", "<pthread.h>"),
        ("api/new.c", '"api/oip/codec.h"'),
        ("api/oip/new.c", '"daemon/net/reply.h"'),
        ("api/v1/new.c", "<sys/socket.h>"),
        ("daemon/commands/new.c", "<curl/curl.h>"),
        ("daemon/model/new.c", '"engine/ir/op.h"'),
        ("daemon/scheduling/new.c", '"daemon/http/http.h"'),
        ("daemon/scheduling/new.c", '"daemon/net/listener.h"'),
        ("daemon/scheduling/new.c", '"api/oip/codec.h"'),
        ("daemon/scheduling/new.c", "<nghttp2/nghttp2.h>"),
        ("daemon/grpc/new.c", '"daemon/http/http.h"'),
        ("daemon/http/new.c", '"daemon/handlers/service.h"'),
    ],
)
def test_a_breach_is_noticed(file, header):
    assert forbidden(file, f"#include <stdio.h>\n#include {header}\n") == [header[1:-1]]
