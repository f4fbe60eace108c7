"""What an experiment found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None  # half the 95% interval; None after a single trial
    n: int

    def __str__(self) -> str:
        return f"{self.mean:.1f}" if self.margin is None else f"{self.mean:.1f} ± {self.margin:.1f}"


def estimate(trials: Iterable[float]) -> Estimate:
    """The mean of independent trials, with Student's 95% interval."""
    values = np.array(list(trials), float)
    n = len(values)
    margin = float(stats.t.ppf(0.975, n - 1) * stats.sem(values)) if n > 1 else None
    return Estimate(float(values.mean()), margin, n)


def proportion(percent: float, n: int) -> Estimate:
    """A percentage of `n` test images, with the 95% interval that their number alone allows."""
    return Estimate(percent, float(1.96 * np.sqrt(percent * (100 - percent) / n)), n)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]  # of text, numbers and estimates


@dataclass(frozen=True)
class Curves:
    """Lines over a common axis: one panel of a plot, and a table with a row per line."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    lines: dict[str, list[Estimate]]
    log_x: bool = False

    def table(self) -> Table:
        rows = [[name, *points] for name, points in self.lines.items()]
        return Table(f"{self.title}: {self.y_label}", [self.x_label, *map(str, self.x)], rows)


@dataclass(frozen=True)
class Result:
    data: str
    backbone: str
    scale: str
    tables: Sequence[Table] = ()
    plots: dict[str, list[Curves]] = field(default_factory=dict)  # file stem → panels; tabulated too
    differences: Sequence[str] = ()  # from the paper's protocol
    assumptions: Sequence[str] = ()  # settings that the paper omits
    values: dict[str, Any] = field(default_factory=dict)  # further figures, for results.json only
