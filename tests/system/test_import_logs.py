"""`import` of GC logs that we wrote, and of text as people really have it."""
import functools
import gzip
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest

from harness import MS, S, US, analyze, executable, query, stallscope, variants
from importing import imported, pauses, refused, runs_in, write
from noted import codes, figures, notes, told
from results import curve, warnings

GO = """\
gc 1 @0.100s 2%: 0.50+10+2.0 ms clock, 4.0+1/2/3+16 ms cpu, 4->4->1 MB, 5 MB goal, 8 P
listening on :8080
gc 2 @0.200s 2%: 0+1.5+0.031 ms clock, 0+1/2/3+0.2 ms cpu, 4->4->1 MB, 4 MB goal, 0 MB stacks, 0 MB globals, 8 P (forced)
"""
G1 = """\
[0.004s][info][gc] Using G1
[0.200s][info][gc,start] GC(0) Pause Young (Normal) (G1 Evacuation Pause)
[0.207s][info][gc      ] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 14M->12M(128M) 7.000ms
[0.208s][info][safepoint] Safepoint "G1CollectForAllocation", Time since last: 1 ns, Reaching safepoint: 2000000 ns, At safepoint: 7100000 ns, Total: 9100000 ns
[0.500s][info][safepoint] Safepoint "ThreadDump", Time since last: 1 ns, Reaching safepoint: 100000 ns, Cleanup: 5 ns, At safepoint: 899995 ns, Total: 1000000 ns
"""
PERF = """\
api 41/42 [000] 10.001000:    1000000 cpu-clock:
\t            1200 parse+0x10 (/srv/api)
\t            1300 main+0x20 (/srv/api)

api 41/42 [000] 10.002000:    1000000 cpu-clock:
\t            1300 main+0x20 (/srv/api)
"""
V8 = """\
[41:0x55d0c0]       41 ms: Scavenge 4.1 (4.2) -> 3.8 (5.2) MB, 0.7 / 0.0 ms  (average mu = 1.000, current mu = 1.000) task
listening on :8080
[41:0x55d0c0]      137 ms: Mark-sweep 37.4 (69.5) -> 34.3 (67.4) MB, 21.0 / 0.0 ms  (+ 1.1 ms in 15 steps) task
"""
OPENJ9 = """\
<exclusive-start id="2" timestamp="2024-01-31T12:00:01.000" intervalms="900.000">
  <response-info timems="0.500" idlems="0.030" threads="0" lastid="00000000303A2A00" lastname="main" />
</exclusive-start>
<exclusive-end id="3" timestamp="2024-01-31T12:00:01.025" durationms="25.388" />
</verbosegc>
"""
TABLE = "start,end\n1,2\n3,4.5\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


STAMP = "2024-01-31T12:00:00.123456789Z"
DISGUISES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "terminal": lambda text: text.replace("\n", "\r\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text[:20].encode()) + gzip.compress(text[20:].encode()),
    "unended": lambda text: text[:-1].encode(),
    "hole": lambda text: bytes(300000) + text.encode(),
    "no-break": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    "colours": each_line(lambda line: f"\x1b[1;32m{line[:9]}\x1b[0m{line[9:]}\x1b[K"),
    "journald": each_line(lambda line: f"Jan 31 12:00:00 web-1 api[41]: {line}"),
    "journald-iso": each_line(lambda line: f"2024-01-31T12:00:00+0100 web-1 api[41]: {line}"),
    "journald-monotonic": each_line(lambda line: f"[  512.123456] web-1 api[41]: {line}"),
    "journald-json": each_line(lambda line: json.dumps({"MESSAGE": line, "_PID": "41"})),
    "docker": each_line(lambda line: json.dumps({"log": line + "\n", "time": STAMP})),
    "timestamps": each_line(lambda line: f"{STAMP} {line}"),
    "compose": each_line(lambda line: f"\x1b[36mapi-1  |\x1b[0m {line}"),
    "kubectl": each_line(lambda line: f"[pod/api-0/api] {STAMP} {line}"),
    "cri": each_line(lambda line: f"{STAMP} stderr P {line[:5]}\n{STAMP} stderr F {line[5:]}"),
}


@functools.cache
def read_clean(text):
    return analyze(file=write(text))


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_files_read_like_clean_ones(disguise):
    for text in GO, G1, PERF, TABLE, V8, OPENJ9:
        clean, disguised = read_clean(text), analyze(file=write(DISGUISES[disguise](text)))
        assert clean["hot"] or clean["pauses"]["count"]
        assert warnings(disguised) == warnings(clean)
        for section in "pauses", "mmu", "hot":
            assert disguised[section] == clean[section]


def test_other_commands_take_a_log_directly(folder):
    want = imported(G1)["pauses"]
    (folder / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(folder / "tmp")}
    assert analyze(file="input", env=environment)["pauses"] == want
    assert analyze(file="-", input=G1, env=environment)["pauses"] == want
    stallscope("plot", "input", write(gzip.compress(GO.encode()), "go.gz"), "-o", "mmu.svg")
    assert "<svg" in Path("mmu.svg").read_text() and os.listdir("tmp") == []


def test_gctrace():
    document = imported("12:00:00 start worker 7\n" * 5000 + GO)
    assert pauses(document) == [(100 * MS, 100500 * US), (110500 * US, 112500 * US),
                                (200 * MS, 200 * MS), (201500 * US, 201531 * US)]
    assert (document["recording"]["runtime"], document["recording"]["processors"]) == ("go", 8)
    assert curve(document, "stw")["evidence"] == "logged"
    assert notes("gctrace.no-assists")


def test_missing_cycles_are_not_taken_for_calm():
    broken = "gc 3 @5.000s 2%: 0.50+request failed\n"
    imported(GO + broken + GO.splitlines()[0].replace("1 @0.", "4 @9.") + "\n")
    assert "line 4" in told("input.unreadable-lines") and figures("gctrace.missing-cycles") == [{"cycles": 1}]
    assert query("SELECT start_ns, end_ns FROM coverage") == [(0, 201531 * US), (9100 * MS, 9112500 * US)]


@pytest.mark.parametrize("log, count", [(GO, 4), (G1, 2), (G1.split("\n", 1)[1], 2)])
def test_runs_are_split(log, count):
    once = imported(log)
    assert runs_in(log * 3) == 3
    for pid in "123":
        assert analyze("--pid", pid)["pauses"]["count"] == count
        assert analyze("--pid", pid)["mmu"] == once["mmu"]


@pytest.mark.parametrize("log", [
    "[1.000s] GC(7) Pause Young 1.000ms\n[9.000s] GC(0) Pause Young 1.000ms\n",
    "2024-01-31T12:00:01.000+0100: 1.000: [GC 9K->1K(99K), 0.1 secs]\n"
    "2024-01-31T13:00:09.000+0100: 9.000: [GC 9K->1K(99K), 0.1 secs]\n",
])
def test_a_restart_shows_even_if_uptime_rises(log):
    assert runs_in(log) == 2


def test_programs_that_share_a_log_are_split():
    lines = [f"Jan 31 12:00:00 web {unit}: {line}\n" for line in G1.splitlines()
             for unit in ("api[41]", "cron[7]", "api[42]") if "cron" not in unit or "Using" in line]
    log = "".join(lines).replace("cron[7]: [0.004s][info][gc] Using G1", "cron[7]: done")
    assert runs_in(log) == 2
    assert [analyze("--pid", pid)["pauses"]["count"] for pid in ("41", "42")] == [2, 2]


def test_a_pause_and_its_safepoint_are_one():
    listed = sorted(imported(G1)["pauses"]["list"], key=lambda pause: pause["start_ns"])
    assert [(p["end_ns"] - p["start_ns"], p["sync_ns"], p["cause"]) for p in listed] == [
        (9100 * US, 2 * MS, "Pause Young (Normal) (G1 Evacuation Pause)"),
        (1 * MS, 100 * US, "ThreadDump")]
    late = imported(G1.replace("[0.208s]", "[0.230s]"))["pauses"]
    assert (late["count"], late["total_ns"]) == (2, 10100 * US)


@pytest.mark.parametrize("first, second", [
    ("[1,000s]", "[1,500s]"),
    ("[1000ms][web][41][43][info][gc]", "[1500ms][web][41][43][info ][gc  ]"),
    ("[2024-01-31T12:00:59.750+0100]", "[2024-01-31T12:01:00.250+0100]"),
    ("[1706702400000ms]", "[1706702400500ms]"),
    ("[1.000s][77000000000ns][1000000000ns]", "[1.500s][77500000000ns][1500000000ns]"),
    ("[77000000000ns]", "[77500000000ns]"),
    ("INFO [main] [1.000s][gc]", "INFO [main] [1.500s][gc]"),
    ("2024-01-31T12:00:00.1Z", "2024-01-31T12:00:00.6Z"),
])
def test_decorators(first, second):
    (a, b), (c, d) = pauses(imported(f"{first} GC(3) Pause Remark 9M->9M(99M) 2,500ms\n"
                                     f"{second} GC(3) Pause Cleanup 9M->9M(99M) 1.000ms\n"))
    assert (b - a, d - c, d - b) == (2500 * US, 1 * MS, 500 * MS)


def test_a_log_with_no_times_is_refused():
    assert "uptime" in refused("[info][gc] GC(0) Pause Young (Allocation Failure) 9M->1M(99M) 2.500ms\n")
    assert "PrintGCTimeStamps" in refused("[GC (Allocation Failure)  9K->1K(99K), 0.0025 secs]\n")


def test_a_log_with_no_pauses_is_unknown():
    document = imported("[0.004s][info][gc] Using The Z Garbage Collector\n"
                        "[9.000s][info][gc] GC(0) Garbage Collection (Warmup) 9M(9%)->1M(1%)\n")
    assert document["pauses"] is None and notes("jvm-log.no-pauses")


def test_rounded_stamps_lose_no_time_and_nested_pauses_add_none():
    document = imported("[1.000s][gc] GC(0) Pause Young (A) 9M->1M(99M) 5.000ms\n"
                        "[1.003s][gc] GC(1) Pause Young (A) 9M->1M(99M) 3.400ms\n"
                        "[2.000s][gc] GC(3) Pause Full (A) 9M->1M(99M) 20.000ms\n"
                        "[2.000s][gc] GC(2) Pause Young (A) 9M->1M(99M) 20.500ms\n")
    assert [end - start for start, end in pauses(document)] == [5 * MS, 3400 * US, 20500 * US]


def test_zgc_and_shenandoah():
    document = imported("""\
[1.000s][info][gc,phases] GC(0) Y: Pause Mark Start (Major) 0.02ms
[1.001s] GC(0) Pause Roots Setup (ZWorker#0) 0.001ms
[1.100s][info][gc] Allocation Stall (pool (a) 1) 30.000ms
[1.100s][info][gc] Relocation Stall (main) 1.000ms
[1.200s][info][gc,phases] GC(0) O: Pause Mark End 0.010ms
[1.300s][info][gc] GC(1) Pause Final Roots 0.100ms
[1.400s][info][gc,stats] Phase: Pause Mark End  0.010 / 0.010  0.010 / 0.010 ms
""")
    assert (document["pauses"]["count"], document["pauses"]["total_ns"]) == (3, 130 * US)
    assert document["stalls"]["local-gc"]["total_ns"] == 31 * MS
    assert query("SELECT name FROM thread") == [("pool (a) 1",), ("main",)]
    assert warnings(document) == ""


JDK8 = """\
2024-01-31T12:00:01.000+0100: 1.000: [GC (Allocation Failure) 2024-01-31T12:00:01.000+0100: 1.000: [ParNew
Desired survivor size 9 bytes, new threshold 6 (max 6)
: 26K->4K(154K), 0.0090000 secs] 26K->4K(502K), 0.0100000 secs] [Times: user=0.01 sys=0.00, real=0.01 secs]
2024-01-31T12:00:01.011+0100: 1.011: Total time for which application threads were stopped: 0.0120000 seconds, Stopping threads took: 0.0010000 seconds
2,000: [GC concurrent-mark-end, 0,5000000 secs]
2,500: [CMS-concurrent-sweep: 0,100/0,100 secs]
3,000: [GC pause (G1 Evacuation Pause) (young), 0,0200000 secs]
   [GC Worker Start (ms): Min: 3000,1, Avg: 3000,2]
4.000: #7: [Full GC (System.gc()) 4.000: [GC concurrent-root-region-scan-end, 0.0001 secs]
 9M->1M(99M), 0.1000000 secs]
5.000: [Pause Init Mark, start]
5.003: [Pause Init Mark, 3.000 ms]
"""


def test_jdk8():
    document = imported(JDK8)
    assert pauses(document) == [(999 * MS, 1011 * MS), (3 * S, 3020 * MS), (4 * S, 4100 * MS),
                                (5 * S, 5003 * MS)]
    assert warnings(document) == ""


@pytest.mark.parametrize("log, cause", [
    ("1.000: [GCAdaptiveSizePolicy::update_averages:  survived: 9\n 9K->1K(99K), 0.2000000 secs]\n", "GC"),
    ("1.000: [GC TLAB: gc thread: 0x7f00 [id: 41] refills: 1\n 9K->1K(99K), 0.2000000 secs]\n", "GC"),
    ("1.000: [Full GC (Ergonomics) Before GC:\nMax Chunk Size: 9\n, 0.2000000 secs]\n", "Full GC (Ergonomics)"),
    ("1.000: [GC (CMS Final Remark) [YG occupancy: 9 K (99 K)]{Heap before GC invocations=1:\n"
     " par new generation total 99K, used 9K [0x1000, 0x2000, 0x3000)\n"
     "1.001: [GC (CMS Final Remark) 1.001: [ParNew: 9K->1K(99K), 0.0100000 secs], 0.0110000 secs]\n"
     "}\n1.012: [Rescan (parallel) , 0.1800000 secs][1 CMS-remark: 9K(99K)], 0.2000000 secs]\n",
     "GC (CMS Final Remark)"),
])
def test_jdk8_flags_that_print_inside_a_pause(log, cause):
    document = imported(log + "2.000: [GC 9K->1K(99K), 0.1000000 secs]\n")
    assert pauses(document) == [(1 * S, 1200 * MS), (2 * S, 2100 * MS)]
    assert (document["pauses"]["list"][0]["cause"], warnings(document)) == (cause, "")


SAFEPOINT = ('[61.000s][info][safepoint] Safepoint "Cleanup", Time since last: 9 ns, '
             'Reaching safepoint: 1000 ns, At safepoint: 2000 ns, Total: 3000 ns\n')


def young(time_s, cycle, duration_ms=5):
    return f"[{time_s:.3f}s][info][gc] GC({cycle}) Pause Young (A) 9M->1M(99M) {duration_ms:.3f}ms\n"


def test_the_programs_own_times_in_brackets_are_not_stamps():
    own = "WARN request timed out after [9000s]\n[main] answered in [15ms]\n"
    like_stamps = "[15ms] GET /\n[9000000ms] GET /slow\ntotal 9000.000: [ok]\n"
    log = young(5000, 8) + like_stamps + young(5000.5, 9) + "[5001.000s][info][gc,exit] Heap\n" + own
    recording = imported(log)["recording"]
    assert (recording["start_ns"], recording["end_ns"]) == (4999995 * MS, 5001 * S)
    assert recording["warnings"] == []


@pytest.mark.parametrize("rest, code, facts", [
    (young(60, 48), "jvm-log.missing-cycles", "40 2"),
    ("[1.500s][warning][  ]     12 messages dropped due to async logging\n", "jvm-log.dropped-lines", ""),
    (young(2, 8).replace("ms", "mslistening") + young(3, 9), "input.unreadable-lines", "line 2 (no duration)"),
    ("2.000: [Full GC 9K->1K\n3.000: [GC 9K->1K(99K), 0.1 secs]\n", "input.unreadable-lines", "never ends"),
])
def test_a_jvm_log_with_holes_is_a_lower_bound(rest, code, facts):
    document = imported(young(1, 7) + rest + SAFEPOINT)
    assert notes(code) and facts in told(code) and document["pauses"]["evidence"] == "lower-bound"


def test_a_collection_may_leave_no_line():
    document = imported(young(1, 7) + young(2, 9) + SAFEPOINT)
    assert (warnings(document), document["pauses"]["evidence"]) == ("", "logged")


@pytest.mark.parametrize("rest, condition, status", [
    (SAFEPOINT, "pause>50ms", 0), ("", "pause>50ms", 1), ("", "mmu(100ms,stw)<0.5", 1),
    ("", "pause>1ms", 3)])
def test_only_a_log_of_safepoints_rules_a_pause_out(rest, condition, status):
    imported(young(1, 7) + young(2, 8) + rest)
    stallscope("analyze", "out.db", "--fail-if", condition, status=status)


@pytest.mark.parametrize("log", [GO, G1, young(1, 0, 0.5) + young(2, 1, 0.5)])
def test_a_line_that_was_logged_twice_counts_once(log):
    twice = imported("".join(line * 2 for line in log.splitlines(True)))
    assert (twice["pauses"], warnings(twice)) == (read_clean(log)["pauses"], warnings(read_clean(log)))


def test_a_jvm_log_may_have_its_newest_line_first():
    document = imported(young(3, 9) + young(2, 8) + young(1, 7))
    assert (document["pauses"]["count"], warnings(document)) == (3, "")


def test_a_log_with_its_newest_line_first_says_what_to_do():
    cycles = [GO.splitlines(True)[0].replace("1 @0.", f"{n} @{n}.") for n in (9, 8, 7)]
    assert runs_in("".join(cycles)) == 3 and notes("input.runs.backwards")
    assert runs_in(G1 * 3) == 3 and not notes("input.runs.backwards")


def test_rounded_stamps_come_with_the_error_that_they_may_cause():
    def errors(log):
        imported(log)
        return [(round(note["error_ms"], 2), round(note["error_points"], 1))
                for note in figures("jvm-log.rounded")]

    close = young(1, 0, 0.01) + young(1.001, 1, 0.02) + young(1.05, 2, 0.025)
    assert errors(close) == [(0.03, 0.3)]
    assert errors(young(1, 0) + young(1.05, 1)) == [(1, 10)]
    assert not errors(young(1, 0) + young(2, 1))
    assert not errors(close.replace("[1.", "[1").replace("s][info]", "000000ns]"))


@pytest.mark.parametrize("log, count", [
    (G1[:-6], 1), (GO[:GO.index("0.031") + 3], 2), (JDK8[:JDK8.index(" 9M->1M")], 2),
    (gzip.compress(G1.encode(), 0)[:-30], 1),
])
def test_a_log_cut_short_gives_what_is_whole(log, count):
    document = imported(log)
    assert document["pauses"]["count"] == count and any(".cut-short" in code for code in codes())


def eventlog(*blocks, old=False):
    sizes = {9: 0, 10: 0, 12: 0, 18: 14, 19: 0xffff} | ({} if old else {45: 2, 53: 6, 54: 0})
    data = b"hdrbhetb" + b"".join(b"etb\0" + struct.pack(">HHII", kind, size, 0, 0) + b"ete\0"
                                  for kind, size in sizes.items()) + b"hetehdredatb"
    for capability, events in blocks:
        data += struct.pack(">HQIQH", 18, 0, 0, 0, capability)
        for kind, time_ms in events:
            payload = b"\0\2hi" if kind == 19 else bytes(sizes[kind])
            data += struct.pack(">HQ", kind, time_ms * MS) + payload
    return data + b"\xff\xff"


EVENTLOG = eventlog((0xffff, [(45, 0), (45, 0)]),
                    (1, [(9, 11), (10, 36), (19, 40), (12, 50), (9, 51), (54, 52), (10, 53)]),
                    (0, [(12, 10), (9, 30), (10, 35), (53, 35), (9, 50), (10, 54)]))


def test_eventlog_counts_each_collection_once_with_its_sync():
    document = imported(EVENTLOG)
    assert pauses(document) == [(10 * MS, 35 * MS), (50 * MS, 53 * MS)]
    assert [pause["sync_ns"] for pause in document["pauses"]["list"]] == [20 * MS, 1 * MS]
    assert (document["recording"]["processors"], warnings(document)) == (2, "")
    assert runs_in(EVENTLOG * 2) == 2


def test_an_old_eventlog_has_the_leaders_times():
    late = (0, [(9, 11), (10, 21), (9, 21), (10, 26)])
    leader = (1, [(12, 10), (9, 12), (10, 14), (12, 20), (9, 22), (10, 25)])
    for blocks in (late, leader), (leader, late):
        assert pauses(imported(eventlog(*blocks, old=True))) == [(10 * MS, 14 * MS), (20 * MS, 25 * MS)]
    one_thread = (0, [(9, 11), (10, 12), (9, 21), (10, 26)])
    assert pauses(imported(eventlog(one_thread, old=True))) == [(11 * MS, 12 * MS), (21 * MS, 26 * MS)]


def test_eventlog_cut_short_is_a_lower_bound():
    document = imported(EVENTLOG[:-55])
    assert pauses(document) == [(50 * MS, 53 * MS)] and notes("eventlog.cut-short")
    assert document["pauses"]["evidence"] == "lower-bound"
    assert "header" in refused(EVENTLOG[:40])


def test_an_event_that_runs_into_another_file_is_left_out():
    cut_in_last_time = eventlog((0, [(12, 10), (9, 11), (10, 12), (12, 20), (9, 21), (10, 22)]))[:-8]
    document = imported(cut_in_last_time + EVENTLOG)
    assert pauses(document) == [(10 * MS, 12 * MS)] and notes("eventlog.damaged")


@pytest.mark.parametrize("make, word", [
    (lambda: b"", "empty"),
    (lambda: b"Dear diary,\nnothing stalled.\n", "--type"),
    (lambda: gzip.compress(b"SQLite format 3" + bytes(100)), "unpack it"),
    (lambda: b"PERFILE2" + bytes(100), "perf script"),
    (lambda: gzip.compress(G1.encode())[:-8] + bytes(8), "damaged"),
    (lambda: G1.encode() + b"x" * (5 << 20), "line 6 is over the limit"),
    (lambda: gzip.compress(bytes(10 << 20)) * 100, "500 times"),
    (lambda: PERF.encode() + b"\t1300 main (/srv/api)\n" * 20000, "16384 frames"),
])
def test_refusals(make, word):
    assert word in refused(make())


def test_an_interrupted_import_leaves_nothing(spawn):
    importer = spawn(executable(), "import", "-", "-o", "out.db", stdin=subprocess.PIPE)
    importer.stdin.write("starting\n" * 100000)  # more than a pipe holds, so it is reading
    importer.stdin.flush()
    importer.terminate()
    importer.stdin.close()
    assert importer.wait() == 1 and os.listdir() == []


def chunks_of(kind):
    """Text that never repeats a time, a thread or a stack."""
    for i in range(1 << 30):
        rows = range(i * 1000, i * 1000 + 1000)
        if kind == "jvm-log":
            yield "".join(f"[{n}.500s][info][gc] GC({n}) Pause Young (A) 9M->1M(99M) 5.000ms\n" for n in rows)
        elif kind == "intervals":
            yield "start,end,kind,thread\n" * (i == 0) + "".join(f"{n},{n}.5,assist,t{n}\n" for n in rows)
        else:
            yield "".join(f"api {n % 4000000 + 1} {n}.000000: 1000 cpu-clock:\n\t1200 leaf{n} (/srv/api)\n"
                          f"\t1300 caller{n % 977} (/srv/api)\n\t1400 main{n % 983} (/srv/api)\n\n" for n in rows)


@pytest.mark.speed
@variants("kind", ["jvm-log", "intervals", "perf-script"])
@pytest.mark.parametrize("megabytes", [10, pytest.param(500, marks=pytest.mark.full)])
def test_memory_is_bounded(kind, megabytes):
    with subprocess.Popen([executable(), "import", "-", "-o", "out.db"], stdin=subprocess.PIPE) as importer:
        written = 0
        for chunk in chunks_of(kind):
            written += importer.stdin.write(chunk.encode())
            if written > megabytes * 10**6:
                break
        status = Path(f"/proc/{importer.pid}/status").read_text()
    assert importer.returncode == 0
    assert query("SELECT origin FROM recording") == [(kind,)]
    assert int(status.split("VmHWM:")[1].split()[0]) * 1024 < 100 * 10**6


def test_a_logs_spikes_are_its_pauses_and_no_better_known():
    def analyzed(length_ms):
        Path("gc.log").write_text("".join(
            f"[{n}.000s][info][gc] GC({n}) Pause Young (Normal) (G1 Evacuation Pause) 9M->1M(20M) {length_ms}.000ms\n"
            for n in range(1, 4)))
        return analyze(file="gc.log")

    evidence = {curve["name"]: curve["evidence"] for curve in analyzed(3)["mmu"]["curves"]}
    assert evidence["service"] == evidence["stw"] == "lower-bound"
    long = analyzed(200)
    assert [finding["code"] for finding in long["findings"]] == ["pause"]
    assert {spike["cause"]["code"] for spike in long["spikes"]} == {"cause.pause"}
