"""What can be run, and arithmetic on what the runs will measure."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum


class BenchError(Exception):
    """A run that failed or lost events. Its figures would mean nothing."""


class Tracer(Enum):
    ITSELF = "none needed"
    UNTRACED = "untraced"
    OURS = "rocprof-rs"
    LTTNG = "LTTng-UST"
    ROCPROFV3 = "rocprofv3"
    ROCTRACER = "rocprof"


@dataclass(frozen=True)
class Job:
    """One command. Rows that need the same job share its runs."""

    program: str
    arguments: tuple[str | int, ...]
    tracer: Tracer
    flags: tuple[str, ...] = ()
    # How often the trace must hold each function or kernel.
    expected: tuple[tuple[str, int], ...] = ()
    kernel_time: str = "0ns"
    pinned: bool = False
    # None is the stack that the benchmark itself runs on.
    stack: str | None = None
    # For long jobs whose figures hardly vary.
    most_rounds: int | None = None
    # For short jobs that vary from process to process.
    runs_per_round: int = 1

    def untraced(self) -> Job:
        return replace(self, tracer=Tracer.UNTRACED, flags=(), expected=())

    def measured(self, metric: str) -> Quantity:
        return Quantity((self,), lambda summary: summary(self, metric))

    def added(self, metric: str) -> Quantity:
        return self.measured(metric) - self.untraced().measured(metric)

    def slowdown(self, metric: str) -> Quantity:
        return self.measured(metric) / self.untraced().measured(metric)

    def __str__(self) -> str:
        words = [self.program, *self.arguments, f"({self.tracer.value})", *self.flags]
        return " ".join(map(str, words))


# One metric of one job, reduced over its rounds: the minimum, or the median.
Summary = Callable[[Job, str], float]


@dataclass(frozen=True)
class Quantity:
    """A formula, with the jobs that must run before it has a value."""

    jobs: tuple[Job, ...]
    value: Callable[[Summary], float]

    def combine(self, other: Quantity | float, how: Callable[[float, float], float]) -> Quantity:
        right = other if isinstance(other, Quantity) else constant(other)
        return Quantity(self.jobs + right.jobs, lambda it: how(self.value(it), right.value(it)))

    def __add__(self, other: Quantity | float) -> Quantity:
        return self.combine(other, operator.add)

    def __sub__(self, other: Quantity | float) -> Quantity:
        return self.combine(other, operator.sub)

    def __mul__(self, other: Quantity | float) -> Quantity:
        return self.combine(other, operator.mul)

    def __truediv__(self, other: Quantity | float) -> Quantity:
        # Noise can make a small difference negative, and a ratio to that must not meet a target.
        return self.combine(other, lambda left, right: left / right if right > 0 else math.nan)


def constant(value: float) -> Quantity:
    return Quantity((), lambda _: value)
