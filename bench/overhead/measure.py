"""Runs one job once. Times are nanoseconds."""

import mmap
import os
import tempfile
from pathlib import Path

from . import traces
from .job import BenchError, Job, Tracer
from .workshop import BENCH, Workshop, on_stack, output_of

REPORTS = ("loop ", "timed ", "daemon ")
WARM_BYTES = 768 << 20
# The GPU programs write far less, and run far more often.
WARM_BYTES_FOR_KERNELS = 96 << 20
# What its start takes, before the first call.
BYTES_OF_RCCL = 1536 << 20


def tracer_command(job: Job, binary: Path) -> list[str | Path]:
    on_gpu: list[str | Path] = [binary, "--virtual-gpu", "--virtual-kernel-time", job.kernel_time]
    untraced = [*on_gpu, "--no-trace", "--"]
    match job.tracer:
        case Tracer.ITSELF:
            return []
        case Tracer.UNTRACED:
            return untraced
        case Tracer.OURS:
            return [*on_gpu, "--ctf", "-d", "trace", *job.flags, "--"]
        case Tracer.LTTNG:
            return [BENCH / "peers/lttng-session.sh"]
        case Tracer.ROCPROFV3:
            options = ["--hip-runtime-trace", "--output-format", "csv", "-d", "trace"]
            return [*untraced, "rocprofv3", *options, "--"]
        case Tracer.ROCTRACER:
            return [*untraced, "rocprof", "--hip-trace", "-d", "trace", "-o", "trace/results.csv"]


def touch_free_memory(size: int) -> None:
    """A virtual machine returns idle free pages to its host, and then pays microseconds to get each
    back. That would fall on whichever tracer runs after a pause, so all start with warm pages."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE):
        pass


def run(job: Job, workshop: Workshop) -> dict[str, float]:
    pin = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))] if job.pinned else []
    command = [
        *on_stack(job.stack),
        *pin,
        workshop.program("timed", None),
        *tracer_command(job, workshop.binary),
        *workshop.command(job.program, job.stack),
        *map(str, job.arguments),
    ]
    with tempfile.TemporaryDirectory(dir=workshop.folder) as folder:
        trace = Path(folder, "trace")
        trace.mkdir()
        warm = WARM_BYTES_FOR_KERNELS if job.program.startswith("gpu") else WARM_BYTES
        touch_free_memory(warm + (BYTES_OF_RCCL if job.program == "rccl_calls" else 0))
        output = output_of(command, Path(folder))
        check_arrival(job, trace, workshop.binary)
        metrics = times(output) | traces.sizes(trace)
        if job.program == "clock":
            metrics["clock_error"] = traces.clock_error(trace, output)
        if any(flag.startswith("--stacks") for flag in job.flags):
            metrics["frames"] = traces.deepest_stack(trace)
        return metrics


def times(output: str) -> dict[str, float]:
    """A runtime's start is long and varies, so most figures count from the start of the loop."""
    lines = [line for line in output.splitlines() if line.startswith(REPORTS)]
    pairs = (word.split("=") for line in lines for word in line.split()[1:])
    printed = {key: int(value) for key, value in pairs}
    return {
        **printed,
        "wall": printed["end"] - printed["start"],
        "wall_from_loop": printed["end"] - printed["loop_start"] - printed.get("rest", 0),
        "cpu_from_loop": printed["cpu"] - printed["cpu_before"],
        "loop_load": printed["loop_cpu"] / max(1, printed["loop_wall"]),
    }


def check_arrival(job: Job, trace: Path, binary: Path) -> None:
    if not job.expected:
        return
    match job.tracer:
        case Tracer.OURS:
            found = traces.counts(trace, binary)
        case Tracer.LTTNG:
            found = {"events": traces.event_count(trace)}
        case _:
            # AMD's tools may write a call to several files.
            found = {name: min(traces.mentions(trace, name), count) for name, count in job.expected}
    for name, count in job.expected:
        if found.get(name, 0) != count:
            raise BenchError(f"{job}: the trace holds {found.get(name, 0)} of {count} {name}")
