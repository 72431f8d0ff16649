"""Attaches a profiler to a running load for a moment, between two stretches without one."""
import contextlib
import ctypes
import os
import re
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from .loads import Load, Span
from .runs import Command, Failure, Lab, read_back, rings_outside_rss

LONG_SLEEP_NS = 10_000_000

# Off-CPU time by stack, as offcputime takes it, but for a set of processes and with no kprobe.
OFF_CPU = """
tracepoint:sched:sched_switch {
    if (%s) { @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack; }
    $next = args->next_pid;
    if (@since[$next]) {
        @asleep[@kernel[$next], @user[$next]] = sum(nsecs - @since[$next]);
        delete(@since[$next]);
    }
}
interval:ms:50 /!@told/ { @told = 1; printf("ready\\n"); }
"""


@dataclass
class Visit:
    """A stretch with a profiler in its steady state. The rest is known only of stallscope."""
    span: Span
    bare: tuple[Span, ...] = ()  # before it and after it
    file: Path | None = None
    cpu_share: float = 0
    programs_share: float = 0  # of a core, in its BPF programs
    memory_bytes: int = 0
    cost_share: float = 0
    bytes_per_s: float = 0
    attach_s: float = 0  # until its first commit
    detach_s: float = 0

    def bare_mean(self, measure: Callable[[Span], float]) -> float:
        return sum(map(measure, self.bare)) / len(self.bare)


def wait(seconds: float) -> Span:
    start_ns = time.monotonic_ns()
    time.sleep(seconds)
    return start_ns, time.monotonic_ns()


def family(pid: int) -> list[int]:
    """It and those children that its first thread made, and theirs."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family(int(child)))]


@contextlib.contextmanager
def started(command: Command, is_ready: Callable[[bytes], bool],
            pass_fds: tuple[int, ...] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    """In a session of its own, as an operator's would be. `is_ready` is shown its output."""
    with tempfile.TemporaryFile() as output, subprocess.Popen(
            command, stdout=output, stderr=output, pass_fds=pass_fds,
            start_new_session=True) as process:
        try:
            while not is_ready(os.pread(output.fileno(), 4096, 0)):
                if process.poll() is not None:
                    raise Failure(f"{' '.join(map(str, command))} ended:\n{read_back(output)}")
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def cpu_ns(pid: int) -> int:
    return time.clock_gettime_ns(~pid << 3 | 2)  # as clock_getcpuclockid spells it


def descriptors(pid: int) -> str:
    """What the kernel says of each."""
    texts = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            texts.append(path.read_text())
    return "\n".join(texts)


def memory_bytes(pid: int) -> int:
    """Its resident size, and the rings and BPF maps that the kernel leaves out of that."""
    maps = {identity: int(size) for size, identity in
            re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", descriptors(pid))}
    resident_kb, = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(resident_kb) + sum(maps.values()) + rings_outside_rss(pid)


def programs_share(pid: int) -> float:
    """The kernel times BPF programs while a descriptor asks it to, which slows them a little."""
    timing = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if timing < 0:
        raise Failure(f"the kernel does not time BPF programs: {os.strerror(-timing)}")
    start_ns, end_ns = wait(0.2)
    os.close(timing)
    programs = dict(re.findall(r"prog_id:\s+(\d+)\nrun_time_ns:\s+(\d+)", descriptors(pid)))
    return sum(map(int, programs.values())) / (end_ns - start_ns)


def ask(file: Path, query: str, *parameters: int) -> tuple[int, ...]:
    with contextlib.closing(sqlite3.connect(file)) as db:
        return tuple(db.execute(query, parameters).fetchone())


def ours(lab: Lab, pid: int, settle_s: float, seconds: float) -> Visit:
    file = lab.folder / f"{time.monotonic_ns()}.db"
    accounts = "SELECT cost_ns, cost_base_ns FROM recording"
    start_s = time.monotonic()
    with started([lab.stallscope, "record", "-o", file, "-p", str(pid), *lab.options],
                 lambda _: file.exists()) as recorder:
        attach_s = time.monotonic() - start_s
        time.sleep(settle_s)
        before, bytes_before = ask(file, accounts), file.stat().st_size
        cpu_before_ns = cpu_ns(recorder.pid)
        visit = Visit(wait(seconds), file=file, attach_s=attach_s)
        length_ns = visit.span[1] - visit.span[0]
        visit.cpu_share = (cpu_ns(recorder.pid) - cpu_before_ns) / length_ns
        visit.bytes_per_s = 1e9 * (file.stat().st_size - bytes_before) / length_ns
        visit.memory_bytes = memory_bytes(recorder.pid)
        after = ask(file, accounts)
        visit.cost_share = (after[0] - before[0]) / max(1, after[1] - before[1])
        visit.programs_share = programs_share(recorder.pid)
        stop_s = time.monotonic()
        recorder.terminate()
        if recorder.wait():
            raise Failure(f"record ended with status {recorder.returncode}")
        visit.detach_s = time.monotonic() - stop_s
    return visit


def perf(_: Lab, pid: int, seconds: float) -> Visit:
    """Clock samples, switches with their stacks, and wake-ups. It is spared the disk."""
    orders, answers = os.pipe(), os.pipe()
    os.write(orders[1], b"ping\n")
    os.set_blocking(answers[0], False)

    def has_answered(_: bytes) -> bool:
        with contextlib.suppress(BlockingIOError):
            return bool(os.read(answers[0], 16))
        return False

    try:
        with started(["unshare", "--mount",  # or it would leave tracefs mounted
                      "perf", "record", "-o", "/dev/null", "--no-buildid", "--no-bpf-event",
                      "--control", f"fd:{orders[0]},{answers[1]}", "-e", "cpu-clock/freq=999/",
                      "-e", "context-switches/period=1/", "--switch-events",
                      "-e", "sched:sched_wakeup/call-graph=no/", "--call-graph", "dwarf",
                      "-p", ",".join(map(str, family(pid)))], has_answered, (orders[0], answers[1])):
            return Visit(wait(seconds))
    finally:
        for descriptor in orders + answers:
            os.close(descriptor)


def bpftrace(_: Lab, pid: int, seconds: float) -> Visit:
    is_target = " || ".join(f"pid == {each}" for each in family(pid))
    with started(["unshare", "--mount", "sh", "-c",
                  'mount -t tracefs none /sys/kernel/tracing; exec bpftrace -B none -e "$0"',
                  OFF_CPU % is_target], lambda output: b"ready\n" in output):
        return Visit(wait(seconds))


def interleave(ways: list[tuple[str, Callable[[], Visit]]], bare_s: float) -> dict[str, list[Visit]]:
    """Makes each visit in turn, with a bare stretch before and after it."""
    visits: dict[str, list[Visit]] = {}
    before = wait(bare_s)
    for name, way in ways:
        visit = way()
        time.sleep(0.1)  # the kernel frees events and programs
        visit.bare = (before, before := wait(bare_s))
        visits.setdefault(name, []).append(visit)
    return visits


def long_sleeps(visit: Visit, load: Load) -> tuple[int, int]:
    """How many sleeps over 10 ms have a stack, and how many there were: by the recording's rows,
    or by the target's own count if that is more."""
    assert visit.file
    seen, rows = ask(visit.file, """
        SELECT total(has_stack), count(*) FROM (
            SELECT max(stack_id IS NOT NULL) AS has_stack FROM long_wait
            WHERE state != 'runnable' AND ended_by != 'nothing' AND end_ns - start_ns > ?
                AND start_ns >= ? AND end_ns < ? GROUP BY thread_id, start_ns)""",
                     LONG_SLEEP_NS, visit.span[0] - 2 * LONG_SLEEP_NS, visit.span[1])
    return int(seen), max(rows, load.nap_count(visit.span))
