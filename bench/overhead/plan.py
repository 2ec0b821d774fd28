"""What rows are made from and of."""

from dataclasses import dataclass

from .job import Quantity


@dataclass(frozen=True)
class Figure:
    label: str
    # Text says why there is no value.
    quantity: Quantity | str
    unit: str
    at_most: float | None = None
    # If the median has a looser target than the minimum.
    median_at_most: float | None = None


@dataclass(frozen=True)
class Plan:
    scale: float
    full: bool
    # Why ROCm 7.2 cannot be used, if so.
    no_rocm_72: str | None

    def size(self, usual: int, multiple_of: int = 1) -> int:
        return max(1, round(usual * self.scale / multiple_of)) * multiple_of

    @property
    def call_count(self) -> int:
        return self.size(6_000_000, multiple_of=2)
