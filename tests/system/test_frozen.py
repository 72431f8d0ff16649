"""Processes that are held still from outside: by a signal, a debugger, or a cgroup's freezer."""
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (MS, ONE_CPU, ORDINARY_USER, analyze, build_c, query, record, recorded_ns,
                     start_recording, variants, wait_until)
from results import examined, kinds_found, mmu, unexamined


def threads_of(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def states(pid):
    return {path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")}


@contextlib.contextmanager
def by_signal(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: states(pid) == {"T"}, "it to stop")
    yield
    os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def by_debugger(pid, tids=None):
    command = [build_c("tracer.c"), *map(str, tids or threads_of(pid))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tracer:
        if not tracer.stdout.readline():
            pytest.skip("this machine does not let one process trace another")
        yield


@contextlib.contextmanager
def by_freezer(pid, kind, control, frozen, thawed):
    """Freezes the cgroup above the process's own."""
    roots = [Path(point) for _, point, its_kind, options, *_ in
             map(str.split, Path("/proc/self/mounts").read_text().splitlines())
             if its_kind == kind and (kind == "cgroup2" or "freezer" in options.split(","))]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip(f"no {kind} with a freezer can be made here")
    outer = roots[0] / f"stallscope-test-{os.getpid()}"
    (outer / "inner").mkdir(parents=True)
    try:
        (outer / "inner" / "cgroup.procs").write_text(str(pid))
        time.sleep(0.3)
        (outer / control).write_text(frozen)
        wait_until(lambda: "R" not in states(pid), "it to freeze")
        yield
    finally:
        (outer / control).write_text(thawed)
        (roots[0] / "cgroup.procs").write_text(str(pid))
        (outer / "inner").rmdir()
        outer.rmdir()


def by_v1(pid):
    return by_freezer(pid, "cgroup", "freezer.state", "FROZEN", "THAWED")


def by_v2(pid):
    return by_freezer(pid, "cgroup2", "cgroup.freeze", "1", "0")


WAYS = [pytest.param(by_signal, id="signal"), pytest.param(by_v2, id="v2", marks=pytest.mark.root),
        pytest.param(by_debugger, id="debugger"), pytest.param(by_v1, id="v1", marks=pytest.mark.root)]


def start_target(spawn, *arguments, threads, prefix=(), **options):
    target = spawn(*prefix, build_c("off_cpu.c"), *arguments, **options)
    wait_until(lambda: len(threads_of(target.pid)) == threads, "its threads")
    return target


def let_pass(duration_ns):
    until_ns = recorded_ns() + duration_ns
    wait_until(lambda: recorded_ns() >= until_ns, "time to be recorded")


def record_a_freeze(recorder, freeze):
    """Returns the least and the most that it can have lasted."""
    let_pass(100 * MS)
    before_ns = time.monotonic_ns()
    with freeze:
        began_ns = time.monotonic_ns()
        time.sleep(0.6)
        ended_ns = time.monotonic_ns()
    after_ns = time.monotonic_ns()
    wait_until(lambda: query("SELECT end_ns > ? FROM recording", after_ns + 100 * MS)[0][0], "the thaw")
    recorder.terminate()
    recorder.wait()
    return ended_ns - began_ns, after_ns - before_ns


def frozen_finding(result):
    found, = (finding for finding in result["findings"] if finding["kind"] == "frozen")
    return found


@pytest.mark.timed
@variants("freeze", WAYS)
@pytest.mark.parametrize("user", [pytest.param(ORDINARY_USER, id="ordinary"),
                                  pytest.param({}, id="root", marks=pytest.mark.root)])
def test_a_freeze_is_found_and_timed(spawn, freeze, user):
    target = start_target(spawn, "serve", 2, 10**5, threads=3, **ORDINARY_USER)
    recorder = start_recording(spawn, "-p", target.pid, **user)
    least_ns, most_ns = record_a_freeze(recorder, freeze(target.pid))
    result = analyze()
    finding = frozen_finding(result)
    assert finding["figures"]["frozen_threads"] == finding["figures"]["threads"] == 3
    assert least_ns - 50 * MS < finding["cost_ns"] < most_ns + 50 * MS
    assert result["stalls"]["frozen"]["total_ns"] == pytest.approx(3 * finding["cost_ns"], rel=0.2)
    assert mmu(result, "effective", 500 * MS) == 0


@pytest.mark.timed
@variants("freeze", WAYS)
def test_a_process_that_is_frozen_throughout_scores_nothing(spawn, freeze):
    target = start_target(spawn, "serve", 2, 10**5, threads=3)
    with freeze(target.pid):
        record("-p", target.pid, "--duration", "500ms")
    result = analyze()
    length_ns = result["recording"]["end_ns"] - result["recording"]["start_ns"]
    assert kinds_found(result) == ["frozen"]
    assert frozen_finding(result)["cost_ns"] > 0.8 * length_ns
    assert mmu(result, "effective", 200 * MS) == 0
    assert sum(wait["ns"] for wait in result["waits"]) < 0.2 * length_ns


@pytest.mark.full
def test_one_thread_that_a_debugger_holds_is_found(spawn):
    target = start_target(spawn, "serve", 3, 10**5, threads=4)
    recorder = start_recording(spawn, "-p", target.pid)
    least_ns, most_ns = record_a_freeze(recorder, by_debugger(target.pid, threads_of(target.pid)[2:3]))
    result = analyze()
    figures = frozen_finding(result)["figures"]
    assert (figures["frozen_threads"], figures["threads"]) == (1, 4)
    assert least_ns - 50 * MS < result["stalls"]["frozen"]["total_ns"] < most_ns + 50 * MS


@pytest.mark.full
@pytest.mark.speed
def test_a_freeze_is_found_when_switches_are_shed(spawn):
    target = start_target(spawn, "chatter", 10**6, 60, threads=3, prefix=ONE_CPU)
    recorder = start_recording(spawn, "--engine", "perf", "-p", target.pid, "--budget", "0.2%")
    wait_until(lambda: query("SELECT 1 FROM coverage WHERE source = 'switches' AND end_ns"), "shedding")
    least_ns, most_ns = record_a_freeze(recorder, by_signal(target.pid))
    assert least_ns - 100 * MS < frozen_finding(analyze())["cost_ns"] < most_ns + 50 * MS


@pytest.mark.full
def test_a_freeze_that_holds_the_recorder_too_is_not_cleared(spawn):
    target = start_target(spawn, "burn", 60_000, threads=1)
    recorder = start_recording(spawn, "-p", target.pid)

    @contextlib.contextmanager
    def both():
        with by_signal(recorder.pid), by_signal(target.pid):
            yield

    record_a_freeze(recorder, both())
    result = analyze()
    assert "freezes.gap" in unexamined(result)


def test_sleeps_are_not_freezes():
    record("--", build_c("off_cpu.c"), "nap", 50_000, 1000, 6)
    result = analyze()
    assert "freezes" in examined(result)
    assert result["stalls"]["frozen"]["total_ns"] == 0 and "frozen" not in kinds_found(result)
