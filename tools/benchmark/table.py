"""Medians with their spread, and the Markdown table that holds them."""
import statistics
from dataclasses import astuple, dataclass
from typing import Iterable


@dataclass
class Figure:
    """The median of some measurements, with their quartiles."""
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, measurements: Iterable[float]) -> "Figure":
        values = list(measurements)
        if len(values) == 1:
            return cls(values[0], values[0], values[0])
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return cls(median, low, high)

    def text(self, form: str, unit: str = "") -> str:
        return f"{self.median:{form}}{unit} ({self.low:{form}} to {self.high:{form}})"


@dataclass
class Row:
    measure: str
    ours: str
    reference: str
    result: str
    target: str
    met: bool | None  # None where there is no target


def markdown(rows: list[Row]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [["Measure", "stallscope", "Reference", "Result", "Target", ""], ["---"] * 6]
    lines += [[*astuple(row)[:-1], verdicts[row.met]] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
