"""A recording of each released format opens whole, and gives the JSON that it gave then."""
import gzip
import json
from pathlib import Path

import pytest
from harness import SOURCE, analyze, query, record, stallscope

FIXTURES = SOURCE / "tests" / "fixtures"
FORMATS = sorted(int(path.name.split(".")[0].split("-")[1]) for path in FIXTURES.glob("*.db.gz"))


def unpack(number):
    Path("old.db").write_bytes(gzip.decompress((FIXTURES / f"format-{number}.db.gz").read_bytes()))
    return json.loads((FIXTURES / f"format-{number}.json").read_text())


def assert_still_there(then, now, where="result"):
    """Later releases may add fields, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key}"
            assert_still_there(value, now[key], f"{where}.{key}")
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
def test_opens_whole_in_every_reader(number):
    results = unpack(number)
    pauses = sum(result["pauses"]["count"] for result in results if result["pauses"])
    assert query("SELECT count(*) FROM pauses", file="old.db") == [(pauses,)]
    (cpu_ns,), = query("SELECT sum(self_ns) FROM top_functions", file="old.db")
    assert sum(row["self_ns"] for row in analyze(file="old.db")["hot"]) == cpu_ns
    for command, *options in [("plot", "-o", "out.svg"), ("report", "-o", "out.html"),
                              ("export", "--as", "trace", "-o", "out.json")]:
        stallscope(command, "old.db", *options)
        assert Path(options[-1]).stat().st_size > 1000


def tables(file):
    names = query("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')", file=file)
    return {name: query("SELECT * FROM pragma_table_info(?)", name, file=file) for name, in names}


def test_the_schema_does_not_change_without_a_new_format():
    record("--", "true")
    assert query("PRAGMA user_version") == [(FORMATS[-1],)]
    unpack(FORMATS[-1])
    assert tables("out.db") == tables("old.db")
