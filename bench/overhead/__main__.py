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
from .plan import Plan
from .rows import ROWS
from .workshop import BENCH, PROJECT, Workshop, on_stack

QUICK_SCALE = 0.02
# The last has a program and a table of its own.
ROW_NAMES = [*ROWS, "readers"]
METHOD = """\
Costs of calls are CPU time of all threads and processes. Costs of launches are CPU time of the
launching thread, at the 10th percentile of a process's bursts. Each figure is computed once from
the minima and once from the medians of its runs. Kernels and copies run on the virtual GPU."""


def rows_named(word: str) -> list[str]:
    """`graph-7.2` is also chosen by `graph` and by `7.2`."""
    return [name for name in ROW_NAMES if word in (name, *name.split("-"))]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Measures what tracing costs.", epilog=METHOD
    )
    names = ", ".join(ROW_NAMES)
    rows_help = f"{names}; or half of a name, such as graph or 7.2 (default: all)"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=rows_help)
    parser.add_argument("--quick", action="store_true", help="tiny runs, to see that all works")
    parser.add_argument("--full", action="store_true", help="add the 10-minute and 12 GB runs")
    parser.add_argument("--rounds", type=int, help="default: 5, or 1 with --quick")
    parser.add_argument("--binary", type=Path, help="trace with this one, not with a release build")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if not rows_named(name)]:
        parser.error(f"no row is named {unknown[0]}; choose from {names}")
    if options.rounds is None:
        options.rounds = 1 if options.quick else 5
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = dict.fromkeys(name for word in options.rows for name in rows_named(word))
    options.rows = list(chosen) or ROW_NAMES
    return options


def release_build(target: Path) -> Path:
    if subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT).returncode != 0:
        raise BenchError("the build failed")
    return target / "release/rocprof-rs"


def why_no_rocm_72() -> str | None:
    works = subprocess.run([*on_stack("7.2"), "true"]).returncode == 0
    return None if works else "NOT MEASURED: cannot install ROCm 7.2"


def run_rounds(jobs: list[Job], rounds: int, workshop: Workshop) -> table.Samples:
    """A round has as many passes as its jobs ask for. Every other pass runs backwards, so that a
    drift of the machine favours no job."""
    for job in jobs:
        workshop.program(job.program, job.stack)
    samples: table.Samples = defaultdict(list)
    passes = max((job.runs_per_round for job in jobs), default=1)
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        due = [job for job in jobs if job.most_rounds is None or index < job.most_rounds]
        for turn in range(passes):
            for job in reversed(due) if (index + turn) % 2 else due:
                if turn < job.runs_per_round:
                    samples[job].append(measure.run(job, workshop))
    return samples


def measure_overhead(names: list[str], options: argparse.Namespace) -> None:
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))
    binary = options.binary.resolve() if options.binary else release_build(target)
    needs_72 = {"process", "idle", *rows_named("7.2")} & {*names}
    no_rocm_72 = why_no_rocm_72() if needs_72 else None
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
