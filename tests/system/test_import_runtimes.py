"""`import` of V8's and OpenJ9's logs, and of the files that perf and jfr read."""
import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import CONDA, MS, US, analyze, build_c, error_line, need, query, stallscope, variants
from importing import imported, pauses, refused, write
from noted import codes, notes
from results import warnings
from toolchains import java_command


def causes():
    return [cause for cause, in query("SELECT cause FROM pause ORDER BY start_ns")]


@pytest.mark.parametrize("message, cause", [
    ("Mark-sweep 39.3 (71.5) -> 34.3 (68.6) MB, 6.5 ms [allocation failure].", "Mark-sweep"),
    ("Mark-sweep (reduce) 39.3 (71.5) -> 34.3 (68.6) MB, 6.5 / 0.2 ms  (+ 14.8 ms in 23 steps)", "Mark-sweep (reduce)"),
    ("Scavenge 1.6 (2.3) -> 0.9 (3.3) MB, pooled: 0 MB, 6.50 / 0.00 ms  (average mu = 1.000)", "Scavenge"),
    ("Incremental Mark-Compact 19,6 (28,9) -> 18,0 (27,9) MB, pooled: 0,0 MB, 6,50 / 0,00 ms", "Incremental Mark-Compact"),
    ("pause=6.5 mutator=6.6 gc=mc reduce_memory=0", "Mark-Compact"),
    ('GC: {"pause":6.5,"mutator":7.571,"gc":"s","reduce_memory":false}', "Scavenge"),
])
def test_v8_lines(message, cause):
    document = imported(f"[1:2] 5 ms: ready\nworking...[41:0x55d0c0]      866 ms: {message}\n")
    assert (pauses(document), causes(), warnings(document)) == ([(859500 * US, 866 * MS)], [cause], "")
    assert [document["recording"][key] for key in ("origin", "runtime", "pid")] == ["v8-trace-gc", "v8", 41]


def scavenge(time_ms, owner="41:0xa0"):
    return f"[{owner}] {time_ms:8} ms: Scavenge 4.1 (4.2) -> 3.8 (5.2) MB, 2.0 / 0.0 ms  task\n"


def test_each_isolate_and_each_restart_is_a_run():
    imported(scavenge(100) + scavenge(20, "41:0xb0") + scavenge(200) + scavenge(30, "42:0xa0") + scavenge(50))
    assert query("SELECT pid, count(*) FROM pauses GROUP BY pid") == [(2, 1), (4, 1), (41, 2), (42, 1)]
    assert notes("trace-gc.isolates")


def test_what_a_crash_report_repeats_counts_once():
    log = scavenge(100) + scavenge(200) + scavenge(300)
    document = imported(log + "<--- Last few GCs --->\n" + log[9:] + "<--- JS stacktrace --->\n")
    assert (document["pauses"]["count"], warnings(document)) == (3, "")


@pytest.mark.parametrize("broken", [
    "[41:0xb0] " + scavenge(150), scavenge(150)[9:], scavenge(150)[:35] + "GET /\n"])
def test_a_v8_line_that_other_output_broke_makes_a_lower_bound(broken):
    document = imported(scavenge(100) + broken + scavenge(200))
    assert (document["pauses"]["count"], document["pauses"]["evidence"]) == (2, "lower-bound")
    assert notes("input.unreadable-lines")


@variants("version", ["", "22", "24", "26"])
def test_trace_of_a_real_node(version):
    node = need(CONDA / f"node{version}/bin/node" if version else "node")
    script = "let kept = []; for (let i = 0; i < 3e5; i++) kept.push({i}); console.log('[1:2] done'); gc()"
    log = subprocess.run([node, "--trace-gc", "--expose-gc", "-e", script], capture_output=True, text=True,
                         check=True).stdout
    lengths_ms = [float(ms) for ms in re.findall(r"MB, ([\d.]+) / ", log)]
    assert warnings(imported(log)) == "" and len(lengths_ms) > 2
    assert query("SELECT count(*), sum(end_ns - start_ns) FROM pause") == [
        (len(lengths_ms), pytest.approx(sum(lengths_ms) * MS))]


OPENJ9 = """\
<?xml version="1.0" ?>
<verbosegc xmlns="http://www.ibm.com/j9/verbosegc" version="0123abc_CMPRSS">
<initialized id="1" timestamp="2024-01-31T12:00:00.000">
  <attribute name="gcPolicy" value="-Xgcpolicy:gencon" />
</initialized>
<exclusive-start id="2" timestamp="2024-01-31T12:00:01.000" intervalms="1000.000">
  <response-info timems="4.000" idlems="0.030" threads="3" lastid="00000000303A2A00" lastname="a &lt;b&gt;" />
</exclusive-start>
<gc-start id="3" type="scavenge" contextid="4" timestamp="2024-01-31T12:00:01.000">
</gc-start>
a < b & the program's own words
<gc-end id="4" type="scavenge" contextid="4" durationms="25.007" timestamp="2024-01-31T12:00:01.025">
</gc-end>
<exclusive-end id="5" timestamp="2024-01-31T12:00:01.025" durationms="25.500" />

<concurrent-end id="6" type="scavenge" timestamp="2024-01-31T12:00:02.000" durationms="900.000" />
<exclusive-start id="7" timestamp="2024-01-31T12:00:03.000" intervalms="2000.000">
  <response-info timems="0.000" idlems="0.000" threads="0" lastid="00000000303A2A00" lastname="main" />
</exclusive-start>
<gc-start id="8" type="scavenge" contextid="4" timestamp="2024-01-31T12:00:03.000" />
<gc-start id="9" type="global" contextid="4" timestamp="2024-01-31T12:00:03.010" />
<exclusive-end id="10" timestamp="2024-01-31T12:00:03.200" durationms="200.000" />
</verbosegc>"""


def test_openj9():
    document = imported(OPENJ9, env={**os.environ, "TZ": "XXX-1"})
    assert pauses(document) == [(996 * MS, 1025500 * US), (3000 * MS, 3200 * MS)]
    assert [pause["sync_ns"] for pause in document["pauses"]["list"]] == [0, 4 * MS]
    assert (causes(), warnings(document)) == (["scavenge", "global"], "")
    assert query("SELECT origin, wall_ns FROM recording") == [("openj9", 1706698800 * 10**9)]
    assert "ZGC" not in stallscope("analyze", "out.db").stdout


@pytest.mark.parametrize("log, count, code", [
    (OPENJ9[:OPENJ9.index('<gc-start id="9"')], 1, "jvm-log.cut-short"),
    (OPENJ9[:OPENJ9.index('200.000') + 2], 1, "input.cut-short"),
    (OPENJ9.replace('<exclusive-end id="5"', "lost"), 1, "input.unreadable-lines"),
    (OPENJ9.replace("<concurrent-end id=\"6\" type=\"scavenge\"", '<gc-op type="heartbeat"'), 2, "verbose-gc.metronome"),
], ids=["cut", "cut-in-tag", "lost-end", "metronome"])
def test_what_an_openj9_log_lacks_is_told(log, count, code):
    assert imported(log)["pauses"]["count"] == count and code in codes()


def test_an_older_j9_log_is_named():
    assert "Java 7" in refused('<verbosegc version="200811_07">\n<af type="tenured" id="1">\n</af>\n')


def jfr_event(kind, start_s, duration, **values):
    return (f'<event type="jdk.{kind}">\n<value name="startTime">2024-01-31T12:00:{start_s:012.9f}Z</value>\n'
            f'<value name="duration">PT{duration}</value>\n<struct name="eventThread">\n'
            '<value name="javaName">main</value>\n<struct name="group" xsi:nil="true"/>\n'
            '<value name="name">not its name</value>\n</struct>\n' +
            "".join(f'<value name="{name}">{value}</value>\n' for name, value in values.items()) + "</event>\n")


def test_what_jfr_prints():
    document = imported("<recording>\n" + "".join([
        jfr_event("GCPhasePause", 1, "0.005S", gcId=7, name="GC Pause"),
        jfr_event("GarbageCollection", 1, "9S", gcId=7, name="G1New", cause="System.gc()"),
        jfr_event("ExecuteVMOperation", 2.031, "1M0.5S", operation="HeapDumper", safepoint="true", safepointId=4),
        jfr_event("SafepointBegin", 2, "0.03S", safepointId=4),
        jfr_event("SafepointBegin", 1.5, "0.02S", safepointId=3),
        jfr_event("ExecuteVMOperation", 1.7, "0.1S", operation="Handshake", safepoint="false", safepointId=0),
        jfr_event("ZAllocationStall", 1.8, "0.1S")]) + "</recording>\n")
    assert pauses(document) == [(0, 5 * MS), (500 * MS, 520 * MS), (1000 * MS, 61531 * MS)]
    assert causes() == ["G1New (System.gc())", "safepoint", "HeapDumper"]
    assert (document["pauses"]["evidence"], warnings(document)) == ("lower-bound", "")
    assert query("SELECT name, stall.end_ns - stall.start_ns FROM stall JOIN thread ON id = thread_id") == [
        ("main", 100 * MS)]


@pytest.fixture
def scratch():
    """An environment whose TMPDIR must be left empty."""
    Path("tmp").mkdir()
    yield {**os.environ, "TMPDIR": os.path.abspath("tmp")}
    assert os.listdir("tmp") == []


def test_a_real_jfr_file(scratch):
    command = java_command("Safepoints.java", "-Xmx64m", "-XX:+UseG1GC", "-XX:StartFlightRecording=filename=a.jfr")
    assert subprocess.run([*command, "churn", "100"], capture_output=True).returncode == 7
    summary = subprocess.run([need("jfr"), "summary", "a.jfr"], capture_output=True, text=True, check=True).stdout
    count = int(re.search(r"jdk.GCPhasePause +(\d+)", summary)[1])
    data = Path("a.jfr").read_bytes()
    # Twice, the second time with a cut chunk after it, under a name that jfr refuses.
    stallscope("import", "a.jfr", write(gzip.compress(data + data[:999]), "$(b) .gz"), "-o", "out.db", env=scratch)
    assert query("SELECT count(*) FROM pause WHERE cause LIKE '%(%)'") == [(count,)] and count > 0
    assert notes("jfr.cut-short") and analyze()["recording"]["origin"] == "jfr"
    assert "no whole chunk" in error_line(stallscope("analyze", write(data[:999]), status=1, env=scratch))


@pytest.mark.root
def test_a_real_perf_data_file(scratch):
    subprocess.run([need("perf"), "record", "-q", "-N", "-g", "-o", "./-a $(b)", "-F", "999", "--",
                    build_c("stack_shapes.c"), "100", "split"], check=True)
    text = subprocess.run(["perf", "script", "-i", "./-a $(b)"], capture_output=True, text=True, check=True).stdout
    want = [entry["symbol"] for entry in imported(text)["hot"]]
    for name in "./-a $(b)", write(gzip.compress(Path("-a $(b)").read_bytes())):
        document = analyze(file=name, env=scratch)
        assert [entry["symbol"] for entry in document["hot"]] == want and "half" in want
        assert document["recording"]["origin"] == "perf-data"


JFR_CHUNK = b"FLR\0\0\2\0\1" + b"".join(n.to_bytes(8, "big") for n in (100, 0, 0, 10**18, 10**9, 0, 10**9)) + bytes(36)


@pytest.mark.parametrize("data, words", [(b"PERFILE2" + bytes(99), "perf script"), (JFR_CHUNK, "jfr print")])
def test_without_its_tool_a_file_is_named_and_with_it_the_tools_words_are_shown(data, words, scratch):
    message = error_line(stallscope("analyze", write(data), status=1, env={**scratch, "PATH": "/nonexistent"}))
    assert words in message and "not installed" in message
    tool = Path(write("#!/bin/sh\necho too new >&2\nexit 1\n", words.split()[0]))
    tool.chmod(0o755)
    message = error_line(stallscope("analyze", "input", status=1, env={**scratch, "PATH": os.getcwd()}))
    assert f"'{words}' cannot read it (too new)" in message


@pytest.mark.parametrize("data, kind", [(JFR_CHUNK, "jvm-log"), (OPENJ9, "perf-data")], ids=["jfr", "text"])
def test_a_wrong_type_is_refused(data, kind):
    assert "leave out --type" in refused(data, "--type", kind)
