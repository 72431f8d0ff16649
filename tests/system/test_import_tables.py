"""`import` of intervals and series."""
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import MS, S, analyze, error_line, query, stallscope
from importing import imported, pauses, readings, refused, runs_in, write
from noted import figures, notes, told
from results import curve, warnings

NOON_NS = 1706702400 * S  # 2024-01-31 12:00:00 UTC


def test_gos_known_answer():
    imported("start,end\n1,2\n3,4\n", "--span", "0s:5s")
    stw = curve(analyze("--windows", "1s,2s,3s,4s,5s"), "stw")
    assert stw["evidence"] == "logged"
    assert [point["mmu"] for point in stw["points"]] == pytest.approx([0, 1/2, 1/3, 1/2, 3/5])


@pytest.mark.parametrize("table", [
    "start,end\n1.5,1.75\n1200,1200.5\n",
    "start,duration\n1.5,0.25\n1.2e3,5e-1",
    "end_ms,duration_ms\n1750,250\n1200500,500\n",
    "Duration (ms),Start time [s]\n250,1.5\n500,1200\n",
    "start,duration\n1500ms,250 ms\n20min,500000µs\n",
    "start;end\n1,5;1,75\n1.200;1.200,5\n",
    "start\tend\n1,5\t1,75\n1 200\t1 200,5\n",
    'start,end\n"1.5","1.75"\n"1,200","1,200.5"\n',
    "Pauses of 31 January\nRows: 2\n\n  start (s)    end (s)\n  -----  ---\n  1.5   1.75\n\n  1200  1200.5\n",
    "# start end\n1.5 1.75\n# a remark\n1200 1200.5\n",
    "```\n| start | end |\n|---|---|\n| 1.5 | 1.75 |\n| 1200 | 1200.5 |\n```\n",
    "thread | start | end\nmain | 1.5 | 1.75\nio | 1200 | 1200.5\n",
    "sep=;\nstart;duration;\ns;ms;\n1,5;250;\n1200;500;\n;;\nTotal;750;\n",
    'start,end,note\n1200,1200.5,"two\nlines, and ""quotes"""\n1.5,1.75,\n',
    "start,duration\n1.5,250000µs\n1200,500000µs\n".encode("latin-1"),
    "start,duration\n0:00:01.5,00:00:00.25\n0:20:00,00:00:00.5\n",
    "start,end\n00:01.5,00:01.75\n20:00,20:00.5\n",
    "start;duration\n20:00;0:00,5\n0:01,5;0:00,25\n",
])
def test_spellings_of_one_table(table):
    document = imported(table)
    assert pauses(document) == [(1500 * MS, 1750 * MS), (1200 * S, 1200500 * MS)]
    assert warnings(document) == ""


@pytest.mark.parametrize("first, second", [
    ("2024-01-31T12:00:00Z", "2024-02-01T00:30:00.5Z"),
    ("2024-01-31 17:30:00+05:30", "2024-01-31 19:30:00.5 -0500"),
    ("2024/01/31 12:00", "2024/02/01 00:30:00.5"),
    ("31/01/2024 12:00:00", "01/02/2024 00:30:00.5"),
    ("1/31/24 12:00:00 PM", "2/1/24 12:30:00.5 AM"),
    ("31.01.2024 12:00:00", "01.02.2024 00:30:00,5"),
    ("31 Jan 2024 12:00:00", "1-Feb-2024 00:30:00.5"),
    ("January 31, 2024 12:00:00", "Thu Feb  1 00:30:00.5 UTC 2024"),
    ("2024/01/31-12:00:00", "2024/02/01-00:30:00.5"),
    ("2024-01-31 04:00:00 PST", "2024-02-01 01:30:00.5 CET"),
    ("Wed Jan 31 21:00:00 JST 2024", "2024-02-01 08:30:00.5 +0800 CST"),
    ("1706702400", "1706747400.5"),
    ("1706702400000", "1706747400500"),
])
def test_spellings_of_dates(first, second):
    assert warnings(imported(f"time\tload\n{first}\t1\n{second}\t2\n")) == ""
    assert readings("load") == [(0, 1), (45000500 * MS, 2)]
    assert query("SELECT clock_ns, wall_ns FROM recording") == [(0, NOON_NS)]


def test_times_of_day_pass_midnight():
    imported("time load\n23:59:50 1\n00:00:10 2\n")
    assert readings("load") == [(86390 * S, 1), (86410 * S, 2)]


def test_a_date_joined_to_its_time_among_blanks():
    imported("2014/02/11-00:34:02 0 8.0\n2014/02/11-00:35:02 10 52.5\n", "--columns", "time,load,cpu")
    assert readings("cpu") == [(0, 8), (60 * S, 52.5)]


def test_times_of_day_keep_their_distance_as_the_zone_changes():
    assert warnings(imported("time load\n01:59:50 PST 1\n03:00:10 PDT 2\n")) == ""
    assert readings("load") == [(7190 * S, 1), (7210 * S, 2)]


def test_a_zone_with_several_meanings_is_doubted_where_it_matters():
    def in_zone(zone, table):
        return imported(table, env={**os.environ, "TZ": zone})

    assert warnings(in_zone("UTC", "time,load\n12:00:00 CST,1\n12:00:10 CST,2\n")) == ""
    dated = "time,load\n2024-01-31 20:00:00 CST,1\n"
    assert "Chinese" in warnings(in_zone("UTC", dated))
    assert warnings(in_zone("CST-8", dated)) == "" and query("SELECT wall_ns FROM recording") == [(NOON_NS,)]
    result = stallscope("import", write(dated + "2024-03-31 20:00:00 CDT,2\n"), "-o", "no.db", status=1,
                        env={**os.environ, "TZ": "UTC"})
    assert "line 3: the zone CST may be" in result.stderr


def test_minutes_pass_the_hour():
    for later, is_guessed in ("00:01.5", True), ("60:01.5", False), ("1:00:01.5", False):
        imported(f"time,load\n59:58.5,1\n{later},2\n")
        assert readings("load") == [(3598500 * MS, 1), (3601500 * MS, 2)]
        assert bool(notes("table.next-hour")) == is_guessed


@pytest.mark.parametrize("table", [
    "time_days,load\n45322.5,1\n45322.5006944444,2\n",
    "Date;Load\n45322,5;1\n45322,5006944444;2\n",
    "date,time,load\n45322,12:00,1\n45322,12:01,2\n",
    "date,time,load\n45322,0.5,1\n45322,0.5006944444,2\n",
])
def test_a_spreadsheets_day_numbers_are_dates(table):
    assert warnings(imported(table)) == ""
    assert readings("load") == [(0, 1), (60 * S, 2)] and query("SELECT wall_ns FROM recording") == [(NOON_NS,)]


def test_what_may_be_day_numbers_is_never_seconds_in_silence():
    table = "time,load\n45322.5,1\n45323,2\n"
    assert "time_days" in warnings(imported(table))
    assert warnings(imported(table, "--columns", "time_s,load")) == ""
    assert readings("load") == [(45322500 * MS, 1), (45323 * S, 2)]


def test_date_and_time_in_two_columns():
    imported("Date;Time;Load\n31.01.2024;12:00;1\n02.02.2024;12:00;2\n")
    assert readings("load") == [(0, 1), (2 * 86400 * S, 2)]


@pytest.mark.parametrize("table, words", [
    ("start\tend\n1,250\t2,500\n", ["line 2", "1,250", "thousands"]),
    ("time,load\n01/02/2024,1\n01/03/2024,2\n", ["line 3", "01/03/2024", "day or the month"]),
    ("start,duration\n1706702400000,5\n", ["line 2", "start_ms"]),
    ("start,end\n1,5,2,5\n", ["line 2", "more cells"]),
    ("start (ticks),end (ticks)\n1,2\n", ["line 2", "not a time"]),
    ("start,end\n", ["no rows"]),
    ("start,kind\n1,stw\n", ["'end' or 'duration'"]),
    ("time,load,Load\n1,2,3\n", ["columns 2 and 3"]),
    ('start,end\n1,2\n"3,4\n5,6\n', ["line 3", "quote"]),
    ("1,2\n3,4\n", ["--columns"]),
])
def test_what_cannot_be_told_is_refused(table, words):
    message = refused(table)
    assert all(word in message for word in words), message


def test_unreadable_rows_are_counted_and_shown():
    document = imported("start,end\n1,2\n5,3\nsoon,9\n7,8\n")
    assert pauses(document) == [(1 * S, 2 * S), (7 * S, 8 * S)]
    assert figures("input.unreadable-lines")[0]["lines"] == 2
    assert "line 3 (it ends before it starts): 5,3" in told("input.unreadable-lines")


def test_a_stray_quote_swallows_no_row():
    document = imported('start,note,end\n1,"GET /" failed,2\n3,"fine",4\n')
    assert pauses(document) == [(3 * S, 4 * S)] and "line 2 (fewer cells" in told("input.unreadable-lines")
    document = imported('start,end,note\n1,2,"GET /" failed\n3,4,"fine"\n')
    assert pauses(document) == [(1 * S, 2 * S), (3 * S, 4 * S)] and warnings(document) == ""


@pytest.mark.parametrize("row, evidence", [
    ("3,soon", "lower-bound"), ("3,4,5", "lower-bound"), ("(2 rows)", "logged")])
def test_a_lost_row_makes_a_lower_bound_and_a_remark_does_not(row, evidence):
    assert imported(f"start,end\n1,2\n7,8\n{row}\n")["pauses"]["evidence"] == evidence


@pytest.mark.parametrize("end", ["7.00", "7.00,", "7.00,7.2"])
def test_a_row_cut_short_is_left_out(end):
    document = imported("start,end\n1.00,1.25\n3.00,3.25\n5.00,5.25\n" + end)
    assert document["pauses"]["count"] == 3 and notes("input.cut-short")


def test_a_last_row_may_end_in_an_empty_cell_as_others_do():
    document = imported("start,end,thread\n1,2,\n3,4,main\n5,6,")
    assert document["pauses"]["count"] == 3 and not notes("input.cut-short")


def test_columns_name_a_table_and_keep_its_units():
    assert pauses(imported("x 1000 5\ny 2000 7\n", "--columns", "-,start_ms,duration_ms")) == [
        (1000 * MS, 1005 * MS), (2000 * MS, 2007 * MS)]
    imported("Connections,Busy (cores)\n10,0.5\n20,1.25\n", "--columns", "load,cpu")
    assert readings("cpu") == [(None, 50), (None, 125)]
    assert "2 columns" in refused("a,b\n1,2\n", "--columns", "time,load,cpu")


def test_kinds_and_threads():
    table = "start,end,kind,thread\n0,1,assist,7\n0,1,Local_GC,io pool\n2,3,stw,\n3,4,idle,7\n"
    imported(table, "--processors", "4")
    document = analyze("--windows", "2s")
    assert pauses(document) == [(2 * S, 3 * S)]
    assert document["stalls"]["assist"]["total_ns"] == S
    assert document["stalls"]["local-gc"]["total_ns"] == S
    assert query("SELECT tid, name FROM thread") == [(7, None), (None, "io pool")]
    assert curve(analyze("--windows", "1s", "--to", "2s"), "runtime")["points"][0]["mmu"] == 0.5


def test_overlapping_stalls_of_no_thread_all_count():
    document = imported("start,end,kind\n0,2,sweep\n1,3,sweep\n4,5,young\n")
    assert document["stalls"]["sweep"]["total_ns"] == 4 * S
    assert figures("table.unknown-kind")[0]["cell"] == "young" and pauses(document) == [(4 * S, 5 * S)]


def test_stalls_of_no_thread_may_come_newest_first():
    imported("start,end,kind\n4,5,sweep\n2,3,sweep\n0,1,sweep\n")
    assert query("SELECT count(*) FROM thread") == [(1,)]


def test_a_series_of_durations_says_how_to_make_it_pauses():
    imported("time,duration_ms\n1,2\n3,4\n")
    assert notes("table.duration-as-series")


def test_a_column_with_no_numbers_is_named():
    assert "'load' has no numbers" in warnings(imported("time,load,host,cpu\n1,,a,5\n2,,b,6\n"))
    assert query("SELECT text FROM note WHERE subject = 'host'") == [
        ("The column 'host' has no numbers, and was left out.",)]


def test_joined_tables_are_split():
    imported("start,end\n1,2\n3,4\n" + "start,end\n2,3\n")
    assert figures("input.runs")[0]["runs"] == 2
    assert [analyze("--pid", pid)["pauses"]["count"] for pid in "12"] == [2, 1]
    assert runs_in("start,end,kind\n1,2,lock\n" * 2) == 2


@pytest.mark.parametrize("header", ["", "time,load\n"])
def test_joined_series_are_split(header):
    rows = "".join(f"{time},{time + 1}\n" for time in range(5))
    assert runs_in("time,load\n" + rows + header + rows[:12]) == 2
    assert query("SELECT pid, count(*) FROM reading JOIN series ON series.id = series_id"
                 " JOIN process ON process.id = process_id GROUP BY pid") == [(1, 5), (2, 3)]


def test_series_keep_rows_together_and_convert_units():
    imported("Load,CPU %,host,Heap size\n1k,n/a,a,1 GiB\n2000,52.5%,b,512MiB\n3,1,c,lots\n")
    assert readings("load") == [(None, 1000), (None, 2000), (None, 3)]
    assert readings("cpu") == [(None, None), (None, 52.5), (None, 1)]
    assert readings("heap_size") == [(None, 1), (None, 0.5), (None, None)]
    assert "line 4" in told("input.unreadable-lines") and "heap_size" in told("input.unreadable-lines")


@pytest.fixture
def minute():
    """A recording that runs from 500 s to 560 s on its own clock, and began at noon."""
    imported("start,end\n500,501\n559,560\n")
    with closing(sqlite3.connect("out.db")) as db, db:
        db.execute("UPDATE recording SET clock_ns = ?, wall_ns = ?", (490 * S, NOON_NS - 10 * S))


@pytest.mark.parametrize("time, zone", [
    ("2024-01-31T12:00:20Z", "XXX-9"), ("1706702420", "XXX-9"), ("2024-01-31 21:00:20", "XXX-9"),
    ("07:00:20", "XXX5"), ("Jan 31 12:00:20", "UTC"), ("20", "UTC"),
    ("04:00:20 PST", "XXX-13"), ("01:00:20 NZDT", "XXX5"), ("17:30:20 IST", "IST-5:30"),
    ("45322.8752314815", "XXX-9"), ("00:20.0", "UTC"),
])
def test_into_aligns_by_wall_clock(minute, time, zone):
    stallscope("import", write(f"time,load\n{time},7\n"), "--into", "out.db",
               env={**os.environ, "TZ": zone})
    assert readings("load") == [(520 * S, 7)]
    assert query("SELECT origin, start_ns, end_ns FROM recording") == [("intervals", 500 * S, 560 * S)]
    assert analyze()["pauses"]["count"] == 2


@pytest.mark.parametrize("table, word", [
    ("time,cpu\n2024-01-31T13:00:20Z,7\n", "does not overlap"),
    ("time,cpu,load\n1706702420,1,7\n", "already has a series 'load'"),
    ("time,cpu\n01:00:20 SST,7\n", "Samoan or Singaporean"),
    ("cpu,rss\n1,2\n", "no column 'time'"),
    ("start,end\n1,2\n", "only a series"),
])
def test_a_failed_into_changes_nothing(minute, table, word):
    stallscope("import", write("time,load\n1706702420,7\n"), "--into", "out.db")
    before = Path("out.db").read_bytes()
    assert word in error_line(stallscope("import", write(table), "--into", "out.db", status=1))
    assert Path("out.db").read_bytes() == before


@pytest.mark.parametrize("arguments", [
    [], ["-o", "a.db", "--into", "b.db"], ["-o", "input", "--force"], ["-o", "a.db", "--type", "csv"],
    ["-o", "a.db", "--span", "5s:1s"], ["-o", "a.db", "--processors", "0"],
])
def test_wrong_usage(arguments):
    error_line(stallscope("import", write("start,end\n1,2\n"), *arguments, status=2))
    assert os.listdir() == ["input"] and Path("input").read_text() == "start,end\n1,2\n"
