"""The times that a report shows can be given back to it."""
import re

import pytest

import scenes
from harness import MS, S, analyze, stallscope

TIME = r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:\.\d+)?(?:[+-]\d\d:\d\d)?"


# Each recording is 4 s long, and its worst pause is 2.05 s in.
@pytest.mark.parametrize("zone, start_ms, worst", [
    ("IST-5:30", 1767601985250, "14:03:07.300"),
    ("UTC0", 1767657598500, "00:00:00.550"),
    ("CET-1CEST,M3.5.0,M10.5.0/3", 1792889998500, "2026-10-25T02:00:00.550+01:00"),
], ids=["half-hour zone", "midnight", "clocks go back"])
def test_a_time_can_be_pasted(monkeypatch, zone, start_ms, worst):
    monkeypatch.setenv("TZ", zone)
    scene = scenes.pausing()
    scene.db.execute("UPDATE recording SET clock_ns = start_ns, wall_ns = ?",
                     [start_ms * MS + 123_456])
    scene.save("out.db")
    title, _, rest = stallscope("analyze", "out.db", "--only", "pauses").stdout.partition("Pauses")
    first, last = re.findall(TIME, title)
    whole = analyze("--from", first, "--to", last)["recording"]
    assert (whole["start_ns"], whole["end_ns"]) == (scenes.START_NS, scenes.START_NS + 4 * S)

    assert re.search(TIME, rest)[0] == worst
    longest = analyze()["pauses"]["list"][0]
    assert analyze("--at", worst)["pauses"]["list"][0] == longest
    assert 0 <= longest["start_ns"] - analyze("--from", worst)["recording"]["start_ns"] < MS
