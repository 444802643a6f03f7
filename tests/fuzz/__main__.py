"""Runs the targets, as many at once as there are CPUs, and fails if any finds a fault."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.seeds import SEEDS, furnish
from support import ROOT
from support.process import environment

FOLDER = ROOT / "build" / "fuzz"
LIMITS = ["-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(SEEDS)}")
    parser.add_argument("--seconds", type=int, help="for each; default: a short run that is always the same")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="FILE", help="try only these inputs")
    args = parser.parse_args()
    for name in set(args.targets) - set(SEEDS):
        parser.error(f"there is no target {name!r}; the targets are {', '.join(SEEDS)}")
    return args


def sow(target: str) -> Path:
    folder = FOLDER / "seeds" / target
    folder.mkdir(parents=True, exist_ok=True)
    for seed in SEEDS[target]():
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    return folder


def libfuzzer_arguments(target: str, args: argparse.Namespace, work: Path) -> list[object]:
    if args.replay:
        return [path.resolve() for path in args.replay]
    seeds = sow(target)
    corpus = (FOLDER if args.seconds else work) / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    if args.seconds:
        return [f"-max_total_time={args.seconds}", corpus, seeds]
    return ["-seed=1", f"-runs={len(os.listdir(seeds)) + 1500}", corpus, seeds]


def finds_nothing(target: str, args: argparse.Namespace) -> bool:
    with TemporaryDirectory() as work:
        furnish(Path(work))
        command = [
            FOLDER / "tests" / "fuzz" / "fuzz",
            f"--target={target}",
            f"-artifact_prefix={FOLDER}/{target}-",
            "-print_final_stats=1",
            "-verbosity=0",
            *LIMITS,
            *libfuzzer_arguments(target, args, Path(work)),
        ]
        result = subprocess.run(
            [*map(str, command)], cwd=work, env=environment(), capture_output=True, check=False
        )
    log = result.stderr.decode(errors="replace")
    tried = re.findall(r"number_of_executed_units: (\d+)", log)
    outcome = f"FAILED\n{log[-8000:]}" if result.returncode else "no fault"
    print(f"{target}: {tried[-1] if tried else '?'} inputs, {outcome}", flush=True)
    return result.returncode == 0


def main() -> None:
    args = parse_arguments()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda target: finds_nothing(target, args), args.targets or SEEDS))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
