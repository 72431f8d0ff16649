"""Pauses that the recording cuts: people attach because the program hangs now."""
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import (MS, analyze, build_c, need, record, recorded_ns, stallscope, variants,
                     wait_until)
from noted import notes
from probing import attach, read_until_ready, release, stop
from results import curve
from toolchains import build_ghc, build_go, dotnet_command, java_command

pytestmark = pytest.mark.root

OPTIONS = ["--pause", "collect", "--sync", "wait_for_threads"]
PYTHON_HANG = """
import gc, os, time
class Slow:
    def __del__(self):
        os.write(1, b"paused\\n")
        time.sleep(3600)
gc.disable()
print("ready", flush=True)
input()
cycle = Slow()
cycle.itself = cycle
del cycle
gc.collect()
"""


def start(spawn, *command, **options):
    target = spawn(*command, stdin=subprocess.PIPE, **options)
    read_until_ready(target)
    return target


def go_on(target, until):
    release(target)
    assert target.stdout.readline() == until + "\n"
    return time.monotonic_ns()


def let_record(ms):
    """Returns once that much more has been committed."""
    from_ns = recorded_ns()
    time.sleep(ms / 1000)
    wait_until(lambda: recorded_ns() >= from_ns + ms * MS, "the recording to grow")


def record_hang(spawn, target, when, *options):
    """Returns the span through which the target is known to have been both paused and recorded."""
    if when != "from the middle":
        go_on(target, "paused")
        time.sleep(0.05)
    recorder = attach(spawn, target, *options)
    start_ns = time.monotonic_ns()
    if when == "from the middle":
        let_record(100)
        start_ns = go_on(target, "paused") + 50 * MS
    let_record(400)
    end_ns = time.monotonic_ns()
    if when == "to the middle":
        go_on(target, "resumed")
        let_record(100)
    stop(recorder)
    return start_ns, end_ns


def assert_hang_is_found(span, when):
    report = analyze()
    pause = report["pauses"]["list"][0]
    assert pause["start_ns"] <= span[0] and pause["end_ns"] >= span[1] - 10 * MS
    assert (pause["began_before"], pause["goes_on"]) == (when != "from the middle",
                                                         when != "to the middle")
    stw = curve(report, "stw")
    assert stw["evidence"] == "lower-bound"
    assert {point["mmu"] for point in stw["points"] if point["window_ns"] <= 200 * MS} == {0}
    finding = report["findings"][0]
    assert finding["kind"] in ("pause", "straggler")
    assert finding["figures"]["goes_on"] == pause["goes_on"]
    return json.dumps([finding["stack"], finding["figures"]])


@pytest.mark.timed
@variants("mode, when, function", [
    ("asleep", "throughout", "flush_heap"), ("asleep", "to the middle", "flush_heap"),
    ("running", "from the middle", "mark_forever"), ("sync", "throughout", "query_database"),
    ("sync", "to the middle", "query_database"), ("sync", "from the middle", "query_database")])
def test_a_pause_with_an_end_outside_the_recording(spawn, mode, when, function):
    target = start(spawn, build_c("pause_hang.c"), mode)
    span = record_hang(spawn, target, when, *OPTIONS)
    assert function in assert_hang_is_found(span, when)
    stallscope("analyze", "out.db", "--fail-if", "pause>100ms", status=3)


@pytest.mark.full
def test_a_process_that_is_killed_in_a_pause(spawn):
    target = start(spawn, build_c("pause_hang.c"), "asleep")
    recorder = attach(spawn, target, *OPTIONS)
    start_ns = go_on(target, "paused")
    let_record(300)
    end_ns = time.monotonic_ns()
    target.kill()
    target.wait()
    assert recorder.wait() == 0
    assert "flush_heap" in assert_hang_is_found((start_ns, end_ns), "from the middle")


@pytest.mark.full
def test_a_hang_shows_while_it_is_being_recorded(spawn):
    target = start(spawn, build_c("pause_hang.c"), "asleep")
    attach(spawn, target, *OPTIONS)
    start_ns = go_on(target, "paused")
    let_record(300)
    pause, = analyze()["pauses"]["list"]
    assert pause["start_ns"] <= start_ns and pause["goes_on"]


@pytest.mark.full
@pytest.mark.parametrize("mode, when, options", [
    ("deep", "throughout", OPTIONS), ("deep", "from the middle", OPTIONS),
    ("tail", "throughout", ["--pause", "collect_later"]), ("tail", "to the middle", ["--pause", "collect_later"]),
    ("asleep", "throughout", [*OPTIONS, "--call-graph", "none"])])
def test_a_hang_that_stacks_do_not_show_is_not_ruled_out(spawn, mode, when, options):
    record_hang(spawn, start(spawn, build_c("pause_hang.c"), mode), when, *options)
    assert analyze()["pauses"]["evidence"] == "lower-bound"


@pytest.mark.full
def test_a_runtime_file_with_no_frames(spawn):
    Path("mine.runtime").write_text("[runtime]\nname = mine\n"
                                    "[pause a]\nbegin = collect\nend = return:collect\n")
    target = start(spawn, build_c("pause_hang.c"), "deep")
    span = record_hang(spawn, target, "from the middle", "--runtime", "mine.runtime")
    assert_hang_is_found(span, "from the middle")


def start_runtime(spawn, name):
    if name == "jvm":
        return start(spawn, *java_command("Hang.java", "-XX:+UseSerialGC", "-XX:-TieredCompilation",
                                          "-Xbatch", "-XX:+UnlockDiagnosticVMOptions",
                                          "-XX:GuaranteedSafepointInterval=0"))
    if name == "jvm library":
        library = build_c("hanging_library.c", "-shared", "-fPIC", "-Wl,-z,execstack")
        return start(spawn, *java_command("Hang.java", "-XX:-PrintWarnings"), library)
    if name == "ghc":
        return start(spawn, build_ghc("GhcHang.hs", "-threaded"), "+RTS", "-N2", "-I0")
    if name == "cpython":
        return start(spawn, need("/usr/bin/python3"), "-c", PYTHON_HANG)
    _, version, mode = name.split()
    return start(spawn, build_go("go_hang.go", version), mode,
                 env={**os.environ, "GOMAXPROCS": "2", "GODEBUG": "asyncpreemptoff=1"})


RUNTIMES = ["jvm", "ghc", "cpython", "go debian sync", "go current dump"]


@pytest.mark.full
@pytest.mark.parametrize("name, when", [
    *((name, "throughout") for name in RUNTIMES), ("go current sync", "from the middle"),
    *((name, "from the middle") for name in RUNTIMES),
    *((name, "throughout")
      for name in ["go current sync", "go debian dump", "go debian syscall", "go current syscall", "jvm library"])])
def test_a_runtime_that_hangs_in_a_pause(spawn, name, when):
    span = record_hang(spawn, start_runtime(spawn, name), when, "--no-ask")
    assert_hang_is_found(span, when)


@pytest.mark.timed
@variants("name", ["native", "jvm", "go current sync", "ghc", "cpython", "go debian sync"])
def test_a_program_that_never_pauses_has_none_exactly(spawn, name):
    if name == "native":
        recorder = attach(spawn, start(spawn, build_c("pause_hang.c"), "sync"), *OPTIONS)
    else:
        recorder = attach(spawn, start_runtime(spawn, name), "--no-ask")
    let_record(200)
    stop(recorder)
    pauses = analyze()["pauses"]
    assert (pauses["count"], pauses["evidence"]) == (0, "exact")
    assert not notes("probes.silent")


@pytest.mark.full
def test_dotnet_that_hangs_in_a_pause(spawn):
    target = start(spawn, *dotnet_command("Hang.cs"))
    assert_hang_is_found(record_hang(spawn, target, "from the middle"), "from the middle")
    # It answers no request while it is paused.
    record("-p", target.pid, "--duration", "300ms")
    assert analyze()["pauses"] is None
