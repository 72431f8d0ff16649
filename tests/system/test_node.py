"""Node with no flags, against V8's own log of collections."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import MS, ORDINARY_USER, WORKLOADS, analyze, need, query, record
from probing import assert_agrees, both_ways, causes, pause_rows, perf_map, run_workload
from results import curve, hot_symbols, notes

pytestmark = pytest.mark.root


def node(*arguments, flags=()):
    return [need("node"), *flags, WORKLOADS / "node_collect.js", *arguments]


@both_ways
def test_collections_agree_with_the_log(spawn, how):
    output = run_workload(spawn, how, node("main", 700, flags=["--trace-gc"]),
                          source="thread-pauses")
    logged = [float(ms) * MS for ms in re.findall(r" MB, (?:pooled: .*?, )?([\d.]+) / ", output)]
    assert_agrees(pause_rows("thread"), len(logged), sum(logged))
    assert "scavenge" in causes()
    report = analyze()
    assert report["recording"]["runtime"] == "v8"
    assert report["pauses"]["count"] == len(pause_rows("thread"))
    assert ("--perf-basic-prof" in notes("limit")) == (how == "attached")


def test_names_are_switched_on_and_leave_no_litter():
    record("--", *node("main", 400), env={**os.environ, "NODE_OPTIONS": "--no-warnings"}, status=7)
    report = analyze()
    assert len([symbol for symbol in hot_symbols(report) if "churnObjects" in symbol]) == 1
    assert "Added --perf-basic-prof to NODE_OPTIONS" in notes("info")
    assert [path.name for path in Path().iterdir()] == ["out.db"]
    assert not perf_map(report["recording"]["pid"]).exists()


def test_log_that_the_user_asked_for_is_kept():
    record("--", *node("main", 100, flags=["--prof"]), status=7)
    perf_map(analyze()["recording"]["pid"]).unlink(missing_ok=True)
    log, = Path().glob("isolate-*-v8.log")
    assert "\ntick," in log.read_text()


def test_options_are_appended_to():
    result = record("--", need("node"), "-p", "process.env.NODE_OPTIONS",
                    env={**os.environ, "NODE_OPTIONS": "--no-warnings"})
    assert result.stdout == "--no-warnings --perf-basic-prof\n"


def test_workers_collections_do_not_stop_the_main_thread():
    record("--", *node("worker", 600), status=7)
    assert query("SELECT count(*) FROM pauses WHERE tid != pid")[0][0] >= 5
    (start_ns,), = query("SELECT coalesce(max(pauses.end_ns) - recording.start_ns, 0) "
                         "FROM recording LEFT JOIN pauses ON tid = pid")
    report = analyze("--from", f"{start_ns}ns", "--windows", "1ms")
    stopped = [c["points"][0]["mmu"] for c in report["mmu"]["curves"] if c["name"] == "stw"]
    assert stopped in ([], [1]) and pause_rows("process") == []
    assert curve(report, "worst-thread")["points"][0]["mmu"] < 0.5


@pytest.mark.parametrize("wrapper, cwd", [([], "/"), (["env", "-C", "/"], ".")])
def test_folder_that_it_cannot_write_gets_no_flag(wrapper, cwd):
    """--perf-basic-prof makes V8 write a log there, or else on stdout."""
    script = shutil.copy(WORKLOADS / "node_collect.js", Path.cwd())
    result = record("--", *wrapper, need("node"), script, "main", 300, status=7, cwd=cwd,
                    output=Path("out.db").absolute(), **ORDINARY_USER)
    assert result.stdout == "done\n" and "--perf-basic-prof" in notes("limit")
    assert analyze()["stalls"]["local-gc"]["evidence"] == "sampled"
