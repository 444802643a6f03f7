import argparse

from bench.report import describe_machine
from bench.serving import PARTS, ROUNDS, SECONDS, report


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.serving",
        description="Measures the server beside others and prints Markdown. Use an idle machine.",
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"turns for each; default: {ROUNDS}")
    parser.add_argument("--seconds", type=float, default=SECONDS, help=f"of a turn; default: {SECONDS:g}")
    args = parser.parse_args()
    for part in set(args.parts) - set(PARTS):
        parser.error(f"there is no part {part!r}; the parts are {', '.join(PARTS)}")

    print(describe_machine(), flush=True)
    print("\n" + report(args.rounds, args.seconds, args.parts or list(PARTS)))


if __name__ == "__main__":
    main()
