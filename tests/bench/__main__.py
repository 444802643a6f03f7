import argparse

from bench import late, latency, operation, programs, variants
from bench.report import describe_machine
from models.catalog import SOURCES
from models.programs import NETWORKS


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures real models beside other runtimes and prints Markdown. Use an idle machine.",
    )
    names = list(dict.fromkeys([*SOURCES, "piper", *NETWORKS]))
    parser.add_argument(
        "--peer",
        choices=["onnxruntime", "executorch", "none"],
        help="none is the daemon alone, under strain; default: each",
    )
    parser.add_argument("--models", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=8, help="turns for each contender; default: 8")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of a turn; default: 0.5")
    args = parser.parse_args()

    print(describe_machine(), flush=True)
    if args.peer in (None, "onnxruntime") and set(args.models) & set(SOURCES):
        print("\n" + latency.report(args.models, args.threads, args.rounds, args.seconds), flush=True)
        if "minilm" in args.models:
            print("\n" + variants.report(args.threads, args.rounds), flush=True)
    if args.peer in (None, "onnxruntime") and "piper" in args.models:
        print("\n" + late.report(args.threads, args.rounds), flush=True)
    if args.peer in (None, "executorch") and set(args.models) & set(NETWORKS):
        print("\n" + programs.report(args.models, args.threads, args.rounds, args.seconds), flush=True)
    if args.peer in (None, "none"):
        print("\n" + operation.report(args.models))


if __name__ == "__main__":
    main()
