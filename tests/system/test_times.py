"""--from, --to and --at take the time of day in every command. tests/unit has the calendar's cases."""
import datetime
import json
import os
from pathlib import Path

import pytest
import scenes
from harness import S, analyze, error_line, stallscope

# Five and a half hours ahead of UTC, as a rule that needs no zone files.
ENVIRONMENT = {**os.environ, "TZ": "IST-5:30"}


def save(path, begins="2026-01-31T23:59:50+05:30"):
    scene = scenes.Scene(30 * S, ["main"], sources=["samples"])
    for second in range(30):
        scene.insert("sample", time_ns=scenes.START_NS + second * S, thread_id=1, event_id=scenes.CLOCK,
                     weight=S, stack_id=scene.stack(f"main;second_{second}"), wait=0)
    if begins:
        scene.db.execute("UPDATE recording SET clock_ns = start_ns, wall_ns = ?",
                         [int(datetime.datetime.fromisoformat(begins).timestamp()) * S])
    return scene.save(path)


def seconds_of(recording):
    return [(recording[end] - scenes.START_NS) / S for end in ("start_ns", "end_ns")]


@pytest.mark.parametrize("options, seconds", [
    ("--from 23:59:55 --to 00:00:02.5", [5, 12.5]),
    ("--from 2026-01-31T18:30:00Z", [10, 30]),
    ("--at 00:00:07", [12, 22]),
])
def test_analyze(options, seconds):
    save("out.db")
    assert seconds_of(analyze(*options.split(), env=ENVIRONMENT)["recording"]) == seconds


@pytest.mark.parametrize("command", ["export --as folded -o out.txt", "report -o out.html",
                                     "plot --kind timeline -o out.svg"])
def test_at_is_the_range_around_it(command):
    save("out.db")
    results = []
    for options in "--at 00:00:07", "--from 12s --to 22s", "--from 11s --to 22s":
        stallscope(*command.split(), "out.db", *options.split(), env=ENVIRONMENT)
        results.append(Path(command.split()[-1]).read_bytes())
    assert results[0] == results[1] != results[2]


def test_compare_finds_the_time_in_each_run():
    save("a.db")
    save("b.db", "2026-02-07T23:59:55+05:30")
    result = json.loads(stallscope("compare", "a.db", "b.db", "--at", "00:00:07", "--format", "json",
                                   env=ENVIRONMENT).stdout)
    assert [seconds_of(result[side]["recording"]) for side in ("before", "after")] == [[12, 22], [7, 17]]


@pytest.mark.parametrize("file, time, named", [
    ("out.db", "14:03:07", "2026-01-31T23:59:50+05:30"), ("undated.db", "14:03:07", "duration"),
    ("missing.db", "noon", "14:03:07")])
def test_a_time_that_cannot_be_placed(file, time, named):
    save("out.db")
    save("undated.db", None)
    assert named in error_line(stallscope("analyze", file, "--at", time, status=2, env=ENVIRONMENT))
