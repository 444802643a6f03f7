import argparse
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import (
    blobs,
    budget,
    builds,
    chart,
    embeddings,
    growth,
    late,
    latency,
    neighbours,
    operation,
    ops,
    padding,
    photos,
    precision,
    programs,
    resident,
    sequences,
    serving,
    soak,
    start_up,
    tables,
    tokenizing,
    variants,
)
from bench.report import describe_machine
from bench.workloads import WORKLOADS
from models.programs import BLOB_NETWORKS, NETWORKS
from support import BINARY, ROOT


def engine(args: Namespace) -> str:
    results = list(latency.measure(latency.UNCAPPED, args.models, args.threads, args.turns, args.seconds))
    chart.draw(results, args.chart)
    print(f"the chart is in {args.chart}", file=sys.stderr)
    return latency.report(latency.UNCAPPED, results)


def avx2(args: Namespace) -> str:
    if "avx512f" not in Path("/proc/cpuinfo").read_text().split():
        return "This CPU has no AVX-512 to do without."
    with latency.avx2_field() as field:
        return latency.report(
            field, list(latency.measure(field, args.models, args.threads, args.turns, args.seconds))
        )


@dataclass(frozen=True)
class Part:
    summary: str
    report: Callable[[Namespace], str]
    models: list[str] | None = None  # it is left out unless one of these is wanted
    peer: str | None = None


MODELS = [workload.name for workload in WORKLOADS]
PARTS = {
    "engine": Part("The engine beside ONNX Runtime and OpenVINO", engine, MODELS, "onnxruntime"),
    "avx2": Part("With AVX2 alone", avx2, MODELS),
    "ops": Part("Each op beside ONNX Runtime", lambda a: ops.report(a.ops), peer="onnxruntime"),
    "precision": Part(
        "Quantised at load",
        lambda a: precision.report(a.models, a.threads, a.turns, a.seconds),
        precision.MODELS,
        "none",
    ),
    "server": Part("The server", lambda a: serving.report(a.rounds)),
    "start": Part("From start to first answer", lambda a: start_up.report(a.rounds), ["minilm"]),
    "embeddings": Part("Embeddings from text", lambda a: embeddings.report(a.rounds), ["minilm"]),
    "tables": Part(
        "Trees and records", lambda a: tables.report(a.rounds, a.turns, a.seconds), peer="onnxruntime"
    ),
    "photos": Part("Photos", lambda a: photos.report(a.rounds), ["resnet18"]),
    "growth": Part("At ten times the size", lambda a: growth.report(a.rounds)),
    "executorch": Part(
        "Beside ExecuTorch",
        lambda a: programs.report(a.models, a.threads, a.turns, a.seconds),
        list(NETWORKS),
        "executorch",
    ),
    "sequences": Part(
        "One token of a sequence", lambda a: sequences.report(a.threads, a.rounds), ["smollm2"]
    ),
    "blobs": Part(
        "Core ML, Vulkan and TOSA beside ONNX",
        lambda a: blobs.report(a.models, a.threads, a.turns, a.seconds),
        BLOB_NETWORKS,
        "none",
    ),
    "variants": Part(
        "Many variants", lambda a: variants.report(a.threads, a.rounds), ["minilm"], "onnxruntime"
    ),
    "resident": Part(
        "Memory of small weights",
        lambda a: resident.report(a.models),
        [workload.name for workload in resident.SMALL],
        "none",
    ),
    "padding": Part("Padding and batching", lambda a: padding.report(a.rounds), ["minilm"]),
    "late": Part("Late shapes", lambda a: late.report(a.threads, a.rounds), ["piper"], "onnxruntime"),
    "neighbours": Part("Beside a busy model", lambda _: neighbours.report(BINARY), peer="none"),
    "budget": Part("Many models under one budget", lambda _: budget.report(BINARY), ["minilm"], "none"),
    "tokenizers": Part(
        "Tokenizers beside the library", lambda a: tokenizing.report(a.rounds), peer="tokenizers"
    ),
    "strain": Part("Memory, and under strain", lambda a: operation.report(a.models), peer="none"),
    "soak": Part("A soak of 20 minutes", lambda a: soak.report(20), peer="none"),
    "builds": Part(
        "Beside the build that --against names",
        lambda a: builds.report(a.against, a.models, a.threads, a.rounds, a.seconds),
    ),
}


def parse_arguments() -> Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures real models beside other runtimes and prints Markdown. Use an idle machine.",
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.summary}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names, cpus = list(dict.fromkeys([*MODELS, *NETWORKS, *BLOB_NETWORKS])), len(os.sched_getaffinity(0))
    peers = list(dict.fromkeys(part.peer for part in PARTS.values() if part.peer))
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--peer", choices=peers, help="only the parts that concern it")
    parser.add_argument("--models", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--ops", nargs="+", default=[], metavar="OP", help="for the part ops; default: all")
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[1, 2][:cpus], metavar="N", help="default: 1 2"
    )
    parser.add_argument("--rounds", type=int, default=4, help="turns for each server; default: 4")
    parser.add_argument("--turns", type=int, default=12, help="turns for each engine; default: 12")
    parser.add_argument(
        "--seconds", type=float, default=0.06, help="length of an engine's turn; default: 0.06"
    )
    parser.add_argument(
        "--chart", type=Path, default=ROOT / "build/latency.svg", help="default: build/latency.svg"
    )
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another build, for the part builds")
    parser.add_argument("--list", action="store_true", help="only name the parts that would run")
    args = parser.parse_args()
    for name in set(args.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}; the parts are {', '.join(PARTS)}")
    if "builds" in args.parts and not args.against:
        parser.error("the part builds needs --against")
    return args


def is_wanted(part: Part, args: Namespace) -> bool:
    if part is PARTS["builds"]:
        return args.against is not None
    return args.peer in (None, part.peer) and (not part.models or bool(set(part.models) & set(args.models)))


def main() -> None:
    args = parse_arguments()
    names = [name for name in args.parts or PARTS if is_wanted(PARTS[name], args)]
    if args.list:
        print(*names)
        return
    print(describe_machine(), flush=True)
    for name in names:
        print(f"\n## {PARTS[name].summary}\n\n{PARTS[name].report(args)}", flush=True)


if __name__ == "__main__":
    main()
