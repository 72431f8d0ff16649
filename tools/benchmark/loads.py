"""Loads that go on while profilers come and go, and what they measured of any stretch of time."""
import bisect
import contextlib
import importlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from .runs import WORKLOADS, Command, Failure, Lab

SERVERS = {"redis": "Redis", "memcached": "memcached", "nginx": "nginx", "postgresql": "PostgreSQL",
           "go": "Go", "java": "Java", "node": "Node", "python": "Python"}
PEAK_CONNECTIONS = 32

Span = tuple[int, int]


@dataclass
class Load:
    """`pid` is what to attach to. The lists are filled when the load ends."""
    pid: int
    progress: list[tuple[int, int]] = field(default_factory=list)  # a time, and the jobs done
    latencies: list[tuple[int, int]] = field(default_factory=list)  # an end, and the time taken
    naps: bool = False  # the target slept for 20 ms before each entry of `progress`

    def per_s(self, span: Span) -> float:
        inside = within(self.progress, span)
        if len(inside) < 2:
            raise Failure("the load made no progress")
        return 1e9 * (inside[-1][1] - inside[0][1]) / (inside[-1][0] - inside[0][0])

    def p99_ms(self, span: Span) -> float:
        taken = sorted(latency for _, latency in within(self.latencies, span))
        if not taken:
            raise Failure("the server answered nothing")
        return taken[int(0.99 * len(taken))] / 1e6

    def nap_count(self, span: Span) -> int:
        return max(0, len(within(self.progress, span)) - 1) if self.naps else 0


def within(entries: list[tuple[int, int]], span: Span) -> list[tuple[int, int]]:
    return entries[bisect.bisect(entries, (span[0], 0)):bisect.bisect(entries, (span[1], 0))]


def test_module(name: str) -> Any:
    sys.path.append(str(WORKLOADS.parent / "system"))
    return importlib.import_module(name)


@contextlib.contextmanager
def server(lab: Lab, name: str) -> Iterator[Any]:
    """One of the system tests' servers."""
    servers = test_module("servers")
    silently = ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"]
    before = Path.cwd()
    os.chdir(lab.folder)
    try:
        with servers.running(name, silently) as running:
            yield running
    except servers.pytest.skip.Exception as missing:
        raise Failure(f"{missing}: run tools/check once, which installs the servers") from None
    finally:
        os.chdir(before)


@contextlib.contextmanager
def jobs(lab: Lab, arguments: Command, pid: int = 0, warm_up_s: float = 0.3) -> Iterator[Load]:
    """Runs bench_load or a Go program, which is itself the target unless `pid` is given."""
    is_go = str(arguments[0]).endswith(".go")
    command = ([test_module("toolchains").build_go(arguments[0], "current")] if is_go
               else [lab.build("bench_load"), *arguments])
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log) as process:
        load = Load(pid or process.pid, naps=not pid and not is_go)
        time.sleep(warm_up_s)
        yield load
        process.communicate()
        if process.returncode:
            raise Failure(f"the load {arguments[0]} ended with status {process.returncode}")
        log.seek(0)
        load.progress = [(int(time_ns), int(count)) for time_ns, count in map(bytes.split, log)]


@contextlib.contextmanager
def transactions(postgresql: Any) -> Iterator[Load]:
    load = Load(postgresql.pid)
    command = postgresql.client("pgbench", "-n", "-l", "-T", 3600, "-c", 8)
    with subprocess.Popen(command, cwd=postgresql.folder, stdout=subprocess.DEVNULL) as client:
        try:
            time.sleep(1)
            yield load
        finally:
            client.send_signal(signal.SIGALRM)  # as if its time were up
    epoch_ns = time.time_ns() - time.monotonic_ns()
    lines = (postgresql.folder / f"pgbench_log.{client.pid}").read_text().splitlines()
    ends_ns = sorted(int(end_s) * 10**9 + int(end_us) * 1000 - epoch_ns
                     for *_, end_s, end_us in map(str.split, lines))
    load.progress = [(end_ns, count) for count, end_ns in enumerate(ends_ns)]


def peak(lab: Lab, running: Any) -> contextlib.AbstractContextManager[Load]:
    """Each connection asks again as soon as it has its answer."""
    if hasattr(running, "client"):
        return transactions(running)
    return jobs(lab, ["client", str(running.port), str(PEAK_CONNECTIONS), *running.exchange],
                running.pid, 2 * running.warm_up_s)


@contextlib.contextmanager
def moderate(running: Any) -> Iterator[Load]:
    """Requests come at random, at the server's healthy rate."""
    load = Load(running.pid)
    running.warm_up_s = 0.3  # the peak has warmed it
    with running.load() as asked:
        yield load
    load.latencies = sorted((request["end_ns"], request["end_ns"] - request["due_ns"])
                            for request in asked.requests)
