"""Medians with their spread, and the Markdown table that holds them."""
import statistics
from dataclasses import astuple, dataclass, field
from typing import Iterable, Sequence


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


@dataclass
class LoadRow:
    load: str
    per_s: str
    lost: str
    estimate: str
    lost_to_others: str
    sleeps: str
    programs: str
    recorder: str
    attach: str
    p99: str = ""
    p99_with_others: str = ""
    missed: list[str] = field(default_factory=list)


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""


def markdown(rows: Sequence[Row | LoadRow]) -> str:
    """A table for each kind of row."""
    verdicts = {True: "met", False: "**missed**", None: ""}
    loads = table(["Load", "Jobs a second", "Throughput lost", "Our estimate", "perf, bpftrace",
                   "Sleeps with a stack", "In BPF", "Recorder's CPU, memory", "Attach, detach",
                   "p99 and its rise, ms", "perf, bpftrace", "Missed"],
                  [[*astuple(row)[:-1], ", ".join(f"**{target}**" for target in row.missed)]
                   for row in rows if isinstance(row, LoadRow)])
    others = table(["Measure", "stallscope", "Reference", "Result", "Target", ""],
                   [[*astuple(row)[:-1], verdicts[row.met]] for row in rows if isinstance(row, Row)])
    return "\n\n".join(filter(None, [loads, others]))
