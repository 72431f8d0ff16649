"""`export`, read back as other tools read it."""
import collections
import csv
import decimal
import io
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

import recordings
import scenes
from harness import MS, S, SOURCE, analyze, build_c, error_line, record, stallscope
from toolchains import run_go


def export(*arguments, file="a.db"):
    return stallscope("export", file, "--as", *arguments).stdout


def folded(*arguments, **options):
    lines = [line.rsplit(" ", 1) for line in export("folded", *arguments, **options).splitlines()]
    assert len(dict(lines)) == len(lines)
    return {stack: int(ns) for stack, ns in lines}


def pprof(version, *options):
    return run_go(version, "tool", "pprof", "-unit=ns", "-nodefraction=0", *options, "a.pb.gz")


def pprof_top(version="debian"):
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
                      pprof(version, "-top"), re.MULTILINE)
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def by_symbol(entries):
    return {entry["symbol"]: (entry["self_ns"], entry["total_ns"]) for entry in entries}


def table(*arguments, **options):
    return list(csv.DictReader(io.StringIO(export("csv", *arguments)), **options))


def trace(*arguments, **options):
    """The slices of each track by its name, as (name, start_ns, end_ns, args), and the counters."""
    events = json.loads(export("trace", *arguments, **options),
                        parse_float=decimal.Decimal)["traceEvents"]
    names = {(event["pid"], event["tid"]): event["args"]["name"]
             for event in events if event["name"] == "thread_name"}
    tracks = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[names[event["pid"], event["tid"]]].append(
                (event["name"], event["ts"] * 1000, (event["ts"] + event["dur"]) * 1000,
                 event.get("args", {})))
        elif event["ph"] == "C":
            tracks[event["name"]].append((event["ts"] * 1000, event["args"]["value"]))
    assert_perfetto_keeps(events)
    return tracks


def assert_perfetto_keeps(events):
    """By "Chrome JSON format" in its docs/getting-started/other-formats.md, and its parser: each phase has
    its fields, an event before time 0 is dropped, and a slice that overlaps another in part is moved."""
    number = (int, decimal.Decimal)
    needs = {"M": {"args": dict}, "X": {"ts": number, "dur": number}, "i": {"ts": number},
             "C": {"ts": number, "args": dict}}
    for event in events:
        for key, kind in {"pid": int, "tid": int, "name": str, **needs[event["ph"]]}.items():
            assert isinstance(event.get(key), kind), event
        assert 0 <= event["pid"] < 2**32 and 0 <= event["tid"] < 2**32, event
        assert event["ph"] != "C" or all(isinstance(value, number) for value in event["args"].values()), event
    open_ends = collections.defaultdict(list)
    for event in sorted((event for event in events if event["ph"] != "M"), key=lambda event: event["ts"]):
        assert event["ts"] >= 0, event
        if event["ph"] == "X":
            ends = open_ends[event["pid"], event["tid"]]
            ends[:] = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
            assert ends[-1] == min(ends), event


def test_folded_stacks_of_each_kind_of_time():
    scenes.steady().save("calm.db")
    assert export("folded", file="calm.db") == (
        "main;serve;parse 2000000000\nstart;render 2000000000\n")
    assert folded("--from", "1.5s", file="calm.db") == {"main;serve;parse": S // 2,
                                                        "start;render": S // 2}
    result = analyze(file=scenes.pausing().save("a.db"))
    assert folded("--of", "asleep") == {
        ";".join(reversed(wait["stack"])): wait["ns"] for wait in result["waits"]}
    in_pauses = folded("--of", "pauses")
    assert in_pauses["start;query;PQexec;poll"] == 60 * MS
    assert sum(in_pauses.values()) == result["pauses"]["total_ns"]


def test_a_name_cannot_break_a_folded_line():
    scene = scenes.steady()
    scene.db.execute("UPDATE symbol SET name = ? WHERE name = 'render'", ["Lp/Q;::r 7\n\x1b[2J"])
    scene.save("a.db")
    assert set(folded()) == {"main;serve;parse", r"start;Lp/Q:::r 7\x0a\x1b[2J"}


@pytest.mark.parametrize("version", ["debian", pytest.param("current", marks=pytest.mark.full)])
def test_pprof_shows_the_totals_of_hot_for_a_real_program(version):
    program = build_c(SOURCE / "examples" / "late_thread.c", "-g")
    record("--", program, output="a.db")
    export("pprof", "-o", "a.pb.gz")
    hot = by_symbol(analyze(file="a.db")["hot"])
    assert pprof_top(version) == hot
    assert hot["serve_request"][0] > 0
    by_line = pprof(version, "-top", "-lines")
    assert re.search(r"serve_request \S*late_thread\.c:\d+", by_line)
    assert "File: late_thread" in by_line


def test_pprof_of_pauses_keeps_whole_names_and_time_without_a_stack():
    name = "heap::Space<int>::compact(Region const&)"
    scene = scenes.pausing(odd_name=name)
    scene.pause(0, 3990 * MS, 3991 * MS, 3992 * MS, "main;serve;collect")
    scene.db.execute("UPDATE pause SET cause = 'unsampled' WHERE start_ns > ?",
                     [scenes.START_NS + 3980 * MS])
    scene.db.execute("DELETE FROM sample WHERE time_ns > ?", [scenes.START_NS + 3980 * MS])
    symbols = by_symbol(analyze(file=scene.save("a.db"))["pauses"]["symbols"])
    export("pprof", "--of", "pauses", "-o", "a.pb.gz")
    assert pprof_top() == symbols
    assert name in symbols and "[unattributed]" in symbols


def test_trace_has_threads_kinds_pauses_and_findings():
    result = analyze(file=scenes.pausing().save("a.db"))
    tracks = trace()
    pauses = [(start, end) for name, start, end, _ in tracks["pauses"] if name == "pause"]
    assert pauses == sorted((pause["start_ns"] - scenes.START_NS, pause["end_ns"] - scenes.START_NS)
                            for pause in result["pauses"]["list"])
    assert ("sync", 2050 * MS, 2110 * MS, {
        "straggler_tid": 4122, "straggler_state": "asleep",
        "straggler_stack": "poll < PQexec < query"}) in tracks["pauses"]
    for thread in "main", "db-client", "compact":
        slices = tracks[thread]
        assert [one[1] for one in slices] == [0] + [one[2] for one in slices[:-1]]
        assert sum(end - start for name, start, end, _ in slices
                   if name == "stw") == result["pauses"]["total_ns"]
    assert tracks["main"][0] == ("working", 0, 50 * MS, {})
    assert [tracks[f"finding {number}: {finding['kind']}"][0][0]
            for number, finding in enumerate(result["findings"], 1)] == [
        finding["headline"] for finding in result["findings"]]
    part = trace("--from", "1s", "--to", "2s")["main"]
    assert (part[0][1], part[-1][2]) == (1 * S, 2 * S)


def test_trace_keeps_apart_pauses_of_threads_and_shows_what_was_not_watched():
    scene = scenes.steady()
    scene.insert("coverage", source="thread-pauses", evidence="exact", start_ns=scenes.START_NS + S)
    for thread, start_ns in (1, 1200 * MS), (2, 1205 * MS):
        scene.insert("pause", process_id=1, thread_id=thread, scope="thread",
                     start_ns=scenes.START_NS + start_ns, end_ns=scenes.START_NS + start_ns + 9 * MS)
    scene.save("a.db")
    tracks = trace()
    assert tracks["pauses of thread 4121"] == [("pause", 1200 * MS, 1209 * MS, {"tid": 4121})]
    assert tracks["pauses of thread 4122"] == [("pause", 1205 * MS, 1214 * MS, {"tid": 4122})]
    assert tracks["pauses not watched"] == [("unknown", 0, S, {})]


def test_trace_has_convoys_episodes_and_counters():
    scenes.queueing().save("a.db")
    tracks = trace()
    [(_, start, end, _)] = tracks[f"convoy on {scenes.LOCK:#x}"]
    assert abs(start - S) < 100 * MS and abs(end - 4 * S) < 100 * MS
    assert ("lock", 1004 * MS, 1012 * MS, {"state": "asleep", "stack": "lock_table < serve < start",
                                           "lock": hex(scenes.LOCK)}) in tracks["first"]
    tracks = trace("--from", "5s", file=scenes.slow_memory().save("b.db"))
    assert tracks["memory"] == [("slow", 10 * S, 20 * S, {})]
    assert tracks["CPU (CPUs)"] == [(time, 0.5) for time in range(5 * S, 30 * S, 100 * MS)]
    assert [time for time, ns in tracks["memory latency (ns)"] if ns == 300] == list(
        range(10 * S, 20 * S, 100 * MS))


@pytest.mark.parametrize("name", ["bpf-postgresql-idle-holder", "bpf-go-growing-heap", "jvm-counted-loop"])
def test_traces_of_real_programs_keep_to_the_format(name):
    recordings.unpack(name)
    assert len(trace(file="out.db")) > 3


def test_trace_has_no_surrogate_pairs_which_perfetto_refuses():
    scene = scenes.steady()
    scene.db.execute("UPDATE thread SET name = ?", ["\N{ROCKET} pool"])
    scene.save("a.db")
    assert '"\N{ROCKET} pool"' in export("trace")


def test_trace_of_a_part_that_begins_and_ends_inside_pauses():
    scenes.pausing().save("a.db")
    name, start, *_ = trace("--from", "2.08s", "--to", "2.1s")["pauses"][0]
    assert name == "pause" and start <= 2080 * MS


def test_csv_has_the_curves_and_every_pause():
    result = analyze(file=scenes.pausing().save("a.db"))
    curves, pauses = table("--of", "curves"), table("--of", "pauses")
    assert {(row["curve"], int(row["window_ns"])): float(row["mmu"]) for row in curves} == {
        (curve["name"], point["window_ns"]): pytest.approx(point["mmu"], abs=1e-8)
        for curve in result["mmu"]["curves"] for point in curve["points"]}
    assert len(pauses) == result["pauses"]["count"] == 39
    assert sum(int(row["duration_ns"]) for row in pauses) == result["pauses"]["total_ns"]
    assert [(row["offset_ns"], row["sync_ns"], row["straggler_thread"], row["straggler_stack"])
            for row in pauses if row["straggler_tid"]] == [
        ("2050000000", "60000000", "db-client", "poll < PQexec < query")]
    both = table()
    assert both == [{**dict.fromkeys(both[0], ""), **row} for row in curves + pauses]


def test_csv_does_not_call_pauses_exact_that_no_source_watched_for():
    scene = scenes.pausing()
    scene.db.execute("DELETE FROM coverage WHERE source = 'pauses'")
    assert analyze(file=scene.save("a.db"))["pauses"]["evidence"] == "lower-bound"
    assert {row["evidence"] for row in table("--of", "pauses")} == {"lower-bound"}


@pytest.mark.parametrize("text, cell", [
    ("=1+1", "'=1+1"), ("+1", "'+1"), ("-1", "'-1"), ("@SUM(1)", "'@SUM(1)"), ("  =1", "  '=1"),
    ("＝1", "'＝1"), ("\t=1", r"\x09=1"), ("a\r\n=1", r"a\x0d\x0a=1"), ("a;=1", "a;'=1"),
    ('a",=1', 'a",=1'), ("G1 mixed - 2+2", "G1 mixed - 2+2")])
def test_text_cannot_become_a_formula(text, cell):
    scene = scenes.steady(sources=["pauses"])
    scene.pause(0, S, S, S + MS, "main")
    scene.db.execute("UPDATE pause SET cause = ?", [text])
    scene.db.execute("UPDATE thread SET name = ?", [text])
    scene.save("a.db")
    assert [(row["cause"], row["thread"]) for row in table("--of", "pauses")] == [(cell, cell)]


def test_a_file_keeps_its_permissions_and_a_log_is_not_replaced_by_its_export():
    log = "start,end\n1,2\n"
    Path("log").write_text(log)
    Path("old").touch()
    Path("old").chmod(0o664)
    stallscope("export", "log", "--as", "csv", "-o", "old", umask=0o077)
    assert Path("old").stat().st_mode & 0o777 == 0o664
    assert "names the input" in error_line(stallscope("export", "log", "--as", "csv", "-o", "log", status=2))
    assert Path("log").read_text() == log


def test_dev_stdout_may_be_appended_to():
    scenes.steady().save("a.db")
    Path("all").write_text("earlier\n")
    with open("all", "a") as out:
        stallscope("export", "a.db", "--as", "folded", "-o", "/dev/stdout", capture_output=False, stdout=out)
    assert Path("all").read_text() == "earlier\n" + export("folded")


def test_errors_say_why_and_leave_files_alone():
    scenes.steady(sources=["samples"]).save("a.db")
    before = Path("a.db").read_bytes()
    Path("old").write_text("old")
    for status, words, arguments in [
            (2, "--as folded|pprof|trace|csv", ""),
            (2, "folded, pprof", "--as flame"),
            (2, "curves", "--as csv --of cpu"),
            (2, "--of is for", "--as trace --of cpu"),
            (1, "is a recording", "--as folded -o a.db"),
            (1, "No space", "--as pprof -o /dev/full"),
            (1, "no process 7", "--as folded --pid 7 -o old"),
            (1, "no source of pauses", "--as folded --of pauses -o old"),
            (1, "no record of sleeps", "--as pprof --of asleep -o old"),
            (1, "no source of curves or pauses", "--as csv -o old")]:
        assert words in error_line(stallscope("export", "a.db", *arguments.split(), status=status))
    assert Path("a.db").read_bytes() == before and Path("old").read_text() == "old"
    assert sorted(os.listdir()) == ["a.db", "old"]

    streams = {"capture_output": False, "stderr": subprocess.PIPE}
    with open("/dev/full", "w") as full:
        assert "No space" in error_line(
            stallscope("export", "a.db", "--as", "trace", status=1, stdout=full, **streams))
    near, far = pty.openpty()
    with open(near), open(far) as terminal:
        assert "not text" in error_line(
            stallscope("export", "a.db", "--as", "pprof", status=2, stdout=terminal, **streams))
