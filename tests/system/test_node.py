"""Node with no flags, against V8's own log of collections."""
import re
import shutil
from pathlib import Path

import pytest
from harness import (ORDINARY_USER, WORKLOADS, analyze, json_lines, need, query, record, start_recording,
                     variants, wait_until, watched_ms)
from probing import (assert_agrees, causes, pause_rows, perf_map, release, run_workload,
                     start_waiting, stop, v8_collections)
from results import curve, hot_symbols

pytestmark = pytest.mark.root


def node(*arguments, flags=()):
    return [need("node"), *flags, WORKLOADS / "node_collect.js", *arguments]


@pytest.mark.timed
@variants("how", ["attached", "launched"])
def test_collections_agree_with_the_log(spawn, how):
    output = run_workload(spawn, how, node("main", 700, flags=["--trace-gc"]),
                          source="thread-pauses")
    logged = v8_collections(output)
    assert_agrees(pause_rows("thread"), len(logged), sum(logged))
    assert "scavenge" in causes()
    report = analyze()
    assert report["recording"]["runtime"] == "v8"
    assert report["pauses"]["count"] == len(pause_rows("thread"))
    assert [path.name for path in Path().iterdir()] == ["out.db"]


@pytest.mark.timed
def test_functions_are_named_when_attached(spawn):
    target = start_waiting(spawn, *node("main", 60_000))
    release(target)
    recorder = start_recording(spawn, "-p", target.pid)
    wait_until(lambda: query("SELECT 1 FROM samples WHERE function GLOB 'JS:churnObjects *'"), "a name")
    stop(recorder)
    assert len([symbol for symbol in hot_symbols(analyze()) if "churnObjects" in symbol]) == 1


@pytest.mark.full
def test_names_are_those_of_the_perf_map():
    script = shutil.copy(WORKLOADS / "node_names.js", Path.cwd())

    def names(*flags):
        record("--no-ask", "--", need("node"), *flags, script, "shapes", watched_ms(1500),
               **ORDINARY_USER)
        return [name for name in hot_symbols(analyze()) if "node_names.js" in name][:6]

    read = names()
    names("--perf-basic-prof")
    written = perf_map(analyze()["recording"]["pid"])
    lines = re.findall(r" \w+:\*'?(.*node_names.js.*)", written.read_text())
    written.unlink()
    assert len(read) == 6
    for name in read:  # up to Node 18, the map has no columns
        assert name[3:] in lines or name[3:].rpartition(":")[0] in lines


@pytest.mark.full
@pytest.mark.speed
def test_code_that_takes_the_place_of_other_code_has_its_own_name():
    result = record("--", need("node"), "--expose-gc", WORKLOADS / "node_names.js", "turnover", 1200)
    named = 0
    for turn in json_lines(result.stdout):
        names = query("SELECT function FROM samples WHERE time_ns BETWEEN ? AND ?",
                      turn["start_ns"], turn["end_ns"])
        found = set(re.findall(r"JS:(turn\d)", str(names)))
        assert found <= {turn["name"]}
        named += len(found)
    assert named >= 4


@pytest.mark.full
def test_log_that_the_user_asked_for_is_kept():
    record("--", *node("main", 100, flags=["--prof"]), status=7)
    log, = Path().glob("isolate-*-v8.log")
    assert "\ntick," in log.read_text()


@pytest.mark.full
def test_workers_collections_do_not_stop_the_main_thread():
    record("--", *node("worker", 600), status=7)
    assert query("SELECT count(*) FROM pauses WHERE tid != pid")[0][0] >= 5
    (start_ns,), = query("SELECT coalesce(max(pauses.end_ns) - recording.start_ns, 0) "
                         "FROM recording LEFT JOIN pauses ON tid = pid")
    report = analyze("--from", f"{start_ns}ns", "--windows", "1ms")
    stopped = [c["points"][0]["mmu"] for c in report["mmu"]["curves"] if c["name"] == "stw"]
    assert stopped in ([], [1]) and pause_rows("process") == []
    assert curve(report, "worst-thread")["points"][0]["mmu"] < 0.5


@pytest.mark.full
def test_without_root_collections_are_sampled():
    script = shutil.copy(WORKLOADS / "node_collect.js", Path.cwd())
    record("--", need("node"), script, "main", 300, status=7, **ORDINARY_USER)
    assert analyze()["stalls"]["local-gc"]["evidence"] == "sampled"
