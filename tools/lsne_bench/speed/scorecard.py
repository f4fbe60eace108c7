"""Measured figures beside their targets."""

from dataclasses import dataclass, field

from lsne_bench.result import Table


@dataclass
class Scorecard:
    rows: list[list[str]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)

    def faster(self, measure: str, ours: float, rival: float, times: float, unit: str = "ms") -> None:
        """The product should be at least `times` as fast as the rival."""
        self.add(measure, f"{_figure(ours)} against {_figure(rival)} {unit}", rival / ours, "≥", times, "×")

    def within(self, measure: str, value: float, yardstick: float, times: float, unit: str = "ms") -> None:
        """The value should be at most `times` the yardstick."""
        basis = f"{_figure(value)} against {_figure(yardstick)} {unit}"
        self.add(measure, basis, value / yardstick, "≤", times, "×")

    def add(self, measure: str, basis: str, value: float, sign: str, target: float, unit: str) -> None:
        met = value >= target if sign == "≥" else value <= target
        self.values[measure] = value
        self.rows.append(
            [measure, basis, _figure(value) + unit, f"{sign} {target:g}{unit}", "yes" if met else "no"]
        )

    def all_tables(self) -> list[Table]:
        return [Table("Targets", ["Measure", "From", "Result", "Target", "Met"], self.rows), *self.tables]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
