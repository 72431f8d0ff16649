"""Whatever a command waits for, a signal ends it, and no temporary file is left."""
import contextlib
import fcntl
import gzip
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

import scenes
from harness import (MS, S, SOURCE, analyze, change, error_line, executable, query, record, recorded_ns,
                     stallscope, start_recording, variants, wait_until)
from noted import codes

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])


def hidden_files():
    return list(Path().glob(".stallscope-*"))


@pytest.fixture
def full_pipe():
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    yield writing
    os.close(reading)
    os.close(writing)


@SIGNALS
@pytest.mark.parametrize("source", ["/dev/zero", "fifo", "-"])
@pytest.mark.parametrize("command", [["analyze"], ["import", "-o", "out.db"]], ids=lambda c: c[0])
def test_an_endless_input(spawn, folder, command, source, number):
    os.mkfifo("fifo")
    reader = spawn(executable(), *command, source, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
                   env={**os.environ, "TMPDIR": str(folder)})
    wait_until(hidden_files, "the import to begin")
    reader.send_signal(number)
    assert reader.wait(5) == (1 if command[0] == "import" else -number)
    assert os.listdir() == ["fifo"]
    reader.stdin.close()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_export_leaves_the_old_file(spawn, full_pipe, number):
    scenes.steady().save("out.db")
    change("DELETE FROM sample")
    Path("stacks").write_text("precious")
    # It says that there are no stacks while its file is open, and gets no further.
    exporter = spawn(executable(), "export", "out.db", "--as", "folded", "-o", "stacks",
                     stderr=full_pipe)
    wait_until(lambda: "pipe_write" in Path(f"/proc/{exporter.pid}/wchan").read_text(), "the export")
    assert hidden_files()
    exporter.send_signal(number)
    assert exporter.wait(5) == -number
    assert sorted(os.listdir()) == ["out.db", "stacks"] and Path("stacks").read_text() == "precious"


@variants("blocked", ["metrics-fifo", "metrics-stdout", "stderr"])
def test_a_blocked_output_holds_up_neither_recording_nor_its_end(spawn, full_pipe, blocked):
    os.mkfifo("fifo")
    target = spawn("sleep", 60)
    arguments, streams = {
        "metrics-fifo": (["--metrics", "fifo"], {}),
        "metrics-stdout": (["--metrics", "-"], {"stdout": full_pipe}),
        "stderr": (["--trigger", "pause>1s"], {"stderr": full_pipe}),  # it warns of the trigger
    }[blocked]
    recorder = spawn(executable(), "record", "-o", "out.db", "-p", target.pid, *arguments, **streams)
    wait_until(lambda: os.path.exists("out.db") and recorded_ns() > 2 * S, "the recording", 10)
    recorder.terminate()
    assert recorder.wait(10) == 0
    result = analyze()["recording"]
    assert result["complete"] and sorted(os.listdir()) == ["fifo", "out.db"]
    assert ("metrics.blocked" in codes()) == (blocked != "stderr")


def test_closed_streams():
    script = '"$0" record -o out.db --trigger "pause>1s" -- sh -c "! test -e /dev/fd/2" >&- 2>&-'
    subprocess.run(["sh", "-c", script, executable()], check=True, timeout=20)
    assert analyze()["recording"]["complete"]


def test_metrics_reach_a_pipe_that_is_read(spawn):
    os.mkfifo("fifo")
    reader = spawn("cat", "fifo")
    record("--metrics", "fifo", "--", "true")
    assert "stallscope_lost_records_total" in reader.stdout.read() and not codes("metrics")


def test_a_start_that_never_ends(spawn):
    os.mkfifo("fifo")
    recorder = spawn(executable(), "record", "--runtime", "./fifo", "--", "touch", "ran")
    wait_until(hidden_files, "the recorder to begin")
    recorder.terminate()
    assert recorder.wait(10) != 0 and os.listdir() == ["fifo"]


@pytest.mark.full
def test_a_reader_that_never_lets_go(spawn):
    recorder = start_recording(spawn, "-p", spawn("sleep", 60).pid)
    wait_until(lambda: recorded_ns() > 100 * MS, "a commit")
    with contextlib.closing(sqlite3.connect("out.db")) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM recording").fetchall()
        recorder.terminate()
        assert "keeps it locked" in recorder.communicate(timeout=15)[1] and recorder.returncode == 1
    assert analyze()["recording"]["complete"] is False


ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
SWITCH = "time_ns INTEGER, thread_id INTEGER, state INTEGER"


@pytest.mark.parametrize("table, script", [
    ("switch", f"CREATE VIEW switch AS {ENDLESS} SELECT i AS rowid, i AS time_ns, 1 AS thread_id,"
               " 1 AS state FROM n"),
    ("recording", f"CREATE VIEW recording AS {ENDLESS} SELECT old.* FROM n, old WHERE i < 0"),
    ("switch", "CREATE VIRTUAL TABLE switch USING fts5 (time_ns, thread_id, state)"),
    ("switch", "CREATE TABLE switch (time_ns INTEGER, thread_id INTEGER,"
               " state AS (length(hex(zeroblob(1000 + time_ns % 2))) > 0))"),
    ("switch", f"CREATE TABLE switch ({SWITCH}, RowId)"),
    ("switch", f"CREATE TABLE switch ({SWITCH}, PRIMARY KEY (time_ns)) WITHOUT ROWID"),
    ("switch", "CREATE TABLE switch (time_ns INTEGER)"),
    ("thread", "CREATE TABLE thread AS SELECT * FROM old ORDER BY id DESC"),
], ids="view header-view virtual generated rowid without-rowid short keyless".split())
def test_a_table_that_is_not_ours(table, script):
    scenes.steady().save("out.db")
    change(f"PRAGMA legacy_alter_table = ON; ALTER TABLE {table} RENAME TO old; {script}")
    line = error_line(stallscope("analyze", "out.db", status=1, timeout=10))
    assert "out.db" in line and "damaged" in line and "copy it again" in line


def test_pages_that_lead_to_the_same_rows_without_end():
    scenes.steady().save("out.db")
    (root,), = query("SELECT rootpage FROM sqlite_schema WHERE name = 'thread'")
    content = bytearray(Path("out.db").read_bytes())
    size = int.from_bytes(content[16:18], "big")

    def interior(child, cells=200):
        """A page of a table's b-tree, all of whose branches lead to one child."""
        cell, at = child.to_bytes(4, "big") + b"\x01", size - 5 * cells
        head = b"\x05\0\0" + cells.to_bytes(2, "big") + at.to_bytes(2, "big") + b"\0" + cell[:4]
        places = b"".join((at + 5 * i).to_bytes(2, "big") for i in range(cells))
        return (head + places).ljust(at, b"\0") + cell * cells

    content += content[(root - 1) * size:root * size]
    for _ in range(6):
        content += interior(len(content) // size)
    content[(root - 1) * size:root * size] = interior(len(content) // size)
    content[28:32] = (len(content) // size).to_bytes(4, "big")
    Path("out.db").write_bytes(content)
    assert "damaged" in error_line(stallscope("analyze", "out.db", status=1, timeout=10))


def test_an_endless_sampling_period():
    Path("out.db").write_bytes(gzip.decompress((SOURCE / "tests/fixtures/format-1.db.gz").read_bytes()))
    change(f"UPDATE coverage SET period_ns = {2**63 - 1}")
    stallscope("report", "out.db", "-o", "out.html", timeout=10)


def test_what_a_user_adds_is_neither_refused_nor_run():
    record("--", "sleep", "0.1")
    before = analyze()
    change(f"""CREATE VIEW mine AS {ENDLESS} SELECT * FROM n; CREATE INDEX by_time ON sample (time_ns);
        CREATE TABLE remarks (text); ALTER TABLE pause ADD COLUMN remark TEXT DEFAULT ''; ANALYZE;
        CREATE TRIGGER slow AFTER INSERT ON reading BEGIN SELECT max(i) FROM mine; END""")
    assert analyze() == before
    Path("load.csv").write_text("time_s,rate\n0.01,1\n0.02,2\n")
    stallscope("import", "load.csv", "--into", "out.db", timeout=10)


def test_a_journal_that_is_a_pipe():
    scenes.steady().save("out.db")
    os.mkfifo("out.db-journal")
    result = stallscope("analyze", "out.db", status=None, timeout=10)
    assert result.returncode == 0 or "out.db-journal" in error_line(result)
