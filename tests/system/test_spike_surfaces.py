"""Spikes in conditions, curves, pictures, exports, comparisons and SQL, on a scene of known stalls."""
import collections
import html
import itertools
import re
import pytest

import recordings
import scenes
from harness import MS, S, US, analyze, error_line, query, stallscope
from scenes import CLIENTS, STALLS, serving
from test_compare import compare, row
from test_export import trace
from test_plot import Picture

START = scenes.START_NS


def check(scene, condition, status):
    return stallscope("analyze", scene.save("a.db"), "--fail-if", condition, status=status)


@pytest.mark.parametrize("stalls, condition, status", [
    (STALLS, "spike>50ms", 3), (STALLS, "spike>=600ms", 3), (STALLS, "spike>600ms", 0), ({}, "spike>1ms", 0),
    (STALLS, "mmu(1s,service)<0.5", 3), (STALLS, "mmu(1s,service)<0.39", 0)])
def test_conditions(stalls, condition, status):
    check(serving(stalls), condition, status)


def test_a_condition_that_holds_names_the_cause():
    said = check(serving(), "spike>50ms", 3).stderr
    assert "600 ms" in said and "scan_keys" in said


@pytest.mark.parametrize("pause_ns, condition, status", [(5 * MS, "spike>4ms", 3), (70 * MS, "spike>50ms", 3),
                                                         (5 * MS, "spike>6ms", 0)])
def test_every_pause_counts(pause_ns, condition, status):
    scene = serving({})
    scene.insert("coverage", source="pauses", evidence="exact", start_ns=START)
    scene.pause(0, S, S, S + pause_ns, "main;collect")
    check(scene, condition, status)


@pytest.mark.parametrize("change, words", [
    ("DELETE FROM coverage", "record as root"),
    ("UPDATE coverage SET end_ns = start_ns + 1500000000", "only 25% of the time")])
def test_no_spike_is_undecided_where_none_would_have_shown(change, words):
    scene = serving({})
    scene.db.execute(f"{change} WHERE source != 'samples'")
    assert words in error_line(check(scene, "spike>50ms", 1))


def test_service_curve():
    result = analyze("--windows", "500ms,1s,3s", file=serving().save("a.db"))
    points = row(result["mmu"]["curves"], name="service")["points"]
    assert [point["mmu"] for point in points] == pytest.approx([0, 0.4, 1 - 0.7 / 3])
    assert points[1]["worst"][0]["symbols"] == [{"symbol": "scan_keys", "kind": "working", "ns": 600 * MS}]


def test_plots():
    serving().save("a.db")
    assert "service (exact)" in Picture("a.db", "--curves", "service").texts
    picture = Picture("a.db", "--kind", "timeline", "--from", "0s", "--to", "5s")
    seconds = picture.axis(0, ("1 s", 1), ("4 s", 4))
    drawn = sorted((seconds(min(x for x, _ in box)), seconds(max(x for x, _ in box)))
                   for box in picture.shapes("fill", "c4001a"))
    assert drawn == [pytest.approx((at / S, (at + ns) / S), abs=0.01) for at, ns in STALLS.items()]
    assert any("600 ms: running in scan_keys" in text for text in picture.texts)


def test_trace():
    serving().save("a.db")
    tracks = trace()
    assert [(name, start, end - start) for name, start, end, _ in tracks["spikes"]] == [
        (name, *stall) for stall in STALLS.items() for name in ("spike", "running")]
    assert tracks["spikes"][0][3]["requests"] == CLIENTS and "scan_keys" in tracks["spikes"][1][3]["stack"]
    assert sorted(end - start for _, start, end, _ in tracks["slow requests"]) == sorted(
        ns - client * MS for ns in STALLS.values() for client in range(CLIENTS))
    assert [time for time, ns in tracks["request p99 (ns)"] if ns > 50 * MS] == [1500 * MS, 3500 * MS]


def test_view_has_the_spikes_of_the_analysis():
    scene = serving()
    scene.insert("request", process_id=1, listener_id=1, connection=9, start_ns=START + 2 * S, read_ns=START + 2 * S,
                 end_ns=START + 3 * S, reader_id=1, sender_id=1, outcome="answered", quick_before=0)  # a long poll
    scene.insert("coverage", source="freezes", evidence="exact", start_ns=START)
    for table in "switch", "sample":
        scene.db.execute(f"DELETE FROM {table} WHERE time_ns - ? BETWEEN ? AND ?", [START, 4 * S, 5 * S])
    for at in 4000, 4500:
        scene.insert("stall", thread_id=1, kind="frozen", start_ns=START + at * MS, end_ns=START + (at + 500) * MS)
    scene.insert("coverage", source="pauses", evidence="exact", start_ns=START)
    for at, ms in (5200, 30), (5500, 5):
        scene.pause(0, at * MS, at * MS, (at + ms) * MS, "main;collect")
    spikes = analyze(file=scene.save("out.db"))["spikes"]
    assert [spike["evidence"] for spike in spikes] == ["freeze", "requests", "requests", "pause"]
    assert query("SELECT start_ns, end_ns, evidence, requests, pid FROM spikes") == [
        tuple(spike[key] for key in ("start_ns", "end_ns", "evidence", "requests", "pid")) for spike in spikes]


def test_compare_finds_spikes_and_slower_requests():
    serving({}).save("healthy.db")
    serving(seed=1).save("spiky.db")
    serving({}, usual_ns=3 * MS, seed=2).save("slow.db")
    result = compare("healthy.db", "spiky.db")
    assert result["change"] == "worse"
    assert row(result["kinds"], kind="spike", change="worse", before=0)["after"] == pytest.approx(700 * MS / 6)
    assert row(result["quantiles"], of="spike", change="worse", before=0)["after"] == 600 * MS
    median = row(compare("slow.db", "healthy.db")["quantiles"], of="request", quantile="p50", change="better")
    assert (median["before"], median["after"]) == pytest.approx((3 * MS, 200 * US), rel=0.25)


@pytest.mark.parametrize("stalls, usual_ns", [({}, 400 * US), ({2 * S: 40 * MS}, 200 * US)])
def test_compare_takes_a_slower_machine_or_a_hiccup_for_noise(stalls, usual_ns):
    serving({}).save("a.db")
    serving(stalls, usual_ns=usual_ns, seed=1).save("b.db")
    assert compare("a.db", "b.db")["change"] == "noise"


def racing(losses):
    """A loop's turns each wait for a lock, and are woken in vain `losses(turn)` times."""
    scene, now_ns = scenes.Scene(6 * S, ["loop"]), 0
    for turn in itertools.count():
        if now_ns > 5700 * MS:
            return scene
        for _ in range(losses(turn)):
            scene.run(0, now_ns, now_ns + 50 * US, "main;serve;lock_table")
            scene.sleep(0, now_ns + 50 * US, "main;serve;lock_table", scenes.LOCK)
            now_ns += 2 * MS
        scene.run(0, now_ns, now_ns + 200 * US, "main;serve;answer")
        scene.sleep(0, now_ns + 200 * US, "main;serve;epoll_wait")
        now_ns += 2 * MS


@pytest.mark.parametrize("usual, change", [(2, "noise"), (0, "worse")])
def test_compare_takes_bad_luck_at_a_lock_for_noise_if_both_runs_wait_for_it(usual, change):
    racing(lambda turn: usual).save("a.db")
    racing(lambda turn: 100 if turn in (200, 210, 220) else usual).save("b.db")
    assert len(analyze(file="b.db")["spikes"]) == 3
    assert compare("a.db", "b.db")["change"] == change


def test_the_text_of_a_path_keeps_apart_sleeps_in_different_places():
    recordings.unpack("bpf-shop-mmap-lock")
    by_place = collections.Counter()
    for step in analyze()["spikes"][0]["path"]:
        by_place[step["tid"], step["state"], step["on"], step["where"]] += step["end_ns"] - step["start_ns"]
    ((_, _, _, where), ns), = by_place.most_common(1)
    text = stallscope("analyze", "out.db", "--only", "spikes").stdout
    shown_ms, rest = re.search(r"^ +([\d.]+) ms  thread (.*)", text, re.M).groups()
    assert float(shown_ms) == pytest.approx(ns / MS, rel=0.01) and f" in {where.split()[0]}" in rest


def test_a_page_without_scripts_has_the_spikes_as_analyze_tells_them():
    page = stallscope("report", serving().save("a.db"), "-o", "-").stdout
    shown = html.unescape(re.search("<noscript><pre>(.*?)</pre>", page, re.S)[1])
    table = re.search("Spikes, longest first\n.*?\n\n", stallscope("analyze", "a.db").stdout, re.S)[0]
    assert "scan_keys" in table and table in shown


@pytest.mark.parametrize("watched_ns, words", [
    (6 * S, "No answer was slow: "), (1500 * MS, "No answer was slow in the 1.50 s that were watched: ")])
def test_quick_answers_speak_only_for_the_time_that_was_watched(watched_ns, words):
    scene = serving({})
    scene.db.execute("UPDATE coverage SET end_ns = start_ns + ? WHERE source = 'requests'", [watched_ns])
    scene.db.execute("DELETE FROM histogram WHERE start_ns >= ?", [START + watched_ns])
    assert words in stallscope("analyze", scene.save("a.db")).stdout
