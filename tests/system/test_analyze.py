"""`analyze` as a command: its options, its JSON, its conditions, its terminal and its errors."""
import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import shutil
import sqlite3
import struct
import subprocess
import termios
import unicodedata
from pathlib import Path

import pytest
import scenes
from harness import MS, ORDINARY_USER, S, SOURCE, analyze, change, error_line, executable, stallscope, wait_until

HOSTILE = "a\x1b[2J\x1b]title\x07\r\n\x9b31m\u202e%s%n\"\\') OR 1 --<b>"

# What scripts rely on. A tuple lists choices, and a list has the shape of each element.
INT, TEXT, REAL = (int, None), (str, None), (int, float, None)
STACK = ([str], None)
SHARES = [{"stack": STACK, "ns": int}]
SYMBOLS = [{"symbol": str, "self_ns": int, "total_ns": int}]
EVIDENCE = ("exact", "logged", "sampled", "lower-bound")
SHAPE = {
    "recording": {"start_ns": INT, "end_ns": INT, "pid": INT, "runtime": str, "processors": INT,
                  "samples": int, "lost": int, "cut_stacks": int, "cpu_ns": INT, "complete": bool,
                  "engine": (str, type(None)),
                  "warnings": [str],
                  "processes": [{"pid": INT, "name": TEXT, "runtime": str, "cpu_ns": INT}]},
    "findings": [{"kind": ("pause", "straggler", "assist", "sweep", "fault", "convoy", "memory",
                           "steal", "throttle", "runqueue", "knee", "growth"),
                  "summary": str, "cost_ns": INT}],
    "hot": SYMBOLS,
    "waits": (SHARES, None),
    "mmu": {"curves": [{"name": str, "evidence": EVIDENCE,
                        "points": [{"window_ns": int, "mmu": REAL, "worst_start_ns": int}]}]},
    "pauses": (None, {"evidence": EVIDENCE, "count": int, "total_ns": int, "max_ns": INT,
                      "p50_ns": INT, "p99_ns": INT, "symbols": SYMBOLS,
                      "list": [{"start_ns": int, "end_ns": int, "sync_ns": INT, "stack": STACK,
                                "straggler": (None, {"tid": INT, "stack": STACK, "state": (
                                    "running", "runnable", "asleep", None)})}]}),
    "stalls": {"runqueue": {"evidence": EVIDENCE, "total_ns": int,
                            "sites": [{"symbol": str, "ns": int}]}},
}


def fits(value, shape):
    if isinstance(shape, tuple):
        return any(fits(value, choice) for choice in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(key in value and fits(value[key], part)
                                               for key, part in shape.items())
    return type(value) is shape if isinstance(shape, type) else value == shape


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def text(*arguments, **options):
    return stallscope("analyze", "out.db", *arguments, **options).stdout


def curves(report):
    return {curve["name"]: curve["points"] for curve in report["mmu"]["curves"]}


@pytest.fixture
def pausing():
    """39 pauses of about 20 ms in 4 s, and 60 ms more in the one at 2.05 s."""
    scenes.pausing().save("out.db")


@pytest.mark.parametrize("scene", [scenes.pausing, scenes.steady])
def test_json_has_the_promised_shape(scene):
    scene().save("out.db")
    report = analyze()
    assert [key for key in SHAPE if not fits(report[key], SHAPE[key])] == []


def test_every_json_field_is_documented(pausing):
    change(f"INSERT INTO note (time_ns, process_id, kind, text) VALUES ({scenes.START_NS}, NULL, 'info', 'It began.')")
    report = analyze("--only", ",".join(SHAPE))
    documented = set(re.findall(r"`([\w-]+)`", (SOURCE / "docs" / "json.md").read_text()))
    assert keys_of(report) - documented == set()


def test_top_cuts_lists_and_not_totals(pausing):
    whole, cut = analyze(), analyze("--top", "2")
    lengths = [pause["end_ns"] - pause["start_ns"] for pause in whole["pauses"]["list"]]
    assert len(lengths) == 39 and lengths == sorted(lengths, reverse=True)
    assert cut["pauses"]["list"] == whole["pauses"]["list"][:2] and cut["hot"] == whole["hot"][:2]
    assert (cut["pauses"]["count"], cut["pauses"]["total_ns"]) == (39, sum(lengths))
    assert len(json.loads(text("--format", "json"))["pauses"]["list"]) == 20


def test_only_picks_sections(pausing):
    assert set(analyze("--only", "mmu,hot")) == {"mmu", "hot"}
    shown = text("--only", "pauses")
    assert "late in poll < PQexec" in shown and "On a CPU" not in shown and "MMU" not in shown


def test_from_and_to_count_from_the_start_and_clip(pausing):
    report = analyze("--from", "2060ms", "--to", "2.1s")
    assert report["recording"]["start_ns"] == scenes.START_NS + 2060 * MS
    assert (report["pauses"]["count"], report["pauses"]["total_ns"]) == (1, 40 * MS)
    assert analyze("--to", "1s")["pauses"]["count"] == 10
    assert "straggler" not in [finding["kind"] for finding in analyze("--from", "3s")["findings"]]


def test_windows_are_sorted_and_measured(pausing):
    report = analyze("--windows", "1m,60ms,500us,60ms")
    stw = curves(report)["stw"]
    assert [point["window_ns"] for point in stw] == [MS // 2, 60 * MS, 60 * S]
    assert (stw[1]["mmu"], stw[1]["worst_start_ns"]) == (0, scenes.START_NS + 2050 * MS)
    assert stw[1]["worst"][0]["symbols"][0] == {"symbol": "poll", "kind": "stw", "ns": 60 * MS}
    assert stw[2]["measured_ns"] == 4 * S
    assert stw[2]["mmu"] == pytest.approx(1 - report["pauses"]["total_ns"] / (4 * S))


def test_include_and_per_thread():
    scene = scenes.steady(sources=scenes.SOURCES + ("assist",))
    scene.insert("stall", thread_id=1, kind="assist", start_ns=scenes.START_NS + S,
                 end_ns=scenes.START_NS + S + 80 * MS)
    scene.save("out.db")
    options = ["--include", "assist", "--windows", "100ms"]
    assert curves(analyze(*options))["custom"][0]["mmu"] == pytest.approx(0.6)
    assert curves(analyze(*options, "--per-thread"))["custom"][0]["mmu"] == pytest.approx(0.2)
    assert "custom" not in curves(analyze("--include", "stw"))
    assert "no custom curve" in " ".join(text("--include", "stw").split())


def test_work_grows_with_the_processes_and_not_with_their_square():
    """As in the recording of a build or a shell script."""
    def cpu_s(count):
        scene = scenes.steady(count * MS)
        for n in range(2, count):
            life = {"start_ns": scenes.START_NS + n * MS, "end_ns": scenes.START_NS + (n + 1) * MS}
            scene.insert("process", id=n, pid=5000 + n, **life)
            scene.insert("thread", id=n + 1, process_id=n, tid=5000 + n, **life)
            scene.insert("coverage", process_id=n, source="throttle", evidence="sampled", **life)
            scene.sleep(n, n * MS, "main;wait")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        report = analyze(file=scene.save(f"{count}.db"))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert sum(wait["ns"] for wait in report["waits"]) == (count - 2) * MS
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    assert cpu_s(4000) < 25 * cpu_s(400)


def test_with_no_file_the_newest_recording_is_read():
    assert "no recording in this folder" in error_line(stallscope("analyze", status=1))
    os.utime(scenes.steady().save("stallscope-2.db"), (1, 1))
    scenes.pausing().save("stallscope-1.db")
    result = stallscope("analyze")
    assert "stallscope-1.db" in result.stderr and "late thread" in result.stdout


@pytest.mark.parametrize("arguments, status, words", [
    ("--format xml", 2, "text, json"), ("--only pause", 2, "pauses"), ("--only ,", 2, "--only"),
    ("--top -1", 2, "--top"), ("--top 1x", 2, "--top"), ("--windows 10", 2, "unit"),
    ("--windows 0", 2, "longer than 0"), ("--windows 1ms,", 2, "--windows"),
    ("--windows 99999999999999999999d", 2, "--windows"), ("--include gc", 2, "assist"),
    ("--per-thread", 2, "--include"), ("--from 2s --to 1s", 2, "later than"),
    ("--from 1h", 2, "only 4.00 s long"), ("--pid 7", 1, "4121"), ("--pid me", 2, "--pid"),
    ("--fail-if pause", 2, "pause>50ms"), ("--fail-if pause>50", 2, "unit"),
    ("--frobnicate", 2, "--help"), ("out.db", 2, "compare")])
def test_wrong_options(pausing, arguments, status, words):
    result = stallscope("analyze", "out.db", *arguments.split(), status=status)
    assert words in error_line(result) and not result.stdout


@pytest.mark.parametrize("conditions, status, words", [
    (["pause>50ms"], 3, "pause>50ms holds: the longest pause was"), (["pause>1s"], 0, ""),
    (["mmu(100ms)<0.5"], 3, "holds"), (["mmu(1s)<50%"], 0, ""), (["mmu(10ms,stw)<0.1"], 3, "holds"),
    (["pause>1s", "mmu(100ms)<0.5"], 3, "mmu(100ms)<0.5 holds"),
    (["memory"], 1, "cannot decide memory"), (["pause>1s", "memory"], 1, "cannot decide"),
    (["memory", "pause>50ms"], 3, "holds"), (["mmu(1ms,effective)<0.5"], 1, "sampled")])
def test_fail_if(pausing, conditions, status, words):
    options = [word for condition in conditions for word in ("--fail-if", condition)]
    result = stallscope("analyze", "out.db", "--format", "json", *options, status=status)
    assert words in result.stderr and bool(result.stderr) == bool(words)
    assert json.loads(result.stdout)["pauses"]["count"] == 39


@pytest.mark.parametrize("condition", ["pause>1ms", "mmu(100ms)<0.5", "mmu(100ms,stw)<0.5"])
def test_no_source_of_pauses_does_not_pass_a_condition(condition):
    scenes.steady().save("out.db")
    line = error_line(stallscope("analyze", "out.db", "--fail-if", condition, status=1))
    assert "cannot decide" in line and "--pause" in line


def test_a_flight_recording_says_what_it_kept(pausing):
    at = scenes.START_NS
    change(f"""
        INSERT INTO expiry VALUES (1, {at}, {at + 2 * S}), (2, {at + 2500 * MS}, {at + 3500 * MS});
        DELETE FROM sample WHERE EXISTS (
            SELECT 1 FROM expiry WHERE time_ns BETWEEN start_ns AND end_ns);
        DELETE FROM pause WHERE EXISTS (
            SELECT 1 FROM expiry WHERE pause.end_ns BETWEEN expiry.start_ns AND expiry.end_ns);
        INSERT INTO note (time_ns, process_id, kind, text) VALUES ({at + 2050 * MS}, NULL, 'info', 'The trigger held.')""")
    screen = " ".join(" ".join(text().splitlines()[:24]).split())
    assert "kept for 1.00 s (2.000 s to 2.500 s, 3.500 s to 4.000 s)" in screen
    assert "The trigger held." in screen and "The trigger held." not in text("--from", "3s")
    assert "has expired" in text("--to", "1s") and "Nothing found" not in text("--to", "1s")
    undecided = stallscope("analyze", "out.db", "--fail-if", "pause>1s", status=1)
    assert "25% of the time" in undecided.stderr


@contextlib.contextmanager
def on_terminal(*arguments, command="analyze", columns=80, **environment):
    """Runs a command on a terminal, and gives a function that returns all that it has written."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "COLUMNS": "", "NO_COLOR": "", "TERM": "xterm", **environment}
    written = bytearray()

    def read(until=None):
        with contextlib.suppress(OSError):  # it has ended
            while not (until and until.encode() in written):
                written.extend(os.read(ours, 65536))
        return written.decode().replace("\r\n", "\n")

    with subprocess.Popen([executable(), command, "out.db", *arguments], stdout=theirs,
                          stderr=theirs, env=environment) as process:
        os.close(theirs)
        yield read
        read()
    os.close(ours)
    assert process.returncode == 0, written


def terminal_text(*arguments, **options):
    with on_terminal(*arguments, **options) as read:
        return re.sub(r"stallscope: [\w ]+\.\.\. \d+ s\x1b\[K\r|\x1b\[K", "", read())


def test_colour_is_for_terminals_that_want_it(pausing):
    assert "\x1b[1m" in terminal_text()
    assert "\x1b" not in terminal_text(NO_COLOR="1") + terminal_text(TERM="dumb") + text()
    assert json.loads(terminal_text("--format", "json"))


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_lines_fit_the_terminal_and_a_pipe_gets_whole_names(columns):
    name = "::".join(["收集器", "Compactor<Region>"] * 8)
    scenes.pausing(odd_name=name).save("out.db")
    lines = "".join(terminal_text(*more, columns=columns, NO_COLOR="1")
                    for more in ([], ["--top", "3"])).splitlines()
    widths = [sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)
              for line in lines]
    assert len(lines) > 20 and max(widths) <= columns
    assert name in text()


def test_the_verdict_fits_one_screen(pausing):
    screen = " ".join(terminal_text(NO_COLOR="1").splitlines()[:24])
    assert "Thread 4122 was asleep in poll < PQexec < query" in screen and "window " in screen


def test_hostile_names_stay_text():
    scenes.pausing(odd_name=HOSTILE).save("out.db")
    change("""UPDATE process SET name = (SELECT name FROM thread WHERE id = 3);
              UPDATE process SET name = name || CAST(x'ff' AS TEXT);
              UPDATE pause SET cause = (SELECT name FROM process);
              INSERT INTO note (time_ns, process_id, kind, text) SELECT NULL, NULL, 'warning', name FROM process""")
    for shown in terminal_text(NO_COLOR="1"), text(), text("--top", "0"), text("--format", "json"):
        assert "%s%n" in shown
        assert not [c for c in shown if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")]
    assert HOSTILE in [entry["symbol"] for entry in analyze()["hot"]]


def test_long_work_shows_progress_on_a_terminal(pausing):
    with contextlib.closing(sqlite3.connect("out.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with on_terminal(NO_COLOR="1") as read:
            assert "reading the recording..." in read(until="\r")
            holder.execute("ROLLBACK")
            assert "\r\x1b[Kapi-server" in re.sub(r"stallscope: analyzing.*\r\x1b\[K", "", read())


@pytest.mark.parametrize("command, arguments, doing", [
    ("compare", ["out.db"], "comparing"), ("export", ["--as", "csv", "-o", "a.csv"], "exporting")])
def test_other_commands_show_progress_too(pausing, command, arguments, doing):
    with contextlib.closing(sqlite3.connect("out.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with on_terminal(*arguments, command=command) as read:
            shown = read(until="\r")
            holder.execute("ROLLBACK")
    assert f"{doing}..." in shown


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(pausing):
    with subprocess.Popen([executable(), "analyze", "out.db", "--top", "0", "--format", "json"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        wait_until(lambda: process.poll() is not None, "it to end")
        assert process.stderr.read() == b""
    with open("/dev/full", "w") as full:
        result = stallscope("analyze", "out.db", status=1, capture_output=False, stdout=full,
                            stderr=subprocess.PIPE)
    assert "space" in error_line(result)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


def scribble(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 8192 * 4096)
        file.write(b"\xff" * 40960)


@pytest.mark.parametrize("spoil, cause, remedy", [
    (lambda path: path.unlink(), "No such file", "check the name"),
    (lambda path: cut(path, 0), "empty", "copy it again"),
    (lambda path: cut(path, 50), "cut short", "copy it again"),
    (lambda path: cut(path, 8192), "cut short", "copy it again"),
    (lambda path: cut(path, -1), "cut short", "copy it again"),
    (scribble, "damaged", "copy it again"),
    (lambda path: shutil.copy(executable(), path), "a program", "stallscope record"),
    (lambda path: path.write_text("Dear diary\n"), "not a recording", "--type"),
    (lambda path: (path.unlink(), change("CREATE TABLE pause (x)")), "another program's", "record"),
    (lambda path: change("PRAGMA user_version = 999"), "format 999", "newer stallscope"),
    (lambda path: change("DROP TABLE stall"), "damaged", "copy it again"),
    (lambda path: change("DELETE FROM recording"), "no header", "record again"),
], ids="missing empty header pages byte scribbled binary prose foreign newer table no-header".split())
def test_bad_input(pausing, spoil, cause, remedy):
    spoil(Path("out.db"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = stallscope("analyze", "out.db", status=1)
    line = error_line(result)
    assert "out.db" in line and cause in line and remedy in line and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_folder_and_an_unreadable_file(pausing):
    assert "folder" in error_line(stallscope("analyze", ".", status=1))
    Path("out.db").chmod(0)
    result = stallscope("analyze", "out.db", status=1, **ORDINARY_USER)
    assert "Permission denied" in error_line(result)
