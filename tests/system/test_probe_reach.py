"""Which threads and processes a uprobe reaches, and whether the coverage says so."""
import os

import pytest
from harness import analyze, build_c, need_bpf, record, variants
from probing import (assert_counted_where_covered, assert_matches, attach, own_calls, pause_rows,
                     probed_code, run_workload, start_waiting, stop)

pytestmark = pytest.mark.root

PAUSES = 40


def kin(*flags):
    return build_c("pause_kin.c", *flags)


@pytest.mark.timed
@variants("how, shape, at_least", [
    ("attached", "leaderless", PAUSES + 10), ("attached", "forks", PAUSES),
    ("launched", "leaderless", PAUSES + 10), ("attached", "worker", 10), ("launched", "worker", PAUSES),
    ("launched", "churn", PAUSES - 1), ("attached", "churn", PAUSES - 1)])
def test_no_pause_is_missing_from_what_is_covered(spawn, how, shape, at_least):
    assert_counted_where_covered(run_workload(spawn, how, [kin(), shape], "--pause", "collect"), at_least)


@pytest.mark.timed
def test_child_keeps_its_probes_when_its_own_children_exit(spawn):
    """The kernel may have swapped its inherited event for theirs."""
    need_bpf()
    output = run_workload(spawn, "launched", [kin(), "nested"], "--engine", "bpf", "--pause", "collect")
    assert_counted_where_covered(output, 10)


@pytest.mark.timed
def test_functions_at_one_offset_in_their_pages_are_told_apart():
    result = record("--pause", "collect*", "--", kin(), "twins", status=7)
    assert_matches(pause_rows(), own_calls(result.stdout))
    pauses = sorted(analyze()["pauses"]["list"], key=lambda pause: pause["start_ns"])
    assert [pause["stack"][0] for pause in pauses] == ["collect", "collect_twin"] * (PAUSES // 2)


def test_another_process_of_the_same_file_gets_no_breakpoint(spawn):
    target, bystander = (start_waiting(spawn, kin("-no-pie"), "twins") for _ in range(2))
    original = probed_code(bystander.pid, "collect")
    recorder = attach(spawn, target, "--pause", "collect")
    latecomer = start_waiting(spawn, kin("-no-pie"), "twins")
    assert probed_code(target.pid, "collect") != original
    assert probed_code(bystander.pid, "collect") == probed_code(latecomer.pid, "collect") == original
    stop(recorder)
    assert probed_code(target.pid, "collect") == original


@pytest.mark.full
def test_probes_and_counters_take_no_event_for_each_thread(spawn):
    need_bpf()
    counts = []
    for shape in "twins", "churn":
        target = start_waiting(spawn, kin(), shape)
        recorder = attach(spawn, target, "--engine", "bpf", "--pause", "collect", "-e", "page-faults")
        counts.append(len(os.listdir(f"/proc/{recorder.pid}/fd")))
        stop(recorder)
    assert counts[1] < counts[0] + 20  # with 200 threads more
