"""The verdict does not speak for time that a source missed."""
import pytest

import scenes
from harness import MS, S, analyze, stallscope
from scenes import START_NS


def gaps(scene):
    """The share of the time that each code says was missed."""
    report = analyze(file=scene.save("a.db"))
    return {gap["code"]: round(gap["figures"]["share"], 2)
            for gap in report["recording"]["unexamined"] if gap["code"].endswith("partly")}


def narrow(scene, source, start_ns, end_ns):
    scene.db.execute("UPDATE coverage SET start_ns = ?, end_ns = ? WHERE source = ?",
                     [START_NS + start_ns, START_NS + end_ns, source])
    return scene


def test_requests_that_were_watched_for_a_quarter_of_the_time():
    assert gaps(narrow(scenes.serving({}), "requests", 0, 1500 * MS)) == {"requests.partly": 0.75}
    text = stallscope("analyze", "a.db").stdout
    assert "Nothing found" in text and "Not examined: slow requests in 75% of the time." in text


@pytest.mark.parametrize("source, codes", [
    ("pauses", ["pauses"]), ("locks", ["locks"]), ("switch-stacks", ["locks", "blocking"]),
    ("switches", ["cpu-waits", "blocking"]), ("kernel-samples", ["faults"]), ("assist", ["assists"])])
def test_a_source_that_was_switched_off(source, codes):
    scene = narrow(scenes.steady(4 * S, {*scenes.SOURCES, source}), source, 0, 3 * S)
    assert gaps(scene) == {f"{code}.partly": 0.25 for code in codes}


@pytest.mark.parametrize("length_ns, late_ns, is_gap", [
    (S, 400 * MS, False), (S, 600 * MS, True), (20 * S, 1500 * MS, False), (20 * S, 3 * S, True)])
def test_a_source_may_start_a_moment_late(length_ns, late_ns, is_gap):
    scene = scenes.Scene(length_ns, ["main"], ["pauses"])
    assert bool(gaps(narrow(scene, "pauses", late_ns, length_ns))) == is_gap


@pytest.mark.parametrize("change", [
    f"UPDATE process SET start_ns = {START_NS + 3 * S}",
    f"INSERT INTO expiry (start_ns, end_ns) VALUES ({START_NS}, {START_NS + 3 * S})"])
def test_time_before_a_process_or_its_detail_is_no_gap(change):
    scene = narrow(scenes.Scene(4 * S, ["main"], ["pauses"]), "pauses", 3 * S, 4 * S)
    scene.db.execute(change)
    assert gaps(scene) == {}


@pytest.mark.parametrize("make, verdict", [(lambda: scenes.Scene(30 * S, ["main"], []), "unknown"),
                                           (scenes.slow_memory, "slow")])
def test_a_canary_that_stopped(make, verdict):
    scene = make()
    if verdict == "unknown":
        series = scene.insert("series", name="canary.latency", kind="gauge", unit="ns", scale=1)
        for time_ns in range(0, 30 * S + 1, 100 * MS):
            scene.insert("reading", series_id=series, time_ns=START_NS + time_ns, value=100)
    scene.db.execute("DELETE FROM reading WHERE time_ns > ?", [START_NS + 15 * S])
    found = gaps(scene)
    assert (analyze(file="a.db")["memory"]["verdict"], found) == (verdict, {"latency.partly": 0.5})


def test_runtime_locks_that_were_read_briefly():
    scene = narrow(scenes.steady(sources=scenes.SOURCES + ("runtime-locks",)), "runtime-locks", 0, 200 * MS)
    scene.db.execute("UPDATE process SET runtime = 'go'")
    scene.insert("frame_rule", runtime="go", role="unexamined", symbol="sync.(*Mutex).lockSlow")
    assert gaps(scene) == {"locks.runtime-partly": 0.9}
    assert "runtime's own locks" in stallscope("analyze", "a.db", "--fail-if", "convoy>20%", status=1).stderr


def test_a_pause_that_no_source_watched_for():
    scene = scenes.steady()
    scene.pause(0, S, S, S + 100 * MS, "main;collect")
    found = gaps(scene)
    pause, = analyze(file="a.db")["findings"]
    assert (pause["evidence"], pause["figures"]["share"], found) == (
        "lower-bound", pytest.approx(0.05), {"pauses.partly": 1})


def test_a_brief_helper_may_be_gone_before_a_source_reaches_it():
    scene = scenes.Scene(2 * S, ["serve", "help"])
    scene.run(0, 0, 2 * S, "main;serve")
    scene.run(1, 0, 20 * MS, "main;help")
    scene.insert("process", id=2, pid=5000, name="helper", start_ns=START_NS, end_ns=START_NS + 20 * MS)
    scene.db.execute("UPDATE thread SET process_id = 2 WHERE id = 2")
    scene.db.execute("UPDATE process SET runtime = 'go'")
    scene.insert("frame_rule", runtime="go", role="unexamined", symbol="sync.(*Mutex).lockSlow")
    for process in 1, 2:
        scene.insert("coverage", source="runtime-locks", evidence="sampled", process_id=process,
                     start_ns=START_NS + 15 * MS)
    assert gaps(scene) == {}
