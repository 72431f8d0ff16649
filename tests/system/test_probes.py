"""--pause and --sync on native programs, whose own clocks say what the answer is."""
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (MS, ORDINARY_USER, analyze, build_c, error_line, json_lines, query,
                     record, variants, wait_until)
from noted import figures, notes, subjects, told
from probing import (assert_counted_where_covered, assert_matches, attach, defined_uprobes, own_calls,
                     pause_evidence, pause_rows, probed_code, read_until_ready, release, release_to_end,
                     start_waiting)

pytestmark = pytest.mark.root

TURNS = 12


def shapes(*flags):
    return build_c("pause_shapes.c", *flags, "-ldl")


def library():
    return build_c("pause_library.c", "-shared", "-fPIC")


@pytest.mark.timed
@variants("shape", ["plain", "recursive", "tail", "library_tail", "pointer_tail",
                    "cold", "assembly", "jumped_to", "undecodable"], quick=3)
def test_every_call_is_found(shape):
    result = record("--pause", f"pause_{shape}", "--", shapes(), shape, TURNS)
    assert_matches(pause_rows(), own_calls(result.stdout), 1 * MS)
    assert len(pause_rows()) == TURNS
    assert not notes("probes.unended") + notes("probes.cut-off") and pause_evidence() == {"exact"}


@pytest.mark.full
@pytest.mark.parametrize("shape", ["plain", "recursive", "tail", "library_tail", "pointer_tail"])
@pytest.mark.parametrize("flags", [["-O0"], ["-Os"], ["-O3", "-no-pie"], ["-fno-plt"],
                                   ["-fcf-protection"], ["-fno-omit-frame-pointer"],
                                   ["-fno-asynchronous-unwind-tables"]], ids=" ".join)
def test_however_it_is_compiled(shape, flags):
    result = record("--pause", f"pause_{shape}", "--", shapes(*flags), shape, TURNS)
    assert_matches(pause_rows(), own_calls(result.stdout), 1 * MS)


@pytest.mark.timed
def test_attached_with_threads_made_before_and_after(spawn):
    target = start_waiting(spawn, shapes(), "plain", TURNS)
    recorder = attach(spawn, target, "--pause", "pause_plain")
    output = release_to_end(target)
    assert (target.returncode, recorder.wait()) == (0, 0)
    assert_matches(pause_rows(), own_calls(output))
    assert query("SELECT count(DISTINCT thread_id) FROM pause") == [(2 + TURNS // 3,)]
    assert defined_uprobes(recorder.pid) == []


@pytest.mark.timed
def test_target_can_still_fork():
    """An inherited event of the uprobe PMU would fail its fork and pthread_create with EFAULT."""
    result = record("--pause", "pause_plain", "--", shapes(), "forked", 4)
    assert_matches(pause_rows(), own_calls(result.stdout))
    assert query("SELECT count(DISTINCT process_id) FROM pause JOIN coverage USING (process_id) "
                 "WHERE source = 'pauses'") == [(4,)]


@pytest.mark.timed
def test_two_threads_at_once_count_as_their_union():
    result = record("--pause", "pause_plain", "--", shapes(), "pairs", TURNS)
    rows = pause_rows()
    assert_matches(rows, own_calls(result.stdout))
    union_ns = reach = 0
    for start, end in rows:
        union_ns += max(0, end - max(start, reach))
        reach = max(reach, end)
    assert analyze()["pauses"]["total_ns"] == union_ns


@pytest.mark.timed
@variants("name", ["heap::Collector::collect", "_ZN4heap9Collector7collectEi"])
def test_exceptions_pass_through(name):
    """A return probe would abort the program at its first throw."""
    result = record("--pause", name, "--", build_c("pause_throws.cpp", compiler="g++"))
    assert_matches(pause_rows(), own_calls(result.stdout))
    assert figures("probes.unended") == [{"calls": 10}]
    assert analyze()["pauses"]["evidence"] == "lower-bound"


@pytest.mark.timed
def test_longjmp_invents_no_pause():
    result = record("--pause", "pause_jumping", "--", shapes(), "jumping", TURNS)
    assert len(pause_rows()) == TURNS // 2
    assert_matches(pause_rows(), own_calls(result.stdout))


@pytest.mark.full
def test_caller_through_a_pointer_is_learnt():
    result = record("--pause", "pause_library_tail", "--", shapes(), "indirect", 150)
    rows = pause_rows()
    assert_matches(rows, own_calls(result.stdout)[-len(rows):])
    assert len(rows) < 150 and notes("probes.unended")
    assert pause_evidence() == {"lower-bound"}


@pytest.mark.timed
def test_sync_phase_and_trigger_stack():
    result = record("--pause", "pause_phased", "--sync", "gather_threads", "--", shapes(), "phased",
                    TURNS)
    own = [line["sync_ns"] for line in json_lines(result.stdout) if "sync_ns" in line]
    found = [ns for ns, in query("SELECT sync_ns FROM pauses ORDER BY start_ns")]
    assert len(found) == TURNS
    assert all(3 * MS <= ours <= theirs for ours, theirs in zip(found, own))
    for pause in analyze()["pauses"]["list"]:
        assert pause["stack"][:3] == ["pause_phased", "call_shape", "take_turn"]


@pytest.mark.timed
def test_linked_library_is_armed_before_it_runs():
    program = shapes("-Wl,--no-as-needed", library())
    result = record("--pause", "pause_shared", "--", program, library(), TURNS)
    assert_matches(pause_rows(), own_calls(result.stdout))
    failed = record("--pause", "pause_library:pause_shard", "--", program, library(), 1, status=None)
    assert "did you mean pause_shared?" in error_line(failed) and failed.stdout == ""


@pytest.mark.full
def test_tail_call_out_of_a_library_ends_in_the_program():
    program = shapes("-Wl,--no-as-needed", library())
    result = record("--pause", "pause_imported", "--", program, "imported", TURNS)
    assert_matches(pause_rows(), own_calls(result.stdout))


@pytest.mark.timed
def test_late_library_is_covered_from_when_it_is_armed():
    result = record("--pause", "pause_library:pause_shared", "--", shapes(), library(), 150)
    (since_ns,), = query("SELECT start_ns FROM coverage WHERE source = 'pauses'")
    calls = own_calls(result.stdout)
    whole = [call for call in calls if call[0] >= since_ns]
    assert since_ns > calls[0][0]
    assert_matches([row for row in pause_rows() if row[0] >= whole[0][0]], whole)


@pytest.mark.full
@pytest.mark.parametrize("script", ["true && {}; true", "kill -STOP $PPID; {}; kill -CONT $PPID"],
                         ids=["prompt recorder", "late recorder"])
def test_program_behind_a_shell(script):
    """The third call's thread exits, which may leave a gap until the recorder has heard of the process."""
    result = record("--pause", "pause_plain", "--", "sh", "-c", script.format(f"{shapes()} plain 6"))
    assert_matches(pause_rows()[:3], own_calls(result.stdout)[:3])
    assert_counted_where_covered(result.stdout, 3)


def test_library_that_never_comes_is_reported():
    record("--pause", "libabsent.so:f", "--", "true")
    assert subjects("function.not-mapped") == ["f"] and "libabsent.so" in told("function.not-mapped")
    assert analyze()["pauses"] is None


@pytest.mark.parametrize("options, says", [
    (["--pause", "pause_plian"], "did you mean pause_plain"),
    (["--pause", "gather"], "gather_threads"),
    (["--pause", "qqqqzzzz"], "LIBRARY:SYMBOL"),
    (["--pause", "libc.so.6:nanosleap"], "did you mean nanosleep"),
    (["--pause", "pause_plain", "--sync", "gather_thread"], "--sync: no function gather_thread"),
    (["--pause", "pause_garbled"], "cannot be decoded"),
    (["--pause", "libc:strlen"], "IFUNC"),
    (["--pause", "serve"], "never returns"),
    (["--pause", "libc:"], "[LIBRARY:]SYMBOL"),
    (["--sync", "gather_threads"], "--pause"),
])
def test_bad_symbol_fails_before_the_command_runs(options, says):
    result = record(*options, "--", shapes(), "plain", 1, status=None)
    assert says in error_line(result)
    assert result.stdout == "" and list(Path().iterdir()) == []


def test_bad_symbol_at_attach(spawn):
    target = start_waiting(spawn, shapes(), "plain", 1)
    result = record("--pause", "pause_plian", "-p", target.pid, status=1)
    assert "did you mean pause_plain" in error_line(result)
    assert list(Path().iterdir()) == []


@pytest.mark.full
def test_deleted_binary(spawn):
    target = start_waiting(spawn, shutil.copy(shapes(), "./gone"), "plain", 3)
    Path("gone").unlink()
    recorder = attach(spawn, target, "--pause", "pause_plain")
    output = release_to_end(target)
    assert recorder.wait() == 0
    assert_matches(pause_rows(), own_calls(output))


def test_killed_recorder_leaves_no_probe(spawn):
    target = start_waiting(spawn, shapes("-no-pie"), "plain", TURNS)
    before = probed_code(target.pid, "pause_plain")
    recorder = attach(spawn, target, "--pause", "pause_plain", start_new_session=True)
    assert defined_uprobes(recorder.pid) and probed_code(target.pid, "pause_plain") != before
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    wait_until(lambda: not defined_uprobes(recorder.pid), "the definitions to go")
    assert probed_code(target.pid, "pause_plain") == before
    assert len(own_calls(release_to_end(target))) == TURNS and target.returncode == 0


@pytest.mark.full
def test_shedding_invents_no_pause():
    result = record("--budget", "0.2%", "--pause", "pause_briefly", "--", build_c("pause_flood.c"),
                    20000)
    calls, rows = own_calls(result.stdout), pause_rows()
    (end_ns,), = query("SELECT min(end_ns) FROM coverage WHERE source = 'pauses'")
    assert 0 < len(rows) < len(calls)
    assert all(call[0] <= row[0] and row[1] <= call[1] for row, call in zip(rows, calls))
    assert abs(len([call for call in calls if call[1] <= end_ns]) - len(rows)) <= 1


@pytest.mark.full
def test_pause_that_is_lost_with_other_hits_is_not_covered(spawn):
    Path("mine.runtime").write_text("[runtime]\nname = mine\nstack-bytes = 0\n"
                                    "[pause a]\nfunction = pause_long\n"
                                    "[stall b]\nkind = assist\nfunction = pause_briefly\n")
    target = start_waiting(spawn, build_c("pause_flood.c"), 15000)
    recorder = attach(spawn, target, "--runtime", "mine.runtime", "--budget", "off")
    recorder.send_signal(signal.SIGSTOP)
    release(target)
    read_until_ready(target)
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: query("SELECT 1 FROM loss WHERE source = 'pauses'"), "the loss")
    (start_ns, end_ns), = own_calls(release_to_end(target))
    assert recorder.wait() == 0 and pause_rows() == []
    # The pause sleeps for 100 ms at each end, well away from the loss.
    for time_ns in start_ns + 50 * MS, end_ns - 50 * MS:
        assert not query("SELECT 1 FROM coverage WHERE source = 'pauses' "
                         "AND ?1 BETWEEN start_ns AND coalesce(end_ns, ?1)", time_ns)
    assert pause_evidence() == {"exact"}


@pytest.mark.timed
def test_without_root_pauses_are_sampled():
    result = record("--pause", "pause_plain", "--", shapes(), "plain", 150, **ORDINARY_USER)
    pauses = analyze()["pauses"]
    assert pauses["evidence"] == "sampled"
    assert "sudo" in told("pauses.no-probes")
    # Samples miss the time that a pause spends waiting for a CPU, so the work is the yardstick.
    own_ns = sum(end - start for start, end in own_calls(result.stdout))
    assert 0.5 * 150 * 2 * MS < pauses["total_ns"] < 1.3 * own_ns
