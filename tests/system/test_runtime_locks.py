"""Waits for the locks of Go, Java and CPython, against each runtime's own account of them."""
import collections
import json
import re
import signal
from pathlib import Path

import pytest
from dumps import JAVAS, PYTHONS
from harness import ORDINARY_USER, S, WORKLOADS, analyze, json_lines, need, need_bpf, query, record, variants, wait_until
from probing import release_to_end
from recorded_stacks import attach, start_waiting
from toolchains import build_go, java_command, run

pytestmark = [pytest.mark.root, pytest.mark.speed]


def contend(spawn, *command):
    """What it printed, and the one convoy that is found."""
    need_bpf()
    target = start_waiting(spawn, *command)
    recorder = attach(spawn, target.pid)
    printed = release_to_end(target)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    convoy, = analyze()["convoys"]
    return printed, convoy


def assert_agrees(convoy, waiting_ns, holder):
    print(f"{convoy['wasted_ns'] / waiting_ns:.3f} of the runtime's own total")
    assert convoy["wasted_ns"] == pytest.approx(waiting_ns, rel=0.15)
    assert holder in next(name for name in convoy["holders"][0]["stack"] if re.search("settle|peek", name))


def go_profile(text, kind):
    """The nanoseconds of a profile's records of mutexes, by the workload's function."""
    part = text.split(f"--- {kind}:")[1].split("--- ")[0]
    totals, cycles_per_s = collections.Counter(), int(re.search(r"cycles/second=(\d+)", part)[1])
    for cycles, stack in re.findall(r"^(\d+) \d+ @.*\n((?:#.*\n)+)", part, re.M):
        if function := re.search(r"Mutex\)\.\w+\+.*\n#\s\w+\s(main\.\w+)", stack):
            totals[function[1]] += int(cycles) * S / cycles_per_s
    return totals


@variants("build", [["debian"], ["current"], ["current", "-ldflags=-s -w"], ["debian", "-buildmode=pie"]], ids=" ".join)
def test_go_agrees_with_its_mutex_profile(spawn, build):
    """That estimates all waiters from the first and the last, and before 1.22 counts one. The block profile times each."""
    printed, convoy = contend(spawn, build_go("go_locks.go", *build), "account")
    by_holder = go_profile(printed, "mutex")
    for totals in [go_profile(printed, "contention"), *[by_holder] * (build[0] == "current")]:
        assert_agrees(convoy, sum(totals.values()), by_holder.most_common(1)[0][0])


def test_go_that_turns_unreadable_has_its_locks_unexamined(spawn):
    target = start_waiting(spawn, build_go("go_locks.go"), "private", **ORDINARY_USER)
    recorder = attach(spawn, target.pid, **ORDINARY_USER)
    wait_until(lambda: query("SELECT 1 FROM coverage WHERE source = 'runtime-locks'"), "the first look")
    release_to_end(target)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert '"locks.runtime"' in json.dumps(analyze())


def test_a_hot_go_mutex_is_found_in_a_launched_program(spawn):
    """The probes that name its holder are soon shed, and its waiters are counted all the same."""
    record("--", build_go("go_hot_mutex.go"), stdin=spawn("sleep", 1.5).stdout)
    convoy, = analyze()["convoys"]
    assert (convoy["symbol"], convoy["holders"][0]["stack"][0]) == ("main.hot", "main.takeTurn")
    assert convoy["wasted_ns"] > 5 * (convoy["episodes"][0]["end_ns"] - convoy["episodes"][0]["start_ns"])
    assert convoy["episodes"][0]["end_ns"] - convoy["episodes"][0]["start_ns"] > S / 2


@variants("name", JAVAS)
def test_java_agrees_with_its_flight_recorder(spawn, name):
    Path("parks.jfc").write_text('<configuration version="2.0"><event name="jdk.ThreadPark"><setting name="enabled">'
                                 'true</setting><setting name="threshold">0 ms</setting></event></configuration>')
    _, convoy = contend(spawn, *java_command("Ledger.java", "-XX:StartFlightRecording=settings=parks.jfc,filename=parks.jfr",
                                             version=JAVAS[name].version))
    jfr = Path(java_command("Ledger.java", version=JAVAS[name].version)[0]).resolve().with_name("jfr")
    parks = [event["values"] for event in json.loads(run(jfr, "print", "--json", "parks.jfr"))["recording"]["events"]]
    assert_agrees(convoy, sum(float(park["duration"][2:-1]) * S for park in parks
                              if "ReentrantLock" in str(park.get("parkedClass"))), "Ledger.settle")


@variants("name", [name for name in PYTHONS if name != "python-nogil"])
def test_the_gil_agrees_with_the_threads_own_clocks(spawn, name):
    printed, convoy = contend(spawn, need(PYTHONS[name].program), WORKLOADS / "python_gil.py")
    assert convoy["symbol"] == "GIL"
    assert_agrees(convoy, json_lines(printed)[0]["asleep_ns"], "settle")
