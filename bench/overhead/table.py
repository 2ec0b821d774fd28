"""Prints the figures."""

import os
import platform
import statistics
from collections.abc import Callable
from pathlib import Path

from .job import Job, Summary
from .plan import Figure

Samples = dict[Job, list[dict[str, float]]]

HEADER = ("row", "measure", "minimum", "median", "target", "")
VERDICTS = {
    (True, True): "met",
    (True, False): "missed at the median",
    (False, True): "missed at the minimum",
    (False, False): "missed",
}


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(": ")[2] for line in cpu_info if line.startswith("model name"))
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    return (
        f"{model}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}, "
        f"clock source {source.read_text().strip()}, load {os.getloadavg()[0]:.1f}"
    )


def summary(samples: Samples, reduce: Callable[[list[float]], float]) -> Summary:
    return lambda job, metric: reduce([sample[metric] for sample in samples[job]])


def cells(figure: Figure, samples: Samples) -> tuple[str, ...]:
    limit, unit = figure.at_most, figure.unit
    target = "" if limit is None else f"<= {round(limit, 3):g} {unit}"
    if figure.median_at_most is not None:
        target += f", median {figure.median_at_most:g} {unit}"
    if isinstance(figure.quantity, str):
        return (figure.label, "", "", target, figure.quantity)
    low, middle = (figure.quantity.value(summary(samples, it)) for it in (min, statistics.median))
    verdict = ""
    if limit is not None:
        verdict = VERDICTS[low <= limit, middle <= (figure.median_at_most or limit)]
    if unit == "x" and min(low, middle) < 0:
        verdict = "not resolved: the noise exceeds the cost"
    digits = 3 if unit == "x" else 2
    low_text, middle_text = (f"{value:,.{digits}f} {unit:3}" for value in (low, middle))
    return (figure.label, low_text, middle_text, target, verdict)


def render(rows: dict[str, list[Figure]], samples: Samples) -> str:
    lines: list[tuple[str, ...]] = [HEADER]
    for name, figures in rows.items():
        lines += [("" if n else name, *cells(it, samples)) for n, it in enumerate(figures)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>><<", widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)
