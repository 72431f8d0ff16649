"""A recording of each released format opens whole, and gives the JSON that it gave then."""
import contextlib
import fcntl
import gzip
import json
import os
import re
import resource
import select
import sqlite3
from pathlib import Path

import pytest
from harness import ORDINARY_USER, SOURCE, analyze, change, error_line, executable, preloading, query, stallscope

FIXTURES = SOURCE / "tests" / "fixtures"
FORMATS = sorted(int(path.name.split(".")[0].split("-")[1]) for path in FIXTURES.glob("format-*.db.gz"))
# Fields that hold sentences, whose words may change. Of `memory`, so does `evidence`.
SENTENCES = {"summary", "headline", "detail", "advice", "warnings", "why", "hints", "settle"}


def unpack(number):
    Path("old.db").write_bytes(gzip.decompress((FIXTURES / f"format-{number}.db.gz").read_bytes()))
    return json.loads((FIXTURES / f"format-{number}.json").read_text())


def assert_still_there(then, now, where="result"):
    """Later releases may add fields, curves and kinds of time, and reword sentences, and nothing else."""
    field = where.rpartition(".")[2].partition("[")[0]
    if isinstance(then, str) and (field in SENTENCES or where.startswith("result.memory.evidence")):
        assert isinstance(now, str), where
    elif isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key}"
            assert_still_there(value, now[key], f"{where}.{key}")
    elif field == "curves":
        for index, curve in enumerate(then):
            assert_still_there(curve, {one["name"]: one for one in now}[curve["name"]], f"{where}[{index}]")
    elif re.fullmatch(r"result\.(mmu\.curves\[\d+\]\.kinds|recording\.examined(_codes)?)", where):
        assert set(then) <= set(now), where
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(then, now)):
            assert_still_there(*pair, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), where


@pytest.mark.parametrize("number", FORMATS)
def test_same_json(number):
    results = unpack(number)
    before = Path("old.db").read_bytes()
    assert results
    for then in results:
        assert_still_there(then, analyze("--pid", then["recording"]["pid"], "--top", 5, file="old.db"))
    assert Path("old.db").read_bytes() == before


@pytest.mark.parametrize("number", FORMATS)
def test_opens_whole_in_every_command_in_a_read_only_folder(number):
    results = unpack(number)
    pauses = sum(result["pauses"]["count"] for result in results if result["pauses"])
    assert query("SELECT count(*) FROM pauses", file="old.db") == [(pauses,)]
    (cpu_ns,), = query("SELECT sum(self_ns) FROM top_functions", file="old.db")
    before = Path("old.db").read_bytes()
    Path("shelf").mkdir()
    for name in "a.db", "b.db":
        Path("shelf", name).write_bytes(before)
        Path("shelf", name).chmod(0o444)
    Path("shelf").chmod(0o555)

    hot = analyze(file="shelf/a.db", **ORDINARY_USER)["hot"]
    assert sum(row["self_ns"] for row in hot) == cpu_ns
    stallscope("compare", "shelf/a.db", "shelf/b.db", **ORDINARY_USER)
    for command, *options in [("plot", "-o", "out.svg"), ("report", "-o", "out.html"),
                              ("export", "--as", "trace", "-o", "out.json")]:
        stallscope(command, "shelf/a.db", *options, **ORDINARY_USER)
        assert Path(options[-1]).stat().st_size > 1000
    assert {path.name: path.read_bytes() for path in Path("shelf").iterdir()} == {
        "a.db": before, "b.db": before}


def tables(file):
    names = query("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')", file=file)
    return {name: query("SELECT * FROM pragma_table_info(?)", name, file=file) for name, in names}


def rows(shape):
    """The rows of old.db, in the tables and columns of `shape`, as tables() gave it."""
    return {name: query(f"SELECT {','.join(column[1] for column in columns)} FROM {name}", file="old.db")
            for name, columns in shape.items()}


def new_recording():
    Path("pauses.csv").write_text("start_ms,duration_ms\n1,2\n")
    stallscope("import", "pauses.csv", "-o", "out.db")
    return "out.db"


def test_the_schema_does_not_change_without_a_new_fixture():
    assert query("PRAGMA user_version", file=new_recording()) == [(FORMATS[-1],)]
    unpack(FORMATS[-1])
    assert tables("out.db") == tables("old.db")


FORMAT_1_NOTES = """INSERT INTO note VALUES
    (NULL, NULL, 'warning', '1 line could not be read, and was left out: line 3, "password=hunter2"'),
    (NULL, NULL, 'limit', 'The pauses of x are unknown, since it is stripped.')"""


def test_a_note_of_format_1_keeps_its_quotes_out_of_a_report():
    unpack(1)
    change(FORMAT_1_NOTES, "old.db")
    assert "hunter2" in json.dumps(analyze(file="old.db"))
    stallscope("report", "old.db", "-o", "out.html")
    page = Path("out.html").read_text()
    assert "hunter2" not in page and "1 line could not be read, and was left out." in page


def write_series():
    Path("load.csv").write_text("time_s,rate\n0,1\n1,2\n")
    return ["import", "load.csv", "--into", "old.db"]


def test_import_into_upgrades_and_keeps_every_row():
    unpack(1)
    change(FORMAT_1_NOTES + "; CREATE INDEX mine ON note (kind)", "old.db")
    shape = tables("old.db")
    before, verdict = rows(shape), analyze("--only", "findings,pauses,hot", file="old.db")
    stallscope(*write_series())

    after = rows(shape)
    for name, count in ("series", 1), ("reading", 2):
        assert len(after[name]) == len(before[name]) + count
    assert {name: after[name][:len(kept)] for name, kept in before.items()} == before
    assert analyze("--only", "findings,pauses,hot", file="old.db") == verdict
    assert query("PRAGMA user_version", file="old.db") == [(FORMATS[-1],)]
    assert tables("old.db") == tables(new_recording())
    assert query("SELECT engine FROM recording", file="old.db") == [("perf",)]
    assert query("SELECT code, shared_text FROM note WHERE code = 'pauses' OR shared_text NOT NULL",
                 file="old.db") == [
        (None, "1 line could not be read, and was left out."), ("pauses", None)]
    assert query("SELECT 1 FROM sqlite_schema WHERE name = 'mine'", file="old.db")


def test_an_import_that_fails_leaves_format_1():
    unpack(1)
    before = Path("old.db").read_bytes()
    Path("load.csv").write_text("time,rate\n1999-01-01T00:00:00Z,1\n")
    stallscope("import", "load.csv", "--into", "old.db", status=1)
    assert Path("old.db").read_bytes() == before

    def fill_the_disk():  # the upgrade needs new pages
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 8192,) * 2)

    stallscope(*write_series(), status=1, preexec_fn=fill_the_disk)
    assert Path("old.db").read_bytes() == before and not Path("old.db-journal").exists()


def test_an_upgrade_that_is_killed_loses_nothing(spawn):
    unpack(1)
    before = Path("old.db").read_bytes()
    verdict = analyze(file="old.db")
    # The spy logs each write to a pipe that holds one page, so the importer keeps in step with us.
    os.mkfifo("spy.log")
    with open("spy.log", "r+b", buffering=0) as log:
        fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
        importer = spawn(executable(), *write_series(), env=preloading(
            "disk_spy.c", SPY_FOLDER=os.getcwd(), SPY_LOG="spy.log", SPY_SYNC_MS="0"))
        while Path("old.db").read_bytes()[:4096] == before[:4096]:  # until it says format 2
            assert select.select([log], [], [], 30)[0]
            log.read(4096)
        importer.kill()
        importer.wait()
    assert Path("old.db-journal").exists() and analyze(file="old.db") == verdict
    assert query("PRAGMA user_version", file="old.db") == [(1,)]


@pytest.mark.parametrize("script, name", [
    ("CREATE TABLE request (mine); INSERT INTO request VALUES (1)", "request"),
    ("CREATE VIEW Turn AS SELECT 1", "turn"),
    ("ALTER TABLE recording ADD COLUMN engine TEXT DEFAULT 'mine'", "recording.engine")])
def test_a_name_that_the_user_took_in_format_1_stays_theirs(script, name):
    unpack(1)
    verdict = analyze(file="old.db")
    change(script, "old.db")
    before = Path("old.db").read_bytes()
    assert analyze(file="old.db") == verdict
    result = stallscope(*write_series(), status=1)
    assert f"'{name}'" in result.stderr and Path("old.db").read_bytes() == before


def test_a_missing_column_of_format_1_is_still_damage():
    unpack(1)
    change("ALTER TABLE note DROP COLUMN text", "old.db")
    assert "damaged" in error_line(stallscope("analyze", "old.db", status=1))


def test_the_waits_view_has_the_last_word_on_each_wait():
    """A thread that is found woken but not yet running has its sleep written then, and again with its waker."""
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript((SOURCE / "schema/schema.sql").read_text() + """
            INSERT INTO process (id, pid, name) VALUES (1, 100, 'demo');
            INSERT INTO thread (id, process_id, tid, name) VALUES (1, 1, 100, 'demo');
            INSERT INTO long_wait (thread_id, start_ns, end_ns, state, ended_by) VALUES
                (1, 10, 20, 'asleep', 'nothing'), (1, 10, 30, 'asleep', 'unknown'), (1, 10, 30, 'asleep', 'task')""")
        assert db.execute("SELECT start_ns, end_ns, ended_by FROM waits").fetchall() == [(10, 30, "task")]
