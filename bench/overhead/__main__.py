"""The command line of scripts/bench."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import measure, table
from .job import BenchError, Job, Quantity
from .rows import ROWS, Plan
from .workshop import BENCH, PROJECT, Workshop, on_stack

QUICK_SCALE = 0.02
# The last has a program and a table of its own.
ROW_NAMES = [*ROWS, "readers"]
METHOD = """\
Costs of calls are CPU time of all threads and processes. Each figure is computed once from the
minima and once from the medians of its runs. Kernels and copies run on the virtual GPU."""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Measures what tracing costs.", epilog=METHOD
    )
    names = ", ".join(ROW_NAMES)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{names} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny runs, to see that all works")
    parser.add_argument("--full", action="store_true", help="add the 10-minute and 12 GB runs")
    parser.add_argument("--rounds", type=int, help="default: 5, or 1 with --quick")
    parser.add_argument("--binary", type=Path, help="trace with this one, not with a release build")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROW_NAMES]:
        parser.error(f"no row is named {unknown[0]}; choose from {names}")
    if options.rounds is None:
        options.rounds = 1 if options.quick else 5
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.rows = options.rows or ROW_NAMES
    return options


def release_build(target: Path) -> Path:
    if subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT).returncode != 0:
        raise BenchError("the build failed")
    return target / "release/rocprof-rs"


def why_no_rocm_72() -> str | None:
    works = subprocess.run([*on_stack("7.2"), "true"]).returncode == 0
    return None if works else "NOT MEASURED: cannot install ROCm 7.2"


def run_rounds(jobs: list[Job], rounds: int, workshop: Workshop) -> table.Samples:
    """Every other round runs backwards, so that a drift of the machine favours no job."""
    for job in jobs:
        workshop.program(job.program, job.stack)
    samples: table.Samples = defaultdict(list)
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        for job in reversed(jobs) if index % 2 else jobs:
            if job.most_rounds is None or index < job.most_rounds:
                samples[job].append(measure.run(job, workshop))
    return samples


def measure_overhead(names: list[str], options: argparse.Namespace) -> None:
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))
    binary = options.binary.resolve() if options.binary else release_build(target)
    no_rocm_72 = why_no_rocm_72() if {"process", "idle"} & {*names} else None
    plan = Plan(QUICK_SCALE if options.quick else 1, options.full, no_rocm_72)
    rows = {name: ROWS[name](plan) for name in names}
    quantities = [figure.quantity for figures in rows.values() for figure in figures]
    jobs = dict.fromkeys(job for it in quantities if isinstance(it, Quantity) for job in it.jobs)

    machine = table.machine()
    target.mkdir(exist_ok=True)
    # Not in /tmp, which is often memory: the traces are to be written to disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=target) as folder:
        samples = run_rounds(list(jobs), options.rounds, Workshop(binary, Path(folder)))
    print(f"{machine}; rounds: {options.rounds}\n{METHOD}\n\n{table.render(rows, samples)}")


def measure_readers(options: argparse.Namespace) -> None:
    millions = ["1"] if options.quick else ["20", "200"] if options.full else ["20"]
    print(flush=True)
    command = [str(BENCH / "readers.sh"), *millions]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    # A missed target is a result, not a failure.
    if done.returncode != 0 and "MISSED" not in done.stdout:
        raise BenchError("the benchmark of the readers failed")


def main() -> None:
    options = parse_options()
    if names := [name for name in options.rows if name in ROWS]:
        measure_overhead(names, options)
    if "readers" in options.rows:
        measure_readers(options)
    if options.quick:
        print("\nThese runs were too short for their figures to mean anything.")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
