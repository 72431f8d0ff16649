"""`analyze --fail-if` passes only what the recording could have shown."""
import pytest

import scenes
from harness import MS, S, analyze, error_line, stallscope
from results import unexamined


def check(scene, condition, status):
    return stallscope("analyze", scene.save("a.db"), "--fail-if", condition, status=status)


def test_no_convoy_passes_where_locks_were_examined():
    assert check(scenes.steady(), "convoy>20%", 0).stderr == ""


@pytest.mark.parametrize("source", ["locks", "switch-stacks"])
@pytest.mark.parametrize("change, words", [
    ("DELETE FROM coverage", "record as root"),
    ("UPDATE coverage SET end_ns = start_ns + 500000000", "only 25% of the time")])
def test_no_convoy_is_undecided_where_they_were_not(source, change, words):
    scene = scenes.steady()
    scene.db.execute(f"{change} WHERE source = ?", [source])
    assert words in error_line(check(scene, "convoy>20%", 1))


@pytest.mark.parametrize("go_process, cpu_ns, were_read, status", [
    (1, 50 * MS, False, 1), (1, 50 * MS, True, 0), (2, S, False, 1), (2, 50 * MS, False, 0)])
def test_no_convoy_is_undecided_where_a_runtime_hides_its_locks(go_process, cpu_ns, were_read, status):
    scene, at = scenes.Scene(2 * S, ["serve", "help"]), scenes.START_NS
    scene.run(0, 0, 2 * S, "main;serve")
    scene.run(1, 0, cpu_ns, "main;help")
    scene.insert("process", id=2, pid=5000, name="helper", start_ns=at)
    scene.db.execute("UPDATE thread SET process_id = 2 WHERE id = 2")
    scene.db.execute("UPDATE process SET runtime = 'go' WHERE id = ?", [go_process])
    scene.insert("frame_rule", runtime="go", role="unexamined", symbol="sync.(*Mutex).lockSlow")
    if were_read:
        scene.insert("coverage", source="runtime-locks", evidence="sampled", process_id=go_process,
                     start_ns=at)
    said = check(scene, "convoy>20%", status).stderr
    assert ("runtime's own locks" in said) == (status == 1)


def test_no_convoy_is_undecided_where_the_callers_of_sleeps_are_unknown():
    scene = scenes.steady()
    scene.insert("note", process_id=1, kind="limit", text="Some sleeps.", code="locks.callers-unknown")
    assert "record as root" in error_line(check(scene, "convoy>20%", 1))
    assert "locks.no-callers" in unexamined(analyze(file="a.db"))


@pytest.mark.parametrize("tenths, status", [(20, 0), (8, 1)])
def test_memory_passes_only_if_the_canary_ran_for_most_of_the_time(tenths, status):
    scene = scenes.steady()
    scene.insert("series", id=1, name="canary.latency", kind="gauge", unit="ns", scale=1)
    for tenth in range(1, tenths + 1):
        scene.insert("reading", series_id=1, time_ns=scenes.START_NS + tenth * 100 * MS, value=120)
    assert ("only 40% of the time" in check(scene, "memory", status).stderr) == (status == 1)


def test_a_convoy_that_was_seen_holds_however_little_was_examined():
    scene = scenes.queueing()
    scene.db.execute("UPDATE coverage SET end_ns = start_ns + 1500000000 WHERE source = 'locks'")
    assert "holds" in check(scene, "convoy>20%", 3).stderr


@pytest.mark.parametrize("runtime, watched_ns, helper_pause_ns, status, words", [
    (None, 0, MS, 0, ""),  # such as a load generator, beside the service
    ("jvm", 0, MS, 1, "process 4121: the recording has no source of pauses"),
    (None, 200 * MS, MS, 1, "process 4121: there was no pause, but only 10%"),
    ("jvm", 0, 60 * MS, 3, "process 5000: the longest pause was 60.0 ms")])
def test_a_lesser_process_does_not_answer_for_the_busiest(runtime, watched_ns, helper_pause_ns,
                                                          status, words):
    scene, at = scenes.steady(), scenes.START_NS
    scene.db.execute("UPDATE process SET runtime = ?", [runtime])
    if watched_ns:
        scene.insert("coverage", source="pauses", evidence="exact", process_id=1, start_ns=at,
                     end_ns=at + watched_ns)
    scene.insert("process", id=2, pid=5000, name="helper", runtime="go", start_ns=at)
    scene.insert("coverage", source="pauses", evidence="exact", process_id=2, start_ns=at)
    scene.insert("pause", process_id=2, scope="process", start_ns=at + S,
                 end_ns=at + S + helper_pause_ns)
    assert words in check(scene, "pause>50ms", status).stderr


@pytest.mark.parametrize("runtime, cpu_ns, status, words", [
    ("jvm", S, 1, "process 5000: the recording has no source of pauses"),
    ("jvm", 50 * MS, 0, ""),  # such as a tool that the service runs now and then
    (None, S, 0, "")])
def test_the_busiest_does_not_answer_for_a_peer(runtime, cpu_ns, status, words):
    scene, at = scenes.Scene(2 * S, ["load", "serve"]), scenes.START_NS
    scene.run(0, 0, 2 * S, "main;load")
    scene.run(1, 0, cpu_ns, "main;serve")
    scene.insert("coverage", source="pauses", evidence="exact", process_id=1, start_ns=at)
    scene.insert("process", id=2, pid=5000, name="service", runtime=runtime, start_ns=at)
    scene.db.execute("UPDATE thread SET process_id = 2 WHERE id = 2")
    assert words in check(scene, "pause>50ms", status).stderr
