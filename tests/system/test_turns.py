"""Blocked time and long turns of a server whose work comes through no socket, under each engine."""
import pytest
from harness import (MS, ORDINARY_USER, PARANOIA, analyze, build_c, json_lines, need_bpf, query, record,
                     stallscope)

pytestmark = [pytest.mark.root, pytest.mark.timed]

QUICK = [("bpf", "pipe", "compute"), ("perf", "queue", "peer"), ("user", "timer", "child")]
EVERY = [pytest.param(*case, marks=[] if case in QUICK else pytest.mark.full)
         for case in [(engine, feed, stall) for engine in ("bpf", "perf", "user")
                      for feed in ("pipe", "queue", "timer") for stall in ("compute", "peer", "child")]]


def run(engine, feed, stall, *flags):
    """Returns what the workload measured of its long turn."""
    if engine == "bpf":
        need_bpf()
    if engine == "user" and PARANOIA > 2:
        pytest.skip("an ordinary user may not record")
    output = record("--engine", "bpf" if engine == "bpf" else "perf", "--", build_c("turns.c", *flags),
                    feed, stall, **(ORDINARY_USER if engine == "user" else {}))
    return json_lines(output.stdout)[0]


@pytest.mark.parametrize("engine, feed, stall", EVERY)
def test_a_long_turn_is_a_spike_and_its_sleep_is_blocked(engine, feed, stall):
    turn = run(engine, feed, stall)
    length_ns = turn["end_ns"] - turn["start_ns"]
    report = analyze()
    spike = report["spikes"][0]
    assert spike["start_ns"] == pytest.approx(turn["start_ns"], abs=10 * MS)
    assert spike["end_ns"] == pytest.approx(turn["end_ns"], abs=10 * MS)
    assert {wait["idle"] for wait in report["waits"] if "take_job" in wait["stack"]
            and wait["on"] != "lock"} == {True}
    if stall == "compute":
        return
    blocked, = [wait for wait in report["waits"]
                if "long_job" in wait["stack"] and "nanosleep" not in wait["stack"] and wait["ns"] > 20 * MS]
    peer = f"127.0.0.1:{turn['port']}" if engine == "bpf" else "socket"
    assert (blocked["idle"], blocked["count"]) == (False, 1)
    assert blocked["on"] == (peer if stall == "peer" else "child")
    assert blocked["longest_ns"] == pytest.approx(length_ns, abs=10 * MS)
    assert blocked["longest_start_ns"] == pytest.approx(turn["start_ns"], abs=10 * MS)
    assert report["stalls"]["blocked"]["total_ns"] >= blocked["ns"]


def test_the_two_ends_of_a_connection_are_told_apart():
    turn = run("bpf", "timer", "peer")
    address = f"127.0.0.1:{turn['port']}"
    ends = query("""SELECT DISTINCT "on", resource, pid = tid FROM waits
                    WHERE syscall = 'recvfrom' AND state = 'asleep' ORDER BY 3""")
    assert ends == [("client", address, 0), (address, address, 1)]
    on = {(wait["on"], wait["idle"]) for wait in analyze()["waits"]}
    assert {("client", True), (address, False)} <= on
    text = stallscope("analyze", "out.db", "--only", "waits").stdout
    assert text.index("Blocked") < text.index(f"on {address}: 1 time, longest") < text.index("Idle")


@pytest.mark.full
def test_a_run_has_a_row_and_a_stripped_program_a_way_to_its_names():
    turn = run("bpf", "pipe", "compute", "-s")
    (start_ns, end_ns), = query("SELECT min(start_ns), max(end_ns) FROM turn "
                                "WHERE end_ns > ? AND start_ns < ? AND thread_id = 1",
                                turn["start_ns"], turn["end_ns"])
    assert start_ns <= turn["start_ns"] and turn["end_ns"] <= end_ns
    warning, = [warning for warning in analyze()["recording"]["warning_details"]
                if warning["code"] == "unnamed-code"]
    assert query("SELECT build_id FROM module WHERE path = ?", warning["figures"]["file"]) == [
        (warning["figures"]["build_id"],)]
    assert warning["figures"]["build_id"] in stallscope("analyze", "out.db", "--only", "hot").stdout


@pytest.mark.full
def test_the_view_of_waits_has_the_perf_engines_too():
    turn = run("perf", "timer", "child")
    (duration_ns, state), = query("SELECT duration_ns, state FROM waits WHERE pid = (SELECT pid FROM process "
                                  "WHERE parent_id IS NULL) ORDER BY 1 DESC LIMIT 1")
    assert state == "asleep" and duration_ns == pytest.approx(turn["end_ns"] - turn["start_ns"], abs=10 * MS)
