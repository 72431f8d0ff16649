"""What recording with the defaults costs servers and hard loads, beside perf and bpftrace."""
import argparse
import subprocess
import sys
import time
from functools import partial
from typing import Callable

from . import attachments, loads
from .attachments import Visit, ask, interleave, long_sleeps
from .loads import SERVERS, Load
from .runs import Command, Failure, Lab, measure
from .scale import repeat
from .table import Figure, LoadRow, Row

MB = 10**6
HOUR_S = 3600
HARD_LOADS: dict[str, tuple[str, Command]] = {
    "switches": ("50,000 switches a second", ["switches", "50000"]),
    "threads": ("a thread for each job", ["threads"]),
    "forks": ("fork and exec", ["forks"]),
    "go-mutex": ("a Go mutex, contended in each job", ["go_hot_mutex.go"])}
REFERENCES = {"perf": attachments.perf, "bpftrace": attachments.bpftrace}
SETTLE_S = 2.8  # for names to be read, and the budget to choose its plan
LEAST_REQUESTS = 500  # in a window whose p99 is taken

Visits = dict[str, list[Visit]]


def visit(lab: Lab, options: argparse.Namespace, pid: int, seconds: float, settle_s: float,
          references: int) -> Visits:
    ways: list[tuple[str, Callable[[], Visit]]] = []
    for turn in range(options.rounds):
        ways.append(("ours", partial(attachments.ours, lab, pid, settle_s, seconds)))
        if turn < references:
            ways += [(name, partial(way, lab, pid, seconds / 2)) for name, way in REFERENCES.items()]
    return interleave(ways, seconds / 2)


def lost_percent(load: Load, visits: list[Visit]) -> Figure:
    return Figure.of(100 * (1 - load.per_s(each.span) / each.bare_mean(load.per_s))
                     for each in visits)


def rise_ms(load: Load, visits: list[Visit]) -> Figure:
    return Figure.of(load.p99_ms(each.span) - each.bare_mean(load.p99_ms) for each in visits)


def beside(visits: Visits, figure: Callable[[list[Visit]], Figure], form: str, unit: str) -> str:
    return ", ".join(f"{figure(visits[name]).median:{form}}{unit}"
                     for name in REFERENCES if name in visits)


def peak_row(name: str, load: Load, visits: Visits, limit: float) -> LoadRow:
    ours = visits["ours"]
    lost = lost_percent(load, ours)
    estimate = Figure.of(100 * each.cost_share for each in ours).median
    cpu = Figure.of(100 * each.cpu_share for each in ours).median
    memory = max(each.memory_bytes for each in ours) / MB
    seen, sleeps = map(sum, zip(*(long_sleeps(each, load) for each in ours)))
    met = {"throughput": lost.median <= limit,
           "estimate": abs(estimate - lost.median) <= 2 or estimate / 2 <= lost.median <= 2 * estimate,
           "stacks": seen >= 0.99 * sleeps, "CPU": cpu <= 3, "memory": memory <= 100}
    return LoadRow(
        load=name, per_s=f"{Figure.of(each.bare_mean(load.per_s) for each in ours).median:,.0f}",
        lost=lost.text(".1f", "%"), estimate=f"{estimate:.1f}%",
        lost_to_others=beside(visits, partial(lost_percent, load), ".0f", "%"),
        sleeps=f"{seen:,} of {sleeps:,}", recorder=f"{cpu:.1f}%, {memory:.0f} MB",
        programs=f"{Figure.of(each.programs_share for each in ours).median:.1%}",
        attach=f"{Figure.of(each.attach_s for each in ours).median:.1f} s, "
               f"{Figure.of(each.detach_s for each in ours).median:.1f} s",
        missed=[target for target, holds in met.items() if not holds])


def add_tail(row: LoadRow, load: Load, visits: Visits) -> None:
    bare = Figure.of(each.bare_mean(load.p99_ms) for each in visits["ours"]).median
    rise = rise_ms(load, visits["ours"])
    row.p99 = f"{bare:.2f} {rise.text('+.2f')}"
    row.p99_with_others = beside(visits, partial(rise_ms, load), "+.2f", "")
    if rise.median > max(0.1, 0.2 * bare):
        row.missed.append("p99")


def server_rows(name: str, lab: Lab, options: argparse.Namespace) -> list[Row | LoadRow]:
    print(f"{name}: at its peak, then at a moderate load", file=sys.stderr)
    with loads.server(lab, name) as server:
        with loads.peak(lab, server) as load:
            visits = visit(lab, options, load.pid, options.window, SETTLE_S, options.references)
        row = peak_row(SERVERS[name], load, visits, 5)
        with loads.moderate(server) as load:
            seconds = options.window * max(1, LEAST_REQUESTS / server.rate)
            visits = visit(lab, options, load.pid, seconds, SETTLE_S - 1, options.references)
        add_tail(row, load, visits)
    return [row]


def hard_rows(name: str, lab: Lab, options: argparse.Namespace) -> list[Row | LoadRow]:
    title, arguments = HARD_LOADS[name]
    print(title, file=sys.stderr)
    with loads.jobs(lab, arguments) as load:
        visits = visit(lab, options, load.pid, options.window, SETTLE_S, options.references)
    return [peak_row(title, load, visits, 6)]


def bystander_rows(lab: Lab, options: argparse.Namespace) -> list[Row | LoadRow]:
    print("a busy server beside an idle target", file=sys.stderr)
    with (loads.server(lab, "memcached") as target, loads.server(lab, "redis") as other,
          loads.peak(lab, other) as load):
        visits = visit(lab, options, target.pid, options.window, 2 * SETTLE_S, options.references)
    return [peak_row("Redis, beside an idle target", load, visits, 2)]


def attach_rows(lab: Lab, options: argparse.Namespace) -> list[Row | LoadRow]:
    print(f"attaching to {options.threads:,} threads", file=sys.stderr)
    file, seconds = lab.folder / "crowd.db", []
    with subprocess.Popen([lab.build("crowd"), str(options.threads)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as crowd:
        if not crowd.stdout or not crowd.stdout.readline():
            raise Failure(f"cannot start {options.threads:,} threads")
        for _ in range(options.repeats):
            file.unlink(missing_ok=True)
            start_s = time.monotonic()
            with attachments.started(["prlimit", "--nofile=1024", lab.stallscope, "record", "-o", file,
                                      "-p", str(crowd.pid), *lab.options], lambda _: file.exists()):
                seconds.append(time.monotonic() - start_s)
            if ask(file, "SELECT count(*) FROM thread")[0] < options.threads:
                raise Failure("the recording's first commit lacks threads")
    took = Figure.of(seconds)
    return [Row(f"Attaching to {options.threads:,} threads, under `ulimit -n 1024`",
                took.text(".2f", " s"), "", "", "at most 2 s", took.median <= 2)]


def hour_rows(lab: Lab, options: argparse.Namespace) -> list[Row | LoadRow]:
    """The growth over the later half is carried on to an hour. The analysis is of a file in which
    that half is repeated."""
    print(f"PostgreSQL at its peak for {options.long:g} s", file=sys.stderr)
    with loads.server(lab, "postgresql") as server, loads.peak(lab, server):
        late = attachments.ours(lab, server.pid, options.long / 2, options.long / 2)
    assert late.file
    megabytes = (late.file.stat().st_size + late.bytes_per_s * (HOUR_S - options.long)) / MB
    repeat(late.file, late.span[0], HOUR_S * 10**9)
    analysis = measure([lab.stallscope, "analyze", late.file])
    cpu_s, peak = analysis.cpu_s, analysis.peak_bytes / MB
    return [Row(f"An hour of PostgreSQL at its peak, extrapolated from {options.long:g} s",
                f"{megabytes:.0f} MB", "", "", "at most 200 MB", megabytes <= 200),
            Row("`analyze` on that", f"{cpu_s:.1f} s, {peak:.0f} MB", "", "", "10 s and 1 GB",
                cpu_s <= 10 and peak <= 1000),
            Row("The recorder by then", f"{late.cpu_share:.1%}, {late.memory_bytes / MB:.0f} MB", "",
                "", "3% and 100 MB", late.cpu_share <= 0.03 and late.memory_bytes <= 100 * MB)]


COMPARED = [*SERVERS, *HARD_LOADS, "bystander"]
GROUPS: dict[str, Callable[[Lab, argparse.Namespace], list[Row | LoadRow]]] = {
    **{name: partial(server_rows, name) for name in SERVERS},
    **{name: partial(hard_rows, name) for name in HARD_LOADS},
    "bystander": bystander_rows, "attach": attach_rows, "hour": hour_rows}
